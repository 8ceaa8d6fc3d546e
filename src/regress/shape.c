#include "regress/shape.h"
#include "regress/statistics.h"
#include <math.h>

enum {
    MAX_KNOTS = 32,      /* starts of growth that are tried */
    MIN_GROWTH_BINS = 8, /* fewer cannot tell a slope from a step */
};

static const pdb_fit no_fit = {.test.p_value = INFINITY};

static const pdb_sequence *history_of(const pdb_time_series *series) {
    return series->model->candidates->history;
}

/* One bin alone is no level to compare with, unless it has many profiles and a deploy soon follows. */
static size_t first_cut(const pdb_time_series *series) {
    return history_of(series)->early_deploy ? 1 : 2;
}

void pdb_drop_spikes(pdb_time_series *series) {
    if (history_of(series)->fixed_split)
        return;
    double limit = pow(PDB_SPIKE, 2) * pdb_robust_dispersion(series);
    bool spike[PDB_MAX_BINS] = {false};
    for (size_t bin = first_cut(series) == 1; bin + 1 < series->bins; bin++) {
        size_t reach = bin >= 2 && bin + 2 < series->bins ? 2 : 1, count = 0;
        double near[5];
        for (size_t other = bin ? bin - reach : 0; other <= (bin ? bin : 1) + reach; other++)
            if (series->weights[other] > 0)
                near[count++] = series->logs[other];
        spike[bin] = count >= 3 && pow(series->logs[bin] - pdb_median(near, count), 2) * series->weights[bin] > limit;
    }
    for (size_t bin = 0; bin < series->bins; bin++)
        series->weights[bin] *= !spike[bin];
}

/* A series cut into stretches of one level. Segment i has the bins from cuts[i] to cuts[i + 1]. */
typedef struct segments {
    const pdb_time_series *series;
    size_t count, cuts[PDB_MAX_BREAKS + 3];
    double weights[PDB_MAX_BINS + 1], sums[PDB_MAX_BINS + 1]; /* of the bins before each */
} segments;

static void begin_segments(segments *s, const pdb_time_series *series) {
    s->series = series;
    s->count = 1;
    s->cuts[0] = 0;
    s->cuts[1] = series->bins;
    s->weights[0] = s->sums[0] = 0;
    for (size_t bin = 0; bin < series->bins; bin++) {
        s->weights[bin + 1] = s->weights[bin] + series->weights[bin];
        s->sums[bin + 1] = s->sums[bin] + series->weights[bin] * series->logs[bin];
    }
}

static double mean_of(const segments *s, size_t first, size_t end) {
    return (s->sums[end] - s->sums[first]) / (s->weights[end] - s->weights[first]);
}

static double level_of(const segments *s, size_t segment) {
    return mean_of(s, s->cuts[segment], s->cuts[segment + 1]);
}

/* The cut that lowers the sum of squares most, or 0. Sets by how much. */
static size_t best_cut(const segments *s, double *gain) {
    size_t best = 0;
    *gain = 0;
    for (size_t segment = 0; segment < s->count; segment++) {
        size_t first = s->cuts[segment], end = s->cuts[segment + 1];
        for (size_t cut = first ? first + 1 : first_cut(s->series); cut < end; cut++) {
            double left = s->weights[cut] - s->weights[first], right = s->weights[end] - s->weights[cut];
            double fall = pow(mean_of(s, cut, end) - mean_of(s, first, cut), 2) * left * right / (left + right);
            if (left > 0 && right > 0 && fall > *gain && history_of(s->series)->bins.items[cut].may_start) {
                *gain = fall;
                best = cut;
            }
        }
    }
    return best;
}

/* Returns the cut's place among the cuts. */
static size_t add_cut(segments *s, size_t cut) {
    size_t place = ++s->count;
    for (; s->cuts[place - 1] > cut; place--)
        s->cuts[place] = s->cuts[place - 1];
    s->cuts[place] = cut;
    return place;
}

