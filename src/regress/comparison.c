#include "regress/comparison.h"
#include "regress/load.h"
#include "regress/pairs.h"
#include "regress/statistics.h"
#include <math.h>

static double whole_of(const pdb_candidates *all, size_t first, size_t end) {
    return pdb_candidate_sum(all, all->recorded, PDB_WHOLE, first, end);
}

static double weight_of(const pdb_bin *bin, const profdb_selection *selection) {
    return selection->per_work ? bin->work : selection->rate ? bin->seconds : bin->profiles;
}

/* Exposures that make a side's cost its value as shown, whatever the aggregate. False if there are none. */
static bool set_exposures(const pdb_candidates *all, size_t first, size_t end, double value, double *exposures) {
    const pdb_sequence *history = all->history;
    double weight = 0;
    for (size_t bin = first; bin < end; bin++)
        weight += weight_of(&history->bins.items[bin], &history->resolved->selection);
    double scale = whole_of(all, first, end) / value / weight;
    for (size_t bin = first; bin < end; bin++)
        exposures[bin] = scale * weight_of(&history->bins.items[bin], &history->resolved->selection);
    return isfinite(scale) && scale > 0;
}

/* An interval that is as sure of the sign as the test is. */
static void agree_with_test(pdb_estimate *estimate, const pdb_test *test) {
    estimate->confidence = fmax(estimate->confidence, 1 - fmin(test->p_value, 1));
    if (test->p_value <= PDB_ALPHA)
        estimate->margin =
            fmin(estimate->margin, fabs(estimate->change) * test->error / fabs(test->effect) *
                                       fmin(pdb_t_critical(PDB_INTERVAL_ALPHA, test->degrees),
                                            fabs(test->effect) / test->error * (1 - PDB_INTERVAL_ALPHA)));
}

/* The test's variance, carried from logarithms to the measure. With one profile a side it is that of sampling alone. */
static pdb_estimate estimate_of(const pdb_test_model *model, uint32_t candidate, double critical) {
    const pdb_candidates *all = model->candidates;
    size_t split = all->history->fixed_split;
    pdb_time_series series;
    pdb_time_series_load(&series, model, all->recorded, candidate, PDB_WHOLE);
    pdb_test test = pdb_test_step(&series, (pdb_contrast){0, split, split, all->bin_count});
    double values[2], variance = 0;
    for (size_t side = 0; side < 2; side++) {
        size_t first = side ? split : 0, end = side ? all->bin_count : split;
        double size = 0;
        for (size_t bin = first; bin < end; bin++)
            size += series.references[bin] + (model->measure == PDB_BY_SHARE ? series.counts[bin] : 0);
        values[side] = pdb_candidate_sum(all, all->recorded, candidate, first, end) / size;
        double slope = values[side] * (model->measure == PDB_BY_SHARE ? 1 - values[side] : 1);
        double between_runs = test.excess * (1 / (double)(end - first) + test.drift / 2);
        variance += slope / size + (all->bin_count > 2 ? slope * slope * between_runs : 0);
    }
    pdb_estimate estimate = {.change = values[1] - values[0], .margin = critical * sqrt(fmax(variance, 0))};
    agree_with_test(&estimate, &test);
    return estimate;
}

static pdb_estimate *estimates_of(pdb_pool *pool, const pdb_test_model *model, pdb_candidate_kind kind) {
    const pdb_candidates *all = model->candidates;
    pdb_estimate *estimates = PDB_NEW(pool, pdb_estimate, all->tree->symbols->count);
    double degrees = all->bin_count > 2 ? (double)all->bin_count - 2 + PDB_PRIOR_DEGREES : INFINITY;
    double critical = pdb_t_critical(PDB_INTERVAL_ALPHA, degrees);
    for (size_t symbol = 0; symbol < all->tree->symbols->count; symbol++) {
        uint32_t candidate = all->of_symbol[kind][all->renames.latest[symbol]];
        pdb_poll();
        if (candidate != PDB_NONE)
            estimates[symbol] = estimate_of(model, candidate, critical);
    }
    return estimates;
}

