#include "read/js/timed_samples.h"

#include "base/clock.h"

void pdb_extent_include(pdb_extent *extent, int64_t clock_ns) {
    if (clock_ns >= INT64_MAX / 2 || clock_ns <= -(INT64_MAX / 2))
        pdb_fail(PROFDB_BAD_INPUT, "a time, %lld ns, is out of range", (long long)clock_ns);
    if (!extent->known || clock_ns < extent->first)
        extent->first = clock_ns;
    if (!extent->known || clock_ns > extent->last)
        extent->last = clock_ns;
    extent->known = true;
}

void pdb_recording_cover(pdb_recording *recording, pdb_extent extent) {
    if (!extent.known)
        return;
    recording->has_start_clock = true;
    recording->start_clock = extent.first;
    recording->duration_ns = extent.last - extent.first;
    recording->clock_is_epoch = pdb_time_is_plausible(extent.first);
    if (recording->clock_is_epoch)
        recording->time_ns = extent.first;
}

void pdb_add_interval(pdb_recording *recording, uint32_t metric, pdb_sample_target target, int64_t from, int64_t to) {
    while (from < to) {
        pdb_profile *profile = pdb_recording_profile_at(recording, target.service, 0, from);
        pdb_int128 boundary = recording->start_clock + ((pdb_int128)profile->slice + 1) * recording->slice_ns;
        int64_t end = recording->slice_ns && boundary < to ? (int64_t)boundary : to;
        pdb_recording_add(recording, profile, metric, target.stack, target.labels, end - from);
        from = end;
    }
}

uint32_t pdb_idle_metric(pdb_recording *recording) {
    return pdb_recording_metric(recording, "idle", "idle", "nanoseconds");
}

pdb_labels_index pdb_thread_labels(pdb_recording *recording, pdb_thread thread) {
    static const char *const keys[] = {"thread", "process", "pid", "tid"};
    const pdb_slice texts[] = {thread.name, thread.process, thread.pid, thread.tid};
    pdb_label labels[PDB_COUNT(keys)];
    size_t count = 0;
    for (size_t index = 0; index < PDB_COUNT(keys); index++)
        if (texts[index].size)
            labels[count++] =
                (pdb_label){pdb_recording_text(recording, keys[index]), pdb_recording_string(recording, texts[index])};
    return pdb_recording_labels(recording, labels, count);
}

static int compare_claims(const void *left, const void *right, void *context) {
    const pdb_share *a = left, *b = right;
    (void)context;
    if (!a->remainder != !b->remainder)
        return a->remainder ? -1 : 1;
    if (a->owed != b->owed)
        return PDB_ORDER(b->owed, a->owed);
    return a->remainder != b->remainder ? PDB_ORDER(b->remainder, a->remainder) : PDB_ORDER(a->owner, b->owner);
}

void pdb_apportion(pdb_int128 total, pdb_share *shares, size_t count) {
    pdb_int128 weight = 0, left = pdb_abs(total);
    for (size_t index = 0; index < count; index++)
        weight = pdb_add(weight, shares[index].weight);
    for (size_t index = 0; index < count; index++) {
        pdb_int128 product = pdb_multiply(pdb_abs(total), shares[index].weight);
        shares[index].amount = product / weight;
        shares[index].remainder = product % weight;
        shares[index].owed += (double)shares[index].remainder / (double)weight;
        left -= shares[index].amount;
    }
    pdb_sort(shares, count, sizeof *shares, compare_claims, NULL);
    for (size_t index = 0; index < count; index++) {
        bool more = left > (pdb_int128)index;
        shares[index].amount = (shares[index].amount + more) * (total < 0 ? -1 : 1);
        shares[index].owed -= more;
    }
}
