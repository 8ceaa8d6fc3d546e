#include "regress/finding.h"
#include "base/clock.h"
#include <math.h>

int64_t pdb_time_after(const pdb_sequence *history, size_t end) {
    int64_t last = pdb_point_time(history, end - 1);
    if (end < history->points.count && pdb_point_time(history, end) > last)
        return pdb_point_time(history, end);
    return last < INT64_MAX - PDB_SECOND ? pdb_step_start(last, PDB_SECOND) + PDB_SECOND : INT64_MAX;
}

static pdb_strings copy_of(pdb_pool *pool, pdb_strings strings) {
    pdb_strings copy = {0};
    PDB_EACH (text, strings)
        PDB_PUSH(pool, copy, pdb_strdup(pool, *text));
    return copy;
}

static void set_function(pdb_pool *pool, pdb_finding *finding, const pdb_change *change) {
    static const char *const kinds[] = {"total", "self", "call"};
    const pdb_candidates *candidates = change->model->candidates;
    const pdb_candidate *blamed = &candidates->list.items[change->candidate];
    finding->part = kinds[blamed->kind];
    finding->function =
        change->candidate == PDB_WHOLE ? NULL : pdb_strdup(pool, pdb_symbol_name(candidates, blamed->symbol));
    finding->callee =
        blamed->kind == PDB_CALL_OF ? pdb_strdup(pool, pdb_symbol_name(candidates, blamed->callee)) : NULL;
    finding->path = copy_of(pool, change->path);
    finding->alike = copy_of(pool, change->alike);
}

static void set_times(pdb_pool *pool, pdb_finding *finding, const pdb_sequence *history,
                      const pdb_change_point *placed) {
    const pdb_point *first = &history->points.items[placed->point];
    finding->by_time = history->by_time;
    finding->time_ns = first->measurement->time_ns;
    finding->earliest_ns = pdb_point_time(history, placed->earliest);
    finding->latest_ns = pdb_point_time(history, placed->latest);
    finding->from_ns = pdb_point_time(history, placed->before.first);
    finding->to_ns = pdb_time_after(history, placed->after.end);
    finding->deploy = placed->deploy;
    finding->version = pdb_strdup(pool, first->version);
    finding->rank = pdb_strdup(pool, first->rank);
    if (!placed->point)
        return;
    const pdb_point *good = first;
    while (placed->deploy && good > history->points.items && good->release == first->release)
        good--;
    finding->last_good_version = pdb_strdup(pool, good->version);
    finding->last_good_rank = pdb_strdup(pool, first[-1].rank);
}

/* Costs are for a unit of work, else for a second, else for a profile. */
static void set_costs(pdb_pool *pool, pdb_finding *finding, const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->model->candidates->history;
    const char *unit = history->resolved->metric->unit;
    bool gauge = history->resolved->temporality == PDB_GAUGE;
    bool per_work = !gauge && history->has_work;
    bool per_second = !gauge && !per_work && history->has_seconds;
    bool cores = per_second && pdb_same(unit, "nanoseconds");
    finding->unit = cores ? "cores" : pdb_format(pool, "%s%s", unit, per_work ? "/work" : per_second ? "/second" : "");
    for (size_t i = 0; i < 2; i++) {
        const pdb_side_sums *side = i ? &placed->after : &placed->before;
        double divisor = per_work ? side->work : per_second ? side->seconds * (cores ? 1e9 : 1) : side->profiles;
        finding->shares[i] = side->own / side->whole;
        finding->costs[i] = side->own / divisor;
        finding->profiles[i] = side->profiles;
    }
    /* The load may differ between the sides, so the cheaper side's cost is worked out from the other's. */
    finding->ratio = placed->ratio;
    if (placed->ratio > 1)
        finding->costs[0] = finding->costs[1] / placed->ratio;
    else
        finding->costs[1] = finding->costs[0] * placed->ratio;
    finding->cost = finding->costs[1] - finding->costs[0];
    bool by_share = change->model->measure == PDB_BY_SHARE && !per_work;
    memcpy(finding->values, by_share ? finding->shares : finding->costs, sizeof finding->values);
    finding->size =
        placed->ratio > 1 ? finding->shares[1] * (1 - 1 / placed->ratio) : finding->shares[0] * (1 - placed->ratio);
}

pdb_finding pdb_finding_of(pdb_pool *pool, const pdb_history_scope *scope, const pdb_change *change,
                           const pdb_change_point *placed) {
    static const char *const measures[] = {
        [PDB_BY_SHARE] = "share", [PDB_BY_LEVEL] = "level", [PDB_BY_RATE] = "rate", [PDB_BY_WORK] = "work"};
    const pdb_sequence *history = change->model->candidates->history;
    pdb_finding finding = {.service = scope->service, .group = scope->group, .cause = change->cause};
    finding.metric = pdb_strdup(pool, history->resolved->metric->name);
    pdb_measure measure = change->model->measure;
    finding.measure = measures[measure == PDB_BY_SHARE && history->has_work ? PDB_BY_WORK : measure];
    finding.confidence = 1 - change->fit.test.p_value;
    finding.score = fabs(change->fit.test.effect) / change->fit.test.error;
    finding.per_hour = NAN;
    set_function(pool, &finding, change);
    set_times(pool, &finding, history, placed);
    set_costs(pool, &finding, change, placed);
    finding.change = change->fit.growth ? "growth" : change->candidate == PDB_WHOLE ? "service" : "step";
    pdb_finding_set_queries(pool, &finding, scope, change, placed);
    return finding;
}
