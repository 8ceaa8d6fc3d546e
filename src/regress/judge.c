#include "regress/judge.h"
#include "regress/statistics.h"
#include <math.h>

/* Parts overlap, so however many agree, they are worth only so much. */
#define MAX_BORROWED_FREEDOM 20.0
#define PARTS_PER_DEGREE 5.0
/* The correlation between neighbouring bins from which a part counts as wandering. */
#define WANDERS 0.25
/* The dispersion from which a part may be seen better within its caller. */
#define NOISY 2.0

size_t pdb_judge_count(const pdb_judge *judge) {
    return judge->measure == PDB_BY_RATE ? 1 : judge->candidates->list.count;
}

static size_t class_of_share(double share) {
    return share > 0 ? (size_t)fmax(0, fmin(-log(share) / log(3), PDB_NOISE_CLASSES - 1)) : PDB_NOISE_CLASSES - 1;
}

static size_t class_of(const pdb_candidates *candidates, uint32_t part) {
    return class_of_share(candidates->list.items[part].mass / candidates->list.items[PDB_WHOLE].mass);
}

static void fill_track(const pdb_judge *judge, uint32_t part, float *table, pdb_track *track) {
    const pdb_candidates *candidates = judge->candidates;
    const float *counts = pdb_candidate_row(candidates, table, part);
    const float *remaining = pdb_candidate_row(candidates, candidates->remaining, part);
    const float *whole = pdb_candidate_row(candidates, candidates->remaining, PDB_WHOLE);
    track->history = candidates->history;
    track->binomial = judge->measure == PDB_BY_SHARE;
    double factor = judge->weekend_factors[part];
    track->spent = judge->spent + (factor > 0);
    track->noise = judge->noise[class_of(candidates, part)];
    track->settled = NULL;
    for (size_t bin = 0; bin < candidates->bin_count; bin++) {
        double others = (double)whole[bin] - remaining[bin];
        others = others > whole[bin] * 1e-5 ? others : 0; /* anything less is rounding */
        track->counts[bin] = counts[bin];
        double usual = factor && judge->weekend[bin] ? factor : 1;
        track->exposures[bin] = track->binomial ? counts[bin] + others * usual : judge->exposures[bin] * usual;
    }
}

void pdb_judge_track(const pdb_judge *judge, uint32_t part, pdb_track *track) {
    fill_track(judge, part, judge->candidates->remaining, track);
}

void pdb_judge_recorded(const pdb_judge *judge, uint32_t part, pdb_track *track) {
    fill_track(judge, part, judge->candidates->recorded, track);
}

static pdb_fit fit_of(const pdb_track *track) {
    size_t split = track->history->fixed_split;
    if (!split)
        return pdb_fit_search(track);
    return track->settled && track->settled[split] ? (pdb_fit){.p_value = 1}
                                                   : pdb_fit_step(track, 0, split, track->history->bins.count);
}

pdb_fit pdb_judge_fit(const pdb_judge *judge, uint32_t part, const bool *settled) {
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    track.settled = settled;
    return fit_of(&track);
}

static double odds(double share) {
    return share / fmax(1 - share, 1e-9);
}

pdb_fit pdb_judge_fit_in_context(const pdb_judge *judge, uint32_t part, const bool *settled) {
    const pdb_candidates *candidates = judge->candidates;
    uint32_t context = candidates->list.items[part].context;
    pdb_fit fit = pdb_judge_fit(judge, part, settled);
    if (judge->measure != PDB_BY_SHARE || !context || !(fit.dispersion > NOISY) ||
        pdb_judge_chance(judge, part, &fit) <= PDB_FALSE_ALARMS)
        return fit;
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    pdb_track within = track;
    within.settled = settled;
    within.spent = 0;
    within.noise = (pdb_noise){.wandering = track.noise.wandering};
    for (size_t bin = 0; bin < candidates->bin_count; bin++)
        within.exposures[bin] =
            fmax(pdb_candidate_row(candidates, candidates->remaining, context)[bin], within.counts[bin]);
    pdb_fit inner = fit_of(&within);
    inner.p_value *= 2;
    if (inner.growth || inner.fleeting || pdb_judge_chance(judge, part, &inner) > PDB_FALSE_ALARMS)
        return fit;
    /* It may be its neighbours that changed, so its share of the service must have moved about as much. */
    double ratio = odds(inner.after) / odds(inner.before);
    pdb_fit outer = pdb_fit_step(&track, inner.first, inner.split, inner.end);
    double agreement = log(odds(outer.after) / odds(outer.before)) / log(ratio);
    if (!(agreement > 0.6 && fabs(outer.score) > 1.5))
        return fit;
    inner.before = outer.before;
    inner.after = 1 - 1 / (1 + odds(outer.before) * ratio);
    inner.dispersion = outer.dispersion;
    return inner;
}

/* Bonferroni's correction, with half of the allowance for functions' totals and the rest for the other kinds. */
static double tries(const pdb_judge *judge, uint32_t part) {
    const pdb_candidates *candidates = judge->candidates;
    double places = candidates->history->fixed_split ? 1 : (double)candidates->bin_count - 2;
    if (part == PDB_WHOLE)
        return places;
    bool total = candidates->list.items[part].kind == PDB_TOTAL_OF;
    size_t peers = total ? candidates->testable[PDB_TOTAL_OF]
                         : candidates->testable[PDB_SELF_OF] + candidates->testable[PDB_CALL_OF];
    /* The allowance is for rises, which are half of all that a two-sided test passes: the halves cancel. */
    return places * fmax((double)peers, 1);
}

