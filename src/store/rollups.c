#include "store/rollups.h"

#include "base/clock.h"
#include "store/values.h"

/* A period is summed again once this many vectors wait (the schema's index has the same number), and they are at least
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

static int64_t run_for_period(profdb *db, const char *sql, pdb_rollup_key key) {
    return pdb_run(pdb_sql(db, sql, "iiiii", key.service_id, key.metric_id, key.tier, key.start_ns, key.labels_id));
}

void pdb_rollups_add(profdb *db, const pdb_measurement *measurement) {
    for (int tier = 0; tier < PDB_TIERS && pdb_is_summarised(measurement); tier++)
        run_for_period(db,
                       "INSERT INTO rollup (service_id, metric_id, tier, start_ns, label_set_id, pending)"
                       " VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (service_id, metric_id, tier, start_ns, label_set_id)"
                       " DO UPDATE SET pending = pending + 1",
                       pdb_rollup_of(measurement, tier));
}

static void drop_summary(profdb *db, int64_t period_id) {
    pdb_run(pdb_sql(db, "DELETE FROM rollup_summary WHERE id IN (?1 * 2, ?1 * 2 + 1)", "i", period_id));
}

void pdb_invalidate_rollup(profdb *db, int64_t id) {
    drop_summary(db, id);
    pdb_run(pdb_sql(
        db, "UPDATE rollup SET pending = " MIN_PENDING ", vector_count = 0, last_vector_id = 0 WHERE id = ?", "i", id));
}

void pdb_rollups_remove(profdb *db, const pdb_measurement *measurement) {
    static const char sql[] =
        "SELECT id FROM rollup WHERE (service_id, metric_id, tier, start_ns, label_set_id) = (?, ?, ?, ?, ?)";
    for (int tier = 0; tier < PDB_TIERS && pdb_is_summarised(measurement); tier++)
        pdb_invalidate_rollup(db, run_for_period(db, sql, pdb_rollup_of(measurement, tier)));
}

typedef struct waiting {
    pdb_rollup_key key;
    int64_t id, pending, vector_count;
} waiting;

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

static void write_sum(pdb_pool *parent, profdb *db, int64_t period_id, const pdb_plan_steps *pieces, pdb_level level) {
    pdb_pool *pool = pdb_pool_new(parent);
    sum total = {.pool = pool};
    pdb_value_reader reader = {pool, db, level, add_to_sum, &total};
    PDB_EACH (piece, *pieces)
        pdb_read_plan_step(&reader, piece);
    pdb_entries_combine(pool, &total.entries);
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_pack(&packed, &total.entries, level);
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO rollup_summary VALUES (?, ?)", "ib", period_id * 2 + level,
                    (pdb_slice){packed.data, packed.size}));
    pdb_pool_free(pool);
}

/* A summary would only repeat one of the tier below, or a single vector. */
static bool is_needless(const pdb_plan_steps *pieces, int tier) {
    if (!tier || pieces->count < 2)
        return pieces->count < 2;
    pdb_rollup_key first = pdb_rollup_of(pieces->items->measurement, tier - 1);
    PDB_EACH (piece, *pieces) {
        pdb_rollup_key key = pdb_rollup_of(piece->measurement, tier - 1);
        if (key.start_ns != first.start_ns || key.labels_id != first.labels_id)
            return false;
    }
    return true;
}

static void sum_period(pdb_pool *pool, pdb_catalog *catalog, const waiting *period, pdb_service_metric stream,
                       int64_t last_ns) {
    profdb *db = catalog->db;
    pdb_measurements measurements = {0};
    if (period->key.labels_id == PDB_ALL_LABELS)
        pdb_catalog_measurements(catalog, stream, period->key.start_ns, last_ns, pool, &measurements);
    else
        pdb_catalog_labelled_measurements(catalog, stream, period->key.labels_id, period->key.start_ns, last_ns, pool,
                                          &measurements);
    pdb_plan_steps pieces = {0};
    int64_t last_vector_id = 0, decimals = 0;
    uint64_t digest = 0;
    PDB_EACH (measurement, measurements)
        if (pdb_is_summarised(measurement)) {
            PDB_PUSH(pool, pieces, (pdb_plan_step){.measurement = measurement});
            last_vector_id = measurement->vector_id > last_vector_id ? measurement->vector_id : last_vector_id;
            decimals = measurement->decimals > decimals ? measurement->decimals : decimals;
            digest += pdb_vector_digest(measurement->vector_id);
        }
    int64_t count = (int64_t)pieces.count;
    if (is_needless(&pieces, (int)period->key.tier)) {
        drop_summary(db, period->id);
        last_vector_id = 0;
    } else {
        PDB_EACH (piece, pieces)
            piece->multiplier = pdb_power_of_ten((int)decimals - piece->measurement->decimals);
        pdb_plan(db, &pieces);
        write_sum(pool, db, period->id, &pieces, PDB_PATHS);
        write_sum(pool, db, period->id, &pieces, PDB_STACKS);
    }
    if (!count)
        pdb_run(pdb_sql(db, "DELETE FROM rollup WHERE id = ?", "i", period->id));
    else
        pdb_run(pdb_sql(db,
                        "UPDATE rollup SET pending = 0, vector_count = ?, last_vector_id = ?, vectors_digest = ?,"
                        " decimals = ? WHERE id = ?",
                        "iiiii", count, last_vector_id, (int64_t)digest, decimals, period->id));
}

void pdb_rollups_refresh(pdb_pool *parent, profdb *db, bool all) {
    pdb_pool *pool = pdb_pool_new(parent);
    PDB_ARRAY(waiting) periods = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT service_id, metric_id, tier, start_ns, label_set_id, id, pending, vector_count"
                                " FROM rollup WHERE pending >= " MIN_PENDING " AND tier BETWEEN 0 AND 2 ORDER BY tier",
                                "");
    while (pdb_step(row))
        PDB_PUSH(pool, periods,
                 (waiting){{pdb_column_int(row, 0), pdb_column_int(row, 1), pdb_column_int(row, 2),
                            pdb_column_int(row, 3), pdb_column_int(row, 4)},
                           pdb_column_int(row, 5),
                           pdb_column_int(row, 6),
                           pdb_column_int(row, 7)});
    pdb_catalog *catalog = periods.count ? pdb_catalog_new(pool, db) : NULL;
    PDB_EACH (period, periods) {
        pdb_service_metric stream = {pdb_catalog_service(catalog, period->key.service_id),
                                     pdb_catalog_metric(catalog, period->key.metric_id)};
        int64_t earliest, latest, last_ns;
        pdb_catalog_time_range(catalog, stream, &earliest, &latest);
        if (__builtin_add_overflow(period->key.start_ns, tier_lengths[period->key.tier] - 1, &last_ns))
            last_ns = INT64_MAX;
        if (all || latest > last_ns || period->pending >= period->vector_count / GROWTH) {
            pdb_pool *scratch = pdb_pool_new(pool);
            sum_period(scratch, catalog, period, stream, last_ns);
            pdb_pool_free(scratch);
        }
    }
    pdb_pool_free(pool);
}