static pdb_residuals residuals_of(const segments *s) {
    double fitted[PDB_MAX_BINS];
    for (size_t segment = 0; segment < s->count; segment++)
        for (size_t bin = s->cuts[segment]; bin < s->cuts[segment + 1]; bin++)
            fitted[bin] = level_of(s, segment);
    pdb_residuals residuals = pdb_residuals_of(s->series, fitted);
    residuals.degrees -= (double)s->count;
    return residuals;
}

/* Whether the segment is a brief stage on the way from the one before it to the one after. */
static bool is_transition(const segments *s, size_t segment) {
    return segment > 0 && segment + 1 < s->count &&
           s->cuts[segment + 1] - s->cuts[segment] <= PDB_MAX_TRANSITION_BINS &&
           (level_of(s, segment) - level_of(s, segment - 1)) * (level_of(s, segment + 1) - level_of(s, segment)) > 0;
}

/* 0 at the level before the change, and 1 at the level after it. */
static double progress(const segments *s, const pdb_test *test, double level) {
    return (level - mean_of(s, test->window.first, test->window.split)) / test->effect;
}

/* Compares the step with the rest of the series: whether it lasts, and whether it has a precedent. */
static pdb_fit in_context(const segments *s, pdb_test test) {
    const pdb_contrast *window = &test.window;
    const pdb_time_series *series = s->series;
    pdb_fit fit = {.test = test};
    size_t until = series->bins, since = 0;
    for (size_t segment = 0; segment < s->count; segment++) {
        double made = progress(s, &test, level_of(s, segment));
        if (s->cuts[segment] >= window->end && made < 1.0 / 3 && until == series->bins)
            until = s->cuts[segment];
        if (s->cuts[segment + 1] <= window->first && made > 2.0 / 3)
            since = s->cuts[segment + 1];
    }
    fit.lasts = until == series->bins;
    fit.returns = since > 0;
    fit.reach = test.effect > 0 ? until : since;
    /* How long the opening level had held is unknown, so it is no precedent. Spikes are. */
    bool opening = true;
    for (size_t bin = 0, stay = 0; bin + 1 < window->split; bin++) {
        bool there = series->references[bin] > 0 && progress(s, &test, series->logs[bin]) > 2.0 / 3;
        opening &= there;
        stay = there && !opening ? stay + 1 : 0;
        fit.recurs |= stay >= series->bins - window->split;
    }
    return fit;
}

static pdb_fit test_cut(const segments *s, size_t place, pdb_residuals residuals, const bool *settled) {
    size_t before = place - 1, after = place;
    while (is_transition(s, before))
        before--;
    while (is_transition(s, after))
        after++;
    pdb_contrast window = {s->cuts[before], s->cuts[before + 1], s->cuts[after], s->cuts[after + 1]};
    for (size_t bin = window.split - 1; bin <= window.resume + 1 && bin < s->series->bins; bin++)
        if (bin && settled[bin])
            return no_fit;
    return in_context(s, pdb_test_window(s->series, window, residuals));
}

/* Least squares, with relative errors, for a cost that is level until the knot and then linear. */
static pdb_fit fit_growth(const pdb_time_series *series, size_t knot, double *squares) {
    const pdb_bin *bins = history_of(series)->bins.items;
    double w = 0, x = 0, y = 0, xx = 0, xy = 0, fitted[PDB_MAX_BINS];
    for (size_t bin = 0; bin < series->bins; bin++) {
        double cost = exp(series->logs[bin]), weight = series->weights[bin] / (cost * cost);
        double age = fitted[bin] = bin > knot ? bins[bin].position - bins[knot].position : 0;
        w += weight, x += weight * age, y += weight * cost;
        xx += weight * age * age, xy += weight * age * cost;
    }
    double slope = (w * xy - x * y) / (w * xx - x * x), base = (y - slope * x) / w;
    for (size_t bin = 0; bin < series->bins; bin++)
        fitted[bin] = log(base + slope * fitted[bin]);
    pdb_residuals residuals = pdb_residuals_of(series, fitted);
    residuals.degrees -= 3;
    *squares = residuals.squares;
    size_t recent = series->bins - (series->bins - knot + 4) / 6;
    pdb_test test = pdb_test_window(series, (pdb_contrast){0, knot + 1, recent, series->bins}, residuals);
    return (pdb_fit){
        .test = test, .growth = true, .slope = slope, .reach = slope > 0 ? series->bins : 0, .lasts = true};
}

