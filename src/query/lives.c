#include "query/lives.h"

#include "base/clock.h"
#include <sys/param.h>

/* A series needs so many gaps between its profiles to have a schedule of its own. Others follow their service's. */
enum { MIN_OWN_GAPS = 3 };
/* It takes so many gaps to show that profiles come at random times. */
enum { MIN_RANDOM_GAPS = 12 };
/* Where no instance has two profiles, those within this time are taken for one round over all instances. */
#define ROUND_NS PDB_HOUR

typedef PDB_ARRAY(pdb_int128) gap_list;
typedef PDB_ARRAY(pdb_sighting *) sighting_list;

typedef struct schedule {
    pdb_int128 interval_ns, patience_ns;
    pdb_int128 break_ns; /* in a longer gap the instance was down */
} schedule;

typedef struct traced_series {
    sighting_list sightings;
    const pdb_measurement *baseline;
    gap_list gaps;
    bool is_crowded; /* it holds several instances at once, so its profiles do not follow each other */
} traced_series;

static int compare_gaps(const void *left, const void *right) {
    return PDB_ORDER(*(const pdb_int128 *)left, *(const pdb_int128 *)right);
}

static schedule regular_schedule(pdb_int128 interval_ns) {
    /* An instance is gone once its profile is half an interval late, but two lost profiles do not break a life. */
    return (schedule){.interval_ns = interval_ns, .patience_ns = interval_ns * 3 / 2, .break_ns = interval_ns * 7 / 2};
}

/* The longer gaps set the limits, so that profiles at random times do not look like instances that come and go. */
static schedule schedule_of(gap_list *gaps) {
    PDB_SORT(*gaps, compare_gaps);
    size_t last = gaps->count - 1;
    pdb_int128 break_ns = regular_schedule(gaps->items[last * 3 / 4]).break_ns;
    /* Where the collector picks instances at random, a twentieth of a life lies in gaps beyond that limit. */
    if (last >= MIN_RANDOM_GAPS && gaps->items[last / 4] * 2 < gaps->items[last * 3 / 4] &&
        gaps->items[last / 4] * 5 < gaps->items[last / 2] * 4)
        break_ns *= 2;
    while (gaps->items[last] > break_ns)
        last--;
    return (schedule){.interval_ns = gaps->items[last / 2],
                      .patience_ns = regular_schedule(gaps->items[last * 9 / 10]).patience_ns,
                      .break_ns = break_ns};
}

/* For profiles that may each be of another instance: the gap in which a typical moment lies, which is the time between
 * rounds if they come in rounds. */
static schedule guess_schedule(pdb_pool *pool, sighting_list sightings) {
    gap_list gaps = {0};
    for (size_t at = 1; at < sightings.count; at++)
        PDB_PUSH(pool, gaps, sightings.items[at]->first_ns - sightings.items[at - 1]->first_ns);
    PDB_SORT(gaps, compare_gaps);
    pdb_int128 rest = (sightings.items[sightings.count - 1]->first_ns - sightings.items[0]->first_ns) / 2;
    PDB_EACH (gap, gaps)
        if ((rest -= *gap) < 0)
            return regular_schedule(*gap);
    return regular_schedule(ROUND_NS);
}

/* How long the profile itself shows the instance to go on. A cumulative profile's duration lies before its time. */
static int64_t recording_ns(const pdb_sighting *sighting) {
    const pdb_measurement *measurement = sighting->measurement;
    return measurement->series->temporality == PDB_CUMULATIVE || measurement->is_period ? 0 : measurement->duration_ns;
}

/* Whether `later` comes too soon after `earlier` to be the same instance. */
static bool overlaps(const pdb_sighting *earlier, const pdb_sighting *later) {
    pdb_int128 busy_ns = earlier->measurement->is_period ? earlier->interval_ns : recording_ns(earlier);
    return later->first_ns <= earlier->last_ns + busy_ns / 2;
}

