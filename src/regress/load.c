#include "regress/load.h"
#include "base/clock.h"
#include "regress/statistics.h"
#include <math.h>

enum { HOURS = 24, WEEK = 7, SATURDAY = 5 };

static size_t hour_of(int64_t time_ns) {
    return (size_t)((time_ns - pdb_step_start(time_ns, PDB_DAY)) / PDB_HOUR);
}

static bool is_weekend(int64_t time_ns) {
    return time_ns - pdb_step_start(time_ns, WEEK * PDB_DAY) >= SATURDAY * PDB_DAY;
}

/* The points of one day that follow each other. */
typedef struct day {
    int64_t start_ns;
    size_t first, end;
} day;

typedef PDB_ARRAY(day) day_list;

static day_list list_days(const pdb_sequence *history) {
    day_list days = {0};
    for (size_t point = 0; point < history->points.count; point++) {
        int64_t start_ns = pdb_step_start(pdb_point_time(history, point), PDB_DAY);
        if (!days.count || days.items[days.count - 1].start_ns != start_ns)
            PDB_PUSH(history->pool, days, (day){.start_ns = start_ns, .first = point});
        days.items[days.count - 1].end = point + 1;
    }
    return days;
}

static double rate_of(const pdb_sequence *history, const day *one) {
    double total = 0, exposure = 0;
    for (const pdb_point *point = history->points.items + one->first; point < history->points.items + one->end;
         point++) {
        total += pdb_measurement_total(point->measurement);
        exposure += point->exposure;
    }
    return total / exposure;
}

/* Each profile is set against the mean of its own day, so that a lasting change does not pass for a busy hour. */
static void weigh_hours(pdb_sequence *history, day_list days) {
    double seen[HOURS] = {0}, expected[HOURS] = {0};
    int repeats[HOURS] = {0};
    PDB_EACH (one, days) {
        double rate = rate_of(history, one);
        bool whole = pdb_sequence_span(history, one->first, one->end) >= PDB_DAY * 2 / 3;
        for (size_t point = one->first; whole && point < one->end; point++) {
            size_t hour = hour_of(pdb_point_time(history, point));
            repeats[hour] += point == one->first || hour != hour_of(pdb_point_time(history, point - 1));
            seen[hour] += pdb_measurement_total(history->points.items[point].measurement);
            expected[hour] += rate * history->points.items[point].exposure;
        }
    }
    PDB_EACH (point, history->points) {
        size_t hour = hour_of(point->measurement->time_ns);
        if (repeats[hour] >= PDB_MIN_CYCLE_DAYS && seen[hour] > 0 && !point->measurement->compacted)
            point->exposure *= seen[hour] / expected[hour];
    }
}

/* Each Saturday and Sunday is set against the weekdays around it. */
static void weigh_weekends(pdb_sequence *history, day_list days) {
    double *ratios = PDB_NEW(history->pool, double, days.count);
    size_t count = 0;
    for (size_t i = 0; i < days.count; i++) {
        double around[WEEK];
        size_t weekdays = 0;
        for (size_t j = i > WEEK / 2 ? i - WEEK / 2 : 0;
             is_weekend(days.items[i].start_ns) && j <= i + WEEK / 2 && j < days.count; j++)
            if (!is_weekend(days.items[j].start_ns))
                around[weekdays++] = rate_of(history, &days.items[j]);
        ratios[count] = weekdays ? rate_of(history, &days.items[i]) / pdb_median(around, weekdays) : 0;
        count += isfinite(ratios[count]) && ratios[count] > 0;
    }
    /* One busy weekend cannot be told from a rise, so only a quiet one is believed. */
    double factor = count ? fmin(pdb_median(ratios, count), count > 2 ? INFINITY : 1) : 1;
    PDB_EACH (point, history->points)
        point->exposure *= is_weekend(point->measurement->time_ns) ? factor : 1;
}

