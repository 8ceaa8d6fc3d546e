/* Tallies: what all the measurements of a service's metric add up to in a minute, an hour, a day or sixteen days. They
 * spare a query from listing a million profiles. Each commit brings them up to date, and where one is absent a query
 * takes shorter ones, or the measurements themselves. */
#include "store/tallies.h"

#include "base/clock.h"
#include "store/writer.h"
#include <sys/param.h>

enum { MINUTES, HOURS, DAYS, SIXTEEN_DAYS, SPANS };
static const int64_t span_lengths[SPANS] = {PDB_MINUTE, PDB_HOUR, PDB_DAY, 16 * PDB_DAY};

/* The figures that a tally adds up, and those of which it keeps the least and the greatest. */
enum { COUNT, DEFAULTS, TOTAL, DURATIONS, DIGEST, SUMS };
enum { TIME, PROFILE, VECTOR, SERIES, TEMPORALITY, VECTOR_METRIC, SCALE, DECIMALS, DURATION, COMPACTION, RANGES };
enum { PROFILE_LABELS, SAMPLE_KEYS, LISTS };

typedef struct tally {
    pdb_tally shown;
    int span;
    pdb_int128 sums[SUMS];
    int64_t min[RANGES], max[RANGES];
    pdb_indexes lists[LISTS]; /* of label sets' ids */
} tally;

typedef struct interval {
    pdb_service_metric of;
    int span;
    int64_t first_ns, last_ns;
} interval;

static interval interval_at(pdb_service_metric of, int span, int64_t time_ns) {
    pdb_int128 start_ns = (pdb_int128)pdb_floor_divide(time_ns, span_lengths[span]) * span_lengths[span];
    return (interval){of, span, (int64_t)MAX(start_ns, INT64_MIN),
                      (int64_t)MIN(start_ns + span_lengths[span] - 1, INT64_MAX)};
}

static pdb_service_metric owner_of(const pdb_measurement *measurement) {
    return (pdb_service_metric){measurement->series->service, measurement->series->metric};
}

/* ---- Adding up ---- */

static void add_tally(pdb_pool *pool, tally *into, const tally *part) {
    for (int at = 0; at < RANGES; at++) {
        into->min[at] = into->sums[COUNT] ? MIN(into->min[at], part->min[at]) : part->min[at];
        into->max[at] = into->sums[COUNT] ? MAX(into->max[at], part->max[at]) : part->max[at];
    }
    for (int at = 0; at < SUMS; at++)
        into->sums[at] = pdb_add(into->sums[at], part->sums[at]);
    for (int list = 0; list < LISTS; list++)
        PDB_EACH (id, part->lists[list])
            PDB_PUSH(pool, into->lists[list], *id);
}

static void add_measurement(pdb_pool *pool, tally *into, const pdb_measurement *own) {
    if (own->tally) {
        add_tally(pool, into, (const tally *)own->tally);
        return;
    }
    uint32_t labels = (uint32_t)own->series->labels->id, keys = (uint32_t)own->sample_keys->id;
    /* `unmeasured` itself may change without notice; see pdb_pin_next_increase. */
    bool may_be_unmeasured = own->series->temporality == PDB_CUMULATIVE && !own->first && !own->duration_ns;
    tally single = {.sums = {[COUNT] = 1,
                             [DEFAULTS] = own->is_default,
                             [TOTAL] = own->total,
                             [DURATIONS] = own->duration_ns,
                             [DIGEST] = pdb_vector_digest(own->vector_id)},
                    .min = {[TIME] = own->time_ns,
                            [PROFILE] = own->profile_id,
                            [VECTOR] = own->vector_id,
                            [SERIES] = own->series->id,
                            [TEMPORALITY] = own->series->temporality,
                            [VECTOR_METRIC] = own->vector_metric_id,
                            [SCALE] = own->scale,
                            [DECIMALS] = own->decimals,
                            [DURATION] = own->duration_ns,
                            [COMPACTION] = own->is_period || may_be_unmeasured},
                    .lists = {{.items = &labels, .count = 1}, {.items = &keys, .count = 1}}};
    memcpy(single.max, single.min, sizeof single.min);
    add_tally(pool, into, &single);
}

/* ---- The packed form: entries, whose node says what they hold and whose line says which one ---- */

enum { SUM_NODE = LISTS, MIN_NODE, MAX_NODE };

