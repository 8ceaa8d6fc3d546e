/* Cumulative series and compacted periods in a cluster.
 *
 * A collector works out each increase from the snapshots that it has. That is the true increase unless another
 * collector has a snapshot of the series from in between. Such a measurement is marked, and queries refuse it. */
#include "store/cluster/reading.h"

#include "base/clock.h"
#include <sys/param.h>

/* The time that an increase covers. */
typedef struct interval {
    uint64_t series; /* see series_key */
    int64_t base_ns, last_ns, profile_id;
} interval;

typedef PDB_ARRAY(interval) intervals;

static int compare_intervals(const void *left, const void *right) {
    const interval *a = left, *b = right;
    return a->series != b->series     ? PDB_ORDER(a->series, b->series)
           : a->last_ns != b->last_ns ? PDB_ORDER(a->last_ns, b->last_ns)
                                      : PDB_ORDER(a->base_ns, b->base_ns);
}

static uint64_t series_key(pdb_slice service, uint64_t labels_id) {
    return pdb_hash_pair(pdb_hash(service.data, service.size), labels_id);
}

/* The streams that some rows of one metric are of, and the time that they cover. */
typedef struct extent {
    pdb_interner services;
    PDB_ARRAY(pdb_stream *) streams;
    int64_t first_ns, last_ns;
} extent;

static void include(extent *own, const pdb_listed *row) {
    own->first_ns = own->streams.count ? MIN(own->first_ns, row->measurement.time_ns) : row->measurement.time_ns;
    own->last_ns = own->streams.count ? MAX(own->last_ns, row->tally.last_ns) : row->tally.last_ns;
    if (pdb_intern_text(&own->services, row->stream->of.service->name) >= own->streams.count)
        PDB_PUSH(own->services.pool, own->streams, row->stream);
}

/* Of those before the extent, only each series' latest end matters. */
static intervals load_intervals(pdb_pool *pool, pdb_cluster_read *read, const extent *within) {
    pdb_slice rows = pdb_fetch(pool, read->cluster,
                               "SELECT service, labels_id, max(base_ns), max(last_ns), if(last_ns < %lld, 0, id) AS own"
                               " FROM %s.measurements FINAL WHERE %s AND time_ns <= %lld AND temporality_id = %d"
                               " AND bitAnd(flags, %d) = 0 GROUP BY service, labels_id, own",
                               (long long)within->first_ns, read->cluster->database,
                               pdb_rows_of_all(pool, &within->services, within->streams.items[0]->of.metric),
                               (long long)within->last_ns, PDB_CUMULATIVE, PDB_ROW_ABSORBS);
    intervals all = {0};
    while (rows.size) {
        pdb_slice service = pdb_take_string(&rows);
        interval each = {.series = series_key(service, pdb_take_number(&rows, 8))};
        each.base_ns = pdb_take_int(&rows);
        each.last_ns = pdb_take_int(&rows);
        each.profile_id = pdb_take_int(&rows);
        PDB_PUSH(pool, all, each);
    }
    PDB_EACH (stream, within->streams) {
        pdb_list_periods(read, *stream);
        PDB_EACH (period, (*stream)->periods)
            PDB_EACH (stretch, (*period)->details.absorbed)
                PDB_PUSH(pool, all,
                         (interval){series_key(pdb_slice_of((*stream)->of.service->name), stretch->labels_id),
                                    stretch->base_ns, stretch->last_ns, (*period)->measurement.profile_id});
    }
    PDB_SORT(all, compare_intervals);
    return all;
}

/* A shipper checks before it sends, so this happens only if two send a profile and its period at the same moment. */
static void refuse_shared_members(pdb_pool *pool, pdb_cluster_read *read, const extent *within) {
    const pdb_stored_metric *metric = within->streams.items[0]->of.metric;
    pdb_slice row = pdb_fetch(
        pool, read->cluster,
        "SELECT service FROM %s.measurements FINAL ARRAY JOIN members AS member"
        " WHERE %s AND time_ns >= %lld AND time_ns <= %lld GROUP BY service HAVING count() > uniqExact(member)",
        read->cluster->database, pdb_rows_of_all(pool, &within->services, metric), (long long)within->first_ns,
        (long long)within->last_ns);
    if (row.size)
        pdb_fail(PROFDB_CONFLICT,
                 "%s of %.100s has profiles from %s to %s both alone and in a compacted period, from two collectors",
                 metric->name, pdb_take_text(pool, &row), pdb_time_text(pool, within->first_ns),
                 pdb_time_text(pool, within->last_ns));
}