const double *pdb_weigh_load(pdb_sequence *history) {
    bool gauge = history->resolved->temporality == PDB_GAUGE;
    bool by_work = !gauge && history->has_work, by_seconds = !gauge && !by_work && history->has_seconds;
    PDB_EACH (point, history->points) {
        const pdb_measurement *one = point->measurement;
        point->exposure = by_work      ? one->work
                          : by_seconds ? (double)one->duration_ns / PDB_SECOND
                                       : (double)one->weight;
    }
    if (by_seconds && history->by_time && !history->fixed_split) {
        day_list days = list_days(history);
        weigh_hours(history, days);
        weigh_weekends(history, days);
    }
    double *exposures = PDB_NEW(history->pool, double, history->bins.count);
    for (size_t bin = 0; bin < history->bins.count; bin++)
        for (size_t point = history->bins.items[bin].first; point < history->bins.items[bin].end; point++)
            exposures[bin] += history->points.items[point].exposure;
    return exposures;
}

/* The median size of a group of profiles: of a day's, or of a round in which each series reports once. */
static double usual_instances(pdb_pool *pool, const pdb_sequence *history, const pdb_side_sums *side, bool by_day) {
    double *counts = PDB_NEW(pool, double, side->end - side->first);
    pdb_map seen = {.pool = pool};
    size_t groups = 0;
    for (size_t point = side->first; point < side->end; point++) {
        const pdb_measurement *one = history->points.items[point].measurement;
        uint64_t key = (uint64_t)(by_day ? pdb_step_start(one->time_ns, PDB_DAY) : one->series->id);
        if (!groups || (pdb_map_get(&seen, key) != 0) != by_day) {
            pdb_map_clear(&seen);
            groups++;
        }
        pdb_map_add(&seen, key, 1);
        counts[groups - 1] += by_day ? (double)one->weight : 1;
    }
    /* The last group may be unfinished. */
    return groups > 1 ? pdb_median(counts, groups - 1) : NAN;
}

/* Whether each instance merely has more to do because there are fewer, or less because there are more. */
static bool follows_instances(pdb_pool *pool, const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->model->candidates->history;
    double ratio =
        usual_instances(pool, history, &placed->after, false) / usual_instances(pool, history, &placed->before, false);
    bool full_days = pdb_sequence_span(history, placed->before.first, placed->before.end) >= 2 * PDB_DAY &&
                     pdb_sequence_span(history, placed->after.first, placed->after.end) >= 2 * PDB_DAY;
    if (full_days && (isnan(ratio) || ratio == 1))
        ratio = usual_instances(pool, history, &placed->after, true) /
                usual_instances(pool, history, &placed->before, true);
    return log(ratio) / -log(change->ratio) > PDB_EXPLAINED_BY_INSTANCES;
}

bool pdb_is_load(pdb_pool *pool, const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->model->candidates->history;
    const pdb_test *test = &change->fit.test;
    pdb_measure measure = change->model->measure;
    if (!history->by_time || (measure != PDB_BY_RATE && measure != PDB_BY_LEVEL))
        return false;
    pdb_time_series series;
    pdb_time_series_load(&series, change->model, change->model->candidates->recorded, change->candidate, PDB_WHOLE);
    double last_before = pdb_time_series_cost(&series, test->window.split - 1, test->window.split);
    double jump = pdb_time_series_cost(&series, test->window.resume, test->window.resume + 1) - last_before;
    bool sharp = test->window.resume <= test->window.split + 1 && jump / (test->after - test->before) > 2.0 / 3;
    bool brief = pdb_sequence_span(history, 0, history->points.count) < PDB_MIN_CYCLE_DAYS * PDB_DAY;
    if (measure == PDB_BY_RATE && brief && (change->fit.growth || !(sharp || placed->deploy)))
        return true;
    /* Memory that has been rising since the history began, and then levels off, is a cache that filled. */
    bool filling =
        (last_before - pdb_time_series_cost(&series, 0, 1)) / (test->after - test->before) > PDB_STILL_GROWING;
    filling |= !sharp && 4 * test->window.split <= series.bins;
    if (measure == PDB_BY_LEVEL && filling && !change->fit.growth && !placed->deploy)
        return true;
    return follows_instances(pool, change, placed);
}