static void measure_gaps(pdb_pool *pool, traced_series *series) {
    size_t overlapping = 0;
    const pdb_sighting *before = NULL, *period = NULL;
    PDB_EACH (each, series->sightings) {
        const pdb_sighting *own = *each;
        if (own->interval_ns)
            PDB_PUSH(pool, series->gaps, own->interval_ns);
        if (own->measurement->is_period) {
            series->is_crowded |= period && overlaps(period, own);
            period = own;
        } else if (before && !before->measurement->is_period && !own->follows_period) {
            overlapping += overlaps(before, own);
            if (own->first_ns > before->last_ns)
                PDB_PUSH(pool, series->gaps, own->first_ns - before->last_ns);
        }
        before = own;
    }
    /* A few overlaps are extra profiles of one instance. So are profiles that all have one time, which is then that of
     * their copying. Counters are told apart by the store. */
    if (before && before->first_ns > series->sightings.items[0]->first_ns &&
        before->measurement->series->temporality != PDB_CUMULATIVE && overlapping * 3 >= series->sightings.count) {
        series->is_crowded = true;
        series->gaps.count = 0;
    }
}

static void link_sightings(pdb_sighting *earlier, pdb_sighting *later) {
    earlier->next = later;
    later->previous = earlier;
}

static void follow_series(const traced_series *series, schedule usual) {
    pdb_sighting *before = NULL;
    PDB_EACH (each, series->sightings) {
        pdb_sighting *own = *each;
        schedule plan = own->measurement->is_period && own->interval_ns ? regular_schedule(own->interval_ns) : usual;
        own->interval_ns = MAX(plan.interval_ns, recording_ns(own));
        own->patience_ns = MAX(plan.patience_ns, regular_schedule(recording_ns(own)).patience_ns);
        if (series->is_crowded)
            continue;
        if (before && own->first_ns < before->last_ns) {
            own->instances = 0; /* it came late, and a period counts this time already */
            continue;
        }
        /* An increase covers the whole gap, however long that is. */
        const pdb_measurement *measurement = own->measurement;
        pdb_int128 covered_ns = measurement->series->temporality == PDB_CUMULATIVE ? measurement->duration_ns : 0;
        if (before && !own->follows_period &&
            own->first_ns - before->last_ns <= MAX(MAX(plan.break_ns, covered_ns), before->patience_ns))
            link_sightings(before, own);
        before = own;
    }
}

static pdb_int128 due_ns(const pdb_sighting *sighting) {
    return sighting->last_ns + sighting->interval_ns;
}

static int compare_due(const void *left, const void *right) {
    const pdb_sighting *a = *(pdb_sighting *const *)left, *b = *(pdb_sighting *const *)right;
    return due_ns(a) != due_ns(b) ? PDB_ORDER(due_ns(a), due_ns(b)) : PDB_ORDER(a, b);
}

/* Instances that are profiled in one round do not replace each other. That is likelier with no earlier profile. */
static bool may_replace(const pdb_sighting *ended, const pdb_sighting *started) {
    pdb_int128 gap = started->first_ns - ended->last_ns;
    bool is_alone = ended->first_ns == ended->last_ns &&
                    (!ended->previous || ended->previous->measurement->series != ended->measurement->series ||
                     ended->measurement->is_period);
    return gap > MAX(recording_ns(ended) / 2, ended->interval_ns / (is_alone ? 2 : 10)) && gap < 2 * ended->interval_ns;
}

/* Lets each new instance replace the ended one whose next profile was due nearest to its first. */
static void link_replacements(pdb_pool *pool, pdb_sightings *found) {
    sighting_list ended = {0}, overdue = {0};
    PDB_EACH (each, found->all)
        if (!each->next && each->instances)
            PDB_PUSH(pool, ended, each);
    PDB_SORT(ended, compare_due);
    size_t coming = 0;
    PDB_EACH (started, found->all) {
        /* Those of the service's first round were there all along. A tenth of an interval allows for jitter. */
        if (started->previous || !started->instances ||
            started->first_ns - found->all.items[0].first_ns < started->interval_ns * 9 / 10)
            continue;
        while (coming < ended.count && due_ns(ended.items[coming]) <= started->first_ns)
            PDB_PUSH(pool, overdue, ended.items[coming++]);
        pdb_sighting *late = overdue.count ? overdue.items[overdue.count - 1] : NULL;
        pdb_sighting *early =
            coming < ended.count && may_replace(ended.items[coming], started) ? ended.items[coming] : NULL;
        if (late && may_replace(late, started) &&
            (!early || started->first_ns - due_ns(late) <= due_ns(early) - started->first_ns))
            link_sightings(overdue.items[--overdue.count], started);
        else if (early)
            link_sightings(ended.items[coming++], started);
    }
}

