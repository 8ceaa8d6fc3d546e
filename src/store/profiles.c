/* Adding and deleting profiles with their measurements. */
#include "store/identity/identity.h"

#include "base/json_writer.h"

static const char *dropped_json(pdb_pool *pool, const pdb_stored_profile *row) {
    if (!row->lines_dropped && !row->labels_dropped.count)
        return NULL;
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_json_writer json = {.out = &text, .minimal_escapes = true};
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_boolean(&json, "lines", row->lines_dropped);
    pdb_json_put_strings(&json, "labels", row->labels_dropped.items, row->labels_dropped.count);
    pdb_json_end_object(&json);
    return text.data;
}

int64_t pdb_absorbed_series(pdb_writer *writer, const pdb_stretch *stretch, int64_t service_id) {
    int64_t labels_id = pdb_write_absorbed_labels(writer, &stretch->labels);
    return pdb_write_series(writer, service_id, stretch->metric->id, labels_id, PDB_CUMULATIVE);
}

void pdb_write_absorbed(pdb_writer *writer, const pdb_profile_record *record, int64_t service_id, int64_t period_id) {
    PDB_EACH (each, record->absorbed)
        pdb_absorb_stretch(writer, pdb_absorbed_series(writer, each, service_id), each->base_time_ns,
                           each->last_time_ns, period_id);
}

int64_t pdb_write_profile(pdb_writer *writer, pdb_profile_record *record, pdb_destination destination,
                          bool keep_increases) {
    profdb *db = writer->db;
    const pdb_stored_profile *row = &record->row;
    int64_t id = pdb_insert(pdb_sql(
        db, "INSERT INTO profile VALUES (NULL, ?1, ?, ?, ?, ?, ?, ?, ?, ?, iif(?1 IS NULL, ?, NULL), ?)", "niiiinfiiis",
        record->source_id, record->part, destination.service_id, destination.labels_id, row->time_ns, row->duration_ns,
        row->work, row->sample_count, row->merged_count, row->last_time_ns, dropped_json(writer->transaction, row)));
    if (record->spelling_id)
        pdb_run(pdb_sql(db, "INSERT INTO spelled_profile VALUES (?, ?)", "ii", id, record->spelling_id));
    PDB_EACH (each, record->measurements) {
        each->series_id = pdb_write_series(writer, destination.service_id, each->metric->id, destination.labels_id,
                                           each->temporality);
        pdb_run(pdb_sql(db, "INSERT INTO measurement VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?, ?, NULL), ?, ?, ?, ?)",
                        "iiiiiiiiniiinfi", destination.service_id, each->metric->id, row->time_ns, id, each->series_id,
                        (int64_t)each->is_default, each->vector_id, each->scale, each->increase_id,
                        (int64_t)each->has_base, each->base_time_ns, each->weight, each->duration_ns, each->work,
                        (int64_t)each->compacted));
        PDB_EACH (life, each->lives) /* SQLite stores NAN as NULL */
            pdb_run(pdb_sql(db, "INSERT INTO life VALUES (?, ?, ?, ?, ?, ?)", "iiiiif", id, each->metric->id,
                            life->first_ns, life->last_ns, life->interval_ns, life->instances));
    }
    PDB_EACH (each, record->measurements)
        if (!keep_increases && each->temporality == PDB_CUMULATIVE)
            pdb_join_series(writer, each->series_id, id);
    pdb_write_held_vectors(writer);
    pdb_rollups_add(writer->catalog, id, 0);
    pdb_write_absorbed(writer, record, destination.service_id, id);
    return id;
}

void pdb_delete_profile(pdb_writer *writer, int64_t profile_id) {
    profdb *db = writer->db;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_ids vectors = {0};
    pdb_rollups_remove(writer->catalog, profile_id, 0);
    sqlite3_stmt *row =
        pdb_sql(db, "SELECT vector_id, increase_id FROM measurement WHERE profile_id = ?", "i", profile_id);
    while (pdb_step(row))
        for (int column = 0; column < 2; column++)
            PDB_PUSH(pool, vectors, pdb_column_int(row, column));
    pdb_run(pdb_sql(db, "DELETE FROM measurement WHERE profile_id = ?", "i", profile_id));
    pdb_run(pdb_sql(db, "DELETE FROM spelled_profile WHERE profile_id = ?", "i", profile_id));
    pdb_delete_sightings(writer, profile_id);
    pdb_run(pdb_sql(db, "DELETE FROM life WHERE period_id = ?", "i", profile_id));
    pdb_run(pdb_sql(db, "DELETE FROM profile WHERE id = ?", "i", profile_id));
    PDB_EACH (vector_id, vectors)
        pdb_release_vector(writer, profile_id, *vector_id);
    pdb_pool_free(pool);
}
