/* compact: planning which profiles go together, and putting a period in the place of each such run. */
#include "base/clock.h"
#include "model/estimates.h"
#include "query/lives.h"
#include "upkeep/profile_filter.h"
#include <math.h>
#include <sys/param.h>

typedef struct planned {
    const pdb_listed_profile *profile;
    pdb_digest kind; /* profiles of one kind and step go together */
    int64_t start_ns;
    uint64_t density; /* and of one density: a hash of density_of for each metric */
    pdb_lives lives;
    bool loses_detail, is_mixed;
} planned;

typedef struct compaction {
    pdb_pool *pool;
    profdb *db;
    profdb_compact_options options;
    const char *const *services; /* of the selection */
    PDB_ARRAY(planned) plan;
    pdb_compaction rules;
    pdb_writer *writer;
    pdb_period *period;
    pdb_profile_range compacted;
    int64_t periods, left;
} compaction;

static int compare_runs(const planned *a, const planned *b) {
    if (a->start_ns != b->start_ns)
        return PDB_ORDER(a->start_ns, b->start_ns);
    return a->density != b->density ? PDB_ORDER(a->density, b->density) : memcmp(&a->kind, &b->kind, sizeof a->kind);
}

static int compare_planned(const void *left, const void *right) {
    const planned *a = left, *b = right;
    return compare_runs(a, b) ? compare_runs(a, b) : PDB_ORDER(a->profile, b->profile);
}

/* A period's instances share its mean and rate, in which one that is profiled far more often would outweigh the others.
 * So where series are joined, the time that a recorded second or a profile stands for must agree within a factor of
 * two. The offset puts the usual schedules well inside their classes. */
static int density_of(const pdb_sighting *sighting) {
    const pdb_measurement *measurement = sighting->measurement;
    bool is_timed = measurement->duration_ns && measurement->series->temporality == PDB_DELTA;
    double each_ns = is_timed ? (double)measurement->duration_ns / (double)measurement->weight : (double)PDB_SECOND;
    return (int)floor(log2((double)sighting->interval_ns / each_ns) + 0.75);
}

typedef struct planner {
    compaction *job;
    pdb_catalog *catalog;
    pdb_map positions; /* in the plan, by profile id, counted from 1 */
    int64_t first_ns, last_ns, order;
} planner;

static planned *plan_for(const planner *self, const pdb_measurement *measurement) {
    uint32_t position = pdb_map_get(&self->positions, (uint64_t)measurement->profile_id);
    return position ? &self->job->plan.items[position - 1] : NULL;
}

/* Only the whole service's profiles tell when each instance was alive, and compaction is about to lose their times. */
static void note_lives(planner *self, pdb_pool *pool, const pdb_measurements *measurements) {
    pdb_sightings found = pdb_trace_lives(pool, self->catalog, measurements, false);
    PDB_EACH (first, found.all) {
        self->order++;
        for (const pdb_sighting *each = first; each && !first->previous; each = each->next) {
            planned *own = plan_for(self, each->measurement);
            self->order++;
            if (!own || !each->instances)
                continue;
            int64_t metric_id = each->measurement->series->metric->id;
            if (pdb_has_items(self->job->options.drop_labels) && !found.guessed &&
                (!own->lives.count || own->lives.items[own->lives.count - 1].metric_id != metric_id))
                own->density = pdb_mix(own->density) + (uint64_t)density_of(each);
            PDB_PUSH(self->job->pool, own->lives,
                     (pdb_life){.metric_id = metric_id,
                                .first_ns = (int64_t)each->first_ns,
                                .last_ns = (int64_t)each->last_ns,
                                .interval_ns = (int64_t)MIN(each->interval_ns, INT64_MAX),
                                .instances = each->instances,
                                .order = self->order});
        }
    }
}