static int compare_firsts(const void *left, const void *right) {
    const pdb_sighting *a = left, *b = right;
    if (a->first_ns != b->first_ns)
        return PDB_ORDER(a->first_ns, b->first_ns);
    /* Ids would make the answer depend on the order of ingest. */
    int order = strcmp(a->measurement->series->labels->json, b->measurement->series->labels->json);
    return order ? order : PDB_ORDER(a->measurement, b->measurement);
}

typedef struct tracer {
    pdb_pool *pool;
    pdb_map positions; /* of series, by id, counted from 1 */
    PDB_ARRAY(traced_series) series;
} tracer;

static traced_series *series_of(tracer *self, const pdb_measurement *measurement) {
    return PDB_FIND_OR_PUSH(self->pool, self->series, &self->positions, (uint64_t)measurement->series->id,
                            (traced_series){0});
}

static void add_sightings(pdb_pool *pool, pdb_catalog *catalog, const pdb_measurement *measurement,
                          const pdb_measurement *baseline, pdb_sightings *found) {
    pdb_life own = {.first_ns = measurement->time_ns, .last_ns = measurement->time_ns, .instances = 1};
    if (baseline && (pdb_int128)baseline->time_ns + measurement->duration_ns == measurement->time_ns) {
        own.first_ns = baseline->time_ns;
        own.interval_ns = measurement->duration_ns;
    }
    pdb_lives lives = {.items = &own, .count = 1};
    if (measurement->is_period)
        lives = pdb_catalog_lives(catalog, measurement->profile_id, measurement->series->metric->id, pool);
    PDB_EACH (life, lives)
        PDB_PUSH(pool, found->all,
                 (pdb_sighting){.first_ns = life->first_ns,
                                .last_ns = life->last_ns,
                                .interval_ns = life->interval_ns,
                                .measurement = measurement,
                                .instances = life->instances});
}

pdb_sightings pdb_trace_lives(pdb_pool *pool, pdb_catalog *catalog, const pdb_measurements *measurements,
                              bool firsts_count) {
    tracer self = {.pool = pdb_pool_new(pool)};
    self.positions.pool = self.pool;
    pdb_sightings found = {0};
    PDB_EACH (each, *measurements)
        if (each->unmeasured || (each->first && !firsts_count))
            series_of(&self, each)->baseline = each;
        else
            add_sightings(pool, catalog, each, series_of(&self, each)->baseline, &found);
    PDB_SORT(found.all, compare_firsts);

    sighting_list sightings = {0};
    pdb_int128 compacted_until_ns = INT64_MIN;
    PDB_EACH (each, found.all) {
        traced_series *series = series_of(&self, each->measurement);
        const pdb_sighting *before =
            series->sightings.count ? series->sightings.items[series->sightings.count - 1] : NULL;
        if (each->measurement->is_period)
            compacted_until_ns = MAX(compacted_until_ns, each->last_ns);
        else if (before && before->last_ns < compacted_until_ns)
            each->follows_period = pdb_catalog_is_absorbed(catalog, each->measurement->series, (int64_t)before->last_ns,
                                                           (int64_t)each->first_ns);
        PDB_PUSH(self.pool, series->sightings, each);
        PDB_PUSH(self.pool, sightings, each);
    }
    gap_list gaps = {0};
    PDB_EACH (series, self.series) {
        measure_gaps(self.pool, series);
        PDB_EACH (gap, series->gaps)
            PDB_PUSH(self.pool, gaps, *gap);
    }
    schedule shared = regular_schedule(2 * ROUND_NS);
    if (gaps.count)
        shared = schedule_of(&gaps);
    else if (sightings.count &&
             sightings.items[sightings.count - 1]->first_ns - sightings.items[0]->first_ns >= ROUND_NS)
        shared = guess_schedule(self.pool, sightings);

    PDB_EACH (series, self.series) {
        follow_series(series, series->is_crowded                  ? guess_schedule(self.pool, series->sightings)
                              : series->gaps.count < MIN_OWN_GAPS ? shared
                                                                  : schedule_of(&series->gaps));
        PDB_EACH (each, series->sightings) {
            bool is_period = (*each)->measurement->is_period;
            found.unlabelled |= series->is_crowded && !is_period;
            found.guessed |= !series->is_crowded && !is_period && !gaps.count;
            found.reach_ns = MAX(found.reach_ns, regular_schedule((*each)->patience_ns).break_ns);
        }
    }
    link_replacements(self.pool, &found);
    pdb_pool_free(self.pool);
    return found;
}
