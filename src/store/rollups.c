/* Keeping the rollups up to date. */
#include "store/tallies.h"

#include "base/clock.h"

/* A rollup can be summed again once this many vectors wait. One of a single series need not wait for them if its
 * profiles are large, since the view function_totals is slow for those. The schema's index has the same condition. */
#define MIN_PENDING "8"
#define HAS_ENOUGH_WAITING "(pending >= " MIN_PENDING " OR pending_samples >= 256)"
#define GROWTH 8

/* A smaller rollup is quick to sum by function when it is asked for. */
enum { MIN_FUNCTION_ENTRIES = 256, MIN_FUNCTION_VECTORS = 32 };

static const int64_t tier_lengths[PDB_ALL_TIERS] = {PDB_DAY, PDB_DAY, 16 * PDB_DAY, PDB_HOUR, PDB_MINUTE};

const int pdb_shortest_tiers_first[PDB_ALL_TIERS] = {PDB_MINUTE_TIER, PDB_HOUR_TIER, 0, 1, 2};

pdb_rollup_key pdb_rollup_of(const pdb_measurement *measurement, int tier) {
    int64_t start;
    if (__builtin_mul_overflow(pdb_floor_divide(measurement->time_ns, tier_lengths[tier]), tier_lengths[tier], &start))
        start = INT64_MIN;
    return (pdb_rollup_key){measurement->series->service->id, measurement->vector_metric_id, tier, start,
                            tier ? PDB_ALL_LABELS : measurement->series->labels->id};
}

static sqlite3_stmt *keyed_sql(profdb *db, const char *sql, pdb_rollup_key key) {
    return pdb_sql(db, sql, "iiiii", key.service_id, key.metric_id, key.tier, key.start_ns, key.labels_id);
}

pdb_rollup pdb_load_rollup(profdb *db, pdb_rollup_key key) {
    sqlite3_stmt *row = keyed_sql(
        db,
        "SELECT id, vector_count, last_vector_id, decimals, vectors_digest,"
        " (SELECT count(*) FROM rollup_summary WHERE id IN (rollup.id * 2, rollup.id * 2 + 1)) = 2 FROM rollup"
        " WHERE (service_id, metric_id, tier, start_ns, label_set_id) = (?, ?, ?, ?, ?)",
        key);
    if (!pdb_step(row))
        return (pdb_rollup){0};
    return (pdb_rollup){.id = pdb_column_int(row, 0),
                        .vector_count = pdb_column_int(row, 1),
                        .last_vector_id = pdb_column_int(row, 2),
                        .decimals = pdb_column_int(row, 3),
                        .vectors_digest = (uint64_t)pdb_column_int(row, 4),
                        .has_sums = pdb_column_int(row, 5)};
}

static void drop_sums(profdb *db, int64_t id) {
    pdb_run(pdb_sql(db, "DELETE FROM rollup_summary WHERE id IN (?1 * 2, ?1 * 2 + 1)", "i", id));
    pdb_run(pdb_sql(db, "DELETE FROM function_summary WHERE rollup_id = ?", "i", id));
}

void pdb_drop_function_summary(profdb *db, int64_t rollup_id) {
    pdb_run(pdb_sql(db, "DELETE FROM function_summary WHERE rollup_id = ?", "i", rollup_id));
    pdb_run(pdb_sql(db, "UPDATE rollup SET pending = max(pending, " MIN_PENDING "), by_function = 0 WHERE id = ?", "i",
                    rollup_id));
}

void pdb_redo_function_summaries(profdb *db) {
    pdb_exec(db, "UPDATE rollup SET pending = max(pending, " MIN_PENDING ")"
                 " WHERE id IN (SELECT rollup_id FROM function_summary)");
}

void pdb_invalidate_rollup(profdb *db, int64_t id) {
    drop_sums(db, id);
    pdb_run(pdb_sql(db,
                    "UPDATE rollup SET pending = " MIN_PENDING
                    ", vector_count = 0, last_vector_id = 0, by_function = 0 WHERE id = ?",
                    "i", id));
}

