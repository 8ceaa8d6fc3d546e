#include "regress/change_point.h"
#include "base/clock.h"
#include "regress/statistics.h"
#include <math.h>

enum {
    MAX_POINTS = 5000, /* read one by one, unless the bins at the split hold more */
    RECENT_BINS = 3,   /* a step this near the end may be a spike within one of them */
};

/* The points near a step. */
typedef struct neighbourhood {
    const pdb_change *change;
    const pdb_candidates *all;
    const pdb_sequence *history;
    pdb_time_series series;
    double costs[2], dispersion;
    size_t first_bin, end_bin;
    size_t first, count;
    const bool *inside;
    double *counts, *others, *references;
} neighbourhood;

/* The chi-squared that it adds to put a count after the step instead of before it. */
static double extra_deviance(const neighbourhood *near, double count, double reference) {
    return (pdb_deviance(count, near->costs[1] * reference) - pdb_deviance(count, near->costs[0] * reference)) /
           near->dispersion;
}

static void choose_bins(neighbourhood *near) {
    pdb_contrast window = near->change->fit.test.window;
    const pdb_bin *bins = near->history->bins.items;
    double deviances[PDB_MAX_BINS + 1] = {0};
    for (size_t bin = window.end; bin-- > window.first;)
        deviances[bin] =
            deviances[bin + 1] + (near->series.weights[bin] > 0
                                      ? extra_deviance(near, near->series.counts[bin], near->series.references[bin])
                                      : 0);
    near->first_bin = window.split - 1;
    near->end_bin = window.end - window.resume <= RECENT_BINS ? window.end : window.resume + 1;
    for (size_t split = window.first + 1; split < window.end; split++) {
        size_t first = split - 1 < near->first_bin ? split - 1 : near->first_bin;
        size_t end = split + 1 > near->end_bin ? split + 1 : near->end_bin;
        if (deviances[split] < deviances[window.split] + PDB_PLAUSIBLE_START &&
            bins[end - 1].end - bins[first].first <= MAX_POINTS) {
            near->first_bin = first;
            near->end_bin = end;
        }
    }
    near->first = bins[near->first_bin].first;
    near->count = bins[near->end_bin - 1].end - near->first;
}

static void add_samples(void *context, size_t point, const pdb_resolved_samples *samples, double unit) {
    neighbourhood *near = context;
    pdb_int128 sums[2] = {0, 0};
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++)
        sums[near->inside[sample->node]] = pdb_add(sums[near->inside[sample->node]], sample->value);
    near->counts[point - near->first] += (double)sums[1] * unit / near->all->sample_weight.size;
    near->others[point - near->first] += (double)sums[0] * unit / near->all->sample_weight.size;
}

static void read_points(pdb_pool *pool, neighbourhood *near) {
    near->inside = pdb_region_of(pool, near->all, near->change->candidate).inside;
    near->counts = PDB_NEW(pool, double, near->count);
    near->others = PDB_NEW(pool, double, near->count);
    near->references = PDB_NEW(pool, double, near->count);
    pdb_sequence_scan_points(near->history, near->first, near->first + near->count, add_samples, near);
    /* Negative values are dropped only from the sums, which are the same with and without summaries. */
    for (size_t i = 0; i < near->count; i++) {
        near->counts[i] = fmax(near->counts[i], 0);
        near->others[i] = fmax(near->others[i], 0);
    }
    /* A bin's reference allows for the other changes, so it is shared out among its points. */
    bool by_share = near->change->model->measure == PDB_BY_SHARE;
    for (size_t bin = near->first_bin; bin < near->end_bin; bin++) {
        size_t first = near->history->bins.items[bin].first - near->first,
               end = near->history->bins.items[bin].end - near->first;
        double sum = 0;
        for (size_t i = first; i < end; i++)
            sum += near->references[i] =
                by_share ? near->others[i] : near->history->points.items[near->first + i].exposure;
        for (size_t i = first; i < end && sum > 0; i++)
            near->references[i] *= near->series.references[bin] / sum;
    }
}

