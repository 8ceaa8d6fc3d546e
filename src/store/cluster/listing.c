/* Listing a cluster's measurements. It adds up those of one kind in a stretch of time, so that a listing grows with the
 * series and not with the profiles. */
#include "store/cluster/reading.h"

#include "base/clock.h"
#include <sys/param.h>

const int64_t pdb_tier_lengths[PDB_TALLY_TIERS] = {PDB_MINUTE, PDB_HOUR, PDB_DAY, 16 * PDB_DAY};

/* A query that splits one tally mostly splits all, so each tier is fetched once for the whole window. */
typedef struct pdb_cluster_listing {
    pdb_pool *pool;
    const char *tallied; /* the condition on the rows that are in its tallies */
    struct finer_rows {
        pdb_listed_rows rows;
        pdb_map starts;       /* by the tally that they make up, from 1 */
    } parts[PDB_TALLY_TIERS]; /* by the tier of the whole */
} pdb_cluster_listing;

static uint64_t single_key(int64_t profile_id, int64_t metric_id) {
    return pdb_hash_pair((uint64_t)profile_id, (uint64_t)metric_id);
}

static pdb_listed *single_with(const pdb_cluster_read *read, int64_t profile_id, int64_t metric_id) {
    uint32_t position = pdb_map_get(&read->positions, single_key(profile_id, metric_id));
    return position ? read->singles.items[position - 1] : NULL;
}

const pdb_listed *pdb_listed_of(const pdb_cluster_read *read, const pdb_measurement *measurement) {
    return measurement->tally ? (const pdb_listed *)measurement->tally
                              : single_with(read, measurement->profile_id, measurement->series->metric->id);
}

/* A read keeps the first version that it has seen of a row, so that its answers agree. */
static pdb_listed *keep_single(pdb_cluster_read *read, const pdb_listed *row, pdb_slice details) {
    const pdb_measurement *own = &row->measurement;
    pdb_listed *kept = single_with(read, own->profile_id, own->series->metric->id);
    if (kept)
        return kept;
    kept = PDB_NEW(read->pool, pdb_listed, 1);
    *kept = *row;
    kept->details = pdb_unpack_details(read->pool, details);
    PDB_PUSH(read->pool, read->singles, kept);
    pdb_map_add(&read->positions, single_key(own->profile_id, own->series->metric->id), (uint32_t)read->singles.count);
    pdb_map_add(&read->positions, single_key(own->profile_id, 0), (uint32_t)read->singles.count);
    if (row->flags & PDB_ROW_MIXED)
        PDB_PUSH(read->pool, read->mixed, &kept->measurement);
    return kept;
}

#define COLUMNS                                                                                                 \
    "service, metric, kind, count(), min(time_ns), max(last_ns), min(id), min(arrival), any(labels), "          \
    "any(sample_keys),"                                                                                         \
    " any(temporality_id), any(labels_id), any(flags), any(is_period), any(holder), any(scale), any(decimals)," \
    " sum(weight), sum(total), if(min(duration_ns) > 0, sum(duration_ns), 0), any(work), any(base_ns),"         \
    " sum(sample_count), sum(abs(toFloat64(total)) + duration_ns) > 4e18, if(count() = 1, any(details), '')"

