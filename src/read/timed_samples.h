/* For readers whose samples have times: the recording's time range, and intervals that cross slices. */
#ifndef PDB_READ_TIMED_SAMPLES_H
#define PDB_READ_TIMED_SAMPLES_H

#include "base/clock.h"
#include "model/recording.h"

/* Sets the recording's start and duration, and its time if the clock plausibly counts from 1970. */
void pdb_set_time_range(pdb_recording *recording, pdb_time_range range);

/* The two earliest and the two latest of some samples' distinct times. Zeroed is empty. */
typedef struct pdb_time_extremes {
    int64_t first, second, second_last, last;
    size_t count; /* of the samples */
} pdb_time_extremes;

void pdb_time_extremes_include(pdb_time_extremes *extremes, int64_t clock_ns);
/* Their range, without an outlier at either end: a time whose gap from the others is longer than their whole range.
 * Hermes, for one, can date its first sample 0. */
pdb_time_range pdb_range_without_outliers(const pdb_time_extremes *extremes);
static inline int64_t pdb_clamp_time(int64_t clock_ns, pdb_time_range range) {
    return clock_ns < range.first ? range.first : clock_ns > range.last ? range.last : clock_ns;
}

/* The service, stack and labels that a value is added to. */
typedef struct pdb_sample_target {
    pdb_string_index service;
    pdb_stack_index stack;
    pdb_labels_index labels;
} pdb_sample_target;

/* Adds the nanoseconds from `from` to `to`, each to the slice that it falls in. */
void pdb_add_interval(pdb_recording *recording, uint32_t metric, pdb_sample_target target, int64_t from, int64_t to);

#endif
