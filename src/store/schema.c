/* Recognising a warehouse, and migrating it by the numbered files in schema/. */
#include "store/connection.h"

#include "base/embedded.h"
#include "store/identity/identity.h"
#include "store/sample_labels.h"
#include "store/tallies.h"

#define APPLICATION_ID 0x50524F46 /* "PROF" */

static bool is_migration(const pdb_embedded_file *file) {
    return pdb_starts(file->path, "schema/") && pdb_is_digit(file->path[strlen("schema/")]);
}

static int64_t latest_version(void) {
    int64_t count = 0;
    for (const pdb_embedded_file *file = pdb_embedded_files; file->path; file++)
        count += is_migration(file);
    return count;
}

/* An empty database is version 0. */
static int64_t accepted_version(const profdb *db, int64_t application, int64_t version, bool has_schema) {
    if (!application && !version && !has_schema)
        return 0;
    if (application != APPLICATION_ID || version < 1)
        pdb_fail(PROFDB_FOREIGN, "%s is not a profdb warehouse: it is another program's SQLite database", db->path);
    if (version > latest_version())
        pdb_fail(PROFDB_FOREIGN, "%s has format version %lld, newer than this profdb's %lld; upgrade profdb", db->path,
                 (long long)version, (long long)latest_version());
    return version;
}

static int64_t big_endian(const unsigned char *bytes) {
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* It reads through SQLite's own descriptor: closing another would drop this process's locks on the file. */
void pdb_check_header(profdb *db) {
    enum { SCHEMA_COOKIE = 40, USER_VERSION = 60, APPLICATION = 68 };
    sqlite3_file *file = NULL;
    sqlite3_int64 size = 0;
    unsigned char header[100];
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    if (!file || !file->pMethods || file->pMethods->xFileSize(file, &size) != SQLITE_OK || !size)
        return;
    int outcome = file->pMethods->xRead(file, header, sizeof header, 0);
    if (outcome != SQLITE_OK && outcome != SQLITE_IOERR_SHORT_READ)
        pdb_fail_errno("cannot read the warehouse %s", db->path);
    if (memcmp(header, "SQLite format 3", 16) != 0)
        pdb_fail(PROFDB_FOREIGN, "%s is not a profdb warehouse: it is no SQLite file", db->path);
    accepted_version(db, big_endian(header + APPLICATION), big_endian(header + USER_VERSION),
                     big_endian(header + SCHEMA_COOKIE) != 0);
}

static int64_t stored_version(profdb *db) {
    /* The first statement, left standing, makes the three answers one snapshot. */
    sqlite3_stmt *schema = pdb_sql(db, "SELECT count(*) FROM main.sqlite_master", "");
    bool has_schema = pdb_step(schema) && pdb_column_int(schema, 0);
    int64_t application = pdb_run(pdb_sql(db, "PRAGMA main.application_id", ""));
    int64_t version = pdb_run(pdb_sql(db, "PRAGMA main.user_version", ""));
    sqlite3_reset(schema);
    return accepted_version(db, application, version, has_schema);
}

static void run_migrations(profdb *db, int64_t from, int64_t to) {
    int64_t number = 0;
    for (const pdb_embedded_file *file = pdb_embedded_files; file->path; file++)
        if (is_migration(file) && ++number > from && number <= to)
            pdb_exec(db, file->data);
    if (to == latest_version())
        pdb_exec(db, pdb_embedded("schema/views.sql")->data);
}

/* An empty database, which SQLite deletes when it is closed. */
static sqlite3 *connect_temporary(void) {
    sqlite3 *connection;
    if (sqlite3_open_v2("", &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) == SQLITE_OK) {
        pdb_configure(connection);
        return connection;
    }
    sqlite3_close(connection);
    pdb_fail_memory();
}

/* It leaves the transaction open. */
static profdb *empty_warehouse(pdb_pool *pool, int64_t version) {
    sqlite3 *connection = connect_temporary();
    pdb_defer(pool, pdb_disconnect, connection);
    profdb *db = pdb_wrap_connection(pool, connection);
    pdb_exec(db, "BEGIN");
    run_migrations(db, 0, version);
    return db;
}

profdb *pdb_reference_warehouse(pdb_pool *pool, profdb *like) {
    return empty_warehouse(pool, stored_version(like));
}

profdb *pdb_temporary_warehouse(pdb_pool *pool) {
    profdb *db = empty_warehouse(pool, latest_version());
    pdb_exec(db, "COMMIT");
    db->migrating = true;
    return db;
}

/* Drops all views and triggers, and returns the SQL that makes the user's own again. ALTER TABLE fails on any view
 * that it cannot resolve, such as one over a view of ours or over a table function. */
static pdb_strings drop_views(pdb_pool *pool, profdb *db) {
    static const char *const released_views[] = {"profiles", "profile_totals", "samples", "frames", "stacks", NULL};
    pdb_strings drops = {0}, creates = {0};
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT iif(type = 'view', name, ''), printf('DROP %s IF EXISTS \"%w\"', type, name), sql"
                " FROM sqlite_master WHERE type IN ('view', 'trigger') ORDER BY type DESC, rowid",
                "");
    while (pdb_step(row)) {
        PDB_PUSH(pool, drops, pdb_column_text(pool, row, 1));
        if (pdb_index_of(pdb_column_text(pool, row, 0), released_views) < 0)
            PDB_PUSH(pool, creates, pdb_column_text(pool, row, 2));
    }
    PDB_EACH (sql, drops)
        pdb_exec(db, *sql);
    return creates;
}

