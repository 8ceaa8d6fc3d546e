#include "query/steps.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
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
        steps.count = pdb_step_of(steps, pdb_last_time_ns(measurements->items, measurements->count)) + 1;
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