/* A row is a cause only if its own figures moved the same way. A rise that only its share shows is a suspect. */
static void note_change(pdb_comparison *compared, const pdb_change *change) {
    const pdb_candidates *all = change->model->candidates;
    const pdb_candidate *blamed = &all->list.items[change->candidate];
    pdb_estimate *estimates = compared->estimates[blamed->kind == PDB_SELF_OF];
    uint32_t symbol = blamed->symbol;
    if (blamed->callee && (change->cause == PDB_MOVED || !(estimates[symbol].change * change->fit.test.effect > 0)))
        symbol = blamed->callee;
    bool agrees = estimates[symbol].change * change->fit.test.effect > 0;
    /* A function that only has other callers now has not changed. */
    if (change->cause == PDB_MOVED && estimates[symbol].confidence < 1 - PDB_ALPHA)
        return;
    /* Nor has a function merely moved if its own code took over some cost while it grew as a whole. */
    const pdb_estimate *total = &compared->estimates[PDB_TOTAL_OF][symbol];
    if (change->cause == PDB_MOVED && blamed->kind == PDB_SELF_OF && total->change > 2 * fabs(estimates[symbol].change))
        return;
    if (change->suspect || !agrees) {
        if (change->cause == PDB_REGRESSION) {
            pdb_verdict_add_suspect(&compared->verdict, change, NULL);
            compared->sizes[symbol] = fmax(compared->sizes[symbol], change->size);
        }
        return;
    }
    agree_with_test(&estimates[symbol], &change->fit.test);
    compared->sizes[symbol] = fmax(compared->sizes[symbol], change->size);
    const char **cause = &compared->causes[symbol];
    compared->verdict.regressions += change->cause == PDB_REGRESSION && *cause != pdb_cause_name(PDB_REGRESSION);
    *cause = *cause && change->cause != PDB_REGRESSION ? *cause : pdb_cause_name(change->cause);
}

static void note_renames(pdb_comparison *compared, const pdb_candidates *all) {
    for (uint32_t former = 1; former < all->tree->symbols->count; former++) {
        uint32_t latest = all->renames.latest[former];
        if (latest == former)
            continue;
        compared->causes[former] = pdb_cause_name(PDB_MOVED);
        compared->causes[latest] = compared->causes[latest] ? compared->causes[latest] : pdb_cause_name(PDB_MOVED);
    }
}

/* The smallest of the first `count` candidates that is large and rose as much as a suspect, however unsure that is; or
 * NULL. */
static const pdb_candidate *find_large_rise(const pdb_test_model *model, size_t count) {
    const pdb_candidate *risen = NULL;
    const pdb_candidates *all = model->candidates;
    size_t split = all->history->fixed_split;
    pdb_time_series series;
    for (uint32_t candidate = 0; candidate < count; candidate++) {
        const pdb_candidate *one = &all->list.items[candidate];
        double share = pdb_candidate_share(all, candidate);
        /* The odds of a function that is nearly everything are as noisy as those of a small one. */
        if (candidate == PDB_WHOLE ? model->measure == PDB_BY_SHARE : fmin(share, 1 - share) < PDB_LARGE_SHARE)
            continue;
        pdb_time_series_load(&series, model, all->remaining, candidate, PDB_WHOLE);
        if (pdb_time_series_cost(&series, split, all->bin_count) >=
            fmax(PDB_SUSPECT_RATIO, 1 + model->min_change) * pdb_time_series_cost(&series, 0, split))
            risen = !risen || one->samples < risen->samples ? one : risen;
    }
    return risen;
}

static const char *why_untestable(const pdb_candidates *all, const double *totals, double *exposures) {
    size_t split = all->history->fixed_split;
    if (all->had_negatives)
        return "some values are negative, so their noise cannot be judged";
    if (!(whole_of(all, 0, split) > 0 && whole_of(all, split, all->bin_count) > 0))
        return "one side has no samples";
    if (all->bin_count == 2 && !all->sample_weight.known)
        return "with one profile a side and values that are not sample counts, noise cannot be told from change";
    if (totals && !(set_exposures(all, 0, split, totals[PDB_BASE], exposures) &&
                    set_exposures(all, split, all->bin_count, totals[PDB_TARGET], exposures)))
        return "not every profile has the duration or work to divide by";
    return NULL;
}

