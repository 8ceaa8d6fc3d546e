/* The load that a service usually has at each hour of the day and on each day of the week. */
#include "base/clock.h"
#include "regress/judge.h"
#include "regress/statistics.h"
#include <math.h>

enum { HOURS = 24, DAYS = 7, SATURDAY = 5, MIN_PER_HOUR = 3, FITTING_ROUNDS = 12 };

static size_t hour_of(int64_t time_ns) {
    return (size_t)((time_ns - pdb_step_start(time_ns, PDB_DAY)) / PDB_HOUR);
}

static size_t weekday_of(int64_t time_ns) {
    return (size_t)((time_ns - pdb_step_start(time_ns, DAYS * PDB_DAY)) / PDB_DAY);
}

/* Each profile against the mean of its own day, so that a lasting change does not pass for a busy hour. */
static void fit_hours(const pdb_sequence *history, double factors[HOURS]) {
    double seen[HOURS] = {0};
    double expected[HOURS] = {0};
    int days[HOURS] = {0};
    for (size_t first = 0, end = 0; first < history->points.count; first = end) {
        int64_t tomorrow = pdb_step_start(pdb_point_time(history, first), PDB_DAY) + PDB_DAY;
        double total = 0;
        double duration = 0;
        for (; end < history->points.count && pdb_point_time(history, end) < tomorrow; end++) {
            total += pdb_measurement_total(history->points.items[end].measurement);
            duration += (double)history->points.items[end].measurement->duration_ns;
        }
        if (pdb_sequence_span(history, first, end) < PDB_DAY * 2 / 3)
            continue;
        for (size_t point = first; point < end; point++) {
            const pdb_measurement *measurement = history->points.items[point].measurement;
            size_t hour = hour_of(measurement->time_ns);
            days[hour] += point == first || hour != hour_of(pdb_point_time(history, point - 1));
            seen[hour] += pdb_measurement_total(measurement);
            expected[hour] += total / duration * (double)measurement->duration_ns;
        }
    }
    for (size_t hour = 0; hour < HOURS; hour++)
        factors[hour] = days[hour] >= MIN_PER_HOUR && seen[hour] > 0 ? seen[hour] / expected[hour] : 1;
}

typedef struct week {
    size_t count;
    const float *totals;
    const double *exposures;
    size_t classes[PDB_MAX_BINS];
    bool quiet_weekends; /* too short a history to tell a busy weekend from a rise, so assume the commoner case */
} week;

/* Fits a factor for each class of day together with a step at `split`, and returns the deviance left. The days go
 * first, and so take whatever either could explain. */
static double fit_days(const week *data, size_t split, double factors[DAYS]) {
    double levels[2] = {1, 1};
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        double by_day[2][DAYS] = {{0}};
        double by_side[2][2] = {{0}};
        for (size_t i = 0; i < data->count; i++) {
            by_day[0][data->classes[i]] += data->totals[i];
            by_day[1][data->classes[i]] += data->exposures[i] * levels[i >= split];
        }
        for (size_t day = 0; day < DAYS; day++)
            factors[day] = by_day[0][day] > 0 ? by_day[0][day] / by_day[1][day] : 0;
        if (data->quiet_weekends && factors[0] > 0)
            factors[1] = fmin(factors[1], factors[0]);
        for (size_t i = 0; i < data->count; i++) {
            by_side[0][i >= split] += data->totals[i];
            by_side[1][i >= split] += data->exposures[i] * factors[data->classes[i]];
        }
        for (size_t side = 0; side < 2; side++)
            levels[side] = by_side[0][side] > 0 ? by_side[0][side] / by_side[1][side] : 1;
    }
    double deviance = 0;
    for (size_t i = 0; i < data->count; i++)
        deviance +=
            pdb_deviance(data->totals[i], data->exposures[i], factors[data->classes[i]] * levels[i >= split], false);
    return deviance;
}

