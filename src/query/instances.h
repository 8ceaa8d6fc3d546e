/* How many instances each measurement stands for, with --all-instances and --aggregate last. */
#ifndef PDB_QUERY_INSTANCES_H
#define PDB_QUERY_INSTANCES_H

#include "query/resolved_selection.h"

static inline bool pdb_selection_adds_instances(const profdb_selection *selection) {
    return selection->all_instances || selection->aggregate == PROFDB_LAST;
}

/* Works out the lives of the selected instances, from their profiles in and around the window. `baselines` are the
 * measurements that were left out. An instance that is alive, but has no profile in the window, adds its latest one. */
void pdb_find_instances(pdb_resolved_selection *resolved, const pdb_measurements *baselines);

/* Sets `presences`: for the whole window, or with `step_ns` for each step that has a profile. An instance that is alive
 * in a step but has no profile there then adds a copy of a measurement, with the step's time. */
void pdb_count_instances(pdb_resolved_selection *resolved, int64_t step_ns);

#endif
