/* The parts of the JFR reader that interpret a chunk's events. */
#ifndef PDB_READ_JFR_JFR_H
#define PDB_READ_JFR_JFR_H

#include "read/jfr/chunk.h"
#include "read/reader.h"

/* stacks.c */

typedef struct pdb_jfr_stacks {
    pdb_recording *recording;
    pdb_pool *pool;
    bool from_async_profiler;
    pdb_map stacks, methods, frame_kinds, threads, classes, label_sets; /* from positions, to indexes plus 1 */
    pdb_indexes frames;
    pdb_buffer text;
} pdb_jfr_stacks;

pdb_jfr_stacks pdb_jfr_stacks_new(pdb_recording *recording, const pdb_jfr_chunk *chunk);
pdb_stack_index pdb_jfr_stack(pdb_jfr_stacks *stacks, pdb_jfr_value trace);
/* `thread` and `class`; either may be missing. */
pdb_labels_index pdb_jfr_labels(pdb_jfr_stacks *stacks, pdb_jfr_value thread, pdb_jfr_value class);
/* The value's text, which lasts until the next call on `stacks`. */
char *pdb_jfr_text(pdb_jfr_stacks *stacks, pdb_jfr_value value);

/* settings.c */

/* What an event measures, in order of preference for the default metric. */
typedef enum pdb_jfr_measure {
    PDB_JFR_CPU_TIME,
    PDB_JFR_CPU,
    PDB_JFR_WALL,
    PDB_JFR_COUNTER,
    PDB_JFR_ALLOCATION,
    PDB_JFR_TLAB,
    PDB_JFR_LIVE,
    PDB_JFR_MALLOC,
    PDB_JFR_LOCK,
    PDB_JFR_PARK,
    PDB_JFR_NATIVE_LOCK,
    PDB_JFR_NATIVE,
    PDB_JFR_BACKLOG,
    PDB_JFR_MEASURES
} pdb_jfr_measure;

typedef struct pdb_jfr_period {
    int64_t from_ticks, ns;
} pdb_jfr_period;

typedef struct pdb_jfr_settings {
    bool enabled[PDB_JFR_MEASURES]; /* at any time so far */
    bool says_what_is_enabled;
    PDB_ARRAY(pdb_jfr_period) periods; /* between the JDK's execution samples, as the chunk states them */
    int64_t period_ns;                 /* the one in force when the chunk starts, or 0 */

    /* async-profiler's. */
    const char *event, *engine;
    int64_t interval, wall_ns; /* 0 is its default */
    bool has_interval, adds_wall;
    int64_t steps[PDB_JFR_MEASURES]; /* it keeps one event for each so many bytes or nanoseconds; 0 keeps all */
    bool rate_limited[PDB_JFR_MEASURES];
} pdb_jfr_settings;

/* Takes in a jdk.ActiveSetting event about events that have the given measure, or PDB_JFR_MEASURES for any others. */
void pdb_jfr_read_setting(pdb_jfr_settings *settings, pdb_jfr_stacks *stacks, pdb_jfr_value setting,
                          pdb_jfr_measure subject);
void pdb_jfr_settings_end_chunk(pdb_jfr_settings *settings, const pdb_jfr_stacks *stacks);

/* async-profiler writes every kind of sample as an execution sample; only its settings tell what they measure. */
pdb_jfr_measure pdb_jfr_execution_measure(const pdb_jfr_settings *settings, pdb_jfr_stacks *stacks,
                                          pdb_jfr_value event);
/* Whether async-profiler asked a kernel timer for more signals than it may deliver. */
bool pdb_jfr_outruns_timer(const pdb_jfr_settings *settings);
/* The time that a sample stands for; -1 if the settings cannot tell. */
int64_t pdb_jfr_sample_interval(const pdb_jfr_settings *settings, const pdb_jfr_stacks *stacks, pdb_jfr_measure measure,
                                pdb_jfr_value event);

/* backlog.c */

/* Start one as `{.known_threads.pool = pool}`. */
typedef struct pdb_jfr_backlog {
    pdb_map known_threads; /* by Java id: those whose start, or an earlier sample, is in the file */
    int64_t max_weight;    /* of the samples that are not such a first one */
} pdb_jfr_backlog;

/* The positions of the chunk's events that are a thread's first sample, and far heavier than any later one. */
pdb_map pdb_jfr_find_backlog(pdb_jfr_backlog *backlog, pdb_jfr_chunk *chunk);

/* contexts.c */

typedef struct pdb_jfr_contexts pdb_jfr_contexts;

/* NULL if the options have no `jfr_labels`. */
pdb_jfr_contexts *pdb_jfr_contexts_new(pdb_reading *reading);
/* `own`, with the labels of the event's context and the name of its span. */
pdb_labels_index pdb_jfr_context_labels(pdb_jfr_contexts *self, pdb_jfr_value event, pdb_labels_index own);

#endif
