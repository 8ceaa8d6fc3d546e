/* Pyroscope's push protocol, put in terms of ingest's options. docs/agents.md has the same tables in words. */
#include "base/cjson.h"
#include "base/future.h"
#include "base/map.h"
#include "base/number.h"
#include "base/units.h"
#include "serve/internal.h"

#define DEFAULT_RATE_HZ 100

/* What a suffix of the application's name says about plain stacks. Of rows with one suffix, the unit chooses. */
static const struct suffix_metric {
    const char *suffix, *type, *sample, *unit;
} suffix_metrics[] = {
    {"cpu", "cpu", "samples", "count"},
    {"cpu", "cpu", "cpu", "nanoseconds"},
    {"itimer", "cpu", "samples", "count"},
    {"ctimer", "cpu", "samples", "count"},
    {"wall", "wall", "samples", "count"},
    {"wall", "wall", "wall", "nanoseconds"},
    {"alloc", "heap", "alloc_samples", "count"},
    {"alloc", "heap", "alloc_space", "bytes"},
    {"alloc_objects", "heap", "alloc_objects", "count"},
    {"alloc_space", "heap", "alloc_space", "bytes"},
    {"inuse_objects", "heap", "inuse_objects", "count"},
    {"inuse_space", "heap", "inuse_space", "bytes"},
    {"alloc_in_new_tlab_objects", "heap", "alloc_in_new_tlab_objects", "count"},
    {"alloc_in_new_tlab_bytes", "heap", "alloc_in_new_tlab_bytes", "bytes"},
    {"alloc_outside_tlab_objects", "heap", "alloc_outside_tlab_objects", "count"},
    {"alloc_outside_tlab_bytes", "heap", "alloc_outside_tlab_bytes", "bytes"},
    {"live", "heap", "live_samples", "count"},
    {"goroutines", "goroutine", "goroutine", "count"},
    {"mutex_count", "mutex", "contentions", "count"},
    {"mutex_duration", "mutex", "delay", "nanoseconds"},
    {"block_count", "block", "contentions", "count"},
    {"block_duration", "block", "delay", "nanoseconds"},
    {"lock", "lock", "contentions", "count"},
    {"lock", "lock", "delay", "nanoseconds"},
    {"lock_count", "lock", "contentions", "count"},
    {"lock_duration", "lock", "delay", "nanoseconds"},
    {"exceptions", "exception", "exceptions", "count"},
};

/* Pyroscope's own units, and the suffix that each implies where the name has none. */
static const struct pyroscope_unit {
    const char *name, *unit, *summed, *averaged;
} pyroscope_units[] = {
    {"objects", "count", "alloc_objects", "inuse_objects"},
    {"bytes", "bytes", "alloc_space", "inuse_space"},
    {"goroutines", "count", "goroutines", "goroutines"},
    {"lock_samples", "count", "lock_count", "lock_count"},
    {"lock_nanoseconds", "nanoseconds", "lock_duration", "lock_duration"},
    {"exceptions", "count", "exceptions", "exceptions"},
};

/* Go's counters, which run from the start of the process unless the agent has already taken their deltas. */
static const char *const counters[] = {"alloc_objects", "alloc_space", "contentions", "delay", NULL};

typedef struct agent {
    pdb_pool *pool;
    const serve_exchange *exchange;
    serve_push *push;
    const char *suffix; /* of its name, or NULL */
    bool averages, took_deltas;
    const pdb_slice *sample_types; /* or NULL */
    pdb_strings temporalities;
} agent;

/* The first row with the suffix, and with the unit unless that is NULL. */
static const struct suffix_metric *metric_for(const char *suffix, const char *unit) {
    for (const struct suffix_metric *row = suffix_metrics; suffix && row < suffix_metrics + PDB_COUNT(suffix_metrics);
         row++)
        if (pdb_same(row->suffix, suffix) && (!unit || pdb_same(row->unit, unit)))
            return row;
    return NULL;
}

static const char *trimmed(pdb_pool *pool, pdb_slice text) {
    text = pdb_slice_trim(text);
    return pdb_strndup(pool, text.data, text.size);
}

