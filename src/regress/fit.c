#include "regress/fit.h"
#include "regress/segments.h"
#include "regress/statistics.h"
#include "regress/wander.h"
#include <math.h>

enum {
    MIN_BEFORE = 2, /* bins; the first alone may be a warm-up */
    MIN_GROWTH = 6, /* bins */
};
#define GROWTH_MARGIN 6.0    /* in deviance: how much better than steps growth must fit */
#define SAMPLING_FREEDOM 4.0 /* the worth of the belief that a quiet series has only sampling noise */
#define MAX_CORRELATION 0.95
#define USUAL_WANDER 1.5 /* as a ratio */
#define SUGGESTIVE 0.01  /* a fit with a greater chance is never significant */

/* Noise. */

typedef struct residuals {
    double squares, products, count;
} residuals;

static residuals residuals_of(const pdb_segments *s, size_t first, size_t end) {
    residuals sum = {0};
    double previous = 0;
    for (size_t i = first; i < end; i++) {
        double variance = pdb_sampling_variance(s->track, s->model[i]) * s->e[i];
        if (!(variance > 0))
            continue;
        double residual = (s->x[i] - s->model[i] * s->e[i]) / sqrt(variance);
        sum.squares += residual * residual;
        sum.products += residual * previous;
        sum.count++;
        previous = residual;
    }
    return sum;
}

/* Other series can raise a variance that is low by luck, but never lower one; they count as far as they agree. */
static void moderate(pdb_noise noise, double own, double own_freedom, double *dispersion, double *degrees) {
    own_freedom = fmax(own_freedom, 0);
    double blend = (own * own_freedom + noise.dispersion * noise.degrees) / fmax(own_freedom + noise.degrees, 1);
    *dispersion = fmax(fmax(own, blend), 1);
    *degrees = own_freedom + noise.degrees * fmin(noise.dispersion / *dispersion, 1) + SAMPLING_FREEDOM / *dispersion;
}

/* Tests `fit->gain` against the model's residuals, whose dispersion is at least `least`. Returns the factor by which
 * the variance of a long mean exceeds that of sampling. */
static double test_levels(const pdb_segments *s, pdb_fit *fit, double least) {
    residuals all = residuals_of(s, 0, s->count);
    fit->own_freedom = all.count - s->parameters - s->track->spent;
    fit->own_dispersion = fit->own_freedom > 0 ? all.squares / fit->own_freedom : 0;
    moderate(s->track->noise, fmax(fit->own_dispersion, least), fit->own_freedom, &fit->dispersion, &fit->degrees);
    /* Fitting hides some of the correlation between neighbours, and sampling noise has none. */
    double correlation = 0;
    if (fit->own_freedom >= 4 && all.squares > 0) {
        correlation = all.products / all.squares;
        correlation += (s->parameters + 3 * fmax(correlation, 0)) / all.count - 0.5 / sqrt(all.count);
        correlation = fmax(0, fmin(correlation, fmin(MAX_CORRELATION, 1 - 1 / fit->dispersion)));
    }
    fit->correlation = correlation;
    double persistence = (1 + correlation) / (1 - correlation);
    fit->degrees /= persistence;
    fit->score = pdb_fit_sign(fit) * sqrt(fmax(fit->gain, 0) / (fit->dispersion * persistence));
    fit->p_value = pdb_t_p_value(fit->score, fit->degrees);
    return fit->dispersion * persistence;
}

/* For a change that was searched for, and so may be the wander's own largest swing. Residuals well
 * below sampling noise leave no room for one. */
static void allow_for_wander(const pdb_segments *s, pdb_fit *fit, size_t first, size_t end) {
    if (fit->p_value > SUGGESTIVE || fit->own_dispersion < 0.25 || !(s->track->noise.wandering > 0))
        return;
    double exposure;
    double variance = pdb_sampling_variance(s->track, pdb_level_of(s->x, s->e, first, end, &exposure));
    /* Traffic seldom wanders far. */
    double ratio = fmin(fit->before / fit->after, fit->after / fit->before);
    double prior = s->track->noise.wandering * fmax(pow(fmin(ratio * USUAL_WANDER, 1), 4), 1e-4);
    double discount = pdb_wander_discount(
        (pdb_wander_data){end - first, s->x + first, s->e + first, s->model + first, variance, prior});
    double persistence = (1 + fit->correlation) / (1 - fit->correlation);
    double score = fit->score * sqrt(persistence / discount);
    double p_value = pdb_t_p_value(score, fit->degrees * persistence);
    if (p_value > fit->p_value) {
        fit->score = score;
        fit->degrees *= persistence;
        fit->p_value = p_value;
    }
}

