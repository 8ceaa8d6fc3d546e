/* An OTLP profile has one metric of one resource. Those with the same service, labels and time become one of ours. */

#include "base/clock.h"
#include "base/units.h"
#include "read/otlp/otlp.h"
#include "read/protobuf.h"

enum { OTLP_DELTA = 1, OTLP_CUMULATIVE = 2 };

/* A profile's sample type and period type, as the recording's strings so that it can be a key. */
typedef struct value_types {
    pdb_string_index sample, unit, period_type, period_unit;
} value_types;

typedef struct metrics {
    uint32_t own;
    uint32_t time; /* that its samples stand for, or PDB_NONE */
} metrics;

struct pdb_otlp_file {
    pdb_reading *reading;
    pdb_recording *recording;
    pdb_otlp_budget budget;
    pdb_interner value_types;
    PDB_ARRAY(metrics) metrics; /* by `value_types` */
    pdb_interner messages;      /* their digests */
    bool has_spans, heap_has_durations;
};

typedef struct window {
    int64_t start, end; /* both 0 if it is unknown */
    bool from_samples;  /* it runs from the first sample to the last, and so is shorter than what was recorded */
} window;

/* One profile of a message. */
typedef struct source_profile {
    const Otlp__Profile *given;
    pdb_otlp_resource resource;
    uint32_t resource_number;
    metrics metrics;
    window window;
} source_profile;

typedef PDB_ARRAY(source_profile) source_profiles;

pdb_otlp_file *pdb_otlp_file_new(pdb_reading *reading) {
    pdb_otlp_file *file = PDB_NEW(reading->scratch, pdb_otlp_file, 1);
    *file = (pdb_otlp_file){reading, reading->recording, .budget.input = reading->input,
                            .value_types.pool = reading->scratch, .messages.pool = reading->scratch};
    reading->recording->has_synonyms = true;
    reading->recording->symbol_advice = PDB_SYMBOLS_ADVICE;
    return file;
}

void pdb_otlp_count_expanded(pdb_otlp_file *file, size_t bytes) {
    if ((file->budget.expanded += (int64_t)bytes) > file->reading->input->limit)
        pdb_fail(PROFDB_LIMIT, "decompressed, it is larger than the limit of %lld bytes (--max-size)",
                 (long long)file->reading->input->limit);
}

static value_types value_types_of(pdb_otlp_dictionary *dictionary, const Otlp__Profile *given) {
    value_types found = {0};
    if (given->sample_type) {
        found.sample = pdb_otlp_string(dictionary, given->sample_type->type_strindex);
        found.unit = pdb_otlp_string(dictionary, given->sample_type->unit_strindex);
    }
    if (given->period_type) {
        found.period_type = pdb_otlp_string(dictionary, given->period_type->type_strindex);
        found.period_unit = pdb_otlp_string(dictionary, given->period_type->unit_strindex);
    }
    return found;
}

/* OpenTelemetry writes units in UCUM, where a count is 1 or a word in braces. */
static const char *unit_at(const pdb_recording *recording, pdb_string_index index) {
    const char *unit = pdb_recording_string_at(recording, index);
    return pdb_same(unit, "By") ? "bytes" : *unit == '{' || pdb_same(unit, "1") ? "count" : unit;
}

/* A file can hold unrelated profiles, so one never takes its type from another, as the columns of a pprof file do. */
static metrics new_metrics(pdb_recording *recording, value_types given) {
    const char *sample = pdb_recording_string_at(recording, given.sample), *unit = unit_at(recording, given.unit);
    const char *period_type = pdb_recording_string_at(recording, given.period_type);
    const char *period_unit = unit_at(recording, given.period_unit);
    /* The eBPF profiler's first name for time off the CPU. */
    if (pdb_same(sample, "events") && pdb_same(unit, "nanoseconds") && !*period_type)
        sample = "off_cpu";
    bool counts_samples = !*sample || pdb_same(sample, "samples") || pdb_same(sample, "sample");
    const char *type = pdb_type_named(sample) ? pdb_type_named(sample) : pdb_type_named(period_type);
    if (!type && !counts_samples && !pdb_same(sample, "contentions") && !pdb_same(sample, "delay"))
        type = "other";
    metrics made = {pdb_recording_metric(recording, type, sample, unit), PDB_NONE};
    if (counts_samples && *period_type && pdb_same(pdb_unit_from(unit).name, "count") &&
        pdb_same(pdb_unit_from(period_unit).name, "nanoseconds"))
        made.time = pdb_recording_metric(recording, type, period_type, period_unit);
    return made;
}

