/* The heat map's filters: --file, --line, --function, --package and --type. */
#ifndef PDB_QUERY_HEAT_LOOKUP_H
#define PDB_QUERY_HEAT_LOOKUP_H

#include "profdb/reports.h"
#include "query/heat.h"

typedef struct pdb_line_range {
    int64_t first, last;
} pdb_line_range;

/* Reads "120", "100-140", "100-" or "-140"; NULL is every line. */
pdb_line_range pdb_line_range_from(const char *text);

/* For each symbol, whether it has a line with samples that all the look-ups accept. */
bool *pdb_heat_look_up(const pdb_heat *heat, const profdb_heatmap_options *options);

#endif
