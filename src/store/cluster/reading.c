/* Beginning a read of a cluster, and its services, metrics and labels. */
#include "store/cluster/reading.h"

#include <sys/param.h>

/* An insert that takes longer than this can make a query fail with pdb_fail_changed. */
enum { SETTLING_S = 5 };

void pdb_fail_changed(void) {
    pdb_fail(PROFDB_BUSY, "the selected profiles changed while the query ran, or a replica lags; try again");
}

/* Where the read keeps the thing with that name. It holds NULL at first, and lasts until the next call. */
static void **slot_of(pdb_cluster_read *read, char kind, pdb_slice name, int64_t *id) {
    uint64_t key[3] = {(uint64_t)kind};
    pdb_digest digest = pdb_digest_of(name.data, name.size);
    memcpy(&key[1], &digest, sizeof digest);
    uint32_t number = pdb_intern(&read->names, key, sizeof key);
    while (number >= read->named.count)
        PDB_PUSH(read->pool, read->named, NULL);
    *id = (int64_t)number + 1;
    return &read->named.items[number];
}

static const pdb_service *service_named(pdb_cluster_read *read, pdb_slice name) {
    int64_t id;
    void **slot = slot_of(read, 'S', name, &id);
    if (!*slot) {
        pdb_service *service = PDB_NEW(read->pool, pdb_service, 1);
        *service = (pdb_service){.id = id, .name = pdb_valid_copy(read->pool, name)};
        *slot = service;
    }
    return *slot;
}

const pdb_stored_metric *pdb_metric_named(pdb_cluster_read *read, pdb_slice name) {
    int64_t id;
    void **slot = slot_of(read, 'M', name, &id);
    if (*slot)
        return *slot;
    char *type = pdb_valid_copy(read->pool, name), *sample = strchr(type, ':'), *unit = strrchr(type, ':');
    if (!sample || sample == unit)
        pdb_fail_reply();
    pdb_stored_metric *metric = PDB_NEW(read->pool, pdb_stored_metric, 1);
    *metric = (pdb_stored_metric){
        .id = id, .name = pdb_strdup(read->pool, type), .type = type, .sample = sample + 1, .unit = unit + 1};
    *sample = *unit = 0;
    return *slot = metric;
}

static void **slot_of_stream(pdb_cluster_read *read, const pdb_service *service, const pdb_stored_metric *metric) {
    int64_t key[] = {service->id, metric->id};
    return slot_of(read, 'T', (pdb_slice){(const char *)key, sizeof key}, &(int64_t){0});
}

pdb_stream *pdb_stream_of(pdb_cluster_read *read, const pdb_service *service, const pdb_stored_metric *metric) {
    return *slot_of_stream(read, service, metric);
}

pdb_stream *pdb_stream_named(pdb_cluster_read *read, pdb_slice service, pdb_slice metric) {
    return pdb_stream_of(read, service_named(read, service), pdb_metric_named(read, metric));
}

const pdb_label_set *pdb_labels_named(pdb_cluster_read *read, pdb_slice packed) {
    if (!packed.size)
        return &pdb_no_labels;
    int64_t id;
    void **slot = slot_of(read, 'L', packed, &id);
    if (!*slot) {
        pdb_label_set *set = PDB_NEW(read->pool, pdb_label_set, 1);
        *set = pdb_unpack_labels(read->pool, packed);
        set->id = id;
        set->json = pdb_labels_json(read->pool, set);
        *slot = set;
    }
    return *slot;
}

const pdb_series *pdb_series_named(pdb_cluster_read *read, const pdb_stream *stream, const pdb_label_set *labels,
                                   pdb_temporality temporality) {
    int64_t id, key[] = {stream - read->streams, labels->id, temporality};
    void **slot = slot_of(read, 'R', (pdb_slice){(const char *)key, sizeof key}, &id);
    if (!*slot) {
        pdb_series *series = PDB_NEW(read->pool, pdb_series, 1);
        *series = (pdb_series){id, stream->of.service, stream->of.metric, labels, temporality};
        *slot = series;
    }
    return *slot;
}

const char *pdb_rows_of_all(pdb_pool *pool, const pdb_interner *services, const pdb_stored_metric *metric) {
    return pdb_format(pool, "service IN (%s) AND metric = %s AND NOT gone", pdb_text_literals(pool, services),
                      pdb_text_literal(pool, metric->name));
}

const char *pdb_rows_of(pdb_pool *pool, const pdb_stream *stream) {
    pdb_interner services = {.pool = pool};
    pdb_intern_text(&services, stream->of.service->name);
    return pdb_rows_of_all(pool, &services, stream->of.metric);
}

