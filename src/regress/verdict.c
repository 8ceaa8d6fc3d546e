#include "regress/verdict.h"
#include <math.h>

pdb_verdict pdb_verdict_new(pdb_pool *pool, profdb_result *result) {
    return (pdb_verdict){.pool = pool, .result = result, .could_miss = {NAN, NAN}};
}

void pdb_verdict_add_suspect(pdb_verdict *verdict, const pdb_change *change, const pdb_finding *finding) {
    const pdb_candidates *all = change->model->candidates;
    uint32_t symbol = all->list.items[change->candidate].symbol;
    const char *function = symbol ? pdb_strdup(verdict->pool, pdb_symbol_name(all, symbol)) : NULL;
    double runs_needed = pdb_test_runs_needed(&change->fit.test, !finding);
    /* A level that has come and gone before is believed once it has held for longer. */
    if (finding && change->fit.recurs)
        runs_needed = fmax(runs_needed, finding->profiles[1]);
    pdb_cell suspect = pdb_object(verdict->pool);
    if (finding) {
        pdb_object_add(suspect, "service", pdb_text(finding->service));
        pdb_object_add(suspect, "metric", pdb_text(finding->metric));
        pdb_object_add(suspect, "group", finding->group);
        pdb_object_add(suspect, "time", pdb_time(finding->time_ns));
        pdb_object_add(suspect, "version", pdb_text(finding->rank ? finding->rank : finding->version));
    }
    pdb_object_add(suspect, "function", pdb_text(function));
    pdb_object_add(suspect, "share_change", pdb_real(finding ? finding->size : change->size));
    pdb_object_add(suspect, "ratio", pdb_real(finding ? finding->ratio : change->ratio));
    pdb_object_add(suspect, "runs_needed", pdb_integer_if_any((int64_t)runs_needed));
    PDB_PUSH(verdict->pool, verdict->suspects, suspect);
}

const char *pdb_verdict_note_power(pdb_verdict *verdict, const pdb_test_model *model) {
    double large = pdb_could_miss(model, PDB_LARGE_SHARE), limit = fmax(PDB_MAX_MISSED, model->min_change);
    verdict->could_miss[0] = fmax(verdict->could_miss[0], pdb_could_miss(model, PDB_SMALL_SHARE));
    verdict->could_miss[1] = fmax(verdict->could_miss[1], large);
    if (large <= limit)
        return NULL;
    return pdb_format(
        verdict->pool,
        "the profiles are too few or differ too much to rule out ×%.3g in a function with %.0f%% of the cost",
        1 + limit, 100 * PDB_LARGE_SHARE);
}

void pdb_verdict_add(pdb_verdict *verdict, const pdb_verdict *part) {
    PDB_EACH (suspect, part->suspects)
        PDB_PUSH(verdict->pool, verdict->suspects, *suspect);
    for (size_t at = 0; at < PDB_COUNT(part->could_miss); at++)
        verdict->could_miss[at] = fmax(verdict->could_miss[at], part->could_miss[at]);
}

static int largest_first(const void *left, const void *right) {
    const pdb_cell *a = left, *b = right;
    return PDB_ORDER(pdb_cell_real(pdb_object_field(*b, "share_change")),
                     pdb_cell_real(pdb_object_field(*a, "share_change")));
}

static const char *describe_suspects(const pdb_verdict *verdict) {
    pdb_pool *pool = verdict->pool;
    pdb_cell first = verdict->suspects.items[0];
    const char *service = pdb_text_of(pdb_object_field(first, "service"));
    const char *function = pdb_text_of(pdb_object_field(first, "function"));
    const char *whole = service ? "the whole service" : "the whole selection";
    int64_t others = (int64_t)verdict->suspects.count - 1, runs = (int64_t)pdb_object_field(first, "runs_needed").units;
    return pdb_format(pool, "%s%s%s%s may cost more; %s", service ? service : "", service ? ": " : "",
                      function ? function : whole,
                      others ? pdb_format(pool, " and %lld other%s", (long long)others, pdb_plural(others)) : "",
                      runs ? pdb_format(pool, "about %lld more run%s%s would settle it", (long long)runs,
                                        pdb_plural(runs), service ? "" : " a side")
                           : "it needs runs that differ less");
}

void pdb_verdict_set(pdb_verdict *verdict, const char *count) {
    profdb_result *result = verdict->result;
    PDB_SORT(verdict->suspects, largest_first);
    pdb_cell suspects = pdb_list(verdict->pool);
    PDB_EACH (suspect, verdict->suspects)
        pdb_list_add(suspects, *suspect);
    const char *doubt = verdict->doubt || !verdict->suspects.count ? verdict->doubt : describe_suspects(verdict);
    pdb_result_set(result, "regressions", pdb_integer(verdict->regressions));
    pdb_result_set(result, "verdict", pdb_text(verdict->regressions ? "regression" : doubt ? "unknown" : "ok"));
    pdb_result_set(result, "reason", pdb_text(!verdict->regressions && doubt ? doubt : count));
    pdb_result_set(result, "suspects", suspects);
    pdb_result_set(result, "detectable", pdb_real(verdict->could_miss[0]));
    pdb_result_set(result, "detectable_large", pdb_real(verdict->could_miss[1]));
}
