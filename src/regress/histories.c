#include "regress/histories.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
#include "query/parallel.h"
#include "regress/commits.h"
#include "regress/leaks.h"
#include "regress/load.h"
#include "regress/pairs.h"
#include "regress/statistics.h"
#include <math.h>

typedef PDB_ARRAY(const pdb_measurement *) measurement_list;

/* One service's metric. Its series, vector and flag are those of its latest profile. */
typedef struct stream {
    const pdb_series *series;
    int64_t vector_id;
    bool is_default;
    measurement_list measurements;
    double silence, absence; /* from silence_of: by its gaps as stored, and by those between its profiles */
    bool silent, retired;
    pdb_regress_job found; /* what its search adds to the whole job */
} stream;

typedef PDB_ARRAY(stream) stream_list;

static int stream_order(const void *a, const void *b) {
    const pdb_series *x = ((const stream *)a)->series;
    const pdb_series *y = ((const stream *)b)->series;
    int order = strcmp(x->service->name, y->service->name);
    return order ? order : strcmp(x->metric->name, y->metric->name);
}

static stream_list list_streams(pdb_pool *pool, const pdb_resolved_selection *all) {
    stream_list streams = {0};
    pdb_map positions = {.pool = pool};
    PDB_EACH (measurement, all->measurements) {
        uint64_t key = pdb_pair((uint32_t)measurement->series->service->id, (uint32_t)measurement->series->metric->id);
        stream *one = PDB_FIND_OR_PUSH(pool, streams, &positions, key, (stream){0});
        one->series = measurement->series;
        one->vector_id = measurement->vector_id;
        one->is_default = measurement->is_default;
        PDB_PUSH(pool, one->measurements, measurement);
    }
    PDB_SORT(streams, stream_order);
    return streams;
}

/* A count of samples or objects is redundant beside their time or size, and so is a multiple of another metric. */
static bool is_redundant(const stream *one, const stream *other) {
    const pdb_series *a = one->series;
    const pdb_series *b = other->series;
    if (one == other || a->service != b->service || !pdb_same(a->metric->type, b->metric->type) ||
        a->temporality != b->temporality)
        return false;
    bool counts = pdb_same(a->metric->unit, "count");
    bool other_counts = pdb_same(b->metric->unit, "count");
    if (counts != other_counts)
        return counts && (!one->is_default || one->vector_id == other->vector_id);
    if (one->vector_id != other->vector_id && !(counts && pdb_same(a->metric->sample, "samples") && other->is_default))
        return false;
    return one->is_default != other->is_default ? other->is_default : one > other;
}

/* The 95th percentile. With `per_profile`, the gap after a compacted period is shared among its profiles. */
static double usual_gap(pdb_pool *pool, const measurement_list *measurements, bool per_profile) {
    PDB_ARRAY(double) gaps = {0};
    for (size_t at = 1; at < measurements->count; at++) {
        const pdb_measurement *previous = measurements->items[at - 1];
        int64_t gap = measurements->items[at]->time_ns - previous->time_ns;
        if (gap > 0)
            PDB_PUSH(pool, gaps, (double)(per_profile && previous->weight > 1 ? gap / previous->weight : gap));
    }
    return pdb_nth_smallest(gaps.items, gaps.count, gaps.count * 19 / 20);
}

/* `measurements` are some or all of the stream's. */
static pdb_history_info summary_of(const stream *one, const measurement_list *measurements) {
    pdb_history_info summary = {one->series->service->name, one->series->metric->name, .retired = one->retired,
                                .detectable = NAN};
    summary.first_ns = measurements->items[0]->time_ns;
    summary.last_ns = measurements->items[measurements->count - 1]->time_ns;
    PDB_EACH (measurement, *measurements)
        summary.profiles += (*measurement)->weight;
    return summary;
}

static void report_changes(pdb_regress_job *job, const pdb_history_scope *scope, const pdb_search *search) {
    PDB_EACH (change, search->changes) {
        if (change->cause == PDB_MOVED || (change->cause == PDB_IMPROVEMENT && !job->options.improvements))
            continue;
        pdb_change_point placed = pdb_change_point_of(search->pool, change);
        if (placed.spike || pdb_is_load(search->pool, change, &placed))
            continue;
        pdb_finding finding = pdb_finding_of(job->pool, scope, change, &placed);
        if (!change->suspect && !placed.too_recent)
            PDB_PUSH(job->pool, job->findings, finding);
        else if (change->cause == PDB_REGRESSION && change->size >= PDB_SUSPECT_SHARE)
            pdb_verdict_add_suspect(&job->verdict, change, &finding);
    }
    if (search->cut_short)
        pdb_result_warn(job->result, "too_many_changes",
                        "%s has too many changes to explain them all: the smallest are left out", scope->service);
}

