#include "regress/sequence.h"
#include "base/clock.h"
#include "query/sides.h"
#include "query/tallies.h"
#include "regress/thresholds.h"
#include <math.h>

enum {
    CHUNKS = 64,   /* bins of a history that is not cut into days */
    MIN_DAYS = 14, /* with fewer, whole days are too few to show their own spread */
    MIN_UNITS = 6, /* with fewer times or ranks than this, the profiles within each are bins of their own */
};

static int rank_order(const void *a, const void *b, void *ranking) {
    const pdb_measurement *x = ((const pdb_point *)a)->measurement;
    const pdb_measurement *y = ((const pdb_point *)b)->measurement;
    int order = PDB_ORDER(pdb_rank_of(ranking, x), pdb_rank_of(ranking, y));
    return order ? order : pdb_profile_order(x, y);
}

int64_t pdb_sequence_span(const pdb_sequence *history, size_t first, size_t end) {
    return pdb_point_time(history, end - 1) - pdb_point_time(history, first);
}

double pdb_measurement_total(const pdb_measurement *measurement) {
    return (double)measurement->total * (double)measurement->scale / (double)pdb_power_of_ten(measurement->decimals);
}

/* A version's profiles so far, and when its last is. */
typedef struct version_span {
    uint32_t release;
    double first_ns, last_ns, profiles;
} version_span;

/* A version that outlasts the one that followed it has been rolled back to, which makes it a new release. This is
 * simpler than query/deploys.c: it must give every profile a release, and it also orders histories by rank. */
static void number_releases(pdb_sequence *history) {
    pdb_interner names = {.pool = history->pool};
    PDB_ARRAY(version_span) spans = {0};
    PDB_EACH (point, history->points) {
        double time_ns = (double)point->measurement->time_ns;
        point->release = pdb_intern_text(&names, point->version ? point->version : "");
        while (point->release >= spans.count)
            PDB_PUSH(history->pool, spans, (version_span){.first_ns = time_ns});
        spans.items[point->release].last_ns = time_ns;
        spans.items[point->release].profiles++;
    }
    const version_span *newest = NULL;
    uint32_t releases = 0;
    PDB_EACH (point, history->points) {
        version_span *span = &spans.items[point->release];
        double gap = newest ? (newest->last_ns - newest->first_ns) / newest->profiles : 0;
        bool rolled_back = history->by_time && newest && span != newest &&
                           (double)point->measurement->time_ns > newest->last_ns + PDB_SILENT_GAPS * gap;
        if (point->version && (!span->release || rolled_back)) {
            point->deploy = point != history->points.items;
            span->release = ++releases;
            newest = span;
        }
        point->release = point->version ? span->release : releases;
    }
}

static int release_order(const void *a, const void *b) {
    const pdb_point *x = a, *y = b;
    return x->release != y->release ? PDB_ORDER(x->release, y->release)
                                    : pdb_profile_order(x->measurement, y->measurement);
}

bool pdb_point_starts_unit(const pdb_sequence *history, size_t point) {
    const pdb_point *at = &history->points.items[point];
    return history->by_time ? at->measurement->time_ns != at[-1].measurement->time_ns
                            : !pdb_same(at->rank, at[-1].rank);
}

static bool starts_step(const pdb_sequence *history, size_t point, int64_t step_ns) {
    return pdb_step_start(pdb_point_time(history, point), step_ns) !=
           pdb_step_start(pdb_point_time(history, point - 1), step_ns);
}

void pdb_sequence_add_bin(pdb_sequence *history, size_t first, size_t end) {
    pdb_bin bin = {.first = first, .end = end};
    bin.may_start = history->by_time || (first && pdb_point_starts_unit(history, first));
    for (size_t point = first; point < end; point++) {
        const pdb_measurement *measurement = history->points.items[point].measurement;
        bin.profiles += (double)measurement->weight;
        bin.seconds += (double)measurement->duration_ns / PDB_SECOND;
        bin.work += measurement->work;
        bin.position += history->by_time ? (double)(measurement->time_ns - pdb_point_time(history, 0)) : (double)point;
        history->has_seconds &= measurement->duration_ns > 0;
        history->has_work &= measurement->work > 0;
    }
    bin.position /= (double)(end - first);
    PDB_PUSH(history->pool, history->bins, bin);
}

