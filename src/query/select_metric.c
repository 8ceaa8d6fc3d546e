#include "query/compaction_warnings.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "query/conditions.h"

/* A metric of the selected services. */
typedef struct candidate {
    const pdb_stored_metric *metric;
    int fit;
    bool loaded, is_default;
    pdb_measurements measurements;
} candidate;

typedef struct chooser {
    pdb_resolved_selection *resolved;
    PDB_ARRAY(pdb_service_metric) streams;
    PDB_ARRAY(candidate) candidates;
    pdb_measurements picked; /* by --profile */
    size_t in_window;        /* the measurements that were found, before --where */
    pdb_interner keys;       /* of their labels */
} chooser;

/* How well some text names a metric. */
enum { NO_FIT, UNIT_FITS, TYPE_FITS, SAMPLE_FITS, NAME_FITS };

static int fit_of(pdb_pool *pool, const pdb_stored_metric *metric, const char *text) {
    if (!text || pdb_same(text, metric->name))
        return NAME_FITS;
    if (pdb_same(text, metric->sample) || pdb_same(text, pdb_format(pool, "%s:%s", metric->type, metric->sample)) ||
        pdb_same(text, pdb_format(pool, "%s:%s", metric->sample, metric->unit)))
        return SAMPLE_FITS;
    if (pdb_same(text, metric->type))
        return TYPE_FITS;
    return pdb_same(text, metric->unit) || pdb_same(text, pdb_format(pool, "%s:%s", metric->type, metric->unit))
               ? UNIT_FITS
               : NO_FIT;
}

static void find_streams(chooser *choose) {
    pdb_resolved_selection *resolved = choose->resolved;
    const char *const *wanted = resolved->selection.services;
    pdb_interner services = {.pool = resolved->pool}, metrics = {.pool = resolved->pool};
    PDB_EACH (stream, *pdb_catalog_service_metrics(resolved->catalog)) {
        pdb_intern_text(&services, stream->service->name);
        if (wanted && *wanted && pdb_index_of(stream->service->name, wanted) < 0)
            continue;
        PDB_PUSH(resolved->pool, choose->streams, *stream);
        if (pdb_intern_text(&metrics, stream->metric->name) == choose->candidates.count)
            PDB_PUSH(resolved->pool, choose->candidates,
                     (candidate){stream->metric, fit_of(resolved->pool, stream->metric, resolved->selection.metric)});
    }
    for (; wanted && *wanted; wanted++)
        if (pdb_interned(&services, *wanted, strlen(*wanted)) == PDB_NONE)
            pdb_fail_unknown(resolved->pool, PROFDB_NOT_FOUND, "service", *wanted,
                             pdb_sorted_texts(resolved->pool, &services));
    PDB_EACH (each, choose->candidates)
        if (each->fit)
            return;
    if (resolved->selection.metric)
        pdb_fail_unknown(resolved->pool, PROFDB_NOT_FOUND, "metric", resolved->selection.metric,
                         pdb_sorted_texts(resolved->pool, &metrics));
}

static void find_picked(chooser *choose) {
    pdb_resolved_selection *resolved = choose->resolved;
    pdb_map seen = {.pool = resolved->pool};
    for (const int64_t *id = resolved->selection.profiles; id && *id; id++) {
        size_t before = choose->picked.count;
        if (pdb_map_get(&seen, (uint64_t)*id))
            continue;
        pdb_map_add(&seen, (uint64_t)*id, 1);
        pdb_catalog_profile_measurements(resolved->catalog, *id, resolved->pool, &choose->picked);
        if (choose->picked.count == before)
            pdb_fail(PROFDB_NOT_FOUND, "there is no profile %lld; `profdb ls --profiles` lists them", (long long)*id);
    }
}

static int64_t last_ns_of(const pdb_resolved_selection *resolved) {
    return resolved->to_ns - (resolved->to_ns != INT64_MAX);
}