/* The posterior of the start. A change is as likely to come with some deploy as at all other times together. */
static void find_start(pdb_pool *pool, const neighbourhood *near, pdb_change_point *placed) {
    const pdb_sequence *history = near->history;
    double deploys = 0, deviance = 0, sum = 0, so_far = 0;
    PDB_EACH (point, history->points)
        deploys += point->deploy;
    double *logs = PDB_NEW(pool, double, near->count);
    size_t best = placed->point - near->first;
    for (size_t i = near->count; i-- > 0;) {
        const pdb_point *point = &history->points.items[near->first + i];
        deviance += near->references[i] > 0 ? extra_deviance(near, near->counts[i], near->references[i]) : 0;
        bool possible = i > 0 && (point->deploy || pdb_point_starts_unit(history, near->first + i));
        logs[i] = !possible ? -INFINITY
                            : -deviance / 2 + (point->deploy ? log1p((double)history->points.count / deploys) : 0);
    }
    for (size_t i = 0; i < near->count; i++)
        best = logs[i] > logs[best] ? i : best;
    placed->point = placed->earliest = placed->latest = near->first + best;
    placed->deploy = history->points.items[placed->point].deploy;
    for (size_t i = 0; i < near->count; i++)
        sum += exp(logs[i] - logs[best]);
    for (size_t i = 0; i < near->count && so_far < 1 - PDB_INTERVAL_ALPHA / 2; i++) {
        so_far += exp(logs[i] - logs[best]) / sum;
        int64_t time_ns = pdb_point_time(history, near->first + i);
        if (so_far > PDB_INTERVAL_ALPHA / 2 && time_ns < pdb_point_time(history, placed->earliest))
            placed->earliest = near->first + i;
        if (so_far > PDB_INTERVAL_ALPHA / 2 && time_ns > pdb_point_time(history, placed->latest))
            placed->latest = near->first + i;
    }
}

void pdb_side_add_bin(pdb_side_sums *side, const pdb_candidates *all, uint32_t candidate, size_t bin) {
    side->own += pdb_candidate_row(all, all->recorded, candidate)[bin] * all->sample_weight.size;
    side->whole += pdb_candidate_row(all, all->recorded, PDB_WHOLE)[bin] * all->sample_weight.size;
    side->profiles += all->history->bins.items[bin].profiles;
    side->seconds += all->history->bins.items[bin].seconds;
    side->work += all->history->bins.items[bin].work;
}

static void measure_sides(const neighbourhood *near, pdb_change_point *placed) {
    pdb_contrast window = near->change->fit.test.window;
    placed->before = (pdb_side_sums){.first = near->history->bins.items[window.first].first, .end = placed->point};
    placed->after = (pdb_side_sums){.first = placed->point, .end = near->history->bins.items[window.end - 1].end};
    for (size_t bin = window.first; bin < window.end; bin++)
        if ((bin < near->first_bin || bin >= near->end_bin) && near->series.weights[bin] > 0)
            pdb_side_add_bin(bin < near->first_bin ? &placed->before : &placed->after, near->all,
                             near->change->candidate, bin);
    for (size_t i = 0; i < near->count; i++) {
        const pdb_measurement *measurement = near->history->points.items[near->first + i].measurement;
        pdb_side_sums *side = near->first + i < placed->point ? &placed->before : &placed->after;
        side->own += near->counts[i] * near->all->sample_weight.size;
        side->whole += (near->counts[i] + near->others[i]) * near->all->sample_weight.size;
        side->profiles += (double)measurement->weight;
        side->seconds += (double)measurement->duration_ns / PDB_SECOND;
        side->work += measurement->work;
    }
}

/* A bin that holds the step mixes both levels, which dilutes the bins' ratio. Its profiles tell them apart. */
static double undiluted_ratio(const neighbourhood *near, size_t point) {
    const pdb_test *test = &near->change->fit.test;
    double counts[2] = {0, 0}, references[2] = {0, 0};
    for (size_t bin = test->window.first; bin < test->window.end; bin++) {
        const pdb_bin *one = &near->history->bins.items[bin];
        if (!(near->series.weights[bin] > 0))
            continue;
        if (point <= one->first || point >= one->end) {
            counts[point <= one->first] += near->series.counts[bin];
            references[point <= one->first] += near->series.references[bin];
            continue;
        }
        for (size_t at = one->first; at < one->end; at++) {
            counts[at >= point] += near->counts[at - near->first];
            references[at >= point] += near->references[at - near->first];
        }
    }
    double dilution = counts[1] / references[1] / (counts[0] / references[0]) / (near->costs[1] / near->costs[0]);
    bool diluted = log(dilution) * test->effect > 0 && !pdb_is_new_or_gone(test->before, test->after);
    return near->change->ratio * (diluted ? dilution : 1);
}