static void update_rollups(pdb_catalog *catalog, int64_t profile_id, int64_t series_id, bool adding) {
    static const char add_sql[] =
        "INSERT INTO rollup (service_id, metric_id, tier, start_ns, label_set_id, pending, pending_samples)"
        " VALUES (?, ?, ?, ?, ?, 1, iif(?3, 0, (SELECT sample_count FROM profile WHERE id = ?6)))"
        " ON CONFLICT (service_id, metric_id, tier, start_ns, label_set_id)"
        " DO UPDATE SET pending = pending + 1, pending_samples = pending_samples + excluded.pending_samples";
    pdb_pool *pool = pdb_scratch();
    pdb_measurements measurements = {0};
    pdb_catalog_profile_measurements(catalog, profile_id, pool, &measurements);
    PDB_EACH (each, measurements) {
        if (series_id && each->series->id != series_id)
            continue;
        pdb_tallies_note(catalog, each, adding);
        for (int tier = 0; tier < PDB_TIERS && pdb_is_rolled_up(each); tier++)
            if (adding) {
                sqlite3_stmt *insert = keyed_sql(catalog->db, add_sql, pdb_rollup_of(each, tier));
                sqlite3_bind_int64(insert, 6, profile_id);
                pdb_run(insert);
            } else {
                pdb_invalidate_rollup(catalog->db, pdb_load_rollup(catalog->db, pdb_rollup_of(each, tier)).id);
            }
    }
    pdb_pool_free(pool);
}

void pdb_rollups_add(pdb_catalog *catalog, int64_t profile_id, int64_t series_id) {
    update_rollups(catalog, profile_id, series_id, true);
}

void pdb_rollups_remove(pdb_catalog *catalog, int64_t profile_id, int64_t series_id) {
    update_rollups(catalog, profile_id, series_id, false);
}

void pdb_touch_short_rollup(profdb *db, pdb_rollup_key key) {
    pdb_run(keyed_sql(db,
                      "INSERT INTO rollup (service_id, metric_id, tier, start_ns, label_set_id, pending)"
                      " VALUES (?, ?, ?, ?, ?, " MIN_PENDING ")"
                      " ON CONFLICT (service_id, metric_id, tier, start_ns, label_set_id)"
                      " DO UPDATE SET pending = excluded.pending WHERE pending = 0",
                      key));
}

typedef struct stale_rollup {
    pdb_rollup_key key;
    int64_t id, pending, vector_count;
} stale_rollup;

static pdb_entries sum_of(pdb_pool *pool, profdb *db, const pdb_plan_steps *steps, pdb_level level) {
    pdb_entry_sum total = {.pool = pool};
    pdb_value_reader reader = {.pool = pool, .db = db, .level = level, .sink = pdb_add_to_sum, .context = &total};
    PDB_EACH (step, *steps)
        pdb_read_plan_step(&reader, step);
    pdb_map_clear(&total.positions);
    pdb_entries_combine(pool, &total.entries);
    return total.entries;
}

static void write_sum(pdb_pool *pool, profdb *db, int64_t rollup_id, pdb_entries sum, pdb_level level) {
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_pack(&packed, &sum, level);
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO rollup_summary VALUES (?, ?)", "ib", rollup_id * 2 + level,
                    pdb_buffer_slice(&packed)));
    pdb_resize(pool, sum.items, 0, 0);
}

/* One pass over the rollups that have enough waiting. */
typedef struct refresh {
    pdb_pool *pool;
    pdb_catalog *catalog;
    pdb_function_reader *functions; /* NULL until it is needed */
} refresh;

static void write_function_summary(pdb_pool *pool, refresh *job, const stale_rollup *rollup,
                                   const pdb_plan_steps *steps, bool from_paths, int64_t check) {
    profdb *db = job->catalog->db;
    if (!job->functions)
        job->functions = pdb_function_reader_new(job->pool, db);
    pdb_function_summary made = pdb_summarise_functions(pool, job->functions, steps, from_paths);
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO function_summary VALUES (?, ?, ?, ?, ?)", "iiibs", rollup->id,
                    (int64_t)pdb_function_reader_rules(job->functions)->digest, check, pdb_buffer_slice(&made.lists),
                    rollup->key.tier ? NULL : made.json.data));
}