/* Also sorts the tally's lists, and drops their repeats. */
static pdb_slice packed(pdb_pool *pool, tally *own) {
    pdb_entries entries = {0};
    for (uint32_t list = 0; list < LISTS; own->lists[list++] = (pdb_indexes){0})
        PDB_EACH (id, own->lists[list])
            PDB_PUSH(pool, entries, (pdb_entry){.node = list, .line = *id});
    pdb_entries_combine(pool, &entries);
    PDB_EACH (entry, entries) {
        entry->value = 1;
        PDB_PUSH(pool, own->lists[entry->node], entry->line);
    }
    for (uint32_t at = 0; at < SUMS; at++)
        PDB_PUSH(pool, entries, (pdb_entry){.node = SUM_NODE, .line = at, .value = own->sums[at]});
    for (uint32_t at = 0; at < RANGES; at++)
        PDB_PUSH(pool, entries, (pdb_entry){.node = MIN_NODE, .line = at, .value = own->min[at]});
    for (uint32_t at = 0; at < RANGES; at++)
        PDB_PUSH(pool, entries, (pdb_entry){.node = MAX_NODE, .line = at, .value = own->max[at]});
    pdb_buffer bytes = pdb_buffer_new(pool);
    pdb_entries_pack(&bytes, &entries, PDB_PATHS);
    return pdb_buffer_slice(&bytes);
}

/* Empty if the tally keeps none. Each new set has them all written again, so there is a bound on the sets. */
static pdb_slice label_values_of(pdb_catalog *catalog, pdb_pool *pool, int span, const tally *own) {
    enum { MAX_SETS = 4096 };
    bool keeps = span == SIXTEEN_DAYS && own->lists[PROFILE_LABELS].count <= MAX_SETS;
    return keeps ? pdb_pack_label_values(catalog, pool, own->lists[PROFILE_LABELS]) : pdb_slice_of("");
}

typedef struct unpacking {
    pdb_pool *pool;
    tally *into;
} unpacking;

static void take_entries(void *context, const pdb_entry *entries, size_t count) {
    const unpacking *self = context;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++)
        if (entry->node < LISTS)
            PDB_PUSH(self->pool, self->into->lists[entry->node], entry->line);
        else if (entry->node == SUM_NODE && entry->line < SUMS)
            self->into->sums[entry->line] = entry->value;
        else if (entry->line < RANGES)
            (entry->node == MIN_NODE ? self->into->min : self->into->max)[entry->line] = (int64_t)entry->value;
}

static tally *unpacked(pdb_pool *pool, interval place, pdb_slice bytes) {
    tally *own = PDB_NEW(pool, tally, 1);
    own->span = place.span;
    pdb_entries_unpack(bytes, PDB_PATHS, 1, take_entries, &(unpacking){pool, own});
    if (own->sums[COUNT] < 1 || own->min[TIME] < place.first_ns || own->max[TIME] > place.last_ns ||
        own->min[TIME] > own->max[TIME] || own->min[SCALE] < 1 || (uint64_t)own->min[DECIMALS] > PDB_MAX_DECIMALS)
        pdb_fail_damaged("a tally is broken");
    return own;
}

/* ---- Reading ---- */

static bool is_uniform(const tally *own, int range) {
    return own->min[range] == own->max[range];
}

static bool serves(const tally *own, pdb_tally_use use) {
    if (use == PDB_TALLIES_OF_ANY_KIND)
        return true;
    if (own->max[COMPACTION] || !is_uniform(own, TEMPORALITY))
        return false;
    return use == PDB_TALLIES_TO_LIST ||
           (own->min[TEMPORALITY] != PDB_CUMULATIVE && is_uniform(own, VECTOR_METRIC) && is_uniform(own, SCALE) &&
            is_uniform(own, DECIMALS) && pdb_fits_int64(own->sums[TOTAL]) && pdb_fits_int64(own->sums[DURATIONS]));
}

static const pdb_label_set *joined_keys(pdb_catalog *catalog, pdb_pool *pool, const pdb_indexes *ids) {
    if (ids->count < 2)
        return pdb_catalog_labels(catalog, ids->count ? ids->items[0] : 0);
    pdb_label_set *joined = PDB_NEW(pool, pdb_label_set, 1);
    *joined = (pdb_label_set){.id = --catalog->last_synthetic_id, .json = ""};
    pdb_interner keys = {.pool = pool};
    PDB_EACH (id, *ids)
        PDB_EACH (label, pdb_catalog_labels(catalog, *id)->labels)
            if (pdb_intern_text(&keys, label->key) == joined->labels.count)
                PDB_PUSH(pool, joined->labels, *label);
    PDB_SORT(joined->labels, pdb_compare_label_keys);
    return joined;
}

