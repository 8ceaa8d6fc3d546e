/* Where sums, means, latest values, rates and costs per unit of work are computed. Each is a sum of whole multiples of
 * the measurements' values, divided once at the end, so that one exact addition serves them all. */
#include "base/clock.h"
#include "query/resolved_selection.h"
#include <math.h>

/* Multipliers stay below this, which leaves room for any sum of 64-bit values. */
#define MAX_MULTIPLIER 0x1p52L

bool pdb_selection_counts_cores(const pdb_resolved_selection *resolved) {
    return resolved->selection.rate && resolved->metric && pdb_same(resolved->metric->type, "cpu") &&
           pdb_same(resolved->metric->unit, "nanoseconds");
}

/* What the measurement adds to the divisor of a mean or rate; 0 if that is unknown. */
static long double divisor_of(const pdb_resolved_selection *resolved, const pdb_measurement *measurement) {
    return resolved->selection.per_work ? measurement->work
           : resolved->selection.rate   ? measurement->duration_ns
                                        : measurement->weight;
}

static void keep_latest(pdb_pool *pool, pdb_resolved_selection *resolved) {
    pdb_map latest = {.pool = pool};
    for (uint32_t at = (uint32_t)resolved->measurements.count; at-- > 0;) {
        pdb_measurement *measurement = &resolved->measurements.items[at];
        uint64_t series = pdb_pair(measurement->bucket, (uint32_t)measurement->series->id);
        measurement->multiplier = pdb_map_add(&latest, series, at + 1) == at + 1;
        if (measurement->multiplier && measurement->weight > 1)
            pdb_selection_warn(resolved, "compacted_latest",
                               "a series' latest profile has been compacted, so its period's mean stands in for it");
    }
}

/* The start of the step within which the measurement's series is added to the others. */
static int64_t step_of(const pdb_resolved_selection *resolved, const pdb_measurement *measurement) {
    int64_t step = resolved->selection.step_ns ? resolved->selection.step_ns : PDB_HOUR;
    return resolved->selection.aggregate == PROFDB_LAST ? 0 : pdb_step_start(measurement->time_ns, step);
}

/* Adding series up assumes that they ran side by side, but versions mostly follow each other. */
static void warn_of_added_versions(pdb_pool *pool, pdb_resolved_selection *resolved) {
    pdb_interner keys = {.pool = pool};
    pdb_strings firsts = {0};
    PDB_EACH (measurement, resolved->measurements) {
        const char *version =
            measurement->multiplier ? pdb_label_value(pool, measurement->series->labels, "version") : NULL;
        if (!version)
            continue;
        int64_t key[] = {measurement->bucket, step_of(resolved, measurement), measurement->series->service->id};
        uint32_t position = pdb_intern(&keys, key, sizeof key);
        while (position >= firsts.count)
            PDB_PUSH(pool, firsts, version);
        if (pdb_same(firsts.items[position], version))
            continue;
        bool last = resolved->selection.aggregate == PROFDB_LAST;
        pdb_selection_warn(resolved, "mixed_versions",
                           "%s adds up versions of %s, so where one replaced another an instance counts twice; %s",
                           PDB_REWORD(last ? "--aggregate last" : "--all-instances"),
                           measurement->series->service->name,
                           PDB_REWORD(last ? "narrow the window, or choose one with --where"
                                           : "a shorter --step makes that matter less"));
        return;
    }
}

/* For --all-instances: gives each measurement the divisor of its series in its step, and each bucket its step count. */
static void find_instance_divisors(pdb_pool *pool, pdb_resolved_selection *resolved, long double *divisors) {
    pdb_interner steps = {.pool = pool}, instances = {.pool = pool};
    uint32_t *instance_of = PDB_NEW(pool, uint32_t, resolved->measurements.count);
    long double *sums = PDB_NEW(pool, long double, resolved->measurements.count);
    for (size_t at = 0; at < resolved->measurements.count; at++) {
        const pdb_measurement *measurement = &resolved->measurements.items[at];
        if (!measurement->multiplier)
            continue;
        int64_t key[] = {measurement->bucket, step_of(resolved, measurement), measurement->series->id};
        size_t known = steps.keys.count;
        resolved->buckets[measurement->bucket].divisor += pdb_intern(&steps, key, 2 * sizeof *key) == known;
        instance_of[at] = pdb_intern(&instances, key, sizeof key);
        sums[instance_of[at]] += divisor_of(resolved, measurement);
    }
    for (size_t at = 0; at < resolved->measurements.count; at++)
        divisors[at] = sums[instance_of[at]] > 0 ? sums[instance_of[at]] : 1;
}

