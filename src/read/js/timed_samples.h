/* What the readers of timed recordings share: their stretch of time, their threads, and dividing values. */
#ifndef PDB_READ_JS_TIMED_SAMPLES_H
#define PDB_READ_JS_TIMED_SAMPLES_H

#include "model/recording.h"

/* A stretch of a recording's clock, in nanoseconds; zeroed is empty. */
typedef struct pdb_extent {
    int64_t first, last;
    bool known;
} pdb_extent;

void pdb_extent_include(pdb_extent *extent, int64_t clock_ns);
/* Sets the recording's start and duration, and its time if the clock plausibly counts from 1970. */
void pdb_recording_cover(pdb_recording *recording, pdb_extent extent);

/* What a value is added to, but for the metric and the time. */
typedef struct pdb_sample_target {
    pdb_string_index service;
    pdb_stack_index stack;
    pdb_labels_index labels;
} pdb_sample_target;

/* Adds the nanoseconds from `from` to `to`, each to the slice that it falls in. */
void pdb_add_interval(pdb_recording *recording, uint32_t metric, pdb_sample_target target, int64_t from, int64_t to);

/* The metric for time in which a sampled thread had nothing to do, which is never part of its CPU time. */
uint32_t pdb_idle_metric(pdb_recording *recording);

typedef struct pdb_thread {
    pdb_slice name, process, pid, tid;
} pdb_thread;

/* The labels `thread`, `process`, `pid` and `tid`, where they are not empty. */
pdb_labels_index pdb_thread_labels(pdb_recording *recording, pdb_thread thread);

typedef struct pdb_share {
    pdb_int128 weight, amount, remainder;
    int64_t owner;
    double owed; /* the fraction of a unit by which earlier divisions fell short; it is brought up to date */
} pdb_share;

/* Divides `total` into whole amounts in proportion to the weights, which are positive. What is left over goes to the
 * shares that are owed most, and among equals to the lowest owner. Reorders `shares`. */
void pdb_apportion(pdb_int128 total, pdb_share *shares, size_t count);

#endif