static pdb_measurement as_measurement(pdb_catalog *catalog, pdb_pool *pool, tally *own) {
    own->shown = (pdb_tally){.last_ns = own->max[TIME],
                             .defaults = (int64_t)own->sums[DEFAULTS],
                             .label_ids = own->lists[PROFILE_LABELS],
                             .label_values_id = own->shown.label_values_id};
    return (pdb_measurement){.series = pdb_catalog_series(catalog, own->min[SERIES]),
                             .sample_keys = joined_keys(catalog, pool, &own->lists[SAMPLE_KEYS]),
                             .tally = &own->shown,
                             .profile_id = own->min[PROFILE],
                             .arrival = own->min[PROFILE],
                             .time_ns = own->min[TIME],
                             .duration_ns = own->min[DURATION] ? (int64_t)own->sums[DURATIONS] : 0,
                             .weight = (int64_t)own->sums[COUNT],
                             .vector_id = own->min[VECTOR],
                             .vector_metric_id = own->min[VECTOR_METRIC],
                             .total = (int64_t)own->sums[TOTAL],
                             .scale = own->min[SCALE],
                             .decimals = (int)own->min[DECIMALS],
                             .is_default = own->sums[DEFAULTS] > 0};
}

/* Appends the tallies of `range.span` that lie within it, and covers what is between them with shorter ones. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static void list_range(pdb_catalog *catalog, interval range, pdb_tally_use use, pdb_pool *pool,
                       pdb_measurements *found) {
    if (range.span < MINUTES) {
        pdb_catalog_measurements(catalog, range.of, range.first_ns, range.last_ns, pool, found);
        return;
    }
    PDB_ARRAY(tally *) fitting = {0};
    sqlite3_stmt *row =
        pdb_sql(catalog->db,
                "SELECT start_ns, figures, iif(length(label_values), id, 0) FROM tally"
                " WHERE (service_id, metric_id, span) = (?, ?, ?) AND start_ns BETWEEN ? AND ? ORDER BY start_ns",
                "iiiii", range.of.service->id, range.of.metric->id, (int64_t)range.span,
                interval_at(range.of, range.span, range.first_ns).first_ns, range.last_ns);
    while (pdb_step(row)) {
        tally *own =
            unpacked(pool, interval_at(range.of, range.span, pdb_column_int(row, 0)), pdb_column_bytes(row, 1));
        own->shown.label_values_id = pdb_column_int(row, 2);
        if (own->min[TIME] >= range.first_ns && own->max[TIME] <= range.last_ns && serves(own, use))
            PDB_PUSH(pool, fitting, own);
    }
    interval rest = {range.of, range.span - 1, range.first_ns, range.last_ns};
    PDB_EACH (each, fitting) {
        interval place = interval_at(range.of, range.span, (*each)->min[TIME]);
        if (place.first_ns > rest.first_ns)
            list_range(catalog, (interval){rest.of, rest.span, rest.first_ns, place.first_ns - 1}, use, pool, found);
        pdb_measurement whole = as_measurement(catalog, pool, *each);
        if (whole.series->service != range.of.service || whole.series->metric != range.of.metric)
            pdb_fail_damaged("a tally is broken");
        PDB_PUSH(pool, *found, whole);
        if (place.last_ns >= rest.last_ns)
            return;
        rest.first_ns = place.last_ns + 1;
    }
    list_range(catalog, rest, use, pool, found);
}

void pdb_file_tallies(pdb_catalog *catalog, const pdb_service_metrics *of, int64_t first_ns, int64_t last_ns,
                      pdb_tally_use use, pdb_pool *pool, pdb_measurements *measurements) {
    PDB_EACH (pair, *of) {
        interval range = {.of = *pair,
                          .span = use == PDB_NO_TALLIES ? MINUTES - 1 : SIXTEEN_DAYS,
                          .first_ns = MAX(pair->first_ns, first_ns),
                          .last_ns = MIN(pair->last_ns, last_ns)};
        if (range.first_ns <= range.last_ns)
            list_range(catalog, range, use, pool, measurements);
    }
}

void pdb_file_split(pdb_catalog *catalog, const pdb_measurement *whole, pdb_pool *pool, pdb_measurements *parts) {
    size_t before = parts->count;
    int64_t weight = 0;
    interval range = {owner_of(whole), ((const tally *)whole->tally)->span - 1, whole->time_ns, whole->tally->last_ns};
    list_range(catalog, range, PDB_TALLIES_OF_ANY_KIND, pool, parts);
    for (size_t at = before; at < parts->count; at++) {
        parts->items[at].bucket = whole->bucket;
        parts->items[at].multiplier = whole->multiplier;
        weight += parts->items[at].weight;
    }
    if (weight != whole->weight)
        pdb_fail_damaged("a tally disagrees with its measurements");
    pdb_poll();
}

pdb_vector_set pdb_vectors_of(const pdb_measurement *measurement) {
    const tally *own = (const tally *)measurement->tally;
    if (!own)
        return (pdb_vector_set){1, measurement->vector_id, pdb_vector_digest(measurement->vector_id)};
    return (pdb_vector_set){measurement->weight, own->max[VECTOR], (uint64_t)own->sums[DIGEST]};
}

/* ---- Keeping them current ---- */

