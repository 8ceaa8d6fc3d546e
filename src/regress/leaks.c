#include "regress/leaks.h"
#include "base/clock.h"
#include "regress/blame.h"
#include "regress/load.h"
#include "regress/statistics.h"
#include <math.h>

enum {
    MIN_SLICES = 16, /* a life is cut into so many bins, or more if lives are few */
    ALL_SLICES = 64,
    MAX_LIVES = PDB_MAX_BINS / MIN_SLICES, /* the latest */
    MAX_LEAKS = 20,
};

/* One process's snapshots, from its start or the history's to its end. */
typedef struct life {
    PDB_ARRAY(pdb_point) points;
    size_t first, end; /* its bins */
    bool current;      /* no other began after it ended */
} life;

typedef PDB_ARRAY(life) life_list;

static int64_t start_of(const life *one) {
    return one->points.items[0].measurement->time_ns;
}

static const pdb_measurement *last_of(const life *one) {
    return one->points.items[one->points.count - 1].measurement;
}

static bool has_restarted(const pdb_map *restarts, const pdb_measurement *previous, const pdb_measurement *next) {
    uint32_t state = pdb_map_get(restarts, (uint64_t)next->profile_id);
    return state ? state == PDB_RESTARTED
                 : pdb_measurement_total(next) < PDB_RESTART_FALL * pdb_measurement_total(previous);
}

/* In order of release, then of their start. */
static life_list list_lives(const pdb_sequence *history, const pdb_map *restarts) {
    pdb_pool *pool = history->pool;
    life_list lives = {0}, kept = {0};
    pdb_interner series = {.pool = pool};
    pdb_indexes running = {0};
    PDB_EACH (point, history->points) {
        const pdb_measurement *snapshot = point->measurement;
        uint32_t number = pdb_intern(&series, &snapshot->series->id, sizeof snapshot->series->id);
        bool known = number < running.count;
        if (snapshot->compacted && known)
            running.items[number] = PDB_NONE;
        if (!known)
            PDB_PUSH(pool, running, PDB_NONE);
        if (snapshot->compacted)
            continue;
        if (running.items[number] == PDB_NONE ||
            has_restarted(restarts, last_of(&lives.items[running.items[number]]), snapshot)) {
            running.items[number] = (uint32_t)lives.count;
            PDB_PUSH(pool, lives, (life){0});
        }
        PDB_PUSH(pool, lives.items[running.items[number]].points, *point);
    }
    int64_t last_start = INT64_MIN;
    PDB_EACH (one, lives) {
        if (one->points.count >= PDB_MIN_SNAPSHOTS && last_of(one)->time_ns > start_of(one)) {
            PDB_PUSH(pool, kept, *one);
            last_start = start_of(one) > last_start ? start_of(one) : last_start;
        }
    }
    PDB_EACH (one, kept)
        one->current = last_of(one)->time_ns >= last_start;
    size_t skipped = kept.count > MAX_LIVES ? kept.count - MAX_LIVES : 0;
    return skipped ? (life_list){.items = kept.items + skipped, .count = MAX_LIVES} : kept;
}

static pdb_sequence *sequence_of(const pdb_sequence *history, life_list lives) {
    pdb_sequence *made = PDB_NEW(history->pool, pdb_sequence, 1);
    *made = (pdb_sequence){.pool = history->pool,
                           .merge = history->merge,
                           .resolved = history->resolved,
                           .by_time = true,
                           .by_life = true};
    size_t max_slices = ALL_SLICES / lives.count > MIN_SLICES ? ALL_SLICES / lives.count : MIN_SLICES;
    PDB_EACH (one, lives) {
        size_t first = made->points.count, count = one->points.count, slices = count < max_slices ? count : max_slices;
        PDB_EACH (point, one->points)
            PDB_PUSH(made->pool, made->points, *point);
        one->first = made->bins.count;
        for (size_t slice = 0; slice < slices; slice++)
            pdb_sequence_add_bin(made, first + slice * count / slices, first + (slice + 1) * count / slices);
        one->end = made->bins.count;
    }
    return made;
}

/* A candidate's course in one life, or added up over the lives in which it rises. */
typedef struct trend {
    double score, variance; /* Kendall's S */
    double start, end;      /* levels, in samples */
    double late_rises[2];   /* in the last two quarters */
    double rise, hours;     /* from the onset on */
    size_t onset;           /* the last bin at the starting level */
    uint32_t lives;         /* a bit for each */
} trend;

