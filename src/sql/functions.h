/* The parts of the SQL front. SQLite calls into them, so each callback that can fail sets its own trap. */
#ifndef PDB_SQL_FUNCTIONS_H
#define PDB_SQL_FUNCTIONS_H

#include "base/map.h"
#include "request/request.h"
#include <sqlite3.h>

/* A connection's warnings, which outlive the rows, since an empty result has warnings too. */
typedef struct pdb_sql_log {
    pdb_pool *pool;
    int references;
    pdb_interner warnings; /* in a pool of their own, or none while there are none */
} pdb_sql_log;

/* Registers everything. The log lasts at least as long as the pool. */
pdb_sql_log *pdb_sql_register(pdb_pool *pool, sqlite3 *connection);
void pdb_sql_warn(pdb_sql_log *log, const char *warning);

/* It compares bytes, as BINARY does; but with BINARY, SQLite would fold `filter = 'a' AND filter = 'b'` to false
 * without asking the table. */
#define PDB_ARGUMENT_COLLATION "profdb"

/* The client data of pdb_report_module. */
typedef struct pdb_sql_report {
    const pdb_report *report;
    pdb_sql_log *log;
} pdb_sql_report;

extern const sqlite3_module pdb_report_module, pdb_frames_module;

/* Sets the table's error message, and returns an SQLite error code. */
int pdb_sql_error(sqlite3_vtab *table, const char *format, ...) PDB_PRINTF(2, 3);

/* The columns of a report's table: the report's own, then an argument for each parameter, then these. */
enum { PDB_WARNINGS_COLUMN, PDB_SUMMARY_COLUMN };

typedef struct pdb_sql_argument {
    const char *name;
    const pdb_parameter *parameter;
    int visible_column; /* one whose constraints also set the argument, or -1 */
} pdb_sql_argument;

typedef struct pdb_sql_layout {
    const char *declaration;
    int visible_count;
    PDB_ARRAY(pdb_sql_argument) arguments;
    PDB_ARRAY(pdb_option_name) wording;
} pdb_sql_layout;

pdb_sql_layout pdb_sql_layout_of(pdb_pool *pool, const pdb_report *report);
/* The argument that a constraint on the column sets, or NULL. */
const pdb_sql_argument *pdb_sql_argument_at(const pdb_sql_layout *layout, int column);

/* A list's value may be a JSON array of strings. */
void pdb_sql_set(pdb_pool *pool, profdb_request *request, const pdb_sql_argument *argument, const char *value);

#endif