static bool is_increase(const pdb_listed *row) {
    return row->measurement.series->temporality == PDB_CUMULATIVE && !row->measurement.tally;
}

/* Each collector has its own names for the processes that it tells apart (see store/processes.c). So series that differ
 * only in PDB_PROCESS_KEY form a family, and may be one process. */
typedef struct family_series {
    uint64_t family, labels_id, collectors[2]; /* those of its first and its last snapshot */
    int64_t first_ns, last_ns;
} family_series;

typedef PDB_ARRAY(family_series) families;

static families load_families(pdb_pool *pool, pdb_cluster_read *read, const pdb_stream *stream) {
    pdb_slice rows = pdb_fetch(pool, read->cluster,
                               "SELECT any(labels), labels_id, argMin(collector, time_ns), argMax(collector, time_ns),"
                               " min(time_ns), max(last_ns) FROM %s.measurements FINAL WHERE %s AND temporality_id = %d"
                               " GROUP BY labels_id",
                               read->cluster->database, pdb_rows_of(pool, stream), PDB_CUMULATIVE);
    families all = {0};
    while (rows.size) {
        pdb_label_set labels = pdb_labels_without(pool, pdb_labels_named(read, pdb_take_string(&rows)),
                                                  (const char *const[]){PDB_PROCESS_KEY, NULL});
        family_series each = {.family = pdb_labels_digest(pool, &labels)};
        each.labels_id = pdb_take_number(&rows, 8);
        each.collectors[0] = pdb_take_number(&rows, 8);
        each.collectors[1] = pdb_take_number(&rows, 8);
        each.first_ns = pdb_take_int(&rows);
        each.last_ns = pdb_take_int(&rows);
        PDB_PUSH(pool, all, each);
    }
    return all;
}

static int compare_families(const void *left, const void *right) {
    return PDB_ORDER(((const family_series *)left)->family, ((const family_series *)right)->family);
}

static bool has_collector(const family_series *own, uint64_t collector) {
    return own->collectors[0] == collector || own->collectors[1] == collector;
}

static void find_overlaps_in_families(pdb_pool *pool, pdb_cluster_read *read, const pdb_stream *stream,
                                      const pdb_listed_rows *rows) {
    families all = load_families(pool, read, stream);
    PDB_SORT(all, compare_families);
    pdb_map starts = {.pool = pool}, positions = {.pool = pool};
    PDB_EACH (each, all) {
        pdb_map_add(&starts, each->family, (uint32_t)(each - all.items) + 1);
        pdb_map_add(&positions, each->labels_id, (uint32_t)(each - all.items) + 1);
    }
    PDB_EACH (row, *rows) {
        uint32_t position =
            is_increase(*row) && (*row)->stream == stream ? pdb_map_get(&positions, (*row)->labels_id) : 0;
        if (!position)
            continue;
        const family_series *own = &all.items[position - 1], *other = &all.items[pdb_map_get(&starts, own->family) - 1];
        for (; other < all.items + all.count && other->family == own->family; other++)
            (*row)->measurement.overlaps |=
                other->first_ns <= (*row)->tally.last_ns && other->last_ns > (*row)->base_ns &&
                !has_collector(other, own->collectors[0]) && !has_collector(other, own->collectors[1]);
    }
}

