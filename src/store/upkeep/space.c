/* Giving space back: free pages a few at a time, and half-empty ones by rewriting the file where that pays. */
#include "store/upkeep/upkeep.h"

enum { SLACK_PARTS = 8, QUICK_REWRITE_BYTES = 32 << 20, WAITS = 4, MAX_WAIT_MS = 750, PAUSE_MS = 25 };

int64_t pdb_file_bytes(profdb *db) {
    return pdb_run(pdb_sql(db, "PRAGMA page_count", "")) * pdb_run(pdb_sql(db, "PRAGMA page_size", ""));
}

int64_t pdb_fixed_bytes(profdb *db) {
    enum { SOURCE_BYTES = 150 }; /* its digests, in its row and in the indexes */
    return pdb_run(pdb_sql(db,
                           "SELECT (SELECT count(*) FROM source) * ? + (SELECT count(*) + 2 FROM sqlite_master"
                           " WHERE rootpage > 0) * page_size FROM pragma_page_size",
                           "i", (int64_t)SOURCE_BYTES));
}

static int64_t free_pages(profdb *db) {
    return pdb_run(pdb_sql(db, "PRAGMA freelist_count", ""));
}

/* Each table's last page is partly empty whatever is done, so it does not count. */
static bool is_fragmented(profdb *db) {
    if (!sqlite3_compileoption_used("ENABLE_DBSTAT_VTAB") || pdb_run(pdb_sql(db, "PRAGMA auto_vacuum", "")) == 0)
        return free_pages(db) > 0;
    return pdb_run(pdb_sql(db,
                           "SELECT sum(max(0, unused - pgsize / pageno)) * ? > sum(pgsize) FROM dbstat('main', 1)"
                           " WHERE pageno > 0",
                           "i", (int64_t)SLACK_PARTS));
}

static void release_free_pages(pdb_pool *parent, profdb *db) {
    for (int64_t left = free_pages(db), before = INT64_MAX; left && left < before; left = free_pages(db)) {
        if (before != INT64_MAX)
            sqlite3_sleep(PAUSE_MS);
        before = left;
        pdb_pool *pool = pdb_pool_new(parent);
        pdb_begin_write(pool, db);
        pdb_exec(db, "PRAGMA incremental_vacuum(4096)");
        pdb_commit(db);
        pdb_pool_free(pool);
    }
}

/* A checkpoint blocks writers while it waits for readers, so each wait is short. Returns whether the log is empty. */
static bool write_back_log(profdb *db) {
    int outcome = pdb_empty_log(db, MAX_WAIT_MS);
    for (int waits = 1; waits < WAITS && (outcome & 0xFF) == SQLITE_BUSY; waits++) {
        sqlite3_sleep(PAUSE_MS);
        outcome = pdb_empty_log(db, MAX_WAIT_MS);
    }
    if (outcome != SQLITE_OK && (outcome & 0xFF) != SQLITE_BUSY)
        pdb_fail_sqlite(db->connection);
    return outcome == SQLITE_OK;
}

static bool has_chore(profdb *db, const char *name) {
    return pdb_run(pdb_sql(db, "SELECT 1 FROM chore WHERE name = ?", "s", name));
}

static void end_chore(profdb *db, const char *name) {
    pdb_run(pdb_sql(db, "DELETE FROM chore WHERE name = ?", "s", name));
}

bool pdb_has_replaced_files(profdb *db) {
    return has_chore(db, "erase");
}

/* A rewrite would keep the others waiting for long, and new rows fill the half-empty pages of indexes anyway. */
static bool is_large_and_busy(profdb *db) {
    return pdb_file_bytes(db) > QUICK_REWRITE_BYTES && pdb_data_version(db) != db->first_data_version;
}

const char *pdb_reclaim_space(pdb_pool *pool, profdb *db, bool at_any_cost) {
    const char *shortfall = NULL;
    pdb_collect_garbage(pool, db);
    if (!pdb_erase_names(pool, db))
        shortfall = "there is no room to erase the removed names from the file; run the command again when there is";
    if (has_chore(db, "vacuum") || ((at_any_cost || !is_large_and_busy(db)) && is_fragmented(db))) {
        if (pdb_exec_if_room(db, "VACUUM"))
            end_chore(db, "vacuum");
        else if (!shortfall)
            shortfall = "there is no room to rewrite the file, so its half-empty pages stay; a later run frees them";
    }
    release_free_pages(pool, db);
    if (!write_back_log(db))
        shortfall = "another process is still reading the file's earlier state, so what was removed is still on the "
                    "disk; run the command again when it has finished";
    return shortfall;
}
