#include "regress/change_point.h"
#include "base/clock.h"
#include "regress/statistics.h"
#include <math.h>

/* In deviance: a split that fits worse than the best by more is not looked into. */
#define PLAUSIBLE 12.0
enum {
    MAX_POINTS = 5000, /* read one by one, unless the two bins at the split hold more */
    RECENT_BINS = 3,
    CYCLE_DAYS = 3, /* needed to tell the daily cycle from a trend */
};

/* The points near a change. */
typedef struct closeup {
    const pdb_change *change;
    const pdb_candidates *candidates;
    const pdb_sequence *history;
    pdb_track track;
    double levels[2];
    size_t first_bin, end_bin;
    size_t first, count;
    const bool *inside;
    double *counts, *wholes, *exposures;
} closeup;

static double misfit(const closeup *near, double count, double exposure, bool after) {
    return exposure > 0 ? pdb_deviance(count, exposure, near->levels[after], false) : 0;
}

static void choose_bins(closeup *near) {
    const pdb_fit *fit = &near->change->fit;
    const pdb_bin *bins = near->history->bins.items;
    double costs[PDB_MAX_BINS + 1];
    double least = costs[fit->first] = 0;
    for (size_t bin = fit->first; bin < fit->end; bin++) {
        costs[bin + 1] = costs[bin] + misfit(near, near->track.counts[bin], near->track.exposures[bin], false) -
                         misfit(near, near->track.counts[bin], near->track.exposures[bin], true);
        least = bin + 1 == fit->split ? costs[bin + 1] : least;
    }
    near->first_bin = fit->split - 1;
    near->end_bin = fit->split + 1;
    for (size_t split = fit->first + 1; split < fit->end; split++) {
        size_t first = split - 1 < near->first_bin ? split - 1 : near->first_bin;
        size_t end = split + 1 > near->end_bin ? split + 1 : near->end_bin;
        if (costs[split] < least + PLAUSIBLE * fit->dispersion && bins[end - 1].end - bins[first].first <= MAX_POINTS) {
            near->first_bin = first;
            near->end_bin = end;
        }
    }
    if (fit->end - fit->split <= RECENT_BINS)
        near->end_bin = fit->end;
    near->first = bins[near->first_bin].first;
    near->count = bins[near->end_bin - 1].end - near->first;
}

static void add_samples(void *context, size_t point, const pdb_resolved_samples *samples, double unit) {
    closeup *near = context;
    pdb_int128 sums[2] = {0, 0};
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++)
        if (sample->value > 0)
            sums[near->inside[sample->node]] = pdb_add(sums[near->inside[sample->node]], sample->value);
    near->counts[point - near->first] += (double)sums[1] * unit / near->candidates->sample_weight.size;
    near->wholes[point - near->first] +=
        ((double)sums[0] + (double)sums[1]) * unit / near->candidates->sample_weight.size;
}

static double own_exposure(const closeup *near, size_t point) {
    const pdb_measurement *measurement = near->history->points.items[point].measurement;
    switch (near->change->judge->measure) {
    case PDB_BY_SHARE:
        return near->wholes[point - near->first];
    case PDB_BY_RATE:
        return near->change->judge->seconds[point];
    case PDB_BY_WORK:
        return measurement->work;
    default:
        return (double)measurement->weight;
    }
}

static void read_points(pdb_pool *pool, closeup *near) {
    near->inside = pdb_region_of(pool, near->candidates, near->change->part).inside;
    near->counts = PDB_NEW(pool, double, near->count);
    near->wholes = PDB_NEW(pool, double, near->count);
    near->exposures = PDB_NEW(pool, double, near->count);
    pdb_sequence_scan_points(near->history, near->first, near->first + near->count, add_samples, near);
    /* A bin's exposure allows for load and for the other changes; share it out among its points. */
    for (size_t i = near->first_bin; i < near->end_bin; i++) {
        const pdb_bin *bin = &near->history->bins.items[i];
        double sum = 0;
        for (size_t point = bin->first; point < bin->end; point++)
            sum += own_exposure(near, point);
        for (size_t point = bin->first; point < bin->end && sum > 0; point++)
            near->exposures[point - near->first] = near->track.exposures[i] * own_exposure(near, point) / sum;
    }
}

/* During a rollout both versions run, and a profile is on its version's side. */
static bool is_after(const pdb_sequence *history, size_t point, size_t start, bool deploy) {
    const pdb_point *points = history->points.items;
    return point >= start && (!deploy || !points[point].release || points[point].release >= points[start].release);
}