void pdb_find_overlaps(pdb_cluster_read *read, const pdb_listed_rows *rows) {
    pdb_pool *pool = pdb_scratch();
    extent increases = {.services.pool = pool}, inferred = increases, periods = increases;
    PDB_EACH (row, *rows) {
        if (is_increase(*row))
            include(&increases, *row);
        if (is_increase(*row) && pdb_label_value(pool, (*row)->measurement.series->labels, PDB_PROCESS_KEY))
            include(&inferred, *row);
        if ((*row)->measurement.is_period)
            include(&periods, *row);
    }
    if (periods.streams.count)
        refuse_shared_members(pool, read, &periods);
    intervals all = increases.streams.count ? load_intervals(pool, read, &increases) : (intervals){0};
    pdb_map overlapping = {.pool = pool};
    PDB_EACH (each, all)
        if (each > all.items && each[-1].series == each->series && each[-1].last_ns > each->base_ns)
            pdb_map_add(&overlapping, (uint64_t)each->profile_id, 1);
    PDB_EACH (row, *rows)
        if (is_increase(*row))
            (*row)->measurement.overlaps = pdb_map_get(&overlapping, (uint64_t)(*row)->measurement.profile_id);
    PDB_EACH (stream, inferred.streams)
        find_overlaps_in_families(pool, read, *stream, rows);
    pdb_pool_free(pool);
}

static const pdb_stream *with_counters(pdb_cluster_read *read, const pdb_service *service,
                                       const pdb_stored_metric *metric) {
    pdb_stream *stream = pdb_stream_of(read, service, metric);
    if (stream->knows_counters)
        return stream;
    pdb_pool *pool = pdb_scratch();
    pdb_slice rows = pdb_fetch(pool, read->cluster,
                               "SELECT labels_id, count(), max(bitAnd(flags, %d)) FROM %s.measurements FINAL"
                               " WHERE %s AND temporality_id = %d GROUP BY labels_id",
                               PDB_ROW_GREW, read->cluster->database, pdb_rows_of(pool, stream), PDB_CUMULATIVE);
    while (rows.size) {
        uint64_t labels_id = pdb_take_number(&rows, 8);
        if (pdb_take_int(&rows) == 1)
            pdb_map_add(&stream->lone_series, labels_id, 1);
        stream->counters_grow |= pdb_take_number(&rows, 1) != 0;
    }
    pdb_pool_free(pool);
    stream->knows_counters = true;
    return stream;
}

bool pdb_cluster_has_sibling(pdb_catalog *catalog, const pdb_measurement *measurement) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    const pdb_stream *stream = with_counters(read, measurement->series->service, measurement->series->metric);
    return !pdb_map_get(&stream->lone_series, pdb_listed_of(read, measurement)->labels_id);
}

bool pdb_cluster_counters_grow(pdb_catalog *catalog, pdb_service_metric of) {
    return with_counters(pdb_read_of(catalog->db), of.service, of.metric)->counters_grow;
}

/* Deciding this needs the snapshots, so their collector has done it and set a flag. */
bool pdb_cluster_is_mixed(pdb_catalog *catalog, const pdb_series *series, int64_t first_ns, int64_t last_ns) {
    PDB_EACH (each, pdb_read_of(catalog->db)->mixed)
        if ((*each)->series == series && (*each)->time_ns >= first_ns && (*each)->time_ns <= last_ns)
            return true;
    return false;
}

bool pdb_cluster_is_absorbed(pdb_catalog *catalog, const pdb_series *series, int64_t after_ns, int64_t before_ns) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    pdb_pool *pool = pdb_scratch();
    uint64_t labels_id = pdb_labels_digest(pool, series->labels);
    pdb_pool_free(pool);
    for (pdb_stream *stream = read->streams; stream < read->streams + read->service_metrics.count; stream++) {
        if (stream->of.service != series->service)
            continue;
        pdb_list_periods(read, stream);
        PDB_EACH (period, stream->periods)
            PDB_EACH (stretch, (*period)->details.absorbed)
                if (stretch->labels_id == labels_id && stretch->last_ns > after_ns && stretch->last_ns < before_ns)
                    return true;
    }
    return false;
}

bool pdb_cluster_period_spans(pdb_catalog *catalog, pdb_service_metric of, int64_t time_ns) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    pdb_stream *stream = pdb_stream_of(read, of.service, of.metric);
    if (!stream)
        return false;
    pdb_list_periods(read, stream);
    PDB_EACH (period, stream->periods)
        if ((*period)->measurement.time_ns < time_ns && (*period)->tally.last_ns >= time_ns)
            return true;
    return false;
}