void pdb_report_migration(profdb *db, int64_t done, int64_t total) {
    db->migration.done = done;
    db->migration.total = total;
    if (db->options.migration_observer)
        db->options.migration_observer(db->options.context, &db->migration);
}

/* A single statement can take long. */
static int report_again(void *handle) {
    profdb *db = handle;
    pdb_report_migration(db, db->migration.done, db->migration.total);
    return 0;
}

static void begin_step(profdb *db, const char *step) {
    enum { INSTRUCTIONS_PER_REPORT = 100000 };
    db->migration = (profdb_migration_event){.step = step, .in_copy = db->original != NULL};
    sqlite3_progress_handler(db->connection, INSTRUCTIONS_PER_REPORT, step ? report_again : NULL, db);
    pdb_report_migration(db, 0, 0);
}

static void end_migration(void *handle) {
    profdb *db = handle;
    db->migrating = false;
    if (db->migration.step)
        begin_step(db, NULL);
}

/* Their writers join the migration's transaction. */
static void migrate_rows_of_format_1(pdb_pool *pool, profdb *db) {
    pdb_rebuild_branches(db);
    if (!db->original) {
        begin_step(db, "packing samples");
        pdb_migrate_samples(pool, db);
    }
    begin_step(db, "naming functions");
    pdb_migrate_identity(pool, db);
    begin_step(db, "checking restarts");
    pdb_migrate_restarts(db);
    begin_step(db, "adding up profiles");
    pdb_migrate_tallies(pool, db);
    begin_step(db, "adding up sample labels");
    pdb_migrate_label_summaries(pool, db);
}

/* The first `rm` would otherwise do this, and hold up a server's pushes. It still does if this fails. */
static void shrink_file(profdb *db) {
    begin_step(db, "shrinking the file");
    sqlite3_exec(db->connection, "VACUUM; DELETE FROM chore WHERE name = 'vacuum'", NULL, NULL, NULL);
}

static int try_migrating(profdb *db, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_suspend_diagnosis(trap.pool);
    db->migrating = true;
    pdb_defer(trap.pool, end_migration, db);
    pdb_pool *transaction = pdb_pool_new(trap.pool);
    pdb_begin_write(transaction, db);
    int64_t version = stored_version(db);
    if (version == latest_version()) /* another process did it while this one waited */
        return pdb_trap_leave(&trap);
    if (version) {
        begin_step(db, "changing tables");
        pdb_exec(db, "PRAGMA cache_size = -32768");
        pdb_restore_schema(db, false);
    }
    pdb_strings own_views = drop_views(transaction, db);
    run_migrations(db, version, latest_version());
    /* Steps in C belong here, where the schema is the one that the code knows. */
    if (version == 1)
        migrate_rows_of_format_1(transaction, db);
    PDB_EACH (sql, own_views)
        pdb_exec(db, *sql);
    pdb_exec(db, pdb_format(trap.pool, "PRAGMA application_id = %d; PRAGMA user_version = %lld", APPLICATION_ID,
                            (long long)latest_version()));
    pdb_commit(db);
    pdb_pool_free(transaction);
    if (version && !db->original)
        shrink_file(db);
    return pdb_trap_leave(&trap);
}

