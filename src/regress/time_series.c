#include "regress/time_series.h"
#include "regress/statistics.h"
#include <math.h>

/* Added to a typical bin's count, so that zero has a logarithm. */
#define PSEUDOCOUNT 0.5

static double sum_of(const double *values, size_t first, size_t end) {
    double sum = 0;
    for (size_t bin = first; bin < end; bin++)
        sum += values[bin];
    return sum;
}

/* The counts and references, as the measure defines them. Returns the candidate's share of the service. */
static double load_counts(pdb_time_series *series, const float *table, uint32_t candidate, uint32_t context) {
    const pdb_candidates *all = series->model->candidates;
    const float *counts = pdb_candidate_row(all, table, candidate);
    const float *own = pdb_candidate_row(all, all->remaining, candidate);
    const float *within = pdb_candidate_row(all, all->remaining, context);
    bool by_share = series->model->measure == PDB_BY_SHARE;
    for (size_t bin = 0; bin < series->bins; bin++) {
        series->counts[bin] = counts[bin];
        series->references[bin] = by_share ? fmax(within[bin] - own[bin], 0) : series->model->exposures[bin];
    }
    return pdb_candidate_share(all, candidate);
}

/* The pseudocount follows a bin's size, so that a rare function's logarithm does not follow the load. */
static void take_logs(pdb_time_series *series) {
    double odds = series->model->measure == PDB_BY_SHARE;
    double count = sum_of(series->counts, 0, series->bins);
    double total = sum_of(series->references, 0, series->bins) + odds * count;
    double pseudo = PSEUDOCOUNT * (double)series->bins / total;
    for (size_t bin = 0; bin < series->bins; bin++) {
        double size = series->references[bin] + odds * series->counts[bin];
        double expected = size * count / total;
        double sampling = 1 / (expected + PSEUDOCOUNT) + odds / (odds * (size - expected) + PSEUDOCOUNT);
        double ratio = (series->counts[bin] + pseudo * size) / (series->references[bin] + odds * pseudo * size);
        series->logs[bin] = size > 0 ? log(ratio) : 0;
        series->weights[bin] = size > 0 ? 1 / (sampling + series->prior_variance) : 0;
    }
    /* What a pair's two runs have in common cancels only if they weigh the same. */
    const pdb_sequence *history = series->model->candidates->history;
    for (size_t bin = 0; history->paired && bin < history->fixed_split; bin++) {
        double *base = &series->weights[bin], *other = base + history->fixed_split;
        *base = *other = *base > 0 && *other > 0 ? 2 / (1 / *base + 1 / *other) : 0;
    }
}

static bool is_exact(const pdb_test_model *model) {
    return model->candidates->sample_weight.exact;
}

/* The assumed variance shrinks quickly as there are more bins to measure it from. */
static double assumed_variance(const pdb_test_model *model) {
    double bins = (double)model->candidates->bin_count;
    return pow(is_exact(model) ? PDB_EXACT_NOISE : PDB_ASSUMED_NOISE / fmax(bins - 1, 1), 2);
}

double pdb_min_change(const pdb_test_model *model) {
    if (model->min_change)
        return model->min_change;
    if (model->measure == PDB_BY_RATE)
        return PDB_DEFAULT_MIN_RATE_CHANGE;
    return is_exact(model) ? PDB_EXACT_MIN_CHANGE : PDB_DEFAULT_MIN_CHANGE;
}

/* Where runs are added until a change is proven, proving half of the smallest change keeps a lucky look at a much
 * smaller one from being reported. */
static double tolerance_of(const pdb_test_model *model, pdb_owner owner) {
    const pdb_sequence *history = model->candidates->history;
    double half = log1p(pdb_min_change(model)) / 2;
    double usual = (owner == PDB_SYSTEM ? PDB_SYSTEM_TOLERANCE : PDB_TOLERANCE) *
                   (history->fixed_split ? PDB_COMPARISON_TOLERANCE_FRACTION : 1);
    if (is_exact(model))
        return half;
    return !history->paired || !model->min_change ? usual : owner == PDB_SYSTEM ? fmax(usual, half) : half;
}

static double drift_of(const pdb_test_model *model, bool whole) {
    return model->candidates->history->paired ? 0 : whole ? PDB_WHOLE_DRIFT : PDB_DRIFT;
}

