#include "query/resolved_selection.h"

#include "base/clock.h"
#include "query/choose.h"
#include "query/conditions.h"
#include <stdarg.h>
#include <stdio.h>

void pdb_scope_warn(pdb_scope *scope, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    PDB_EACH (known, scope->warnings)
        if (pdb_same(*known, text))
            return;
    /* A fresh array each time keeps copies of the scope apart. */
    pdb_strings warnings = {0};
    PDB_EACH (known, scope->warnings)
        PDB_PUSH(scope->pool, warnings, *known);
    PDB_PUSH(scope->pool, warnings, pdb_strdup(scope->pool, text));
    scope->warnings = warnings;
}

void pdb_scope_pass_warnings(const pdb_scope *scope, profdb_result *result) {
    PDB_EACH (warning, scope->warnings)
        pdb_result_warn(result, "%s", *warning);
}

void pdb_read_window(pdb_pool *pool, const profdb_selection *selection, int64_t *from_ns, int64_t *to_ns) {
    *from_ns = selection->from ? pdb_time_from(selection->from, "--from") : INT64_MIN;
    *to_ns = selection->to ? pdb_time_from(selection->to, "--to") : INT64_MAX;
    if (*from_ns > *to_ns)
        pdb_fail(PROFDB_USAGE, "the window ends (%s) before it starts (%s)", pdb_time_text(pool, *to_ns),
                 pdb_time_text(pool, *from_ns));
}

static pdb_scope *begin(pdb_pool *pool, profdb *db, const profdb_selection *given) {
    pdb_scope *scope = PDB_NEW(pool, pdb_scope, 1);
    profdb_selection *selection = &scope->selection;
    pdb_copy_options(selection, sizeof *selection, given);
    if ((unsigned)selection->granularity > PROFDB_BY_FILE || (unsigned)selection->aggregate > PROFDB_LAST ||
        selection->step_ns < 0)
        pdb_fail(PROFDB_USAGE, "the selection's granularity, aggregate or step is out of range");
    if (selection->per_work && (selection->rate || selection->all_instances))
        pdb_fail(PROFDB_USAGE, "--per-work goes with neither --rate nor --all-instances");
    if (selection->all_instances && !selection->rate && selection->aggregate == PROFDB_SUM)
        pdb_fail(PROFDB_USAGE, "--all-instances adds means or rates; a sum covers all instances already");
    scope->pool = pool;
    scope->db = db;
    pdb_read_window(pool, selection, &scope->from_ns, &scope->to_ns);
    scope->conditions = pdb_conditions_new(pool, selection->where);
    pdb_begin_read(pool, db);
    scope->catalog = pdb_catalog_new(pool, db);
    return scope;
}

static void choose_members(pdb_scope *scope, bool all_metrics) {
    pdb_choose_members(scope, all_metrics);
    if (pdb_time_is_likely_slip(scope->selection.from) && scope->members.count &&
        pdb_time_is_plausible(scope->members.items[0].time_ns))
        pdb_scope_warn(scope, "--from %.20s is epoch seconds in 1970, so it leaves nothing out; write 7d or 2026-01-05",
                       scope->selection.from);
}

pdb_scope *pdb_scope_of_all_metrics(pdb_pool *pool, profdb *db, const profdb_selection *selection) {
    pdb_scope *scope = begin(pool, db, selection);
    choose_members(scope, true);
    pdb_warn_of_compaction(scope, 0);
    return scope;
}

static void settle_aggregate(pdb_scope *scope) {
    profdb_selection *selection = &scope->selection;
    bool kinds[PDB_GAUGE + 1] = {false};
    PDB_EACH (member, scope->members)
        kinds[member->series->temporality] = true;
    if (kinds[PDB_GAUGE] && (kinds[PDB_DELTA] || kinds[PDB_CUMULATIVE]))
        pdb_fail(PROFDB_CONFLICT,
                 "the selection mixes levels (gauges) of %s with changes of it, which cannot be added; narrow it by "
                 "service, label or window (`profdb ls` shows the temporalities)",
                 scope->metric->name);
    scope->temporality = kinds[PDB_GAUGE] ? PDB_GAUGE : kinds[PDB_CUMULATIVE] ? PDB_CUMULATIVE : PDB_DELTA;
    if (kinds[PDB_GAUGE] && (selection->rate || selection->per_work))
        pdb_fail(PROFDB_CONFLICT, "%s is a level (a gauge), which has no rate and no cost per unit of work",
                 scope->metric->name);
    if (kinds[PDB_GAUGE] && selection->aggregate == PROFDB_SUM && scope->members.count > 1)
        pdb_scope_warn(scope, "%s is a level (a gauge), so its sum counts the same things once for each profile",
                       scope->metric->name);
    if (selection->aggregate == PROFDB_NATURAL)
        selection->aggregate = kinds[PDB_GAUGE] || selection->all_instances ? PROFDB_MEAN : PROFDB_SUM;
}

