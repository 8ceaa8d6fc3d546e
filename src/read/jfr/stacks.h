/* A chunk's stack traces, threads and classes as the recording's stacks and labels. Each is converted once. */
#ifndef PDB_READ_JFR_STACKS_H
#define PDB_READ_JFR_STACKS_H

#include "read/jfr/chunk.h"
#include "read/samples.h"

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

#endif
