/* The time steps of a timeline, and the default --step. */
#ifndef PDB_QUERY_STEPS_H
#define PDB_QUERY_STEPS_H

#include "query/resolved_selection.h"

typedef struct pdb_steps {
    int64_t start_ns, step_ns;
    size_t count; /* from the first profile's to the last one's */
} pdb_steps;

/* Takes the selection's step, else a round one that gives at most 60 steps and is not shorter than the usual time
 * between profiles. Fails beyond `limit` steps, and warns of compacted periods that span several. */
pdb_steps pdb_steps_of(pdb_resolved_selection *resolved, size_t limit);

static inline size_t pdb_step_of(pdb_steps steps, int64_t time_ns) {
    return ((uint64_t)time_ns - (uint64_t)steps.start_ns) / (uint64_t)steps.step_ns;
}

static inline int64_t pdb_step_time(pdb_steps steps, size_t step) {
    return (int64_t)((uint64_t)steps.start_ns + step * (uint64_t)steps.step_ns);
}

#endif