static void leave_out_baselines(pdb_scope *scope, unsigned flags) {
    const profdb_selection *selection = &scope->selection;
    bool is_total =
        selection->aggregate == PROFDB_SUM && !selection->rate && !selection->per_work && !(flags & PDB_SCOPE_HISTORY);
    if ((is_total && !selection->from) || (selection->profiles && *selection->profiles))
        return;
    size_t kept = 0;
    PDB_EACH (member, scope->members)
        if (!member->first || !pdb_catalog_has_sibling(scope->catalog, member))
            scope->members.items[kept++] = *member;
    size_t baselines = scope->members.count - kept;
    scope->members.count = kept;
    if (baselines)
        pdb_scope_warn(scope,
                       "%zu profile%s served only as a baseline: the first of a cumulative series holds an unknown "
                       "stretch of the past",
                       baselines, pdb_plural((int64_t)baselines));
}

static void warn_of_restarts(pdb_scope *scope) {
    typedef struct tally {
        const pdb_series *series;
        size_t steps, restarts;
    } tally;
    PDB_ARRAY(tally) tallies = {0};
    pdb_map positions = {.pool = scope->pool};
    PDB_EACH (member, scope->members) {
        size_t at = pdb_map_add(&positions, (uint64_t)member->series->id, (uint32_t)tallies.count + 1) - 1;
        while (at >= tallies.count)
            PDB_PUSH(scope->pool, tallies, (tally){member->series});
        tallies.items[at].steps += !member->first;
        tallies.items[at].restarts += member->restarted;
    }
    PDB_EACH (each, tallies)
        if (each->restarts >= 2 && each->restarts * 3 > each->steps) {
            pdb_scope_warn(scope,
                           "the cumulative series %s %s restarts in %zu of %zu profiles, so it is probably several "
                           "processes and the total too high; ingest each with its own --label instance=NAME",
                           each->series->service->name, each->series->labels->json, each->restarts, each->steps);
            return;
        }
}

static const char *unit_of(const pdb_scope *scope) {
    if (!scope->metric)
        return "";
    if (pdb_scope_counts_cores(scope))
        return "cores";
    const char *per = scope->selection.rate ? "/second" : scope->selection.per_work ? "/work" : "";
    return pdb_format(scope->pool, "%s%s", scope->metric->unit, per);
}

pdb_scope *pdb_scope_new(pdb_pool *pool, profdb *db, const profdb_selection *selection, unsigned flags) {
    pdb_scope *scope = begin(pool, db, selection);
    choose_members(scope, false);
    settle_aggregate(scope);
    if (scope->temporality == PDB_CUMULATIVE) {
        warn_of_restarts(scope);
        leave_out_baselines(scope, flags);
    }
    pdb_warn_of_compaction(scope, flags);
    PDB_EACH (member, scope->members)
        scope->decimals = member->decimals > scope->decimals ? member->decimals : scope->decimals;
    scope->unit = unit_of(scope);
    pdb_scope_divide(scope, 1);
    return scope;
}

bool pdb_scope_is_filtered(const pdb_scope *scope) {
    PDB_EACH (member, scope->members)
        if (pdb_conditions_judge(scope->conditions, member) != PDB_ALL_PASS)
            return true;
    return scope->selection.focus || scope->selection.ignore;
}

int64_t pdb_scope_first_ns(const pdb_scope *scope) {
    size_t at = 0;
    while (at + 1 < scope->members.count && !scope->members.items[at].multiplier)
        at++;
    return scope->members.items[at].time_ns;
}

int64_t pdb_last_profile_ns(const pdb_scope *scope, const pdb_member *members, size_t count) {
    int64_t last_ns = members[count - 1].time_ns;
    pdb_map seen = {.pool = scope->pool};
    pdb_stored_profile period;
    /* Only each series' latest period can hold it. */
    for (uint32_t at = (uint32_t)count; at-- > 0;)
        if (members[at].compacted && pdb_map_add(&seen, (uint64_t)members[at].series->id, at + 1) == at + 1 &&
            pdb_catalog_profile(scope->catalog, members[at].profile_id, &period) && period.last_time_ns > last_ns)
            last_ns = period.last_time_ns;
    pdb_map_clear(&seen);
    return last_ns;
}
