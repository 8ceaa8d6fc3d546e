/* A writer's transactions, caches and batches of rows. */
#include "store/writer.h"

#include "store/identity/identity.h"
#include "store/sample_labels.h"
#include "store/tallies.h"

#include "base/clock.h"

enum { BATCH_ROWS = 64, FIRST_LOG_WAIT_MS = 2000, LATER_LOG_WAIT_MS = 6000 };
/* Between two transactions of a long job. Waiting writers try again every 10 ms. */
enum { PAUSE_MS = 25 };

/* The counts of nodes lie a little below those at which a map doubles. */
const pdb_writer_bounds pdb_bulk_bounds = {
    .nodes = 3000000, .name_bytes = 64 << 20, .id_cache_slots = 1 << 21, .log_bytes = 256 << 20};
const pdb_writer_bounds pdb_small_bounds = {
    .nodes = 350000, .name_bytes = 8 << 20, .id_cache_slots = 1 << 19, .log_bytes = 96 << 20};

static void insert(profdb *db, const char *sql, const int64_t *values, int count) {
    sqlite3_stmt *statement = pdb_sql(db, sql, "");
    for (int at = 0; at < count; at++)
        sqlite3_bind_int64(statement, at + 1, values[at]);
    pdb_step(statement);
}

void pdb_batch_add(profdb *db, pdb_batch *batch, const int64_t *row) {
    memcpy(batch->values + batch->count * batch->columns, row, batch->columns * sizeof *row);
    if (++batch->count == BATCH_ROWS) {
        batch->count = 0;
        insert(db, batch->insert_many, batch->values, BATCH_ROWS * batch->columns);
    }
}

void pdb_batch_flush(profdb *db, pdb_batch *batch) {
    for (size_t row = 0; row < batch->count; row++)
        insert(db, batch->insert_one, batch->values + row * batch->columns, batch->columns);
    batch->count = 0;
}

/* Nodes that have not been used since the last time are forgotten. */
static void age_tree(pdb_writer *writer, pdb_level level, pdb_batch rows) {
    pdb_tree_writer *tree = &writer->trees[level];
    pdb_map used = tree->recent;
    pdb_forget_older_nodes(writer, level);
    *tree =
        (pdb_tree_writer){.recent = {.pool = writer->pool}, .older = used, .forgotten = tree->forgotten, .rows = rows};
}

static void age_caches(pdb_writer *writer) {
    pdb_pool *fresh = pdb_pool_new(writer->pool);
    pdb_pool_free(writer->caches);
    writer->caches = fresh;
    writer->names = (pdb_interner){.pool = fresh};
    writer->name_ids = (pdb_ids){0};
    writer->name_bytes = 0;
    writer->sample_sets = (pdb_label_cache){fresh, writer->db};
    age_tree(writer, PDB_PATHS, PDB_BATCH("path", "(?,?,?,?)", 4));
    age_tree(writer, PDB_STACKS, PDB_BATCH("stack", "(?,?,?,?)", 4));
}

static void reset_caches(pdb_writer *writer) {
    writer->branches.count = 0;
    pdb_forget_all_nodes(writer, PDB_PATHS);
    pdb_forget_all_nodes(writer, PDB_STACKS);
    age_caches(writer);
    if (writer->identity)
        pdb_pool_free(writer->identity->pool);
    writer->identity = NULL;
    pdb_id_cache_clear(&writer->frames);
    pdb_id_cache_clear(&writer->stacks);
}

/* Keeps the caches within their bounds, by forgetting what has not been used lately. */
static void trim_caches(pdb_writer *writer) {
    const pdb_writer_bounds *bounds = writer->bounds;
    const pdb_tree_writer *tree = &writer->trees[PDB_STACKS];
    /* The caches are this far over only after a very large recording, or after the bounds were lowered. */
    if (tree->recent.used + tree->older.used > 3 * bounds->nodes ||
        (writer->identity &&
         writer->identity->frames.count + writer->identity->joined_labels.used > bounds->id_cache_slots) ||
        writer->frames.size > bounds->id_cache_slots || writer->stacks.size > bounds->id_cache_slots) {
        pdb_writer_forget(writer);
    } else if (tree->recent.used > bounds->nodes || writer->name_bytes > bounds->name_bytes) {
        pdb_writer_flush(writer);
        age_caches(writer);
        pdb_id_cache_age(&writer->stacks);
    }
}

static pdb_writer *new_writer(pdb_pool *pool, profdb *db) {
    pdb_writer *writer = PDB_NEW(pool, pdb_writer, 1);
    writer->pool = pool;
    writer->db = db;
    writer->frames = writer->stacks = (pdb_id_cache){pool};
    reset_caches(writer);
    return writer;
}

pdb_writer *pdb_writer_open(pdb_pool *pool, profdb *db, pdb_writer_size size) {
    pdb_writer *writer = db && db->idle_writer ? db->idle_writer : new_writer(pdb_pool_new(pool), db);
    if (db)
        db->idle_writer = NULL;
    pdb_pool_move(writer->pool, pool);
    writer->bounds = size == PDB_BULK_WRITER ? &pdb_bulk_bounds : &pdb_small_bounds;
    return writer;
}

static void catch_up(pdb_writer *writer);

void pdb_writer_close(pdb_writer *writer) {
    profdb *db = writer->db;
    writer->naming.ingesting = false;
    if (writer->naming.deferred && writer->bounds == &pdb_bulk_bounds) {
        pdb_writer_begin(writer);
        pdb_writer_commit(writer);
    }
    catch_up(writer);
    writer->bounds = &pdb_small_bounds;
    trim_caches(writer);
    if (db->idle_writer)
        pdb_pool_free(db->idle_writer->pool);
    pdb_pool_move(writer->pool, db->pool);
    db->idle_writer = writer;
}

