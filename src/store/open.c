/* Opening and closing a warehouse. */
#include "store/cluster/cluster.h"

#include "base/buffer.h"
#include "base/clock.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_WAIT_MS (3600 * 1000)

void pdb_disconnect(void *connection) {
    sqlite3_close_v2(connection);
}

void pdb_configure(sqlite3 *connection) {
    sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
}

static void close_connection(void *handle) {
    profdb *db = handle;
    if (db->snapshot_depth)
        pdb_pool_free(db->snapshot);
    pdb_release_statements(db, true);
    if (db->original || !db->borrowed)
        sqlite3_close_v2(db->connection);
    if (!db->borrowed)
        sqlite3_close_v2(db->original);
    db->connection = NULL;
}

static profdb *new_handle(pdb_pool *parent, const char *path) {
    pdb_pool *pool = pdb_pool_new(parent);
    profdb *db = PDB_NEW(pool, profdb, 1);
    *db = (profdb){.pool = pool,
                   .engine = &pdb_file_engine,
                   .path = pdb_strdup(pool, path),
                   .statement_positions = {.pool = pool}};
    pdb_defer(pool, close_connection, db);
    return db;
}

static int busy_handler(void *handle, int tries) {
    profdb *db = handle;
    if (!tries)
        db->busy_since_ns = pdb_monotonic_ns();
    sqlite3_sleep(tries < 10 ? 1 + tries : 10);
    return (pdb_monotonic_ns() - db->busy_since_ns) / 1000000 < db->options.wait_ms;
}

/* SQLite does not wait for the checkpoint lock, which every writer holds (see vfs.c). */
int pdb_empty_log(profdb *db, int64_t max_wait_ms) {
    int64_t usual_wait_ms = db->options.wait_ms, start_ns = pdb_monotonic_ns();
    int64_t limit_ms = max_wait_ms < usual_wait_ms ? max_wait_ms : usual_wait_ms;
    int outcome;
    db->options.wait_ms = limit_ms;
    while ((outcome = sqlite3_wal_checkpoint_v2(db->connection, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL)) ==
               SQLITE_BUSY &&
           (db->options.wait_ms = limit_ms - (pdb_monotonic_ns() - start_ns) / 1000000) > 0)
        sqlite3_sleep(2);
    db->options.wait_ms = usual_wait_ms;
    return outcome;
}

static bool is_folder_writable(pdb_pool *pool, const char *path) {
    return faccessat(AT_FDCWD, dirname(pdb_strdup(pool, path)), W_OK | X_OK, AT_EACCESS) == 0;
}

/* SQLite's second try is read-only, and so blames the missing file for whatever kept it from being created. */
static _Noreturn void fail_to_create(pdb_pool *pool, const char *path) {
    if (!is_folder_writable(pool, path))
        pdb_fail_errno("cannot create the warehouse %s", path);
    pdb_fail(PROFDB_IO, "cannot create the warehouse %s; the disk may be full, or too many files open", path);
}

/* As a URI, no file name can be taken for one of SQLite's special names. */
static void connect_to(pdb_pool *pool, profdb *db, int flags, const char *parameters) {
    pdb_buffer uri = pdb_buffer_new(pool);
    pdb_puts(&uri, db->path[0] == '/' ? "file://" : "file:./");
    for (const char *at = db->path; *at; at++)
        pdb_putf(&uri, strchr("%?#", *at) ? "%%%02X" : "%c", *at);
    pdb_puts(&uri, parameters);
    int outcome =
        sqlite3_open_v2(uri.data, &db->connection, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, pdb_guarded_vfs());
    if (!db->connection || outcome == SQLITE_NOMEM)
        pdb_fail_memory();
    if (outcome != SQLITE_OK) {
        errno = sqlite3_system_errno(db->connection);
        if (errno == ENOENT && (flags & SQLITE_OPEN_CREATE))
            fail_to_create(pool, db->path);
        pdb_fail_errno("cannot open the warehouse %s", db->path);
    }
    sqlite3_busy_handler(db->connection, busy_handler, db);
    pdb_configure(db->connection);
}

