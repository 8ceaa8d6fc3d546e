/* Resolving a selection: checks its options, reads its window, picks the default aggregate for its temporality, and
 * leaves out the baselines of cumulative series. */
#include "query/resolved_selection.h"

#include "base/future.h"
#include "model/estimates.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
#include "query/instances.h"
#include "query/tallies.h"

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
                                               bool all_metrics, bool wants_tallies) {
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
    wants_tallies &= !selection->last_profile; /* a tally does not know its profiles' ids */
    if (wants_tallies && all_metrics && !selection->metric && !pdb_has_items(selection->where))
        resolved->tallies = PDB_TALLIES_TO_LIST;
    else if (wants_tallies && !all_metrics && !selection->per_work && !pdb_selection_adds_instances(selection))
        resolved->tallies = PDB_TALLIES_TO_ADD;
    pdb_begin_read(pool, db);
    if (selection->last_profile && !pdb_is_file(db))
        pdb_fail(PROFDB_USAGE, "a cluster does not number its profiles in order, so it cannot stop at a last profile");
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
    pdb_resolved_selection *resolved = select_profiles(pool, db, selection, true, false);
    pdb_warn_of_compaction(resolved, 0);
    return resolved;
}

pdb_resolved_selection *pdb_resolve_listing(pdb_pool *pool, profdb *db, const profdb_selection *selection) {
    pdb_resolved_selection *resolved = select_profiles(pool, db, selection, true, true);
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
    if (kinds[PDB_GAUGE] && selection->aggregate == PROFDB_SUM &&
        (resolved->measurements.count > 1 || resolved->measurements.items->tally))
        pdb_selection_warn(resolved, "gauge_summed",
                           "%s is a level (a gauge), so its sum counts the same things once for each profile",
                           resolved->metric->name);
    if (selection->aggregate == PROFDB_NATURAL)
        selection->aggregate = kinds[PDB_GAUGE] || selection->all_instances ? PROFDB_MEAN : PROFDB_SUM;
}

/* Snapshots that each have labels of their own, and so are never seen to grow, are of whole runs, as of benchmarks. */
static bool is_whole_run(pdb_resolved_selection *resolved, const pdb_measurement *first, pdb_map *verdicts) {
    enum { GROWS = 1, NEVER_GROWS };
    pdb_service_metric of = {first->series->service, first->series->metric};
    uint32_t verdict = pdb_map_get(verdicts, (uint64_t)of.service->id);
    if (!verdict)
        verdict = pdb_map_add(verdicts, (uint64_t)of.service->id,
                              pdb_catalog_counters_grow(resolved->catalog, of) ? GROWS : NEVER_GROWS);
    return verdict == NEVER_GROWS && !pdb_catalog_has_sibling(resolved->catalog, first);
}

static bool is_increase(const pdb_measurement *each) {
    return each->series->temporality == PDB_CUMULATIVE && !each->is_period && each->duration_ns;
}

/* After a long gap in a series, the increase is mostly of the time before the window, and would outweigh the window's
 * own increases. Such a profile is only the base of the next one. */
static void mark_stale_increases(pdb_resolved_selection *resolved) {
    enum { MAX_INTERVALS = 10 }; /* before the window; a few lost profiles explain far fewer */
    pdb_interner services = {.pool = resolved->pool};
    /* By service, of the increases within the window. */
    int64_t *longest = PDB_NEW(resolved->pool, int64_t, pdb_catalog_service_metrics(resolved->catalog)->count);
    for (int pass = 0; pass < 2; pass++)
        PDB_EACH (each, resolved->measurements) {
            if (!is_increase(each))
                continue;
            int64_t *usual_ns = &longest[pdb_intern(&services, &each->series->service->id, sizeof(int64_t))];
            pdb_int128 outside_ns = resolved->from_ns - ((pdb_int128)each->time_ns - each->duration_ns);
            if (outside_ns <= 0 && each->duration_ns > *usual_ns)
                *usual_ns = each->duration_ns;
            if (pass && *usual_ns && outside_ns / MAX_INTERVALS > *usual_ns && outside_ns * 2 > each->duration_ns) {
                each->unmeasured = true;
                pdb_selection_warn(resolved, "baseline",
                                   "a profile served only as a baseline, since the one before it lies long before the "
                                   "window");
            }
        }
}

