#include "read/timed_samples.h"

#include <sys/param.h>

void pdb_set_time_range(pdb_recording *recording, pdb_time_range range) {
    if (!range.known)
        return;
    recording->has_start_clock = true;
    recording->start_clock = range.first;
    recording->duration_ns = range.last - range.first;
    recording->clock_is_epoch = pdb_time_is_plausible(range.first);
    if (recording->clock_is_epoch)
        recording->time_ns = range.first;
}

void pdb_time_extremes_include(pdb_time_extremes *extremes, int64_t clock_ns) {
    pdb_time_range_include(&(pdb_time_range){0}, clock_ns);
    if (!extremes->count++)
        *extremes = (pdb_time_extremes){clock_ns, INT64_MAX, INT64_MIN, clock_ns, .count = 1};
    if (clock_ns != extremes->first && clock_ns < extremes->second) {
        extremes->second = MAX(clock_ns, extremes->first);
        extremes->first = MIN(clock_ns, extremes->first);
    }
    if (clock_ns != extremes->last && clock_ns > extremes->second_last) {
        extremes->second_last = MIN(clock_ns, extremes->last);
        extremes->last = MAX(clock_ns, extremes->last);
    }
}

pdb_time_range pdb_range_without_outliers(const pdb_time_extremes *extremes) {
    /* A few samples do not show what is usual, and a gap of under a second may be a pause. */
    enum { MIN_SAMPLES = 20 };
    pdb_time_range range = {.first = extremes->first, .last = extremes->last, .known = extremes->count > 0};
    if (extremes->count < MIN_SAMPLES || extremes->second >= extremes->second_last)
        return range;
    int64_t max_gap = MAX(extremes->second_last - extremes->second, PDB_SECOND);
    if (extremes->second - range.first > max_gap)
        range.first = extremes->second;
    if (range.last - extremes->second_last > max_gap)
        range.last = extremes->second_last;
    return range;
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