/* NULL for a stream that is newer than the read. */
static pdb_listed *take_row(pdb_cluster_read *read, pdb_cluster_listing *listing, int tier, pdb_slice *rows) {
    pdb_slice service = pdb_take_string(rows);
    pdb_listed row = {.stream = pdb_stream_named(read, service, pdb_take_string(rows)), .tier = tier};
    pdb_measurement *own = &row.measurement;
    row.kind = pdb_take_number(rows, 8);
    int64_t count = pdb_take_int(rows);
    own->time_ns = pdb_take_int(rows);
    row.tally.last_ns = pdb_take_int(rows);
    own->profile_id = pdb_take_int(rows);
    own->arrival = pdb_take_int(rows);
    const pdb_label_set *labels = pdb_labels_named(read, pdb_take_string(rows));
    own->sample_keys = pdb_labels_named(read, pdb_take_string(rows));
    uint64_t temporality = pdb_take_number(rows, 1);
    row.labels_id = pdb_take_number(rows, 8);
    row.flags = (unsigned)pdb_take_number(rows, 1);
    own->is_period = pdb_take_number(rows, 1);
    row.holder = pdb_metric_named(read, pdb_take_string(rows));
    own->scale = pdb_take_int(rows);
    own->decimals = (int)pdb_take_number(rows, 1);
    own->weight = pdb_take_int(rows);
    own->total = pdb_take_int(rows);
    own->duration_ns = pdb_take_int(rows);
    own->work = pdb_take_real(rows);
    row.base_ns = pdb_take_int(rows);
    row.sample_count = pdb_take_number(rows, 8);
    row.is_huge = pdb_take_number(rows, 1);
    pdb_slice details = pdb_take_string(rows);
    if (temporality < PDB_DELTA || temporality > PDB_GAUGE || own->decimals > PDB_MAX_DECIMALS || own->scale < 1 ||
        own->weight < 1 || (count > 1 && !listing))
        pdb_fail(PROFDB_CORRUPT, "the cluster holds profile %lld twice, or broken", (long long)own->profile_id);
    if (!row.stream)
        return NULL;
    own->series = pdb_series_named(read, row.stream, labels, (pdb_temporality)temporality);
    own->vector_id = (int64_t)(single_key(own->profile_id, row.holder->id) >> 1);
    own->vector_metric_id = row.holder->id;
    own->is_default = row.flags & PDB_ROW_DEFAULT;
    own->compacted = row.flags & PDB_ROW_COMPACTED;
    own->first = row.flags & PDB_ROW_FIRST;
    own->restarted = row.flags & PDB_ROW_RESTARTED;
    own->unmeasured = row.flags & PDB_ROW_UNMEASURED;
    if (count <= 1)
        return keep_single(read, &row, details);
    pdb_listed *tally = PDB_NEW(listing->pool, pdb_listed, 1);
    *tally = row;
    tally->listing = listing;
    tally->measurement.tally = &tally->tally;
    tally->measurement.work = 0;
    tally->tally.defaults = own->is_default ? count : 0;
    tally->tally.uniform = true;
    PDB_PUSH(listing->pool, tally->tally.label_ids, (uint32_t)labels->id);
    return tally;
}

/* The rows that meet `wanted`. Those that are in the listing's tallies come added up by `tier`. */
static pdb_listed_rows fetch(pdb_cluster_read *read, pdb_pool *pool, const char *wanted, pdb_cluster_listing *listing,
                             int tier, const char *order) {
    pdb_pool *scratch = pdb_scratch();
    const char *place = tier == PDB_SINGLES
                            ? "id"
                            : pdb_format(scratch, "if(%s, intDiv(time_ns, %lld) * 2, toInt64(id) * 2 + 1)",
                                         listing->tallied, (long long)pdb_tier_lengths[tier]);
    pdb_slice rows = pdb_fetch(scratch, read->cluster,
                               "SELECT " COLUMNS " FROM %s.measurements FINAL WHERE %s"
                               " GROUP BY service, metric, kind, %s ORDER BY %smin(time_ns), min(arrival), min(id)",
                               read->cluster->database, wanted, place, order);
    pdb_listed_rows found = {0};
    while (rows.size) {
        pdb_listed *row = take_row(read, tier == PDB_SINGLES ? NULL : listing, tier, &rows);
        if (row)
            PDB_PUSH(pool, found, row);
    }
    pdb_pool_free(scratch);
    return found;
}

