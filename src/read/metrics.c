/* What a recording's metrics are: their type, from --type, else the content, else the file name, and their
 * temporality, usual names and default. docs/concepts.md publishes these rules. */
#include "read/reader.h"

#include <fnmatch.h>

typedef struct type_rule {
    const char *patterns; /* space-separated globs */
    const char *type;
} type_rule;

static const type_rule by_sample[] = {
    {"offcpu off[-_]cpu off[-_]cpu[-_]*", "offcpu"},
    {"cpu cpu[-_]* *[-_]cpu", "cpu"},
    {"wall wall[-_]* wallclock* walltime", "wall"},
    {"alloc[-_]* allocated[-_]* allocations inuse[-_]* heap[-_]* live[-_]* objects space", "heap"},
    {"goroutine goroutines goroutineleak", "goroutine"},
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

/* Other writers' words for the usual sample types. Rows are tried in order. */
static const struct synonym {
    const char *type, *patterns, *unit, *usual;
    pdb_temporality temporality; /* that it must have, if any */
} synonyms[] = {
    {"cpu", "cpu[-_]time time", "nanoseconds", "cpu"},
    {"cpu", "sample cpu[-_]samples", "count", "samples"},
    {"wall", "wall[-_]time walltime time", "nanoseconds", "wall"},
    {"wall", "sample wall[-_]samples", "count", "samples"},
    {"offcpu", "off[-_]cpu", "nanoseconds", "offcpu"},
    {"heap", "space inuse-space inuse[-_]size heap[-_]space heap[-_]live[-_]size", "bytes", "inuse_space", PDB_GAUGE},
    {"heap", "objects inuse-objects", "count", "inuse_objects", PDB_GAUGE},
    {"heap", "space alloc-space alloc[-_]size allocated_space", "bytes", "alloc_space", PDB_DELTA},
    {"heap", "objects alloc-objects allocated_objects", "count", "alloc_objects", PDB_DELTA},
    {"heap", "alloc-samples", "count", "alloc_samples"},
    {"lock", "lock[-_]time", "nanoseconds", "delay"},
    {"lock", "lock[-_]count", "count", "contentions"},
};

static const char gauges[] = "inuse[-_]* goroutine goroutines goroutineleak threadcreate threads live live[-_]* "
                             "heap[-_]live* heap[-_]space objects space resident_space swapped_space stale_space "
                             "locked_space incompressible_space zero_space waitduration";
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

const char *pdb_type_named(const char *sample) {
    return type_for(sample, by_sample);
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

bool pdb_names_give_one_type(pdb_pool *pool, const char *path, const char *other) {
    const char *type = type_in_name(pool, pdb_base_name(path), NULL),
               *its = type_in_name(pool, pdb_base_name(other), NULL);
    return type && its ? pdb_same(type, its) : type == its;
}

/* Go's mutex profile blames the goroutine that unlocks, and its block profile the one that waits. */
static const char *contention_type(const pdb_recording *recording, size_t metric) {
    bool unlocks = false, waits = false;
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (sample, (*profile)->columns.items[metric].samples) {
            const char *leaf = pdb_leaf_name(recording, sample->stack);
            bool unlocking = matches(leaf, "*sync.*unlock* runtime.unlock* runtime._LostContended*");
            unlocks |= unlocking;
            waits |= !unlocking && matches(leaf, "*sync.*lock *sync.*Wait runtime.chan* runtime.select* runtime.block");
        }
    return unlocks == waits ? NULL : unlocks ? "mutex" : "block";
}

static const char *infer_type(pdb_recording *recording, size_t index, const char *name) {
    const char *sample = recording->metrics.items[index].sample, *type;
    if (matches(sample, contention)) {
        if ((type = contention_type(recording, index)))
            return type;
        recording->type_by_name = true;
        if (!(type = type_in_name(recording->pool, name, "mutex block")))
            pdb_fail(PROFDB_BAD_INPUT, "neither its stacks nor its name tell whether it is a mutex or a block "
                                       "profile; say which with --type mutex or --type block");
        return type;
    }
    if ((type = type_for(sample, by_sample)) || (type = type_for(recording->period_type, by_sample)))
        return type;
    PDB_EACH (other, recording->metrics)
        if ((type = type_for(other->sample, by_sample)))
            return type;
    recording->type_by_name = true;
    if ((type = type_in_name(recording->pool, name, NULL)))
        return type;
    if (recording->likely_type)
        return recording->likely_type;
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

static pdb_temporality infer_temporality(const pdb_recording *recording, const pdb_metric *metric, const char *name) {
    /* tcmalloc names the columns of its allocation profile as those of its heap, but gives it a duration. */
    if (matches(metric->sample, "objects space") && recording->duration_ns &&
        pdb_same(recording->metrics.items[recording->default_metric].sample, "objects"))
        return PDB_DELTA;
    if (matches(metric->sample, gauges) || pdb_same(metric->type, "goroutine"))
        return recording->duration_ns && has_negatives(recording, gauges) ? PDB_DELTA : PDB_GAUGE;
    bool counter = matches(metric->sample, allocation) || matches(metric->sample, contention);
    if (!counter || !recording->go_counters || recording->duration_ns)
        return PDB_DELTA;
    /* godeltaprof serves its profiles under these names, and Datadog's agent saves its own so. */
    if (matches(name, "*delta[-_]heap* *delta[-_]block* *delta[-_]mutex*"))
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

static bool has_sample_type(const pdb_recording *recording, const char *sample) {
    PDB_EACH (metric, recording->metrics)
        if (pdb_same(metric->sample, sample))
            return true;
    return false;
}

/* A metric is not renamed to a sample type that another has, since --type could then give both one name. */
static const char *usual_name(const pdb_recording *recording, const pdb_metric *metric) {
    for (const struct synonym *row = synonyms; recording->has_synonyms && row < synonyms + PDB_COUNT(synonyms); row++)
        if (pdb_same(row->type, metric->type) && pdb_same(row->unit, metric->unit) &&
            (!row->temporality || row->temporality == metric->temporality) && matches(metric->sample, row->patterns) &&
            !has_sample_type(recording, row->usual))
            return row->usual;
    return metric->sample;
}

static bool has_values(const pdb_recording *recording, size_t metric) {
    PDB_EACH (profile, recording->profiles)
        if ((*profile)->columns.items[metric].samples.count)
            return true;
    return false;
}

/* If the default metric is empty, picks one that has data: CPU before others, sums before counts, and then the last.
 * Idle time is never picked, since zero CPU time is the right answer for an idle program. */
static void choose_default(pdb_recording *recording) {
    if (has_values(recording, recording->default_metric))
        return;
    int best = 0;
    PDB_EACH (metric, recording->metrics) {
        uint32_t index = (uint32_t)(metric - recording->metrics.items);
        int rank = 2 * pdb_same(metric->type, "cpu") + !pdb_same(metric->unit, "count");
        if (rank >= best && !pdb_same(metric->type, "idle") && has_values(recording, index))
            best = rank, recording->default_metric = index;
    }
}

/* An agent that subtracts a counter's previous value gets negative ones when the process has restarted. */
static void drop_negative_deltas(pdb_recording *recording) {
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (column, (*profile)->columns) {
            if (recording->metrics.items[column - (*profile)->columns.items].temporality != PDB_DELTA)
                continue;
            size_t kept = 0;
            pdb_int128 total = 0;
            PDB_EACH (sample, column->samples)
                if (sample->value > 0) {
                    total += sample->value;
                    column->samples.items[kept++] = *sample;
                }
            if (!pdb_fits_int64(total))
                pdb_fail_overflow();
            if (kept < column->samples.count)
                pdb_recording_warn(recording, "negative_deltas",
                                   "its negative values were left out: the process has restarted, so this profile "
                                   "has only a part of what happened since the previous one");
            column->samples.count = kept;
            column->total = (int64_t)total;
        }
}

void pdb_classify_metrics(pdb_recording *recording, const char *name, const profdb_ingest_options *options) {
    bool ignored_duration = false, any_given = false;
    PDB_EACH (metric, recording->metrics) {
        if (options->type)
            metric->type = pdb_valid_copy(recording->pool, pdb_slice_of(options->type));
        else if (!metric->type)
            metric->type = infer_type(recording, (size_t)(metric - recording->metrics.items), pdb_base_name(name));
        if (!metric->temporality)
            metric->temporality = infer_temporality(recording, metric, pdb_base_name(name));
        pdb_temporality given = given_temporality(options, metric->sample);
        given = given ? given : given_temporality(options, usual_name(recording, metric));
        any_given |= given != PDB_UNSTATED;
        metric->temporality = given ? given : metric->temporality;
        ignored_duration |= !given && metric->temporality == PDB_CUMULATIVE && options->duration_ns;
    }
    pdb_interner names = {.pool = recording->pool};
    PDB_EACH (metric, recording->metrics) {
        metric->sample = usual_name(recording, metric);
        const char *full = pdb_format(recording->pool, "%s:%s:%s", metric->type, metric->sample, metric->unit);
        if (pdb_intern_text(&names, full) != metric - recording->metrics.items)
            pdb_fail(PROFDB_BAD_INPUT, "two of its metrics would both be %s%s", full,
                     options->type ? PDB_REWORD("; leave out --type") : "");
    }
    if (options->drop_negative_deltas)
        drop_negative_deltas(recording);
    choose_default(recording);
    if (ignored_duration)
        pdb_recording_warn(recording, "counters_despite_duration",
                           "its counters run from the start of the process, whatever --duration says; if "
                           "they are changes, add --temporality SAMPLE_TYPE=delta");
    if (options->temporalities && *options->temporalities && !any_given)
        pdb_recording_warn(recording, "unused_temporality",
                           "--temporality names none of its sample types, such as '%s'",
                           recording->metrics.items[recording->default_metric].sample);
}
