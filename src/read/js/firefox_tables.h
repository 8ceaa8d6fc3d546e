/* The tables of a Firefox profile, in either layout: Gecko's rows with a schema, or the processed format's columns. */
#ifndef PDB_READ_JS_FIREFOX_TABLES_H
#define PDB_READ_JS_FIREFOX_TABLES_H

#include "read/json/cursor.h"

typedef struct pdb_firefox_column {
    const pdb_json_value *values;
    int64_t field; /* its position in each row, or -1 if `values` is the column itself */
} pdb_firefox_column;

/* A column that the table lacks has no cells. */
pdb_firefox_column pdb_firefox_column_of(const pdb_json_value *table, const char *name);
const pdb_json_value *pdb_firefox_cell(pdb_firefox_column column, size_t row);

/* Where a thread's stacks are described: in the thread, or since version 60 in the profile's `shared`. */
typedef struct pdb_firefox_tables {
    pdb_reading *reading;
    const pdb_json_value *owner, *shared, *libs;
} pdb_firefox_tables;

/* The recording's stack for each row of the stack table. */
pdb_indexes pdb_firefox_stacks(const pdb_firefox_tables *tables);

#endif
