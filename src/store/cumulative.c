/* The increases of cumulative profiles. They are stored as rows of their own, so that queries add them like any other
 * values, and so that deleting a profile does not change the next one's. */
#include "store/cumulative.h"

#include "store/rollups.h"

typedef struct snapshot {
    int64_t profile_id, metric_id, time_ns, last_time_ns, vector_id, scale, increase_id, base_time_ns;
    int decimals;
    bool has_base, compacted;
    double total;
} snapshot;

/* Counters only grow, so their totals put snapshots with the same time in order. */
#define TOTAL "v.total * m.scale / CAST('1e' || v.decimals AS REAL)"
#define SNAPSHOTS                                                                                             \
    "SELECT m.profile_id, m.metric_id, m.time_ns, coalesce(p.last_time_ns, m.time_ns), m.vector_id, m.scale," \
    " m.increase_id, m.base_time_ns, v.decimals, m.compacted, " TOTAL " FROM measurement AS m"                \
    " CROSS JOIN vector AS v ON v.id = m.vector_id CROSS JOIN profile AS p ON p.id = m.profile_id"
#define POSITION "(m.time_ns, " TOTAL ", m.profile_id)"

static bool read_snapshot(sqlite3_stmt *row, snapshot *found) {
    if (!pdb_step(row))
        return false;
    *found = (snapshot){pdb_column_int(row, 0),      pdb_column_int(row, 1), pdb_column_int(row, 2),
                        pdb_column_int(row, 3),      pdb_column_int(row, 4), pdb_column_int(row, 5),
                        pdb_column_int(row, 6),      pdb_column_int(row, 7), (int)pdb_column_int(row, 8),
                        !pdb_column_is_null(row, 7), pdb_column_int(row, 9), sqlite3_column_double(row, 10)};
    sqlite3_reset(row);
    return true;
}

static bool neighbour(profdb *db, int64_t series_id, const snapshot *of, bool later, snapshot *found) {
    static const char *const sql[] = {
        SNAPSHOTS " WHERE m.series_id = ?1 AND m.time_ns <= ?2 AND " POSITION " < (?2, coalesce(?3, 0), ?4)"
                  " ORDER BY m.time_ns DESC, 11 DESC, m.profile_id DESC LIMIT 1",
        SNAPSHOTS " WHERE m.series_id = ?1 AND m.time_ns >= ?2 AND " POSITION " > (?2, coalesce(?3, 0), ?4)"
                  " ORDER BY m.time_ns, 11, m.profile_id LIMIT 1"};
    return read_snapshot(pdb_sql(db, sql[later], "iifi", series_id, of->time_ns, of->total, of->profile_id), found);
}

static snapshot after_all_at(int64_t time_ns) {
    return (snapshot){.time_ns = time_ns, .total = 1e300};
}

/* Entries stand in for rows here: `node` holds the label set and `line` the stack. */
static void add_snapshot(pdb_pool *pool, profdb *db, const snapshot *from, int decimals, int sign, pdb_entries *sum) {
    pdb_rows rows = {0};
    pdb_load_rows(pool, db, from->vector_id, &rows);
    pdb_int128 multiplier = pdb_multiply(from->scale, pdb_power_of_ten(decimals - from->decimals)) * sign;
    PDB_EACH (row, rows)
        PDB_PUSH(pool, *sum, (pdb_entry){row->stack, (uint32_t)row->labels_id, pdb_multiply(row->value, multiplier)});
}

static int finer_decimals(const snapshot *a, const snapshot *b) {
    if (a->decimals < 0 || a->decimals > PDB_MAX_DECIMALS || b->decimals < 0 || b->decimals > PDB_MAX_DECIMALS)
        pdb_fail_damaged("profile %lld or %lld has a broken vector", (long long)a->profile_id,
                         (long long)b->profile_id);
    return a->decimals > b->decimals ? a->decimals : b->decimals;
}

/* False if a stack fell, which means that the process restarted. */
static bool find_increase(pdb_pool *pool, profdb *db, const snapshot *base, const snapshot *now, int decimals,
                          pdb_entries *change) {
    add_snapshot(pool, db, now, decimals, 1, change);
    add_snapshot(pool, db, base, decimals, -1, change);
    pdb_entries_combine(pool, change);
    PDB_EACH (entry, *change)
        if (entry->value < 0)
            return false;
    return true;
}

