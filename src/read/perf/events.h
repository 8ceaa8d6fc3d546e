/* perf's events as metrics: for each, the sum of its periods and the number of its samples. */
#ifndef PDB_READ_PERF_EVENTS_H
#define PDB_READ_PERF_EVENTS_H

#include "model/recording.h"

typedef struct pdb_perf_event {
    const char *name, *plain_name; /* `cycles:ppp` and `cycles` */
    const struct pdb_perf_kind *kind;
    uint32_t canonical;    /* the event that takes its samples: a hybrid CPU has one event for each kind of core */
    int64_t stated_period; /* from the file's header; -1 if unknown */
    bool described;        /* the header names it */
    bool sampled;          /* it has had metrics */

    /* Of the batch. */
    uint32_t sum_metric, count_metric, idle_metric; /* PDB_NONE until needed */
    bool idle_has_sum;                              /* else the idle metric counts samples */
    int64_t unweighted;
} pdb_perf_event;

/* Start one as `{.pool = pool}`. */
typedef struct pdb_perf_events {
    pdb_pool *pool;
    pdb_interner names;
    PDB_ARRAY(pdb_perf_event) all;
    uint32_t last_named;

    /* Of the batch. */
    pdb_recording *recording;
    pdb_pool *scratch;
    struct pdb_perf_accumulator *accumulators;
    pdb_indexes used_slots;
} pdb_perf_events;

void pdb_perf_events_begin_batch(pdb_perf_events *events, pdb_recording *recording, pdb_pool *scratch);
/* Takes note of a `# event : name = ...` line; ignores other comments. */
void pdb_perf_events_describe(pdb_perf_events *events, pdb_slice comment);
/* The event's index. `name` is empty where perf did not print it. */
uint32_t pdb_perf_event_named(pdb_perf_events *events, pdb_slice name);
/* `period` is -1 where perf did not print it. */
void pdb_perf_events_add(pdb_perf_events *events, uint32_t index, int64_t period, pdb_profile *profile,
                         pdb_stack_index stack, pdb_labels_index labels);
/* Gives the metrics their final names, which depend on the other events so far, and picks the default. */
void pdb_perf_events_end_batch(pdb_perf_events *events);

/* The kernel's idle task also serves interrupts, which is work. The innermost frame that shows either one decides. */
bool pdb_perf_is_idle_stack(const pdb_recording *recording, pdb_stack_index stack);

#endif
