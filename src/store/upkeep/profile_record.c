#include "store/upkeep/profile_record.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "store/cumulative.h"
#include "store/rollups.h"

pdb_listing pdb_list_profiles(pdb_pool *pool, profdb *db, int64_t from_ns, int64_t to_ns) {
    pdb_listing listing = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT id, service_id, label_set_id, time_ns, coalesce(last_time_ns, time_ns) AS last,"
                                " merged_count, sample_count, source_id IS NULL FROM profile"
                                " WHERE last >= ? AND time_ns <= ? ORDER BY time_ns, id",
                                "ii", from_ns, to_ns - (to_ns != INT64_MAX && to_ns != INT64_MIN));
    while (pdb_step(row))
        PDB_PUSH(pool, listing,
                 (pdb_listed){pdb_column_int(row, 0), pdb_column_int(row, 1), pdb_column_int(row, 2),
                              pdb_column_int(row, 3), pdb_column_int(row, 4), (int32_t)pdb_column_int(row, 5),
                              pdb_column_int(row, 6), pdb_column_int(row, 7)});
    return listing;
}

pdb_strings pdb_service_names(pdb_pool *pool, profdb *db) {
    pdb_strings names = {0};
    for (sqlite3_stmt *row = pdb_sql(db, "SELECT name FROM service ORDER BY name", ""); pdb_step(row);)
        PDB_PUSH(pool, names, pdb_column_text(pool, row, 0));
    return names;
}

int64_t pdb_highest_profile_id(profdb *db) {
    return pdb_run(pdb_sql(db, "SELECT seq FROM sqlite_sequence WHERE name = 'profile'", ""));
}

int64_t pdb_outside_version(profdb *db) {
    return pdb_run(pdb_sql(db, "PRAGMA data_version", ""));
}

static int compare_measurements(const void *left, const void *right, void *context) {
    (void)context;
    return strcmp(((const pdb_measurement_row *)left)->metric->name,
                  ((const pdb_measurement_row *)right)->metric->name);
}

static void load_absorbed(pdb_pool *pool, pdb_catalog *catalog, pdb_profile_record *record) {
    sqlite3_stmt *row =
        pdb_sql(catalog->db,
                "SELECT series_id, base_time_ns, last_time_ns FROM absorbed_stretch WHERE period_id = ? ORDER BY 1, 3",
                "i", record->row.id);
    while (pdb_step(row)) {
        const pdb_series *series = pdb_catalog_series(catalog, pdb_column_int(row, 0));
        PDB_PUSH(pool, record->absorbed,
                 (pdb_stretch){series->metric, *series->labels, pdb_column_int(row, 1), pdb_column_int(row, 2)});
    }
}

bool pdb_load_record(pdb_pool *pool, pdb_catalog *catalog, int64_t id, pdb_profile_record *record) {
    *record = (pdb_profile_record){0};
    if (!pdb_catalog_profile(catalog, id, &record->row))
        return false;
    sqlite3_stmt *row =
        pdb_sql(catalog->db,
                "SELECT series_id, vector_id, scale, increase_id, base_time_ns, weight, m.duration_ns, m.work,"
                " is_default, compacted, source_id, part FROM measurement AS m"
                " CROSS JOIN profile ON profile.id = profile_id WHERE profile_id = ?",
                "i", id);
    while (pdb_step(row)) {
        const pdb_series *series = pdb_catalog_series(catalog, pdb_column_int(row, 0));
        PDB_PUSH(pool, record->measurements,
                 (pdb_measurement_row){series->metric, series->temporality, series->id, pdb_column_int(row, 1),
                                       pdb_column_int(row, 2), pdb_column_int(row, 3), pdb_column_int(row, 4),
                                       pdb_column_int(row, 5), pdb_column_int(row, 6), sqlite3_column_double(row, 7),
                                       pdb_column_int(row, 8), !pdb_column_is_null(row, 4), pdb_column_int(row, 9)});
        record->source_id = pdb_column_int(row, 10);
        record->part = pdb_column_int(row, 11);
    }
    pdb_sort(record->measurements.items, record->measurements.count, sizeof(pdb_measurement_row), compare_measurements,
             NULL);
    if (!record->source_id)
        load_absorbed(pool, catalog, record);
    return true;
}

