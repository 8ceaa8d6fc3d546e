/* Picks a selection's metric, from --metric or the profiles' defaults, and lists its measurements by service, window,
 * --profile and --where. Warns if that leaves nothing, or leaves services out. */
#include "base/buffer.h"
#include "base/clock.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
#include "query/tallies.h"
#include <sys/param.h>

/* A metric of the selected services. */
typedef struct candidate {
    const pdb_stored_metric *metric;
    int fit;
    bool loaded, is_default;
    pdb_measurements measurements;
} candidate;

typedef struct selector {
    pdb_resolved_selection *resolved;
    PDB_ARRAY(pdb_service_metric) service_metrics;
    PDB_ARRAY(candidate) candidates;
    pdb_measurements named_profiles; /* by --profile */
    size_t in_window;                /* the measurements that were found, before --where */
    pdb_interner keys;               /* of their labels */
    const char *unmet;               /* about a condition k=v whose value none of them has */
} selector;

/* How well some text names a metric. */
enum { NO_FIT, UNIT_FITS, TYPE_FITS, SAMPLE_FITS, SAMPLE_AND_TYPE_FIT, NAME_FITS };

static int fit_of(pdb_pool *pool, const pdb_stored_metric *metric, const char *text) {
    if (!text || pdb_same(text, metric->name))
        return NAME_FITS;
    if (pdb_same(text, metric->sample) || pdb_same(text, pdb_format(pool, "%s:%s", metric->type, metric->sample)) ||
        pdb_same(text, pdb_format(pool, "%s:%s", metric->sample, metric->unit)))
        return pdb_same(metric->type, metric->sample) ? SAMPLE_AND_TYPE_FIT : SAMPLE_FITS;
    if (pdb_same(text, metric->type))
        return TYPE_FITS;
    return pdb_same(text, metric->unit) || pdb_same(text, pdb_format(pool, "%s:%s", metric->type, metric->unit))
               ? UNIT_FITS
               : NO_FIT;
}

static void find_service_metrics(selector *self) {
    pdb_resolved_selection *resolved = self->resolved;
    pdb_interner services = {.pool = resolved->pool}, metrics = {.pool = resolved->pool};
    PDB_EACH (pair, *pdb_catalog_service_metrics(resolved->catalog)) {
        pdb_intern_text(&services, pair->service->name);
        if (!pdb_selects_service(resolved, pair->service))
            continue;
        PDB_PUSH(resolved->pool, self->service_metrics, *pair);
        if (pdb_intern_text(&metrics, pair->metric->name) == self->candidates.count)
            PDB_PUSH(resolved->pool, self->candidates,
                     (candidate){pair->metric, fit_of(resolved->pool, pair->metric, resolved->selection.metric)});
    }
    for (const char *const *wanted = resolved->selection.services; pdb_has_items(wanted); wanted++)
        if (pdb_interned(&services, *wanted, strlen(*wanted)) == PDB_NONE)
            pdb_fail_unknown(resolved->pool, PROFDB_NOT_FOUND, "service", *wanted,
                             pdb_sorted_texts(resolved->pool, &services));
    PDB_EACH (each, self->candidates)
        if (each->fit)
            return;
    if (resolved->selection.metric)
        pdb_fail_unknown(resolved->pool, PROFDB_NOT_FOUND, "metric", resolved->selection.metric,
                         pdb_sorted_texts(resolved->pool, &metrics));
}

static void find_named_profiles(selector *self) {
    pdb_resolved_selection *resolved = self->resolved;
    pdb_map seen = {.pool = resolved->pool};
    for (const int64_t *id = resolved->selection.profiles; id && *id; id++) {
        size_t before = self->named_profiles.count;
        if (pdb_map_get(&seen, (uint64_t)*id))
            continue;
        pdb_map_add(&seen, (uint64_t)*id, 1);
        pdb_catalog_profile_measurements(resolved->catalog, *id, resolved->pool, &self->named_profiles);
        if (self->named_profiles.count == before)
            pdb_fail(PROFDB_NOT_FOUND, "there is no profile %lld; `profdb ls --profiles` lists them", (long long)*id);
    }
}

static int64_t last_ns_of(const pdb_resolved_selection *resolved) {
    return resolved->to_ns - (resolved->to_ns != INT64_MAX);
}

/* A compacted period has a new id, but its profiles are old. */
static void leave_out_later_profiles(int64_t last_profile, pdb_measurements *measurements) {
    size_t kept = 0;
    PDB_EACH (each, *measurements)
        if (each->profile_id <= last_profile || each->is_period)
            measurements->items[kept++] = *each;
    measurements->count = kept;
}

