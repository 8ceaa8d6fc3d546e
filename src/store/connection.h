/* The warehouse handle: its connection, statements and transactions. SQL on the private tables lives in src/store. */
#ifndef PDB_STORE_CONNECTION_H
#define PDB_STORE_CONNECTION_H

#include "store/write.h"
#include <sqlite3.h>

#define PDB_NEEDS_FILE \
    "this needs a warehouse file, and a cluster can only be queried; profiles reach it by `profdb ship`"
#define PDB_NOT_COPIED INT64_MIN

struct profdb {
    pdb_pool *pool;
    const struct pdb_engine *engine;
    struct pdb_cluster *cluster; /* NULL for a file */
    sqlite3 *connection;         /* NULL for a cluster */
    const char *path;
    profdb_open_options options;
    bool borrowed;
    sqlite3 *original;       /* to a file of an older format, of which `connection` has a migrated copy; or NULL */
    int64_t copied_revision; /* of the original, or PDB_NOT_COPIED */
    bool migrating;          /* writes are allowed, and join the migration's transaction */
    profdb_migration_event migration; /* the latest */
    int depth;                        /* of nested pdb_begin_* calls */
    bool writing;
    pdb_pool *snapshot; /* holds the read of profdb_snapshot_begin */
    int snapshot_depth;
    struct pdb_snapshot_cache *snapshot_cache; /* NULL until it is needed */
    int64_t busy_since_ns;
    int64_t first_data_version; /* of a handle that may write, when it was opened */
    pdb_map statement_positions;
    PDB_ARRAY(sqlite3_stmt *) statements;
    pdb_interner tagged_sets;       /* see pdb_tagged_id */
    struct pdb_writer *idle_writer; /* see pdb_writer_close */
};

/* A statement, reset and bound. `sql` must be static: the handle keeps the statement under its address, so one text
 * serves one loop at a time. Each letter of `types` binds an argument, which must have just that type:
 *   i int64_t   n int64_t, 0 as NULL   f double, 0 as NULL   s const char *, NULL as NULL   b pdb_slice as a blob
 * Text and blobs must last until the last step. */
sqlite3_stmt *pdb_sql(profdb *db, const char *sql, const char *types, ...);
/* True for a row; at the end it resets the statement. */
bool pdb_step(sqlite3_stmt *statement);
/* Runs a statement to its end, and gives the first column of its first row, or 0. */
int64_t pdb_run(sqlite3_stmt *statement);
/* The same, giving the first column of every row. */
pdb_ids pdb_collect_ids(pdb_pool *pool, sqlite3_stmt *row);
/* The statement at the row that it selects by id. If `table` lacks that, the warehouse is damaged. */
sqlite3_stmt *pdb_row_of(profdb *db, const char *table, const char *sql, int64_t id);
/* Runs an INSERT, and gives the id of its row. */
int64_t pdb_insert(sqlite3_stmt *statement);
/* Runs statements that take no arguments. */
void pdb_exec(profdb *db, const char *sql);

static inline int64_t pdb_column_int(sqlite3_stmt *statement, int column) {
    return sqlite3_column_int64(statement, column);
}
static inline bool pdb_column_is_null(sqlite3_stmt *statement, int column) {
    return sqlite3_column_type(statement, column) == SQLITE_NULL;
}
/* Valid until the next step; "" for NULL. */
pdb_slice pdb_column_bytes(sqlite3_stmt *statement, int column);
/* A copy as valid UTF-8; "" for NULL. */
const char *pdb_column_text(pdb_pool *pool, sqlite3_stmt *statement, int column);

int64_t pdb_revision(profdb *db);
/* A number that changes when another connection has committed. */
int64_t pdb_data_version(profdb *db);

/* Resets every statement, which ends a read; with `finalize`, also frees them. */
void pdb_release_statements(profdb *db, bool finalize);

/* Fails with the connection's last error. */
_Noreturn void pdb_fail_sqlite(sqlite3 *connection);
/* Until `pool` is freed, failures give their bare cause: damage does not point to `profdb check`, and a failed
 * statement is PROFDB_INTERNAL without a search for damage. */
void pdb_suspend_diagnosis(pdb_pool *pool);
/* Writes the log back and truncates it, waiting only so long for its readers. Returns SQLite's code. */
int pdb_empty_log(profdb *db, int64_t max_wait_ms);
/* SQLite reports a read that the device failed as damage. If there has been one, this fails with PROFDB_IO. */
void pdb_blame_failed_read(sqlite3 *connection);

/* Refuses a foreign or newer file by its header alone, before SQLite can touch it. */
void pdb_check_header(profdb *db);
/* Refuses a foreign or newer file, and creates or migrates the schema. A file that is to stay as it is, or that is
 * opened for reading and cannot be written, is migrated in a temporary copy. */
void pdb_prepare_schema(profdb *db, bool keep_file);
/* Tells the caller how far the current step of a migration has come. */
void pdb_report_migration(profdb *db, int64_t done, int64_t total);
/* Copies and migrates the original anew if it has changed. */
void pdb_refresh_copy(profdb *db);

/* A difference from the schema that the migrations make. */
typedef struct pdb_schema_fault {
    const char *problem;
    const char *remedy; /* the SQL that repairs it, if that loses no rows; else NULL */
    bool added;         /* with no remedy, it is no fault, but a table, view, index or trigger of the user's own */
} pdb_schema_fault;

typedef PDB_ARRAY(pdb_schema_fault) pdb_schema_faults;

/* An empty warehouse of the same version, which lasts as long as `pool`. */
profdb *pdb_reference_warehouse(pdb_pool *pool, profdb *like);
/* An empty warehouse that can be written, and is gone when `pool` is freed. */
profdb *pdb_temporary_warehouse(pdb_pool *pool);
pdb_schema_faults pdb_find_schema_faults(pdb_pool *pool, profdb *db);
/* Applies the remedies, within a write. */
void pdb_restore_schema(profdb *db, bool drop_added);

/* A borrowed handle that lasts as long as `pool`. Its schema has not been looked at. */
profdb *pdb_wrap_connection(pdb_pool *pool, sqlite3 *connection);
/* The name of the VFS for every connection that may write (vfs.c). */
const char *pdb_guarded_vfs(void);
/* Whether the file is read without locks, and another process has committed since it was opened. A read of such a file
 * fails with PDB_SQLITE_CHANGED once its bytes have changed. */
bool pdb_unlocked_file_changed(sqlite3 *connection);
#define PDB_SQLITE_CHANGED (SQLITE_IOERR | 200 << 8)
/* Connects anew if so. */
void pdb_follow_unlocked_file(pdb_pool *pool, profdb *db);
/* For each connection that profdb opens: it runs no trigger from the file. */
void pdb_configure(sqlite3 *connection);
/* Closes a connection; for pdb_defer. */
void pdb_disconnect(void *connection);
/* The absolute path of the warehouse's own file. */
const char *pdb_file_name(const profdb *db);

#endif