const char *serve_tag_named(const serve_tags *tags, const char *name) {
    const char *value = "";
    PDB_EACH (tag, *tags)
        if (pdb_same(tag->name, name))
            value = tag->value;
    return value;
}

/* Tags that start with `__` are Pyroscope's own, and are no labels. */
void serve_apply_tags(serve_push *push, const serve_tags *tags) {
    pdb_interner keys = {.pool = pdb_scratch()};
    pdb_strings labels = {0};
    for (size_t at = tags->count; at--;) {
        const char *name = tags->items[at].name, *key = pdb_same(name, "service") ? "service_tag" : name;
        if (!pdb_starts(key, "__") && !pdb_same(key, "service_name") && pdb_intern_text(&keys, key) == labels.count)
            PDB_PUSH(push->pool, labels, pdb_format(push->pool, "%s=%s", key, tags->items[at].value));
    }
    const char *session = serve_tag_named(tags, "__session_id__"), *service = serve_tag_named(tags, "service_name");
    if (*session && pdb_intern_text(&keys, "instance") == labels.count)
        PDB_PUSH(push->pool, labels, pdb_format(push->pool, "instance=%s", session));
    pdb_pool_free(keys.pool);
    push->options.service = *service ? service : push->options.service;
    push->options.labels = pdb_strings_list(push->pool, &labels);
}

static void read_tags(agent *self, pdb_slice text) {
    serve_tags tags = {0};
    for (pdb_slice tag, name; pdb_slice_cut(&text, ',', &tag);) {
        if (!pdb_slice_trim(tag).size)
            continue;
        if (!memchr(tag.data, '=', tag.size) || !pdb_slice_cut(&tag, '=', &name))
            pdb_fail(PROFDB_USAGE, "the tag '%.*s' in the name must be key=value", PDB_SHOW(tag));
        PDB_PUSH(self->pool, tags, (serve_argument){trimmed(self->pool, name), trimmed(self->pool, tag)});
    }
    serve_apply_tags(self->push, &tags);
    /* The tag says whether the server should take deltas. */
    self->took_deltas = pdb_same(serve_tag_named(&tags, "__delta__"), "false");
}

/* "app", "app.cpu" or "app.cpu{key=value,...}". pprof and JFR say what they hold, so with those a name has no ending.
 */
static void read_name(agent *self, const char *name, const char *format) {
    bool has_endings = !format || !(pdb_same(format, "pprof") || pdb_same(format, "jfr"));
    const char *brace = name + strcspn(name, "{");
    const char *application = trimmed(self->pool, pdb_slice_between(name, brace)), *dot = strrchr(application, '.');
    if (has_endings && dot && dot > application && metric_for(dot + 1, NULL)) {
        self->suffix = dot + 1;
        application = trimmed(self->pool, pdb_slice_between(application, dot));
    }
    self->push->options.service = *application ? application : NULL;
    pdb_slice tags = pdb_slice_trim(pdb_slice_of(brace));
    if (tags.size && !pdb_slice_ends(tags, "}"))
        pdb_fail(PROFDB_USAGE, "the name '%.200s' does not end in }; write app{key=value,key=value}", name);
    if (tags.size)
        read_tags(self, (pdb_slice){tags.data + 1, tags.size - 2});
}

/* Agents count from 1970 in seconds, milliseconds, microseconds or nanoseconds; the size tells which. 0 is none. */
static int64_t read_time(const agent *self, const char *parameter) {
    const char *text = serve_argument_named(self->exchange, parameter);
    int64_t time = 0;
    if (text && pdb_parse_int(pdb_slice_of(text), &time)) {
        for (int step = 0; step < 3 && time > 0 && time < INT64_MAX / 1000 && !pdb_time_is_plausible(time); step++)
            time *= 1000;
    } else if (text && !serve_is_relative(text)) {
        time = pdb_time_from(text, parameter);
    }
    if (text && !pdb_time_is_plausible(time))
        pdb_fail(PROFDB_USAGE, "%s=%.80s is no fixed time from 2000 to 2100; give seconds since 1970", parameter, text);
    return time;
}