static void report_leaks(pdb_regress_job *job, const pdb_history_scope *scope, pdb_leaks leaks) {
    PDB_EACH (leak, leaks) {
        pdb_finding finding = pdb_finding_of(job->pool, scope, &leak->change, &leak->placed);
        finding.per_hour = leak->per_hour;
        PDB_PUSH(job->pool, job->findings, finding);
    }
}

static bool has_enough_bins(const pdb_sequence *history) {
    bool any_start = false;
    for (size_t bin = 2; bin < history->bins.count; bin++)
        any_start |= history->bins.items[bin].may_start;
    return any_start && history->bins.count >= PDB_MIN_BINS;
}

/* The functions are searched first, and then the whole service in what they leave. */
static void search_history(pdb_regress_job *job, const pdb_history_scope *scope, pdb_sequence *history,
                           pdb_history_info *summary) {
    pdb_candidates *all = pdb_candidates_new(history->pool, history, false);
    double samples = all->list.items[PDB_WHOLE].samples;
    if (all->had_negatives)
        pdb_result_warn(job->result, "negative_values", "%s has negative values, which were left out", summary->metric);
    bool any_work = job->selection.per_work;
    PDB_EACH (bin, history->bins)
        any_work |= bin->work > 0;
    if (any_work && !history->has_work)
        pdb_result_warn(job->result, "no_work", "not every profile of %s has its work, so shares were judged",
                        scope->service);
    /* A complete count of few things, such as contentions, is no lack of data; a profiler's few samples are. */
    bool sampled = history->resolved->temporality == PDB_DELTA, gauge = history->resolved->temporality == PDB_GAUGE;
    if (!(samples > 0) || (sampled && samples < PDB_MIN_SAMPLES))
        return;
    pdb_search search = {
        .pool = history->pool, .min_change = job->options.min_change, .min_share = job->options.min_share};
    const double *exposures = pdb_weigh_load(history);
    if (gauge)
        report_leaks(job, scope, pdb_find_leaks(&search, all, &job->restarts));
    pdb_test_model functions =
        pdb_test_model_of(all, gauge ? PDB_BY_LEVEL : PDB_BY_SHARE, exposures, search.min_change);
    pdb_test_model whole =
        pdb_test_model_of(all, history->has_work ? PDB_BY_WORK : PDB_BY_RATE, exposures, search.min_change);
    pdb_search_with(&search, &functions);
    if (!gauge && (history->has_work || history->has_seconds))
        pdb_search_with(&search, &whole);
    report_changes(job, scope, &search);
    const char *too_noisy = pdb_verdict_note_power(&job->verdict, &functions);
    summary->searched = !too_noisy || !sampled;
    summary->detectable = pdb_could_miss(&functions, PDB_SMALL_SHARE);
    summary->doubt = all->renames.doubt || summary->searched ? pdb_strdup(job->pool, all->renames.doubt) : too_noisy;
}

static bool any_has_label(const measurement_list *measurements, const char *key) {
    PDB_EACH (measurement, *measurements)
        if (pdb_has_label((*measurement)->series->labels, key))
            return true;
    return false;
}

/* NULL if time orders the history. A service that was deployed in the order of its commits keeps its times, since its
 * daily load, its rollbacks and its leaks show only in those. */
static pdb_ranking *ranking_of(const pdb_regress_job *job, pdb_resolved_selection *resolved,
                               const measurement_list *measurements, const char *version_label) {
    const char *order_by = job->options.order_by;
    if (!order_by && !job->repository)
        return NULL;
    pdb_ranking *ranking = pdb_ranking_new(resolved, measurements->items, measurements->count,
                                           order_by ? order_by : version_label, order_by, job->repository);
    return order_by || (ranking->by_commit && !ranking->is_deployed && ranking->values.count > 1) ? ranking : NULL;
}

