#include "regress/survey.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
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
} stream;

typedef PDB_ARRAY(stream) stream_list;

static int stream_order(const void *a, const void *b, void *context) {
    (void)context;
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
        uint32_t position = pdb_map_add(&positions, key, (uint32_t)streams.count + 1) - 1;
        if (position >= streams.count)
            PDB_PUSH(pool, streams, (stream){0});
        stream *one = &streams.items[position];
        one->series = measurement->series;
        one->vector_id = measurement->vector_id;
        one->is_default = measurement->is_default;
        PDB_PUSH(pool, one->measurements, measurement);
    }
    pdb_sort(streams.items, streams.count, sizeof(stream), stream_order, NULL);
    return streams;
}

/* A count of samples or objects says what the time or size beside it says, and so does any multiple of a metric. */
static bool repeats(const stream *one, const stream *other) {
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
static pdb_surveyed summary_of(const stream *one, const measurement_list *measurements) {
    pdb_surveyed summary = {one->series->service->name, one->series->metric->name, .retired = one->retired,
                            .detectable = NAN};
    summary.first_ns = measurements->items[0]->time_ns;
    summary.last_ns = measurements->items[measurements->count - 1]->time_ns;
    PDB_EACH (measurement, *measurements)
        summary.profiles += (*measurement)->weight;
    return summary;
}

static void report_changes(pdb_survey *survey, const pdb_setting *setting, const pdb_search *search) {
    PDB_EACH (change, search->changes) {
        if (change->cause == PDB_MOVED || (change->cause == PDB_IMPROVEMENT && !survey->options.improvements))
            continue;
        pdb_change_point placed = pdb_change_point_of(search->pool, change);
        if (placed.spike || pdb_is_load(search->pool, change, &placed))
            continue;
        pdb_finding finding = pdb_finding_of(survey->pool, setting, change, &placed);
        if (!change->suspect && !placed.too_recent)
            PDB_PUSH(survey->pool, survey->findings, finding);
        else if (change->cause == PDB_REGRESSION && change->size >= PDB_SUSPECT_SHARE)
            pdb_verdict_add_suspect(&survey->verdict, change, &finding);
    }
    if (search->cut_short)
        pdb_result_warn(survey->result, "too_many_changes",
                        "%s has too many changes to explain them all: the smallest are left out", setting->service);
}

static void report_leaks(pdb_survey *survey, const pdb_setting *setting, pdb_leaks leaks) {
    PDB_EACH (leak, leaks) {
        pdb_finding finding = pdb_finding_of(survey->pool, setting, &leak->change, &leak->placed);
        finding.per_hour = leak->per_hour;
        PDB_PUSH(survey->pool, survey->findings, finding);
    }
}

static bool has_enough_bins(const pdb_sequence *history) {
    bool any_start = false;
    for (size_t bin = 2; bin < history->bins.count; bin++)
        any_start |= history->bins.items[bin].may_start;
    return any_start && history->bins.count >= PDB_MIN_BINS;
}

/* The functions are searched first, and then the whole service in what they leave. */
static void search_history(pdb_survey *survey, const pdb_setting *setting, pdb_sequence *history,
                           pdb_surveyed *summary) {
    pdb_candidates *all = pdb_candidates_new(history->pool, history, false);
    double samples = all->list.items[PDB_WHOLE].mass;
    if (all->had_negatives)
        pdb_result_warn(survey->result, "negative_values", "%s has negative values, which were left out",
                        summary->metric);
    bool any_work = survey->selection.per_work;
    PDB_EACH (bin, history->bins)
        any_work |= bin->work > 0;
    if (any_work && !history->has_work)
        pdb_result_warn(survey->result, "no_work", "not every profile of %s has its work, so shares were judged",
                        setting->service);
    /* A complete count of few things, such as contentions, is no lack of data; a profiler's few samples are. */
    bool sampled = history->resolved->temporality == PDB_DELTA, gauge = history->resolved->temporality == PDB_GAUGE;
    if (!(samples > 0) || (sampled && samples < PDB_MIN_SAMPLES))
        return;
    pdb_search search = {
        .pool = history->pool, .min_change = survey->options.min_change, .min_share = survey->options.min_share};
    const double *exposures = pdb_weigh_load(history);
    if (gauge)
        report_leaks(survey, setting, pdb_find_leaks(&search, all, &survey->restarts));
    pdb_test_model functions =
        pdb_test_model_of(all, gauge ? PDB_BY_LEVEL : PDB_BY_SHARE, exposures, search.min_change);
    pdb_test_model whole =
        pdb_test_model_of(all, history->has_work ? PDB_BY_WORK : PDB_BY_RATE, exposures, search.min_change);
    pdb_search_with(&search, &functions);
    if (!gauge && (history->has_work || history->has_seconds))
        pdb_search_with(&search, &whole);
    report_changes(survey, setting, &search);
    const char *too_noisy = pdb_verdict_note_power(&survey->verdict, &functions);
    summary->searched = !too_noisy || !sampled;
    summary->detectable = pdb_could_miss(&functions, PDB_SMALL_SHARE);
    summary->doubt = all->renames.doubt || summary->searched ? pdb_strdup(survey->pool, all->renames.doubt) : too_noisy;
}

static bool any_has_label(const measurement_list *measurements, const char *key) {
    PDB_EACH (measurement, *measurements)
        if (pdb_has_label((*measurement)->series->labels, key))
            return true;
    return false;
}

/* NULL if time orders the history. A service that was deployed in the order of its commits keeps its times, since its
 * daily load, its rollbacks and its leaks show only in those. */
static pdb_ranking *rank(const pdb_survey *survey, pdb_resolved_selection *resolved,
                         const measurement_list *measurements, const char *version_label) {
    const char *order_by = survey->options.order_by;
    if (!order_by && !survey->repository)
        return NULL;
    pdb_ranking *ranking = pdb_ranking_new(resolved, measurements->items, measurements->count,
                                           order_by ? order_by : version_label, order_by, survey->repository);
    return order_by || (ranking->by_commit && !ranking->is_deployed && ranking->values.count > 1) ? ranking : NULL;
}

static void survey_group(pdb_survey *survey, const stream *one, const pdb_merge *merge, pdb_setting *setting,
                         const measurement_list *measurements) {
    const profdb_regress_options *options = &survey->options;
    pdb_pool *pool = pdb_pool_new(merge->pool);
    const char *version_label =
        survey->repository ? pdb_revision_key(merge->selections[0], options->version_label) : options->version_label;
    version_label = version_label ? version_label : "version";
    if (!options->version_label && options->order_by && !any_has_label(measurements, version_label))
        version_label = options->order_by;
    pdb_ranking *ranking = rank(survey, merge->selections[0], measurements, version_label);
    setting->version_label = version_label;
    setting->order_by = ranking ? ranking->key : NULL;
    pdb_surveyed summary = summary_of(one, measurements);
    summary.group = setting->group;
    summary.order_by = setting->order_by;
    summary.silent = one->silent;
    size_t earlier_findings = survey->findings.count;
    pdb_sequence *history =
        pdb_sequence_new(pool, merge, measurements->items, measurements->count, version_label, ranking);
    if (has_enough_bins(history) && !one->retired)
        search_history(survey, setting, history, &summary);
    for (size_t at = earlier_findings; at < survey->findings.count; at++)
        pdb_find_commits(survey->result, &survey->findings.items[at], setting, survey->db, survey->repository);
    PDB_PUSH(survey->pool, survey->histories, summary);
    pdb_pool_free(pool);
}

/* Without keys, every series is in one group. */
static pdb_setting setting_of(const pdb_survey *survey, const pdb_series *series) {
    pdb_pool *pool = survey->pool;
    pdb_setting setting = {survey->selection, pdb_strdup(pool, series->service->name)};
    pdb_strings conditions = {0};
    for (const char *const *given = survey->selection.where; pdb_has_items(given); given++)
        PDB_PUSH(pool, conditions, *given);
    pdb_cell labels = survey->keys.count ? pdb_object(pool) : PDB_NULL;
    PDB_EACH (key, survey->keys) {
        const char *value = pdb_label_value(pool, series->labels, *key);
        PDB_PUSH(pool, conditions, pdb_format(pool, "%s=%s", *key, value ? value : ""));
        pdb_object_add(labels, *key, pdb_text(value ? value : ""));
    }
    setting.selection.where = pdb_strings_list(pool, &conditions);
    setting.group = pdb_result_keep(survey->result, labels);
    return setting;
}

typedef struct group {
    pdb_setting setting;
    measurement_list measurements;
} group;

static int group_order(const void *a, const void *b, void *context) {
    (void)context;
    return strcmp(pdb_text_of(((const group *)a)->setting.group), pdb_text_of(((const group *)b)->setting.group));
}

static void survey_groups(pdb_survey *survey, const stream *one, pdb_resolved_selection *resolved) {
    pdb_pool *pool = resolved->pool;
    const char *order_by = survey->options.order_by;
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
            pdb_setting setting = setting_of(survey, measurement->series);
            number = pdb_intern_text(&names, survey->keys.count ? pdb_text_of(setting.group) : "") + 1;
            pdb_map_add(&of_series, (uint64_t)measurement->series->id, number);
            if (number > groups.count)
                groups.items[groups.count++] = (group){setting};
        }
        PDB_PUSH(pool, groups.items[number - 1].measurements, measurement);
        if (!pdb_map_get(&survey->counted, (uint64_t)measurement->profile_id))
            survey->profiles +=
                measurement->weight * pdb_map_add(&survey->counted, (uint64_t)measurement->profile_id, 1);
    }
    if (unordered)
        pdb_result_warn(survey->result, "unordered_profiles", "left out %lld profile%s of %s with no label '%s'",
                        (long long)unordered, pdb_plural(unordered), one->series->service->name, order_by);
    pdb_sort(groups.items, groups.count, sizeof(group), group_order, NULL);
    const pdb_merge *merge = pdb_merge_new(pool, &resolved, 1, PDB_MERGE_LOOSE);
    pdb_int128 total = 0;
    for (size_t node = 0; node < merge->tree->nodes.count; node++)
        total = pdb_add(total, merge->tree->self[node]);
    survey->total =
        pdb_add(survey->total, pdb_multiply(total, pdb_power_of_ten(PDB_MAX_DECIMALS - resolved->decimals)));
    PDB_EACH (each, groups)
        survey_group(survey, one, merge, &each->setting, &each->measurements);
}