static size_t count_steps(const pdb_sequence *history, size_t first, size_t end, int64_t step_ns) {
    size_t steps = 1;
    for (size_t point = first + 1; point < end; point++)
        steps += starts_step(history, point, step_ns);
    return steps;
}

/* Whole days cancel the daily cycle, and the warehouse has their sums ready. A part of a day would not cancel it, so
 * at either end it joins its neighbour. */
static void bin_by_days(pdb_sequence *history, size_t first, size_t end, size_t max_bins) {
    int64_t step_ns = PDB_DAY;
    while (count_steps(history, first, end, step_ns) > max_bins && step_ns < INT64_MAX / 2)
        step_ns = step_ns == 2 * PDB_DAY ? 7 * PDB_DAY : 2 * step_ns;
    size_t half = (end - first) / count_steps(history, first, end, step_ns) / 2;
    size_t start = first, limit = history->bins.count + max_bins;
    for (size_t point = first + 1; point < end; point++) {
        bool sliver = (point - first < half && pdb_sequence_span(history, first, point) < step_ns / 2) ||
                      (end - point < half && pdb_sequence_span(history, point, end) < step_ns / 2);
        if (starts_step(history, point, step_ns) && !sliver && history->bins.count + 1 < limit) {
            pdb_sequence_add_bin(history, start, point);
            start = point;
        }
    }
    pdb_sequence_add_bin(history, start, end);
}

/* Profiles of one time or rank share their noise, so they stay together where that leaves enough bins. */
static void bin_by_count(pdb_sequence *history, size_t first, size_t end) {
    size_t units = 1;
    for (size_t point = first + 1; point < end; point++)
        units += pdb_point_starts_unit(history, point);
    bool whole_units = units >= MIN_UNITS;
    size_t size = (whole_units ? units : end - first) / (CHUNKS + 1) + 1;
    bool by_days = history->by_time && pdb_sequence_span(history, first, end) > PDB_DAY &&
                   count_steps(history, first, end, PDB_DAY) < MIN_DAYS;
    size_t start = first;
    size_t held = 1;
    for (size_t point = first + 1; point < end; point++) {
        bool boundary = pdb_point_starts_unit(history, point);
        if (whole_units && !boundary)
            continue;
        if (held++ >= size || (boundary && !whole_units) || (by_days && starts_step(history, point, PDB_DAY))) {
            pdb_sequence_add_bin(history, start, point);
            start = point;
            held = 1;
        }
    }
    pdb_sequence_add_bin(history, start, end);
}

static void add_bins(pdb_sequence *history, size_t first, size_t max_bins) {
    size_t end = history->points.count;
    if (history->by_time && end - first > CHUNKS && count_steps(history, first, end, PDB_DAY) >= MIN_DAYS &&
        pdb_sequence_span(history, first, end) >= (MIN_DAYS - 2) * PDB_DAY)
        bin_by_days(history, first, end, max_bins);
    else if (end > first)
        bin_by_count(history, first, end);
}

static pdb_sequence *empty_history(pdb_pool *pool, const pdb_merge *merge, bool by_time) {
    pdb_sequence *history = PDB_NEW(pool, pdb_sequence, 1);
    *history = (pdb_sequence){.pool = pool, .merge = merge, .resolved = merge->selections[0], .by_time = by_time};
    history->has_seconds = history->has_work = true;
    return history;
}