static uint64_t tally_key(const pdb_listed *row, int tier) {
    return pdb_hash_pair(row->kind, (uint64_t)(row->measurement.time_ns / pdb_tier_lengths[tier]));
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each tier */
static void append(pdb_catalog *catalog, const pdb_listed *row, const pdb_measurement *like, pdb_pool *pool,
                   pdb_measurements *measurements) {
    pdb_measurement own = row->measurement;
    own.bucket = like->bucket;
    own.multiplier = like->multiplier;
    if (own.tally && row->is_huge)
        pdb_cluster_split(catalog, &own, pool, measurements);
    else
        PDB_PUSH(pool, *measurements, own);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void pdb_cluster_split(pdb_catalog *catalog, const pdb_measurement *whole, pdb_pool *pool, pdb_measurements *parts) {
    const pdb_listed *own = (const pdb_listed *)whole->tally;
    pdb_cluster_listing *listing = own->listing;
    struct finer_rows *finer = &listing->parts[own->tier];
    if (!finer->starts.pool) {
        finer->rows =
            fetch(pdb_read_of(catalog->db), listing->pool, listing->tallied, listing, own->tier - 1, "kind, ");
        pdb_map starts = {.pool = listing->pool};
        PDB_EACH (row, finer->rows)
            pdb_map_add(&starts, tally_key(*row, own->tier), (uint32_t)(row - finer->rows.items) + 1);
        finer->starts = starts;
    }
    int64_t weight = 0;
    uint64_t key = tally_key(own, own->tier);
    for (size_t at = pdb_map_get(&finer->starts, key) - (size_t)1;
         at < finer->rows.count && tally_key(finer->rows.items[at], own->tier) == key; at++) {
        weight += finer->rows.items[at]->measurement.weight;
        append(catalog, finer->rows.items[at], whole, pool, parts);
    }
    if (weight != whole->weight)
        pdb_fail_changed();
}

void pdb_cluster_tallies(pdb_catalog *catalog, const pdb_service_metrics *of, int64_t first_ns, int64_t last_ns,
                         pdb_tally_use use, pdb_pool *pool, pdb_measurements *measurements) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    pdb_interner services = {.pool = pool};
    int64_t earliest_ns = INT64_MAX, latest_ns = INT64_MIN;
    PDB_EACH (pair, *of) {
        const pdb_stream *stream = pdb_stream_of(read, pair->service, pair->metric);
        if (!stream || first_ns > stream->of.last_ns || last_ns < stream->of.first_ns)
            continue;
        pdb_intern_text(&services, pair->service->name);
        earliest_ns = MIN(earliest_ns, stream->of.first_ns);
        latest_ns = MAX(latest_ns, stream->of.last_ns);
    }
    if (!services.keys.count)
        return;
    const char *wanted = pdb_format(pool, "%s AND time_ns >= %lld AND time_ns <= %lld",
                                    pdb_rows_of_all(pool, &services, of->items->metric),
                                    (long long)MAX(first_ns, earliest_ns), (long long)MIN(last_ns, latest_ns));
    pdb_cluster_listing *listing = PDB_NEW(pool, pdb_cluster_listing, 1);
    *listing = (pdb_cluster_listing){
        .pool = pool,
        .tallied = pdb_format(pool, "%s AND tally_use > 0 AND tally_use <= %d AND toUInt32(arrived) <= %lld", wanted,
                              (int)use, (long long)read->settled_s)};
    pdb_listed_rows rows = fetch(read, pool, wanted, listing, use ? PDB_TALLY_TIERS - 1 : PDB_SINGLES, "");
    if (use != PDB_TALLIES_TO_LIST)
        pdb_find_overlaps(read, &rows);
    PDB_EACH (row, rows)
        append(catalog, *row, &(pdb_measurement){0}, pool, measurements);
}

void pdb_cluster_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t first_ns, int64_t last_ns,
                              pdb_pool *pool, pdb_measurements *measurements) {
    pdb_cluster_tallies(catalog, &(pdb_service_metrics){.items = &of, .count = 1}, first_ns, last_ns, PDB_NO_TALLIES,
                        pool, measurements);
}

void pdb_list_periods(pdb_cluster_read *read, pdb_stream *stream) {
    if (stream->knows_periods || !stream->has_periods)
        return;
    const char *wanted = pdb_format(read->pool, "%s AND is_period = 1", pdb_rows_of(read->pool, stream));
    stream->periods = fetch(read, read->pool, wanted, NULL, PDB_SINGLES, "");
    stream->knows_periods = true;
}

void pdb_cluster_profile_measurements(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                      pdb_measurements *measurements) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    pdb_listed_rows rows = fetch(read, pool, pdb_format(pool, "id = %llu AND NOT gone", (unsigned long long)profile_id),
                                 NULL, PDB_SINGLES, "");
    PDB_EACH (row, rows) {
        pdb_find_overlaps(read, &(pdb_listed_rows){.items = row, .count = 1});
        PDB_PUSH(pool, *measurements, (*row)->measurement);
    }
}

bool pdb_cluster_profile(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile) {
    pdb_cluster_read *read = pdb_read_of(catalog->db);
    if (!single_with(read, id, 0))
        pdb_cluster_profile_measurements(catalog, id, catalog->pool, &(pdb_measurements){0});
    const pdb_listed *row = single_with(read, id, 0);
    if (!row)
        return false;
    *profile = row->details.profile;
    profile->id = id;
    profile->time_ns = row->measurement.time_ns;
    profile->last_time_ns = row->tally.last_ns;
    profile->service = row->measurement.series->service;
    profile->labels = row->measurement.series->labels;
    return true;
}

pdb_lives pdb_cluster_lives(pdb_catalog *catalog, int64_t period_id, int64_t metric_id, pdb_pool *pool) {
    const pdb_listed *row = single_with(pdb_read_of(catalog->db), period_id, metric_id);
    pdb_lives lives = {0};
    for (size_t at = 0; row && at < row->details.lives.count; at++) {
        pdb_life life = row->details.lives.items[at];
        life.metric_id = metric_id;
        PDB_PUSH(pool, lives, life);
    }
    return lives;
}