static metrics metrics_of(pdb_otlp_file *file, value_types given) {
    uint32_t at = pdb_intern(&file->value_types, &given, sizeof given);
    if (at == PDB_MAX_METRICS)
        pdb_fail(PROFDB_LIMIT, "there are more than %d metrics", PDB_MAX_METRICS);
    if (at == file->metrics.count) {
        metrics made = new_metrics(file->recording, given);
        PDB_PUSH(file->reading->scratch, file->metrics, made);
    }
    return file->metrics.items[at];
}

static window window_of(const Otlp__Profile *given, const char *type) {
    pdb_time_range sampled = {0};
    PDB_OTLP_EACH (sample, given, samples)
        PDB_OTLP_EACH (time, *sample, timestamps_unix_nano)
            if (pdb_time_is_plausible((int64_t)*time))
                pdb_time_range_include(&sampled, (int64_t)*time);
    if (given->duration_nano > INT64_MAX / 2)
        pdb_fail(PROFDB_BAD_INPUT, "a profile's duration, %llu ns, is out of range",
                 (unsigned long long)given->duration_nano);
    int64_t start = (int64_t)given->time_unix_nano, duration = (int64_t)given->duration_nano;
    if (!pdb_time_is_plausible(start)) {
        start = sampled.first;
        duration = duration ? duration : sampled.last - sampled.first;
    }
    bool of_time = type && (pdb_same(type, "cpu") || pdb_same(type, "offcpu"));
    return (window){start, start + duration,
                    of_time && sampled.known && sampled.first == start && sampled.last == start + duration};
}

/* Before 1.10, the eBPF profiler timed each container by its own samples, so a quiet one would seem busy. All on one
 * host were recorded for equally long, so each such window is widened to cover the others. */
static void widen_windows(pdb_pool *pool, source_profiles *all) {
    pdb_map hosts = {.pool = pool};
    pdb_time_range *ranges = PDB_NEW(pool, pdb_time_range, all->count + 1);
    PDB_EACH (each, *all)
        if (each->window.from_samples) {
            pdb_time_range *range = &ranges[pdb_map_add(&hosts, each->resource.host, (uint32_t)hosts.used + 1)];
            pdb_time_range_include(range, each->window.start);
            pdb_time_range_include(range, each->window.end);
        }
    PDB_EACH (each, *all)
        if (each->window.from_samples) {
            pdb_time_range range = ranges[pdb_map_get(&hosts, each->resource.host)];
            each->window = (window){range.first, range.last};
        }
}

static pdb_int128 value_of(const Otlp__Sample *sample) {
    pdb_int128 sum = 0;
    PDB_OTLP_EACH (value, sample, values)
        sum += *value;
    return sample->n_values ? sum : sample->n_timestamps_unix_nano;
}

static void add_profile(pdb_otlp_file *file, pdb_otlp_dictionary *dictionary, const source_profile *each,
                        metrics into) {
    pdb_recording *recording = file->recording;
    const Otlp__Profile *given = each->given;
    int64_t duration = each->window.end - each->window.start;
    pdb_profile *profile = pdb_recording_profile_during(recording, each->resource.service, each->resource.of_profiles,
                                                        each->window.start, duration);
    pdb_metric *metric = &recording->metrics.items[into.own];
    int32_t stated = given->sample_type ? given->sample_type->temporality : 0;
    if (stated == OTLP_CUMULATIVE)
        metric->temporality = PDB_CUMULATIVE;
    file->heap_has_durations |= (duration || stated == OTLP_DELTA) && (!metric->type || pdb_same(metric->type, "heap"));
    pdb_recording_measure(recording, profile, into.own);
    if (into.time != PDB_NONE)
        pdb_recording_measure(recording, profile, into.time);
    pdb_labels_index outer = pdb_otlp_profile_labels(dictionary, each->resource.of_samples, given);
    PDB_OTLP_EACH (sample, given, samples) {
        pdb_stack_index stack = pdb_otlp_stack(dictionary, (*sample)->stack_index);
        pdb_labels_index own = pdb_otlp_sample_labels(dictionary, outer, *sample);
        pdb_int128 value = value_of(*sample);
        pdb_recording_add(recording, profile, into.own, stack, own, value);
        if (into.time != PDB_NONE)
            pdb_recording_add(recording, profile, into.time, stack, own, pdb_multiply(value, given->period));
    }
}