/* Turns weights of 1/divisor into whole multipliers over a common denominator, which it returns: exactly where that
 * stays small, else to the precision of a double. */
static long double to_common_denominator(pdb_resolved_selection *resolved, const long double *divisors) {
    long double smallest = INFINITY;
    for (size_t at = 0; at < resolved->measurements.count; at++)
        smallest = resolved->measurements.items[at].multiplier && divisors[at] < smallest ? divisors[at] : smallest;
    pdb_int128 common = 1;
    bool exact = true;
    for (size_t at = 0; at < resolved->measurements.count && exact; at++) {
        pdb_int128 divisor = resolved->measurements.items[at].multiplier ? (pdb_int128)divisors[at] : 1;
        exact = !__builtin_mul_overflow(common, divisor / pdb_gcd(common, divisor), &common) &&
                (long double)common / smallest <= MAX_MULTIPLIER;
    }
    long double denominator = exact ? (long double)common : smallest * MAX_MULTIPLIER;
    for (size_t at = 0; at < resolved->measurements.count; at++)
        resolved->measurements.items[at].multiplier *= (pdb_int128)roundl(denominator / divisors[at]);
    return denominator;
}

typedef struct missing_fields {
    bool duration, work;
    bool start; /* of a cumulative series, which no --duration can give */
} missing_fields;

static void sum_buckets(pdb_pool *pool, pdb_resolved_selection *resolved) {
    missing_fields *lacking = PDB_NEW(pool, missing_fields, resolved->bucket_count), any = {0};
    PDB_EACH (measurement, resolved->measurements) {
        pdb_bucket *bucket = &resolved->buckets[measurement->bucket];
        if (!measurement->multiplier)
            continue;
        measurement->multiplier = pdb_multiply(measurement->multiplier, measurement->scale);
        if (measurement->decimals != resolved->decimals)
            measurement->multiplier =
                pdb_multiply(measurement->multiplier, pdb_power_of_ten(resolved->decimals - measurement->decimals));
        bucket->profiles += measurement->weight;
        bucket->duration_ns += (double)measurement->duration_ns;
        bucket->work += measurement->work;
        bucket->unfiltered = pdb_add(bucket->unfiltered, pdb_multiply(measurement->multiplier, measurement->total));
        lacking[measurement->bucket].duration |= !measurement->duration_ns;
        *(measurement->first ? &any.start : &any.duration) |= !measurement->duration_ns;
        any.work |= lacking[measurement->bucket].work |= !(measurement->work > 0);
    }
    for (size_t at = 0; at < resolved->bucket_count; at++) {
        resolved->buckets[at].duration_ns *= !lacking[at].duration;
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

void pdb_selection_divide(pdb_resolved_selection *resolved, size_t bucket_count) {
    const profdb_selection *selection = &resolved->selection;
    pdb_pool *pool = pdb_pool_new(resolved->pool);
    resolved->buckets = PDB_NEW(resolved->pool, pdb_bucket, bucket_count);
    resolved->bucket_count = bucket_count;
    PDB_EACH (measurement, resolved->measurements)
        measurement->multiplier = 1;
    bool is_rate = selection->rate || selection->per_work, is_last = selection->aggregate == PROFDB_LAST;
    if (is_last)
        keep_latest(pool, resolved);
    long double denominator = 1;
    if (selection->all_instances || (is_last && !is_rate)) {
        warn_of_added_versions(pool, resolved);
        long double *divisors = PDB_NEW(pool, long double, resolved->measurements.count);
        for (size_t at = 0; at < resolved->measurements.count; at++)
            divisors[at] = resolved->measurements.items[at].weight;
        if (selection->all_instances)
            find_instance_divisors(pool, resolved, divisors);
        denominator = to_common_denominator(resolved, divisors);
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
