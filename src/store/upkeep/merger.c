/* Copying another warehouse's profiles into the writer's. */
#include "store/upkeep/upkeep.h"

struct pdb_merger {
    pdb_copier copier;
    int64_t data_version; /* when the merger was made */
};

pdb_merger *pdb_merger_new(pdb_writer *writer, profdb *other) {
    pdb_merger *merger = PDB_NEW(writer->pool, pdb_merger, 1);
    *merger = (pdb_merger){.copier = {.writer = writer, .from = pdb_catalog_new(writer->pool, other)},
                           .data_version = pdb_data_version(writer->db)};
    return merger;
}

static const pdb_stored_metric *own_metric(pdb_writer *writer, const pdb_stored_metric *theirs) {
    return pdb_catalog_metric(writer->catalog, pdb_write_metric(writer, theirs->type, theirs->sample, theirs->unit));
}

static void copy_vectors(pdb_pool *pool, pdb_copier *copier, pdb_profile_record *record, int64_t service_id) {
    pdb_map positions = {.pool = pool};
    int64_t *copies = PDB_NEW(pool, int64_t, 2 * record->measurements.count);
    PDB_EACH (each, record->measurements) {
        int64_t *ids[] = {&each->vector_id, &each->increase_id};
        for (size_t which = 0; which < PDB_COUNT(ids) && *ids[which]; which++) {
            size_t at = pdb_map_index(&positions, (uint64_t)*ids[which], positions.used);
            if (!copies[at])
                copies[at] = pdb_copy_vector(copier, service_id, *ids[which], pool, &(pdb_rows){0});
            *ids[which] = copies[at];
        }
    }
}

/* Asked before the record's service and labels are written, which would bring them back if they were erased here. */
static bool has_counterpart(profdb *db, const pdb_profile_record *record, const pdb_stored_metric *metric) {
    return pdb_run(pdb_sql(db,
                           "SELECT 1 FROM service CROSS JOIN metric CROSS JOIN measurement AS m"
                           " ON m.service_id = service.id AND m.metric_id = metric.id"
                           " CROSS JOIN series ON series.id = m.series_id"
                           " CROSS JOIN label_set ON label_set.id = series.label_set_id"
                           " WHERE (name, type, sample, unit, time_ns, labels) = (?, ?, ?, ?, ?, ?) LIMIT 1",
                           "ssssis", record->row.service->name, metric->type, metric->sample, metric->unit,
                           record->row.time_ns, record->row.labels->json));
}

/* A profile that both warehouses hold may be unmeasured here, while the other knows its increase. Returns how many
 * of its measurements that is true of. */
static int64_t supply_increases(pdb_pool *pool, pdb_copier *copier, const pdb_profile_record *record, bool dry_run) {
    pdb_writer *writer = copier->writer;
    int64_t count = 0;
    PDB_EACH (each, record->measurements) {
        if (each->temporality != PDB_CUMULATIVE || each->compacted || !each->duration_ns ||
            !has_counterpart(writer->db, record, each->metric))
            continue;
        pdb_destination own = pdb_write_destination(writer, record->row.service->name, record->row.labels);
        int64_t series_id = pdb_write_series(writer, own.service_id, own_metric(writer, each->metric)->id,
                                             own.labels_id, PDB_CUMULATIVE);
        int64_t id = pdb_unmeasured_profile(writer->db, series_id, each->base_time_ns, record->row.time_ns);
        count += id != 0;
        if (!id || dry_run)
            continue;
        int64_t increase_id =
            each->increase_id ? pdb_copy_vector(copier, own.service_id, each->increase_id, pool, &(pdb_rows){0}) : 0;
        pdb_supply_increase(writer, series_id, id, increase_id, each->base_time_ns);
    }
    return count;
}

pdb_merge_outcome pdb_merge_profile(pdb_pool *pool, pdb_merger *merger, int64_t id, bool dry_run, int64_t *increases) {
    pdb_copier *copier = &merger->copier;
    pdb_writer *writer = copier->writer;
    profdb *other = copier->from->db;
    pdb_profile_record record;
    pdb_origins origins = {0};
    pdb_load_record(pool, copier->from, id, &record);
    copier->spelling_id = record.spelling_id;
    record.spelling_id = 0;
    pdb_load_origins(pool, other, &record, &origins);
    if (!origins.count)
        pdb_fail_damaged("profile %lld of %s has no source", (long long)id, other->path);
    size_t counts[PDB_READ_OTHERWISE + 1] = {0};
    PDB_EACH (origin, origins)
        counts[pdb_ingest_status_of(writer, other, origin, &(int64_t){0})]++;
    if (!counts[PDB_UNSEEN]) {
        *increases += supply_increases(pool, copier, &record, dry_run);
        return counts[PDB_READ_OTHERWISE] ? PDB_MERGE_READ_OTHERWISE
               : counts[PDB_HELD]         ? PDB_MERGE_PRESENT
                                          : PDB_MERGE_REMOVED;
    }
    if (counts[PDB_UNSEEN] < origins.count)
        return PDB_MERGE_OVERLAPS;

    pdb_destination destination = pdb_write_destination(writer, record.row.service->name, record.row.labels);
    PDB_EACH (each, record.measurements)
        each->metric = own_metric(writer, each->metric);
    PDB_EACH (each, record.absorbed)
        each->metric = own_metric(writer, each->metric);
    /* The dry run has looked for collisions already. A second look would find the other warehouse's own
     * profiles colliding with each other, so it is made only if another process has written since. */
    if ((dry_run || pdb_data_version(writer->db) != merger->data_version) &&
        pdb_record_collides(writer, &record, destination))
        return PDB_MERGE_COLLIDES;
    if (dry_run)
        return PDB_MERGE_ADDED;
    PDB_EACH (origin, origins)
        origin->source_id = pdb_adopt_source(writer, other, origin);
    record.source_id = record.source_id ? origins.items->source_id : 0;
    copy_vectors(pool, copier, &record, destination.service_id);
    int64_t new_id = pdb_write_profile(writer, &record, destination, false);
    pdb_copy_sightings(writer, other, id,
                       (pdb_sighting_place){.profile_id = new_id, .service_id = destination.service_id});
    if (!record.source_id)
        pdb_set_ingest_status(writer->db, &origins, new_id);
    return PDB_MERGE_ADDED;
}
