/* Loading services, metrics, label sets, series, measurements, profiles and symbols. */
#include "store/identity/identity.h"

#include "base/buffer.h"
#include <math.h>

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

const pdb_label_set pdb_no_labels = {.json = "{}"};

/* Takes the text between the next two quotes, which `closer` or a comma must follow. NULL if that is not there. */
static const char *take_quoted(char **at, char closer) {
    char *text = *at + 1, *end = **at == '"' ? strchr(text, '"') : NULL;
    if (!end || (end[1] != closer && (closer != '}' || end[1] != ',')))
        return NULL;
    *end = 0;
    *at = end + 2;
    return text;
}

/* Nearly every set is an object of strings with no escapes, which takes a tenth of the time to read here as in SQL. */
static bool read_plain_labels(pdb_pool *pool, pdb_label_set *set) {
    enum { MAX_LABELS = 32 };
    pdb_stored_label labels[MAX_LABELS];
    size_t count = 0;
    if (*set->json != '{' || strchr(set->json, '\\'))
        return false;
    char *at = pdb_strdup(pool, set->json) + 1;
    for (; at[-1] != '}'; count++) {
        const char *key = take_quoted(&at, ':'), *value = key ? take_quoted(&at, '}') : NULL;
        if (!value || count == MAX_LABELS)
            return false;
        labels[count] = (pdb_stored_label){.key = key, .value = value, .unit = ""};
    }
    if (*at)
        return false;
    set->labels.items = memcpy(PDB_NEW(pool, pdb_stored_label, count), labels, count * sizeof *labels);
    set->labels.count = count;
    return true;
}

/* The row has the set's labels and units. */
static pdb_label_set *read_labels(pdb_pool *pool, profdb *db, int64_t id, sqlite3_stmt *row) {
    pdb_label_set *set = PDB_NEW(pool, pdb_label_set, 1);
    *set = (pdb_label_set){.id = id, .json = pdb_column_text(pool, row, 0)};
    if (read_plain_labels(pool, set))
        return set;
    sqlite3_stmt *label = pdb_sql(db,
                                  "SELECT label.key, coalesce(item.atom, label.atom),"
                                  " (SELECT atom FROM json_each(nullif(?2, '')) WHERE key = label.key)"
                                  " FROM json_each(?1) AS label"
                                  " LEFT JOIN json_each(CASE label.type WHEN 'array' THEN label.value END) AS item",
                                  "ss", set->json, pdb_column_text(pool, row, 1));
    while (pdb_step(label)) {
        bool numeric = sqlite3_column_type(label, 1) == SQLITE_INTEGER;
        /* Sets are small and can be very many, so they start with no spare room. */
        if (!set->labels.items)
            set->labels.items = pdb_resize(pool, NULL, set->labels.capacity = 2, sizeof *set->labels.items);
        PDB_PUSH(pool, set->labels,
                 (pdb_stored_label){.key = pdb_column_text(pool, label, 0),
                                    .value = pdb_column_text(pool, label, 1),
                                    .unit = numeric ? pdb_column_text(pool, label, 2) : "",
                                    .numeric = numeric});
    }
    return set;
}

pdb_label_set *pdb_load_labels(pdb_pool *pool, profdb *db, int64_t id) {
    return read_labels(pool, db, id,
                       pdb_row_of(db, "label set", "SELECT labels, units FROM label_set WHERE id = ?", id));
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
        remember(catalog, LABELS, id, read_labels(catalog->pool, catalog->db, id, row));
    }
    pdb_pool_free(pool);
}

const pdb_label_set *pdb_file_labels(pdb_catalog *catalog, int64_t id) {
    if (!id)
        return &pdb_no_labels;
    pdb_label_set *set = cached(catalog, LABELS, id);
    return set ? set : remember(catalog, LABELS, id, pdb_load_labels(catalog->pool, catalog->db, id));
}

int pdb_compare_label_keys(const void *left, const void *right) {
    return strcmp(((const pdb_stored_label *)left)->key, ((const pdb_stored_label *)right)->key);
}

const char *pdb_label_value(pdb_pool *pool, const pdb_label_set *set, const char *key) {
    const char *first = NULL;
    pdb_buffer joined = {0};
    PDB_EACH (label, set->labels) {
        if (!pdb_same(label->key, key))
            continue;
        if (!first) {
            first = label->value;
            continue;
        }
        if (!joined.data) {
            joined = pdb_buffer_new(pool);
            pdb_puts(&joined, first);
        }
        pdb_putf(&joined, ",%s", label->value);
    }
    return joined.data ? joined.data : first;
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

bool pdb_function_exists(profdb *db, const char *name) {
    db = db->engine->symbols(db, PDB_ALL_SYMBOLS);
    return pdb_run(pdb_sql(db, "SELECT EXISTS (SELECT 1 FROM function WHERE name = ?)", "s", name));
}

pdb_stored_frame pdb_load_frame(pdb_pool *pool, profdb *db, int64_t id) {
    db = db->engine->symbols(db, PDB_REACHED_SYMBOLS);
    sqlite3_stmt *row =
        pdb_row_of(db, "frame",
                   "SELECT " PDB_RAW_FUNCTION ", function_id, line, frame.start_line, function.name, function.file,"
                   " coalesce(raw_name, symbol), system_name, module.name, build_id, address, frame.flags FROM frame"
                   " CROSS JOIN function ON function.id = function_id LEFT JOIN file ON file.id = file_id"
                   " LEFT JOIN module ON module.id = module_id WHERE frame.id = ?",
                   id);
    return (pdb_stored_frame){
        .raw = pdb_column_raw_function(pool, row),
        .function_id = pdb_column_int(row, 5),
        .line = pdb_column_int(row, 6),
        .start_line = pdb_column_int(row, 7),
        .name = pdb_column_text(pool, row, 8),
        .file = pdb_column_text(pool, row, 9),
        .raw_name = pdb_column_text(pool, row, 10),
        .system_name = pdb_column_text(pool, row, 11),
        .module = pdb_column_text(pool, row, 12),
        .build_id = pdb_column_text(pool, row, 13),
        .address = (uint64_t)pdb_column_int(row, 14),
        .flags = (uint32_t)pdb_column_int(row, 15),
    };
}
