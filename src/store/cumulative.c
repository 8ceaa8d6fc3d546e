/* The increases of cumulative profiles.
 *
 * A cumulative profile is a snapshot of counters. Its increase is the snapshot minus its base, which is normally the
 * previous snapshot of the series. Increases are stored as vectors of their own, so that queries add them like any
 * other values, and so that deleting a profile does not change the next one's. Three kinds of profile are special:
 *   - The first of a series has no base. After a restart, which a falling stack shows, the snapshot is the increase.
 *   - A compacted increase is final: it is never worked out again.
 *   - Compaction that drops a label moves a stretch of increases into another series, which "absorbs" them. An increase
 *     across that stretch would count them twice, so the profile after it is unmeasured: it counts nothing, until its
 *     true base is ingested. */
#include "store/writer.h"

#include <sys/param.h>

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
    if ((uint64_t)pdb_column_int(row, 8) > PDB_MAX_DECIMALS)
        pdb_fail_damaged("profile %lld has a broken vector", (long long)pdb_column_int(row, 0));
    *found = (snapshot){.profile_id = pdb_column_int(row, 0),
                        .metric_id = pdb_column_int(row, 1),
                        .time_ns = pdb_column_int(row, 2),
                        .last_time_ns = pdb_column_int(row, 3),
                        .vector_id = pdb_column_int(row, 4),
                        .scale = pdb_column_int(row, 5),
                        .increase_id = pdb_column_int(row, 6),
                        .base_time_ns = pdb_column_int(row, 7),
                        .has_base = !pdb_column_is_null(row, 7),
                        .decimals = (int)pdb_column_int(row, 8),
                        .compacted = pdb_column_int(row, 9),
                        .total = sqlite3_column_double(row, 10)};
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

/* A position for `neighbour`, later than every snapshot of that time. */
static snapshot after_all_at(int64_t time_ns) {
    return (snapshot){.time_ns = time_ns, .total = 1e300};
}

/* Returns the stack's last frame, and moves on to its parent. */
static uint32_t pop_frame(profdb *db, uint32_t *stack) {
    sqlite3_stmt *row =
        pdb_sql(db, "SELECT parent_id, frame_id FROM stack WHERE id = ? AND parent_id < id", "i", (int64_t)*stack);
    if (!pdb_step(row))
        pdb_fail_damaged("stack %u is missing", *stack);
    *stack = (uint32_t)pdb_column_int(row, 0);
    uint32_t frame = (uint32_t)pdb_column_int(row, 1);
    sqlite3_reset(row);
    return frame;
}

unsigned pdb_symbolization_level(pdb_pool *pool, profdb *db, uint32_t stack) {
    unsigned form = 0;
    while (stack) {
        pdb_stored_frame frame = pdb_load_frame(pool, db, pop_frame(db, &stack));
        if (frame.address)
            form |= 1 | (frame.build_id && *frame.build_id ? 2 : 0) | (*frame.raw_name ? 4 : 0) | (frame.line ? 8 : 0);
    }
    return form;
}

/* The stack's addresses, or else its raw names and lines, as a hash. `known` holds those of the stacks seen so far. */
static uint64_t hash_without_files(pdb_pool *pool, profdb *db, uint32_t stack, pdb_map *known, pdb_ids *hashes) {
    PDB_ARRAY(pdb_node) unknown = {0}; /* each with its own id in place of its parent's */
    while (stack && !pdb_map_get(known, stack)) {
        pdb_node node = {.parent = stack};
        node.symbol = pop_frame(db, &stack);
        PDB_PUSH(pool, unknown, node);
    }
    uint64_t hash = stack ? (uint64_t)hashes->items[pdb_map_get(known, stack) - 1] : 0;
    while (unknown.count--) {
        pdb_stored_frame frame = pdb_load_frame(pool, db, unknown.items[unknown.count].symbol);
        if (!frame.address)
            hash = pdb_mix(pdb_mix(hash ^ pdb_hash(frame.raw_name, strlen(frame.raw_name))) + (uint64_t)frame.line);
        else if (!(frame.flags & PDB_FRAME_INLINED))
            hash = pdb_mix(pdb_mix(hash + 1) + frame.address);
        PDB_PUSH(pool, *hashes, (int64_t)hash);
        pdb_map_add(known, unknown.items[unknown.count].parent, (uint32_t)hashes->count);
    }
    return hash;
}