pdb_destination pdb_write_destination(pdb_writer *writer, const char *service, const pdb_label_set *labels) {
    int64_t service_id = pdb_write_service(writer, service);
    return (pdb_destination){service_id, pdb_write_labels(writer, labels->labels.items, labels->labels.count)};
}

static int64_t metric_for(pdb_writer *writer, const pdb_measurement_row *measurement) {
    return pdb_write_metric(writer, measurement->metric->type, measurement->metric->sample, measurement->metric->unit);
}

static int64_t series_for(pdb_writer *writer, const pdb_measurement_row *measurement, pdb_destination destination) {
    return pdb_write_series(writer, destination.service_id, metric_for(writer, measurement), destination.labels_id,
                            measurement->temporality);
}

static int64_t absorbed_series(pdb_writer *writer, const pdb_stretch *stretch, pdb_destination destination) {
    destination.labels_id = pdb_write_labels(writer, stretch->labels.labels.items, stretch->labels.labels.count);
    return series_for(writer, &(pdb_measurement_row){stretch->metric, PDB_CUMULATIVE}, destination);
}

static void write_absorbed(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                           int64_t period_id) {
    PDB_EACH (each, record->absorbed)
        pdb_absorb_stretch(writer, absorbed_series(writer, each, destination), each->base_time_ns, each->last_time_ns,
                           period_id);
}

static void delete_absorbed(profdb *db, const pdb_profile_record *record) {
    if (record->absorbed.count)
        pdb_run(pdb_sql(db, "DELETE FROM absorbed_stretch WHERE period_id = ?", "i", record->row.id));
}

static const char *dropped_json(pdb_pool *pool, const pdb_stored_profile *row) {
    if (!row->lines_dropped && !row->labels_dropped.count)
        return NULL;
    pdb_buffer json = pdb_buffer_new(pool);
    pdb_putf(&json, "{\"lines\":%s,\"labels\":[", row->lines_dropped ? "true" : "false");
    PDB_EACH (key, row->labels_dropped) {
        pdb_puts(&json, key > row->labels_dropped.items ? "," : "");
        pdb_put_json(&json, *key);
    }
    pdb_puts(&json, "]}");
    return json.data;
}

int64_t pdb_write_record(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                         bool settle) {
    profdb *db = writer->db;
    const pdb_stored_profile *row = &record->row;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_run(pdb_sql(db, "INSERT INTO profile VALUES (NULL, ?1, ?, ?, ?, ?, ?, ?, ?, ?, iif(?1 IS NULL, ?, NULL), ?)",
                    "niiiinfiiis", record->source_id, record->part, destination.service_id, destination.labels_id,
                    row->time_ns, row->duration_ns, row->work, row->sample_count, row->merged_count, row->last_time_ns,
                    dropped_json(pool, row)));
    int64_t id = sqlite3_last_insert_rowid(db->connection);
    PDB_EACH (each, record->measurements) {
        int64_t series_id = series_for(writer, each, destination);
        pdb_run(pdb_sql(db, "INSERT INTO measurement VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?, ?, NULL), ?, ?, ?, ?)",
                        "iiiiiiiiniiinfi", destination.service_id, metric_for(writer, each), row->time_ns, id,
                        series_id, (int64_t)each->is_default, each->vector_id, each->scale, each->increase_id,
                        (int64_t)each->has_base, each->base_time_ns, each->weight, each->duration_ns, each->work,
                        (int64_t)each->compacted));
    }
    PDB_EACH (each, record->measurements)
        if (settle && each->temporality == PDB_CUMULATIVE)
            pdb_settle_increase(writer, series_for(writer, each, destination), id);
    pdb_update_rollups(writer, id, 0, pdb_rollups_add);
    write_absorbed(writer, record, destination, id);
    pdb_pool_free(pool);
    return id;
}

