/* Choosing a scope's metric and measurements. */
#ifndef PDB_QUERY_COMPACTION_WARNINGS_H
#define PDB_QUERY_COMPACTION_WARNINGS_H

#include "query/resolved_selection.h"

/* Sets `metric` and `measurements`: those of the one metric that the selection means, or with `all` of each that it
 * names.
 */
void pdb_choose_measurements(pdb_resolved_selection *resolved, bool all);

/* compacted.c: warns where the answer needs what compaction dropped. */
void pdb_warn_of_compaction(pdb_resolved_selection *resolved, unsigned flags);
/* Parts of that: for a time or a step that cuts a compacted period. */
void pdb_warn_of_rounded_edge(pdb_resolved_selection *resolved, int64_t edge_ns);
void pdb_warn_of_rounded_steps(pdb_resolved_selection *resolved, int64_t step_ns);
/* Returns whether compaction dropped that label from any of the measurements. */
bool pdb_warn_of_dropped_label(pdb_resolved_selection *resolved, const pdb_measurements *measurements, const char *key);

#endif
