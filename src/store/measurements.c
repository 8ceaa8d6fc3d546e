/* Listing the measurements and profiles of a file, and answering questions about their series. */
#include "store/tables.h"

#include <math.h>

#define MEASUREMENT_COLUMNS                                                                                    \
    "SELECT m.series_id, m.profile_id, m.time_ns, m.duration_ns, m.work, m.weight, m.is_default, m.compacted," \
    " m.scale, m.increase_id, m.base_time_ns, v.id, v.metric_id, v.total, v.decimals, v.keys_id,"              \
    " iif(m.compacted, (SELECT source_id IS NULL FROM profile WHERE id = m.profile_id), 0)"
#define COUNTED_VECTOR " LEFT JOIN vector AS v ON v.id = coalesce(m.increase_id, m.vector_id)"

static void read_measurements(pdb_catalog *catalog, sqlite3_stmt *row, pdb_pool *pool, pdb_measurements *measurements) {
    while (pdb_step(row)) {
        const pdb_series *series = pdb_catalog_series(catalog, pdb_column_int(row, 0));
        bool no_increase = series->temporality == PDB_CUMULATIVE && pdb_column_is_null(row, 9);
        bool first = no_increase && pdb_column_is_null(row, 10);
        int64_t decimals = pdb_column_int(row, 14);
        pdb_measurement measurement = {
            .series = series,
            .profile_id = pdb_column_int(row, 1),
            .arrival = pdb_column_int(row, 1),
            .time_ns = pdb_column_int(row, 2),
            .duration_ns = pdb_column_int(row, 3),
            .work = sqlite3_column_double(row, 4),
            .weight = pdb_column_int(row, 5),
            .is_default = pdb_column_int(row, 6),
            .compacted = pdb_column_int(row, 7),
            .scale = pdb_column_is_null(row, 9) ? pdb_column_int(row, 8) : 1,
            .vector_id = pdb_column_int(row, 11),
            .vector_metric_id = pdb_column_int(row, 12),
            .total = pdb_column_int(row, 13),
            .decimals = (int)decimals,
            .sample_keys = pdb_catalog_labels(catalog, pdb_column_int(row, 15)),
            .is_period = pdb_column_int(row, 16),
            .first = first,
            .restarted = no_increase && !first,
        };
        measurement.unmeasured = !measurement.duration_ns && !measurement.compacted && !pdb_column_is_null(row, 10) &&
                                 pdb_column_int(row, 10) < measurement.time_ns;
        if (!measurement.vector_id || decimals < 0 || decimals > PDB_MAX_DECIMALS || measurement.scale < 1 ||
            measurement.weight < 1 || measurement.weight > INT32_MAX || measurement.duration_ns < 0)
            pdb_fail_damaged("profile %lld has a broken measurement", (long long)measurement.profile_id);
        PDB_PUSH(pool, *measurements, measurement);
        if (measurements->count % 4096 == 0)
            pdb_poll();
    }
}

void pdb_file_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t first_ns, int64_t last_ns,
                           pdb_pool *pool, pdb_measurements *measurements) {
    read_measurements(catalog,
                      pdb_sql(catalog->db,
                              MEASUREMENT_COLUMNS
                              " FROM measurement AS m" COUNTED_VECTOR
                              " WHERE m.service_id = ? AND m.metric_id = ? AND m.time_ns BETWEEN ? AND ?"
                              " ORDER BY m.time_ns, m.profile_id",
                              "iiii", of.service->id, of.metric->id, first_ns, last_ns),
                      pool, measurements);
}

void pdb_catalog_labelled_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t labels_id, int64_t first_ns,
                                       int64_t last_ns, pdb_pool *pool, pdb_measurements *measurements) {
    read_measurements(catalog,
                      pdb_sql(catalog->db,
                              MEASUREMENT_COLUMNS
                              " FROM series AS s CROSS JOIN measurement AS m ON m.series_id = s.id" COUNTED_VECTOR
                              " WHERE s.service_id = ? AND s.metric_id = ? AND s.label_set_id = ?"
                              " AND m.time_ns BETWEEN ? AND ?",
                              "iiiii", of.service->id, of.metric->id, labels_id, first_ns, last_ns),
                      pool, measurements);
}

void pdb_file_profile_measurements(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                   pdb_measurements *measurements) {
    read_measurements(catalog,
                      pdb_sql(catalog->db,
                              MEASUREMENT_COLUMNS " FROM measurement AS m" COUNTED_VECTOR " WHERE m.profile_id = ?",
                              "i", profile_id),
                      pool, measurements);
}