static void load_measurements(selector *self, candidate *option) {
    pdb_resolved_selection *resolved = self->resolved;
    if (option->loaded)
        return;
    option->loaded = true;
    int64_t last_ns = last_ns_of(resolved);
    pdb_service_metrics pairs = {0};
    PDB_EACH (pair, self->service_metrics) {
        if (pair->metric != option->metric)
            continue;
        PDB_PUSH(resolved->pool, pairs, *pair);
        PDB_EACH (measurement, self->named_profiles)
            if (measurement->series->service == pair->service && measurement->series->metric == pair->metric &&
                measurement->time_ns >= resolved->from_ns && measurement->time_ns <= last_ns)
                PDB_PUSH(resolved->pool, option->measurements, *measurement);
    }
    if (!self->named_profiles.count)
        pdb_catalog_tallies(resolved->catalog, &pairs, resolved->from_ns, last_ns, resolved->tallies, resolved->pool,
                            &option->measurements);
    pdb_split_tallies_by_conditions(resolved, &option->measurements);
    if (resolved->selection.last_profile)
        leave_out_later_profiles(resolved->selection.last_profile, &option->measurements);
    self->in_window += option->measurements.count;
    const char *key;
    for (size_t at = 0; (key = pdb_condition_key(resolved->conditions, at)); at++) {
        if (!at)
            pdb_collect_keys(&option->measurements, &self->keys);
        if (pdb_warn_of_dropped_label(resolved, &option->measurements, key))
            pdb_intern_text(&self->keys, key);
    }
    self->unmet = self->unmet ? self->unmet : pdb_explain_unmet(resolved, &option->measurements);
    pdb_conditions_select(resolved->conditions, &option->measurements);
    PDB_EACH (measurement, option->measurements)
        option->is_default |= measurement->is_default;
}

/* Why a metric may be picked where several fit. Each reason implies those before it. */
enum { HAS_PROFILES = 1, IS_DEFAULT, IS_DEFAULT_CPU };

static int preference_of(const candidate *option) {
    if (!option->is_default)
        return option->measurements.count ? HAS_PROFILES : 0;
    return pdb_same(option->metric->type, "cpu") ? IS_DEFAULT_CPU : IS_DEFAULT;
}

/* The one most preferred among the metrics that fit so well, or NULL if none has profiles. A tie fails. */
static candidate *pick_metric(selector *self, int fit) {
    pdb_resolved_selection *resolved = self->resolved;
    const char *asked = resolved->selection.metric;
    pdb_interner names = {.pool = resolved->pool};
    /* CPU time wins over any other default, so the others need not even be listed. */
    PDB_EACH (each, self->candidates)
        if (!asked && pdb_same(each->metric->name, "cpu:cpu:nanoseconds")) {
            load_measurements(self, each);
            if (each->is_default)
                return each;
        }
    int max_preference = !asked ? IS_DEFAULT_CPU : fit == TYPE_FITS ? IS_DEFAULT : HAS_PROFILES, best = 0;
    candidate *found = NULL;
    PDB_EACH (each, self->candidates)
        if (each->fit == fit) {
            load_measurements(self, each);
            int preference = MIN(preference_of(each), max_preference);
            if (preference)
                pdb_intern_text(&names, each->metric->name);
            if (preference && preference >= best)
                found = preference > best ? each : NULL;
            best = MAX(best, preference);
        }
    if (found || !best)
        return found;
    pdb_buffer choices = pdb_buffer_new(resolved->pool);
    pdb_put_choices(&choices, pdb_sorted_texts(resolved->pool, &names), 40);
    if (asked)
        pdb_fail(PROFDB_USAGE, "the metric '%.200s' is ambiguous; choose from: %s", asked, choices.data);
    pdb_fail(PROFDB_USAGE, "the selection has several metrics; choose one with --metric: %s", choices.data);
}

