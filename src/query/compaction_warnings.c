#include "query/compaction_warnings.h"

#include "base/clock.h"

static bool load_period(pdb_resolved_selection *resolved, const pdb_measurement *measurement,
                        pdb_stored_profile *period) {
    return measurement->compacted && pdb_catalog_profile(resolved->catalog, measurement->profile_id, period);
}

bool pdb_warn_of_dropped_label(pdb_resolved_selection *resolved, const pdb_measurements *measurements,
                               const char *key) {
    pdb_stored_profile period;
    PDB_EACH (measurement, *measurements)
        if (load_period(resolved, measurement, &period))
            PDB_EACH (dropped, period.labels_dropped)
                if (pdb_same(*dropped, key)) {
                    pdb_selection_warn(
                        resolved, "compacted_label",
                        "compaction dropped the label '%s' from some of these profiles, where it now counts as empty",
                        key);
                    return true;
                }
    return false;
}

void pdb_warn_of_rounded_edge(pdb_resolved_selection *resolved, int64_t edge_ns) {
    if (edge_ns == INT64_MIN || edge_ns == INT64_MAX)
        return;
    PDB_EACH (pair, *pdb_catalog_service_metrics(resolved->catalog)) {
        bool selected =
            (!resolved->metric || pair->metric == resolved->metric) && pdb_selects_service(resolved, pair->service);
        if (selected && pdb_catalog_period_spans(resolved->catalog, *pair, edge_ns))
            pdb_selection_warn(
                resolved, "compacted_edge",
                "the window was rounded: %s falls inside a compacted period, which counts whole at its start",
                pdb_time_text(resolved->pool, edge_ns));
    }
}

void pdb_warn_of_rounded_steps(pdb_resolved_selection *resolved, int64_t step_ns) {
    pdb_stored_profile period;
    PDB_EACH (measurement, resolved->measurements)
        if (load_period(resolved, measurement, &period) &&
            pdb_step_start(period.time_ns, step_ns) != pdb_step_start(period.last_time_ns, step_ns)) {
            pdb_selection_warn(resolved, "compacted_steps",
                               "the steps were rounded: compacted periods, such as that of %s, span more than one step "
                               "of %s and count whole in their first; use a longer --step",
                               pdb_time_text(resolved->pool, period.time_ns),
                               pdb_duration_text(resolved->pool, step_ns));
            return;
        }
}

static void warn_of_unmeasured(pdb_resolved_selection *resolved) {
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->unmeasured) {
            pdb_selection_warn(resolved, "compacted_baseline",
                               "the cumulative profile of %s served only as a baseline: the snapshot before it was "
                               "compacted away",
                               pdb_time_text(resolved->pool, measurement->time_ns));
            return;
        }
}

void pdb_warn_of_compaction(pdb_resolved_selection *resolved, unsigned flags) {
    const profdb_selection *selection = &resolved->selection;
    pdb_warn_of_rounded_edge(resolved, resolved->from_ns);
    pdb_warn_of_rounded_edge(resolved, resolved->to_ns);
    warn_of_unmeasured(resolved);
    if (selection->step_ns && !selection->all_instances)
        pdb_warn_of_rounded_steps(resolved, selection->step_ns);
    if (!(flags & PDB_RESOLVE_LINES) && selection->granularity != PROFDB_BY_LINE)
        return;
    pdb_stored_profile period;
    PDB_EACH (measurement, resolved->measurements)
        if (load_period(resolved, measurement, &period) && period.lines_dropped)
            pdb_selection_warn(resolved, "compacted_lines", "compaction dropped the lines of some of these profiles");
}