void pdb_key_by_addresses(pdb_pool *pool, profdb *db, pdb_rows *rows) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_map known = {.pool = scratch};
    pdb_ids hashes = {0};
    PDB_EACH (row, *rows)
        row->stack = (uint32_t)hash_without_files(scratch, db, row->stack, &known, &hashes);
    pdb_pool_free(scratch);
    pdb_rows_combine(pool, rows);
}

/* Go gives a function the file of the first of its lines that a profile meets, so with `//line` directives one
 * process's stack can vanish and come back under another file. It also moves where only one of the two snapshots has
 * been symbolised. This takes what such stacks held from their successors, and returns false if something has fallen
 * even so. */
static bool follow_moved_stacks(pdb_pool *pool, profdb *db, pdb_rows *change) {
    pdb_map known = {.pool = pool}, kinds = {.pool = pool};
    pdb_ids hashes = {0};
    pdb_int128 *owed = PDB_NEW(pool, pdb_int128, change->count + 1);
    for (int sign = -1; sign <= 1; sign += 2)
        PDB_EACH (row, *change) {
            if (row->value * sign <= 0)
                continue;
            uint64_t key = hash_without_files(pool, db, row->stack, &known, &hashes) + row->labels_id;
            pdb_int128 *own = &owed[pdb_map_add(&kinds, key, (uint32_t)kinds.used + 1)];
            pdb_int128 taken = row->value < *own ? row->value : *own;
            row->value -= taken;
            *own -= taken;
        }
    for (size_t at = 1; at <= kinds.used; at++)
        if (owed[at])
            return false;
    pdb_rows_combine(pool, change);
    return true;
}

typedef enum growth { RESTARTED, GREW, GREW_AND_MOVED } growth;

