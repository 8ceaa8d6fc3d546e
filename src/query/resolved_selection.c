/* Resolving a selection: checks its options, reads its window, picks the default aggregate for its temporality, and
 * leaves out the baselines of cumulative series. */
#include "query/resolved_selection.h"

#include "base/clock.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"

void pdb_selection_pass_warnings(const pdb_resolved_selection *resolved, profdb_result *result) {
    pdb_copy_warnings(result->pool, &result->warnings, &resolved->warnings);
}

void pdb_read_window(pdb_pool *pool, const profdb_selection *selection, int64_t *from_ns, int64_t *to_ns) {
    *from_ns = selection->from ? pdb_time_from(selection->from, "--from") : INT64_MIN;
    *to_ns = selection->to ? pdb_time_from(selection->to, "--to") : INT64_MAX;
    if (*from_ns > *to_ns)
        pdb_fail(PROFDB_USAGE, "the window ends (%s) before it starts (%s)", pdb_time_text(pool, *to_ns),
                 pdb_time_text(pool, *from_ns));
}

static pdb_resolved_selection *select_profiles(pdb_pool *pool, profdb *db, const profdb_selection *given,
                                               bool all_metrics) {
    pdb_resolved_selection *resolved = PDB_NEW(pool, pdb_resolved_selection, 1);
    profdb_selection *selection = &resolved->selection;
    pdb_copy_options(selection, sizeof *selection, given);
    if ((unsigned)selection->granularity > PROFDB_BY_FILE || (unsigned)selection->aggregate > PROFDB_LAST ||
        selection->step_ns < 0)
        pdb_fail(PROFDB_USAGE, "the selection's granularity, aggregate or step is out of range");
    if (selection->per_work && (selection->rate || selection->all_instances))
        pdb_fail(PROFDB_USAGE, "--per-work goes with neither --rate nor --all-instances");
    if (selection->all_instances && !selection->rate && selection->aggregate == PROFDB_SUM)
        pdb_fail(PROFDB_USAGE, "--all-instances adds means or rates; a sum covers all instances already");
    resolved->pool = pool;
    resolved->db = db;
    pdb_read_window(pool, selection, &resolved->from_ns, &resolved->to_ns);
    resolved->conditions = pdb_conditions_new(pool, selection->where);
    pdb_begin_read(pool, db);
    resolved->catalog = pdb_catalog_new(pool, db);
    pdb_select_measurements(resolved, all_metrics);
    if (pdb_time_is_likely_slip(resolved->selection.from) && resolved->measurements.count &&
        pdb_time_is_plausible(resolved->measurements.items[0].time_ns))
        pdb_selection_warn(resolved, "epoch_slip",
                           "--from %.20s is epoch seconds in 1970, so it leaves nothing out; write 7d or 2026-01-05",
                           resolved->selection.from);
    return resolved;
}

pdb_resolved_selection *pdb_resolve_all_metrics(pdb_pool *pool, profdb *db, const profdb_selection *selection) {
    pdb_resolved_selection *resolved = select_profiles(pool, db, selection, true);
    pdb_warn_of_compaction(resolved, 0);
    return resolved;
}

static void resolve_aggregate(pdb_resolved_selection *resolved) {
    profdb_selection *selection = &resolved->selection;
    bool kinds[PDB_GAUGE + 1] = {false};
    PDB_EACH (measurement, resolved->measurements)
        kinds[measurement->series->temporality] = true;
    if (kinds[PDB_GAUGE] && (kinds[PDB_DELTA] || kinds[PDB_CUMULATIVE]))
        pdb_fail(PROFDB_CONFLICT,
                 "the selection mixes levels (gauges) of %s with changes of it, which cannot be added; narrow it by "
                 "service, label or window (`profdb ls` shows the temporalities)",
                 resolved->metric->name);
    resolved->temporality = kinds[PDB_GAUGE] ? PDB_GAUGE : kinds[PDB_CUMULATIVE] ? PDB_CUMULATIVE : PDB_DELTA;
    if (kinds[PDB_GAUGE] && (selection->rate || selection->per_work))
        pdb_fail(PROFDB_CONFLICT, "%s is a level (a gauge), which has no rate and no cost per unit of work",
                 resolved->metric->name);
    if (kinds[PDB_GAUGE] && selection->aggregate == PROFDB_SUM && resolved->measurements.count > 1)
        pdb_selection_warn(resolved, "gauge_summed",
                           "%s is a level (a gauge), so its sum counts the same things once for each profile",
                           resolved->metric->name);
    if (selection->aggregate == PROFDB_NATURAL)
        selection->aggregate = kinds[PDB_GAUGE] || selection->all_instances ? PROFDB_MEAN : PROFDB_SUM;
}

