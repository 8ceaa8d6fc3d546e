#include "query/choose.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "query/conditions.h"

/* A metric of the selected services. */
typedef struct candidate {
    const pdb_stored_metric *metric;
    int fit;
    bool loaded, is_default;
    pdb_members members;
} candidate;

typedef struct chooser {
    pdb_scope *scope;
    PDB_ARRAY(pdb_stream) streams;
    PDB_ARRAY(candidate) candidates;
    pdb_members picked; /* by --profile */
    size_t in_window;   /* the members that were found, before --where */
    pdb_interner keys;  /* of their labels */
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
    pdb_scope *scope = choose->scope;
    const char *const *wanted = scope->selection.services;
    pdb_interner services = {.pool = scope->pool}, metrics = {.pool = scope->pool};
    PDB_EACH (stream, scope->catalog->streams) {
        pdb_intern_text(&services, stream->service->name);
        if (wanted && *wanted && pdb_index_of(stream->service->name, wanted) < 0)
            continue;
        PDB_PUSH(scope->pool, choose->streams, *stream);
        if (pdb_intern_text(&metrics, stream->metric->name) == choose->candidates.count)
            PDB_PUSH(scope->pool, choose->candidates,
                     (candidate){stream->metric, fit_of(scope->pool, stream->metric, scope->selection.metric)});
    }
    for (; wanted && *wanted; wanted++)
        if (pdb_interned(&services, *wanted, strlen(*wanted)) == PDB_NONE)
            pdb_fail_unknown(scope->pool, PROFDB_NOT_FOUND, "service", *wanted,
                             pdb_sorted_texts(scope->pool, &services));
    PDB_EACH (each, choose->candidates)
        if (each->fit)
            return;
    if (scope->selection.metric)
        pdb_fail_unknown(scope->pool, PROFDB_NOT_FOUND, "metric", scope->selection.metric,
                         pdb_sorted_texts(scope->pool, &metrics));
}

static void find_picked(chooser *choose) {
    pdb_scope *scope = choose->scope;
    pdb_map seen = {.pool = scope->pool};
    for (const int64_t *id = scope->selection.profiles; id && *id; id++) {
        size_t before = choose->picked.count;
        if (pdb_map_get(&seen, (uint64_t)*id))
            continue;
        pdb_map_add(&seen, (uint64_t)*id, 1);
        pdb_catalog_profile_members(scope->catalog, *id, scope->pool, &choose->picked);
        if (choose->picked.count == before)
            pdb_fail(PROFDB_NOT_FOUND, "there is no profile %lld; `profdb ls --profiles` lists them", (long long)*id);
    }
}

static int64_t last_ns_of(const pdb_scope *scope) {
    return scope->to_ns - (scope->to_ns != INT64_MAX);
}

static void load(chooser *choose, candidate *one) {
    pdb_scope *scope = choose->scope;
    if (one->loaded)
        return;
    one->loaded = true;
    int64_t last_ns = last_ns_of(scope);
    PDB_EACH (stream, choose->streams) {
        if (stream->metric != one->metric)
            continue;
        if (!choose->picked.count)
            pdb_catalog_members(scope->catalog, *stream, scope->from_ns, last_ns, scope->pool, &one->members);
        PDB_EACH (member, choose->picked)
            if (member->series->service == stream->service && member->series->metric == stream->metric &&
                member->time_ns >= scope->from_ns && member->time_ns <= last_ns)
                PDB_PUSH(scope->pool, one->members, *member);
    }
    choose->in_window += one->members.count;
    const char *key;
    for (size_t at = 0; (key = pdb_condition_key(scope->conditions, at)); at++) {
        if (!at)
            pdb_collect_keys(&one->members, &choose->keys);
        if (pdb_warn_of_dropped_label(scope, &one->members, key))
            pdb_intern_text(&choose->keys, key);
    }
    pdb_conditions_select(scope->conditions, &one->members);
    PDB_EACH (member, one->members)
        one->is_default |= member->is_default;
}

static bool has_members(const candidate *one) {
    return one->members.count > 0;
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
    pdb_scope *scope = choose->scope;
    const char *asked = scope->selection.metric;
    pdb_interner names = {.pool = scope->pool};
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
            if (each->members.count)
                pdb_intern_text(&names, each->metric->name);
        }
    candidate *found = the_only(choose, fit, has_members);
    if (!found && (!asked || fit == TYPE_FITS))
        found = the_only(choose, fit, is_default);
    if (!found && !asked)
        found = the_only(choose, fit, is_cpu);
    if (found || !names.keys.count)
        return found;
    pdb_buffer choices = pdb_buffer_new(scope->pool);
    pdb_put_choices(&choices, pdb_sorted_texts(scope->pool, &names), 40);
    if (asked)
        pdb_fail(PROFDB_USAGE, "the metric '%.200s' is ambiguous; choose from: %s", asked, choices.data);
    pdb_fail(PROFDB_USAGE, "the selection has several metrics; choose one with --metric: %s", choices.data);
}