/* Sets `change` to `now` minus `base`. A stack that fell means that the process restarted. `writer` may be NULL. */
static growth subtract(pdb_pool *pool, profdb *db, pdb_writer *writer, const snapshot *base, const snapshot *now,
                       int decimals, pdb_rows *change) {
    pdb_load_snapshot(pool, db, writer, now->vector_id, now->scale * pdb_power_of_ten(decimals - now->decimals),
                      change);
    pdb_map present = {.pool = pool};
    PDB_EACH (row, *change)
        pdb_map_add(&present, pdb_pair(row->labels_id, row->stack), 1);
    pdb_load_snapshot(pool, db, writer, base->vector_id, base->scale * -pdb_power_of_ten(decimals - base->decimals),
                      change);
    pdb_rows_combine(pool, change);
    bool any_vanished = false;
    PDB_EACH (row, *change) {
        if (row->value < 0 && (now->total < base->total || pdb_map_get(&present, pdb_pair(row->labels_id, row->stack))))
            return RESTARTED;
        any_vanished |= row->value < 0;
    }
    return !any_vanished ? GREW : follow_moved_stacks(pool, db, change) ? GREW_AND_MOVED : RESTARTED;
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

/* Whether the vectors add up as they are stored, and no other metric may come to count the snapshot's. */
static bool can_be_sum(profdb *db, const snapshot *base, const snapshot *now) {
    return base->scale == 1 && now->scale == 1 && base->decimals == now->decimals &&
           pdb_run(pdb_sql(db, "SELECT count(*) FROM measurement WHERE profile_id = ? AND vector_id = ?", "ii",
                           now->profile_id, now->vector_id)) == 1;
}

static void rebase(pdb_writer *writer, int64_t series_id, const snapshot *base, const snapshot *now) {
    pdb_pool *pool = pdb_scratch();
    int decimals = MAX(base->decimals, now->decimals);
    pdb_rows change = {0};
    pdb_batch_flush(writer->db, &writer->trees[PDB_STACKS].rows);
    growth outcome = subtract(pool, writer->db, writer, base, now, decimals, &change);
    int64_t id = outcome == RESTARTED ? 0 : pdb_write_bare_vector(writer, now->metric_id, decimals, &change);
    pdb_pool_free(pool);
    set_increase(writer, series_id, now, id, base->last_time_ns, true);
    if (outcome == GREW && can_be_sum(writer->db, base, now))
        pdb_make_sum(writer, now->vector_id, base->vector_id, id);
}

/* An unmeasured profile has an empty increase and no duration. It only serves as the base of the next one. */
static void leave_unmeasured(pdb_writer *writer, int64_t series_id, const snapshot *now, int64_t base_ns) {
    int64_t id = pdb_write_bare_vector(writer, now->metric_id, now->decimals, &(pdb_rows){0});
    set_increase(writer, series_id, now, id, base_ns, false);
}

static void forget_base(pdb_writer *writer, int64_t series_id, const snapshot *now) {
    pdb_run(pdb_sql(writer->db,
                    "UPDATE measurement SET increase_id = NULL, base_time_ns = NULL, duration_ns = NULL"
                    " WHERE profile_id = ? AND +series_id = ?",
                    "ii", now->profile_id, series_id));
    pdb_release_vector(writer, now->profile_id, now->increase_id);
}

/* For a measurement that is already in its rollups. With a NULL base, it becomes the first of its series. */
static void change_base(pdb_writer *writer, int64_t series_id, const snapshot *base, const snapshot *now) {
    pdb_rollups_remove(writer->catalog, now->profile_id, series_id);
    if (base)
        rebase(writer, series_id, base, now);
    else
        forget_base(writer, series_id, now);
    pdb_rollups_add(writer->catalog, now->profile_id, series_id);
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

/* Whether an absorbed stretch lies between the two. `base` may be NULL, for the start of the series. */
static bool is_separated(profdb *db, int64_t series_id, const snapshot *now, const snapshot *base) {
    return absorbed_until(db, series_id, now->time_ns) > (base ? base->last_time_ns : INT64_MIN);
}

/* Whether the increase is not final, and counts from before that time. */
static bool reaches_before(const snapshot *now, int64_t time_ns) {
    return !now->compacted && (now->has_base ? now->base_time_ns : INT64_MIN) < time_ns;
}

/* Whether `now` should be measured from `base`, the snapshot before it. It should not if its stored base is later than
 * that: the stored one has been deleted, or is in another warehouse, and the increase over it is still right. */
static bool is_measured_from(profdb *db, int64_t series_id, const snapshot *now, const snapshot *base) {
    return !now->compacted && (!now->has_base || now->base_time_ns <= base->last_time_ns) &&
           !is_separated(db, series_id, now, base);
}

void pdb_join_series(pdb_writer *writer, int64_t series_id, int64_t profile_id) {
    profdb *db = writer->db;
    snapshot own = snapshot_of(db, series_id, profile_id), previous, next;
    int64_t absorbed_ns = absorbed_until(db, series_id, own.time_ns);
    if (neighbour(db, series_id, &own, false, &previous) && is_measured_from(db, series_id, &own, &previous))
        rebase(writer, series_id, &previous, &own);
    else if (reaches_before(&own, absorbed_ns))
        leave_unmeasured(writer, series_id, &own, absorbed_ns);
    if (neighbour(db, series_id, &own, true, &next) && is_measured_from(db, series_id, &next, &own))
        change_base(writer, series_id, &own, &next);
}

int64_t pdb_next_in_series(profdb *db, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), found;
    return neighbour(db, series_id, &own, true, &found) ? found.profile_id : 0;
}

bool pdb_series_continues(profdb *db, int64_t series_id, int64_t profile_id, int64_t previous_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), previous;
    return neighbour(db, series_id, &own, false, &previous) && previous.profile_id == previous_id &&
           !is_separated(db, series_id, &own, &previous);
}