bool pdb_file_has_sibling(pdb_catalog *catalog, const pdb_measurement *measurement) {
    return pdb_run(pdb_sql(catalog->db, "SELECT 1 FROM measurement WHERE series_id = ? AND profile_id <> ? LIMIT 1",
                           "ii", measurement->series->id, measurement->profile_id));
}

bool pdb_file_counters_grow(pdb_catalog *catalog, pdb_service_metric of) {
    return pdb_run(pdb_sql(catalog->db,
                           "SELECT 1 FROM measurement AS m CROSS JOIN vector ON vector.id = increase_id"
                           " WHERE m.service_id = ? AND m.metric_id = ? AND total > 0 LIMIT 1",
                           "ii", of.service->id, of.metric->id));
}

bool pdb_file_is_absorbed(pdb_catalog *catalog, const pdb_series *series, int64_t after_ns, int64_t before_ns) {
    PDB_EACH (pair, *pdb_catalog_service_metrics(catalog))
        if (pair->service == series->service &&
            pdb_run(pdb_sql(catalog->db,
                            "SELECT 1 FROM series CROSS JOIN absorbed_stretch ON series_id = series.id"
                            " WHERE (service_id, metric_id, label_set_id) = (?, ?, ?)"
                            " AND last_time_ns > ? AND last_time_ns < ? LIMIT 1",
                            "iiiii", pair->service->id, pair->metric->id, series->labels->id, after_ns, before_ns)))
            return true;
    return false;
}

pdb_lives pdb_file_lives(pdb_catalog *catalog, int64_t period_id, int64_t metric_id, pdb_pool *pool) {
    pdb_lives lives = {0};
    sqlite3_stmt *row = pdb_sql(catalog->db,
                                "SELECT first_ns, last_ns, interval_ns, instances FROM life"
                                " WHERE period_id = ? AND metric_id = ? ORDER BY 1, 2",
                                "ii", period_id, metric_id);
    while (pdb_step(row)) {
        pdb_life life = {.metric_id = metric_id,
                         .first_ns = pdb_column_int(row, 0),
                         .last_ns = pdb_column_int(row, 1),
                         .interval_ns = pdb_column_int(row, 2),
                         .instances = pdb_column_is_null(row, 3) ? NAN : sqlite3_column_double(row, 3)};
        if (life.last_ns < life.first_ns || life.interval_ns < 0 || life.instances <= 0 || life.instances > INT32_MAX)
            pdb_fail_damaged("period %lld has a broken life", (long long)period_id);
        PDB_PUSH(pool, lives, life);
    }
    return lives;
}

bool pdb_file_period_spans(pdb_catalog *catalog, pdb_service_metric of, int64_t time_ns) {
    return pdb_run(pdb_sql(catalog->db,
                           "SELECT 1 FROM profile AS p INDEXED BY profile_periods CROSS JOIN measurement AS m"
                           " ON (m.service_id, m.metric_id, m.time_ns, m.profile_id) = (?1, ?2, p.time_ns, p.id)"
                           " WHERE p.service_id = ?1 AND p.last_time_ns >= ?3 AND p.time_ns < ?3 LIMIT 1",
                           "iii", of.service->id, of.metric->id, time_ns));
}

bool pdb_file_profile(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile) {
    sqlite3_stmt *row =
        pdb_sql(catalog->db,
                "SELECT time_ns, duration_ns, sample_count, merged_count, coalesce(last_time_ns, time_ns),"
                " work, service_id, label_set_id, source.name, json_extract(dropped, '$.lines'), dropped"
                " FROM profile LEFT JOIN source ON source.id = source_id WHERE profile.id = ?",
                "i", id);
    if (!pdb_step(row))
        return false;
    *profile = (pdb_stored_profile){
        .id = id,
        .time_ns = pdb_column_int(row, 0),
        .duration_ns = pdb_column_int(row, 1),
        .sample_count = pdb_column_int(row, 2),
        .merged_count = pdb_column_int(row, 3),
        .last_time_ns = pdb_column_int(row, 4),
        .work = sqlite3_column_double(row, 5),
        .service = pdb_catalog_service(catalog, pdb_column_int(row, 6)),
        .labels = pdb_catalog_labels(catalog, pdb_column_int(row, 7)),
        .source = pdb_column_text(catalog->pool, row, 8),
        .lines_dropped = pdb_column_int(row, 9),
    };
    if (pdb_column_is_null(row, 10))
        return true;
    sqlite3_stmt *key =
        pdb_sql(catalog->db, "SELECT atom FROM json_each(?, '$.labels')", "s", pdb_column_text(catalog->pool, row, 10));
    while (pdb_step(key))
        PDB_PUSH(catalog->pool, profile->labels_dropped, pdb_column_text(catalog->pool, key, 0));
    return true;
}
