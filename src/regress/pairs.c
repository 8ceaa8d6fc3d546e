#include "regress/pairs.h"
#include "regress/statistics.h"
#include <math.h>

static const char *const keys[] = {"comparison", "pair"};

bool pdb_drop_paired_runs(pdb_pool *pool, pdb_measurements *measurements) {
    size_t count = measurements->count, kept = 0;
    PDB_EACH (one, *measurements)
        if (!pdb_label_value(pool, one->series->labels, keys[0]) ||
            !pdb_label_value(pool, one->series->labels, keys[1]))
            measurements->items[kept++] = *one;
    measurements->count = kept;
    return kept < count;
}

static bool are_partners(const pdb_sequence *history, size_t base, size_t other) {
    for (size_t i = 0; i < PDB_COUNT(keys); i++) {
        const char *values[2];
        for (size_t side = 0; side < 2; side++)
            values[side] = pdb_label_value(
                history->pool, history->points.items[side ? other : base].measurement->series->labels, keys[i]);
        if (!values[0] || !values[1] || !pdb_same(values[0], values[1]))
            return false;
    }
    return true;
}

bool pdb_sides_are_paired(const pdb_sequence *history) {
    const pdb_bin *bins = history->bins.items;
    size_t split = history->fixed_split, half = history->points.count / 2;
    bool paired = history->bins.count == 2 * split;
    for (size_t bin = 0; paired && bin < split; bin++)
        paired = bins[split + bin].end == bins[bin].end + half && bins[split].first == half;
    for (size_t point = 0; paired && point < half; point++)
        paired = are_partners(history, point, half + point);
    return paired;
}

/* The rise that "ok" must rule out in a function with this share. It follows the error of sampling, so that functions
 * of all sizes need about as many pairs. */
static double margin_of(const pdb_test_model *model, double share) {
    double asked = model->min_change;
    if (model->candidates->sample_weight.exact && !asked)
        asked = PDB_EXACT_MIN_CHANGE;
    return fmax(log1p(asked ? asked : PDB_PAIRED_MARGIN) * sqrt(PDB_LARGE_SHARE / share),
                log1p(asked ? asked : PDB_PAIRED_WHOLE_MARGIN));
}

/* The largest of the upper confidence limits, each as a multiple of its margin. */
typedef struct limits {
    double now;    /* for one look, at a time that the results did not choose */
    double always; /* for all looks together */
    uint32_t widest;
} limits;

static void include_candidate(limits *found, const pdb_test_model *model, uint32_t candidate) {
    const pdb_candidates *all = model->candidates;
    size_t pairs = all->history->fixed_split;
    pdb_time_series series;
    pdb_time_series_load(&series, model, all->remaining, candidate, PDB_WHOLE);
    pdb_test test = pdb_test_step(&series, (pdb_contrast){0, pairs, pairs, all->bin_count});
    /* The search has dealt with a change that is proven: it is a finding, too small for one, or cost that only moved.
     */
    if (test.p_value <= PDB_ALPHA)
        return;
    double share = pdb_candidate_share(all, candidate);
    double margin = fmax(margin_of(model, share), 2 * test.tolerance);
    double now = (test.effect + pdb_t_critical(2 * PDB_ALPHA, test.degrees) * test.error) / margin;
    double critical = pdb_sequential_critical(2 * PDB_ALPHA, test.degrees, PDB_MIXTURE * (double)pairs);
    found->always = fmax(found->always, (test.effect + critical * test.error) / margin);
    if (now > found->now) {
        found->now = now;
        found->widest = candidate;
    }
}

static limits limits_of(const pdb_test_model *functions, const pdb_test_model *whole) {
    const pdb_candidates *all = functions->candidates;
    limits found = {0};
    if (whole->measure != PDB_BY_SHARE)
        include_candidate(&found, whole, PDB_WHOLE);
    for (uint32_t candidate = 1; candidate < all->list.count; candidate++) {
        const pdb_candidate *one = &all->list.items[candidate];
        double share = pdb_candidate_share(all, candidate);
        /* The odds of a function that is most of the cost are those of the rest, so the whole stands for it. */
        bool dominates = functions->measure == PDB_BY_SHARE && share > PDB_MAX_BUDGET;
        if (one->testable && one->kind != PDB_CALL_OF && share >= PDB_SMALL_SHARE && !dominates)
            include_candidate(&found, functions, candidate);
    }
    return found;
}

/* A profile of CPU time does not show waiting, so the runs' wall times get a paired t-test of their own. */
static pdb_test test_wall_time(const pdb_sequence *history) {
    double pairs = (double)history->fixed_split, sum = 0, squares = 0;
    for (const pdb_bin *base = history->bins.items; base < history->bins.items + history->fixed_split; base++) {
        const pdb_bin *other = base + history->fixed_split;
        double change = log(other->seconds / other->work / (base->seconds / base->work));
        sum += change;
        squares += change * change;
    }
    pdb_test test = {.effect = sum / pairs, .degrees = pairs - 1 + PDB_WHOLE_PRIOR_DEGREES};
    double prior = PDB_WHOLE_PRIOR_DEGREES * 2 * pow(PDB_WHOLE_NOISE, 2);
    test.error = sqrt((squares - sum * test.effect + prior) / test.degrees / pairs);
    test.p_value = pdb_sequential_p_value(test.effect / test.error, test.degrees, PDB_MIXTURE * pairs);
    return test;
}

const char *pdb_verdict_note_pairs(pdb_verdict *verdict, const pdb_test_model *functions, const pdb_test_model *whole,
                                   const pdb_search *search) {
    const pdb_candidates *all = functions->candidates;
    verdict->paired = true;
    if (all->history->fixed_split < 2)
        return "one pair of runs cannot show how much runs differ";
    limits found = limits_of(functions, whole);
    /* A proven change that is too small to report was missed too. */
    double reach = fmax(found.now, fmin(log1p(pdb_min_change(functions)) / margin_of(functions, PDB_LARGE_SHARE), 1));
    verdict->could_miss[0] = expm1(reach * margin_of(functions, PDB_SMALL_SHARE));
    verdict->could_miss[1] = expm1(reach * margin_of(functions, PDB_LARGE_SHARE));
    verdict->settled = !verdict->regressions && found.always <= 1;
    /* Where only the whole is proven to cost more, further pairs may yet name the function. */
    PDB_EACH (change, search->changes)
        if (verdict->regressions && change->cause == PDB_REGRESSION && change->fit.test.early)
            verdict->settled |= change->candidate != PDB_WHOLE || found.now <= 1;
    if (found.now > 1)
        return pdb_format(verdict->pool, "the runs are too few or differ too much to rule out that %s costs more",
                          found.widest ? pdb_symbol_name(all, all->list.items[found.widest].symbol) : "the whole");
    pdb_test wall = all->history->has_seconds && all->history->has_work ? test_wall_time(all->history) : (pdb_test){0};
    if (verdict->regressions || wall.effect < log1p(fmax(PDB_PAIRED_MARGIN, functions->min_change)))
        return NULL;
    if (wall.p_value <= PDB_ALPHA)
        return pdb_format(verdict->pool, "the runs take ×%.3g as long by the clock, and the profiles do not show why",
                          exp(wall.effect));
    verdict->settled &= wall.effect < PDB_MIN_T * wall.error;
    return NULL;
}