static sqlite3_stmt *interval_sql(profdb *db, const char *sql, interval place) {
    return pdb_sql(db, sql, "iiii", place.of.service->id, place.of.metric->id, (int64_t)place.span, place.first_ns);
}

#define OF_INTERVAL " FROM tally WHERE (service_id, metric_id, span, start_ns) = (?, ?, ?, ?)"

static bool needs_tally(profdb *db, interval place) {
    return pdb_run(pdb_sql(db,
                           "SELECT 1 FROM measurement WHERE service_id = ? AND metric_id = ?"
                           " AND time_ns BETWEEN ? AND ? LIMIT 1 OFFSET ?",
                           "iiiii", place.of.service->id, place.of.metric->id, place.first_ns, place.last_ns,
                           (int64_t)PDB_MIN_TALLIED - 1));
}

/* From the tallies of that span, and shorter ones. */
static tally *recount(pdb_catalog *catalog, pdb_pool *pool, interval place, int from_span) {
    tally *own = PDB_NEW(pool, tally, 1);
    pdb_measurements parts = {0};
    place.span = from_span;
    list_range(catalog, place, PDB_TALLIES_OF_ANY_KIND, pool, &parts);
    PDB_EACH (part, parts)
        add_measurement(pool, own, part);
    return own;
}

/* Profile ids only rise, so a profile is new to a tally if its id is above all of the tally's. */
static bool are_additions(const tally *own, const pdb_measurement *changed, size_t count) {
    for (size_t at = 0; at < count; at++)
        if (!changed[at].multiplier || changed[at].profile_id <= own->max[PROFILE] ||
            (at && changed[at].profile_id == changed[at - 1].profile_id))
            return false;
    return true;
}

/* Returns whether the interval had or has a tally. */
static bool update_interval(pdb_catalog *catalog, pdb_pool *pool, interval place, const pdb_measurement *changed,
                            size_t count) {
    profdb *db = catalog->db;
    sqlite3_stmt *row = interval_sql(db, "SELECT figures" OF_INTERVAL, place);
    tally *own = pdb_step(row) ? unpacked(pool, place, pdb_column_bytes(row, 0)) : NULL;
    sqlite3_reset(row);
    pdb_indexes had = {0};
    for (size_t at = 0; own && at < own->lists[PROFILE_LABELS].count; at++)
        PDB_PUSH(pool, had, own->lists[PROFILE_LABELS].items[at]);
    if (own && are_additions(own, changed, count)) {
        for (size_t at = 0; at < count; at++)
            add_measurement(pool, own, &changed[at]);
    } else if (needs_tally(db, place)) {
        own = recount(catalog, pool, place, place.span - 1);
    } else {
        if (own)
            pdb_run(interval_sql(db, "DELETE" OF_INTERVAL, place));
        return own;
    }
    pdb_slice figures = packed(pool, own);
    pdb_indexes has = own->lists[PROFILE_LABELS];
    bool same_sets =
        had.items && had.count == has.count && !memcmp(had.items, has.items, had.count * sizeof *had.items);
    pdb_run(
        pdb_sql(db,
                "INSERT INTO tally VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT (service_id, metric_id, span, start_ns)"
                " DO UPDATE SET figures = ?5, label_values = iif(?, label_values, ?6)",
                "iiiibbi", place.of.service->id, place.of.metric->id, (int64_t)place.span, place.first_ns, figures,
                same_sets ? pdb_slice_of("") : label_values_of(catalog, pool, place.span, own), (int64_t)same_sets));
    return true;
}

