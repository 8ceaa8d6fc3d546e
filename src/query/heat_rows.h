/* The rows of a heat map: the lines, functions or files that its look-ups choose, each beside the same of a base. */
#ifndef PDB_QUERY_HEAT_ROWS_H
#define PDB_QUERY_HEAT_ROWS_H

#include "query/line_moves.h"
#include "query/sides.h"

typedef struct pdb_heat_row {
    pdb_heat_spot spot;        /* its values are 0 if only the base has samples there */
    const pdb_heat_spot *base; /* or NULL */
    bool gone;                 /* only the base has the line, which lay before that of `spot` */
    bool estimated;            /* it has moved or is gone, as far as the samples can tell */
} pdb_heat_row;

typedef PDB_ARRAY(pdb_heat_row) pdb_heat_rows;

typedef struct pdb_heat_view {
    pdb_resolved_selection *selections[PDB_SIDES]; /* the base's is NULL without one, and so is its heat */
    const pdb_heat *heats[PDB_SIDES];
    bool by_value;
    /* pdb_heat_pair sets these. */
    const pdb_line_move *moves;
    pdb_interner places;
    pdb_indexes base_lines; /* the position of the one at each place */
} pdb_heat_view;

/* The files in which the look-ups may find rows, on either side. */
pdb_interner pdb_heat_matching_files(const pdb_heat_view *view, profdb_heatmap_options options);
/* Call this once if there is a base. It pairs the lines of those files. NULL says that no line has moved. */
void pdb_heat_pair(pdb_heat_view *view, const pdb_interner *files, const pdb_line_move *moves);

pdb_heat_rows pdb_heat_matching_rows(const pdb_heat_view *view, const profdb_heatmap_options *options);
/* Any line of a matching file, with or without samples. */
pdb_heat_row pdb_heat_row_at(const pdb_heat_view *view, const char *file, int64_t line);

/* Of the row's total or self; NaN without a base, or with a side that is empty. */
double pdb_heat_change(const pdb_heat_view *view, const pdb_heat_row *row, bool of_self);
/* With a base, the hottest are those that changed the most. */
void pdb_heat_sort(const pdb_heat_view *view, pdb_heat_rows rows, profdb_heat_order order);
/* By file, where a function with no file is a file by itself. */
int pdb_heat_file_order(const pdb_heat_spot *a, const pdb_heat_spot *b);

#endif
