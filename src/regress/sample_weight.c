#include "regress/sample_weight.h"
#include "base/clock.h"
#include <math.h>

enum {
    PROBED_POINTS = 4,
    USUAL_HEAP_PERIOD = 512 * 1024,
    ENOUGH_VALUES = 100, /* for their least to be single samples, and their common divisor no accident */
};

/* The value of a sample by the profiler's own count of them, or 0. */
static double by_sample_count(const pdb_sequence *history, pdb_pool *pool, const pdb_measurement *measurement) {
    const pdb_series *series = measurement->series;
    PDB_EACH (stream, *pdb_catalog_service_metrics(history->resolved->catalog)) {
        const pdb_stored_metric *metric = stream->metric;
        if (stream->service->id != series->service->id || !pdb_same(metric->type, series->metric->type) ||
            !pdb_same(metric->sample, "samples") || !pdb_same(metric->unit, "count"))
            continue;
        pdb_measurements twins = {0};
        pdb_catalog_measurements(history->resolved->catalog, *stream, measurement->time_ns, measurement->time_ns, pool,
                                 &twins);
        PDB_EACH (twin, twins)
            if (twin->profile_id == measurement->profile_id && twin->total > 0)
                return pdb_measurement_total(measurement) / pdb_measurement_total(twin);
    }
    return 0;
}

/* perf samples instructions too, but then also gives the number of its samples. */
static bool counts_instructions(const pdb_sequence *history) {
    const pdb_stored_metric *own = history->resolved->metric;
    if (!pdb_same(own->sample, "instructions") || !pdb_same(own->unit, "count"))
        return false;
    int64_t service = history->points.items[0].measurement->series->service->id;
    PDB_EACH (stream, *pdb_catalog_service_metrics(history->resolved->catalog))
        if (stream->service->id == service && pdb_same(stream->metric->sample, "instructions_samples"))
            return false;
    return true;
}

typedef struct probe {
    pdb_pool *pool;
    PDB_ARRAY(double) values;
    pdb_int128 divisor;
    double unit;
} probe;

static void collect(void *context, size_t point, const pdb_resolved_samples *samples, double unit) {
    (void)point;
    probe *seen = context;
    seen->unit = unit;
    for (size_t i = 0; i < samples->count; i++) {
        if (samples->items[i].value <= 0)
            continue;
        seen->divisor = pdb_gcd(seen->divisor, samples->items[i].value);
        PDB_PUSH(seen->pool, seen->values, (double)samples->items[i].value * unit);
    }
}

static int value_order(const void *a, const void *b, void *context) {
    (void)context;
    return PDB_ORDER(*(const double *)a, *(const double *)b);
}

static pdb_sample_weight by_values(const pdb_sequence *history, pdb_pool *pool) {
    probe seen = {.pool = pool, .unit = 1};
    size_t end = history->points.count;
    size_t first = history->fixed_split ? history->bins.items[history->fixed_split].first : 0;
    size_t probed = end - first < PROBED_POINTS ? end - first : PROBED_POINTS;
    pdb_sequence_scan_points(history, end - probed, end, collect, &seen);
    if (!seen.values.count)
        return (pdb_sample_weight){.size = 1};
    pdb_sort(seen.values.items, seen.values.count, sizeof(double), value_order, NULL);
    double divisor = (double)seen.divisor * seen.unit;
    double small = seen.values.items[seen.values.count / 10];
    bool enough = seen.values.count >= ENOUGH_VALUES;
    bool time = pdb_same(history->resolved->metric->unit, "nanoseconds");
    /* No sampler ticks this fast, or samples the heap this densely. */
    bool heap = pdb_same(history->resolved->metric->type, "heap") && pdb_same(history->resolved->metric->unit, "bytes");
    if (divisor < 1024 && heap && !enough)
        return (pdb_sample_weight){.size = fmin(small, USUAL_HEAP_PERIOD)};
    if (divisor < (time ? 1e4 : 1024))
        return enough ? (pdb_sample_weight){small, .known = true, .varies = true}
                      : (pdb_sample_weight){.size = divisor};
    /* A few round values share a divisor by accident, so trust none above the usual periods. */
    return (pdb_sample_weight){enough ? divisor : fmin(divisor, time ? PDB_SECOND / 100.0 : USUAL_HEAP_PERIOD),
                               .known = true};
}

pdb_sample_weight pdb_sample_weight_of(const pdb_sequence *history) {
    if (pdb_same(history->resolved->metric->unit, "count") && pdb_same(history->resolved->metric->sample, "samples"))
        return (pdb_sample_weight){1, .known = true};
    if (counts_instructions(history))
        return (pdb_sample_weight){1, .known = true, .exact = true};
    pdb_pool *pool = pdb_pool_new(history->pool);
    const pdb_measurement *largest = history->points.items[0].measurement;
    PDB_EACH (point, history->points)
        largest =
            pdb_measurement_total(point->measurement) > pdb_measurement_total(largest) ? point->measurement : largest;
    pdb_sample_weight sample_weight = {by_sample_count(history, pool, largest), .known = true};
    if (!(sample_weight.size > 0)) {
        sample_weight = by_values(history, pool);
        if (pdb_same(history->resolved->metric->unit, "count") && !sample_weight.varies)
            sample_weight = (pdb_sample_weight){1, .known = true};
    }
    pdb_pool_free(pool);
    return sample_weight;
}
