/* What a recording's metrics are: their type, from --type, else the content, else the file name, and their
 * temporality. docs/concepts.md publishes these rules. */
#include "read/reader.h"

#include <fnmatch.h>

typedef struct type_rule {
    const char *patterns; /* space-separated globs */
    const char *type;
} type_rule;

static const type_rule by_sample[] = {
    {"cpu cpu[-_]* *[-_]cpu", "cpu"},
    {"wall wall[-_]*", "wall"},
    {"alloc[-_]* allocations inuse[-_]* heap[-_]* live[-_]* objects space", "heap"},
    {"goroutine goroutines", "goroutine"},
    {"threadcreate", "threadcreate"},
    {"lock[-_]*", "lock"},
    {"exception exceptions exception[-_]*", "exception"},
    {0},
};

static const type_rule by_file_name[] = {
    {"offcpu", "offcpu"},
    {"cpu", "cpu"},
    {"wall", "wall"},
    {"heap alloc allocs mem memory", "heap"},
    {"mutex", "mutex"},
    {"block", "block"},
    {"lock", "lock"},
    {"goroutine goroutines", "goroutine"},
    {0},
};

static const char gauges[] =
    "inuse[-_]* goroutine goroutines threadcreate threads live[-_]* heap[-_]live* heap[-_]space objects space";
static const char contention[] = "contentions delay";
static const char allocation[] = "alloc_objects alloc_space";

static bool matches(const char *text, const char *patterns) {
    for (pdb_slice rest = pdb_slice_of(patterns), word; pdb_slice_cut(&rest, ' ', &word);) {
        char pattern[48] = {0};
        memcpy(pattern, word.data, word.size);
        if (fnmatch(pattern, text, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

static const char *type_for(const char *text, const type_rule *table) {
    for (; text && table->type; table++)
        if (matches(text, table->patterns))
            return table->type;
    return NULL;
}

/* The last word of the name that names a type, and is one of `among` if that is given. */
static const char *type_in_name(pdb_pool *pool, const char *name, const char *among) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *found = NULL;
    if (strcasestr(name, "off-cpu") || strcasestr(name, "off_cpu"))
        name = "offcpu";
    for (size_t size; *(name += strcspn(name, letters)); name += size) {
        size = strspn(name, letters);
        const char *type = type_for(pdb_strndup(pool, name, size), by_file_name);
        if (type && (!among || matches(type, among)))
            found = type;
    }
    return found;
}

/* Go's mutex profile blames the goroutine that unlocks, and its block profile the one that waits. */
static const char *contention_type(const pdb_recording *recording, size_t metric) {
    bool unlocks = false, waits = false;
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (sample, (*profile)->columns.items[metric].samples) {
            if (!sample->stack)
                continue;
            const pdb_frame *frame = &recording->frames.items[recording->stacks.items[sample->stack].frame];
            const char *leaf = pdb_recording_string_at(recording, frame->name);
            bool unlocking = matches(leaf, "*sync.*unlock* runtime.unlock* runtime._LostContended*");
            unlocks |= unlocking;
            waits |= !unlocking && matches(leaf, "*sync.*lock *sync.*Wait runtime.chan* runtime.select* runtime.block");
        }
    return unlocks == waits ? NULL : unlocks ? "mutex" : "block";
}

static const char *infer_type(const pdb_recording *recording, size_t index, const char *name) {
    const char *sample = recording->metrics.items[index].sample, *type;
    if (matches(sample, contention)) {
        if (!(type = contention_type(recording, index)) && !(type = type_in_name(recording->pool, name, "mutex block")))
            pdb_fail(PROFDB_BAD_INPUT, "neither its stacks nor its name tell whether it is a mutex or a block "
                                       "profile; say which with --type mutex or --type block");
        return type;
    }
    if ((type = type_for(sample, by_sample)) || (type = type_for(recording->period_type, by_sample)))
        return type;
    PDB_EACH (other, recording->metrics)
        if ((type = type_for(other->sample, by_sample)))
            return type;
    if ((type = type_in_name(recording->pool, name, NULL)))
        return type;
    return matches(sample, "sample samples") ? "cpu" : "other";
}

static bool has_negatives(const pdb_recording *recording, const char *samples) {
    PDB_EACH (profile, recording->profiles)
        for (size_t index = 0; index < recording->metrics.count; index++)
            if (matches(recording->metrics.items[index].sample, samples))
                PDB_EACH (sample, (*profile)->columns.items[index].samples)
                    if (sample->value < 0)
                        return true;
    return false;
}

static pdb_temporality infer_temporality(const pdb_recording *recording, const pdb_metric *metric) {
    if (matches(metric->sample, gauges) || pdb_same(metric->type, "goroutine"))
        return recording->duration_ns && has_negatives(recording, gauges) ? PDB_DELTA : PDB_GAUGE;
    bool counter = matches(metric->sample, allocation) || matches(metric->sample, contention);
    if (!counter || !recording->go_counters || recording->duration_ns)
        return PDB_DELTA;
    /* A counter is never negative, so negative values show a difference of two profiles, as `pprof -base` writes. */
    return has_negatives(recording, allocation) || has_negatives(recording, contention) ? PDB_DELTA : PDB_CUMULATIVE;
}

static pdb_temporality given_temporality(const profdb_ingest_options *options, const char *sample) {
    pdb_temporality given = PDB_UNSTATED;
    for (const char *const *each = options->temporalities; each && *each; each++) {
        const char *kind = strrchr(*each, '=');
        if (pdb_slice_is(pdb_slice_between(*each, kind), sample) || pdb_slice_is(pdb_slice_between(*each, kind), "*"))
            given = PDB_DELTA + pdb_index_of(kind + 1, pdb_temporality_names);
    }
    return given;
}

void pdb_classify_metrics(pdb_recording *recording, const char *name, const profdb_ingest_options *options) {
    pdb_interner names = {.pool = recording->pool};
    bool ignored_duration = false, any_given = false;
    for (size_t index = 0; index < recording->metrics.count; index++) {
        pdb_metric *metric = &recording->metrics.items[index];
        if (options->type)
            metric->type = pdb_valid_copy(recording->pool, pdb_slice_of(options->type));
        else if (!metric->type)
            metric->type = infer_type(recording, index, pdb_base_name(name));
        const char *full = pdb_format(recording->pool, "%s:%s:%s", metric->type, metric->sample, metric->unit);
        if (pdb_intern_text(&names, full) != index)
            pdb_fail(PROFDB_BAD_INPUT, "two of its metrics would both be %s%s", full,
                     options->type ? PDB_REWORD("; leave out --type") : "");
        pdb_temporality given = given_temporality(options, metric->sample);
        any_given |= given != PDB_UNSTATED;
        if (given || !metric->temporality)
            metric->temporality = given ? given : infer_temporality(recording, metric);
        ignored_duration |= !given && metric->temporality == PDB_CUMULATIVE && options->duration_ns;
    }
    if (ignored_duration)
        pdb_recording_warn(recording, "counters_despite_duration",
                           "its counters run from the start of the process, whatever --duration says; if "
                           "they are changes, add --temporality SAMPLE_TYPE=delta");
    if (options->temporalities && *options->temporalities && !any_given)
        pdb_recording_warn(recording, "unused_temporality",
                           "--temporality names none of its sample types, such as '%s'",
                           recording->metrics.items[recording->default_metric].sample);
}