static double weigh_days(const pdb_candidates *candidates, double *exposures) {
    const pdb_sequence *history = candidates->history;
    int64_t span = pdb_sequence_span(history, 0, history->points.count);
    week data = {candidates->bin_count, pdb_candidate_row(candidates, candidates->remaining, PDB_WHOLE), exposures};
    data.quiet_weekends = span < DAYS * PDB_DAY;
    bool present[DAYS] = {false};
    double classes = 0;
    for (size_t i = 0; i < data.count; i++) {
        const pdb_bin *bin = &history->bins.items[i];
        size_t day = weekday_of(pdb_point_time(history, (bin->first + bin->end) / 2));
        data.classes[i] = span >= (2 * DAYS - 1) * PDB_DAY && data.count >= 2 * DAYS ? day : day >= SATURDAY;
        classes += !present[data.classes[i]];
        present[data.classes[i]] = true;
    }
    double factors[DAYS];
    size_t best = 0;
    double least = INFINITY;
    for (size_t split = 0; split < data.count; split++) {
        double deviance = fit_days(&data, split, factors);
        if (deviance < least) {
            least = deviance;
            best = split;
        }
    }
    fit_days(&data, best, factors);
    for (size_t i = 0; i < data.count; i++)
        exposures[i] *= factors[data.classes[i]];
    return classes - 1;
}

double *pdb_seasonal_seconds(pdb_pool *pool, const pdb_sequence *history) {
    double hours[HOURS];
    bool cyclic = history->by_time && !history->fixed_split;
    if (cyclic)
        fit_hours(history, hours);
    double *seconds = PDB_NEW(pool, double, history->points.count);
    for (size_t point = 0; point < history->points.count; point++) {
        const pdb_measurement *measurement = history->points.items[point].measurement;
        double load = cyclic && !measurement->compacted ? hours[hour_of(measurement->time_ns)] : 1;
        seconds[point] = (double)measurement->duration_ns / PDB_SECOND * load;
    }
    return seconds;
}

double pdb_seasonal_exposures(const pdb_candidates *candidates, const double *seconds, double *exposures) {
    const pdb_sequence *history = candidates->history;
    for (size_t i = 0; i < candidates->bin_count; i++) {
        exposures[i] = 0;
        for (size_t point = history->bins.items[i].first; point < history->bins.items[i].end; point++)
            exposures[i] += seconds[point];
    }
    return history->by_time && !history->fixed_split ? weigh_days(candidates, exposures) : 0;
}

bool pdb_mark_weekends(const pdb_sequence *history, bool *weekend) {
    if (!history->by_time || history->fixed_split)
        return false;
    int64_t previous = INT64_MIN;
    for (size_t i = 0; i < history->bins.count; i++) {
        const pdb_bin *bin = &history->bins.items[i];
        int64_t day = pdb_step_start(pdb_point_time(history, (bin->first + bin->end) / 2), PDB_DAY);
        if (day == previous || pdb_sequence_span(history, bin->first, bin->end) > PDB_DAY * 3 / 2)
            return false;
        weekend[i] = weekday_of(previous = day) >= SATURDAY;
    }
    return true;
}

double pdb_weekend_factor(const pdb_track *track, const bool *weekend) {
    double ratios[PDB_MAX_BINS];
    size_t count = 0;
    for (size_t friday = 0; friday + 3 < track->history->bins.count; friday++) {
        if (weekend[friday] || !weekend[friday + 1] || !weekend[friday + 2] || weekend[friday + 3])
            continue;
        double counts[2] = {0, 0};
        double others[2] = {0, 0};
        for (size_t i = friday; i <= friday + 3; i++) {
            counts[weekend[i]] += track->counts[i];
            others[weekend[i]] += track->exposures[i] - (track->binomial ? track->counts[i] : 0);
        }
        if (!(counts[0] > 0 && counts[1] > 0 && others[0] > 0 && others[1] > 0))
            continue;
        double ratio = log(counts[1] / others[1] / (counts[0] / others[0]));
        if (ratio * ratio < 4 * (1 / counts[0] + 1 / counts[1]) || (count && ratio * ratios[0] < 0))
            return 0;
        ratios[count++] = ratio;
    }
    return count >= 2 ? exp(pdb_median(ratios, count)) : 0;
}