static void load(chooser *choose, candidate *one) {
    pdb_resolved_selection *resolved = choose->resolved;
    if (one->loaded)
        return;
    one->loaded = true;
    int64_t last_ns = last_ns_of(resolved);
    PDB_EACH (stream, choose->streams) {
        if (stream->metric != one->metric)
            continue;
        if (!choose->picked.count)
            pdb_catalog_measurements(resolved->catalog, *stream, resolved->from_ns, last_ns, resolved->pool,
                                     &one->measurements);
        PDB_EACH (measurement, choose->picked)
            if (measurement->series->service == stream->service && measurement->series->metric == stream->metric &&
                measurement->time_ns >= resolved->from_ns && measurement->time_ns <= last_ns)
                PDB_PUSH(resolved->pool, one->measurements, *measurement);
    }
    choose->in_window += one->measurements.count;
    const char *key;
    for (size_t at = 0; (key = pdb_condition_key(resolved->conditions, at)); at++) {
        if (!at)
            pdb_collect_keys(&one->measurements, &choose->keys);
        if (pdb_warn_of_dropped_label(resolved, &one->measurements, key))
            pdb_intern_text(&choose->keys, key);
    }
    pdb_conditions_select(resolved->conditions, &one->measurements);
    PDB_EACH (measurement, one->measurements)
        one->is_default |= measurement->is_default;
}

static bool has_members(const candidate *one) {
    return one->measurements.count > 0;
}

static bool is_default(const candidate *one) {
    return one->is_default;
}

static bool is_cpu(const candidate *one) {
    return one->is_default && pdb_same(one->metric->type, "cpu");
}

static candidate *the_only(chooser *choose, int fit, bool (*test)(const candidate *)) {
    candidate *found = NULL;
    PDB_EACH (each, choose->candidates)
        if (each->fit == fit && test(each)) {
            if (found)
                return NULL;
            found = each;
        }
    return found;
}

static candidate *choose_among(chooser *choose, int fit) {
    pdb_resolved_selection *resolved = choose->resolved;
    const char *asked = resolved->selection.metric;
    pdb_interner names = {.pool = resolved->pool};
    /* CPU time wins over any other default, so the others need not even be listed. */
    PDB_EACH (each, choose->candidates)
        if (!asked && pdb_same(each->metric->name, "cpu:cpu:nanoseconds")) {
            load(choose, each);
            if (each->is_default)
                return each;
        }
    PDB_EACH (each, choose->candidates)
        if (each->fit == fit) {
            load(choose, each);
            if (each->measurements.count)
                pdb_intern_text(&names, each->metric->name);
        }
    candidate *found = the_only(choose, fit, has_members);
    if (!found && (!asked || fit == TYPE_FITS))
        found = the_only(choose, fit, is_default);
    if (!found && !asked)
        found = the_only(choose, fit, is_cpu);
    if (found || !names.keys.count)
        return found;
    pdb_buffer choices = pdb_buffer_new(resolved->pool);
    pdb_put_choices(&choices, pdb_sorted_texts(resolved->pool, &names), 40);
    if (asked)
        pdb_fail(PROFDB_USAGE, "the metric '%.200s' is ambiguous; choose from: %s", asked, choices.data);
    pdb_fail(PROFDB_USAGE, "the selection has several metrics; choose one with --metric: %s", choices.data);
}

static void warn_of_nothing(chooser *choose) {
    pdb_resolved_selection *resolved = choose->resolved;
    int64_t earliest = INT64_MAX, latest = INT64_MIN, first, last;
    PDB_EACH (stream, choose->streams)
        if (fit_of(resolved->pool, stream->metric, resolved->selection.metric)) {
            pdb_catalog_time_range(resolved->catalog, *stream, &first, &last);
            earliest = first < earliest ? first : earliest;
            latest = last > latest ? last : latest;
        }
    if (!choose->streams.count)
        pdb_selection_warn(resolved, "no_profiles", "the warehouse holds no profiles");
    else if (choose->in_window)
        pdb_selection_warn(resolved, "no_profiles",
                           "no profile meets the --where conditions; `profdb ls` lists the labels");
    else if (choose->picked.count)
        pdb_selection_warn(resolved, "no_profiles", "none of the given profiles has this service, metric and window");
    else
        pdb_selection_warn(resolved, "no_profiles", "no profiles in this window; there are some from %s to %s",
                           pdb_time_text(resolved->pool, earliest), pdb_time_text(resolved->pool, latest));
}