void pdb_time_series_load(pdb_time_series *series, const pdb_test_model *model, const float *table, uint32_t candidate,
                          uint32_t context) {
    bool whole = candidate == PDB_WHOLE;
    series->model = model;
    series->bins = model->candidates->bin_count;
    bool follows_speed = whole && !is_exact(model);
    series->prior_variance =
        whole ? fmax(follows_speed * pow(PDB_WHOLE_NOISE, 2), assumed_variance(model)) : model->prior_variance;
    series->prior_degrees = follows_speed ? PDB_WHOLE_PRIOR_DEGREES : PDB_PRIOR_DEGREES;
    series->tolerance = tolerance_of(model, model->candidates->list.items[candidate].owner);
    series->budget = fmin(load_counts(series, table, candidate, context), whole ? PDB_WHOLE_BUDGET : PDB_MAX_BUDGET);
    series->drift = drift_of(model, whole);
    take_logs(series);
}

double pdb_time_series_cost(const pdb_time_series *series, size_t first, size_t end) {
    double count = 0, reference = 0;
    for (size_t bin = first; bin < end; bin++) {
        count += series->weights[bin] > 0 ? series->counts[bin] : 0;
        reference += series->weights[bin] > 0 ? series->references[bin] : 0;
    }
    return count > 0 ? count / fmax(reference, PSEUDOCOUNT * (series->model->measure == PDB_BY_SHARE)) : 0;
}

pdb_residuals pdb_residuals_of(const pdb_time_series *series, const double *fitted_logs) {
    pdb_residuals made = {0};
    double previous = 0, products = 0;
    for (size_t bin = 0; bin < series->bins; bin++) {
        if (!(series->weights[bin] > 0))
            continue;
        double residual = (series->logs[bin] - fitted_logs[bin]) * sqrt(series->weights[bin]);
        made.squares += residual * residual;
        made.degrees++;
        products += residual * previous;
        previous = residual;
    }
    made.autocorrelation = fmin(fmax(products / made.squares, 0), PDB_MAX_AUTOCORRELATION);
    return made;
}

/* A median of squares understates a variance by this much, by Wilson and Hilferty's approximation. */
static double median_of_chi_squared(double degrees) {
    return pow(1 - 2 / (9 * degrees), 3);
}

double pdb_robust_dispersion(const pdb_time_series *series) {
    double squares[PDB_MAX_BINS];
    size_t count = 0;
    for (size_t bin = 1; bin < series->bins; bin++)
        if (series->weights[bin] > 0 && series->weights[bin - 1] > 0)
            squares[count++] = pow(series->logs[bin] - series->logs[bin - 1], 2) /
                               (1 / series->weights[bin] + 1 / series->weights[bin - 1]);
    double own = pdb_median(squares, count) / median_of_chi_squared(1);
    double degrees = (double)count / 2;
    return (degrees * own + series->prior_degrees) / (degrees + series->prior_degrees);
}

/* Returns the mean, and sets the sum of the weights. */
static double weighted_mean(const pdb_time_series *series, size_t first, size_t end, double *weight) {
    double sum = 0;
    for (size_t bin = first; bin < end; bin++)
        sum += series->weights[bin] * series->logs[bin];
    *weight = sum_of(series->weights, first, end);
    return sum / *weight;
}

double pdb_test_allowance(const pdb_test *test) {
    return fmin(PDB_FEW_PROFILES * (1 / test->profiles[0] + 1 / test->profiles[1]), 1);
}

static double null_change(const pdb_test *test) {
    return test->tolerance * (test->firm ? 1 : sqrt(pdb_test_allowance(test)));
}

/* One-sided, against a change as large as the tolerance, as McCarthy and Smyth's TREAT is. */
static void set_p_value(pdb_test *test) {
    test->error = sqrt(test->variances[0] + test->variances[1] + test->drift * test->excess);
    double t = (fabs(test->effect) - null_change(test)) / test->error;
    double trials = test->trials / (test->pairs ? PDB_LAST_LOOK_FRACTION : 1);
    test->p_value = t > PDB_MIN_T ? trials * pdb_t_p_value(t, test->degrees) / 2 : INFINITY;
    test->early = test->pairs && t > PDB_MIN_T &&
                  test->trials / (1 - PDB_LAST_LOOK_FRACTION) *
                          pdb_sequential_p_value(t, test->degrees, PDB_MIXTURE * test->pairs) / 2 <=
                      PDB_ALPHA;
}

/* The p-value if sampling were the only noise. It is the larger where counts are too few for their logarithms. */
static double sampling_p_value(const pdb_time_series *series, pdb_contrast window) {
    double counts[2] = {0, 0}, references[2] = {0, 0};
    for (size_t bin = window.first; bin < window.end; bin++) {
        bool used = series->weights[bin] > 0 && (bin < window.split || bin >= window.resume);
        counts[bin >= window.split] += used * series->counts[bin];
        references[bin >= window.split] += used * series->references[bin];
    }
    if (series->model->measure == PDB_BY_SHARE && references[0] + references[1] < counts[0] + counts[1])
        return pdb_t_p_value(sqrt(pdb_deviance_of_ratio(references, counts[1] / counts[0])), INFINITY) / 2;
    return pdb_t_p_value(sqrt(pdb_deviance_of_ratio(counts, references[1] / references[0])), INFINITY) / 2;
}