/* A second test, on the differences between neighbours, holds even where the level wanders without bound. */
static void test_differences(pdb_fit *fit, double score, double squares, double count) {
    double dispersion;
    double degrees;
    /* Neighbouring differences share a bin, so each is worth about two thirds of one. */
    moderate((pdb_noise){0}, squares / fmax(count, 1), count * 2 / 3, &dispersion, &degrees);
    score /= sqrt(dispersion);
    double p_value = count >= 3 && score * fit->score > 0 ? pdb_t_p_value(score, degrees) : 1;
    if (p_value < fit->p_value) {
        fit->score = score;
        fit->degrees = degrees;
        fit->p_value = p_value;
    }
}

/* Steps. The model has a break at `split`, and none other between `first` and `end`. */

static pdb_fit test_step(const pdb_segments *s, size_t first, size_t split, size_t end) {
    const pdb_track *track = s->track;
    double exposures[2];
    pdb_fit fit = {s->bins[first], s->bins[split], s->bins[end - 1] + 1};
    fit.before = pdb_level_of(s->x, s->e, first, split, &exposures[0]);
    fit.after = pdb_level_of(s->x, s->e, split, end, &exposures[1]);
    double level = (fit.before * exposures[0] + fit.after * exposures[1]) / (exposures[0] + exposures[1]);
    fit.gain = pdb_deviance(fit.before * exposures[0], exposures[0], level, track->binomial) +
               pdb_deviance(fit.after * exposures[1], exposures[1], level, track->binomial);
    /* As in Welch's test, a short and noisy side is not averaged away. */
    residuals before = residuals_of(s, first, split);
    residuals after = residuals_of(s, split, end);
    double welch = 0;
    if (before.count > 2 && after.count > 2)
        welch =
            (before.squares / (before.count - 1) * exposures[1] + after.squares / (after.count - 1) * exposures[0]) /
            (exposures[0] + exposures[1]);
    double inflation = test_levels(s, &fit, welch);
    fit.error = sqrt(inflation * (pdb_sampling_variance(track, fit.before) / exposures[0] +
                                  pdb_sampling_variance(track, fit.after) / exposures[1]));
    return fit;
}

pdb_fit pdb_fit_step(const pdb_track *track, size_t first, size_t split, size_t end) {
    pdb_segments s;
    pdb_segments_load(&s, track, first, end, NULL);
    size_t at = 0;
    while (at < s.count && s.bins[at] < split)
        at++;
    if (at == 0 || at == s.count)
        return (pdb_fit){.p_value = 1};
    s.breaks[at] = true;
    pdb_model_steps(&s);
    pdb_fit fit = test_step(&s, 0, at, s.count);
    if (s.count == 2) {
        fit.degrees = INFINITY;
        fit.p_value = pdb_t_p_value(fit.score, fit.degrees);
    }
    return fit;
}

static pdb_fit test_break(const pdb_segments *s, size_t first, size_t split, size_t end) {
    pdb_fit fit = test_step(s, first, split, end);
    allow_for_wander(s, &fit, first, end);
    double squares = 0;
    double count = 0;
    for (size_t i = 1; i < s->count; i++) {
        bool counts = !s->breaks[i] && pdb_sampling_variance(s->track, s->model[i]) > 0;
        squares += counts ? s->jumps[i] * s->jumps[i] : 0;
        count += counts;
    }
    test_differences(&fit, s->jumps[split], squares, count);
    fit.sharp = true;
    return fit;
}

/* The split between two breaks that removes the most squared error, which is put in `removed`; or 0. */
static size_t best_split(const pdb_segments *s, size_t first, size_t end, double *removed) {
    double exposure;
    double level = pdb_level_of(s->x, s->e, first, end, &exposure);
    double excess = 0;
    double before = 0;
    size_t best = 0;
    *removed = 0;
    for (size_t i = first + 1; i < end; i++) {
        excess += s->x[i - 1] - level * s->e[i - 1];
        before += s->e[i - 1];
        double squares = excess * excess * exposure / (before * (exposure - before));
        if (i - first >= MIN_BEFORE && pdb_may_start(s, i) && squares > *removed) {
            *removed = squares;
            best = i;
        }
    }
    return best;
}