/* FINAL is slower, and matters here only if a row has been taken back. */
static void load_streams(pdb_cluster_read *read, bool final) {
    enum { CHECK_BITS = 21 }; /* with the time, few enough for JavaScript's numbers */
    pdb_pool *pool = pdb_scratch();
    pdb_slice rows = pdb_fetch(pool, read->cluster,
                               "SELECT service, metric, min(time_ns), max(time_ns), max(is_period), max(gone),"
                               " toUInt32(max(arrived)), sum(version + id) FROM %s.measurements %s"
                               " GROUP BY service, metric ORDER BY service, metric",
                               read->cluster->database, final ? "FINAL WHERE NOT gone" : "");
    PDB_ARRAY(pdb_stream) streams = {0};
    bool any_gone = false;
    uint64_t latest_s = 0, check = pdb_hash(read->rules.data, read->rules.size);
    while (rows.size) {
        pdb_stream stream = {.of.service = service_named(read, pdb_take_string(&rows)), .lone_series.pool = read->pool};
        stream.of.metric = pdb_metric_named(read, pdb_take_string(&rows));
        stream.of.first_ns = pdb_take_int(&rows);
        stream.of.last_ns = pdb_take_int(&rows);
        stream.has_periods = pdb_take_number(&rows, 1);
        any_gone |= pdb_take_number(&rows, 1) != 0;
        uint64_t arrived_s = pdb_take_number(&rows, 4);
        latest_s = MAX(latest_s, arrived_s);
        check += pdb_take_number(&rows, 8);
        PDB_PUSH(read->pool, streams, stream);
    }
    pdb_pool_free(pool);
    if (!final)
        read->revision = (int64_t)(latest_s << CHECK_BITS | pdb_mix(check) >> (64 - CHECK_BITS));
    if (any_gone) {
        load_streams(read, true);
        return;
    }
    read->streams = streams.items;
    PDB_EACH (stream, streams) {
        PDB_PUSH(read->pool, read->service_metrics, stream->of);
        *slot_of_stream(read, stream->of.service, stream->of.metric) = stream;
    }
}

static void end_read(void *handle) {
    profdb *db = handle;
    if (--db->depth || !pdb_read_of(db))
        return;
    pdb_pool_free(pdb_read_of(db)->pool);
    db->cluster->read = NULL;
}

static void begin_read(pdb_pool *pool, profdb *db) {
    pdb_trap_limit(db->options.query_time_ms, db->options.query_memory_bytes);
    db->depth++;
    pdb_defer(pool, end_read, db);
    if (db->depth > 1)
        return;
    pdb_cluster *cluster = db->cluster;
    pdb_pool *own = pdb_pool_new(pdb_scratch());
    pdb_cluster_read *read = PDB_NEW(own, pdb_cluster_read, 1);
    *read = (pdb_cluster_read){.pool = own, .cluster = cluster, .names.pool = own, .positions.pool = own};
    for (pdb_node_table *level = read->levels; level < read->levels + PDB_COUNT(read->levels); level++) {
        level->by_hash.pool = level->symbols.pool = own;
        PDB_PUSH(own, level->nodes, (pdb_node){0});
    }
    read->settled_s = pdb_require_tables(own, cluster).now_s - SETTLING_S;
    read->rules =
        pdb_fetch(own, cluster, "SELECT rules FROM %s.rules FINAL ORDER BY version DESC, id", cluster->database);
    load_streams(read, false);
    pdb_pool_move(own, NULL);
    cluster->read = read;
}

static int64_t revision(profdb *db) {
    return pdb_read_of(db)->revision;
}

static const pdb_service_metrics *service_metrics(pdb_catalog *catalog) {
    return &pdb_read_of(catalog->db)->service_metrics;
}

static const pdb_label_set *labels(pdb_catalog *catalog, int64_t id) {
    return id ? pdb_read_of(catalog->db)->named.items[id - 1] : &pdb_no_labels;
}

const pdb_engine pdb_cluster_engine = {
    .begin_read = begin_read,
    .revision = revision,
    .service_metrics = service_metrics,
    .measurements = pdb_cluster_measurements,
    .tallies = pdb_cluster_tallies,
    .split = pdb_cluster_split,
    .labels = labels,
    .profile_measurements = pdb_cluster_profile_measurements,
    .profile = pdb_cluster_profile,
    .period_spans = pdb_cluster_period_spans,
    .has_sibling = pdb_cluster_has_sibling,
    .counters_grow = pdb_cluster_counters_grow,
    .is_mixed = pdb_cluster_is_mixed,
    .is_absorbed = pdb_cluster_is_absorbed,
    .lives = pdb_cluster_lives,
    .read_sums = pdb_cluster_read_sums,
    .block_count = pdb_cluster_block_count,
    .symbol_limit = pdb_cluster_symbol_limit,
    .load_block = pdb_cluster_load_block,
    .symbols = pdb_cluster_symbols,
};