/* -1 if there is none. */
static off_t side_file_size(pdb_pool *pool, const char *path, const char *suffix) {
    struct stat file;
    return stat(pdb_format(pool, "%s%s", path, suffix), &file) == 0 ? file.st_size : -1;
}

/* Reading a WAL file takes two side files, which a read-only folder cannot get. While one is missing nobody is
 * writing, so the file can be read without locks: as it stands, or with the index of its log held in memory. */
static void reopen_without_locks(pdb_pool *pool, profdb *db) {
    int outcome = sqlite3_exec(db->connection, "PRAGMA schema_version", NULL, NULL, NULL) & 0xFF;
    if (outcome != SQLITE_READONLY && outcome != SQLITE_CANTOPEN)
        return;
    const char *path = sqlite3_db_filename(db->connection, "main");
    bool has_log = side_file_size(pool, path, "-wal") > 0;
    if (is_folder_writable(pool, path) || (has_log && side_file_size(pool, path, "-shm") >= 0))
        return;
    close_connection(db);
    connect_to(pool, db, SQLITE_OPEN_READONLY, has_log ? "?vfs=unix-none" : "?immutable=1");
    sqlite3_db_config(db->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    pdb_exec(db, "PRAGMA locking_mode = EXCLUSIVE");
}

void pdb_follow_unlocked_file(pdb_pool *pool, profdb *db) {
    if (db->borrowed || db->original || !pdb_unlocked_file_changed(db->connection) ||
        sqlite3_txn_state(db->connection, NULL) != SQLITE_TXN_NONE)
        return;
    profdb *fresh = pdb_open_unchanged(pool, db->path);
    if (fresh->original)
        return;
    pdb_release_statements(db, true);
    pdb_release_statements(fresh, true);
    sqlite3 *stale = db->connection;
    db->connection = fresh->connection;
    fresh->connection = stale;
    sqlite3_busy_handler(db->connection, busy_handler, db);
}

/* SQLite gives its side files the warehouse's mode, but the group only if it runs as root. */
static void share_side_files(pdb_pool *pool, profdb *db) {
    static const char *const suffixes[] = {"-wal", "-shm"};
    struct stat own, side;
    for (size_t at = 0; at < PDB_COUNT(suffixes); at++) {
        const char *path = pdb_format(pool, "%s%s", pdb_file_name(db), suffixes[at]);
        if (lstat(path, &side) != 0 || stat(pdb_file_name(db), &own) != 0 || side.st_gid == own.st_gid)
            continue;
        (void)!lchown(path, (uid_t)-1, own.st_gid);
    }
}

static profdb *open_file(pdb_pool *pool, const char *path, profdb_open_options options) {
    if (!path || !*path)
        pdb_fail(PROFDB_USAGE, "the warehouse's file name is empty");
    if (profdb_is_cluster_url(path))
        pdb_fail(PROFDB_USAGE, PDB_NEEDS_FILE);
    profdb *db = new_handle(pool, path);
    db->options = options;
    if (options.wait_ms <= 0)
        db->options.wait_ms = DEFAULT_WAIT_MS;
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (!exists && errno == ENOENT && options.access != PROFDB_CREATE)
        pdb_fail(PROFDB_NOT_FOUND, "there is no warehouse at %s; `profdb ingest` creates one, and --db names another",
                 path);
    if (exists && !S_ISREG(file.st_mode))
        pdb_fail(PROFDB_FOREIGN, "%s is not a profdb warehouse: it is %s", path,
                 S_ISDIR(file.st_mode) ? "a folder" : "no regular file");

    /* A reader connects for writing too where it may, so that it can delete the log when it is the last to close. */
    connect_to(pool, db, SQLITE_OPEN_READWRITE | (options.access == PROFDB_CREATE ? SQLITE_OPEN_CREATE : 0), "");
    pdb_check_header(db);
    if (options.access == PROFDB_READ)
        reopen_without_locks(pool, db);
    pdb_prepare_schema(db, options.keep_format);
    if (options.access != PROFDB_READ) {
        /* Commits keep changing the same pages, so rarer checkpoints write far fewer. */
        pdb_exec(db, "PRAGMA synchronous = FULL; PRAGMA cache_size = -32768; PRAGMA journal_size_limit = 67108864;"
                     "PRAGMA wal_autocheckpoint = 3000; PRAGMA secure_delete = ON; PRAGMA schema_version");
        db->first_data_version = pdb_data_version(db);
    }
    share_side_files(pool, db);
    return db;
}

static profdb *open_cluster(pdb_pool *pool, const char *url, profdb_open_options options) {
    profdb *db = new_handle(pool, url);
    db->options = options;
    db->engine = &pdb_cluster_engine;
    db->cluster = pdb_cluster_new(db->pool, url);
    db->cluster->time_limit_ms = options.query_time_ms;
    pdb_require_tables(pool, db->cluster);
    return db;
}

static void close_handle(void *db) {
    profdb_close(db);
}

profdb *pdb_open_unchanged(pdb_pool *pool, const char *path) {
    profdb *db = open_file(pool, path, (profdb_open_options){.access = PROFDB_READ, .keep_format = true});
    /* As a child of the pool, it would be freed before the reads that end with the pool. */
    pdb_pool_move(db->pool, NULL);
    pdb_defer(pool, close_handle, db);
    return db;
}

static int try_cloning(pdb_pool *pool, profdb *db, profdb **cloned) {
    PDB_TRY(trap, NULL);
    profdb *opened = pdb_open_unchanged(pool, pdb_file_name(db));
    profdb_error error;
    pdb_check(profdb_snapshot_begin(opened, &error), &error);
    opened->path = db->path;
    *cloned = pdb_revision(opened) == pdb_revision(db) ? opened : NULL;
    return pdb_trap_leave(&trap);
}

profdb *pdb_clone_reader(pdb_pool *parent, profdb *db) {
    /* A handle's limits hold for one thread. */
    if (db->cluster || db->borrowed || db->original || db->options.query_time_ms || db->options.query_memory_bytes)
        return NULL;
    pdb_pool *pool = pdb_pool_new(parent);
    profdb *cloned = NULL;
    try_cloning(pool, db, &cloned);
    if (!cloned)
        pdb_pool_free(pool);
    return cloned;
}

int profdb_open(const char *path, const profdb_open_options *given, profdb **opened, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_open_options, options, given);
    bool is_cluster = profdb_is_cluster_url(path) && options.access == PROFDB_READ;
    profdb *db = (is_cluster ? open_cluster : open_file)(trap.pool, path, options);
    pdb_pool_move(db->pool, NULL);
    *opened = db;
    return pdb_trap_leave(&trap);
}

