/* Choosing the rollups that stand for a set of measurements. */
#include "store/tables.h"

static int compare_keys(pdb_rollup_key a, pdb_rollup_key b) {
    if (a.start_ns != b.start_ns)
        return PDB_ORDER(a.start_ns, b.start_ns);
    if (a.service_id != b.service_id)
        return PDB_ORDER(a.service_id, b.service_id);
    return a.metric_id != b.metric_id ? PDB_ORDER(a.metric_id, b.metric_id) : PDB_ORDER(a.labels_id, b.labels_id);
}

static int compare_steps(const void *left, const void *right, void *tier) {
    const pdb_plan_step *a = left, *b = right;
    return compare_keys(pdb_rollup_of(a->term.measurement, *(int *)tier),
                        pdb_rollup_of(b->term.measurement, *(int *)tier));
}

static bool is_in_rollup(const pdb_plan_step *step, const pdb_rollup *rollup) {
    return !step->rollup_id && !step->term.measurement->first &&
           step->term.measurement->vector_id <= rollup->last_vector_id;
}

/* Sets `*merged` to one step for all those that the rollup holds. False if the rollup also holds others, or if they
 * differ in part or multiplier. */
static bool merge_steps(const pdb_plan_step *run, size_t count, const pdb_rollup *rollup, pdb_plan_step *merged) {
    int64_t held = 0;
    uint64_t digest = 0;
    for (const pdb_plan_step *step = run; step < run + count; step++) {
        if (!is_in_rollup(step, rollup))
            continue;
        pdb_int128 multiplier = step->multiplier;
        if (rollup->decimals != step->term.measurement->decimals) {
            pdb_int128 finer = pdb_power_of_ten((int)rollup->decimals - step->term.measurement->decimals);
            if (rollup->decimals < step->term.measurement->decimals || multiplier % finer)
                return false;
            multiplier /= finer;
        }
        if (!held++)
            *merged = (pdb_plan_step){.term = step->term, .rollup_id = rollup->id, .multiplier = multiplier};
        if (step->term.part != merged->term.part || multiplier != merged->multiplier)
            return false;
        digest += pdb_vector_digest(step->term.measurement->vector_id);
    }
    return held && held == rollup->vector_count && digest == rollup->vectors_digest;
}

static void plan_tier(profdb *db, pdb_plan_steps *steps, int tier) {
    bool sorted = true;
    for (size_t at = 1; at < steps->count && sorted; at++)
        sorted = compare_steps(&steps->items[at - 1], &steps->items[at], &tier) <= 0;
    if (!sorted)
        pdb_sort(steps->items, steps->count, sizeof(pdb_plan_step), compare_steps, &tier);
    size_t kept = 0;
    for (size_t start = 0, end; start < steps->count; start = end) {
        pdb_rollup_key key = pdb_rollup_of(steps->items[start].term.measurement, tier);
        for (end = start + 1;
             end < steps->count && !compare_keys(key, pdb_rollup_of(steps->items[end].term.measurement, tier));)
            end++;
        pdb_rollup rollup = end - start > 1 ? pdb_load_rollup(db, key) : (pdb_rollup){0};
        pdb_plan_step merged;
        bool usable = rollup.has_sums && rollup.decimals <= PDB_MAX_DECIMALS &&
                      merge_steps(steps->items + start, end - start, &rollup, &merged);
        for (size_t at = start; at < end; at++)
            if (!usable || !is_in_rollup(&steps->items[at], &rollup))
                steps->items[kept++] = steps->items[at];
        if (usable)
            steps->items[kept++] = merged;
    }
    steps->count = kept;
}

void pdb_plan(profdb *db, pdb_plan_steps *steps) {
    for (int tier = PDB_TIERS - 1; tier >= 0; tier--)
        plan_tier(db, steps, tier);
}
