#include "regress/comparison.h"
#include "regress/statistics.h"
#include <math.h>

#define OUTSIDE_INTERVAL 0.05

static double sum_of_bins(const pdb_candidates *candidates, size_t first, size_t end) {
    double sum = 0;
    for (size_t bin = first; bin < end; bin++)
        sum += pdb_candidate_row(candidates, candidates->recorded, PDB_WHOLE)[bin];
    return sum;
}

static double weight_of(const pdb_bin *bin, const profdb_selection *selection) {
    return selection->per_work ? bin->work : selection->rate ? bin->seconds : bin->profiles;
}

/* Exposures that make a side's level its value as shown, whatever the aggregate. False if there are none. */
static bool expose_side(const pdb_candidates *candidates, size_t first, size_t end, double value, double *exposures) {
    const pdb_sequence *history = candidates->history;
    double weight = 0;
    for (size_t bin = first; bin < end; bin++)
        weight += weight_of(&history->bins.items[bin], &history->resolved->selection);
    double scale = sum_of_bins(candidates, first, end) / value / weight;
    for (size_t bin = first; bin < end; bin++)
        exposures[bin] = scale * weight_of(&history->bins.items[bin], &history->resolved->selection);
    return isfinite(scale) && scale > 0;
}

static pdb_estimate *estimates_of(pdb_pool *pool, const pdb_judge *judge, pdb_candidate_kind kind) {
    const pdb_candidates *candidates = judge->candidates;
    size_t count = candidates->tree->symbols->count;
    pdb_estimate *estimates = PDB_NEW(pool, pdb_estimate, count);
    /* Degrees of freedom are rounded down to tenths, so that few bounds need be worked out. */
    double bounds[1000] = {0};
    for (size_t symbol = 0; symbol < count; symbol++) {
        uint32_t part = candidates->of_symbol[kind][symbol];
        if (part == PDB_NONE)
            continue;
        pdb_poll();
        pdb_fit fit = pdb_judge_fit(judge, part, NULL);
        size_t tenths = (size_t)fmax(fmin(fit.degrees * 10, 999), 1);
        if (!bounds[tenths])
            bounds[tenths] = pdb_t_critical(OUTSIDE_INTERVAL, tenths == 999 ? INFINITY : (double)tenths / 10);
        estimates[symbol].margin = fit.end ? bounds[tenths] * fit.error : NAN;
        estimates[symbol].confidence = 1 - fmin(pdb_judge_chance(judge, part, &fit), 1);
    }
    return estimates;
}

static void find_causes(pdb_comparison *compared, const pdb_judge *judge, const profdb_diff_options *options) {
    pdb_candidates *candidates = judge->candidates;
    pdb_search search = {candidates->pool, options->min_change, options->min_share};
    compared->sizes = PDB_NEW(candidates->pool, double, candidates->tree->symbols->count);
    pdb_search_with(&search, judge);
    if (judge->measure == PDB_BY_VALUE && candidates->history->resolved->selection.per_work)
        pdb_search_with(&search, pdb_judge_new(candidates->pool, candidates, PDB_BY_SHARE, NULL));
    PDB_EACH (change, search.changes) {
        const pdb_candidate *part = &candidates->list.items[change->part];
        uint32_t symbol = change->cause == PDB_MOVED && part->callee ? part->callee : part->symbol;
        /* A function that only has other callers now has not changed. */
        if (symbol != part->symbol && compared->estimates[PDB_TOTAL_OF][symbol].confidence < 1 - PDB_FALSE_ALARMS)
            continue;
        const char **cause = &compared->causes[symbol];
        compared->sizes[symbol] = fmax(compared->sizes[symbol], pdb_change_size(change));
        bool counted = *cause == pdb_cause_name(PDB_REGRESSION);
        compared->regressions += change->cause == PDB_REGRESSION && !counted;
        *cause = *cause && change->cause != PDB_REGRESSION ? *cause : pdb_cause_name(change->cause);
    }
}

static const char *find_obstacle(const pdb_candidates *candidates, const double *totals, double *exposures) {
    size_t split = candidates->history->fixed_split;
    if (candidates->had_negatives)
        return "some values are negative, so their noise cannot be judged";
    if (!(sum_of_bins(candidates, 0, split) > 0 && sum_of_bins(candidates, split, candidates->bin_count) > 0))
        return "one side has no samples";
    if (candidates->bin_count == 2 && !candidates->sample_weight.known)
        return "with one profile a side and values that are not sample counts, noise cannot be told from change";
    if (totals && !(expose_side(candidates, 0, split, totals[PDB_BASE], exposures) &&
                    expose_side(candidates, split, candidates->bin_count, totals[PDB_TARGET], exposures)))
        return "not every profile has the duration or work to divide by";
    return NULL;
}

pdb_comparison pdb_compare(pdb_pool *pool, const pdb_merge *merge, const double *totals,
                           const profdb_diff_options *options, profdb_result *result) {
    pdb_comparison compared = {"none", .causes = PDB_NEW(pool, const char *, merge->tree->symbols->count)};
    const pdb_sequence *history =
        pdb_sequence_of_sides(pool, merge, merge->selections[PDB_BASE], merge->selections[PDB_TARGET]);
    size_t split = history->fixed_split;
    if (split == 0 || split == history->bins.count) {
        compared.doubt = split ? "the selection has no profiles" : "the base has no profiles";
        return compared;
    }
    pdb_candidates *candidates = pdb_candidates_new(pool, history, true);
    double exposures[PDB_MAX_BINS];
    compared.doubt = find_obstacle(candidates, totals, exposures);
    if (compared.doubt)
        return compared;
    compared.method = candidates->bin_count == 2 ? "sampling" : "spread";
    if (candidates->bin_count == 2)
        pdb_result_warn(result, "single_run",
                        "with one profile a side, the intervals show sampling error alone; runs also differ in "
                        "other ways, which several profiles a side would show");
    if (fmin(sum_of_bins(candidates, 0, split), sum_of_bins(candidates, split, candidates->bin_count)) <
            PDB_MIN_SAMPLES / 2.0 &&
        history->resolved->temporality == PDB_DELTA)
        compared.doubt = pdb_format(pool, "too little data: a comparison needs %d samples a side", PDB_MIN_SAMPLES / 2);
    const pdb_judge *judge =
        pdb_judge_new(pool, candidates, totals ? PDB_BY_VALUE : PDB_BY_SHARE, totals ? exposures : NULL);
    compared.estimates[PDB_TOTAL_OF] = estimates_of(pool, judge, PDB_TOTAL_OF);
    compared.estimates[PDB_SELF_OF] = estimates_of(pool, judge, PDB_SELF_OF);
    find_causes(&compared, judge, options);
    return compared;
}