/* The vector of increases, or 0 after a restart. */
static int64_t write_increase(pdb_writer *writer, const snapshot *base, const snapshot *now) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    int decimals = finer_decimals(base, now);
    pdb_entries change = {0};
    pdb_rows rows = {0};
    int64_t id = 0;
    pdb_batch_flush(writer->db, &writer->samples);
    if (find_increase(pool, writer->db, base, now, decimals, &change)) {
        PDB_EACH (entry, change) {
            if (!pdb_fits_int64(entry->value))
                pdb_fail(PROFDB_LIMIT, "an increase is more than 2^63 - 1");
            PDB_PUSH(pool, rows, (pdb_row){entry->node, (int64_t)entry->value, entry->line});
        }
        id = pdb_write_vector(writer, now->metric_id, decimals, &rows, NULL).id;
    }
    pdb_pool_free(pool);
    return id;
}

static void set_increase(pdb_writer *writer, int64_t series_id, const snapshot *now, int64_t increase_id,
                         int64_t base_ns, bool measured) {
    int64_t interval;
    if (!measured || __builtin_sub_overflow(now->time_ns, base_ns, &interval) || interval < 0)
        interval = 0;
    pdb_run(pdb_sql(writer->db,
                    "UPDATE measurement SET increase_id = ?, base_time_ns = ?, duration_ns = ?"
                    " WHERE profile_id = ? AND +series_id = ?",
                    "ninii", increase_id, base_ns, interval, now->profile_id, series_id));
    pdb_release_vector(writer, now->profile_id, now->increase_id);
}

static void rebase(pdb_writer *writer, int64_t series_id, const snapshot *base, const snapshot *now) {
    set_increase(writer, series_id, now, write_increase(writer, base, now), base->last_time_ns, true);
}

/* An empty increase with no duration: the profile is only a baseline for the next. */
static void leave_unmeasured(pdb_writer *writer, int64_t series_id, const snapshot *now, int64_t base_ns) {
    set_increase(writer, series_id, now, write_increase(writer, now, now), base_ns, false);
}

static void forget_base(pdb_writer *writer, int64_t series_id, const snapshot *now) {
    pdb_run(pdb_sql(writer->db,
                    "UPDATE measurement SET increase_id = NULL, base_time_ns = NULL, duration_ns = NULL"
                    " WHERE profile_id = ? AND +series_id = ?",
                    "ii", now->profile_id, series_id));
    pdb_release_vector(writer, now->profile_id, now->increase_id);
}

/* For a measurement that the periods already know. With no base it becomes its series' first. */
static void change_base(pdb_writer *writer, int64_t series_id, const snapshot *base, const snapshot *now) {
    pdb_update_rollups(writer, now->profile_id, series_id, pdb_rollups_remove);
    if (base)
        rebase(writer, series_id, base, now);
    else
        forget_base(writer, series_id, now);
    pdb_update_rollups(writer, now->profile_id, series_id, pdb_rollups_add);
}

static snapshot snapshot_of(profdb *db, int64_t series_id, int64_t profile_id) {
    snapshot own;
    if (!read_snapshot(
            pdb_sql(db, SNAPSHOTS " WHERE m.profile_id = ? AND +m.series_id = ?", "ii", profile_id, series_id), &own))
        pdb_fail_damaged("profile %lld has lost a measurement", (long long)profile_id);
    return own;
}

/* The end of the last absorbed stretch up to that time, or INT64_MIN. */
static int64_t absorbed_until(profdb *db, int64_t series_id, int64_t time_ns) {
    return pdb_run(pdb_sql(db,
                           "SELECT coalesce((SELECT max(last_time_ns) FROM absorbed_stretch"
                           " WHERE series_id = ? AND last_time_ns <= ?), ?)",
                           "iii", series_id, time_ns, INT64_MIN));
}

/* `base` may be NULL, for the series' start. */
static bool is_cut_off(profdb *db, int64_t series_id, const snapshot *now, const snapshot *base) {
    return absorbed_until(db, series_id, now->time_ns) > (base ? base->last_time_ns : INT64_MIN);
}