bool pdb_writer_in_transaction(const pdb_writer *writer) {
    return writer->transaction;
}

void pdb_writer_begin(pdb_writer *writer) {
    trim_caches(writer);
    if (writer->db)
        pdb_forget_tags(writer->db);
    if (writer->transaction)
        return;
    writer->transaction = pdb_pool_new(writer->pool);
    pdb_begin_write(writer->transaction, writer->db);
    int64_t revision = pdb_revision(writer->db);
    if (revision != writer->revision)
        reset_caches(writer);
    writer->has_rivals |= writer->revision && revision != writer->revision;
    writer->revision = revision;
    writer->began_ns = pdb_monotonic_ns();
    writer->catalog = pdb_catalog_new(writer->transaction, writer->db);
}

static void end_transaction(pdb_writer *writer) {
    pdb_pool_free(writer->transaction);
    writer->transaction = NULL;
    pdb_forget_tags(writer->db);
    writer->naming.first_function_id = writer->naming.first_spelling_id = 0;
    writer->catalog = NULL;
    memset(&writer->held, 0, sizeof writer->held);
}

static int64_t log_size(profdb *db) {
    sqlite3_file *log = NULL;
    sqlite3_int64 size = 0;
    sqlite3_file_control(db->connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log);
    return log && log->pMethods && log->pMethods->xFileSize(log, &size) == SQLITE_OK ? size : 0;
}

/* SQLite starts its log afresh only at a moment when nobody reads it, which never comes by itself while queries overlap
 * and commits go on. A reader that outlasts the wait is given until the log has doubled. */
static void shorten_log(pdb_writer *writer) {
    profdb *db = writer->db;
    int64_t size = log_size(db);
    if (size <= writer->bounds->log_bytes)
        writer->held_log_bytes = 0;
    if (size <= writer->bounds->log_bytes || size < 2 * writer->held_log_bytes)
        return;
    int outcome = pdb_empty_log(db, writer->held_log_bytes ? LATER_LOG_WAIT_MS : FIRST_LOG_WAIT_MS);
    writer->held_log_bytes = outcome == SQLITE_OK ? 0 : size;
}

/* How long a long job works before it lets others write. A push may have to wait for two turns and their commits. */
static int64_t turn_ns(const pdb_writer *writer) {
    return writer->has_rivals ? PDB_SECOND / 5 : PDB_SECOND / 2;
}

/* A small writer has someone waiting for each commit, so it gives rollups a ninth of its time, in short turns. It gives
 * them less during a burst, which its long transactions show. */
static void refresh_rollups(pdb_writer *writer, pdb_refresh which) {
    enum { SMALL_TURN_NS = PDB_SECOND / 20, BURST_NS = PDB_SECOND / 40, REST = 8, BURST_REST = 32 };
    bool is_bulk = writer->bounds == &pdb_bulk_bounds;
    int64_t start_ns = pdb_monotonic_ns();
    if (!is_bulk && start_ns < writer->rests_until_ns)
        return;
    int64_t deadline_ns = start_ns + (is_bulk ? turn_ns(writer) : SMALL_TURN_NS);
    writer->rollups_behind = pdb_rollups_refresh(writer->catalog, which, deadline_ns, &writer->refreshed);
    int64_t rest = start_ns - writer->began_ns > BURST_NS ? BURST_REST : REST;
    writer->rests_until_ns = start_ns + (pdb_monotonic_ns() - start_ns) * (1 + rest);
}

static void commit(pdb_writer *writer, pdb_refresh which) {
    pdb_settle_names(writer, PDB_AT_COMMIT);
    pdb_writer_flush(writer);
    pdb_tallies_update(writer->catalog);
    refresh_rollups(writer, which);
    pdb_commit(writer->db);
    writer->revision++;
    end_transaction(writer);
    shorten_log(writer);
}

/* A bulk writer ends by summing what is left, in transactions that let other writers in. Those may add more work all
 * the time, so it stops at the end of the first whole round. */
static void catch_up(pdb_writer *writer) {
    if (writer->bounds != &pdb_bulk_bounds || !writer->rollups_behind)
        return;
    writer->refreshed = (pdb_refresh_position){0};
    do {
        sqlite3_sleep(PAUSE_MS);
        pdb_writer_begin(writer);
        commit(writer, PDB_REFRESH_ALL);
    } while (writer->refreshed.id);
    writer->rollups_behind = false;
}

void pdb_writer_commit(pdb_writer *writer) {
    if (!writer->transaction)
        return;
    /* An ingest that fills its transactions has more to come, which would undo the work on the latest rollups. */
    bool is_busy = writer->naming.ingesting && pdb_monotonic_ns() - writer->began_ns > PDB_SECOND;
    commit(writer, writer->bounds != &pdb_bulk_bounds ? PDB_REFRESH_GROWN
                   : is_busy                          ? PDB_REFRESH_ENDED
                                                      : PDB_REFRESH_ALL);
    if (!writer->naming.ingesting)
        catch_up(writer);
}

void pdb_writer_rollback(pdb_writer *writer) {
    if (!writer->transaction)
        return;
    end_transaction(writer);
    reset_caches(writer);
}

void pdb_writer_yield(pdb_writer *writer, bool dry_run) {
    if (writer->transaction && pdb_monotonic_ns() - writer->began_ns > turn_ns(writer)) {
        if (dry_run)
            pdb_writer_rollback(writer);
        else
            commit(writer, PDB_REFRESH_NONE);
        sqlite3_sleep(PAUSE_MS);
    }
    pdb_writer_begin(writer);
}

void pdb_writer_forget(pdb_writer *writer) {
    pdb_writer_flush(writer);
    reset_caches(writer);
}