static void warn_of_nothing(chooser *choose) {
    pdb_scope *scope = choose->scope;
    int64_t earliest = INT64_MAX, latest = INT64_MIN, first, last;
    PDB_EACH (stream, choose->streams)
        if (fit_of(scope->pool, stream->metric, scope->selection.metric)) {
            pdb_catalog_span(scope->catalog, *stream, &first, &last);
            earliest = first < earliest ? first : earliest;
            latest = last > latest ? last : latest;
        }
    if (!choose->streams.count)
        pdb_scope_warn(scope, "the warehouse holds no profiles");
    else if (choose->in_window)
        pdb_scope_warn(scope, "no profile meets the --where conditions; `profdb ls` lists the labels");
    else if (choose->picked.count)
        pdb_scope_warn(scope, "none of the given profiles has this service, metric and window");
    else
        pdb_scope_warn(scope, "no profiles in this window; there are some from %s to %s",
                       pdb_time_text(scope->pool, earliest), pdb_time_text(scope->pool, latest));
}

static void warn_of_unknown_keys(chooser *choose) {
    pdb_scope *scope = choose->scope;
    const char *key;
    for (size_t at = 0; choose->in_window && (key = pdb_condition_key(scope->conditions, at)); at++)
        if (pdb_interned(&choose->keys, key, strlen(key)) == PDB_NONE) {
            pdb_buffer known = pdb_buffer_new(scope->pool);
            pdb_put_choices(&known, pdb_sorted_texts(scope->pool, &choose->keys), 20);
            pdb_scope_warn(scope,
                           "nothing in the selection has the label '%.200s', so it counts as empty; there are: %s", key,
                           known.data);
        }
}

/* Whether a reader may take the stream to be in the answer: its service was named, or it too is what --metric says,
 * as sample counts are `cpu`; and it meets the conditions. */
static bool seems_selected(chooser *choose, pdb_stream stream) {
    pdb_scope *scope = choose->scope;
    bool named = scope->selection.services && *scope->selection.services;
    if (!named && !fit_of(scope->pool, stream.metric, scope->selection.metric))
        return false;
    if (!pdb_condition_key(scope->conditions, 0))
        return true;
    pdb_members members = {0};
    pdb_catalog_members(scope->catalog, stream, scope->from_ns, last_ns_of(scope), scope->pool, &members);
    PDB_EACH (member, members)
        if (pdb_conditions_judge(scope->conditions, member) != PDB_NONE_PASS)
            return true;
    return false;
}

/* A total across services must not pass for all of them when some measure something else. */
static void warn_of_other_services(chooser *choose) {
    pdb_scope *scope = choose->scope;
    pdb_strings without = {0};
    bool has = false;
    const pdb_stream *own = choose->streams.items;
    PDB_EACH (stream, choose->streams) {
        has |= stream->metric == scope->metric;
        if (stream + 1 < choose->streams.items + choose->streams.count && stream[1].service == stream->service)
            continue;
        while (!has && own <= stream && !seems_selected(choose, *own))
            own++;
        if (!has && own <= stream)
            PDB_PUSH(scope->pool, without, stream->service->name);
        has = false;
        own = stream + 1;
    }
    if (!without.count)
        return;
    pdb_buffer names = pdb_buffer_new(scope->pool);
    pdb_put_choices(&names, pdb_strings_list(scope->pool, &without), 5);
    pdb_scope_warn(scope, "left out, having no %s: %s", scope->metric->name, names.data);
}

static int compare_members(const void *left, const void *right, void *context) {
    const pdb_member *a = left, *b = right;
    (void)context;
    if (a->time_ns != b->time_ns)
        return PDB_ORDER(a->time_ns, b->time_ns);
    return a->profile_id != b->profile_id ? PDB_ORDER(a->profile_id, b->profile_id)
                                          : strcmp(a->series->metric->name, b->series->metric->name);
}

static void sort_members(pdb_members *members) {
    for (size_t at = 1; at < members->count; at++)
        if (compare_members(&members->items[at - 1], &members->items[at], NULL) > 0) {
            pdb_sort(members->items, members->count, sizeof(pdb_member), compare_members, NULL);
            return;
        }
}

void pdb_choose_members(pdb_scope *scope, bool all) {
    chooser choose = {scope, .keys = {.pool = scope->pool}};
    find_streams(&choose);
    find_picked(&choose);
    candidate *chosen = NULL;
    for (int fit = NAME_FITS; fit > NO_FIT && !chosen && !all; fit--)
        chosen = choose_among(&choose, fit);
    if (chosen) {
        scope->metric = chosen->metric;
        scope->members = chosen->members;
        if (!choose.picked.count)
            warn_of_other_services(&choose);
    } else if (!all) {
        /* An empty answer still names its metric where only one can be meant. */
        int best = NO_FIT;
        PDB_EACH (each, choose.candidates)
            if (each->fit >= best && each->fit) {
                scope->metric = each->fit > best ? each->metric : NULL;
                best = each->fit;
            }
    }
    PDB_EACH (each, choose.candidates)
        if (all && each->fit) {
            load(&choose, each);
            PDB_EACH (member, each->members)
                PDB_PUSH(scope->pool, scope->members, *member);
        }
    sort_members(&scope->members);
    warn_of_unknown_keys(&choose);
    if (!scope->members.count)
        warn_of_nothing(&choose);
}