static bool reaches_before(const snapshot *now, int64_t time_ns) {
    return !now->compacted && (now->has_base ? now->base_time_ns : INT64_MIN) < time_ns;
}

/* A later base is a profile that has been deleted, or is in another warehouse: the increase over it stands. */
static bool follows(profdb *db, int64_t series_id, const snapshot *now, const snapshot *base) {
    return !now->compacted && (!now->has_base || now->base_time_ns <= base->last_time_ns) &&
           !is_cut_off(db, series_id, now, base);
}

void pdb_settle_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id) {
    profdb *db = writer->db;
    snapshot own = snapshot_of(db, series_id, profile_id), previous, next;
    int64_t absorbed_ns = absorbed_until(db, series_id, own.time_ns);
    if (neighbour(db, series_id, &own, false, &previous) && follows(db, series_id, &own, &previous))
        rebase(writer, series_id, &previous, &own);
    else if (reaches_before(&own, absorbed_ns))
        leave_unmeasured(writer, series_id, &own, absorbed_ns);
    if (neighbour(db, series_id, &own, true, &next) && follows(db, series_id, &next, &own))
        change_base(writer, series_id, &own, &next);
}

int64_t pdb_series_neighbour(profdb *db, int64_t series_id, int64_t profile_id, bool later) {
    snapshot own = snapshot_of(db, series_id, profile_id), found;
    return neighbour(db, series_id, &own, later, &found) ? found.profile_id : 0;
}

bool pdb_series_continues(profdb *db, int64_t series_id, int64_t profile_id, int64_t previous_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), previous;
    return neighbour(db, series_id, &own, false, &previous) && previous.profile_id == previous_id &&
           !is_cut_off(db, series_id, &own, &previous);
}

void pdb_leave_series(pdb_writer *writer, int64_t series_id, int64_t profile_id, bool next_leaves) {
    profdb *db = writer->db;
    snapshot own = snapshot_of(db, series_id, profile_id), previous, next;
    const snapshot *base = neighbour(db, series_id, &own, false, &previous) ? &previous : NULL;
    if (!next_leaves && neighbour(db, series_id, &own, true, &next) && follows(db, series_id, &next, &own) &&
        !is_cut_off(db, series_id, &next, base))
        change_base(writer, series_id, base, &next);
    if (base && follows(db, series_id, &own, base))
        forget_base(writer, series_id, &own);
}

void pdb_pin_next_increase(profdb *db, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), previous, next;
    if (neighbour(db, series_id, &own, false, &previous) && previous.last_time_ns == own.last_time_ns &&
        neighbour(db, series_id, &own, true, &next) && next.base_time_ns == own.last_time_ns)
        pdb_run(pdb_sql(db, "UPDATE measurement SET compacted = 1 WHERE profile_id = ? AND +series_id = ?", "ii",
                        next.profile_id, series_id));
}

void pdb_absorb_stretch(pdb_writer *writer, int64_t series_id, int64_t base_ns, int64_t last_ns, int64_t period_id) {
    profdb *db = writer->db;
    if (base_ns >= last_ns)
        return;
    pdb_run(pdb_sql(db,
                    "UPDATE OR IGNORE absorbed_stretch SET last_time_ns = ?"
                    " WHERE series_id = ? AND last_time_ns = ? AND +period_id = ?",
                    "iiii", last_ns, series_id, base_ns, period_id));
    if (!sqlite3_changes(db->connection))
        pdb_run(pdb_sql(db, "INSERT OR IGNORE INTO absorbed_stretch VALUES (?, ?, ?, ?)", "iiii", series_id, last_ns,
                        base_ns, period_id));
    snapshot end = after_all_at(last_ns), next;
    if (!neighbour(db, series_id, &end, true, &next) || !reaches_before(&next, last_ns))
        return;
    pdb_update_rollups(writer, next.profile_id, series_id, pdb_rollups_remove);
    leave_unmeasured(writer, series_id, &next, last_ns);
    pdb_update_rollups(writer, next.profile_id, series_id, pdb_rollups_add);
}

