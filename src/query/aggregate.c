/* Where sums, means, latest values, rates and costs per unit of work are computed. Each is a sum of whole multiples of
 * the measurements' values, divided once at the end, so that one exact addition serves them all. */
#include "base/clock.h"
#include "query/instances.h"
#include <math.h>

/* Multipliers stay below this, which leaves room for any sum of 64-bit values. */
#define MAX_MULTIPLIER 0x1p52L

bool pdb_selection_counts_cores(const pdb_resolved_selection *resolved) {
    return resolved->selection.rate && resolved->metric && pdb_same(resolved->metric->type, "cpu") &&
           pdb_same(resolved->metric->unit, "nanoseconds");
}

/* What a measurement's values are multiplied by. */
typedef struct weight {
    pdb_int128 numerator, denominator;
} weight;

/* Each measurement's mean or rate, times the instances that it stands for. For --all-instances, those of a series
 * within an hour are pooled, so that jitter in their times adds no noise. Increases have no gaps, so all are. */
static weight *weigh_instances(pdb_pool *pool, pdb_resolved_selection *resolved) {
    size_t count = resolved->measurements.count;
    bool is_last = resolved->selection.aggregate == PROFDB_LAST;
    pdb_interner keys = {.pool = pool};
    uint32_t *pool_of = PDB_NEW(pool, uint32_t, count);
    weight *pooled = PDB_NEW(pool, weight, count), *weights = PDB_NEW(pool, weight, count);
    for (size_t at = 0; at < count; at++) {
        const pdb_measurement *each = &resolved->measurements.items[at];
        int64_t hour = each->series->temporality == PDB_CUMULATIVE ? 0 : pdb_floor_divide(each->time_ns, PDB_HOUR);
        int64_t key[] = {each->bucket, each->series->id, hour, is_last || each->is_period ? (int64_t)at : -1};
        weight *sum = &pooled[pool_of[at] = pdb_intern(&keys, key, sizeof key)];
        sum->numerator += resolved->presences.items[at].alive;
        sum->denominator += resolved->selection.rate ? each->duration_ns : each->weight;
        if (is_last && sum->numerator && each->weight > 1)
            pdb_selection_warn(resolved, "compacted_latest",
                               "a series' latest profile has been compacted, so its period's mean stands in for it");
    }
    for (size_t at = 0; at < count; at++) {
        weight own = pooled[pool_of[at]];
        own.denominator += !own.denominator; /* the bucket's value is unknown then */
        pdb_int128 common = pdb_gcd(own.numerator, own.denominator);
        weights[at] = (weight){own.numerator / common, own.denominator / common};
    }
    return weights;
}

/* Turns the weights into whole multipliers over a common denominator, which it returns: exactly where they stay small,
 * else to the precision of a double. */
static long double to_common_denominator(pdb_resolved_selection *resolved, const weight *weights) {
    long double largest = 0;
    pdb_int128 common = 1, shared = resolved->selection.all_instances ? 0 : 1;
    bool exact = true;
    for (const weight *each = weights; each < weights + resolved->measurements.count; each++) {
        largest = fmaxl(largest, (long double)each->numerator / (long double)each->denominator);
        shared = pdb_gcd(shared, each->numerator);
        exact =
            exact && !__builtin_mul_overflow(common, each->denominator / pdb_gcd(common, each->denominator), &common);
    }
    long double denominator = (long double)common / (long double)(shared ? shared : 1);
    if (largest && !(exact && largest * denominator <= MAX_MULTIPLIER))
        denominator = MAX_MULTIPLIER / largest;
    const weight *own = weights;
    PDB_EACH (measurement, resolved->measurements) {
        measurement->multiplier =
            (pdb_int128)roundl(denominator * (long double)own->numerator / (long double)own->denominator);
        own++;
    }
    return denominator;
}

typedef struct missing_fields {
    bool duration, work;
    bool start; /* of a cumulative series, which no --duration can give */
} missing_fields;