static void add_message(pdb_otlp_file *file, pdb_pool *pool, const Otlp__Profiles *message) {
    static const Otlp__Dictionary none = OTLP__DICTIONARY__INIT;
    pdb_otlp_dictionary *dictionary = pdb_otlp_dictionary_new(
        pool, file->recording, message->dictionary ? message->dictionary : &none, &file->budget);
    pdb_map stated = {.pool = pool}; /* each resource's own metrics */
    source_profiles all = {0};
    file->has_spans |= message->n_resource_spans > 0;
    PDB_OTLP_EACH (resource, message, resource_profiles) {
        source_profile each = {.resource = pdb_otlp_resource_of(dictionary, (*resource)->resource),
                               .resource_number = (uint32_t)(resource - message->resource_profiles)};
        PDB_OTLP_EACH (scope, *resource, scope_profiles)
            PDB_OTLP_EACH (profile, *scope, profiles) {
                each.given = *profile;
                value_types values = value_types_of(dictionary, *profile);
                if (!values.sample && !(*profile)->n_samples)
                    continue;
                each.metrics = metrics_of(file, values);
                each.window = window_of(*profile, file->recording->metrics.items[each.metrics.own].type);
                pdb_map_add(&stated, pdb_pair(each.resource_number, each.metrics.own), 1);
                PDB_PUSH(pool, all, each);
            }
    }
    widen_windows(pool, &all);
    PDB_EACH (each, all) {
        metrics into = each->metrics;
        /* A profile that was converted from pprof has its time beside its count, and that must count only once. */
        if (each->given->period <= 0 || pdb_map_get(&stated, pdb_pair(each->resource_number, into.time)))
            into.time = PDB_NONE;
        add_profile(file, dictionary, each, into);
    }
}

/* A Collector writes a message again when its sender retries. Only messages that have times are known to be repeats. */
static bool is_retry(pdb_otlp_file *file, pdb_slice bytes) {
    pdb_digest digest = pdb_digest_of(bytes.data, bytes.size);
    size_t known = file->messages.keys.count;
    return pdb_intern(&file->messages, &digest, sizeof digest) < known && file->recording->time_ns;
}

void pdb_otlp_add(pdb_otlp_file *file, pdb_pool *pool, pdb_slice bytes) {
    if (!is_retry(file, bytes))
        add_message(file, pool, pdb_otlp_unpack(pool, bytes));
}

void pdb_otlp_add_json(pdb_otlp_file *file, pdb_pool *pool, pdb_json *json) {
    pdb_slice bytes = pdb_protobuf_from_json(pool, &otlp__profiles__descriptor, json);
    if (!is_retry(file, bytes))
        add_message(file, pool, pdb_otlp_unpack_json(pool, bytes));
}

void pdb_otlp_finish(pdb_otlp_file *file) {
    pdb_recording *recording = file->recording;
    if (!recording->profiles.count)
        pdb_fail(PROFDB_NOT_FOUND, "it holds no OTLP profiles");
    recording->go_counters = !file->heap_has_durations;
    PDB_EACH (each, file->metrics)
        if (each->time != PDB_NONE)
            recording->default_metric = each->time;
    PDB_EACH (metric, recording->metrics)
        if (pdb_same(metric->sample, "cpu"))
            recording->default_metric = (uint32_t)(metric - recording->metrics.items);
    if (file->has_spans)
        pdb_recording_warn(recording, "other_signals",
                           "it also holds spans, which were left out; --input-format otlp reads those");
}