static double squared_error(const pdb_segments *s) {
    double sum = 0;
    for (size_t i = 0; i < s->count; i++)
        sum += (s->x[i] - s->model[i] * s->e[i]) * (s->x[i] - s->model[i] * s->e[i]) / s->e[i];
    return sum;
}

/* Makes the model cross from one level to the other in a straight line, `blur` items to each side of the split. */
static void model_blur(pdb_segments *s, size_t first, size_t split, size_t end, size_t blur) {
    double exposure;
    double before = pdb_level_of(s->x, s->e, first, split - blur, &exposure);
    double after = pdb_level_of(s->x, s->e, split + blur, end, &exposure);
    for (size_t i = first; i < end; i++) {
        double along = blur ? 0.5 + ((double)i - (double)split + 0.5) / (double)(2 * blur) : i >= split;
        s->model[i] = before + (after - before) * fmax(0, fmin(along, 1));
    }
}

/* Returns the blur that fits clearly better than none, if any, and leaves it in the model. */
static size_t best_blur(pdb_segments *s, size_t first, size_t split, size_t end) {
    size_t best = 0;
    double least = squared_error(s) / (1 + GROWTH_MARGIN / (double)s->count);
    for (size_t blur = 1; 2 * blur + 2 <= split - first && 2 * blur + 2 <= end - split; blur += 1 + blur / 2) {
        model_blur(s, first, split, end, blur);
        double error = squared_error(s);
        best = error < least ? blur : best;
        least = fmin(least, error);
    }
    model_blur(s, first, split, end, best);
    return best;
}

/* `error` falls to what a blurred step leaves. */
static pdb_fit test_split(pdb_segments *s, size_t first, size_t split, size_t end, double *error) {
    pdb_fit fit = test_step(s, first, split, end);
    if (fit.gain > PDB_BREAK * PDB_BREAK * fit.dispersion && (fit.blur = best_blur(s, first, split, end)) > 0) {
        *error = fmin(*error, squared_error(s));
        fit.before = s->model[first];
        fit.after = s->model[end - 1];
        s->parameters++;
        test_levels(s, &fit, 0);
    }
    allow_for_wander(s, &fit, first, end);
    return fit;
}

/* Keeps the stronger fit, but one that lasts before one that does not. */
static void consider(pdb_fit *best, pdb_fit fit, const pdb_track *track) {
    fit.fleeting = fit.p_value < SUGGESTIVE && !pdb_fit_lasts(&fit, track);
    bool both = fit.p_value < SUGGESTIVE && best->p_value < SUGGESTIVE;
    if (!best->end || (both && fit.fleeting != best->fleeting ? best->fleeting : fit.p_value < best->p_value))
        *best = fit;
}

/* Returns the best step, and the least squared error that steps leave. */
static pdb_fit search_steps(pdb_segments *s, double *error) {
    pdb_fit best = {.p_value = 1};
    pdb_model_steps(s);
    double unsplit = *error = squared_error(s);
    for (size_t first = 0, end; first < s->count; first = end) {
        end = pdb_next_break(s, first);
        if (end < s->count && end - first >= MIN_BEFORE && pdb_may_start(s, end) && !pdb_segments_settled(s, end))
            consider(&best, test_break(s, first, end, pdb_next_break(s, end)), s->track);
        double removed;
        size_t split = best_split(s, first, end, &removed);
        if (!split)
            continue;
        *error = fmin(*error, unsplit - removed);
        s->breaks[split] = true;
        pdb_model_steps(s);
        consider(&best, test_split(s, first, split, end, error), s->track);
        s->breaks[split] = false;
        if (end < s->count)
            pdb_model_steps(s);
    }
    return best;
}

/* Growth: level, and then a straight line. */

static double position_of(const pdb_segments *s, size_t i) {
    return s->track->history->bins.items[s->bins[i]].position;
}

double pdb_fit_level(const pdb_fit *fit, const pdb_sequence *history, size_t bin) {
    if (bin < fit->split || !fit->growth)
        return bin < fit->split ? fit->before : fit->after;
    const pdb_bin *bins = history->bins.items;
    double start = bins[fit->split - 1].position;
    return fit->before +
           (fit->after - fit->before) * (bins[bin].position - start) / (bins[fit->end - 1].position - start);
}