/* The changes are of one service and metric, in order of time. Longer tallies are made from shorter ones. */
static void update_intervals(pdb_catalog *catalog, const pdb_measurement *changed, size_t count) {
    static const int rollup_tiers[] = {[MINUTES] = PDB_MINUTE_TIER, [HOURS] = PDB_HOUR_TIER};
    for (int span = MINUTES; span < SPANS; span++) {
        for (size_t start = 0, end; start < count; start = end) {
            interval place = interval_at(owner_of(changed), span, changed[start].time_ns);
            const pdb_measurement *rolled_up = NULL;
            for (end = start; end < count && changed[end].time_ns <= place.last_ns; end++)
                rolled_up = pdb_is_rolled_up(&changed[end]) ? &changed[end] : rolled_up;
            pdb_pool *pool = pdb_scratch();
            if (update_interval(catalog, pool, place, changed + start, end - start) && span < DAYS && rolled_up)
                pdb_touch_short_rollup(catalog->db, pdb_rollup_of(rolled_up, rollup_tiers[span]));
            pdb_pool_free(pool);
        }
    }
}

void pdb_tallies_note(pdb_catalog *catalog, const pdb_measurement *measurement, bool adding) {
    PDB_PUSH(catalog->pool, catalog->changed, *measurement);
    catalog->changed.items[catalog->changed.count - 1].multiplier = adding;
}

static int compare_owners(const pdb_measurement *a, const pdb_measurement *b) {
    if (a->series->service != b->series->service)
        return PDB_ORDER(a->series->service->id, b->series->service->id);
    return PDB_ORDER(a->series->metric->id, b->series->metric->id);
}

static int compare_changes(const void *left, const void *right) {
    const pdb_measurement *a = left, *b = right;
    int order = compare_owners(a, b);
    return order                      ? order
           : a->time_ns != b->time_ns ? PDB_ORDER(a->time_ns, b->time_ns)
                                      : PDB_ORDER(a->profile_id, b->profile_id);
}

void pdb_tallies_update(pdb_catalog *catalog) {
    pdb_measurement *changed = catalog->changed.items;
    size_t count = catalog->changed.count;
    pdb_sort(changed, count, sizeof *changed, compare_changes);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && !compare_owners(&changed[start], &changed[end]);)
            end++;
        update_intervals(catalog, changed + start, end - start);
    }
    catalog->changed.count = 0;
}

void pdb_tallies_rebuild(pdb_catalog *catalog, int64_t service_id) {
    pdb_tallies_update(catalog);
    pdb_run(pdb_sql(catalog->db, "DELETE FROM tally WHERE service_id = ?", "i", service_id));
    PDB_EACH (of, *pdb_catalog_service_metrics(catalog)) {
        if (of->service->id != service_id)
            continue;
        pdb_pool *pool = pdb_scratch();
        pdb_measurements all = {0};
        pdb_catalog_measurements(catalog, *of, INT64_MIN, INT64_MAX, pool, &all);
        if (all.count)
            update_intervals(catalog, all.items, all.count);
        pdb_pool_free(pool);
    }
}

void pdb_migrate_tallies(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    pdb_catalog *catalog = writer->catalog;
    const pdb_service_metrics *all = pdb_catalog_service_metrics(catalog);
    PDB_EACH (of, *all)
        if (of == all->items || of->service != of[-1].service)
            pdb_tallies_rebuild(catalog, of->service->id);
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}

pdb_tally_audit pdb_audit_tallies(pdb_catalog *catalog, const pdb_measurements *all) {
    pdb_tally_audit audit = {0};
    for (int span = MINUTES; span < SPANS; span++)
        for (size_t start = 0, end; start < all->count; start = end) {
            interval place = interval_at(owner_of(all->items), span, all->items[start].time_ns);
            for (end = start + 1; end < all->count && all->items[end].time_ns <= place.last_ns;)
                end++;
            if (end - start < PDB_MIN_TALLIED)
                continue;
            sqlite3_stmt *row = interval_sql(catalog->db, "SELECT figures, label_values" OF_INTERVAL, place);
            if (!pdb_step(row)) {
                audit.absent++;
                continue;
            }
            pdb_pool *pool = pdb_scratch();
            tally own = {0};
            for (size_t at = start; at < end; at++)
                add_measurement(pool, &own, &all->items[at]);
            audit.right += pdb_slice_equals(packed(pool, &own), pdb_column_bytes(row, 0)) &&
                           pdb_slice_equals(label_values_of(catalog, pool, span, &own), pdb_column_bytes(row, 1));
            pdb_pool_free(pool);
        }
    return audit;
}
