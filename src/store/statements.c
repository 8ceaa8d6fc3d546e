/* Statements and transactions. */
#include "store/engine.h"

#include <stdarg.h>

void pdb_need_file(const profdb *db) {
    if (db->cluster)
        pdb_fail(PROFDB_USAGE, PDB_NEEDS_FILE);
}

static sqlite3_stmt *prepared(profdb *db, const char *sql) {
    pdb_need_file(db);
    PDB_RESERVE(db->pool, db->statements, 1);
    size_t at = pdb_map_index(&db->statement_positions, (uintptr_t)sql, db->statements.count);
    if (at == db->statements.count)
        db->statements.items[db->statements.count++] = NULL;
    sqlite3_stmt **statement = &db->statements.items[at];
    if (!*statement && sqlite3_prepare_v2(db->connection, sql, -1, statement, NULL) != SQLITE_OK)
        pdb_fail_sqlite(db->connection);
    sqlite3_reset(*statement);
    return *statement;
}

sqlite3_stmt *pdb_sql(profdb *db, const char *sql, const char *types, ...) {
    sqlite3_stmt *statement = prepared(db, sql);
    va_list arguments;
    va_start(arguments, types);
    int outcome = SQLITE_OK;
    for (int at = 1; *types && outcome == SQLITE_OK; at++, types++) {
        if (*types == 'i' || *types == 'n') {
            int64_t number = va_arg(arguments, int64_t);
            outcome =
                number || *types == 'i' ? sqlite3_bind_int64(statement, at, number) : sqlite3_bind_null(statement, at);
        } else if (*types == 'f') {
            double number = va_arg(arguments, double);
            outcome = number != 0 ? sqlite3_bind_double(statement, at, number) : sqlite3_bind_null(statement, at);
        } else if (*types == 's') {
            outcome = sqlite3_bind_text(statement, at, va_arg(arguments, const char *), -1, SQLITE_STATIC);
        } else {
            pdb_slice bytes = va_arg(arguments, pdb_slice);
            outcome = sqlite3_bind_blob64(statement, at, bytes.data, bytes.size, SQLITE_STATIC);
        }
    }
    va_end(arguments);
    if (outcome != SQLITE_OK)
        pdb_fail_sqlite(db->connection);
    return statement;
}

bool pdb_step(sqlite3_stmt *statement) {
    if (sqlite3_step(statement) == SQLITE_ROW)
        return true;
    if (sqlite3_reset(statement) != SQLITE_OK)
        pdb_fail_sqlite(sqlite3_db_handle(statement));
    return false;
}

int64_t pdb_run(sqlite3_stmt *statement) {
    if (!pdb_step(statement))
        return 0;
    int64_t first = pdb_column_int(statement, 0);
    while (pdb_step(statement))
        continue;
    return first;
}

pdb_ids pdb_collect_ids(pdb_pool *pool, sqlite3_stmt *row) {
    pdb_ids ids = {0};
    while (pdb_step(row))
        PDB_PUSH(pool, ids, pdb_column_int(row, 0));
    return ids;
}

sqlite3_stmt *pdb_row_of(profdb *db, const char *table, const char *sql, int64_t id) {
    sqlite3_stmt *row = pdb_sql(db, sql, "i", id);
    if (!pdb_step(row))
        pdb_fail_damaged("%s %lld is missing", table, (long long)id);
    return row;
}

int64_t pdb_insert(sqlite3_stmt *statement) {
    pdb_step(statement);
    return sqlite3_last_insert_rowid(sqlite3_db_handle(statement));
}

void pdb_exec(profdb *db, const char *sql) {
    pdb_need_file(db);
    if (sqlite3_exec(db->connection, sql, NULL, NULL, NULL) != SQLITE_OK)
        pdb_fail_sqlite(db->connection);
}