static void warn_of_unknown_keys(chooser *choose) {
    pdb_resolved_selection *resolved = choose->resolved;
    const char *key;
    for (size_t at = 0; choose->in_window && (key = pdb_condition_key(resolved->conditions, at)); at++)
        if (pdb_interned(&choose->keys, key, strlen(key)) == PDB_NONE) {
            pdb_buffer known = pdb_buffer_new(resolved->pool);
            pdb_put_choices(&known, pdb_sorted_texts(resolved->pool, &choose->keys), 20);
            pdb_selection_warn(resolved, "unknown_label",
                               "nothing in the selection has the label '%.200s', so it counts as empty; there are: %s",
                               key, known.data);
        }
}

/* Whether a reader may take the stream to be in the answer: its service was named, or it too is what --metric says,
 * as sample counts are `cpu`; and it meets the conditions. */
static bool seems_selected(chooser *choose, pdb_service_metric stream) {
    pdb_resolved_selection *resolved = choose->resolved;
    bool named = resolved->selection.services && *resolved->selection.services;
    if (!named && !fit_of(resolved->pool, stream.metric, resolved->selection.metric))
        return false;
    if (!pdb_condition_key(resolved->conditions, 0))
        return true;
    pdb_measurements measurements = {0};
    pdb_catalog_measurements(resolved->catalog, stream, resolved->from_ns, last_ns_of(resolved), resolved->pool,
                             &measurements);
    PDB_EACH (measurement, measurements)
        if (pdb_conditions_judge(resolved->conditions, measurement) != PDB_NONE_PASS)
            return true;
    return false;
}

/* A total across services must not pass for all of them when some measure something else. */
static void warn_of_other_services(chooser *choose) {
    pdb_resolved_selection *resolved = choose->resolved;
    pdb_strings without = {0};
    bool has = false;
    const pdb_service_metric *own = choose->streams.items;
    PDB_EACH (stream, choose->streams) {
        has |= stream->metric == resolved->metric;
        if (stream + 1 < choose->streams.items + choose->streams.count && stream[1].service == stream->service)
            continue;
        while (!has && own <= stream && !seems_selected(choose, *own))
            own++;
        if (!has && own <= stream)
            PDB_PUSH(resolved->pool, without, stream->service->name);
        has = false;
        own = stream + 1;
    }
    if (!without.count)
        return;
    pdb_buffer names = pdb_buffer_new(resolved->pool);
    pdb_put_choices(&names, pdb_strings_list(resolved->pool, &without), 5);
    pdb_selection_warn(resolved, "metric_missing", "left out, having no %s: %s", resolved->metric->name, names.data);
}

static int compare_members(const void *left, const void *right, void *context) {
    const pdb_measurement *a = left, *b = right;
    (void)context;
    if (a->time_ns != b->time_ns)
        return PDB_ORDER(a->time_ns, b->time_ns);
    return a->profile_id != b->profile_id ? PDB_ORDER(a->profile_id, b->profile_id)
                                          : strcmp(a->series->metric->name, b->series->metric->name);
}

static void sort_members(pdb_measurements *measurements) {
    for (size_t at = 1; at < measurements->count; at++)
        if (compare_members(&measurements->items[at - 1], &measurements->items[at], NULL) > 0) {
            pdb_sort(measurements->items, measurements->count, sizeof(pdb_measurement), compare_members, NULL);
            return;
        }
}

void pdb_choose_measurements(pdb_resolved_selection *resolved, bool all) {
    chooser choose = {resolved, .keys = {.pool = resolved->pool}};
    find_streams(&choose);
    find_picked(&choose);
    candidate *chosen = NULL;
    for (int fit = NAME_FITS; fit > NO_FIT && !chosen && !all; fit--)
        chosen = choose_among(&choose, fit);
    if (chosen) {
        resolved->metric = chosen->metric;
        resolved->measurements = chosen->measurements;
        if (!choose.picked.count)
            warn_of_other_services(&choose);
    } else if (!all) {
        /* An empty answer still names its metric where only one can be meant. */
        int best = NO_FIT;
        PDB_EACH (each, choose.candidates)
            if (each->fit >= best && each->fit) {
                resolved->metric = each->fit > best ? each->metric : NULL;
                best = each->fit;
            }
    }
    PDB_EACH (each, choose.candidates)
        if (all && each->fit) {
            load(&choose, each);
            PDB_EACH (measurement, each->measurements)
                PDB_PUSH(resolved->pool, resolved->measurements, *measurement);
        }
    sort_members(&resolved->measurements);
    warn_of_unknown_keys(&choose);
    if (!resolved->measurements.count)
        warn_of_nothing(&choose);
}