pdb_comparison pdb_compare(pdb_pool *pool, const pdb_merge *merge, const double *totals,
                           const profdb_diff_options *options, profdb_result *result) {
    size_t symbols = merge->tree->symbols->count;
    pdb_comparison compared = {.method = "none", .verdict = pdb_verdict_new(pool, result)};
    compared.causes = PDB_NEW(pool, const char *, symbols);
    compared.sizes = PDB_NEW(pool, double, symbols);
    const char **doubt = &compared.verdict.doubt;
    pdb_sequence *history = pdb_sequence_of_sides(pool, merge);
    size_t split = history->fixed_split;
    if (split == 0 || split == history->bins.count) {
        *doubt = split ? "the selection has no profiles" : "the base has no profiles";
        return compared;
    }
    history->paired = pdb_sides_are_paired(history);
    pdb_candidates *all = pdb_candidates_new(pool, history, true);
    double by_value[PDB_MAX_BINS];
    *doubt = why_untestable(all, totals, by_value);
    if (*doubt)
        return compared;
    compared.method = all->bin_count == 2 ? "sampling" : "spread";
    if (all->bin_count == 2)
        pdb_result_warn(
            result, "single_run",
            "with one profile a side, the intervals show sampling error alone, and the verdict assumes that "
            "runs differ by %g%%; several profiles a side would show smaller changes",
            100 * (all->sample_weight.exact ? PDB_EXACT_NOISE : PDB_ASSUMED_NOISE));

    /* Functions are tested by share, which takes out each run's speed, and then the whole by its value. Exact counts
     * have no speed to take out. */
    bool levels = totals && history->resolved->temporality == PDB_GAUGE;
    pdb_measure measure = levels ? PDB_BY_LEVEL : totals && all->sample_weight.exact ? PDB_BY_VALUE : PDB_BY_SHARE;
    pdb_test_model functions =
        pdb_test_model_of(all, measure, totals ? by_value : pdb_weigh_load(history), options->min_change);
    pdb_test_model shown = totals && measure == PDB_BY_SHARE
                               ? pdb_test_model_of(all, PDB_BY_VALUE, by_value, options->min_change)
                               : functions;
    compared.estimates[PDB_TOTAL_OF] = estimates_of(pool, &shown, PDB_TOTAL_OF);
    compared.estimates[PDB_SELF_OF] = estimates_of(pool, &shown, PDB_SELF_OF);
    pdb_search search = {.pool = pool, .min_change = options->min_change, .min_share = options->min_share};
    pdb_search_with(&search, &functions);
    if (shown.measure != measure)
        pdb_search_with(&search, &shown);
    PDB_EACH (change, search.changes)
        note_change(&compared, change);
    note_renames(&compared, all);

    bool too_few = fmin(whole_of(all, 0, split), whole_of(all, split, all->bin_count)) < PDB_MIN_SAMPLES / 2.0;
    const char *too_noisy = history->paired ? pdb_verdict_note_pairs(&compared.verdict, &functions, &shown, &search)
                                            : pdb_verdict_note_power(&compared.verdict, &functions);
    /* One run a side has no measured noise to hold against it, so it passes if the two runs agree. */
    const pdb_candidate *risen = history->paired ? NULL : find_large_rise(&functions, all->list.count);
    if (all->bin_count == 2 && !history->paired && !risen && !find_large_rise(&shown, 1))
        too_noisy = NULL;
    /* What could be missed is worked out for a typical function. One that changed within a side is far noisier. */
    bool explained = false;
    PDB_EACH (change, search.changes)
        explained |= change->cause != PDB_IMPROVEMENT;
    if (risen && risen->symbol && !explained && !too_noisy)
        too_noisy = pdb_format(pool,
                               "%s costs more, but differs too much within a side to prove it; `profdb regress` finds "
                               "a change that lies within one",
                               pdb_symbol_name(all, risen->symbol));
    if (too_few && history->resolved->temporality == PDB_DELTA)
        *doubt = pdb_format(pool, "too little data: a comparison needs %d samples a side", PDB_MIN_SAMPLES / 2);
    else
        *doubt = all->renames.doubt ? all->renames.doubt : too_noisy;
    compared.verdict.settled &= !too_few && !compared.verdict.suspects.count;
    return compared;
}