static pdb_measurements leave_out_baselines(pdb_resolved_selection *resolved, unsigned flags) {
    const profdb_selection *selection = &resolved->selection;
    pdb_measurements baselines = {0};
    bool is_total = selection->aggregate == PROFDB_SUM && !selection->rate && !selection->per_work &&
                    !(flags & PDB_RESOLVE_HISTORY);
    if ((is_total && !selection->from) || (selection->profiles && *selection->profiles))
        return baselines;
    if (selection->from)
        mark_stale_increases(resolved);
    /* Beside increases, even a whole run would outweigh the window, and make its rate unknown. */
    bool any_increase = false;
    PDB_EACH (measurement, resolved->measurements)
        any_increase |= measurement->series->temporality == PDB_CUMULATIVE && !measurement->first &&
                        (!measurement->restarted || selection->rate);
    pdb_map verdicts = {.pool = resolved->pool};
    size_t kept = 0, firsts = 0;
    PDB_EACH (measurement, resolved->measurements) {
        bool is_baseline = measurement->first && (any_increase || !is_whole_run(resolved, measurement, &verdicts));
        firsts += is_baseline;
        if (is_baseline || measurement->unmeasured)
            PDB_PUSH(resolved->pool, baselines, *measurement);
        else
            resolved->measurements.items[kept++] = *measurement;
    }
    resolved->measurements.count = kept;
    if (firsts)
        pdb_selection_warn(resolved, "baseline",
                           "%zu profile%s served only as a baseline: the first of a cumulative series holds an unknown "
                           "stretch of the past",
                           firsts, pdb_plural((int64_t)firsts));
    return baselines;
}

static void refuse_mixed_series(pdb_resolved_selection *resolved) {
    pdb_map seen = {.pool = resolved->pool};
    int64_t last_ns = pdb_last_time_ns(resolved->measurements.items, resolved->measurements.count);
    PDB_EACH (each, resolved->measurements) {
        const pdb_series *series = each->series;
        if (each->overlaps)
            pdb_fail(PROFDB_CONFLICT,
                     "%s of %.100s %.100s reached more than one collector, or one that no longer had its earlier "
                     "snapshots, so its increase at %s is unknown. Leave that out with --from, --to or --where, or "
                     "`profdb merge` files that have all its snapshots and ship the result",
                     series->metric->name, series->service->name, series->labels->json,
                     pdb_time_text(resolved->pool, each->time_ns));
        if (series->temporality != PDB_CUMULATIVE || each->first || pdb_map_get(&seen, (uint64_t)series->id))
            continue;
        pdb_map_add(&seen, (uint64_t)series->id, 1);
        if (pdb_catalog_is_mixed(resolved->catalog, series, each->time_ns, last_ns))
            pdb_fail(PROFDB_CONFLICT,
                     "%s of %.100s %.100s rises and falls as no one process's counters do, so its increase is unknown. "
                     "Load the profiles again with `ingest --replace`: if they are of several processes, each with its "
                     "own `--label instance=NAME`; if they hold changes, with `--temporality %s=delta`",
                     series->metric->name, series->service->name, series->labels->json, series->metric->sample);
    }
}

/* A profile from a wrong clock would be the latest for good, and all other instances would seem to have ended. */
static void leave_out_future(pdb_resolved_selection *resolved) {
    pdb_measurements *measurements = &resolved->measurements;
    int64_t latest_ns = pdb_latest_credible_ns();
    if (!measurements->count || measurements->items[0].time_ns > latest_ns || resolved->selection.to)
        return;
    for (; measurements->items[measurements->count - 1].time_ns > latest_ns; measurements->count--)
        pdb_selection_warn(resolved, "future_profiles", "profiles from the future were left out; --to takes them in");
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
    bool wants_tallies = flags & PDB_RESOLVE_TALLIES || (flags & PDB_RESOLVE_UNIFORM_TALLIES && db && !pdb_is_file(db));
    pdb_resolved_selection *resolved = select_profiles(pool, db, selection, false, wants_tallies);
    resolve_aggregate(resolved);
    if (resolved->selection.aggregate == PROFDB_LAST)
        leave_out_future(resolved);
    pdb_warn_of_compaction(resolved, flags);
    if (pdb_samples_have_label(resolved, PDB_ESTIMATED_KEY))
        pdb_selection_warn(resolved, PDB_ESTIMATED_KEY,
                           "call paths are estimates, since the profiler recorded only pairs of caller and callee; "
                           "unfiltered self values are exact, as are totals without recursion");
    pdb_measurements baselines = {0};
    if (resolved->temporality == PDB_CUMULATIVE) {
        refuse_mixed_series(resolved);
        baselines = leave_out_baselines(resolved, flags);
    }
    if (pdb_selection_adds_instances(&resolved->selection))
        pdb_find_instances(resolved, &baselines);
    PDB_EACH (measurement, resolved->measurements)
        resolved->decimals = measurement->decimals > resolved->decimals ? measurement->decimals : resolved->decimals;
    resolved->unit = unit_of(resolved);
    pdb_selection_aggregate(resolved, 1);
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
    int64_t last_ns = pdb_last_time_ns(measurements, count);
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