static void leave_out_baselines(pdb_resolved_selection *resolved, unsigned flags) {
    const profdb_selection *selection = &resolved->selection;
    bool is_total = selection->aggregate == PROFDB_SUM && !selection->rate && !selection->per_work &&
                    !(flags & PDB_RESOLVE_HISTORY);
    if ((is_total && !selection->from) || (selection->profiles && *selection->profiles))
        return;
    size_t kept = 0;
    PDB_EACH (measurement, resolved->measurements)
        if (!measurement->first || !pdb_catalog_has_sibling(resolved->catalog, measurement))
            resolved->measurements.items[kept++] = *measurement;
    size_t baselines = resolved->measurements.count - kept;
    resolved->measurements.count = kept;
    if (baselines)
        pdb_selection_warn(resolved, "baseline",
                           "%zu profile%s served only as a baseline: the first of a cumulative series holds an unknown "
                           "stretch of the past",
                           baselines, pdb_plural((int64_t)baselines));
}

static void warn_of_restarts(pdb_resolved_selection *resolved) {
    typedef struct restart_count {
        const pdb_series *series;
        size_t steps, restarts;
    } restart_count;
    PDB_ARRAY(restart_count) counts = {0};
    pdb_map positions = {.pool = resolved->pool};
    PDB_EACH (measurement, resolved->measurements) {
        size_t at = pdb_map_add(&positions, (uint64_t)measurement->series->id, (uint32_t)counts.count + 1) - 1;
        while (at >= counts.count)
            PDB_PUSH(resolved->pool, counts, (restart_count){measurement->series});
        counts.items[at].steps += !measurement->first;
        counts.items[at].restarts += measurement->restarted;
    }
    PDB_EACH (each, counts)
        if (each->restarts >= 2 && each->restarts * 3 > each->steps) {
            pdb_selection_warn(
                resolved, "many_restarts",
                "the cumulative series %s %s restarts in %zu of %zu profiles, so it is probably several "
                "processes and the total too high; give each its own `profdb ingest --label instance=NAME`",
                each->series->service->name, each->series->labels->json, each->restarts, each->steps);
            return;
        }
}

static const char *unit_of(const pdb_resolved_selection *resolved) {
    if (!resolved->metric)
        return "";
    if (pdb_selection_counts_cores(resolved))
        return "cores";
    const char *per = resolved->selection.rate ? "/second" : resolved->selection.per_work ? "/work" : "";
    return pdb_format(resolved->pool, "%s%s", resolved->metric->unit, per);
}

pdb_resolved_selection *pdb_resolve_selection(pdb_pool *pool, profdb *db, const profdb_selection *selection,
                                              unsigned flags) {
    pdb_resolved_selection *resolved = select_profiles(pool, db, selection, false);
    resolve_aggregate(resolved);
    if (resolved->temporality == PDB_CUMULATIVE) {
        warn_of_restarts(resolved);
        leave_out_baselines(resolved, flags);
    }
    pdb_warn_of_compaction(resolved, flags);
    PDB_EACH (measurement, resolved->measurements)
        resolved->decimals = measurement->decimals > resolved->decimals ? measurement->decimals : resolved->decimals;
    resolved->unit = unit_of(resolved);
    pdb_selection_divide(resolved, 1);
    return resolved;
}

bool pdb_selection_is_filtered(const pdb_resolved_selection *resolved) {
    PDB_EACH (measurement, resolved->measurements)
        if (pdb_conditions_match(resolved->conditions, measurement) != PDB_MATCH_ALL)
            return true;
    return resolved->selection.focus || resolved->selection.ignore;
}

int64_t pdb_selection_first_ns(const pdb_resolved_selection *resolved) {
    size_t at = 0;
    while (at + 1 < resolved->measurements.count && !resolved->measurements.items[at].multiplier)
        at++;
    return resolved->measurements.items[at].time_ns;
}

int64_t pdb_last_profile_ns(const pdb_resolved_selection *resolved, const pdb_measurement *measurements, size_t count) {
    int64_t last_ns = measurements[count - 1].time_ns;
    pdb_map seen = {.pool = resolved->pool};
    pdb_stored_profile period;
    /* Only the latest compacted period of each series can hold the latest profile. */
    for (uint32_t at = (uint32_t)count; at-- > 0;)
        if (measurements[at].compacted && pdb_map_add(&seen, (uint64_t)measurements[at].series->id, at + 1) == at + 1 &&
            pdb_catalog_profile(resolved->catalog, measurements[at].profile_id, &period) &&
            period.last_time_ns > last_ns)
            last_ns = period.last_time_ns;
    pdb_map_clear(&seen);
    return last_ns;
}