profdb *pdb_wrap_connection(pdb_pool *pool, sqlite3 *connection) {
    const char *path = sqlite3_db_filename(connection, "main");
    profdb *db = new_handle(pool, path && *path ? path : "the main database");
    db->borrowed = true;
    db->connection = connection;
    return db;
}

int profdb_borrow(sqlite3 *connection, profdb **borrowed, profdb_error *error) {
    PDB_TRY(trap, error);
    profdb *db = pdb_wrap_connection(trap.pool, connection);
    pdb_prepare_schema(db, true);
    pdb_release_statements(db, true);
    pdb_pool_move(db->pool, NULL);
    *borrowed = db;
    return pdb_trap_leave(&trap);
}

void profdb_close(profdb *db) {
    if (db)
        pdb_pool_free(db->pool);
}

sqlite3 *profdb_connection(profdb *db) {
    if (db->original && db->copied_revision == PDB_NOT_COPIED && !db->migrating &&
        profdb_revision(db, &(int64_t){0}, NULL) < 0)
        return NULL;
    return db->borrowed && db->original ? db->original : db->connection;
}

const char *pdb_warehouse_path(const profdb *db) {
    return db ? db->path : NULL;
}

const char *pdb_file_name(const profdb *db) {
    pdb_need_file(db);
    return sqlite3_db_filename(db->original ? db->original : db->connection, "main");
}
