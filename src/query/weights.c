/* Sums, means, latest values and rates. Each is a sum of whole multiples of the members' values, divided once at the
 * end, so that one exact addition serves them all. */
#include "base/clock.h"
#include "query/resolved_selection.h"
#include <math.h>

/* Multipliers stay below this, which leaves room for any sum of 64-bit values. */
#define LARGEST_MULTIPLIER 0x1p52L

bool pdb_scope_counts_cores(const pdb_scope *scope) {
    return scope->selection.rate && scope->metric && pdb_same(scope->metric->type, "cpu") &&
           pdb_same(scope->metric->unit, "nanoseconds");
}

/* What the member adds to the divisor of a mean or rate; 0 if that is unknown. */
static long double measure_of(const pdb_scope *scope, const pdb_member *member) {
    return scope->selection.per_work ? member->work : scope->selection.rate ? member->duration_ns : member->weight;
}

static void keep_latest(pdb_pool *pool, pdb_scope *scope) {
    pdb_map latest = {.pool = pool};
    for (uint32_t at = (uint32_t)scope->members.count; at-- > 0;) {
        pdb_member *member = &scope->members.items[at];
        uint64_t series = pdb_pair(member->slot, (uint32_t)member->series->id);
        member->multiplier = pdb_map_add(&latest, series, at + 1) == at + 1;
        if (member->multiplier && member->weight > 1)
            pdb_scope_warn(scope, "a series' latest profile has been compacted, so its period's mean stands in for it");
    }
}

/* The start of the step within which the member's series is added to the others. */
static int64_t step_of(const pdb_scope *scope, const pdb_member *member) {
    int64_t step = scope->selection.step_ns ? scope->selection.step_ns : PDB_HOUR;
    return scope->selection.aggregate == PROFDB_LAST ? 0 : pdb_step_start(member->time_ns, step);
}

/* Adding series takes them to have run side by side, but versions mostly follow each other. */
static void warn_of_added_versions(pdb_pool *pool, pdb_scope *scope) {
    pdb_interner places = {.pool = pool};
    pdb_strings firsts = {0};
    PDB_EACH (member, scope->members) {
        const char *version = member->multiplier ? pdb_label_value(pool, member->series->labels, "version") : NULL;
        if (!version)
            continue;
        int64_t key[] = {member->slot, step_of(scope, member), member->series->service->id};
        uint32_t place = pdb_intern(&places, key, sizeof key);
        while (place >= firsts.count)
            PDB_PUSH(pool, firsts, version);
        if (pdb_same(firsts.items[place], version))
            continue;
        pdb_scope_warn(scope, "%s adds up versions of %s, so where one replaced another an instance counts twice; %s",
                       scope->selection.aggregate == PROFDB_LAST ? "--aggregate last" : "--all-instances",
                       member->series->service->name,
                       scope->selection.aggregate == PROFDB_LAST ? "narrow the window, or choose one with --where"
                                                                 : "a shorter --step makes that matter less");
        return;
    }
}

/* Gives each member the measure of its series in its step, and each slot the number of its steps. */
static void measure_instances(pdb_pool *pool, pdb_scope *scope, long double *parts) {
    pdb_interner steps = {.pool = pool}, instances = {.pool = pool};
    uint32_t *instance_of = PDB_NEW(pool, uint32_t, scope->members.count);
    long double *sums = PDB_NEW(pool, long double, scope->members.count);
    for (size_t at = 0; at < scope->members.count; at++) {
        const pdb_member *member = &scope->members.items[at];
        if (!member->multiplier)
            continue;
        int64_t key[] = {member->slot, step_of(scope, member), member->series->id};
        size_t known = steps.keys.count;
        scope->slots[member->slot].divisor += pdb_intern(&steps, key, 2 * sizeof *key) == known;
        instance_of[at] = pdb_intern(&instances, key, sizeof key);
        sums[instance_of[at]] += measure_of(scope, member);
    }
    for (size_t at = 0; at < scope->members.count; at++)
        parts[at] = sums[instance_of[at]] > 0 ? sums[instance_of[at]] : 1;
}

/* Turns weights of 1/part into whole multipliers over a common denominator: exactly where that stays small, else to
 * the precision of a double. */