/* The deviance of starting at each point, less a constant: by time in [2 * i], and by version in [2 * i + 1]. */
static double *costs_of_starts(pdb_pool *pool, const closeup *near) {
    double *extra = PDB_NEW(pool, double, near->count);
    for (size_t i = 0; i < near->count; i++)
        extra[i] = misfit(near, near->counts[i], near->exposures[i], true) -
                   misfit(near, near->counts[i], near->exposures[i], false);
    double *costs = PDB_NEW(pool, double, 2 * near->count);
    double later = 0;
    for (size_t i = near->count; i-- > 0;) {
        const pdb_point *point = &near->history->points.items[near->first + i];
        later += extra[i];
        bool possible = i > 0 && (near->history->by_time ? point->measurement->time_ns != point[-1].measurement->time_ns
                                                         : !pdb_same(point->rank, point[-1].rank));
        costs[2 * i] = possible ? later : INFINITY;
        costs[2 * i + 1] = i > 0 && point->deploy ? 0 : INFINITY;
        for (size_t j = i; point->deploy && j < near->count; j++)
            costs[2 * i + 1] += is_after(near->history, near->first + j, near->first + i, true) ? extra[j] : 0;
    }
    return costs;
}

/* A change is as likely to come with a deploy as at any of the other times together. */
static double odds_of_deploy(const pdb_sequence *history) {
    double deploys = 0;
    PDB_EACH (point, history->points)
        deploys += point->deploy;
    return 1 + (double)history->points.count / fmax(deploys, 1);
}

static void find_start(pdb_pool *pool, const closeup *near, pdb_change_point *placed) {
    double *weights = costs_of_starts(pool, near);
    double bonus = log(odds_of_deploy(near->history));
    size_t best = 0;
    for (size_t i = 0; i < 2 * near->count; i++) {
        weights[i] = -weights[i] / (2 * near->change->fit.dispersion) + (i % 2 ? bonus : 0);
        best = weights[i] > weights[best] ? i : best;
    }
    if (isinf(weights[best]))
        return;
    placed->point = placed->earliest = placed->latest = near->first + best / 2;
    placed->deploy = best % 2;
    double sum = 0;
    for (size_t i = 0; i < 2 * near->count; i++)
        sum += exp(weights[i] - weights[best]);
    double so_far = 0;
    for (size_t i = 0; i < 2 * near->count && so_far < 0.975; i++) {
        so_far += exp(weights[i] - weights[best]) / sum;
        size_t point = near->first + i / 2;
        placed->earliest = so_far > 0.025 && point < placed->earliest ? point : placed->earliest;
        placed->latest = point > placed->latest ? point : placed->latest;
    }
}

static void add_point(pdb_evidence *side, const pdb_measurement *measurement) {
    side->profiles += (double)measurement->weight;
    side->seconds += (double)measurement->duration_ns / PDB_SECOND;
    side->work += measurement->work;
}

/* Those that `track`, if given, has not dropped as spikes. */
static void add_bins(pdb_evidence *side, const pdb_change *change, const pdb_track *track, size_t first, size_t end) {
    const pdb_candidates *candidates = change->judge->candidates;
    for (size_t i = first; i < end; i++) {
        if (track && !(track->exposures[i] > 0))
            continue;
        const pdb_bin *bin = &candidates->history->bins.items[i];
        side->part +=
            pdb_candidate_row(candidates, candidates->recorded, change->part)[i] * candidates->sample_weight.size;
        side->whole +=
            pdb_candidate_row(candidates, candidates->recorded, PDB_WHOLE)[i] * candidates->sample_weight.size;
        for (size_t point = bin->first; point < bin->end; point++)
            add_point(side, candidates->history->points.items[point].measurement);
    }
}

static void measure_sides(const closeup *near, pdb_change_point *placed) {
    const pdb_fit *fit = &near->change->fit;
    placed->before = (pdb_evidence){near->history->bins.items[fit->first].first, placed->point};
    placed->after = (pdb_evidence){placed->point, near->history->bins.items[fit->end - 1].end};
    add_bins(&placed->before, near->change, &near->track, fit->first, near->first_bin);
    add_bins(&placed->after, near->change, &near->track, near->end_bin, fit->end);
    for (size_t i = 0; i < near->count; i++) {
        bool after = is_after(near->history, near->first + i, placed->point, placed->deploy);
        pdb_evidence *side = after ? &placed->after : &placed->before;
        side->part += near->counts[i] * near->candidates->sample_weight.size;
        side->whole += near->wholes[i] * near->candidates->sample_weight.size;
        add_point(side, near->history->points.items[near->first + i].measurement);
    }
}

/* A spike within the latest bins raises their sums as a step does. */
static pdb_standing standing_of(const closeup *near, const pdb_change_point *placed) {
    size_t end = near->history->points.count;
    if (near->first + near->count < end)
        return PDB_CONFIRMED;
    double count = 0;
    double exposure = 0;
    for (size_t point = end - (end - placed->point + 2) / 3; point < end; point++) {
        if (is_after(near->history, point, placed->point, placed->deploy)) {
            count += near->counts[point - near->first];
            exposure += near->exposures[point - near->first];
        }
    }
    if (exposure > 0 && (count / exposure - near->levels[0]) / (near->levels[1] - near->levels[0]) < 1.0 / 3)
        return PDB_DISMISSED;
    bool one_bin = placed->point >= near->history->bins.items[near->history->bins.count - 1].first;
    return one_bin && !placed->deploy ? PDB_TOO_RECENT : PDB_CONFIRMED;
}