double pdb_judge_chance(const pdb_judge *judge, uint32_t part, const pdb_fit *fit) {
    return fit->end && judge->candidates->list.items[part].testable ? fit->p_value * tries(judge, part) : INFINITY;
}

double pdb_judge_detectable(const pdb_judge *judge, double share) {
    const pdb_candidates *candidates = judge->candidates;
    pdb_noise noise = judge->noise[class_of_share(share)];
    double places = fmax((double)candidates->bin_count - 2, 1);
    double bound = pdb_t_critical(PDB_FALSE_ALARMS / places / fmax((double)candidates->testable[PDB_TOTAL_OF], 1),
                                  places + noise.degrees);
    /* The square root of a count has a deviation of one half. */
    double root = sqrt(candidates->list.items[PDB_WHOLE].mass * share / 2);
    return pow(1 + bound * sqrt(fmax(noise.dispersion, 1) / 2) / root, 2) - 1;
}

typedef struct observed {
    size_t band;
    double dispersion, degrees;
    bool wanders;
} observed;

/* The variance of the logarithm of a variance that has so many degrees of freedom. */
static double log_variance(double degrees) {
    return (2 + (2 + 4 / (3 * degrees)) / degrees) / degrees;
}

/* Empirical Bayes: the usual dispersion among parts of like share, worth more the less they differ from it. */
static void learn_noise(pdb_judge *judge) {
    pdb_pool *pool = pdb_pool_new(judge->candidates->pool);
    PDB_ARRAY(observed) seen = {0};
    for (uint32_t part = 1; part < pdb_judge_count(judge); part++) {
        if (!judge->candidates->list.items[part].testable || judge->candidates->list.items[part].kind == PDB_CALL_OF)
            continue;
        pdb_fit fit = pdb_judge_fit(judge, part, NULL);
        if (fit.own_freedom >= 1)
            PDB_PUSH(pool, seen,
                     (observed){class_of(judge->candidates, part), fit.own_dispersion, fit.own_freedom,
                                fit.correlation > WANDERS});
    }
    double *values = PDB_NEW(pool, double, seen.count);
    for (size_t band = 0; band < PDB_NOISE_CLASSES; band++) {
        size_t count = 0;
        PDB_EACH (one, seen)
            if (one->band == band) /* a variance's median lies below its mean by this factor */
                values[count++] = one->dispersion / pow(1 - 2 / (9 * one->degrees), 3);
        double usual = fmax(pdb_median(values, count), 1);
        double excess = 0;
        double wandering = 0;
        PDB_EACH (one, seen) {
            if (one->band != band)
                continue;
            excess += pow(log(fmax(one->dispersion / usual, 0.05)), 2) - log_variance(one->degrees);
            wandering += one->wanders;
        }
        double degrees = excess > 0 ? 2 * (double)count / excess : INFINITY;
        /* A slow machine or a busy hour moves all absolute values at once, so their agreement proves nothing. */
        double most = judge->measure == PDB_BY_SHARE ? MAX_BORROWED_FREEDOM : 1;
        judge->noise[band] = (pdb_noise){usual, fmin(fmin(degrees, most), (double)count / PARTS_PER_DEGREE),
                                         (wandering + 0.5) / ((double)count + 2)};
    }
    pdb_pool_free(pool);
}

static void learn_weekends(pdb_pool *pool, pdb_judge *judge) {
    judge->weekend_factors = PDB_NEW(pool, float, judge->candidates->list.count);
    if (judge->measure == PDB_BY_RATE || !pdb_mark_weekends(judge->candidates->history, judge->weekend))
        return;
    for (uint32_t part = 0; part < pdb_judge_count(judge); part++) {
        pdb_track track;
        pdb_judge_track(judge, part, &track);
        judge->weekend_factors[part] = (float)pdb_weekend_factor(&track, judge->weekend);
    }
}

pdb_judge *pdb_judge_new(pdb_pool *pool, pdb_candidates *candidates, pdb_measure measure, const double *exposures) {
    pdb_judge *judge = PDB_NEW(pool, pdb_judge, 1);
    judge->candidates = candidates;
    judge->measure = measure;
    for (size_t i = 0; i < candidates->bin_count; i++) {
        const pdb_bin *bin = &candidates->history->bins.items[i];
        judge->exposures[i] = exposures ? exposures[i] : measure == PDB_BY_WORK ? bin->work : bin->profiles;
    }
    const pdb_sequence *history = candidates->history;
    if (measure == PDB_BY_SHARE && history->has_work) {
        for (size_t i = 0; i < candidates->bin_count; i++)
            judge->exposures[i] = history->bins.items[i].work;
    } else if ((measure == PDB_BY_SHARE || measure == PDB_BY_RATE) && history->has_seconds) {
        judge->seconds = pdb_seasonal_seconds(pool, history);
        double spent = pdb_seasonal_exposures(candidates, judge->seconds, judge->exposures);
        judge->spent = measure == PDB_BY_RATE ? spent : 0;
    }
    learn_weekends(pool, judge);
    learn_noise(judge);
    return judge;
}
