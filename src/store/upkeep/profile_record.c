/* Listing, loading, moving and deleting whole profiles. */
#include "store/upkeep/upkeep.h"

pdb_listing pdb_list_profiles(pdb_pool *pool, profdb *db, const char *const *services, int64_t from_ns, int64_t to_ns) {
    pdb_listing listing = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT profile.id, time_ns, coalesce(last_time_ns, time_ns) AS last, sample_count,"
                                " source_id IS NULL, name, service_id FROM profile"
                                " LEFT JOIN service ON service.id = service_id"
                                " WHERE last >= ? AND time_ns <= ? ORDER BY time_ns, profile.id",
                                "ii", from_ns, to_ns - (to_ns != INT64_MAX && to_ns != INT64_MIN));
    while (pdb_step(row))
        if (!services || !*services || pdb_index_of(pdb_column_text(pool, row, 5), services) >= 0)
            PDB_PUSH(pool, listing,
                     (pdb_listed_profile){.id = pdb_column_int(row, 0),
                                          .service_id = pdb_column_int(row, 6),
                                          .time_ns = pdb_column_int(row, 1),
                                          .last_time_ns = pdb_column_int(row, 2),
                                          .sample_count = pdb_column_int(row, 3),
                                          .is_period = pdb_column_int(row, 4)});
    return listing;
}

pdb_strings pdb_service_names(pdb_pool *pool, profdb *db) {
    pdb_strings names = {0};
    for (sqlite3_stmt *row = pdb_sql(db, "SELECT name FROM service WHERE typeof(name) = 'text' ORDER BY name", "");
         pdb_step(row);)
        PDB_PUSH(pool, names, pdb_column_text(pool, row, 0));
    return names;
}

int64_t pdb_highest_profile_id(profdb *db) {
    return pdb_run(pdb_sql(db, "SELECT seq FROM sqlite_sequence WHERE name = 'profile'", ""));
}

static int compare_measurements(const void *left, const void *right) {
    return strcmp(((const pdb_measurement_row *)left)->metric->name,
                  ((const pdb_measurement_row *)right)->metric->name);
}

static void load_absorbed(pdb_pool *pool, pdb_catalog *catalog, pdb_profile_record *record) {
    sqlite3_stmt *row =
        pdb_sql(catalog->db,
                "SELECT metric_id, base_time_ns, last_time_ns, label_set_id FROM absorbed_stretch"
                " LEFT JOIN series ON series.id = series_id WHERE period_id = ? ORDER BY series_id, last_time_ns",
                "i", record->row.id);
    while (pdb_step(row))
        PDB_PUSH(pool, record->absorbed,
                 (pdb_stretch){.metric = pdb_catalog_metric(catalog, pdb_column_int(row, 0)),
                               .labels = *pdb_load_labels(pool, catalog->db, pdb_column_int(row, 3)),
                               .base_time_ns = pdb_column_int(row, 1),
                               .last_time_ns = pdb_column_int(row, 2)});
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
                 (pdb_measurement_row){.metric = series->metric,
                                       .temporality = series->temporality,
                                       .series_id = series->id,
                                       .vector_id = pdb_column_int(row, 1),
                                       .scale = pdb_column_int(row, 2),
                                       .increase_id = pdb_column_int(row, 3),
                                       .base_time_ns = pdb_column_int(row, 4),
                                       .has_base = !pdb_column_is_null(row, 4),
                                       .weight = pdb_column_int(row, 5),
                                       .duration_ns = pdb_column_int(row, 6),
                                       .work = sqlite3_column_double(row, 7),
                                       .is_default = pdb_column_int(row, 8),
                                       .compacted = pdb_column_int(row, 9)});
        record->source_id = pdb_column_int(row, 10);
        record->part = pdb_column_int(row, 11);
    }
    PDB_SORT(record->measurements, compare_measurements);
    record->spelling_id = pdb_spelling_of(catalog->db, id);
    if (record->source_id)
        return true;
    load_absorbed(pool, catalog, record);
    PDB_EACH (each, record->measurements)
        each->lives = pdb_catalog_lives(catalog, id, each->metric->id, pool);
    return true;
}

pdb_destination pdb_write_destination(pdb_writer *writer, const char *service, const pdb_label_set *labels) {
    int64_t service_id = pdb_write_service(writer, service);
    return (pdb_destination){service_id, pdb_write_labels(writer, labels->labels.items, labels->labels.count)};
}

pdb_label_set pdb_labels_without(pdb_pool *pool, const pdb_label_set *set, const char *const *keys) {
    pdb_label_set kept = {0};
    PDB_EACH (label, set->labels)
        if (!keys || pdb_index_of(label->key, keys) < 0)
            PDB_PUSH(pool, kept.labels, *label);
    return kept;
}

static int64_t series_for(pdb_writer *writer, const pdb_measurement_row *measurement, pdb_destination destination) {
    return pdb_write_series(writer, destination.service_id, measurement->metric->id, destination.labels_id,
                            measurement->temporality);
}

static void delete_absorbed(profdb *db, const pdb_profile_record *record) {
    if (record->absorbed.count)
        pdb_run(pdb_sql(db, "DELETE FROM absorbed_stretch WHERE period_id = ?", "i", record->row.id));
}

void pdb_delete_record(pdb_writer *writer, const pdb_profile_record *record, bool replaced) {
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE && !replaced)
            pdb_pin_next_increase(writer->db, each->series_id, record->row.id);
    delete_absorbed(writer->db, record);
    pdb_delete_profile(writer, record->row.id);
}