int64_t pdb_unmeasured_profile(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns) {
    return pdb_run(
        pdb_sql(db,
                "SELECT profile_id FROM measurement WHERE series_id = ? AND time_ns = ? AND base_time_ns <= ?"
                " AND base_time_ns < time_ns AND duration_ns IS NULL AND NOT compacted",
                "iii", series_id, time_ns, base_ns));
}

void pdb_supply_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id, int64_t increase_id,
                         int64_t base_ns) {
    snapshot own = snapshot_of(writer->db, series_id, profile_id);
    pdb_update_rollups(writer, profile_id, series_id, pdb_rollups_remove);
    set_increase(writer, series_id, &own, increase_id, base_ns, true);
    pdb_update_rollups(writer, profile_id, series_id, pdb_rollups_add);
}

static bool has_increase_over(pdb_pool *pool, profdb *db, const snapshot *base, const snapshot *own) {
    pdb_entries change = {0};
    snapshot stored = {.profile_id = own->profile_id, .vector_id = own->increase_id, .scale = 1};
    stored.decimals = (int)pdb_run(pdb_sql(db, "SELECT decimals FROM vector WHERE id = ?", "i", own->increase_id));
    int decimals = finer_decimals(base, own);
    decimals = finer_decimals(&stored, own) > decimals ? stored.decimals : decimals;
    bool grew = find_increase(pool, db, base, own, decimals, &change);
    if (!grew || !own->increase_id)
        return !grew && !own->increase_id;
    add_snapshot(pool, db, &stored, decimals, -1, &change);
    pdb_entries_combine(pool, &change);
    PDB_EACH (entry, change)
        if (entry->value)
            return false;
    return true;
}

bool pdb_increase_is_right(profdb *db, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), previous;
    if (!neighbour(db, series_id, &own, false, &previous) || !follows(db, series_id, &own, &previous))
        return true;
    pdb_pool *pool = pdb_scratch();
    bool right =
        own.has_base && own.base_time_ns == previous.last_time_ns && has_increase_over(pool, db, &previous, &own);
    pdb_pool_free(pool);
    return right;
}

void pdb_redo_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(writer->db, series_id, profile_id), previous;
    if (neighbour(writer->db, series_id, &own, false, &previous) && follows(writer->db, series_id, &own, &previous))
        change_base(writer, series_id, &previous, &own);
}

/* Whether compaction has counted anything after `after_ns` and up to `last_ns`, at the latter or in another series. */
static bool is_counted(profdb *db, int64_t series_id, int64_t after_ns, int64_t last_ns) {
    snapshot at = after_all_at(last_ns), found;
    return (neighbour(db, series_id, &at, false, &found) && found.compacted && found.last_time_ns >= last_ns) ||
           (neighbour(db, series_id, &at, true, &found) && found.compacted && found.base_time_ns < last_ns) ||
           pdb_run(pdb_sql(db,
                           "SELECT base_time_ns < ? FROM absorbed_stretch WHERE series_id = ? AND last_time_ns > ?"
                           " ORDER BY last_time_ns LIMIT 1",
                           "iii", last_ns, series_id, after_ns));
}

bool pdb_snapshot_collides(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns) {
    if (is_counted(db, series_id, time_ns - (time_ns != INT64_MIN), time_ns))
        return true;
    /* Just after an absorbed stretch it has no base, and so cannot take its share of the next profile's increase. */
    snapshot at = after_all_at(time_ns), previous, next;
    return absorbed_until(db, series_id, time_ns) > base_ns &&
           is_cut_off(db, series_id, &at, neighbour(db, series_id, &at, false, &previous) ? &previous : NULL) &&
           neighbour(db, series_id, &at, true, &next) && reaches_before(&next, time_ns) &&
           !pdb_unmeasured_profile(db, series_id, next.base_time_ns, next.time_ns);
}

bool pdb_splits_compacted_increase(profdb *db, int64_t series_id, int64_t time_ns) {
    return pdb_snapshot_collides(db, series_id, INT64_MIN, time_ns);
}

bool pdb_series_reaches_into(profdb *db, int64_t series_id, int64_t base_ns, int64_t last_ns) {
    snapshot at = after_all_at(last_ns), found;
    return (neighbour(db, series_id, &at, false, &found) && found.last_time_ns > base_ns) ||
           is_counted(db, series_id, base_ns, last_ns);
}