/* A spike within the latest bins raises their sums as a step does, but the last third of its profiles are back down.
 * Where each bin is one profile, the series has shown that already. */
static bool is_over(const neighbourhood *near, const pdb_change_point *placed) {
    size_t end = near->history->points.count;
    if (near->first + near->count < end || near->count == near->end_bin - near->first_bin)
        return false;
    double count = 0, reference = 0;
    for (size_t point = end - (end - placed->point + 2) / 3; point < end; point++) {
        count += near->counts[point - near->first];
        reference += near->references[point - near->first];
    }
    return reference > 0 && (count / reference - near->costs[0]) / (near->costs[1] - near->costs[0]) < 1.0 / 3;
}

static pdb_change_point place_step(pdb_pool *pool, const pdb_change *change) {
    const pdb_test *test = &change->fit.test;
    const pdb_candidates *all = change->model->candidates;
    neighbourhood *near = PDB_NEW(pool, neighbourhood, 1);
    *near = (neighbourhood){.change = change, .all = all, .history = all->history};
    pdb_time_series_load(&near->series, change->model, all->recorded, change->candidate, PDB_WHOLE);
    pdb_drop_spikes(&near->series);
    near->costs[0] = pdb_time_series_cost(&near->series, test->window.first, test->window.split);
    near->costs[1] = pdb_time_series_cost(&near->series, test->window.resume, test->window.end);
    near->dispersion = test->bin_variance / fmax(test->bin_variance - test->excess, 1e-12);
    choose_bins(near);
    read_points(pool, near);
    pdb_change_point placed = {.point = all->history->bins.items[test->window.split].first};
    find_start(pool, near, &placed);
    measure_sides(near, &placed);
    placed.ratio = undiluted_ratio(near, placed.point);
    placed.spike = is_over(near, &placed) || (test->window.split == 1 && !placed.deploy);
    placed.too_recent = !placed.deploy && placed.point >= all->history->bins.items[all->bin_count - 1].first;
    return placed;
}

/* A slope's start is known only roughly. Its evidence is the level before it, against the last sixth of it. */
static pdb_change_point place_growth(const pdb_change *change) {
    pdb_contrast window = change->fit.test.window;
    const pdb_candidates *all = change->model->candidates;
    const pdb_bin *bins = all->history->bins.items;
    pdb_change_point placed = {.earliest = bins[window.split - 1].first, .latest = bins[window.split].end - 1};
    placed.ratio = change->ratio;
    placed.point = window.split > 1 ? bins[window.split].first : placed.earliest;
    size_t deploys = 0, deploy = 0;
    for (size_t point = placed.earliest; point <= placed.latest; point++) {
        deploys += all->history->points.items[point].deploy;
        deploy = all->history->points.items[point].deploy ? point : deploy;
    }
    placed.deploy = deploys == 1 && window.split > 1;
    placed.point = placed.deploy ? deploy : placed.point;
    placed.before = (pdb_side_sums){.first = 0, .end = bins[window.split - 1].end};
    placed.after = (pdb_side_sums){.first = bins[window.resume].first, .end = bins[window.end - 1].end};
    for (size_t bin = 0; bin < window.end; bin++)
        if (bin < window.split || bin >= window.resume)
            pdb_side_add_bin(bin < window.split ? &placed.before : &placed.after, all, change->candidate, bin);
    return placed;
}

pdb_change_point pdb_change_point_of(pdb_pool *pool, const pdb_change *change) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_change_point placed = change->fit.growth ? place_growth(change) : place_step(scratch, change);
    pdb_pool_free(scratch);
    return placed;
}