static bool still_grows(const pdb_time_series *series, const pdb_fit *fit) {
    size_t end = series->bins, quarter = (end - fit->test.window.split + 3) / 4;
    double latest = pdb_time_series_cost(series, end - quarter, end);
    double earlier = pdb_time_series_cost(series, end - 2 * quarter, end - quarter);
    return (latest - earlier) / (fit->test.after - fit->test.before) > PDB_STILL_GROWING;
}

/* Growth that leaves a sum of squares below `to_beat`, if there is any. */
static pdb_fit best_growth(const pdb_time_series *series, double to_beat) {
    pdb_fit best = no_fit;
    for (size_t knot = 0; knot + MIN_GROWTH_BINS < series->bins; knot += series->bins / MAX_KNOTS + 1) {
        double squares;
        pdb_fit fit = fit_growth(series, knot, &squares);
        if (squares < to_beat && series->weights[knot] > 0) {
            to_beat = squares;
            best = fit;
        }
    }
    return best.growth && still_grows(series, &best) ? best : no_fit;
}

static void keep_better(pdb_fit *best, pdb_fit fit) {
    *best = fit.test.p_value < best->test.p_value ? fit : *best;
}

/* Binary segmentation at every clear step. Returns the best cut that is left, and the first cut's squared clarity. */
static size_t cut_at_breaks(segments *s, double dispersion, double *clarity) {
    double gain;
    size_t cut = best_cut(s, &gain);
    *clarity = gain / dispersion;
    for (; gain > pow(PDB_BREAK, 2) * dispersion && s->count <= PDB_MAX_BREAKS; cut = best_cut(s, &gain))
        add_cut(s, cut);
    return cut;
}

pdb_fit pdb_fit_series(pdb_time_series *series, const bool *settled) {
    size_t split = history_of(series)->fixed_split;
    if (split)
        return settled[split] ? no_fit
                              : pdb_fit_like(series, &(pdb_fit){.test.window = {0, split, split, series->bins}});
    pdb_drop_spikes(series);
    double dispersion = pdb_robust_dispersion(series), clarity;
    segments s;
    begin_segments(&s, series);
    size_t cut = cut_at_breaks(&s, dispersion, &clarity), steps = s.count - 1;
    pdb_fit best = no_fit;
    pdb_residuals residuals = steps ? residuals_of(&s) : (pdb_residuals){0};
    for (size_t place = 1; place < s.count; place++)
        keep_better(&best, test_cut(&s, place, residuals, settled));
    /* A faint step gets its test only once the clear ones are dealt with, so that it cannot cut their evidence. */
    if (cut && !(best.test.p_value <= PDB_ALPHA)) {
        size_t place = add_cut(&s, cut);
        pdb_residuals finer = residuals_of(&s);
        residuals = steps ? residuals : finer;
        keep_better(&best, test_cut(&s, place, finer, settled));
    }
    if (clarity < pow(PDB_GROWTH_HINT, 2))
        return best;
    double penalty = PDB_SHAPE_PENALTY * dispersion * (fmax((double)steps, 1) - 2);
    pdb_fit growth = best_growth(series, residuals.squares + penalty);
    return !growth.growth ? best : settled[0] ? no_fit : growth;
}

pdb_fit pdb_fit_like(pdb_time_series *series, const pdb_fit *other) {
    pdb_drop_spikes(series);
    pdb_contrast window = other->test.window;
    if (other->growth) {
        double squares;
        return fit_growth(series, window.split - 1, &squares);
    }
    pdb_fit fit = *other;
    fit.test = pdb_test_step(series, window);
    if (history_of(series)->fixed_split)
        return (pdb_fit){.test = fit.test, .reach = pdb_fit_rises(&fit) ? series->bins : 0, .lasts = true};
    return fit;
}