pdb_test pdb_test_window(const pdb_time_series *series, pdb_contrast window, pdb_residuals residuals) {
    const pdb_sequence *history = series->model->candidates->history;
    pdb_test test = {.window = window, .tolerance = series->tolerance};
    test.pairs = history->paired ? (double)history->fixed_split : 0;
    test.firm = history->paired || is_exact(series->model);
    double weights[2], bins = 0;
    test.effect = weighted_mean(series, window.resume, window.end, &weights[1]) -
                  weighted_mean(series, window.first, window.split, &weights[0]);
    test.before = pdb_time_series_cost(series, window.first, window.split);
    test.after = pdb_time_series_cost(series, window.resume, window.end);
    for (size_t bin = window.first; bin < window.end; bin++) {
        bool counts = series->weights[bin] > 0 && (bin < window.split || bin >= window.resume);
        bins += counts;
        test.profiles[bin >= window.split] += counts ? history->bins.items[bin].profiles : 0;
    }
    /* The series' own variance is shrunk towards the prior, and is never below that of sampling. */
    bool own_noise =
        is_exact(series->model) && residuals.degrees > 0 && residuals.squares > PDB_OWN_NOISE * residuals.degrees;
    double prior_degrees = own_noise ? 0 : series->prior_degrees;
    test.degrees = fmax(residuals.degrees, 0) + prior_degrees;
    double expected = bins / (weights[0] + weights[1]);
    double sampling = fmax(expected - series->prior_variance, 0);
    test.bin_variance = fmax(expected * (residuals.squares + prior_degrees) / test.degrees, sampling);
    test.excess = test.bin_variance - sampling;
    for (size_t side = 0; side < 2; side++)
        test.variances[side] = test.bin_variance / expected / weights[side];
    test.drift = series->drift + residuals.autocorrelation / (1 - residuals.autocorrelation);
    /* Neighbouring places share most of their bins, so they count as far fewer tries than there are. */
    test.trials = (history->fixed_split ? 1 : sqrt((double)series->bins)) / series->budget;
    set_p_value(&test);
    if (isfinite(test.p_value))
        test.p_value = fmax(test.p_value, test.trials * sampling_p_value(series, window));
    if (!(test.effect * (test.after - test.before) > 0))
        test.p_value = INFINITY;
    return test;
}

/* The scatter of the pairs' differences around their mean. */
static pdb_residuals residuals_of_pairs(const pdb_time_series *series, double change) {
    pdb_residuals made = {.degrees = -1};
    size_t pairs = series->bins / 2;
    for (size_t bin = 0; bin < pairs; bin++) {
        made.squares += pow(series->logs[pairs + bin] - series->logs[bin] - change, 2) * series->weights[bin] / 2;
        made.degrees += series->weights[bin] > 0;
    }
    return made;
}

static pdb_residuals residuals_of_step(const pdb_time_series *series, pdb_contrast window) {
    double fitted[PDB_MAX_BINS] = {0}, weight;
    double before = weighted_mean(series, window.first, window.split, &weight);
    double after = weighted_mean(series, window.resume, window.end, &weight);
    /* Exact counts do not drift, so pairing them would only lose degrees of freedom. */
    bool paired = series->model->candidates->history->paired;
    if (paired && !is_exact(series->model))
        return residuals_of_pairs(series, after - before);
    double outside = 0;
    for (size_t bin = 0; bin < series->bins; bin++) {
        bool early = bin >= window.first && bin < window.split, late = bin >= window.resume && bin < window.end;
        fitted[bin] = early ? before : late ? after : series->logs[bin];
        outside += !early && !late && series->weights[bin] > 0;
    }
    pdb_residuals residuals = pdb_residuals_of(series, fitted);
    residuals.degrees -= 2 + outside;
    residuals.autocorrelation *= !paired;
    return residuals;
}

pdb_test pdb_test_step(const pdb_time_series *series, pdb_contrast window) {
    return pdb_test_window(series, window, residuals_of_step(series, window));
}

