/* Choosing the rollups that stand for a set of measurements. */
#include "store/tallies.h"

/* Replaces a tally's step by the first of its parts, and appends the others. */
static void split_step(pdb_pool *pool, pdb_catalog *catalog, pdb_plan_steps *steps, size_t at) {
    pdb_plan_step step = steps->items[at];
    pdb_measurements parts = {0};
    pdb_catalog_split(catalog, step.term.measurement, pool, &parts);
    steps->items[at].term.measurement = parts.items;
    for (size_t part = 1; part < parts.count; part++) {
        step.term.measurement = &parts.items[part];
        PDB_PUSH(pool, *steps, step);
    }
}

static bool is_tally(const pdb_plan_step *step) {
    return !step->rollup_id && step->term.measurement->tally;
}

static bool outlasts_tier(const pdb_plan_step *step, int tier) {
    if (!is_tally(step))
        return false;
    pdb_measurement last = *step->term.measurement;
    last.time_ns = last.tally->last_ns;
    return pdb_rollup_of(&last, tier).start_ns != pdb_rollup_of(step->term.measurement, tier).start_ns;
}

static bool is_beyond_tier(const pdb_plan_step *step, int tier) {
    return step->rollup_id || (!tier && is_tally(step) && step->term.measurement->tally->label_ids.count > 1);
}

/* Of a tally, whether any of it is. */
static bool is_in_rollup(const pdb_plan_step *step, const pdb_rollup *rollup) {
    return !step->term.measurement->first && step->term.measurement->vector_id <= rollup->last_vector_id;
}

/* Sets `*merged` to one step for all those that the rollup holds. False if the rollup also holds others, or if they
 * differ in part or multiplier. */
static bool merge_steps(const pdb_plan_steps *run, const pdb_rollup *rollup, pdb_plan_step *merged) {
    int64_t held = 0;
    uint64_t digest = 0;
    PDB_EACH (step, *run) {
        if (!is_in_rollup(step, rollup))
            continue;
        pdb_int128 multiplier = step->multiplier;
        if (rollup->decimals != step->term.measurement->decimals) {
            pdb_int128 finer = pdb_power_of_ten((int)rollup->decimals - step->term.measurement->decimals);
            if (rollup->decimals < step->term.measurement->decimals || multiplier % finer)
                return false;
            multiplier /= finer;
        }
        if (!held)
            *merged = (pdb_plan_step){.term = step->term, .rollup_id = rollup->id, .multiplier = multiplier};
        if (step->term.part != merged->term.part || multiplier != merged->multiplier)
            return false;
        pdb_vector_set vectors = pdb_vectors_of(step->term.measurement);
        held += vectors.count;
        digest += vectors.digest;
    }
    return held && held == rollup->vector_count && digest == rollup->vectors_digest;
}

/* Takes steps that have one key in the tier, and appends to `planned` what becomes of them. */
static void plan_run(pdb_pool *pool, pdb_catalog *catalog, int tier, pdb_plan_steps *run, pdb_plan_steps *planned) {
    int64_t vectors = 0;
    PDB_EACH (step, *run) /* of the first part, since a rollup holds the oldest */
        if (step->term.part == run->items->term.part)
            vectors += step->term.measurement->tally ? step->term.measurement->weight : 1;
    pdb_rollup rollup = {0};
    if (vectors >= (tier < PDB_TIERS ? 2 : PDB_MIN_TALLIED))
        rollup = pdb_load_rollup(catalog->db, pdb_rollup_of(run->items->term.measurement, tier));
    bool usable = rollup.has_sums && rollup.decimals <= PDB_MAX_DECIMALS && rollup.vector_count <= vectors;
    /* A rollup lags behind, so it may hold only a part of a tally. */
    for (size_t at = 0; usable && at < run->count; at++)
        while (is_tally(&run->items[at]) && is_in_rollup(&run->items[at], &rollup) &&
               pdb_vectors_of(run->items[at].term.measurement).last_id > rollup.last_vector_id)
            split_step(pool, catalog, run, at);
    pdb_plan_step merged;
    usable = usable && merge_steps(run, &rollup, &merged);
    PDB_EACH (step, *run)
        if (!usable || !is_in_rollup(step, &rollup))
            PDB_PUSH(pool, *planned, *step);
    if (usable)
        PDB_PUSH(pool, *planned, merged);
}

static void plan_tier(pdb_pool *pool, pdb_catalog *catalog, pdb_plan_steps *steps, int tier) {
    for (size_t at = 0; at < steps->count; at++)
        while (outlasts_tier(&steps->items[at], tier))
            split_step(pool, catalog, steps, at);
    /* The steps of one key form a chain, in their order. */
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_interner keys = {.pool = scratch};
    uint32_t *next = PDB_NEW(scratch, uint32_t, steps->count);
    pdb_indexes firsts = {0}, lasts = {0};
    pdb_plan_steps planned = {0}, run = {0};
    PDB_RESERVE(pool, planned, steps->count);
    for (uint32_t at = 0; at < steps->count; at++) {
        if (is_beyond_tier(&steps->items[at], tier)) {
            PDB_PUSH(pool, planned, steps->items[at]);
            continue;
        }
        pdb_rollup_key key = pdb_rollup_of(steps->items[at].term.measurement, tier);
        uint32_t number = pdb_intern(&keys, &key, sizeof key);
        if (number < lasts.count) {
            lasts.items[number] = next[lasts.items[number]] = at;
        } else {
            PDB_PUSH(scratch, firsts, at);
            PDB_PUSH(scratch, lasts, at);
        }
    }
    PDB_EACH (first, firsts) {
        run.count = 0;
        for (uint32_t at = *first; at || !run.count; at = next[at])
            PDB_PUSH(pool, run, steps->items[at]);
        plan_run(pool, catalog, tier, &run, &planned);
    }
    pdb_pool_free(scratch);
    pdb_resize(pool, run.items, 0, 0);
    pdb_resize(pool, steps->items, 0, 0);
    *steps = planned;
}

void pdb_plan(pdb_pool *pool, pdb_catalog *catalog, pdb_plan_steps *steps) {
    for (int at = PDB_ALL_TIERS; at-- > 0;)
        plan_tier(pool, catalog, steps, pdb_shortest_tiers_first[at]);
    for (size_t at = 0; at < steps->count; at++)
        while (is_tally(&steps->items[at]))
            split_step(pool, catalog, steps, at);
}