static void sum_buckets(pdb_pool *pool, pdb_resolved_selection *resolved) {
    missing_fields *lacking = PDB_NEW(pool, missing_fields, resolved->bucket_count), any = {0};
    pdb_int128 *durations = PDB_NEW(pool, pdb_int128, resolved->bucket_count); /* a double would depend on the order */
    PDB_EACH (measurement, resolved->measurements) {
        pdb_bucket *bucket = &resolved->buckets[measurement->bucket];
        if (!measurement->multiplier)
            continue;
        measurement->multiplier = pdb_multiply(measurement->multiplier, measurement->scale);
        if (measurement->decimals != resolved->decimals)
            measurement->multiplier =
                pdb_multiply(measurement->multiplier, pdb_power_of_ten(resolved->decimals - measurement->decimals));
        bucket->profiles += measurement->weight;
        durations[measurement->bucket] += measurement->duration_ns;
        bucket->work += measurement->work;
        bucket->unfiltered = pdb_add(bucket->unfiltered, pdb_multiply(measurement->multiplier, measurement->total));
        lacking[measurement->bucket].duration |= !measurement->duration_ns;
        *(measurement->first ? &any.start : &any.duration) |= !measurement->duration_ns;
        any.work |= lacking[measurement->bucket].work |= !(measurement->work > 0);
    }
    for (size_t at = 0; at < resolved->bucket_count; at++) {
        resolved->buckets[at].duration_ns = lacking[at].duration ? 0 : (double)durations[at];
        resolved->buckets[at].work *= !lacking[at].work;
    }
    if (resolved->selection.rate && any.duration)
        pdb_selection_warn(
            resolved, "no_duration",
            "some profiles have no duration, so their rate is unknown; give it with `profdb ingest --duration`");
    if (resolved->selection.rate && any.start)
        pdb_selection_warn(resolved, "no_duration",
                           "a cumulative series' first profile has no duration, so the rate is unknown; it takes a "
                           "second profile with the same labels");
    if (resolved->selection.per_work && any.work)
        pdb_selection_warn(
            resolved, "no_work",
            "some profiles have no work, so their cost per unit of it is unknown; give it with `profdb ingest --work`");
}

void pdb_selection_aggregate(pdb_resolved_selection *resolved, size_t bucket_count) {
    const profdb_selection *selection = &resolved->selection;
    pdb_pool *pool = pdb_pool_new(resolved->pool);
    resolved->buckets = PDB_NEW(resolved->pool, pdb_bucket, bucket_count);
    resolved->bucket_count = bucket_count;
    PDB_EACH (measurement, resolved->measurements)
        measurement->multiplier = 1;
    bool is_rate = selection->rate || selection->per_work, is_last = selection->aggregate == PROFDB_LAST;
    long double denominator = 1;
    if (pdb_selection_adds_instances(selection) && !resolved->counted_by_step)
        pdb_count_instances(resolved, 0);
    if (selection->all_instances || (is_last && !is_rate))
        denominator = to_common_denominator(resolved, weigh_instances(pool, resolved));
    for (size_t at = 0; pdb_selection_adds_instances(selection) && at < resolved->measurements.count; at++) {
        pdb_measurement *measurement = &resolved->measurements.items[at];
        if (selection->all_instances)
            resolved->buckets[measurement->bucket].divisor = (long double)resolved->presences.items[at].observed;
        else if (is_rate)
            measurement->multiplier = resolved->presences.items[at].alive > 0;
    }
    sum_buckets(pool, resolved);
    for (pdb_bucket *bucket = resolved->buckets; bucket < resolved->buckets + bucket_count; bucket++) {
        long double measure = selection->per_work ? bucket->work
                              : selection->rate   ? bucket->duration_ns
                                                  : bucket->profiles;
        if (selection->all_instances)
            bucket->divisor *= measure > 0 ? denominator : 0;
        else
            bucket->divisor = is_rate || selection->aggregate == PROFDB_MEAN ? measure : denominator;
        if (selection->rate && !pdb_selection_counts_cores(resolved))
            bucket->divisor /= PDB_SECOND;
    }
    pdb_pool_free(pool);
}

pdb_cell pdb_selection_value(const pdb_resolved_selection *resolved, size_t bucket, pdb_int128 sum) {
    long double divisor = resolved->buckets[bucket].divisor;
    if (divisor == 1)
        return pdb_exact(sum, resolved->decimals);
    return divisor > 0
               ? pdb_real((double)((long double)sum / (divisor * (long double)pdb_power_of_ten(resolved->decimals))))
               : PDB_NULL;
}

long double pdb_comparable_sum(const pdb_resolved_selection *resolved, size_t bucket, pdb_int128 sum) {
    return resolved->selection.all_instances ? pdb_cell_real(pdb_selection_value(resolved, bucket, sum))
                                             : (long double)sum;
}
