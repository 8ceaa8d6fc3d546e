/* `top --by`: the cost of each value of some labels, or of each function within each. */
#ifndef PDB_QUERY_LABEL_HOTSPOTS_H
#define PDB_QUERY_LABEL_HOTSPOTS_H

#include "query/merge.h"

typedef struct pdb_label_hotspot {
    pdb_cell self, self_share, total, total_share;
    const char *const *values; /* one for each key */
    const pdb_symbol *symbol;  /* NULL unless the fields have @stack */
} pdb_label_hotspot;

typedef struct pdb_label_hotspots {
    pdb_strings keys;
    bool has_functions;
    profdb_result *result; /* with its fields and warnings, and no rows */
    PDB_ARRAY(pdb_label_hotspot) rows;
} pdb_label_hotspots;

/* The rows are sorted, and cut to the limit. The options' `by` has at least one key. */
pdb_label_hotspots pdb_find_label_hotspots(pdb_resolved_selection *resolved, const profdb_top_options *options,
                                           const profdb_column *columns);

#endif
