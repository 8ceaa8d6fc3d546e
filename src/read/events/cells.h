/* Numbers and times as tracers, spreadsheets and people write them. These report an ambiguity, and never resolve one.
 */
#ifndef PDB_READ_EVENTS_CELLS_H
#define PDB_READ_EVENTS_CELLS_H

#include "base/number.h"

typedef struct pdb_written_number {
    pdb_decimal value;
    char decimal_mark; /* ',' or '.' if the way it is written shows which its writer uses; else 0 */
    char ambiguous; /* the mark in `1,234` or `1.234`: `value` takes it for a decimal mark, but it may group digits */
    pdb_slice unit; /* the word after it, if any */
} pdb_written_number;

/* Empty, `-`, `NA`, `null` and their like. */
bool pdb_cell_is_missing(pdb_slice cell);
bool pdb_cell_number(pdb_slice cell, pdb_written_number *number);

typedef enum pdb_day_order { PDB_ORDER_UNKNOWN, PDB_DAY_FIRST, PDB_MONTH_FIRST } pdb_day_order;

typedef enum pdb_written_time {
    PDB_NO_TIME,
    PDB_DATE,           /* from 1970 */
    PDB_TIME_OF_DAY,    /* from midnight */
    PDB_AMBIGUOUS_DATE, /* 01/02/2026, while the order is unknown */
} pdb_written_time;

/* A date that can be read in only one order sets `order`, if that is unknown. */
pdb_written_time pdb_cell_time(pdb_slice cell, pdb_day_order *order, int64_t *time_ns);

#endif
