/* Keeping the rollups up to date. */
#include "store/tables.h"

#include "base/clock.h"

/* A rollup is summed again once this many vectors wait (the schema's index has the same number), and they are at least
 * an eighth of it or time has moved on. Adding a profile thus costs a constant amount on average. */
#define MIN_PENDING "8"
#define GROWTH 8

static const int64_t tier_lengths[PDB_TIERS] = {PDB_DAY, PDB_DAY, 16 * PDB_DAY};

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
}

void pdb_invalidate_rollup(profdb *db, int64_t id) {
    drop_sums(db, id);
    pdb_run(pdb_sql(
        db, "UPDATE rollup SET pending = " MIN_PENDING ", vector_count = 0, last_vector_id = 0 WHERE id = ?", "i", id));
}

static void update_rollups(pdb_catalog *catalog, int64_t profile_id, int64_t series_id, bool adding) {
    static const char add_sql[] =
        "INSERT INTO rollup (service_id, metric_id, tier, start_ns, label_set_id, pending)"
        " VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (service_id, metric_id, tier, start_ns, label_set_id)"
        " DO UPDATE SET pending = pending + 1";
    pdb_pool *pool = pdb_scratch();
    pdb_measurements measurements = {0};
    pdb_catalog_profile_measurements(catalog, profile_id, pool, &measurements);
    PDB_EACH (each, measurements) {
        if (!pdb_is_rolled_up(each) || (series_id && each->series->id != series_id))
            continue;
        for (int tier = 0; tier < PDB_TIERS; tier++)
            if (adding)
                pdb_run(keyed_sql(catalog->db, add_sql, pdb_rollup_of(each, tier)));
            else
                pdb_invalidate_rollup(catalog->db, pdb_load_rollup(catalog->db, pdb_rollup_of(each, tier)).id);
    }
    pdb_pool_free(pool);
}

void pdb_rollups_add(pdb_catalog *catalog, int64_t profile_id, int64_t series_id) {
    update_rollups(catalog, profile_id, series_id, true);
}

void pdb_rollups_remove(pdb_catalog *catalog, int64_t profile_id, int64_t series_id) {
    update_rollups(catalog, profile_id, series_id, false);
}

typedef struct stale_rollup {
    pdb_rollup_key key;
    int64_t id, pending, vector_count;
} stale_rollup;

typedef struct sum {
    pdb_pool *pool;
    pdb_entries entries;
    size_t combine_at;
} sum;

static void add_to_sum(void *context, const pdb_entry *entries, size_t count) {
    enum { SLACK = 1 << 18 };
    sum *into = context;
    PDB_RESERVE(into->pool, into->entries, count);
    memcpy(into->entries.items + into->entries.count, entries, count * sizeof *entries);
    if ((into->entries.count += count) > into->combine_at + SLACK) {
        pdb_entries_combine(into->pool, &into->entries);
        into->combine_at = into->entries.count * 3 / 2;
    }
}

static void write_sum(pdb_pool *parent, profdb *db, int64_t rollup_id, const pdb_plan_steps *steps, pdb_level level) {
    pdb_pool *pool = pdb_pool_new(parent);
    sum total = {.pool = pool};
    pdb_value_reader reader = {.pool = pool, .db = db, .level = level, .sink = add_to_sum, .context = &total};
    PDB_EACH (step, *steps)
        pdb_read_plan_step(&reader, step);
    pdb_entries_combine(pool, &total.entries);
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_pack(&packed, &total.entries, level);
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO rollup_summary VALUES (?, ?)", "ib", rollup_id * 2 + level,
                    (pdb_slice){packed.data, packed.size}));
    pdb_pool_free(pool);
}

/* Its sums would only repeat those of the tier below, or a single vector. */
static bool is_needless(const pdb_plan_steps *steps, int tier) {
    if (!tier || steps->count < 2)
        return steps->count < 2;
    pdb_rollup_key first = pdb_rollup_of(steps->items->term.measurement, tier - 1);
    PDB_EACH (step, *steps) {
        pdb_rollup_key key = pdb_rollup_of(step->term.measurement, tier - 1);
        if (key.start_ns != first.start_ns || key.labels_id != first.labels_id)
            return false;
    }
    return true;
}

static void sum_rollup(pdb_pool *pool, pdb_catalog *catalog, const stale_rollup *rollup, pdb_service_metric of,
                       int64_t last_ns) {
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
    if (is_needless(&steps, (int)rollup->key.tier)) {
        drop_sums(db, rollup->id);
        last_vector_id = 0;
    } else {
        PDB_EACH (step, steps)
            step->multiplier = pdb_power_of_ten((int)decimals - step->term.measurement->decimals);
        pdb_plan(db, &steps);
        write_sum(pool, db, rollup->id, &steps, PDB_PATHS);
        write_sum(pool, db, rollup->id, &steps, PDB_STACKS);
    }
    if (!count)
        pdb_run(pdb_sql(db, "DELETE FROM rollup WHERE id = ?", "i", rollup->id));
    else
        pdb_run(pdb_sql(db,
                        "UPDATE rollup SET pending = 0, vector_count = ?, last_vector_id = ?, vectors_digest = ?,"
                        " decimals = ? WHERE id = ?",
                        "iiiii", count, last_vector_id, (int64_t)digest, decimals, rollup->id));
}

void pdb_rollups_refresh(pdb_catalog *catalog) {
    pdb_pool *pool = pdb_scratch();
    profdb *db = catalog->db;
    PDB_ARRAY(stale_rollup) stale = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT service_id, metric_id, tier, start_ns, label_set_id, id, pending, vector_count"
                                " FROM rollup WHERE pending >= " MIN_PENDING " AND tier BETWEEN 0 AND 2 ORDER BY tier",
                                "");
    while (pdb_step(row))
        PDB_PUSH(pool, stale,
                 (stale_rollup){.key = {.service_id = pdb_column_int(row, 0),
                                        .metric_id = pdb_column_int(row, 1),
                                        .tier = pdb_column_int(row, 2),
                                        .start_ns = pdb_column_int(row, 3),
                                        .labels_id = pdb_column_int(row, 4)},
                                .id = pdb_column_int(row, 5),
                                .pending = pdb_column_int(row, 6),
                                .vector_count = pdb_column_int(row, 7)});
    PDB_EACH (rollup, stale) {
        pdb_service_metric of = {pdb_catalog_service(catalog, rollup->key.service_id),
                                 pdb_catalog_metric(catalog, rollup->key.metric_id)};
        int64_t earliest, latest, last_ns;
        pdb_catalog_time_range(catalog, of, &earliest, &latest);
        if (__builtin_add_overflow(rollup->key.start_ns, tier_lengths[rollup->key.tier] - 1, &last_ns))
            last_ns = INT64_MAX;
        if (latest > last_ns || rollup->pending >= rollup->vector_count / GROWTH) {
            pdb_pool *scratch = pdb_pool_new(pool);
            sum_rollup(scratch, catalog, rollup, of, last_ns);
            pdb_pool_free(scratch);
        }
    }
    pdb_pool_free(pool);
}