static int try_stream(pdb_survey *survey, const stream *one, profdb_error *error) {
    PDB_TRY(trap, error);
    const pdb_series *series = one->series;
    const char *services[] = {series->service->name, NULL};
    profdb_selection selection = survey->selection;
    selection.services = services;
    selection.metric = series->metric->name;
    selection.aggregate = PROFDB_NATURAL;
    selection.rate = selection.per_work = selection.all_instances = false;
    pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, survey->db, &selection, PDB_RESOLVE_HISTORY);
    if (pdb_drop_paired_runs(trap.pool, &resolved->measurements))
        pdb_selection_aggregate(resolved, 1);
    if (resolved->measurements.count)
        survey_groups(survey, one, resolved);
    else
        PDB_PUSH(survey->pool, survey->histories,
                 (pdb_surveyed){series->service->name, series->metric->name, .detectable = NAN});
    pdb_selection_pass_warnings(resolved, survey->result);
    return pdb_trap_leave(&trap);
}

/* A stream whose data is inconsistent cannot be judged, but the others still can. */
static void survey_stream(pdb_survey *survey, const stream *one) {
    profdb_error error;
    int status = try_stream(survey, one, &error);
    if (status != PROFDB_CONFLICT) {
        pdb_check(status, &error);
        return;
    }
    pdb_surveyed summary = summary_of(one, &one->measurements);
    summary.doubt = pdb_strdup(survey->pool, error.message);
    summary.inconsistent = true;
    PDB_PUSH(survey->pool, survey->histories, summary);
    survey->metric = NULL; /* its total is unknown */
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

/* How long a stream has sent nothing, in units of the time after which that is silence. It is measured to the window's
 * end, or without one to the latest profile of any service. */
static double silence_of(const pdb_survey *survey, const pdb_resolved_selection *all, const stream *one,
                         bool per_profile) {
    if (survey->options.order_by)
        return 0;
    int64_t now = pdb_now_ns();
    /* A profile from a wrong clock, far in the future, must not make all others silent. */
    size_t last = all->measurements.count - 1;
    while (last && all->measurements.items[last].time_ns > now + PDB_DAY)
        last--;
    int64_t end = all->to_ns == INT64_MAX ? all->measurements.items[last].time_ns : all->to_ns;
    int64_t last_ns = one->measurements.items[one->measurements.count - 1]->time_ns;
    double gap = usual_gap(survey->pool, &one->measurements, per_profile);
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
static void note_restarts(pdb_survey *survey, const pdb_resolved_selection *all) {
    profdb_selection any_metric = survey->selection;
    any_metric.metric = NULL;
    all = survey->selection.metric ? pdb_resolve_all_metrics(survey->pool, survey->db, &any_metric) : all;
    survey->restarts.pool = survey->pool;
    PDB_EACH (one, all->measurements)
        if (one->series->temporality == PDB_CUMULATIVE)
            pdb_map_add(&survey->restarts, (uint64_t)one->profile_id,
                        one->restarted ? PDB_RESTARTED : PDB_STILL_RUNNING);
}

static void add_absent_services(pdb_survey *survey) {
    for (const char *const *name = survey->selection.services; name && *name; name++) {
        bool present = false;
        PDB_EACH (history, survey->histories)
            present |= pdb_same(history->service, *name);
        if (!present)
            PDB_PUSH(survey->pool, survey->histories, (pdb_surveyed){*name, .silent = true, .detectable = NAN});
    }
}

void pdb_survey_run(pdb_survey *survey) {
    pdb_pool *pool = survey->pool;
    pdb_resolved_selection *all = pdb_resolve_all_metrics(pool, survey->db, &survey->selection);
    if (pdb_drop_paired_runs(pool, &all->measurements) && !all->measurements.count)
        pdb_result_warn(survey->result, "paired_runs",
                        "the runs of `profdb compare` are no history, and were left out");
    survey->counted.pool = pool;
    survey->repository = pdb_repository_open(pool, survey->selection.repo);
    pdb_strings given = pdb_split(pool, survey->options.by, ',');
    PDB_EACH (key, given) {
        if (!pdb_same(*key, "service")) {
            require_label(pool, all, *key);
            PDB_PUSH(pool, survey->keys, *key);
        }
    }
    require_label(pool, all, survey->options.order_by);
    require_label(pool, all, survey->options.version_label);
    pdb_selection_pass_warnings(all, survey->result);

    note_restarts(survey, all);
    stream_list streams = list_streams(pool, all);
    PDB_EACH (one, streams) {
        one->silence = silence_of(survey, all, one, false);
        one->absence = silence_of(survey, all, one, true);
    }
    PDB_EACH (one, streams) {
        bool needless = false;
        PDB_EACH (other, streams)
            needless |= repeats(one, other);
        if (needless)
            continue;
        bool same = !survey->histories.count || survey->metric == one->series->metric;
        survey->metric = same ? one->series->metric : NULL;
        survey->temporality = one->series->temporality;
        classify_silence(all, streams, one);
        survey_stream(survey, one);
    }

    add_absent_services(survey);
}