/* The steps may include the rollup's own former sums, so each is read before it is replaced. */
static void write_sums(pdb_pool *pool, refresh *job, const stale_rollup *rollup, pdb_plan_steps *steps) {
    profdb *db = job->catalog->db;
    int64_t check = 0;
    PDB_EACH (step, *steps)
        check += pdb_vector_check(step->term.measurement->vector_id);
    bool has_many = steps->count >= MIN_FUNCTION_VECTORS, has_rollups = false;
    pdb_plan(pool, job->catalog, steps);
    PDB_EACH (step, *steps)
        has_rollups |= step->rollup_id != 0;
    pdb_entries by_path = sum_of(pool, db, steps, PDB_PATHS);
    bool by_function = has_many || by_path.count >= MIN_FUNCTION_ENTRIES;
    if (by_function && has_rollups)
        write_function_summary(pool, job, rollup, steps, false, check);
    if (steps->count > 1 || steps->items->rollup_id != rollup->id) {
        write_sum(pool, db, rollup->id, by_path, PDB_PATHS);
        write_sum(pool, db, rollup->id, sum_of(pool, db, steps, PDB_STACKS), PDB_STACKS);
    }
    /* Single vectors have no sums by function, and their new sum by path is far shorter than they are. */
    if (by_function && !has_rollups)
        write_function_summary(pool, job, rollup,
                               &(pdb_plan_steps){&(pdb_plan_step){.rollup_id = rollup->id, .multiplier = 1}, 1}, true,
                               check);
    if (!by_function)
        pdb_run(pdb_sql(db, "DELETE FROM function_summary WHERE rollup_id = ?", "i", rollup->id));
}

/* Its sums would only repeat those of the tier below, or a single vector. */
static bool is_redundant(const pdb_plan_steps *steps, int tier) {
    if (steps->count < (tier < PDB_TIERS ? 2 : PDB_MIN_TALLIED))
        return true;
    if (!tier || tier == PDB_MINUTE_TIER)
        return false;
    int below = tier == PDB_HOUR_TIER ? PDB_MINUTE_TIER : tier - 1;
    pdb_rollup_key first = pdb_rollup_of(steps->items->term.measurement, below);
    PDB_EACH (step, *steps) {
        pdb_rollup_key key = pdb_rollup_of(step->term.measurement, below);
        if (key.start_ns != first.start_ns || key.labels_id != first.labels_id)
            return false;
    }
    return true;
}

static void sum_rollup(pdb_pool *pool, refresh *job, const stale_rollup *rollup, pdb_service_metric of,
                       int64_t last_ns) {
    pdb_catalog *catalog = job->catalog;
    profdb *db = catalog->db;
    pdb_measurements measurements = {0};
    if (rollup->key.labels_id == PDB_ALL_LABELS)
        pdb_catalog_measurements(catalog, of, rollup->key.start_ns, last_ns, pool, &measurements);
    else
        pdb_catalog_labelled_measurements(catalog, of, rollup->key.labels_id, rollup->key.start_ns, last_ns, pool,
                                          &measurements);
    pdb_plan_steps steps = {0};
    int64_t last_vector_id = 0, decimals = 0;
    uint64_t digest = 0;
    PDB_EACH (measurement, measurements)
        if (pdb_is_rolled_up(measurement)) {
            PDB_PUSH(pool, steps, (pdb_plan_step){.term.measurement = measurement});
            last_vector_id = measurement->vector_id > last_vector_id ? measurement->vector_id : last_vector_id;
            decimals = measurement->decimals > decimals ? measurement->decimals : decimals;
            digest += pdb_vector_digest(measurement->vector_id);
        }
    int64_t count = (int64_t)steps.count;
    if (is_redundant(&steps, (int)rollup->key.tier)) {
        drop_sums(db, rollup->id);
        last_vector_id = 0;
    } else {
        PDB_EACH (step, steps)
            step->multiplier = pdb_power_of_ten((int)decimals - step->term.measurement->decimals);
        write_sums(pool, job, rollup, &steps);
    }
    if (!count)
        pdb_run(pdb_sql(db, "DELETE FROM rollup WHERE id = ?", "i", rollup->id));
    else
        pdb_run(pdb_sql(db,
                        "UPDATE rollup SET pending = 0, pending_samples = 0, vector_count = ?, last_vector_id = ?,"
                        " vectors_digest = ?, decimals = ?,"
                        " by_function = EXISTS (SELECT 1 FROM function_summary WHERE rollup_id = ?5) WHERE id = ?5",
                        "iiiii", count, last_vector_id, (int64_t)digest, decimals, rollup->id));
}