pdb_sequence *pdb_sequence_new(pdb_pool *pool, const pdb_merge *merge, const pdb_measurement *const *measurements,
                               size_t count, const char *version_label, pdb_ranking *ranking) {
    pdb_sequence *history = empty_history(pool, merge, !ranking);
    for (size_t i = 0; i < count; i++) {
        const pdb_label_set *labels = measurements[i]->series->labels;
        pdb_point point = {measurements[i], pdb_label_value(pool, labels, version_label),
                           ranking ? ranking->values.items[pdb_rank_of(ranking, measurements[i])] : NULL};
        PDB_PUSH(pool, history->points, point);
    }
    if (ranking)
        pdb_sort_with(history->points.items, count, sizeof(pdb_point), rank_order, ranking);
    number_releases(history);
    if (!ranking)
        pdb_sort(history->points.items, count, sizeof(pdb_point), release_order);
    add_bins(history, 0, PDB_MAX_BINS);
    for (size_t point = PDB_MIN_BINS; history->bins.count > 1 && point < history->bins.items[1].end; point++)
        history->early_deploy |= history->by_time && history->points.items[point].deploy;
    return history;
}

static void add_side(pdb_sequence *history, const pdb_resolved_selection *resolved) {
    size_t first = history->points.count;
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->multiplier)
            PDB_PUSH(history->pool, history->points, (pdb_point){measurement});
    add_bins(history, first, PDB_MAX_BINS / 2);
}

pdb_sequence *pdb_sequence_of_sides(pdb_pool *pool, const pdb_merge *merge) {
    pdb_sequence *history = empty_history(pool, merge, true);
    history->base = merge->selections[PDB_BASE];
    add_side(history, history->base);
    history->fixed_split = history->bins.count;
    add_side(history, merge->selections[PDB_TARGET]);
    return history;
}

typedef struct scan_target {
    pdb_sequence_visitor *visit;
    void *context;
    size_t first;
    double unit;
} scan_target;

static void forward_samples(void *context, const pdb_resolved_samples *samples) {
    const scan_target *to = context;
    to->visit(to->context, to->first + samples->bucket, samples, to->unit);
}

/* Scans `count` bins of one side, or as many points if `bins` is NULL. */
static void scan(const pdb_sequence *history, const pdb_resolved_selection *resolved, const pdb_bin *bins, size_t count,
                 scan_target to) {
    if (!count)
        return;
    pdb_pool *pool = pdb_pool_new(history->pool);
    pdb_resolved_selection part = *resolved;
    part.pool = pool;
    part.measurements = (pdb_measurements){0};
    part.warnings = (pdb_warnings){0};
    part.buckets = NULL;
    part.selection.aggregate = PROFDB_SUM;
    part.selection.rate = part.selection.per_work = part.selection.all_instances = false;
    for (size_t bucket = 0; bucket < count; bucket++) {
        pdb_bin bin =
            bins ? bins[to.first + bucket] : (pdb_bin){.first = to.first + bucket, .end = to.first + bucket + 1};
        for (size_t point = bin.first; point < bin.end; point++) {
            pdb_measurement measurement = *history->points.items[point].measurement;
            measurement.bucket = (uint32_t)bucket;
            PDB_PUSH(pool, part.measurements, measurement);
        }
    }
    pdb_sort_measurements(&part.measurements);
    pdb_selection_aggregate(&part, count);
    to.unit = pow(10, -part.decimals);
    pdb_merge_scan(history->merge, &part, NULL, forward_samples, &to);
    pdb_pool_free(pool);
}

void pdb_sequence_scan_bins(const pdb_sequence *history, pdb_sequence_visitor *visit, void *context) {
    size_t split = history->fixed_split;
    scan(history, history->base, history->bins.items, split, (scan_target){visit, context, 0});
    scan(history, history->resolved, history->bins.items, history->bins.count - split,
         (scan_target){visit, context, split});
}

void pdb_sequence_scan_points(const pdb_sequence *history, size_t first, size_t end, pdb_sequence_visitor *visit,
                              void *context) {
    scan(history, history->resolved, NULL, end - first, (scan_target){visit, context, first});
}