pdb_slice pdb_column_bytes(sqlite3_stmt *statement, int column) {
    const char *bytes = sqlite3_column_blob(statement, column);
    if (!bytes && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
        pdb_fail_memory();
    return bytes ? (pdb_slice){bytes, (size_t)sqlite3_column_bytes(statement, column)} : pdb_slice_of("");
}

const char *pdb_column_text(pdb_pool *pool, sqlite3_stmt *statement, int column) {
    pdb_slice bytes = pdb_column_bytes(statement, column);
    return bytes.size ? pdb_valid_copy(pool, bytes) : "";
}

void pdb_release_statements(profdb *db, bool finalize) {
    PDB_EACH (statement, db->statements) {
        sqlite3_reset(*statement);
        if (finalize) {
            sqlite3_finalize(*statement);
            *statement = NULL;
        }
    }
}

static const char rollback_sql[] = "ROLLBACK";

/* The statement was prepared beforehand, since this must work without memory. If it fails all the same, `writing`
 * stays set, and the next use of the handle tries again. */
static void roll_back(profdb *db) {
    uint32_t position = pdb_map_get(&db->statement_positions, (uintptr_t)rollback_sql);
    if (position && !sqlite3_get_autocommit(db->connection)) {
        sqlite3_step(db->statements.items[position - 1]);
        sqlite3_reset(db->statements.items[position - 1]);
    }
    db->writing = !sqlite3_get_autocommit(db->connection);
}

static void finish_rollback(profdb *db) {
    if (db->depth || !db->writing)
        return;
    if (!sqlite3_get_autocommit(db->connection))
        pdb_exec(db, rollback_sql);
    db->writing = false;
}

static void end_transaction(void *handle) {
    profdb *db = handle;
    if (--db->depth)
        return;
    pdb_release_statements(db, db->borrowed);
    if (db->writing)
        roll_back(db);
}

/* A statement left standing holds the snapshot. Unlike BEGIN, that also works inside a statement of the caller's. */
void pdb_file_begin_read(pdb_pool *pool, profdb *db) {
    finish_rollback(db);
    if (!db->depth)
        pdb_follow_unlocked_file(pool, db);
    if (db->original && !db->depth)
        pdb_refresh_copy(db);
    if (!db->writing)
        pdb_trap_limit(db->options.query_time_ms, db->options.query_memory_bytes);
    db->depth++;
    pdb_defer(pool, end_transaction, db);
    if (db->depth == 1 && !pdb_step(pdb_sql(db, "SELECT id FROM main.warehouse", "")))
        pdb_fail_damaged("the table `warehouse` is empty");
}

bool pdb_is_writable(const profdb *db) {
    return db && (db->migrating || (!db->borrowed && db->options.access != PROFDB_READ));
}

void pdb_begin_write(pdb_pool *pool, profdb *db) {
    if (db && db->migrating && db->depth) {
        pdb_begin_read(pool, db);
        return;
    }
    if (!pdb_is_writable(db))
        pdb_fail(PROFDB_USAGE, "the warehouse was not opened for writing");
    if (db->depth)
        pdb_fail(PROFDB_USAGE, "a handle cannot write while it holds a snapshot");
    finish_rollback(db);
    prepared(db, rollback_sql);
    db->depth++;
    db->writing = true;
    pdb_defer(pool, end_transaction, db);
    pdb_release_statements(db, false);
    pdb_exec(db, "BEGIN IMMEDIATE");
}

void pdb_commit(profdb *db) {
    if (db->migrating && db->depth > 1)
        return;
    if (db->original && !db->migrating)
        pdb_fail(PROFDB_USAGE, "%s has an older format, and was opened so as to keep it", db->path);
    pdb_release_statements(db, false);
    pdb_exec(db, "UPDATE warehouse SET revision = revision + 1; COMMIT");
}

int64_t pdb_revision(profdb *db) {
    return pdb_run(pdb_sql(db, "SELECT revision FROM main.warehouse", ""));
}

int64_t pdb_data_version(profdb *db) {
    return pdb_run(pdb_sql(db, "PRAGMA data_version", ""));
}

int profdb_revision(profdb *db, int64_t *revision, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_begin_read(trap.pool, db);
    *revision = db->engine->revision(db);
    return pdb_trap_leave(&trap);
}

int profdb_snapshot_begin(profdb *db, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_pool *held = pdb_pool_new(trap.pool);
    pdb_begin_read(held, db);
    if (!db->snapshot_depth++) {
        pdb_pool_move(db->snapshot = held, NULL);
        db->snapshot_cache = NULL;
    }
    return pdb_trap_leave(&trap);
}

void profdb_snapshot_end(profdb *db) {
    if (db->snapshot_depth && !--db->snapshot_depth)
        pdb_pool_free(db->snapshot);
}