/* The usual cause of a failed statement is a table of the user's that has a name which the new format needs. */
static void check_migration(const profdb *db, int status, const profdb_error *error) {
    if (status == PROFDB_INTERNAL || status == PROFDB_CORRUPT)
        pdb_fail(status == PROFDB_INTERNAL ? PROFDB_CONFLICT : status,
                 "cannot migrate %s to format %lld: %s; the file is unchanged, so the release that wrote it can still "
                 "change it with `profdb sql --write`, or examine it with `profdb check`",
                 db->path, (long long)latest_version(), error->message);
    pdb_check(status, error);
}

/* Returns SQLite's code. A connection cannot be backed up while it writes, as it does in `CREATE TABLE t AS SELECT`
 * from a table function, so another one then reads the committed state. */
static int copy_original(profdb *db) {
    sqlite3 *second = NULL;
    int outcome = SQLITE_OK;
    if (sqlite3_txn_state(db->original, "main") == SQLITE_TXN_WRITE && *pdb_file_name(db))
        outcome = sqlite3_open_v2(pdb_file_name(db), &second, SQLITE_OPEN_READONLY, NULL);
    if (outcome == SQLITE_OK) {
        sqlite3_backup *backup = sqlite3_backup_init(db->connection, "main", second ? second : db->original, "main");
        outcome = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(db->connection);
        sqlite3_backup_finish(backup);
    }
    sqlite3_close(second);
    return outcome;
}

void pdb_refresh_copy(profdb *db) {
    pdb_pool *pool = pdb_scratch();
    int64_t revision = pdb_revision(pdb_wrap_connection(pool, db->original));
    pdb_pool_free(pool);
    if (revision == db->copied_revision)
        return;
    pdb_release_statements(db, true);
    int outcome = copy_original(db);
    if (outcome == SQLITE_NOMEM)
        pdb_fail_memory();
    if (outcome != SQLITE_DONE)
        pdb_fail(PROFDB_IO,
                 "%s has an older format, and no temporary copy could be made to migrate: %s; any profdb command that "
                 "may write to the file, such as `profdb ls`, migrates it",
                 db->path, sqlite3_errstr(outcome));
    profdb_error error;
    check_migration(db, try_migrating(db, &error), &error);
    db->copied_revision = revision;
}

static void migrate(profdb *db, bool keep_file) {
    if (!keep_file) {
        profdb_error error;
        int status = try_migrating(db, &error);
        if (status != PROFDB_IO || db->options.access != PROFDB_READ) {
            check_migration(db, status, &error);
            return;
        }
    }
    pdb_release_statements(db, true);
    sqlite3 *copy = connect_temporary();
    db->original = db->connection;
    db->connection = copy;
    db->copied_revision = PDB_NOT_COPIED;
    /* Each read refreshes the copy, and a backup needs none. */
    if (!db->options.keep_format || db->options.access != PROFDB_READ)
        pdb_refresh_copy(db);
}

/* SQLite does not wait for the locks that these pragmas need. */
static void exec_with_retries(profdb *db, const char *sql) {
    int outcome;
    for (int64_t waited = 0; (outcome = sqlite3_exec(db->connection, sql, NULL, NULL, NULL)) == SQLITE_BUSY &&
                             waited < db->options.wait_ms;)
        waited += sqlite3_sleep(5);
    if (outcome != SQLITE_OK)
        pdb_fail_sqlite(db->connection);
}

void pdb_prepare_schema(profdb *db, bool keep_file) {
    int64_t version = stored_version(db);
    if (!version && db->options.access != PROFDB_CREATE)
        pdb_fail(PROFDB_NOT_FOUND, "%s holds no warehouse; `profdb ingest` creates one", db->path);
    if (!version)
        exec_with_retries(db, "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL");
    if (version < latest_version())
        migrate(db, keep_file);
    if (db->options.access != PROFDB_READ)
        exec_with_retries(db, "PRAGMA journal_mode = WAL");
}
