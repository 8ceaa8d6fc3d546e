#include "regress/survey.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
#include <math.h>

/* A service is silent after this many of its longer gaps, and at least a day. */
#define SILENT_GAPS 3

typedef PDB_ARRAY(const pdb_measurement *) measurement_list;

/* One service's metric, by its latest profile. */
typedef struct stream {
    const pdb_series *series;
    int64_t vector_id;
    bool is_default;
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
        PDB_RESERVE(pool, streams, 1);
        streams.count += position == streams.count;
        streams.items[position] = (stream){measurement->series, measurement->vector_id, measurement->is_default};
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

static int gap_order(const void *a, const void *b, void *context) {
    (void)context;
    return PDB_ORDER(*(const int64_t *)a, *(const int64_t *)b);
}

static pdb_surveyed summary_of(pdb_pool *pool, const measurement_list *measurements) {
    pdb_surveyed summary = {.first_ns = measurements->items[0]->time_ns, .detectable = NAN};
    summary.last_ns = summary.first_ns;
    pdb_ids gaps = {0};
    PDB_EACH (measurement, *measurements) {
        if ((*measurement)->time_ns > summary.last_ns)
            PDB_PUSH(pool, gaps, (*measurement)->time_ns - summary.last_ns);
        summary.last_ns = (*measurement)->time_ns;
        summary.profiles += (*measurement)->weight;
    }
    pdb_sort(gaps.items, gaps.count, sizeof(int64_t), gap_order, NULL);
    summary.usual_gap_ns = gaps.count ? gaps.items[gaps.count * 19 / 20] : 0;
    return summary;
}

static void report_changes(pdb_survey *survey, const pdb_setting *setting, const pdb_search *search) {
    PDB_EACH (change, search->changes) {
        if (change->cause == PDB_MOVED || (change->cause == PDB_IMPROVEMENT && !survey->options.improvements))
            continue;
        pdb_change_point placed = pdb_place(search->pool, change);
        pdb_finding finding = pdb_finding_of(survey->pool, setting, change, &placed);
        if (placed.standing == PDB_CONFIRMED)
            PDB_PUSH(survey->pool, survey->findings, finding);
        else if (placed.standing == PDB_TOO_RECENT && change->cause == PDB_REGRESSION)
            pdb_result_warn(survey->result, "too_recent",
                            "%s: %s has cost more since %s, which is too recent to tell from a spike", setting->service,
                            finding.function ? finding.function : "the whole service",
                            pdb_time_text(survey->pool, finding.time_ns));
    }
    if (search->cut_short)
        pdb_result_warn(survey->result, "too_many_changes",
                        "%s has too many changes to explain them all: the smallest are left out", setting->service);
}

/* Each measure sees what the ones before it left. Returns the first. */
static const pdb_judge *search_measures(pdb_search *search, pdb_candidates *candidates) {
    const pdb_sequence *history = candidates->history;
    bool gauge = history->resolved->temporality == PDB_GAUGE;
    pdb_measure measure = gauge ? PDB_BY_LEVEL : history->has_work ? PDB_BY_WORK : PDB_BY_SHARE;
    const pdb_judge *first = pdb_judge_new(search->pool, candidates, measure, NULL);
    pdb_search_with(search, first);
    /* Shares are blind to a machine's speed, and so see less of its noise. */
    if (measure == PDB_BY_WORK)
        pdb_search_with(search, pdb_judge_new(search->pool, candidates, PDB_BY_SHARE, NULL));
    if (measure == PDB_BY_SHARE && history->has_seconds)
        pdb_search_with(search, pdb_judge_new(search->pool, candidates, PDB_BY_RATE, NULL));
    return first;
}

static bool has_enough_bins(const pdb_sequence *history) {
    bool any_start = false;
    for (size_t bin = 2; bin < history->bins.count; bin++)
        any_start |= history->bins.items[bin].may_start;
    return any_start && history->bins.count >= PDB_MIN_BINS;
}

static void search_history(pdb_survey *survey, const pdb_setting *setting, const pdb_sequence *history,
                           pdb_surveyed *summary) {
    const profdb_regress_options *options = &survey->options;
    pdb_candidates *candidates = pdb_candidates_new(history->pool, history, false);
    double samples = candidates->list.items[PDB_WHOLE].mass;
    if (candidates->had_negatives)
        pdb_result_warn(survey->result, "negative_values", "%s has negative values, which were left out",
                        summary->metric);
    bool any_work = survey->selection.per_work;
    PDB_EACH (bin, history->bins)
        any_work |= bin->work > 0;
    if (any_work && !history->has_work)
        pdb_result_warn(survey->result, "no_work", "not every profile of %s has its work, so shares were judged",
                        setting->service);
    /* A complete count of few things, such as contentions, is no lack of data; a profiler's few samples are. */
    summary->searched = samples >= PDB_MIN_SAMPLES || (samples > 0 && history->resolved->temporality != PDB_DELTA);
    if (!summary->searched)
        return;
    pdb_search search = {history->pool, options->min_change, options->min_share};
    const pdb_judge *judge = search_measures(&search, candidates);
    summary->detectable = pdb_judge_detectable(judge, PDB_TYPICAL_SHARE);
    report_changes(survey, setting, &search);
}

static bool any_has_label(pdb_pool *pool, const measurement_list *measurements, const char *key) {
    const pdb_series *last = NULL;
    PDB_EACH (measurement, *measurements) {
        if ((*measurement)->series != last && pdb_label_value(pool, (*measurement)->series->labels, key))
            return true;
        last = (*measurement)->series;
    }
    return false;
}

static void survey_group(pdb_survey *survey, const pdb_merge *merge, const pdb_setting *setting,
                         const measurement_list *measurements) {
    const profdb_regress_options *options = &survey->options;
    pdb_pool *pool = pdb_pool_new(merge->pool);
    pdb_surveyed summary = summary_of(pool, measurements);
    summary.service = setting->service;
    summary.metric = pdb_strdup(survey->pool, merge->selections[0]->metric->name);
    summary.group = setting->group;
    const char *version_label = options->version_label;
    if (!version_label)
        version_label =
            options->order_by && !any_has_label(pool, measurements, "version") ? options->order_by : "version";
    const pdb_sequence *history = pdb_sequence_new(pool, merge, merge->selections[0], measurements->items,
                                                   measurements->count, version_label, options->order_by);
    if (has_enough_bins(history))
        search_history(survey, setting, history, &summary);
    PDB_PUSH(survey->pool, survey->histories, summary);
    pdb_pool_free(pool);
}

/* Without keys, every series is in one group. */
static pdb_setting setting_of(const pdb_survey *survey, pdb_strings keys, const pdb_series *series) {
    pdb_pool *pool = survey->pool;
    pdb_setting setting = {&survey->selection, survey->options.order_by, pdb_strdup(pool, series->service->name)};
    pdb_cell labels = keys.count ? pdb_object(pool) : PDB_NULL;
    PDB_EACH (key, keys) {
        const char *value = pdb_label_value(pool, series->labels, *key);
        PDB_PUSH(pool, setting.conditions, pdb_format(pool, "%s=%s", *key, value ? value : ""));
        pdb_object_add(labels, *key, pdb_text(value ? value : ""));
    }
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

static void survey_scope(pdb_survey *survey, pdb_resolved_selection *resolved, pdb_strings keys) {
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
            pdb_setting setting = setting_of(survey, keys, measurement->series);
            number = pdb_intern_text(&names, keys.count ? pdb_text_of(setting.group) : "") + 1;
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
                        (long long)unordered, pdb_plural(unordered),
                        resolved->measurements.items[0].series->service->name, order_by);
    pdb_sort(groups.items, groups.count, sizeof(group), group_order, NULL);
    const pdb_merge *merge = pdb_merge_new(pool, &resolved, 1, PDB_MERGE_LOOSE);
    pdb_int128 total = 0;
    for (size_t node = 0; node < merge->tree->nodes.count; node++)
        total = pdb_add(total, merge->tree->self[node]);
    survey->total =
        pdb_add(survey->total, pdb_multiply(total, pdb_power_of_ten(PDB_MAX_DECIMALS - resolved->decimals)));
    PDB_EACH (one, groups)
        survey_group(survey, merge, &one->setting, &one->measurements);
}

static void survey_stream(pdb_survey *survey, const pdb_series *series, pdb_strings keys) {
    pdb_pool *pool = pdb_pool_new(survey->pool);
    const char *services[] = {series->service->name, NULL};
    profdb_selection selection = survey->selection;
    selection.services = services;
    selection.metric = series->metric->name;
    selection.aggregate = PROFDB_NATURAL;
    selection.rate = selection.per_work = selection.all_instances = false;
    pdb_resolved_selection *resolved = pdb_resolve_selection(pool, survey->db, &selection, PDB_RESOLVE_HISTORY);
    if (resolved->measurements.count)
        survey_scope(survey, resolved, keys);
    else
        PDB_PUSH(survey->pool, survey->histories,
                 (pdb_surveyed){series->service->name, series->metric->name, .detectable = NAN});
    pdb_selection_pass_warnings(resolved, survey->result);
    pdb_pool_free(pool);
}

static void require_label(pdb_pool *pool, pdb_resolved_selection *all, const char *key) {
    if (!key || !all->measurements.count || pdb_warn_of_dropped_label(all, &all->measurements, key))
        return;
    pdb_interner known = {.pool = pool};
    pdb_map seen = {.pool = pool};
    PDB_EACH (measurement, all->measurements) {
        uint32_t fresh = (uint32_t)seen.used + 1;
        if (pdb_map_add(&seen, (uint64_t)measurement->series->labels->id, fresh) == fresh)
            PDB_EACH (label, measurement->series->labels->labels)
                pdb_intern_text(&known, label->key);
    }
    if (pdb_interned(&known, key, strlen(key)) != PDB_NONE)
        return;
    pdb_strings choices = {0};
    PDB_EACH (name, known.keys)
        PDB_PUSH(pool, choices, name->data);
    pdb_fail_unknown(pool, PROFDB_NOT_FOUND, "profile label", key, pdb_strings_list(pool, &choices));
}

/* Silence is measured to the window's end, or without one to the latest profile of any service. */
static void mark_silent(pdb_survey *survey, const pdb_resolved_selection *all) {
    int64_t now = pdb_now_ns();
    int64_t end = all->to_ns == INT64_MAX ? all->measurements.items[all->measurements.count - 1].time_ns : all->to_ns;
    end = end < now ? end : now;
    PDB_EACH (history, survey->histories) {
        history->silent = history->profiles > 0;
        PDB_EACH (other, survey->histories)
            if (other->profiles && pdb_same(other->service, history->service))
                history->silent &=
                    (double)end - (double)other->last_ns > fmax(PDB_DAY, SILENT_GAPS * (double)other->usual_gap_ns);
    }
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
    survey->counted.pool = pool;
    pdb_strings keys = {0};
    pdb_strings given = pdb_split(pool, survey->options.by, ',');
    PDB_EACH (key, given) {
        if (!pdb_same(*key, "service")) {
            require_label(pool, all, *key);
            PDB_PUSH(pool, keys, *key);
        }
    }
    require_label(pool, all, survey->options.order_by);
    require_label(pool, all, survey->options.version_label);
    pdb_selection_pass_warnings(all, survey->result);

    stream_list streams = list_streams(pool, all);
    PDB_EACH (one, streams) {
        bool needless = false;
        PDB_EACH (other, streams)
            needless |= repeats(one, other);
        if (needless)
            continue;
        bool same = !survey->histories.count || survey->metric == one->series->metric;
        survey->metric = same ? one->series->metric : NULL;
        survey->temporality = one->series->temporality;
        survey_stream(survey, one->series, keys);
    }
    if (all->measurements.count && !survey->options.order_by)
        mark_silent(survey, all);
    add_absent_services(survey);
}