/* By weighted least squares, for each bend in turn. `removed` is the squared error that it takes from a flat line. */
static pdb_fit best_bend(const pdb_segments *s, double *removed) {
    double exposure;
    double level = pdb_level_of(s->x, s->e, 0, s->count, &exposure);
    double last = position_of(s, s->count - 1);
    pdb_fit best = {.p_value = 1};
    /* Over the items after the bend, with t their distance from it: the sums of e, e t, e t^2, r and r t. */
    double e = 0, et = 0, ett = 0, r = 0, rt = 0;
    *removed = 0;
    for (size_t i = s->count - 1; i > 0; i--) {
        double step = position_of(s, i) - position_of(s, i - 1);
        e += s->e[i];
        r += s->x[i] - level * s->e[i];
        ett += step * (2 * et + step * e);
        et += step * e;
        rt += step * r;
        double spread = ett - et * et / exposure;
        if (s->count - i + 1 < MIN_GROWTH || !(spread > 0) || rt * rt / spread <= *removed)
            continue;
        *removed = rt * rt / spread;
        double before = level - rt / spread * et / exposure;
        double after = before + rt / spread * (last - position_of(s, i - 1));
        best = (pdb_fit){s->bins[0], s->bins[i - 1] + 1, s->bins[s->count - 1] + 1, true, .p_value = 1};
        best.before = fmax(before, 0);
        best.after = fmax(s->track->binomial ? fmin(after, 1) : after, 0);
    }
    return best;
}

static void test_drift(const pdb_segments *s, pdb_fit *fit) {
    double sum = 0;
    double squares = 0;
    double count = 0;
    for (size_t i = 1; i < s->count; i++) {
        if (s->bins[i] >= fit->split) {
            sum += s->jumps[i];
            squares += s->jumps[i] * s->jumps[i];
            count++;
        }
    }
    test_differences(fit, sum / sqrt(count), squares - sum * sum / count, count - 1);
}

/* No fit unless growth leaves clearly less than `*least`, which then becomes the squared error that it leaves. */
static pdb_fit search_growth(pdb_segments *s, double *least) {
    double exposure;
    double level = pdb_level_of(s->x, s->e, 0, s->count, &exposure);
    double removed;
    pdb_fit fit = best_bend(s, &removed);
    for (size_t i = 0; i < s->count; i++)
        s->model[i] = level;
    double error = fmax(squared_error(s) - removed, 0);
    if (!fit.end ||
        error + GROWTH_MARGIN * fmax(error / (double)(s->count - 2), pdb_sampling_variance(s->track, level)) > *least)
        return (pdb_fit){.p_value = 1};
    *least = error;
    for (size_t i = 0; i < s->count; i++) {
        /* A line may start at zero, where a single sample would refute it. */
        s->model[i] = fmax(pdb_fit_level(&fit, s->track->history, s->bins[i]), level / 20);
        fit.gain += pdb_deviance(s->x[i], s->e[i], level, s->track->binomial) -
                    pdb_deviance(s->x[i], s->e[i], s->model[i], s->track->binomial);
    }
    s->parameters = 3;
    test_levels(s, &fit, 0);
    allow_for_wander(s, &fit, 0, s->count);
    test_drift(s, &fit);
    return fit;
}

/* Two steps look much like growth. Adds them as breaks, and returns the squared error left. */
static double add_two_steps(pdb_segments *s) {
    for (int added = 0; added < 2; added++) {
        size_t best = 0;
        double most = 0;
        for (size_t first = 0; first < s->count; first = pdb_next_break(s, first)) {
            double removed;
            size_t split = best_split(s, first, pdb_next_break(s, first), &removed);
            best = removed > most ? split : best;
            most = fmax(most, removed);
        }
        s->breaks[best] = best > 0;
    }
    pdb_model_steps(s);
    return squared_error(s);
}

pdb_fit pdb_fit_search(const pdb_track *track) {
    pdb_segments s;
    pdb_segments_find(&s, track);
    if (s.count <= MIN_BEFORE)
        return (pdb_fit){.p_value = 1};
    double error;
    pdb_fit step = search_steps(&s, &error);
    if (track->settled && track->settled[0])
        return step;
    pdb_fit growth = search_growth(&s, &error);
    if (!growth.end)
        return step;
    double margin = GROWTH_MARGIN * error / (double)s.count;
    return add_two_steps(&s) + margin < error ? search_steps(&s, &error) : growth;
}