/* A period would turn the increases of a mixed series, which queries refuse, into a wrong number that they accept. */
static void note_mixed_series(planner *self, pdb_pool *pool, const pdb_measurements *measurements,
                              profdb_result *made) {
    enum { SOUND = 1, MIXED };
    pdb_map verdicts = {.pool = pool};
    PDB_EACH (each, *measurements) {
        const pdb_series *series = each->series;
        planned *own = plan_for(self, each);
        if (!own || series->temporality != PDB_CUMULATIVE)
            continue;
        uint32_t verdict = pdb_map_get(&verdicts, (uint64_t)series->id);
        if (!verdict)
            verdict =
                pdb_map_add(&verdicts, (uint64_t)series->id,
                            pdb_catalog_is_mixed(self->catalog, series, each->time_ns, self->last_ns) ? MIXED : SOUND);
        own->is_mixed |= verdict == MIXED;
        if (verdict == MIXED)
            pdb_result_warn(made, "mixed_series",
                            "left %s %s as it is: its counters rise and fall as no one process's do; a query of them "
                            "names the remedy",
                            series->service->name, series->labels->json);
    }
}

static void survey_services(compaction *job, pdb_pool *reading, pdb_catalog *catalog, profdb_result *made) {
    const char *const *services = job->services;
    planner self = {
        .job = job, .catalog = catalog, .positions.pool = reading, .first_ns = INT64_MAX, .last_ns = INT64_MIN};
    PDB_EACH (each, job->plan) {
        pdb_map_add(&self.positions, (uint64_t)each->profile->id, (uint32_t)self.positions.used + 1);
        self.first_ns = MIN(self.first_ns, each->profile->time_ns);
        self.last_ns = MAX(self.last_ns, each->profile->time_ns);
    }
    pdb_int128 margin_ns = MAX(job->options.step_ns, PDB_DAY);
    PDB_EACH (pair, *pdb_catalog_service_metrics(catalog)) {
        if (!job->plan.count || (pdb_has_items(services) && pdb_index_of(pair->service->name, services) < 0))
            continue;
        pdb_pool *pool = pdb_pool_new(reading);
        pdb_measurements measurements = {0};
        pdb_catalog_measurements(catalog, *pair, (int64_t)MAX(self.first_ns - margin_ns, INT64_MIN),
                                 (int64_t)MIN(self.last_ns + margin_ns, INT64_MAX), pool, &measurements);
        note_lives(&self, pool, &measurements);
        note_mixed_series(&self, pool, &measurements, made);
        pdb_pool_free(pool);
    }
    size_t kept = 0;
    PDB_EACH (each, job->plan)
        if (!each->is_mixed)
            job->plan.items[kept++] = *each;
    job->left += (int64_t)(job->plan.count - kept);
    job->plan.count = kept;
}

static void make_plan(compaction *job, const pdb_listing *selected, profdb_result *made) {
    const profdb_compact_options *options = &job->options;
    int64_t end_ns =
        options->older_than_ns ? pdb_step_start(pdb_now_ns() - options->older_than_ns, options->step_ns) : INT64_MAX;
    pdb_pool *reading = pdb_pool_new(job->pool);
    pdb_begin_read(reading, job->db);
    pdb_trap_limit(0, 0);
    pdb_catalog *catalog = pdb_catalog_new(reading, job->db);
    pdb_interner keys = {.pool = reading};
    PDB_EACH (each, *selected) {
        if (each->last_time_ns >= end_ns)
            continue;
        pdb_assessment found = pdb_assess_profile(catalog, each->id, &job->rules, &keys);
        job->left += found.must_stay;
        if (found.exists && !found.must_stay)
            PDB_PUSH(job->pool, job->plan,
                     (planned){.profile = each,
                               .kind = found.kind,
                               .start_ns = pdb_step_start(each->time_ns, options->step_ns),
                               .loses_detail = found.loses_detail});
    }
    for (const char *const *key = options->drop_labels; job->plan.count && key && *key; key++)
        if (pdb_interned(&keys, *key, strlen(*key)) == PDB_NONE)
            pdb_result_warn(made, "unknown_label", "none of these profiles has the label '%.200s' to drop", *key);
    survey_services(job, reading, catalog, made);
    pdb_pool_free(reading);
    PDB_SORT(job->plan, compare_planned);
}

/* Makes one period from the run's start, and returns where it stopped. A run too long for one transaction is written
 * as far as it got, and `*unfinished` is then the period to go on from. */
