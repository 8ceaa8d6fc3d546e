/* Line heat: the self and total value of each source line, and its level from 0 to 5 by rank. */
#ifndef PDB_QUERY_HEAT_H
#define PDB_QUERY_HEAT_H

#include "model/tree.h"
#include "profdb/reports.h"

/* A line, or all the lines of a function or a file. */
typedef struct pdb_heat_spot {
    pdb_int128 self, total;
    const char *file;     /* "" if unknown: the function's lines then count as a file of their own */
    const char *function; /* where a line holds several, the one that most of its samples enter first */
    int64_t line;         /* of a function or a file: the one with the greatest total */
    int64_t lines;        /* how many it has with samples */
    int level, global_level;
    uint32_t file_index; /* the file's position among all files, in order of name */
} pdb_heat_spot;

typedef PDB_ARRAY(pdb_heat_spot) pdb_heat_spots;

typedef struct pdb_heat {
    pdb_pool *pool;
    const pdb_tree *tree;
    pdb_int128 *totals;   /* of each node */
    pdb_heat_spots lines; /* those with samples, by file and line */
    uint32_t *line_of;    /* each symbol's position in `lines`; PDB_NONE if it has no line or no samples */
    pdb_int128 unplaced;  /* the samples whose leaf has no line */
} pdb_heat;

/* `tree` has one column, at line granularity. `threshold` is in (0, 1]. */
pdb_heat *pdb_heat_new(pdb_pool *pool, const pdb_tree *tree, double threshold);

/* NULL if that line has no samples. `file` must not be "". */
const pdb_heat_spot *pdb_heat_at(const pdb_heat *heat, const char *file, int64_t line);

/* Sums over the lines of each function, or else each file, counting a sample once. Levels are the highest.
 * Only the symbols marked in `matching` take part. */
pdb_heat_spots pdb_heat_summarize(const pdb_heat *heat, const bool *matching, bool by_function);

/* heat_lookup.c */
typedef struct pdb_line_range {
    int64_t first, last;
} pdb_line_range;

/* Reads "120", "100-140", "100-" or "-140"; NULL is every line. */
pdb_line_range pdb_line_range_from(const char *text);

/* For each symbol, whether it has a line with samples that all the look-ups accept. */
bool *pdb_heat_look_up(const pdb_heat *heat, const profdb_heatmap_options *options);

#endif
