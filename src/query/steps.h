/* The steps of a timeline, and the default --step. */
#ifndef PDB_QUERY_STEPS_H
#define PDB_QUERY_STEPS_H

#include "query/ranking.h"

typedef struct pdb_steps {
    int64_t start_ns, step_ns;
    size_t count;               /* from the first profile's to the last one's */
    const pdb_ranking *ranking; /* if a label's values are the steps; `step_ns` is then 0 */
    const int64_t *first_times; /* of each of those */
} pdb_steps;

/* Takes the selection's step, else a round one that gives at most 60 steps and is not shorter than the usual time
 * between profiles. Fails beyond `limit` steps, and warns of compacted periods that span several. */
pdb_steps pdb_steps_of(pdb_resolved_selection *resolved, size_t limit);

/* A step for each value of the label or, if `order_by` is NULL, for each version in the selection's repository. */
pdb_steps pdb_ranked_steps(pdb_resolved_selection *resolved, const char *order_by, size_t limit);

static inline size_t pdb_step_of(pdb_steps steps, const pdb_measurement *measurement) {
    return steps.ranking ? pdb_rank_of(steps.ranking, measurement)
                         : ((uint64_t)measurement->time_ns - (uint64_t)steps.start_ns) / (uint64_t)steps.step_ns;
}

static inline int64_t pdb_step_time(pdb_steps steps, size_t step) {
    return steps.ranking ? steps.first_times[step]
                         : (int64_t)((uint64_t)steps.start_ns + step * (uint64_t)steps.step_ns);
}

#endif