static void search_group(pdb_regress_job *job, const stream *one, const pdb_merge *merge, pdb_history_scope *scope,
                         const measurement_list *measurements) {
    const profdb_regress_options *options = &job->options;
    pdb_pool *pool = pdb_pool_new(merge->pool);
    const char *version_label =
        job->repository ? pdb_revision_key(merge->selections[0], options->version_label) : options->version_label;
    version_label = version_label ? version_label : "version";
    if (!options->version_label && options->order_by && !any_has_label(measurements, version_label))
        version_label = options->order_by;
    pdb_ranking *ranking = ranking_of(job, merge->selections[0], measurements, version_label);
    scope->version_label = version_label;
    scope->order_by = ranking ? ranking->key : NULL;
    pdb_history_info summary = summary_of(one, measurements);
    summary.group = scope->group;
    summary.order_by = scope->order_by;
    summary.silent = one->silent;
    size_t earlier_findings = job->findings.count;
    pdb_sequence *history =
        pdb_sequence_new(pool, merge, measurements->items, measurements->count, version_label, ranking);
    if (has_enough_bins(history) && !one->retired)
        search_history(job, scope, history, &summary);
    for (size_t at = earlier_findings; at < job->findings.count; at++)
        pdb_find_commits(job->result, &job->findings.items[at], scope, job->db, job->repository);
    PDB_PUSH(job->pool, job->histories, summary);
    pdb_pool_free(pool);
}

/* Without keys, every series is in one group. */
static pdb_history_scope scope_of(const pdb_regress_job *job, const pdb_series *series) {
    pdb_pool *pool = job->pool;
    pdb_history_scope scope = {job->selection, pdb_strdup(pool, series->service->name)};
    pdb_strings conditions = {0};
    for (const char *const *given = job->selection.where; pdb_has_items(given); given++)
        PDB_PUSH(pool, conditions, *given);
    pdb_cell labels = job->keys.count ? pdb_object(pool) : PDB_NULL;
    PDB_EACH (key, job->keys) {
        const char *value = pdb_label_value(pool, series->labels, *key);
        PDB_PUSH(pool, conditions, pdb_equality(pool, *key, value ? value : ""));
        pdb_object_add(labels, *key, pdb_text(value ? value : ""));
    }
    scope.selection.where = pdb_strings_list(pool, &conditions);
    scope.group = pdb_result_keep(job->result, labels);
    return scope;
}

typedef struct group {
    pdb_history_scope scope;
    measurement_list measurements;
} group;

static int group_order(const void *a, const void *b) {
    return strcmp(pdb_text_of(((const group *)a)->scope.group), pdb_text_of(((const group *)b)->scope.group));
}

static void search_groups(pdb_regress_job *job, const stream *one, pdb_resolved_selection *resolved) {
    pdb_pool *pool = resolved->pool;
    const char *order_by = job->options.order_by;
    PDB_ARRAY(group) groups = {0};
    pdb_interner names = {.pool = pool};
    pdb_map of_series = {.pool = pool};
    int64_t unordered = 0;
    PDB_EACH (measurement, resolved->measurements) {
        if (order_by && !pdb_label_value(pool, measurement->series->labels, order_by)) {
            unordered += measurement->weight;
            continue;
        }
        PDB_RESERVE(pool, groups, 1);
        uint32_t number = pdb_map_get(&of_series, (uint64_t)measurement->series->id);
        if (!number) {
            pdb_history_scope scope = scope_of(job, measurement->series);
            number = pdb_intern_text(&names, job->keys.count ? pdb_text_of(scope.group) : "") + 1;
            pdb_map_add(&of_series, (uint64_t)measurement->series->id, number);
            if (number > groups.count)
                groups.items[groups.count++] = (group){scope};
        }
        PDB_PUSH(pool, groups.items[number - 1].measurements, measurement);
        pdb_map_add(&job->counted, (uint64_t)measurement->profile_id, (uint32_t)measurement->weight);
    }
    if (unordered)
        pdb_result_warn(job->result, "unordered_profiles", "left out %lld profile%s of %s with no label '%s'",
                        (long long)unordered, pdb_plural(unordered), one->series->service->name, order_by);
    PDB_SORT(groups, group_order);
    const pdb_merge *merge = pdb_merge_new(pool, &resolved, 1, PDB_MERGE_LOOSE);
    pdb_int128 total = 0;
    for (size_t node = 0; node < merge->tree->nodes.count; node++)
        total = pdb_add(total, merge->tree->self[node]);
    job->total = pdb_add(job->total, pdb_multiply(total, pdb_power_of_ten(PDB_MAX_DECIMALS - resolved->decimals)));
    PDB_EACH (each, groups)
        search_group(job, one, merge, &each->scope, &each->measurements);
}

