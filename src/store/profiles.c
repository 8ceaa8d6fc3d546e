/* Adding and deleting profiles with their measurements. */
#include "store/rollups.h"
#include "store/writer.h"

void pdb_update_rollups(pdb_writer *writer, int64_t profile_id, int64_t series_id,
                        void (*tell)(profdb *, const pdb_measurement *)) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_measurements measurements = {0};
    pdb_catalog_profile_measurements(writer->catalog, profile_id, pool, &measurements);
    PDB_EACH (measurement, measurements)
        if (!series_id || measurement->series->id == series_id)
            tell(writer->db, measurement);
    pdb_pool_free(pool);
}

int64_t pdb_write_profile(pdb_writer *writer, const pdb_new_profile *profile, const pdb_new_measurement *measurements,
                          size_t count) {
    profdb *db = writer->db;
    pdb_run(pdb_sql(db,
                    "INSERT INTO profile (source_id, part, service_id, label_set_id, time_ns, duration_ns, work,"
                    " sample_count) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    "niiiinfi", profile->source_id, profile->part, profile->service_id, profile->labels_id,
                    profile->time_ns, profile->duration_ns, profile->work, profile->sample_count));
    int64_t id = sqlite3_last_insert_rowid(db->connection);
    for (const pdb_new_measurement *each = measurements; each < measurements + count; each++) {
        bool cumulative = each->temporality == PDB_CUMULATIVE;
        int64_t series_id =
            pdb_write_series(writer, profile->service_id, each->metric_id, profile->labels_id, each->temporality);
        pdb_run(pdb_sql(db, "INSERT INTO measurement VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, 1, ?, ?, 0)",
                        "iiiiiiiinf", profile->service_id, each->metric_id, profile->time_ns, id, series_id,
                        (int64_t)each->is_default, each->vector_id, each->scale, cumulative ? 0 : profile->duration_ns,
                        profile->work));
        if (cumulative)
            pdb_settle_increase(writer, series_id, id);
    }
    pdb_update_rollups(writer, id, 0, pdb_rollups_add);
    return id;
}

void pdb_delete_profile(pdb_writer *writer, int64_t profile_id) {
    profdb *db = writer->db;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_ids vectors = {0};
    pdb_update_rollups(writer, profile_id, 0, pdb_rollups_remove);
    sqlite3_stmt *row =
        pdb_sql(db, "SELECT vector_id, increase_id FROM measurement WHERE profile_id = ?", "i", profile_id);
    while (pdb_step(row))
        for (int column = 0; column < 2; column++)
            PDB_PUSH(pool, vectors, pdb_column_int(row, column));
    pdb_run(pdb_sql(db, "DELETE FROM measurement WHERE profile_id = ?", "i", profile_id));
    pdb_run(pdb_sql(db, "DELETE FROM profile WHERE id = ?", "i", profile_id));
    PDB_EACH (vector_id, vectors)
        pdb_release_vector(writer, profile_id, *vector_id);
    pdb_pool_free(pool);
}
