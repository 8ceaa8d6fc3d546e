/* Saying so when a question needs what compaction dropped. */
#include "base/clock.h"
#include "query/choose.h"
#include "store/cumulative.h"

static bool load_period(pdb_scope *scope, const pdb_member *member, pdb_stored_profile *period) {
    return member->compacted && pdb_catalog_profile(scope->catalog, member->profile_id, period);
}

bool pdb_warn_of_dropped_label(pdb_scope *scope, const pdb_members *members, const char *key) {
    pdb_stored_profile period;
    PDB_EACH (member, *members)
        if (load_period(scope, member, &period))
            PDB_EACH (dropped, period.labels_dropped)
                if (pdb_same(*dropped, key)) {
                    pdb_scope_warn(
                        scope,
                        "compaction dropped the label '%s' from some of these profiles, where it now counts as empty",
                        key);
                    return true;
                }
    return false;
}

void pdb_warn_of_rounded_edge(pdb_scope *scope, int64_t edge_ns) {
    const char *const *services = scope->selection.services;
    if (edge_ns == INT64_MIN || edge_ns == INT64_MAX)
        return;
    PDB_EACH (stream, scope->catalog->streams) {
        bool selected = (!scope->metric || stream->metric == scope->metric) &&
                        (!services || !*services || pdb_index_of(stream->service->name, services) >= 0);
        if (selected && pdb_catalog_period_spans(scope->catalog, *stream, edge_ns))
            pdb_scope_warn(
                scope, "the window was rounded: %s falls inside a compacted period, which counts whole at its start",
                pdb_time_text(scope->pool, edge_ns));
    }
}

void pdb_warn_of_rounded_steps(pdb_scope *scope, int64_t step_ns) {
    pdb_stored_profile period;
    PDB_EACH (member, scope->members)
        if (load_period(scope, member, &period) &&
            pdb_step_start(period.time_ns, step_ns) != pdb_step_start(period.last_time_ns, step_ns)) {
            pdb_scope_warn(scope,
                           "the steps were rounded: compacted periods, such as that of %s, span more than one step "
                           "of %s and count whole in their first; use a longer --step",
                           pdb_time_text(scope->pool, period.time_ns), pdb_duration_text(scope->pool, step_ns));
            return;
        }
}

static void warn_of_unmeasured(pdb_scope *scope) {
    PDB_EACH (member, scope->members)
        if (member->series->temporality == PDB_CUMULATIVE && !member->first && !member->duration_ns &&
            pdb_unmeasured_profile(scope->db, member->series->id, member->time_ns, member->time_ns)) {
            pdb_scope_warn(scope,
                           "the cumulative profile of %s served only as a baseline: the snapshot before it was "
                           "compacted away",
                           pdb_time_text(scope->pool, member->time_ns));
            return;
        }
}

void pdb_warn_of_compaction(pdb_scope *scope, unsigned flags) {
    const profdb_selection *selection = &scope->selection;
    pdb_warn_of_rounded_edge(scope, scope->from_ns);
    pdb_warn_of_rounded_edge(scope, scope->to_ns);
    warn_of_unmeasured(scope);
    bool needs_lines = (flags & PDB_SCOPE_LINES) || selection->granularity == PROFDB_BY_LINE;
    bool by_series = selection->all_instances || selection->aggregate == PROFDB_LAST;
    if (selection->step_ns || selection->all_instances)
        pdb_warn_of_rounded_steps(scope, selection->step_ns ? selection->step_ns : PDB_HOUR);
    pdb_stored_profile period;
    PDB_EACH (member, scope->members) {
        if ((!needs_lines && !by_series) || !load_period(scope, member, &period))
            continue;
        if (needs_lines && period.lines_dropped)
            pdb_scope_warn(scope, "compaction dropped the lines of some of these profiles");
        if (by_series && period.labels_dropped.count)
            pdb_scope_warn(scope,
                           "compaction dropped labels from some of these profiles, so their instances count as one");
    }
}