typedef struct stream_searches {
    const pdb_regress_job *whole;
    PDB_ARRAY(stream *) streams;
} stream_searches;

static void search_stream(pdb_pool *scratch, pdb_query_thread thread, void *context, size_t index) {
    const stream_searches *searches = context;
    stream *one = searches->streams.items[index];
    pdb_regress_job *job = &one->found;
    *job = *searches->whole;
    job->pool = job->counted.pool = thread.pool;
    job->db = thread.db;
    job->result = pdb_result_new(job->pool, "", PDB_ROWS, NULL);
    job->verdict = pdb_verdict_new(job->pool, job->result);
    const pdb_series *series = one->series;
    const char *services[] = {series->service->name, NULL};
    profdb_selection selection = job->selection;
    selection.services = services;
    selection.metric = series->metric->name;
    selection.aggregate = PROFDB_NATURAL;
    selection.rate = selection.per_work = selection.all_instances = false;
    pdb_resolved_selection *resolved = pdb_resolve_selection(scratch, job->db, &selection, PDB_RESOLVE_HISTORY);
    if (pdb_drop_paired_runs(scratch, &resolved->measurements))
        pdb_selection_aggregate(resolved, 1);
    if (resolved->measurements.count)
        search_groups(job, one, resolved);
    else
        PDB_PUSH(job->pool, job->histories,
                 (pdb_history_info){series->service->name, series->metric->name, .detectable = NAN});
    pdb_selection_pass_warnings(resolved, job->result);
}

/* A stream whose data is inconsistent cannot be searched, but the others still can. */
static void add_search(pdb_regress_job *job, const stream *one, const profdb_error *outcome) {
    const pdb_regress_job *found = &one->found;
    if (outcome->status != PROFDB_CONFLICT)
        pdb_check(outcome->status, outcome);
    bool same = !job->histories.count || job->metric == one->series->metric;
    job->metric = same && !outcome->status ? one->series->metric : NULL;
    job->temporality = one->series->temporality;
    job->total = pdb_add(job->total, found->total);
    for (size_t at = 0; found->counted.used && at <= found->counted.mask; at++) {
        pdb_map_slot profile = found->counted.slots[at];
        if (profile.value && !pdb_map_get(&job->counted, profile.key))
            job->profiles += pdb_map_add(&job->counted, profile.key, profile.value);
    }
    PDB_EACH (history, found->histories)
        PDB_PUSH(job->pool, job->histories, *history);
    PDB_EACH (finding, found->findings)
        PDB_PUSH(job->pool, job->findings, *finding);
    pdb_verdict_add(&job->verdict, &found->verdict);
    pdb_copy_warnings(job->result->pool, &job->result->warnings, &found->result->warnings);
    if (!outcome->status)
        return;
    pdb_history_info summary = summary_of(one, &one->measurements);
    summary.doubt = outcome->message;
    summary.inconsistent = true;
    PDB_PUSH(job->pool, job->histories, summary);
}

static void require_label(pdb_pool *pool, pdb_resolved_selection *all, const char *key) {
    if (!key || !all->measurements.count || pdb_warn_of_dropped_label(all, &all->measurements, key))
        return;
    pdb_interner known = {.pool = pool};
    PDB_EACH (measurement, all->measurements)
        PDB_EACH (label, measurement->series->labels->labels) {
            if (pdb_same(label->key, key))
                return;
            pdb_intern_text(&known, label->key);
        }
    pdb_strings choices = {0};
    PDB_EACH (name, known.keys)
        PDB_PUSH(pool, choices, name->data);
    pdb_fail_unknown(pool, PROFDB_NOT_FOUND, "profile label", key, pdb_strings_list(pool, &choices));
}

/* The time since a stream's last profile, over the time after which it counts as silent. That is measured to the
 * window's end, or without one to the latest profile of any service. */