static void warn_of_no_profiles(selector *self) {
    pdb_resolved_selection *resolved = self->resolved;
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    PDB_EACH (pair, self->service_metrics)
        if (fit_of(resolved->pool, pair->metric, resolved->selection.metric)) {
            earliest = MIN(earliest, pair->first_ns);
            latest = MAX(latest, pair->last_ns);
        }
    if (!self->service_metrics.count)
        pdb_selection_warn(resolved, "no_profiles", "the warehouse holds no profiles");
    else if (self->unmet)
        pdb_selection_warn(resolved, "no_profiles", "no profile meets the --where conditions: %s", self->unmet);
    else if (self->in_window)
        pdb_selection_warn(resolved, "no_profiles",
                           "no profile meets the --where conditions; `profdb ls` lists the labels");
    else if (self->named_profiles.count)
        pdb_selection_warn(resolved, "no_profiles", "none of the given profiles has this service, metric and window");
    else
        pdb_selection_warn(resolved, "no_profiles", "no profiles in this window; there are some from %s to %s",
                           pdb_time_text(resolved->pool, earliest), pdb_time_text(resolved->pool, latest));
}

static void warn_of_unknown_keys(selector *self) {
    pdb_resolved_selection *resolved = self->resolved;
    const char *key;
    for (size_t at = 0; self->in_window && (key = pdb_condition_key(resolved->conditions, at)); at++)
        if (pdb_interned(&self->keys, key, strlen(key)) == PDB_NONE) {
            pdb_buffer known = pdb_buffer_new(resolved->pool);
            pdb_put_choices(&known, pdb_sorted_texts(resolved->pool, &self->keys), 20);
            pdb_selection_warn(resolved, "unknown_label",
                               "nothing in the selection has the label '%.200s', so it counts as empty; there are: %s",
                               key, known.data);
        }
}

/* Whether the user would expect this service and metric in the answer: it meets the conditions, and either the service
 * was named or the metric also fits --metric, as sample counts fit `cpu`. */
static bool seems_selected(selector *self, pdb_service_metric pair) {
    pdb_resolved_selection *resolved = self->resolved;
    if (!pdb_has_items(resolved->selection.services) &&
        !fit_of(resolved->pool, pair.metric, resolved->selection.metric))
        return false;
    if (!pdb_condition_key(resolved->conditions, 0))
        return true;
    pdb_measurements measurements = {0};
    pdb_catalog_measurements(resolved->catalog, pair, resolved->from_ns, last_ns_of(resolved), resolved->pool,
                             &measurements);
    PDB_EACH (measurement, measurements)
        if (pdb_conditions_match(resolved->conditions, measurement) != PDB_MATCH_NONE)
            return true;
    return false;
}

/* A total across services must not look complete when some of them have only other metrics. */
static void warn_of_other_services(selector *self) {
    pdb_resolved_selection *resolved = self->resolved;
    pdb_strings without = {0};
    bool has = false;
    const pdb_service_metric *own = self->service_metrics.items;
    PDB_EACH (pair, self->service_metrics) {
        has |= pair->metric == resolved->metric;
        if (pair + 1 < self->service_metrics.items + self->service_metrics.count && pair[1].service == pair->service)
            continue;
        while (!has && own <= pair && !seems_selected(self, *own))
            own++;
        if (!has && own <= pair)
            PDB_PUSH(resolved->pool, without, pair->service->name);
        has = false;
        own = pair + 1;
    }
    if (!without.count)
        return;
    pdb_buffer names = pdb_buffer_new(resolved->pool);
    pdb_put_choices(&names, pdb_strings_list(resolved->pool, &without), 5);
    pdb_selection_warn(resolved, "metric_missing", "left out, having no %s: %s", resolved->metric->name, names.data);
}

void pdb_select_measurements(pdb_resolved_selection *resolved, bool all) {
    selector self = {resolved, .keys = {.pool = resolved->pool}};
    find_service_metrics(&self);
    find_named_profiles(&self);
    candidate *picked = NULL;
    for (int fit = NAME_FITS; fit > NO_FIT && !picked && !all; fit--)
        picked = pick_metric(&self, fit);
    if (picked) {
        resolved->metric = picked->metric;
        resolved->measurements = picked->measurements;
        if (!self.named_profiles.count)
            warn_of_other_services(&self);
    } else if (all) {
        PDB_EACH (each, self.candidates)
            if (each->fit) {
                load_measurements(&self, each);
                PDB_EACH (measurement, each->measurements)
                    PDB_PUSH(resolved->pool, resolved->measurements, *measurement);
            }
    } else {
        /* An empty answer still names its metric where only one can be meant. */
        int best = NO_FIT;
        PDB_EACH (each, self.candidates)
            if (each->fit >= best && each->fit) {
                resolved->metric = each->fit > best ? each->metric : NULL;
                best = each->fit;
            }
    }
    pdb_sort_measurements(&resolved->measurements);
    warn_of_unknown_keys(&self);
    if (!resolved->measurements.count)
        warn_of_no_profiles(&self);
}