void pdb_leave_series(pdb_writer *writer, int64_t series_id, int64_t profile_id, bool next_leaves) {
    profdb *db = writer->db;
    snapshot own = snapshot_of(db, series_id, profile_id), previous, next;
    const snapshot *base = neighbour(db, series_id, &own, false, &previous) ? &previous : NULL;
    if (!next_leaves && neighbour(db, series_id, &own, true, &next) && is_measured_from(db, series_id, &next, &own) &&
        !is_separated(db, series_id, &next, base))
        change_base(writer, series_id, base, &next);
    if (base && is_measured_from(db, series_id, &own, base))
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
    pdb_rollups_remove(writer->catalog, next.profile_id, series_id);
    leave_unmeasured(writer, series_id, &next, last_ns);
    pdb_rollups_add(writer->catalog, next.profile_id, series_id);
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
    pdb_rollups_remove(writer->catalog, profile_id, series_id);
    set_increase(writer, series_id, &own, increase_id, base_ns, true);
    pdb_rollups_add(writer->catalog, profile_id, series_id);
}

static bool has_increase_over(pdb_pool *pool, profdb *db, const snapshot *base, const snapshot *own) {
    pdb_rows change = {0};
    int stored_decimals = own->increase_id ? pdb_vector_decimals(db, own->increase_id) : 0;
    int decimals = MAX(MAX(base->decimals, own->decimals), stored_decimals);
    bool grew = subtract(pool, db, NULL, base, own, decimals, &change) != RESTARTED;
    if (!grew || !own->increase_id)
        return !grew && !own->increase_id;
    pdb_load_rows(pool, db, own->increase_id, -pdb_power_of_ten(decimals - stored_decimals), &change);
    pdb_rows_combine(pool, &change);
    return !change.count;
}

bool pdb_increase_is_right(profdb *db, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(db, series_id, profile_id), previous;
    if (!neighbour(db, series_id, &own, false, &previous) || !is_measured_from(db, series_id, &own, &previous))
        return true;
    pdb_pool *pool = pdb_scratch();
    bool right =
        own.has_base && own.base_time_ns == previous.last_time_ns && has_increase_over(pool, db, &previous, &own);
    pdb_pool_free(pool);
    return right;
}

void pdb_redo_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id) {
    snapshot own = snapshot_of(writer->db, series_id, profile_id), previous;
    if (neighbour(writer->db, series_id, &own, false, &previous) &&
        is_measured_from(writer->db, series_id, &own, &previous))
        change_base(writer, series_id, &previous, &own);
}

/* Whether a compacted increase covers the time `last_ns`, or an absorbed stretch covers any time after `after_ns` and
 * up to `last_ns`. */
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
    /* A snapshot just after an absorbed stretch would be unmeasured. The next profile would then be measured from it,
     * and the earlier part of that profile's increase would be lost. */
    snapshot at = after_all_at(time_ns), previous, next;
    return absorbed_until(db, series_id, time_ns) > base_ns &&
           is_separated(db, series_id, &at, neighbour(db, series_id, &at, false, &previous) ? &previous : NULL) &&
           neighbour(db, series_id, &at, true, &next) && reaches_before(&next, time_ns) &&
           !pdb_unmeasured_profile(db, series_id, next.base_time_ns, next.time_ns);
}

bool pdb_series_reaches_into(profdb *db, int64_t series_id, int64_t base_ns, int64_t last_ns) {
    snapshot at = after_all_at(last_ns), found;
    return (neighbour(db, series_id, &at, false, &found) && found.last_time_ns > base_ns) ||
           is_counted(db, series_id, base_ns, last_ns);
}
