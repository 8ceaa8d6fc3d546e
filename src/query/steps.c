#include "query/steps.h"
#include "base/clock.h"
#include "query/choose.h"

enum { DEFAULT_STEPS = 60 };

#define WEEK (7 * PDB_DAY)
static const int64_t round_steps[] = {
    PDB_SECOND,     5 * PDB_SECOND, 10 * PDB_SECOND, 30 * PDB_SECOND, PDB_MINUTE,
    2 * PDB_MINUTE, 5 * PDB_MINUTE, 10 * PDB_MINUTE, 15 * PDB_MINUTE, 30 * PDB_MINUTE,
    PDB_HOUR,       2 * PDB_HOUR,   3 * PDB_HOUR,    6 * PDB_HOUR,    12 * PDB_HOUR,
    PDB_DAY,        WEEK,           4 * WEEK,        13 * WEEK,       52 * WEEK,
};

static pdb_steps covering(const pdb_members *members, int64_t step_ns) {
    pdb_steps steps = {.step_ns = step_ns};
    if (members->count) {
        steps.start_ns = pdb_step_start(members->items[0].time_ns, step_ns);
        steps.count = pdb_step_of(steps, members->items[members->count - 1].time_ns) + 1;
    }
    return steps;
}

/* Whether most gaps between profiles are more than a tenth longer than the step, which leaves room for jitter. */
static bool is_too_short(const pdb_members *members, int64_t step_ns) {
    size_t gaps = 0, longer = 0;
    for (size_t i = 1; i < members->count; i++) {
        uint64_t gap = (uint64_t)members->items[i].time_ns - (uint64_t)members->items[i - 1].time_ns;
        gaps += gap > 0;
        longer += gap > (uint64_t)(step_ns + step_ns / 10);
    }
    return longer * 2 > gaps;
}

/* From a compacted period's first profile to its last. */
static int64_t longest_period(pdb_scope *scope) {
    int64_t longest = 0;
    pdb_stored_profile period;
    PDB_EACH (member, scope->members)
        if (member->compacted && pdb_catalog_profile(scope->catalog, member->profile_id, &period) &&
            period.last_time_ns - period.time_ns > longest)
            longest = period.last_time_ns - period.time_ns;
    return longest;
}

static int64_t default_step(pdb_scope *scope) {
    const pdb_members *members = &scope->members;
    bool one_time = !members->count || members->items[0].time_ns == members->items[members->count - 1].time_ns;
    int64_t longest = longest_period(scope);
    size_t i = 0;
    while (i + 1 < PDB_COUNT(round_steps) && (round_steps[i] <= longest || (one_time && round_steps[i] < PDB_HOUR) ||
                                              covering(members, round_steps[i]).count > DEFAULT_STEPS ||
                                              (round_steps[i] < PDB_DAY && is_too_short(members, round_steps[i]))))
        i++;
    return round_steps[i];
}

pdb_steps pdb_steps_of(pdb_scope *scope, size_t limit) {
    int64_t step_ns = scope->selection.step_ns ? scope->selection.step_ns : default_step(scope);
    pdb_steps steps = covering(&scope->members, step_ns);
    if (steps.count > limit)
        pdb_fail(PROFDB_LIMIT, "--step %s gives %zu steps, and the limit is %zu: use a longer step or a shorter window",
                 pdb_duration_text(scope->pool, step_ns), steps.count, limit);
    pdb_warn_of_rounded_steps(scope, step_ns);
    return steps;
}