double pdb_test_runs_needed(const pdb_test *test, bool both_sides) {
    double each = test->profiles[1] * test->variances[1] / test->bin_variance; /* profiles in a bin */
    pdb_test later = *test;
    for (int runs = 1; runs <= PDB_MAX_MORE_RUNS; runs++) {
        for (size_t side = !both_sides; side < 2; side++) {
            later.variances[side] = 1 / (1 / later.variances[side] + 1 / test->bin_variance);
            later.profiles[side] += each;
            later.degrees++;
        }
        later.degrees -= test->pairs > 0;
        later.pairs += test->pairs > 0;
        set_p_value(&later);
        if (later.p_value <= PDB_ALPHA)
            return fmax(round(runs * each), 1);
    }
    return 0;
}

/* The median over the functions, by cost, of the variance that sampling leaves unexplained. */
static double estimate_prior(const pdb_test_model *model) {
    const pdb_candidates *all = model->candidates;
    size_t split = all->history->fixed_split, bins = all->bin_count;
    pdb_pool *scratch = pdb_pool_new(all->pool);
    pdb_weighted_values excesses = {0};
    pdb_time_series series;
    for (uint32_t candidate = 1; bins > 2 && candidate < all->list.count; candidate++) {
        double share = pdb_candidate_share(all, candidate);
        if (!all->list.items[candidate].testable || share < PDB_SMALL_SHARE)
            continue;
        pdb_time_series_load(&series, model, all->remaining, candidate, PDB_WHOLE);
        pdb_residuals residuals =
            residuals_of_step(&series, (pdb_contrast){0, split ? split : bins / 2, split ? split : bins / 2, bins});
        double dispersion = residuals.squares / residuals.degrees / median_of_chi_squared(residuals.degrees);
        if (!split) {
            series.prior_degrees = 0;
            dispersion = pdb_robust_dispersion(&series);
        }
        double excess = (dispersion - 1) * (double)bins / sum_of(series.weights, 0, bins);
        if (isfinite(excess))
            PDB_PUSH(scratch, excesses, (pdb_weighted_value){.value = excess, .weight = fmin(share, 1 - share)});
    }
    double median = pdb_weighted_median(&excesses);
    pdb_pool_free(scratch);
    return fmax(median, assumed_variance(model));
}

pdb_test_model pdb_test_model_of(pdb_candidates *candidates, pdb_measure measure, const double *exposures,
                                 double min_change) {
    pdb_test_model model = {
        .candidates = candidates, .measure = measure, .exposures = exposures, .min_change = min_change};
    if (measure != PDB_BY_RATE && measure != PDB_BY_WORK)
        model.prior_variance = estimate_prior(&model);
    return model;
}

double pdb_could_miss(const pdb_test_model *model, double share) {
    const pdb_candidates *all = model->candidates;
    size_t bins = all->bin_count, split = all->history->fixed_split ? all->history->fixed_split : bins / 2;
    const float *wholes = pdb_candidate_row(all, all->recorded, PDB_WHOLE);
    pdb_time_series series = {.model = model,
                              .bins = bins,
                              .budget = share,
                              .tolerance = tolerance_of(model, PDB_PROGRAM),
                              .drift = PDB_DRIFT};
    series.prior_variance = model->prior_variance;
    series.prior_degrees = PDB_PRIOR_DEGREES;
    for (size_t bin = 0; bin < bins; bin++) {
        series.counts[bin] = share * wholes[bin];
        series.references[bin] = model->measure == PDB_BY_SHARE ? (1 - share) * wholes[bin] : model->exposures[bin];
    }
    take_logs(&series);
    pdb_residuals typical = {.squares = (double)bins - 2, .degrees = (double)bins - 2};
    pdb_test test = pdb_test_window(&series, (pdb_contrast){0, split, split, bins}, typical);
    double minimum = is_exact(model) ? fmax(PDB_EXACT_SHARE_FLOOR / share, pdb_min_change(model))
                                     : PDB_SHARE_FLOOR * pdb_test_allowance(&test) / share;
    /* It is seen if it is a finding, or else a suspect. */
    const double alphas[] = {PDB_ALPHA, PDB_UNPROVABLE_ALPHA};
    const double floors[] = {minimum, fmax(PDB_SUSPECT_SHARE / share, PDB_SUSPECT_RATIO - 1)};
    double smallest = INFINITY;
    for (size_t i = 0; i < PDB_COUNT(alphas); i++) {
        double critical = fmax(pdb_t_critical(2 * alphas[i] / test.trials, test.degrees), PDB_MIN_T);
        double by_test = null_change(&test) + critical * test.error;
        smallest = fmin(smallest, expm1(fmax(by_test, log1p(floors[i])) + PDB_POWER_QUANTILE * test.error));
    }
    return smallest;
}