/* A recording's own duration is finer than an agent's whole seconds, so it stays. The Go agent's Flush() rounds `until`
 * down, to `from` or before it, and then only the profile's own times are right. */
static void read_times(agent *self) {
    profdb_ingest_options *options = &self->push->options;
    int64_t from = read_time(self, "from"), until = read_time(self, "until");
    pdb_refuse_future(from > until ? from : until, "correct the agent's clock");
    if (until && until <= from)
        options->default_time_ns = from;
    else if (from || until)
        options->time = pdb_time_text(self->pool, from ? from : until);
    options->default_duration_ns = from && until > from ? until - from : 0;
}

static bool means_average(const char *aggregation) {
    static const char *const kinds[] = {"sum", "average", NULL};
    if (aggregation && *aggregation && pdb_index_of(aggregation, kinds) < 0)
        pdb_fail_unknown(pdb_scratch(), PROFDB_USAGE, "aggregation", aggregation, kinds);
    return aggregation && pdb_same(aggregation, "average");
}

static void add_temporality(agent *self, const char *sample, const char *kind) {
    PDB_PUSH(self->pool, self->temporalities, pdb_format(self->pool, "%s=%s", sample, kind));
}

static double read_rate(const agent *self) {
    const char *text = serve_argument_named(self->exchange, "sampleRate");
    double rate = 0;
    if (text && !(pdb_parse_double(pdb_slice_of(text), &rate) && rate >= 0))
        pdb_fail(PROFDB_USAGE, "sampleRate=%.80s must be the number of samples a second", text);
    return rate > 0 ? rate : DEFAULT_RATE_HZ;
}

/* Plain stacks say nothing of their numbers, so the name and the parameters do. "samples" is every agent's default. */
static void describe_stacks(agent *self) {
    profdb_ingest_options *options = &self->push->options;
    const char *unit = serve_argument_named(self->exchange, "units"), *suffix = self->suffix;
    unit = unit && !pdb_same(unit, "samples") ? unit : NULL;
    for (const struct pyroscope_unit *own = pyroscope_units; unit && own < pyroscope_units + PDB_COUNT(pyroscope_units);
         own++)
        if (pdb_same(unit, own->name)) {
            suffix = suffix ? suffix : self->averages ? own->averaged : own->summed;
            unit = own->unit;
        }
    const struct suffix_metric *metric = metric_for(suffix ? suffix : "cpu", unit ? pdb_unit_from(unit).name : NULL);
    if (!metric && suffix)
        pdb_fail(PROFDB_USAGE, "units=%.80s does not go with a name that ends in .%s", unit, suffix);
    options->type = !metric ? "other" : suffix ? metric->type : NULL;
    options->sample_type = metric ? metric->sample : unit;
    options->unit = unit ? unit : metric->unit; /* NOLINT(clang-analyzer-core.NullDereference): "cpu" has a row */
    if (metric && pdb_same(metric->sample, "samples"))
        options->rate_hz = read_rate(self);
}

/* A mutex profile and a block profile have the same sample types, so only the agent can say which it is. */
static void take_contention_type(agent *self, const char *suffix) {
    const struct suffix_metric *metric = metric_for(suffix, NULL);
    if (metric && (pdb_same(metric->type, "mutex") || pdb_same(metric->type, "block")))
        self->push->options.type = metric->type;
}

/* A counter that is not marked cumulative is a delta that the agent has already taken. */
static void read_sample_types(agent *self, const pdb_slice *text) {
    cJSON *types = pdb_defer_json(self->pool, cJSON_ParseWithLength(text->data, text->size)), *type;
    if (!cJSON_IsObject(types) && !cJSON_IsNull(types))
        pdb_fail(PROFDB_BAD_INPUT, "sample_type_config must be a JSON object, with an object for each sample type");
    cJSON_ArrayForEach(type, types) {
        if (!cJSON_IsObject(type))
            pdb_fail(PROFDB_BAD_INPUT, "sample_type_config: '%.80s' must be an object", type->string);
        const char *aggregation = cJSON_GetStringValue(cJSON_GetObjectItem(type, "aggregation"));
        bool is_gauge = means_average(aggregation);
        if (cJSON_IsTrue(cJSON_GetObjectItem(type, "cumulative")))
            add_temporality(self, type->string, "cumulative");
        else if ((aggregation && *aggregation) || pdb_index_of(type->string, counters) >= 0)
            add_temporality(self, type->string, is_gauge ? "gauge" : "delta");
        take_contention_type(self, cJSON_GetStringValue(cJSON_GetObjectItem(type, "display-name")));
    }
}