static trend trend_of(const pdb_candidates *all, uint32_t candidate, const life *one) {
    const pdb_bin *bins = all->history->bins.items + one->first;
    size_t count = one->end - one->first, quarter = (count + 1) / 4;
    double levels[ALL_SLICES] = {0}, n = (double)count;
    trend made = {.variance = n * (n - 1) * (2 * n + 5) / 18};
    for (size_t i = 0; i < count; i++) {
        levels[i] = pdb_candidate_row(all, all->remaining, candidate)[one->first + i] / bins[i].profiles;
        for (size_t j = 0; j < i; j++)
            made.score += PDB_ORDER(levels[i], levels[j]);
    }
    made.end = levels[count - 1];
    made.late_rises[0] = levels[count - 1 - quarter] - levels[count - 1 - 2 * quarter];
    made.late_rises[1] = made.end - levels[count - 1 - quarter];
    double lowest = made.end;
    for (size_t i = 0; i < count; i++)
        lowest = fmin(lowest, levels[i]);
    size_t onset = 0;
    for (size_t i = 0; i + 1 < count; i++)
        onset = levels[i] <= lowest + (made.end - lowest) * PDB_DEFAULT_MIN_CHANGE ? i : onset;
    /* Growth from the very start also spends its first few slices near the lowest level. */
    onset = onset < quarter ? 0 : onset;
    for (size_t i = 0; i <= onset; i++)
        made.start += levels[i] / (double)(onset + 1);
    made.onset = one->first + onset;
    made.rise = made.end - levels[onset];
    made.hours = (bins[count - 1].position - bins[onset].position) / PDB_HOUR;
    return made;
}

/* The adjusted p-value that the candidate leaks. Picking the lives that rise is paid for by their number of subsets. */
static double test_leak(const pdb_search *search, const pdb_candidates *all, uint32_t candidate, life_list lives,
                        trend *sum) {
    double count = 0, subsets = 1;
    double current_score = 0, current_variance = 0;
    bool current = false;
    *sum = (trend){0};
    trend trends[MAX_LIVES], clearest = {.variance = 1, .hours = 1};
    for (size_t i = 0; i < lives.count; i++) {
        trends[i] = trend_of(all, candidate, &lives.items[i]);
        current_score += lives.items[i].current * trends[i].score;
        current_variance += lives.items[i].current * trends[i].variance;
        current |= lives.items[i].current && trends[i].score > PDB_LEAK_SIGMAS * sqrt(trends[i].variance);
        clearest = trends[i].score / sqrt(trends[i].variance) > clearest.score / sqrt(clearest.variance) ? trends[i]
                                                                                                         : clearest;
    }
    for (size_t i = 0; i < lives.count; i++) {
        trend one = trends[i];
        double hours = (all->history->bins.items[lives.items[i].end - 1].position -
                        all->history->bins.items[lives.items[i].first].position) /
                       PDB_HOUR;
        bool fast = one.rise > 0 &&
                    (one.rise >= clearest.rise || one.rise / hours >= PDB_SAME_LEAK * clearest.rise / clearest.hours);
        if (!(one.score > sqrt(one.variance) && fast))
            continue;
        subsets *= ((double)lives.count - count) / (count + 1);
        sum->onset = count++ ? sum->onset : one.onset;
        sum->lives |= 1U << i;
        sum->score += one.score, sum->variance += one.variance;
        sum->start += one.start, sum->end += one.end;
        sum->late_rises[0] += one.late_rises[0], sum->late_rises[1] += one.late_rises[1];
        sum->rise += one.rise, sum->hours += one.hours;
    }
    /* A leak that has been fixed is no finding: the latest lives must rise, together or one of them clearly. */
    current |= current_score > PDB_MIN_T * sqrt(current_variance);
    double share = pdb_candidate_share(all, candidate);
    double relative = 1 - sum->start / sum->end;
    if (!current || fmin(sum->late_rises[0], sum->late_rises[1]) < PDB_STILL_GROWING * sum->rise ||
        sum->end < sum->start * (1 + (search->min_change ? search->min_change : PDB_DEFAULT_MIN_CHANGE)) ||
        share * relative < (search->min_share ? search->min_share : PDB_DEFAULT_MIN_SHARE) ||
        !pdb_gauge_really_differs(all, sum->start, sum->end))
        return INFINITY;
    return subsets / share * pdb_t_p_value((sum->score - 1) / sqrt(sum->variance), INFINITY) / 2;
}