static pdb_change_point place_step(pdb_pool *pool, const pdb_change *change) {
    const pdb_fit *fit = &change->fit;
    closeup *near = PDB_NEW(pool, closeup, 1);
    *near = (closeup){change, change->judge->candidates, change->judge->candidates->history};
    pdb_judge_recorded(change->judge, change->part, &near->track);
    pdb_track_drop_spikes(&near->track);
    near->levels[0] = pdb_track_level(&near->track, fit->first, fit->split);
    near->levels[1] = pdb_track_level(&near->track, fit->split, fit->end);
    choose_bins(near);
    read_points(pool, near);
    size_t start = near->history->bins.items[fit->split].first;
    pdb_change_point placed = {.point = start, .earliest = start, .latest = start};
    find_start(pool, near, &placed);
    measure_sides(near, &placed);
    placed.standing = standing_of(near, &placed);
    return placed;
}

/* A slope's start is known only roughly. Its evidence is the level before it, against the last sixth of it. */
static pdb_change_point place_growth(const pdb_change *change) {
    const pdb_fit *fit = &change->fit;
    const pdb_sequence *history = change->judge->candidates->history;
    const pdb_bin *bins = history->bins.items;
    size_t recent = fit->end - (fit->end - fit->split + 5) / 6;
    pdb_change_point placed = {.earliest = bins[fit->split - 1].first, .latest = bins[fit->split].end - 1};
    placed.point = fit->split - 1 > fit->first ? bins[fit->split].first : placed.earliest;
    size_t deploys = 0;
    size_t deploy = 0;
    for (size_t point = placed.earliest; point <= placed.latest; point++) {
        deploys += history->points.items[point].deploy;
        deploy = history->points.items[point].deploy ? point : deploy;
    }
    placed.deploy = deploys == 1 && fit->split - 1 > fit->first;
    placed.point = placed.deploy ? deploy : placed.point;
    placed.before = (pdb_evidence){bins[fit->first].first, bins[fit->split - 1].end};
    placed.after = (pdb_evidence){bins[recent].first, bins[fit->end - 1].end};
    add_bins(&placed.before, change, NULL, fit->first, fit->split);
    add_bins(&placed.after, change, NULL, recent, fit->end);
    return placed;
}

/* How many profiles usually arrive in a step, which follows the number of instances. */
static double usual_arrivals(pdb_pool *pool, const pdb_sequence *history, const pdb_evidence *side, int64_t step_ns) {
    double *counts = PDB_NEW(pool, double, side->end - side->first);
    size_t steps = 0;
    for (size_t point = side->first; point < side->end; point++) {
        steps += point == side->first || pdb_step_start(pdb_point_time(history, point), step_ns) !=
                                             pdb_step_start(pdb_point_time(history, point - 1), step_ns);
        counts[steps - 1] += (double)history->points.items[point].measurement->weight;
    }
    return pdb_median(counts, steps);
}

/* The same, by the series that report within a step, for histories too short to fill one. */
static double usual_instances(pdb_pool *pool, const pdb_sequence *history, const pdb_evidence *side) {
    double *counts = PDB_NEW(pool, double, side->end - side->first);
    pdb_map seen = {.pool = pool};
    size_t rounds = 0;
    for (size_t point = side->first; point < side->end; point++) {
        uint64_t series = (uint64_t)history->points.items[point].measurement->series->id;
        if (!rounds || pdb_map_get(&seen, series)) {
            pdb_map_clear(&seen);
            rounds++;
        }
        pdb_map_add(&seen, series, 1);
        counts[rounds - 1]++;
    }
    return rounds > 1 ? pdb_median(counts, rounds - 1) : NAN;
}

/* Whether each instance merely has more to do because there are fewer, or less because there are more. */
static bool follows_instances(pdb_pool *pool, const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->judge->candidates->history;
    double ratio = usual_instances(pool, history, &placed->after) / usual_instances(pool, history, &placed->before);
    bool full_days = pdb_sequence_span(history, placed->before.first, placed->before.end) >= 2 * PDB_DAY &&
                     pdb_sequence_span(history, placed->after.first, placed->after.end) >= 2 * PDB_DAY;
    if (full_days && (isnan(ratio) || ratio == 1))
        ratio = usual_arrivals(pool, history, &placed->after, PDB_DAY) /
                usual_arrivals(pool, history, &placed->before, PDB_DAY);
    return log(ratio) / -log(change->ratio) > 0.7;
}

static bool is_load(pdb_pool *pool, const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->judge->candidates->history;
    pdb_measure measure = change->judge->measure;
    if (!history->by_time || (measure != PDB_BY_RATE && measure != PDB_BY_LEVEL))
        return false;
    bool brief = pdb_sequence_span(history, 0, history->points.count) < CYCLE_DAYS * PDB_DAY;
    if (measure == PDB_BY_RATE && brief && (change->fit.growth || !(change->fit.sharp || placed->deploy)))
        return true;
    return follows_instances(pool, change, placed);
}

pdb_change_point pdb_place(pdb_pool *pool, const pdb_change *change) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_change_point placed = change->fit.growth ? place_growth(change) : place_step(scratch, change);
    if (is_load(scratch, change, &placed))
        placed.standing = PDB_DISMISSED;
    pdb_pool_free(scratch);
    return placed;
}