/* prev_profile is left aside: it is the series' previous push, and queries take the increase over that. */
static const char *read_parts(agent *self, const serve_form *form) {
    const serve_part *jfr = serve_part_named(form, "jfr"), *profile = jfr ? jfr : serve_part_named(form, "profile");
    const serve_part *types = serve_part_named(form, "sample_type_config"), *labels = serve_part_named(form, "labels");
    if (!profile)
        pdb_fail(PROFDB_USAGE, "the form has no part named profile or jfr");
    self->push->data = profile->content;
    self->sample_types = types && types->content.size ? &types->content : NULL;
    if (labels) {
        self->push->options.jfr_labels = labels->content.data;
        self->push->options.jfr_labels_length = labels->content.size;
    }
    return jfr ? "jfr" : "pprof";
}

static void read_format(agent *self, const char *format) {
    static const char *const formats[] = {"folded", "collapsed", "lines", "pprof", "jfr", "speedscope", NULL};
    profdb_ingest_options *options = &self->push->options;
    int position = format ? pdb_index_of(format, formats) : 0;
    if (position < 0)
        pdb_fail_unknown(self->pool, PROFDB_USAGE, "format", format, formats);
    if (format && position > pdb_index_of("lines", formats)) {
        options->input_format = format;
        if (pdb_same(format, "jfr") && serve_argument_named(self->exchange, "sampleRate"))
            options->rate_hz = read_rate(self);
        /* The type is passed as the file's name, so that it applies only if the content states none. */
        self->push->file_name = self->suffix ? metric_for(self->suffix, NULL)->type : NULL;
        return;
    }
    describe_stacks(self);
    /* An idle process sends no stacks, but its time belongs in means and rates. Zeros are not stored. */
    bool is_idle = !pdb_slice_trim(self->push->data).size;
    if (is_idle)
        self->push->data = pdb_slice_of("idle 0\n");
    options->input_format = format || is_idle ? "collapsed" : NULL;
    options->counts = format && pdb_same(format, "lines") && !is_idle ? "none" : "one";
}

/* From the general to the particular, since a later entry wins. */
static void read_temporalities(agent *self) {
    profdb_ingest_options *options = &self->push->options;
    bool averages = self->averages && !self->sample_types;
    if (averages)
        add_temporality(self, "*", "gauge");
    /* Go's heap profile has counters beside its gauges. */
    bool has_counters = averages && options->input_format && pdb_same(options->input_format, "pprof");
    for (const char *const *counter = counters; *counter && (self->took_deltas || has_counters); counter++)
        add_temporality(self, *counter, self->took_deltas ? "delta" : "cumulative");
    if (self->sample_types)
        read_sample_types(self, self->sample_types);
    options->temporalities = pdb_strings_list(self->pool, &self->temporalities);
}

void serve_read_pyroscope(serve_exchange *exchange, serve_push *push) {
    agent self = {.pool = exchange->pool, .exchange = exchange, .push = push};
    /* Pyroscope's manual has the second spelling. */
    self.averages = means_average(serve_argument_named(exchange, "aggregationType")) ||
                    means_average(serve_argument_named(exchange, "aggregrationType"));
    read_times(&self);
    const char *format = serve_argument_named(exchange, "format");
    if (serve_has_form(exchange)) {
        serve_form form = serve_read_form(exchange);
        const char *implied = read_parts(&self, &form);
        format = format ? format : implied;
    }
    read_name(&self, serve_argument_named(exchange, "name"), format);
    read_format(&self, format);
    read_temporalities(&self);
}