void pdb_delete_record(pdb_writer *writer, const pdb_profile_record *record, bool succeeded) {
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE && !succeeded)
            pdb_pin_next_increase(writer->db, each->series_id, record->row.id);
    delete_absorbed(writer->db, record);
    pdb_delete_profile(writer, record->row.id);
}

void pdb_move_record(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                     const pdb_map *leaving) {
    profdb *db = writer->db;
    int64_t id = record->row.id;
    pdb_update_rollups(writer, id, 0, pdb_rollups_remove);
    pdb_run(pdb_sql(db, "UPDATE profile SET service_id = ?, label_set_id = ? WHERE id = ?", "iii",
                    destination.service_id, destination.labels_id, id));
    PDB_EACH (each, record->measurements) {
        int64_t series_id = series_for(writer, each, destination);
        if (each->temporality == PDB_CUMULATIVE)
            pdb_leave_series(writer, each->series_id, id,
                             pdb_map_get(leaving, (uint64_t)pdb_series_neighbour(db, each->series_id, id, true)));
        pdb_run(pdb_sql(db,
                        "UPDATE measurement SET service_id = ?, series_id = ? WHERE profile_id = ? AND +series_id = ?",
                        "iiii", destination.service_id, series_id, id, each->series_id));
        if (each->temporality == PDB_CUMULATIVE)
            pdb_settle_increase(writer, series_id, id);
    }
    pdb_update_rollups(writer, id, 0, pdb_rollups_add);
    delete_absorbed(db, record);
    write_absorbed(writer, record, destination, id);
}

bool pdb_record_collides(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination) {
    PDB_EACH (each, record->measurements) {
        if (each->temporality != PDB_CUMULATIVE)
            continue;
        int64_t series_id = series_for(writer, each, destination);
        if (each->compacted
                ? pdb_series_reaches_into(writer->db, series_id, each->base_time_ns, record->row.last_time_ns)
                : pdb_snapshot_collides(writer->db, series_id, each->has_base ? each->base_time_ns : INT64_MIN,
                                        record->row.time_ns))
            return true;
    }
    PDB_EACH (each, record->absorbed)
        if (pdb_series_reaches_into(writer->db, absorbed_series(writer, each, destination), each->base_time_ns,
                                    each->last_time_ns))
            return true;
    return false;
}

int64_t pdb_lacks_increase(pdb_writer *writer, const pdb_profile_record *record, const pdb_measurement_row *measurement,
                           int64_t *series_id) {
    if (measurement->temporality != PDB_CUMULATIVE || measurement->compacted || !measurement->duration_ns)
        return 0;
    *series_id =
        series_for(writer, measurement, pdb_write_destination(writer, record->row.service->name, record->row.labels));
    return pdb_unmeasured_profile(writer->db, *series_id, measurement->base_time_ns, record->row.time_ns);
}

void pdb_pace_end(pdb_pacer *pacer) {
    (pacer->rehearsing ? pdb_writer_rollback : pdb_writer_commit)(pacer->writer);
}

void pdb_pace(pdb_pacer *pacer) {
    /* Waiting writers try again every 10 ms. */
    enum { TRANSACTION_SECONDS = 2, PAUSE_MS = 25 };
    if (pacer->writer->transaction && !pacer->at_once &&
        pdb_monotonic_ns() - pacer->began_ns > TRANSACTION_SECONDS * PDB_SECOND) {
        pdb_pace_end(pacer);
        sqlite3_sleep(PAUSE_MS);
    }
    if (!pacer->writer->transaction) {
        pdb_writer_begin(pacer->writer);
        pacer->began_ns = pdb_monotonic_ns();
    }
    pdb_writer_trim(pacer->writer);
}