/* Moves the position to the next rollup that has enough waiting, or back to the start if there is none. */
static bool find_next(profdb *db, pdb_refresh_position *position, stale_rollup *found) {
    for (; position->tier < PDB_ALL_TIERS; position->tier++, position->id = 0) {
        int64_t tier = pdb_shortest_tiers_first[position->tier];
        sqlite3_stmt *row = pdb_sql(db,
                                    "SELECT service_id, metric_id, start_ns, label_set_id, id, pending, vector_count"
                                    " FROM rollup INDEXED BY rollup_pending WHERE " HAS_ENOUGH_WAITING
                                    " AND tier = ? AND id > ? ORDER BY id LIMIT 1",
                                    "ii", tier, position->id);
        if (!pdb_step(row))
            continue;
        *found = (stale_rollup){.key = {.service_id = pdb_column_int(row, 0),
                                        .metric_id = pdb_column_int(row, 1),
                                        .tier = tier,
                                        .start_ns = pdb_column_int(row, 2),
                                        .labels_id = pdb_column_int(row, 3)},
                                .id = pdb_column_int(row, 4),
                                .pending = pdb_column_int(row, 5),
                                .vector_count = pdb_column_int(row, 6)};
        position->id = found->id;
        sqlite3_reset(row);
        return true;
    }
    *position = (pdb_refresh_position){0};
    return false;
}

bool pdb_rollups_refresh(pdb_catalog *catalog, pdb_refresh which, int64_t deadline_ns, pdb_refresh_position *position) {
    if (which == PDB_REFRESH_NONE)
        return true;
    refresh job = {.pool = pdb_scratch(), .catalog = catalog};
    bool any_left = position->tier || position->id, in_time = true;
    for (stale_rollup rollup; in_time && find_next(catalog->db, position, &rollup);) {
        pdb_service_metric of = {pdb_catalog_service(catalog, rollup.key.service_id),
                                 pdb_catalog_metric(catalog, rollup.key.metric_id)};
        int64_t last_ns, latest = pdb_run(pdb_sql(
                             catalog->db, "SELECT max(time_ns) FROM measurement WHERE service_id = ? AND metric_id = ?",
                             "ii", of.service->id, of.metric->id));
        if (__builtin_add_overflow(rollup.key.start_ns, tier_lengths[rollup.key.tier] - 1, &last_ns))
            last_ns = INT64_MAX;
        bool has_grown =
            !rollup.key.tier || (rollup.key.tier < PDB_TIERS && rollup.pending >= rollup.vector_count / GROWTH);
        if (which >= (latest > last_ns ? PDB_REFRESH_ENDED : has_grown ? PDB_REFRESH_GROWN : PDB_REFRESH_ALL)) {
            pdb_pool *scratch = pdb_pool_new(job.pool);
            sum_rollup(scratch, &job, &rollup, of, last_ns);
            pdb_pool_free(scratch);
        } else {
            any_left = true;
        }
        in_time = pdb_monotonic_ns() < deadline_ns;
    }
    pdb_pool_free(job.pool);
    return any_left || !in_time;
}