/* The significant candidate that rises most for its size; of several with the same samples, the innermost. */
static uint32_t find_leak(const pdb_search *search, const pdb_candidates *all, life_list lives) {
    uint32_t best = PDB_NONE;
    double best_deviance = 0;
    for (uint32_t candidate = 1; candidate < all->list.count; candidate++) {
        const pdb_candidate *one = &all->list.items[candidate];
        trend sum;
        if (!one->testable || one->kind == PDB_CALL_OF ||
            !(test_leak(search, all, candidate, lives, &sum) <= PDB_ALPHA))
            continue;
        double deviance = pdb_deviance_of_ratio((double[]){sum.start, sum.end}, 1);
        bool deeper = best != PDB_NONE && one->depth > all->list.items[best].depth;
        if (deeper ? deviance > best_deviance * PDB_ALIKE : deviance * PDB_ALIKE > best_deviance) {
            best = candidate;
            best_deviance = fmax(best_deviance, deviance);
        }
    }
    return best;
}

static pdb_leak describe(const pdb_search *search, const pdb_test_model *model, uint32_t candidate, life_list lives) {
    const pdb_candidates *all = model->candidates;
    const pdb_bin *bins = all->history->bins.items;
    const life *first = NULL;
    trend sum;
    pdb_leak leak = {.change = {.model = model, .candidate = candidate, .cause = PDB_REGRESSION, .fit.growth = true}};
    double p_value = test_leak(search, all, candidate, lives, &sum);
    pdb_change_point *placed = &leak.placed;
    for (size_t i = 0; i < lives.count; i++) {
        if (!(sum.lives >> i & 1))
            continue;
        first = first ? first : &lives.items[i];
        size_t onset = trend_of(all, candidate, &lives.items[i]).onset;
        for (size_t bin = lives.items[i].first; bin <= onset; bin++)
            pdb_side_add_bin(&placed->before, all, candidate, bin);
        pdb_side_add_bin(&placed->after, all, candidate, lives.items[i].end - 1);
    }
    pdb_contrast window = {first->first, sum.onset + 1, first->end - 1, first->end};
    placed->before.first = bins[window.first].first, placed->before.end = bins[sum.onset].end;
    placed->after.first = bins[window.resume].first, placed->after.end = bins[window.resume].end;
    placed->point = placed->earliest = bins[sum.onset].first;
    placed->latest = bins[window.split].end - 1;
    placed->deploy =
        sum.onset == first->first && first->points.items[0].release > lives.items[0].points.items[0].release;

    leak.per_hour = sum.rise * all->sample_weight.size / sum.hours;
    placed->ratio = placed->after.own / placed->after.profiles / (placed->before.own / placed->before.profiles);
    leak.change.fit.test =
        (pdb_test){.window = window, .effect = sum.score, .error = sqrt(sum.variance), .p_value = p_value};
    pdb_blame blame = pdb_blame_new(search->pool, model, window, candidate);
    leak.change.path = pdb_blame_path(search->pool, &blame);
    leak.change.alike = pdb_blame_alike(search->pool, &blame);
    return leak;
}

pdb_leaks pdb_find_leaks(const pdb_search *search, pdb_candidates *levels, const pdb_map *restarts) {
    pdb_pool *pool = search->pool;
    pdb_leaks leaks = {0};
    life_list lives = levels->history->by_time ? list_lives(levels->history, restarts) : (life_list){0};
    if (!lives.count)
        return leaks;
    pdb_sequence *sequence = sequence_of(levels->history, lives);
    pdb_candidates *all = pdb_candidates_new(pool, sequence, false);
    pdb_test_model *model = PDB_NEW(pool, pdb_test_model, 1);
    *model = (pdb_test_model){.candidates = all, .measure = PDB_BY_LEVEL, .exposures = pdb_weigh_load(sequence)};
    static const double nothing[PDB_MAX_BINS];
    for (uint32_t found; leaks.count < MAX_LEAKS && (found = find_leak(search, all, lives)) != PDB_NONE;) {
        pdb_poll();
        pdb_leak leak = describe(search, model, found, lives);
        PDB_PUSH(pool, leaks, leak);
        pdb_region region = pdb_region_of(pool, all, found);
        pdb_region_scale(all, &region, nothing);
        pdb_region_scale(levels, &region, nothing);
    }
    return leaks;
}
