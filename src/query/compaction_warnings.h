/* Warnings for a query that needs what compaction dropped: labels, lines, or times within a compacted period. */
#ifndef PDB_QUERY_COMPACTION_WARNINGS_H
#define PDB_QUERY_COMPACTION_WARNINGS_H

#include "query/resolved_selection.h"

/* Adds all those that the selection calls for. `flags` are those of pdb_resolve_selection. */
void pdb_warn_of_compaction(pdb_resolved_selection *resolved, unsigned flags);
/* For a window's edge, or a step, that cuts through a compacted period. */
void pdb_warn_of_rounded_edge(pdb_resolved_selection *resolved, int64_t edge_ns);
void pdb_warn_of_rounded_steps(pdb_resolved_selection *resolved, int64_t step_ns);
/* Returns whether compaction dropped that label from any of the measurements. */
bool pdb_warn_of_dropped_label(pdb_resolved_selection *resolved, const pdb_measurements *measurements, const char *key);

#endif
