#include "regress/verdict.h"
#include <math.h>

pdb_verdict pdb_verdict_new(pdb_pool *pool, profdb_result *result) {
    return (pdb_verdict){.pool = pool, .result = result, .could_miss = {NAN, NAN}};
}

void pdb_verdict_add_suspect(pdb_verdict *verdict, const pdb_change *change, const pdb_finding *finding) {
    const pdb_candidates *all = change->model->candidates;
    uint32_t symbol = all->list.items[change->candidate].symbol;
    pdb_suspect suspect = {.group = PDB_NULL, .time = PDB_NULL, .ratio = change->ratio, .size = change->size};
    suspect.function = symbol ? pdb_strdup(verdict->pool, pdb_symbol_name(all, symbol)) : NULL;
    suspect.runs_needed = pdb_test_runs_needed(&change->fit.test, !finding);
    if (finding) {
        suspect.ratio = finding->ratio;
        suspect.size = finding->size;
        suspect.service = finding->service;
        suspect.metric = finding->metric;
        suspect.group = finding->group;
        suspect.version = finding->rank ? finding->rank : finding->version;
        suspect.time = pdb_time(finding->time_ns);
        /* A level that has come and gone before is believed once it has held for longer. */
        suspect.runs_needed =
            change->fit.recurs ? fmax(suspect.runs_needed, finding->profiles[1]) : suspect.runs_needed;
    }
    PDB_PUSH(verdict->pool, verdict->suspects, suspect);
}

const char *pdb_verdict_note_power(pdb_verdict *verdict, const pdb_test_model *model, double min_change) {
    double large = pdb_could_miss(model, PDB_LARGE_SHARE), limit = fmax(PDB_MAX_MISSED, min_change);
    verdict->could_miss[0] = fmax(verdict->could_miss[0], pdb_could_miss(model, PDB_SMALL_SHARE));
    verdict->could_miss[1] = fmax(verdict->could_miss[1], large);
    if (large <= limit)
        return NULL;
    return pdb_format(
        verdict->pool,
        "the profiles are too few or differ too much to rule out ×%.3g in a function with %.0f%% of the cost",
        1 + limit, 100 * PDB_LARGE_SHARE);
}

static int size_order(const void *a, const void *b, void *context) {
    (void)context;
    return PDB_ORDER(((const pdb_suspect *)b)->size, ((const pdb_suspect *)a)->size);
}

static pdb_cell list_suspects(const pdb_verdict *verdict) {
    pdb_cell list = pdb_list(verdict->pool);
    PDB_EACH (suspect, verdict->suspects) {
        pdb_cell object = pdb_object(verdict->pool);
        if (suspect->service) {
            pdb_object_add(object, "service", pdb_text(suspect->service));
            pdb_object_add(object, "metric", pdb_text(suspect->metric));
            pdb_object_add(object, "group", suspect->group);
            pdb_object_add(object, "time", suspect->time);
            pdb_object_add(object, "version", pdb_text(suspect->version));
        }
        pdb_object_add(object, "function", pdb_text(suspect->function));
        pdb_object_add(object, "share_change", pdb_real(suspect->size));
        pdb_object_add(object, "ratio", pdb_real(suspect->ratio));
        pdb_object_add(object, "runs_needed", pdb_integer_if_any((int64_t)suspect->runs_needed));
        pdb_list_add(list, object);
    }
    return list;
}

static const char *word_suspects(const pdb_verdict *verdict) {
    pdb_pool *pool = verdict->pool;
    const pdb_suspect *first = verdict->suspects.items;
    int64_t others = (int64_t)verdict->suspects.count - 1, runs = (int64_t)first->runs_needed;
    return pdb_format(pool, "%s%s%s%s may cost more; %s", first->service ? first->service : "",
                      first->service ? ": " : "",
                      first->function  ? first->function
                      : first->service ? "the whole service"
                                       : "the whole selection",
                      others ? pdb_format(pool, " and %lld other%s", (long long)others, pdb_plural(others)) : "",
                      runs ? pdb_format(pool, "about %lld more run%s%s would settle it", (long long)runs,
                                        pdb_plural(runs), first->service ? "" : " a side")
                           : "it needs runs that differ less");
}

void pdb_verdict_set(pdb_verdict *verdict, const char *count) {
    profdb_result *result = verdict->result;
    pdb_sort(verdict->suspects.items, verdict->suspects.count, sizeof(pdb_suspect), size_order, NULL);
    const char *doubt = verdict->doubt || !verdict->suspects.count ? verdict->doubt : word_suspects(verdict);
    pdb_result_set(result, "regressions", pdb_integer(verdict->regressions));
    pdb_result_set(result, "verdict", pdb_text(verdict->regressions ? "regression" : doubt ? "unknown" : "ok"));
    pdb_result_set(result, "reason", pdb_text(!verdict->regressions && doubt ? doubt : count));
    pdb_result_set(result, "suspects", list_suspects(verdict));
    pdb_result_set(result, "detectable", pdb_real(verdict->could_miss[0]));
    pdb_result_set(result, "detectable_large", pdb_real(verdict->could_miss[1]));
}
