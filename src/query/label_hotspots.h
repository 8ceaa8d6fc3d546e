/* `top --by`: the cost of each value of some labels, or of each function within each. */
#ifndef PDB_QUERY_LABEL_HOTSPOTS_H
#define PDB_QUERY_LABEL_HOTSPOTS_H

#include "query/merge.h"

/* `columns` are those of `top`. The options' `by` is not empty. */
profdb_result *pdb_top_by_labels(pdb_resolved_selection *resolved, const profdb_top_options *options,
                                 const profdb_column *columns);

#endif
