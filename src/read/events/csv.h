/* Delimited text as spreadsheets save it: quoted cells may hold delimiters, doubled quotes and line breaks. */
#ifndef PDB_READ_EVENTS_CSV_H
#define PDB_READ_EVENTS_CSV_H

#include "read/input.h"

#define PDB_CSV_MAX_CELLS 65536

typedef struct pdb_csv {
    pdb_pool *pool;
    pdb_input *input;
    char delimiter;
    /* Of the last row; they last until the next. */
    PDB_ARRAY(pdb_slice) cells; /* trimmed */
    size_t filled;              /* how many cells there are up to the last that is not empty */
    pdb_slice line;             /* its last line */
    int64_t unclosed;           /* the line of a quote that the input never closed, or 0 */
    int64_t stray;              /* the line of a quote that took in later lines and then closed within a cell, or 0 */
    pdb_buffer text;
} pdb_csv;

pdb_csv pdb_csv_new(pdb_pool *pool, pdb_input *input, char delimiter);
/* Reads a row; false at the end. */
bool pdb_csv_next(pdb_csv *csv);
/* Empty beyond the row's end. */
static inline pdb_slice pdb_csv_cell(const pdb_csv *csv, size_t index) {
    return index < csv->cells.count ? csv->cells.items[index] : pdb_slice_of("");
}

#endif