static double silence_of(const pdb_regress_job *job, const pdb_resolved_selection *all, const stream *one,
                         bool per_profile) {
    if (job->options.order_by)
        return 0;
    int64_t now = pdb_now_ns();
    /* A profile from a wrong clock, far in the future, must not make all others silent. */
    size_t last = all->measurements.count - 1;
    while (last && all->measurements.items[last].time_ns > now + PDB_DAY)
        last--;
    int64_t end = all->to_ns == INT64_MAX ? all->measurements.items[last].time_ns : all->to_ns;
    int64_t last_ns = one->measurements.items[one->measurements.count - 1]->time_ns;
    double gap = usual_gap(job->pool, &one->measurements, per_profile);
    return ((double)(end < now ? end : now) - (double)last_ns) / fmax(PDB_DAY, PDB_SILENT_GAPS * gap);
}

/* Nothing is retired that was asked for by name, nor if all is silent: then the collector has stopped. */
static void classify_silence(const pdb_resolved_selection *all, stream_list streams, stream *one) {
    bool any_alive = false, service_alive = false;
    PDB_EACH (other, streams) {
        any_alive |= other->silence <= 1;
        service_alive |= other->silence <= 1 && other->series->service == one->series->service;
    }
    bool named = !service_alive && pdb_has_items(all->selection.services);
    one->retired = one->silence > 1 && one->absence > PDB_RETIRED_AFTER && any_alive && !named;
    /* A few stray profiles of another metric were never a stream. */
    one->silent = one->silence > 1 && !one->retired && (!service_alive || one->measurements.count >= PDB_MIN_BINS);
}

/* The counters show restarts even if another metric was asked for. */
static void note_restarts(pdb_regress_job *job, const pdb_resolved_selection *all) {
    profdb_selection any_metric = job->selection;
    any_metric.metric = NULL;
    all = job->selection.metric ? pdb_resolve_all_metrics(job->pool, job->db, &any_metric) : all;
    job->restarts.pool = job->pool;
    PDB_EACH (one, all->measurements)
        if (one->series->temporality == PDB_CUMULATIVE)
            pdb_map_add(&job->restarts, (uint64_t)one->profile_id, one->restarted ? PDB_RESTARTED : PDB_STILL_RUNNING);
}

static void add_absent_services(pdb_regress_job *job) {
    for (const char *const *name = job->selection.services; name && *name; name++) {
        bool present = false;
        PDB_EACH (history, job->histories)
            present |= pdb_same(history->service, *name);
        if (!present)
            PDB_PUSH(job->pool, job->histories, (pdb_history_info){*name, .silent = true, .detectable = NAN});
    }
}

void pdb_search_histories(pdb_regress_job *job) {
    pdb_pool *pool = job->pool;
    pdb_resolved_selection *all = pdb_resolve_all_metrics(pool, job->db, &job->selection);
    if (pdb_drop_paired_runs(pool, &all->measurements) && !all->measurements.count)
        pdb_result_warn(job->result, "paired_runs", "the runs of `profdb compare` are no history, and were left out");
    job->counted.pool = pool;
    job->repository = pdb_repository_open(pool, job->selection.repo);
    pdb_strings given = pdb_split(pool, job->options.by, ',');
    PDB_EACH (key, given) {
        if (!pdb_same(*key, "service")) {
            require_label(pool, all, *key);
            PDB_PUSH(pool, job->keys, *key);
        }
    }
    require_label(pool, all, job->options.order_by);
    require_label(pool, all, job->options.version_label);
    pdb_selection_pass_warnings(all, job->result);

    note_restarts(job, all);
    stream_list streams = list_streams(pool, all);
    PDB_EACH (one, streams) {
        one->silence = silence_of(job, all, one, false);
        one->absence = silence_of(job, all, one, true);
    }
    stream_searches searches = {.whole = job};
    PDB_EACH (one, streams) {
        bool redundant = false;
        PDB_EACH (other, streams)
            redundant |= is_redundant(one, other);
        if (redundant)
            continue;
        classify_silence(all, streams, one);
        PDB_PUSH(pool, searches.streams, one);
    }
    size_t count = searches.streams.count;
    const profdb_error *outcomes =
        pdb_run_in_parallel(pdb_query_threads_new(pool, job->db, count), search_stream, &searches, count);
    for (size_t at = 0; at < count; at++)
        add_search(job, searches.streams.items[at], &outcomes[at]);
    add_absent_services(job);
}
