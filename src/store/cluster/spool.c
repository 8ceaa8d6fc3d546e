/* A collector's file as a spool: which profiles it holds in which state, and dropping those that have arrived. */
#include "store/cluster/shipper.h"

#include "base/clock.h"

/* Ingest looks back an hour for the reports that an idle service has missed, and for the processes in a series. */
#define KEPT_NS PDB_HOUR
/* For so long after a cumulative series has ended, its last snapshot waits for a next one. */
#define BASE_KEPT_NS (7 * PDB_DAY)
/* A series that restarts may hold several processes. It takes so many snapshots to tell, however old they are. */
enum { KEPT_SNAPSHOTS = 100 };
/* The latest files stay known, so that they are not loaded again. The cluster knows the others. */
enum { KEPT_SOURCES = 1000000 };

#define STATES "SELECT profile_id, time_ns, series_id, vector_id, increase_id, base_time_ns, compacted FROM measurement"

/* The part of a profile's state that is due to this measurement. */
static uint32_t column_state(sqlite3_stmt *row) {
    uint64_t hash = 0;
    for (int column = 2; column < sqlite3_column_count(row); column++)
        hash = pdb_hash_pair(hash, (uint64_t)pdb_column_int(row, column));
    return (uint32_t)hash << 2;
}

enum { NO_MEASUREMENTS = 2 };

static int compare_times(const void *left, const void *right) {
    const pdb_spooled *a = left, *b = right;
    return a->time_ns != b->time_ns ? PDB_ORDER(a->time_ns, b->time_ns) : PDB_ORDER(a->id, b->id);
}

pdb_spool pdb_list_spool(pdb_pool *pool, profdb *db) {
    pdb_spool spool = {0};
    pdb_map positions = {.pool = pool};
    for (sqlite3_stmt *row = pdb_sql(db, STATES, ""); pdb_step(row);) {
        pdb_spooled *profile =
            PDB_FIND_OR_PUSH(pool, spool, &positions, (uint64_t)pdb_column_int(row, 0),
                             (pdb_spooled){pdb_column_int(row, 0), pdb_column_int(row, 1), NO_MEASUREMENTS});
        profile->state += column_state(row);
    }
    pdb_map_clear(&positions);
    PDB_SORT(spool, compare_times);
    return spool;
}

/* A late snapshot may have changed the profile's increase since it was shipped. */
static bool has_arrived(const pdb_shipper *self, int64_t id) {
    uint32_t state = NO_MEASUREMENTS;
    for (sqlite3_stmt *row = pdb_sql(self->db, STATES " WHERE profile_id = ?", "i", id); pdb_step(row);)
        state += column_state(row);
    return state == pdb_map_get(&self->arrived, (uint64_t)id);
}

/* Whether the next snapshot of one of its series would be measured from it, or compared with it to find processes. */
static bool is_recent_snapshot(profdb *db, int64_t id) {
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT series_id, EXISTS (SELECT 1 FROM measurement INDEXED BY measurement_restarts"
                "  WHERE series_id = series.id AND increase_id IS NULL AND base_time_ns IS NOT NULL) AND"
                " NOT EXISTS (SELECT 1 FROM measurement WHERE series_id = series.id AND time_ns > own.time_ns"
                "  LIMIT 1 OFFSET ?2)"
                " FROM measurement AS own CROSS JOIN series ON series.id = series_id"
                " WHERE profile_id = ?1 AND temporality = 'cumulative'",
                "ii", id, (int64_t)KEPT_SNAPSHOTS - 1);
    bool is_recent = false;
    while (pdb_step(row))
        is_recent |= pdb_column_int(row, 1) || !pdb_next_in_series(db, pdb_column_int(row, 0), id);
    return is_recent;
}

#define FORGOTTEN                                                                                                      \
    "(SELECT id FROM source WHERE id <= ?1 AND NOT compacted AND NOT EXISTS (SELECT 1 FROM profile WHERE source_id = " \
    "source.id))"

static void forget_old_sources(profdb *db) {
    int64_t last = pdb_run(pdb_sql(db, "SELECT max(id) FROM source", "")) - KEPT_SOURCES;
    /* Otherwise a file that was read anew would now seem to be gone, and the cluster would lose it. */
    pdb_run(pdb_sql(
        db, "DELETE FROM replaced_source WHERE identity IN (SELECT identity FROM source WHERE id IN " FORGOTTEN ")",
        "i", last));
    pdb_run(pdb_sql(db, "DELETE FROM former_profile WHERE source_id IN " FORGOTTEN, "i", last));
    pdb_run(pdb_sql(db, "DELETE FROM source_alias WHERE source_id IN " FORGOTTEN, "i", last));
    pdb_run(pdb_sql(db, "DELETE FROM source WHERE id IN " FORGOTTEN, "i", last));
}

int64_t pdb_drop_shipped(pdb_shipper *self) {
    pdb_pool *pool = pdb_scratch(), *reading = pdb_pool_new(pool);
    pdb_begin_read(reading, self->db);
    int64_t now_ns = pdb_now_ns(), dropped = 0;
    int64_t newest_ns = pdb_run(pdb_sql(self->db, "SELECT max(time_ns) FROM profile WHERE time_ns <= ?", "i", now_ns));
    pdb_listing old = pdb_list_profiles(pool, self->db, NULL, INT64_MIN, now_ns - KEPT_NS);
    pdb_pool_free(reading);
    pdb_writer *writer = pdb_writer_open(pool, self->db, PDB_BULK_WRITER);
    PDB_EACH (each, old) {
        pdb_writer_yield(writer, false);
        bool may_go_on = (pdb_int128)newest_ns - each->last_time_ns < BASE_KEPT_NS;
        if (has_arrived(self, each->id) && !(may_go_on && is_recent_snapshot(self->db, each->id)))
            dropped += pdb_remove_profile_as(writer, each->id, PDB_SHIPPED);
    }
    if (dropped) {
        forget_old_sources(self->db);
        pdb_writer_commit(writer);
    }
    pdb_pool_free(pool);
    return dropped;
}