bool pdb_remove_profile(pdb_writer *writer, int64_t id) {
    return pdb_remove_profile_as(writer, id, PDB_UNWANTED);
}

bool pdb_remove_profile_as(pdb_writer *writer, int64_t id, pdb_removal reason) {
    pdb_pool *pool = pdb_scratch();
    pdb_profile_record record;
    pdb_origins origins = {0};
    bool found = pdb_load_record(pool, writer->catalog, id, &record);
    if (found) {
        pdb_load_origins(pool, writer->db, &record, &origins);
        pdb_set_ingest_status(writer->db, &origins, 0);
        pdb_delete_record(writer, &record, false);
        reason = reason == PDB_SHIPPED && !record.source_id ? PDB_SHIPPED_IN_PERIOD : reason;
    }
    PDB_EACH (origin, origins) {
        if (reason)
            pdb_run(pdb_sql(writer->db, "UPDATE former_profile SET reason = ? WHERE source_id = ? AND part = ?", "iii",
                            (int64_t)reason, origin->source_id, origin->part));
        if (reason == PDB_DUPLICATE)
            pdb_note_replaced(writer->db, origin->source_id, record.row.time_ns, record.row.last_time_ns);
    }
    pdb_pool_free(pool);
    return found;
}

/* `leaving` holds the ids of the profiles that will move too. */
static void move_record(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination,
                        const pdb_map *leaving) {
    profdb *db = writer->db;
    int64_t id = record->row.id;
    pdb_rollups_remove(writer->catalog, id, 0);
    pdb_move_sightings(writer, id, destination.service_id,
                       pdb_version_digest(pdb_catalog_labels(writer->catalog, destination.labels_id)));
    pdb_run(pdb_sql(db, "UPDATE profile SET service_id = ?, label_set_id = ? WHERE id = ?", "iii",
                    destination.service_id, destination.labels_id, id));
    PDB_EACH (each, record->measurements) {
        int64_t series_id = series_for(writer, each, destination);
        if (each->temporality == PDB_CUMULATIVE)
            pdb_leave_series(writer, each->series_id, id,
                             pdb_map_get(leaving, (uint64_t)pdb_next_in_series(db, each->series_id, id)));
        pdb_run(pdb_sql(db,
                        "UPDATE measurement SET service_id = ?, series_id = ? WHERE profile_id = ? AND +series_id = ?",
                        "iiii", destination.service_id, series_id, id, each->series_id));
        if (each->temporality == PDB_CUMULATIVE)
            pdb_join_series(writer, series_id, id);
    }
    pdb_rollups_add(writer->catalog, id, 0);
    delete_absorbed(db, record);
    pdb_write_absorbed(writer, record, destination.service_id, id);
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
        if (pdb_series_reaches_into(writer->db, pdb_absorbed_series(writer, each, destination.service_id),
                                    each->base_time_ns, each->last_time_ns))
            return true;
    return false;
}

static pdb_label_set changed_labels(pdb_pool *pool, const pdb_relabelling *change, const pdb_label_set *old) {
    pdb_label_set set = pdb_labels_without(pool, old, change->keys);
    PDB_EACH (label, change->added.labels) {
        PDB_RESERVE(pool, set.labels, 1);
        size_t at = set.labels.count++;
        for (; at && strcmp(set.labels.items[at - 1].key, label->key) > 0; at--)
            set.labels.items[at] = set.labels.items[at - 1];
        set.labels.items[at] = *label;
    }
    return set;
}

pdb_relabel_outcome pdb_relabel_profile(pdb_pool *pool, pdb_writer *writer, int64_t id, const pdb_relabelling *change,
                                        bool dry_run) {
    pdb_profile_record record;
    if (!pdb_load_record(pool, writer->catalog, id, &record))
        return PDB_RELABEL_UNCHANGED;
    PDB_EACH (label, record.row.labels->labels)
        pdb_intern_text(change->seen_keys, label->key);
    const char *service = change->service ? change->service : record.row.service->name;
    pdb_label_set labels = changed_labels(pool, change, record.row.labels);
    pdb_destination destination = pdb_write_destination(writer, service, &labels);
    if (destination.service_id == record.row.service->id && destination.labels_id == record.row.labels->id)
        return PDB_RELABEL_UNCHANGED;
    PDB_EACH (stretch, record.absorbed)
        stretch->labels = changed_labels(pool, change, &stretch->labels);
    pdb_origins origins = pdb_relabelled_origins(pool, writer->db, &record, service, &labels);
    size_t duplicates = 0;
    PDB_EACH (origin, origins)
        duplicates += pdb_has_duplicate(writer, origin);
    if (duplicates && duplicates < origins.count)
        return PDB_RELABEL_OVERLAPS;
    if (!duplicates && pdb_record_collides(writer, &record, destination))
        return PDB_RELABEL_COLLIDES;
    if (!dry_run) {
        PDB_EACH (origin, origins)
            pdb_add_alias(writer, origin);
        if (!record.source_id)
            pdb_set_ingest_status(writer->db, &origins, id);
        if (duplicates)
            pdb_remove_profile_as(writer, id, PDB_DUPLICATE);
        else
            move_record(writer, &record, destination, change->profile_ids);
    }
    return duplicates ? PDB_RELABEL_DUPLICATE : PDB_RELABEL_MOVED;
}