static const planned *fill_period(compaction *job, const planned *next, const planned *end, int64_t *unfinished) {
    pdb_writer_yield(job->writer, false);
    bool resumed = *unfinished && pdb_period_add(job->period, *unfinished, next->kind, NULL) != PDB_PERIOD_SKIPPED;
    bool is_full = false, loses_detail = false;
    pdb_profile_range compacted = job->compacted;
    for (; next < end && !is_full; next++) {
        pdb_period_outcome outcome = pdb_period_add(job->period, next->profile->id, next->kind, &next->lives);
        if (outcome == PDB_PERIOD_SKIPPED)
            continue;
        if (outcome == PDB_PERIOD_ENDED)
            break;
        pdb_profile_range_add(&compacted, next->profile);
        loses_detail |= next->loses_detail;
        is_full = outcome == PDB_PERIOD_FULL;
    }
    int64_t id = pdb_period_finish(job->period, loses_detail);
    *unfinished = is_full ? id : 0;
    if (id) {
        job->compacted = compacted;
        job->periods += !resumed;
    }
    return next;
}

static void compact_run(compaction *job, const planned *next, const planned *end) {
    if (end - next == 1 && !next->loses_detail)
        return;
    for (int64_t unfinished = 0; !job->options.dry_run && next < end;)
        next = fill_period(job, next, end, &unfinished);
    for (job->periods += job->options.dry_run; next < end; next++)
        pdb_profile_range_add(&job->compacted, next->profile);
}

static void carry_out(compaction *job) {
    pdb_pool *pool = pdb_pool_new(job->pool);
    job->writer = pdb_writer_open(pool, job->db, PDB_BULK_WRITER);
    job->period = pdb_period_new(job->writer, &job->rules);
    const planned *plan = job->plan.items;
    for (size_t start = 0, end; start < job->plan.count; start = end) {
        for (end = start + 1; end < job->plan.count && !compare_runs(&plan[start], &plan[end]);)
            end++;
        compact_run(job, plan + start, plan + end);
    }
    pdb_writer_commit(job->writer);
    pdb_pool_free(pool);
}

int profdb_compact(profdb *db, const profdb_selection *selection, const profdb_compact_options *given,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_compact_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "compact", options.dry_run);
    if (options.older_than_ns < 0 || options.step_ns < 0)
        pdb_fail(PROFDB_USAGE, "--older-than and --step cannot be negative");
    if (!options.older_than_ns && !filter.selection.to)
        pdb_fail(PROFDB_USAGE, "say which profiles are old enough, with --older-than or --to");
    if (options.drop_labels && pdb_index_of("service", options.drop_labels) >= 0)
        pdb_fail(PROFDB_USAGE, "the service is no label, and cannot be dropped; `profdb relabel` changes it");
    if (options.drop_labels && pdb_index_of(PDB_ESTIMATED_KEY, options.drop_labels) >= 0)
        pdb_fail(PROFDB_USAGE,
                 PDB_ESTIMATED_KEY " cannot be dropped: estimated stacks would then pass for recorded ones");
    options.step_ns = options.step_ns ? options.step_ns : PDB_DAY;
    pdb_refuse_minutes(&filter);
    if (options.older_than_ns && options.older_than_ns < PDB_HOUR && options.older_than_ns < options.step_ns)
        pdb_fail(PROFDB_USAGE,
                 "--older-than %s is shorter than a step (a bare number is seconds, and m is minutes); write days as "
                 "30d, or compact everything with --to now",
                 pdb_duration_text(trap.pool, options.older_than_ns));
    compaction job = {
        .pool = trap.pool,
        .db = db,
        .options = options,
        .services = filter.selection.services,
        .rules = {.step_ns = options.step_ns, .drop_lines = options.drop_lines, .drop_labels = options.drop_labels}};
    pdb_listing selected = pdb_filter_profiles(trap.pool, db, &filter);
    int64_t before = pdb_file_bytes(db);
    make_plan(&job, &selected, filter.made);
    carry_out(&job);
    profdb_result *made = filter.made;
    pdb_profile_range_report(&job.compacted, "compacted", made);
    pdb_result_set(made, "periods", pdb_integer(job.periods));
    pdb_result_set(made, "snapshots_kept", pdb_integer(job.left));
    pdb_result_set_quantity(made, "bytes_before", PROFDB_SIZE, pdb_integer(before));
    pdb_result_set_quantity(made, "bytes_after", PROFDB_SIZE,
                            options.dry_run ? PDB_NULL : pdb_integer(pdb_shrink_file(trap.pool, db, false, made)));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
