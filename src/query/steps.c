#include "query/steps.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
#include "query/merge.h"
#include "query/tallies.h"

enum { DEFAULT_STEPS = 60 };

#define WEEK (7 * PDB_DAY)
static const int64_t round_steps[] = {
    PDB_SECOND,     5 * PDB_SECOND, 10 * PDB_SECOND, 30 * PDB_SECOND, PDB_MINUTE,
    2 * PDB_MINUTE, 5 * PDB_MINUTE, 10 * PDB_MINUTE, 15 * PDB_MINUTE, 30 * PDB_MINUTE,
    PDB_HOUR,       2 * PDB_HOUR,   3 * PDB_HOUR,    6 * PDB_HOUR,    12 * PDB_HOUR,
    PDB_DAY,        WEEK,           4 * WEEK,        13 * WEEK,       52 * WEEK,
};

static pdb_steps covering(const pdb_measurements *measurements, int64_t step_ns) {
    pdb_steps steps = {.step_ns = step_ns};
    if (measurements->count) {
        steps.start_ns = pdb_step_start(measurements->items[0].time_ns, step_ns);
        pdb_measurement last = {.time_ns = pdb_last_time_ns(measurements->items, measurements->count)};
        steps.count = pdb_step_of(steps, &last) + 1;
    }
    return steps;
}

/* Whether most gaps between profiles are more than a tenth longer than the step, which leaves room for jitter. */
static bool is_too_short(const pdb_measurements *measurements, int64_t step_ns) {
    size_t gaps = 0, longer = 0;
    for (size_t i = 1; i < measurements->count; i++) {
        uint64_t gap = (uint64_t)measurements->items[i].time_ns - (uint64_t)measurements->items[i - 1].time_ns;
        gaps += gap > 0;
        longer += gap > (uint64_t)(step_ns + step_ns / 10);
    }
    return longer * 2 > gaps;
}

/* From a compacted period's first profile to its last. */
static int64_t longest_period(pdb_resolved_selection *resolved) {
    int64_t longest = 0;
    pdb_stored_profile period;
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->compacted && pdb_catalog_profile(resolved->catalog, measurement->profile_id, &period) &&
            period.last_time_ns - period.time_ns > longest)
            longest = period.last_time_ns - period.time_ns;
    return longest;
}

static int64_t default_step(pdb_resolved_selection *resolved) {
    const pdb_measurements *measurements = &resolved->measurements;
    /* Only so many gaps can be longer than a step, so with twice as many times no step is too short. */
    pdb_split_tallies_by_times(resolved, 2 * DEFAULT_STEPS + 1);
    bool one_time =
        !measurements->count || measurements->items[0].time_ns == measurements->items[measurements->count - 1].time_ns;
    int64_t longest = longest_period(resolved);
    size_t i = 0;
    while (i + 1 < PDB_COUNT(round_steps) && (round_steps[i] <= longest || (one_time && round_steps[i] < PDB_HOUR) ||
                                              covering(measurements, round_steps[i]).count > DEFAULT_STEPS ||
                                              (round_steps[i] < PDB_DAY && is_too_short(measurements, round_steps[i]))))
        i++;
    return round_steps[i];
}

pdb_steps pdb_steps_of(pdb_resolved_selection *resolved, size_t limit) {
    int64_t step_ns = resolved->selection.step_ns ? resolved->selection.step_ns : default_step(resolved);
    pdb_steps steps = covering(&resolved->measurements, step_ns);
    if (steps.count > limit)
        pdb_fail(PROFDB_LIMIT, "--step %s gives %zu steps, and the limit is %zu: use a longer step or a shorter window",
                 pdb_duration_text(resolved->pool, step_ns), steps.count, limit);
    pdb_split_tallies_by_steps(resolved, step_ns);
    pdb_warn_of_rounded_steps(resolved, step_ns);
    return steps;
}

pdb_steps pdb_ranked_steps(pdb_resolved_selection *resolved, const char *order_by, size_t limit) {
    pdb_pool *pool = resolved->pool;
    const profdb_selection *selection = &resolved->selection;
    const char *key = pdb_revision_key(resolved, order_by);
    if (selection->step_ns || selection->all_instances || selection->aggregate == PROFDB_LAST)
        pdb_fail(PROFDB_USAGE, "--step, --all-instances and --aggregate last need steps of time, not of '%s'", key);
    if (pdb_samples_have_label(resolved, key))
        pdb_fail(PROFDB_USAGE, "'%s' is a label of samples, and only one of profiles can order them", key);
    size_t count = resolved->measurements.count;
    if (count) /* this refuses a label that no profile has */
        pdb_grouping_new(pool, &resolved, 1, (const char *[]){key, NULL});
    const pdb_measurement **all = PDB_NEW(pool, const pdb_measurement *, count);
    for (size_t at = 0; at < count; at++)
        all[at] = &resolved->measurements.items[at];
    const pdb_ranking *ranking =
        pdb_ranking_new(resolved, all, count, key, order_by, pdb_repository_open(pool, selection->repo));
    if (ranking->values.count > limit)
        pdb_fail(PROFDB_LIMIT, "'%s' has %zu values, and the limit is %zu steps: use a shorter window", key,
                 ranking->values.count, limit);
    int64_t *first_times = PDB_NEW(pool, int64_t, ranking->values.count);
    while (count--)
        first_times[pdb_rank_of(ranking, all[count])] = all[count]->time_ns;
    return (pdb_steps){.count = ranking->values.count, .ranking = ranking, .first_times = first_times};
}
