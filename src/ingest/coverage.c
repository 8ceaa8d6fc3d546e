/* The times and durations of profiles whose samples carry a clock. Batch by batch, they cover the time from the
 * earliest sample to the latest exactly once, so a rate is the same as for the whole recording in one file. */
#include "ingest/follow.h"

#include "base/clock.h"
#include <sys/param.h>

/* A silence that would need more idle profiles than this gets longer ones. */
enum { MAX_IDLE_SLICES = 10000 };
/* If a clock that does not count from 1970 goes back by more than this, it has been restarted. */
#define MAX_DELAY_NS PDB_MINUTE

typedef struct interval {
    int64_t from, to;
} interval;

static int64_t overlap(interval a, interval b) {
    int64_t from = MAX(a.from, b.from), to = MIN(a.to, b.to);
    return to > from ? to - from : 0;
}

static interval sampled_interval(const pdb_recording *recording) {
    interval all = {INT64_MAX, INT64_MIN};
    PDB_EACH (profile, recording->profiles)
        if ((*profile)->clocked)
            all = (interval){MIN(all.from, (*profile)->first_clock), MAX(all.to, (*profile)->last_clock + 1)};
    return all;
}

bool pdb_has_clocked_profiles(const pdb_recording *recording) {
    return sampled_interval(recording).from != INT64_MAX;
}

static void set_clock(pdb_coverage *coverage, interval sampled, bool from_1970, int64_t arrival_ns) {
    int64_t shift_ns = coverage->has_given_start && !coverage->begun ? coverage->given_start_ns - sampled.from
                       : from_1970                                   ? 0
                                                                     : arrival_ns - sampled.to;
    *coverage = (pdb_coverage){
        .begun = true, .from_1970 = from_1970, .from = sampled.from, .to = sampled.from, .shift_ns = shift_ns};
}

static void add_idle_slices(pdb_recording *recording, interval fresh) {
    int64_t length = recording->slice_ns, stride = ((fresh.to - fresh.from) / length / MAX_IDLE_SLICES + 1) * length;
    for (size_t at = 0, count = stride > length ? recording->profiles.count : 0; at < count; at++) {
        int64_t next = (recording->profiles.items[at]->slice + 1) * length;
        if (next > fresh.from && next < fresh.to)
            pdb_recording_profile_at(recording, 0, 0, next);
    }
    for (int64_t clock = fresh.from; clock < fresh.to; clock += stride)
        pdb_recording_profile_at(recording, 0, 0, clock);
}

void pdb_coverage_place(pdb_coverage *coverage, pdb_recording *recording, int64_t arrival_ns) {
    interval sampled = sampled_interval(recording);
    bool from_1970 = recording->clock_is_epoch;
    if (!coverage->begun || from_1970 != coverage->from_1970 ||
        (!from_1970 && sampled.to < coverage->to - MAX_DELAY_NS))
        set_clock(coverage, sampled, from_1970, arrival_ns);
    interval old = {coverage->from, coverage->to}, all = {MIN(old.from, sampled.from), MAX(old.to, sampled.to)};
    PDB_EACH (profile, recording->profiles)
        if (!(*profile)->clocked)
            (*profile)->slice = pdb_floor_divide(sampled.to - 1, recording->slice_ns);
    add_idle_slices(recording, (interval){all.from, old.from});
    add_idle_slices(recording, (interval){old.to, all.to});

    /* With no slice length and any duration, finishing keeps these offsets and sorts the profiles by them. */
    PDB_EACH (profile, recording->profiles)
        (*profile)->offset_ns = (*profile)->slice * recording->slice_ns;
    recording->slice_ns = 0;
    recording->duration_ns = 1;
    pdb_recording_finish(recording);

    pdb_profile **profiles = recording->profiles.items;
    for (size_t at = 0, count = recording->profiles.count; at < count; at++) {
        interval own = {MAX(profiles[at]->offset_ns, all.from), at + 1 < count ? profiles[at + 1]->offset_ns : all.to};
        /* Late samples fall in time that has been counted. They get the least duration that is not "unknown". */
        profiles[at]->duration_ns = MAX(overlap(own, all) - overlap(own, old), 1);
        bool continues = own.from < old.to && own.from >= old.from && profiles[at]->last_clock >= old.to;
        int64_t start = continues ? old.to : own.from;
        if (__builtin_add_overflow(start, coverage->shift_ns, &profiles[at]->offset_ns))
            pdb_fail(PROFDB_BAD_INPUT, "its samples' times are out of range");
    }
    coverage->from = all.from;
    coverage->to = all.to;
}
