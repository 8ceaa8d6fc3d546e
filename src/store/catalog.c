/* The catalog of a file, which loads each service, metric, series and set of profile labels once. */
#include "store/tables.h"

enum { SERVICE, METRIC, SERIES, LABELS, KINDS };

static void *cached(const pdb_catalog *catalog, int kind, int64_t id) {
    uint32_t position = pdb_map_get(&catalog->positions, (uint64_t)id * KINDS + kind);
    return position ? catalog->items.items[position - 1] : NULL;
}

static void *remember(pdb_catalog *catalog, int kind, int64_t id, void *item) {
    PDB_PUSH(catalog->pool, catalog->items, item);
    pdb_map_add(&catalog->positions, (uint64_t)id * KINDS + kind, (uint32_t)catalog->items.count);
    return item;
}

const pdb_service *pdb_catalog_service(pdb_catalog *catalog, int64_t id) {
    pdb_service *service = cached(catalog, SERVICE, id);
    if (service)
        return service;
    sqlite3_stmt *row = pdb_row_of(catalog->db, "service", "SELECT name FROM service WHERE id = ?", id);
    service = PDB_NEW(catalog->pool, pdb_service, 1);
    *service = (pdb_service){.id = id, .name = pdb_column_text(catalog->pool, row, 0)};
    return remember(catalog, SERVICE, id, service);
}

const pdb_stored_metric *pdb_catalog_metric(pdb_catalog *catalog, int64_t id) {
    pdb_stored_metric *metric = cached(catalog, METRIC, id);
    if (metric)
        return metric;
    pdb_pool *pool = catalog->pool;
    sqlite3_stmt *row = pdb_row_of(catalog->db, "metric", "SELECT type, sample, unit FROM metric WHERE id = ?", id);
    metric = PDB_NEW(pool, pdb_stored_metric, 1);
    *metric = (pdb_stored_metric){.id = id,
                                  .type = pdb_column_text(pool, row, 0),
                                  .sample = pdb_column_text(pool, row, 1),
                                  .unit = pdb_column_text(pool, row, 2)};
    metric->name = pdb_format(pool, "%s:%s:%s", metric->type, metric->sample, metric->unit);
    return remember(catalog, METRIC, id, metric);
}

void pdb_file_preload_labels(pdb_catalog *catalog, const pdb_measurements *measurements) {
    enum { MAX_SKIPPED = 16 }; /* rows that take as long to step over as one takes to seek */
    pdb_pool *pool = pdb_scratch();
    pdb_entries wanted = {0};
    PDB_EACH (each, *measurements)
        if (each->tally)
            PDB_EACH (id, each->tally->label_ids)
                if (*id && !cached(catalog, LABELS, *id))
                    PDB_PUSH(pool, wanted, (pdb_entry){.node = *id});
    pdb_entries_combine(pool, &wanted);
    pdb_map_reserve(&catalog->positions, wanted.count);
    sqlite3_stmt *row = NULL;
    int64_t id = 0;
    PDB_EACH (each, wanted) {
        if (!row || each->node - id > MAX_SKIPPED)
            row = pdb_sql(catalog->db, "SELECT labels, units, id FROM label_set WHERE id >= ? ORDER BY id", "i",
                          (int64_t)each->node);
        while (id < each->node)
            id = pdb_step(row) ? pdb_column_int(row, 2) : INT64_MAX;
        if (id != each->node)
            pdb_fail_damaged("label set %u is missing", each->node);
        remember(catalog, LABELS, id, pdb_read_labels(catalog->pool, catalog->db, id, row));
    }
    pdb_pool_free(pool);
}

const pdb_label_set *pdb_file_labels(pdb_catalog *catalog, int64_t id) {
    if (!id)
        return &pdb_no_labels;
    pdb_label_set *set = cached(catalog, LABELS, id);
    return set ? set : remember(catalog, LABELS, id, pdb_load_labels(catalog->pool, catalog->db, id));
}

const pdb_series *pdb_catalog_series(pdb_catalog *catalog, int64_t id) {
    pdb_series *series = cached(catalog, SERIES, id);
    if (series)
        return series;
    sqlite3_stmt *row = pdb_row_of(
        catalog->db, "series", "SELECT service_id, metric_id, label_set_id, temporality FROM series WHERE id = ?", id);
    int temporality = pdb_index_of(pdb_column_text(catalog->pool, row, 3), pdb_temporality_names);
    if (temporality < 0)
        pdb_fail_damaged("series %lld has no temporality", (long long)id);
    series = PDB_NEW(catalog->pool, pdb_series, 1);
    *series = (pdb_series){id, pdb_catalog_service(catalog, pdb_column_int(row, 0)),
                           pdb_catalog_metric(catalog, pdb_column_int(row, 1)),
                           pdb_catalog_labels(catalog, pdb_column_int(row, 2)), PDB_DELTA + temporality};
    return remember(catalog, SERIES, id, series);
}

static int compare_service_metrics(const void *left, const void *right) {
    const pdb_service_metric *a = left, *b = right;
    int order = strcmp(a->service->name, b->service->name);
    return order ? order : strcmp(a->metric->name, b->metric->name);
}

pdb_catalog *pdb_catalog_new(pdb_pool *pool, profdb *db) {
    pdb_catalog *catalog = PDB_NEW(pool, pdb_catalog, 1);
    *catalog = (pdb_catalog){.pool = pool, .db = db, .positions = {.pool = pool}};
    return catalog;
}

const pdb_service_metrics *pdb_file_service_metrics(pdb_catalog *catalog) {
    if (catalog->service_metrics.count)
        return &catalog->service_metrics;
    /* Each step seeks the next service and metric, however many measurements lie between. */
    for (int64_t service = 0, metric = 0; metric < INT64_MAX;) {
        sqlite3_stmt *next =
            pdb_sql(catalog->db,
                    "SELECT service_id, metric_id, time_ns, (SELECT max(time_ns) FROM measurement"
                    " WHERE service_id = m.service_id AND metric_id = m.metric_id) FROM measurement AS m"
                    " WHERE (service_id, metric_id) >= (?, ?) ORDER BY 1, 2, 3 LIMIT 1",
                    "ii", service, metric + 1);
        if (!pdb_step(next))
            break;
        pdb_service_metric found = {pdb_catalog_service(catalog, pdb_column_int(next, 0)),
                                    pdb_catalog_metric(catalog, pdb_column_int(next, 1)),
                                    .first_ns = pdb_column_int(next, 2), .last_ns = pdb_column_int(next, 3)};
        if (found.service->id < service || (found.service->id == service && found.metric->id <= metric))
            pdb_fail_damaged("the measurements are out of order");
        service = found.service->id;
        metric = found.metric->id;
        PDB_PUSH(catalog->pool, catalog->service_metrics, found);
    }
    PDB_SORT(catalog->service_metrics, compare_service_metrics);
    return &catalog->service_metrics;
}
