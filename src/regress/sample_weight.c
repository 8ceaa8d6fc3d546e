/* What one sample is worth, which sets the least noise that a history can have. */
#include "base/clock.h"
#include "regress/candidates.h"
#include "regress/statistics.h"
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

/* The store sums a profile's values by path and line only if it has a summary. Summing them here makes both cases
 * equal. */
typedef struct probe {
    pdb_pool *pool;
    size_t first;
    pdb_map positions[PROBED_POINTS]; /* in `sums`, by node and line */
    PDB_ARRAY(pdb_int128) sums;
    double unit;
} probe;

static void collect(void *context, size_t point, const pdb_resolved_samples *samples, double unit) {
    probe *seen = context;
    seen->unit = unit;
    pdb_map *positions = &seen->positions[point - seen->first];
    positions->pool = seen->pool;
    for (const pdb_resolved_sample *each = samples->items; each < samples->items + samples->count; each++) {
        size_t at = pdb_map_index(positions, pdb_pair(each->node, each->line), seen->sums.count);
        while (at >= seen->sums.count)
            PDB_PUSH(seen->pool, seen->sums, 0);
        seen->sums.items[at] = pdb_add(seen->sums.items[at], each->value);
    }
}

static pdb_sample_weight by_values(const pdb_sequence *history, pdb_pool *pool) {
    size_t end = history->points.count;
    size_t first = history->fixed_split ? history->bins.items[history->fixed_split].first : 0;
    probe seen = {.pool = pool, .first = end - first < PROBED_POINTS ? first : end - PROBED_POINTS};
    pdb_sequence_scan_points(history, seen.first, end, collect, &seen);
    PDB_ARRAY(double) values = {0};
    pdb_int128 common = 0;
    PDB_EACH (sum, seen.sums)
        if (*sum > 0) {
            common = pdb_gcd(common, *sum);
            PDB_PUSH(pool, values, (double)*sum * seen.unit);
        }
    if (!values.count)
        return (pdb_sample_weight){.size = 1};
    double divisor = (double)common * seen.unit;
    double small = pdb_nth_smallest(values.items, values.count, values.count / 10);
    bool enough = values.count >= ENOUGH_VALUES;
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