static long double apply_parts(pdb_scope *scope, const long double *parts) {
    long double least = INFINITY;
    for (size_t at = 0; at < scope->members.count; at++)
        least = scope->members.items[at].multiplier && parts[at] < least ? parts[at] : least;
    pdb_wide common = 1;
    bool exact = true;
    for (size_t at = 0; at < scope->members.count && exact; at++) {
        pdb_wide part = scope->members.items[at].multiplier ? (pdb_wide)parts[at] : 1;
        exact = !__builtin_mul_overflow(common, part / pdb_gcd(common, part), &common) &&
                (long double)common / least <= LARGEST_MULTIPLIER;
    }
    long double denominator = exact ? (long double)common : least * LARGEST_MULTIPLIER;
    for (size_t at = 0; at < scope->members.count; at++)
        scope->members.items[at].multiplier *= (pdb_wide)roundl(denominator / parts[at]);
    return denominator;
}

typedef struct gaps {
    bool duration, work;
    bool start; /* of a cumulative series, which no --duration can give */
} gaps;

static void tally_slots(pdb_pool *pool, pdb_scope *scope) {
    gaps *lacking = PDB_NEW(pool, gaps, scope->slot_count), any = {0};
    PDB_EACH (member, scope->members) {
        pdb_slot *slot = &scope->slots[member->slot];
        if (!member->multiplier)
            continue;
        member->multiplier = pdb_multiply(member->multiplier, member->scale);
        if (member->decimals != scope->decimals)
            member->multiplier = pdb_multiply(member->multiplier, pdb_power_of_ten(scope->decimals - member->decimals));
        slot->profiles += member->weight;
        slot->duration_ns += (double)member->duration_ns;
        slot->work += member->work;
        slot->unfiltered = pdb_add(slot->unfiltered, pdb_multiply(member->multiplier, member->total));
        lacking[member->slot].duration |= !member->duration_ns;
        *(member->first ? &any.start : &any.duration) |= !member->duration_ns;
        any.work |= lacking[member->slot].work |= !(member->work > 0);
    }
    for (size_t at = 0; at < scope->slot_count; at++) {
        scope->slots[at].duration_ns *= !lacking[at].duration;
        scope->slots[at].work *= !lacking[at].work;
    }
    if (scope->selection.rate && any.duration)
        pdb_scope_warn(scope, "some profiles have no duration, so their rate is unknown; ingest them with --duration");
    if (scope->selection.rate && any.start)
        pdb_scope_warn(scope, "a cumulative series' first profile has no duration, so the rate is unknown; it takes a "
                              "second profile with the same labels");
    if (scope->selection.per_work && any.work)
        pdb_scope_warn(scope,
                       "some profiles have no work, so their cost per unit of it is unknown; ingest them with --work");
}

void pdb_scope_divide(pdb_scope *scope, size_t slot_count) {
    const profdb_selection *selection = &scope->selection;
    pdb_pool *pool = pdb_pool_new(scope->pool);
    scope->slots = PDB_NEW(scope->pool, pdb_slot, slot_count);
    scope->slot_count = slot_count;
    PDB_EACH (member, scope->members)
        member->multiplier = 1;
    bool is_rate = selection->rate || selection->per_work, is_last = selection->aggregate == PROFDB_LAST;
    if (is_last)
        keep_latest(pool, scope);
    long double denominator = 1;
    if (selection->all_instances || (is_last && !is_rate)) {
        warn_of_added_versions(pool, scope);
        long double *parts = PDB_NEW(pool, long double, scope->members.count);
        for (size_t at = 0; at < scope->members.count; at++)
            parts[at] = scope->members.items[at].weight;
        if (selection->all_instances)
            measure_instances(pool, scope, parts);
        denominator = apply_parts(scope, parts);
    }
    tally_slots(pool, scope);
    for (pdb_slot *slot = scope->slots; slot < scope->slots + slot_count; slot++) {
        long double measure = selection->per_work ? slot->work : selection->rate ? slot->duration_ns : slot->profiles;
        if (selection->all_instances)
            slot->divisor *= measure > 0 ? denominator : 0;
        else
            slot->divisor = is_rate || selection->aggregate == PROFDB_MEAN ? measure : denominator;
        if (selection->rate && !pdb_scope_counts_cores(scope))
            slot->divisor /= PDB_SECOND;
    }
    pdb_pool_free(pool);
}

pdb_cell pdb_scope_value(const pdb_scope *scope, size_t slot, pdb_wide sum) {
    long double divisor = scope->slots[slot].divisor;
    if (divisor == 1)
        return pdb_exact(sum, scope->decimals);
    return divisor > 0
               ? pdb_real((double)((long double)sum / (divisor * (long double)pdb_power_of_ten(scope->decimals))))
               : PDB_NULL;
}
