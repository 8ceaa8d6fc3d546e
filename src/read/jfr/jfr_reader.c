/* Java Flight Recorder files, from the JDK and from async-profiler: which events count towards which metric.
 * One chunk is in memory at a time. docs/formats/jfr.md lists the metrics. */
#include "base/clock.h"
#include "read/jfr/jfr.h"
#include <math.h>

#define LOST_SAMPLES "jdk.CPUTimeSamplesLost"
#define MAX_CHUNK (INT64_C(1) << 30)
/* async-profiler follows no more live objects than this. */
#define MAX_LIVE_OBJECTS 1024

/* Each measure gives two metrics, a sum and a count. Two measures that estimate the same thing are never added: where a
 * file has both, the second puts `prefix` before its names. */
static const struct measure {
    const char *type, *sum, *unit, *count;
    const char *prefix;
    bool counts_all; /* the count is of all that happened, as Go's is, and not of the samples */
} measures[PDB_JFR_MEASURES] = {
    [PDB_JFR_CPU_TIME] = {"cpu", "cpu", "nanoseconds", "samples"},
    [PDB_JFR_CPU] = {"cpu", "cpu", "nanoseconds", "samples", .prefix = "execution_"},
    [PDB_JFR_WALL] = {"wall", "wall", "nanoseconds", "samples"},
    [PDB_JFR_COUNTER] = {"perf"},
    [PDB_JFR_ALLOCATION] = {"heap", "alloc_space", "bytes", "alloc_samples"},
    [PDB_JFR_TLAB] = {"heap", "alloc_space", "bytes", "alloc_samples", .prefix = "tlab_"},
    [PDB_JFR_LIVE] = {"heap", "live_space", "bytes", "live_samples"},
    [PDB_JFR_MALLOC] = {"heap", "malloc_space", "bytes", "malloc_samples"},
    [PDB_JFR_LOCK] = {"lock", "delay", "nanoseconds", "contentions", .counts_all = true},
    [PDB_JFR_PARK] = {"block", "delay", "nanoseconds", "contentions", .counts_all = true},
    [PDB_JFR_NATIVE_LOCK] = {"lock", "native_delay", "nanoseconds", "native_contentions", .counts_all = true},
    [PDB_JFR_NATIVE] = {"native", .count = "native_samples"},
    [PDB_JFR_BACKLOG] = {"heap", "earlier_alloc_space", "bytes", "earlier_alloc_samples"},
};

static const struct event_rule {
    const char *name;
    pdb_jfr_measure measure;
    const char *weight, *count, *class; /* fields; with no weight, samples weigh their interval */
} rules[] = {
    {"jdk.ExecutionSample", PDB_JFR_CPU},
    {"jdk.CPUTimeSample", PDB_JFR_CPU_TIME, "samplingPeriod"},
    {LOST_SAMPLES, PDB_JFR_CPU_TIME, .count = "lostSamples"},
    {"jdk.NativeMethodSample", PDB_JFR_NATIVE},
    {"profiler.WallClockSample", PDB_JFR_WALL, .count = "samples"},
    {"profiler.WallClockSleeping", PDB_JFR_WALL, .count = "samplesCount"},
    {"jdk.ObjectAllocationSample", PDB_JFR_ALLOCATION, "weight", .class = "objectClass"},
    {"jdk.ObjectAllocationInNewTLAB", PDB_JFR_TLAB, "tlabSize", .class = "objectClass"},
    {"jdk.ObjectAllocationOutsideTLAB", PDB_JFR_TLAB, "allocationSize", .class = "objectClass"},
    {"profiler.LiveObject", PDB_JFR_LIVE, "allocationSize", .class = "objectClass"},
    {"profiler.Malloc", PDB_JFR_MALLOC, "size"},
    {"jdk.JavaMonitorEnter", PDB_JFR_LOCK, "duration", .class = "monitorClass"},
    {"jdk.ThreadPark", PDB_JFR_PARK, "duration", .class = "parkedClass"},
    {"profiler.NativeLock", PDB_JFR_NATIVE_LOCK, "duration"},
};

typedef struct measure_state {
    int64_t events, unweighted;
    uint32_t sum_metric, count_metric; /* from 1 */
} measure_state;

typedef struct jfr_reader {
    pdb_reading *reading;
    pdb_recording *recording;
    pdb_jfr_settings settings;
    measure_state states[PDB_JFR_MEASURES];
    const char *counter;
    PDB_ARRAY(pdb_time_range) chunk_times;
    int64_t truncated, lost_samples;
    int64_t cpu_time_period; /* of the first CPU time sample, or -1 */
    pdb_jfr_backlog backlog;
    pdb_map backlog_events; /* of the chunk */
    pdb_jfr_chunk *chunk;
    pdb_jfr_stacks stacks;
    pdb_jfr_contexts *contexts; /* or NULL */
} jfr_reader;

static pdb_int128 event_weight(const jfr_reader *reader, const struct event_rule *rule, pdb_jfr_value event) {
    pdb_jfr_value value = pdb_jfr_get(event, rule->weight);
    if (!value.field)
        return -1;
    pdb_int128 weight = pdb_jfr_integer(value);
    if (pdb_same(measures[rule->measure].unit, "nanoseconds"))
        return value.field->unit_ns ? weight * value.field->unit_ns : pdb_jfr_ticks_to_ns(reader->chunk, weight);
    return weight ? weight : pdb_jfr_integer(pdb_jfr_get(event, "allocationSize"));
}

/* An event that began before its chunk, such as a long wait, belongs to the chunk's first moment. */
static int64_t event_time(const pdb_jfr_chunk *chunk, pdb_jfr_value event) {
    const pdb_jfr_header *header = &chunk->header;
    pdb_int128 ticks = (pdb_int128)pdb_jfr_integer(pdb_jfr_get(event, "startTime")) - header->start_ticks;
    pdb_int128 offset = pdb_jfr_ticks_to_ns(chunk, ticks),
               last = header->duration_ns ? header->duration_ns - 1 : PDB_DAY;
    return header->start_ns + (int64_t)(offset < 0 ? 0 : offset > last ? last : offset);
}

/* Metrics are named at the end, when it is known which measures the file has. */
static uint32_t metric_for(pdb_recording *recording, uint32_t *known, pdb_jfr_measure id, const char *unit) {
    if (!*known) {
        const char *placeholder = pdb_format(recording->pool, "%zu", recording->metrics.count);
        *known = 1 + pdb_recording_metric(recording, measures[id].type, placeholder, unit);
        recording->metrics.items[*known - 1].temporality = id == PDB_JFR_LIVE ? PDB_GAUGE : PDB_DELTA;
    }
    return *known - 1;
}

static const struct event_rule *rule_for(const pdb_jfr_type *type) {
    for (const struct event_rule *rule = rules; type && rule < rules + PDB_COUNT(rules); rule++)
        if (pdb_same(type->name, rule->name))
            return rule;
    return NULL;
}

static void note_counter(jfr_reader *reader) {
    if (reader->counter && !pdb_same(reader->counter, reader->settings.event))
        pdb_fail(PROFDB_BAD_INPUT, "it samples both '%.80s' and '%.80s'; split it with `jfr disassemble`",
                 reader->counter, reader->settings.event);
    reader->counter = reader->settings.event;
}

static bool is_rate_limited(const jfr_reader *reader, pdb_jfr_measure id) {
    return reader->stacks.from_async_profiler && reader->settings.rate_limited[id];
}

/* What an event stands for: `count` samples or occurrences, and `sum`, which is negative if it is unknown. */
typedef struct amount {
    pdb_int128 sum, count;
} amount;

static amount amount_of(const jfr_reader *reader, const struct event_rule *rule, pdb_jfr_measure id,
                        pdb_jfr_value event) {
    int64_t count = rule->count ? pdb_jfr_integer(pdb_jfr_get(event, rule->count)) : 1;
    if (count < 0)
        pdb_jfr_fail(&event.cursor, "an event stands for a negative number of samples");
    pdb_int128 weight = rule->weight ? event_weight(reader, rule, event)
                        : id == PDB_JFR_CPU_TIME
                            ? reader->cpu_time_period
                            : pdb_jfr_sample_interval(&reader->settings, &reader->stacks, id, event);
    if (weight < 0 || is_rate_limited(reader, id))
        return (amount){-1, count};
    /* async-profiler keeps the event that takes a running total past a step. So an event smaller than the step is kept
     * with a probability of weight / step. Versions that kept only the waits above a threshold have no such events. */
    int64_t step = reader->stacks.from_async_profiler ? reader->settings.steps[id] : 0;
    if (weight >= step || !weight)
        return (amount){pdb_multiply(weight, count), count};
    return (amount){step, measures[id].counts_all ? pdb_divide_rounded(step, weight) : 1};
}

static void add_event(jfr_reader *reader, const struct event_rule *rule, pdb_jfr_value event) {
    pdb_recording *recording = reader->recording;
    pdb_jfr_measure id = rule->measure == PDB_JFR_CPU
                             ? pdb_jfr_execution_measure(&reader->settings, &reader->stacks, event)
                             : rule->measure;
    if (id == PDB_JFR_COUNTER)
        note_counter(reader);
    if (id == PDB_JFR_ALLOCATION && pdb_map_get(&reader->backlog_events, event.cursor.at))
        id = PDB_JFR_BACKLOG;
    amount value = amount_of(reader, rule, id, event);
    pdb_jfr_value trace = pdb_jfr_get(event, "stackTrace"), thread = pdb_jfr_get(event, "sampledThread");
    pdb_stack_index stack = pdb_jfr_stack(&reader->stacks, trace);
    pdb_jfr_value class = rule->class ? pdb_jfr_get(event, rule->class) : (pdb_jfr_value){0};
    /* A stack is unknown for lost samples, and misleading for what a thread allocated before the recording. */
    bool lost = id == PDB_JFR_CPU_TIME && rule->count;
    if (lost || id == PDB_JFR_BACKLOG) {
        pdb_frame frame = {.name = pdb_recording_text(recording, lost ? "(lost samples)" : "(earlier allocations)")};
        stack = pdb_recording_call(recording, 0, pdb_recording_frame(recording, frame));
        class = (pdb_jfr_value){0};
        reader->lost_samples += lost ? (uint32_t)value.count : 0;
    }
    pdb_labels_index labels =
        pdb_jfr_labels(&reader->stacks, thread.type ? thread : pdb_jfr_get(event, "eventThread"), class);
    if (reader->contexts)
        labels = pdb_jfr_context_labels(reader->contexts, event, labels);
    pdb_profile *profile = pdb_recording_profile_at(recording, 0, 0, event_time(reader->chunk, event));
    measure_state *own = &reader->states[id];
    if (value.sum >= 0)
        pdb_recording_add(recording, profile, metric_for(recording, &own->sum_metric, id, measures[id].unit), stack,
                          labels, value.sum);
    pdb_recording_add(recording, profile, metric_for(recording, &own->count_metric, id, "count"), stack, labels,
                      value.count);
    own->events++;
    own->unweighted += value.sum < 0;
    reader->truncated += pdb_jfr_integer(pdb_jfr_get(trace, "truncated")) != 0;
}

/* Settings may come after the samples that they describe. */
static void read_settings(jfr_reader *reader) {
    pdb_jfr_value event;
    for (size_t position = 0; pdb_jfr_next_event(reader->chunk, &position, &event);)
        if (pdb_same(event.type->name, "jdk.ActiveSetting")) {
            const struct event_rule *subject =
                rule_for(pdb_jfr_type_with_id(reader->chunk, pdb_jfr_integer(pdb_jfr_get(event, "id"))));
            if (!subject || !pdb_same(subject->name, LOST_SAMPLES))
                pdb_jfr_read_setting(&reader->settings, &reader->stacks, event,
                                     subject ? subject->measure : PDB_JFR_MEASURES);
        } else if (reader->cpu_time_period < 0 && pdb_same(event.type->name, "jdk.CPUTimeSample")) {
            pdb_int128 period = event_weight(reader, rule_for(event.type), event);
            reader->cpu_time_period = pdb_fits_int64(period) ? (int64_t)period : -1;
        }
}

static void read_chunk(jfr_reader *reader, const char *bytes, pdb_jfr_header header) {
    pdb_pool *pool = pdb_pool_new(reader->reading->scratch);
    pdb_jfr_chunk *chunk = reader->chunk = pdb_jfr_open(pool, bytes, header);
    reader->stacks = pdb_jfr_stacks_new(reader->recording, chunk);
    if (!reader->chunk_times.count)
        reader->recording->start_clock = header.start_ns;
    PDB_PUSH(reader->reading->scratch, reader->chunk_times,
             (pdb_time_range){.first = header.start_ns, .last = header.start_ns + header.duration_ns});
    const struct event_rule **rule_by_type = PDB_NEW(pool, const struct event_rule *, chunk->types.count);
    PDB_EACH (type, chunk->types)
        rule_by_type[type - chunk->types.items] = rule_for(type);
    read_settings(reader);
    pdb_jfr_value event;
    reader->backlog_events = pdb_jfr_find_backlog(&reader->backlog, chunk);
    for (size_t position = 0; pdb_jfr_next_event(chunk, &position, &event);)
        if (rule_by_type[event.type - chunk->types.items])
            add_event(reader, rule_by_type[event.type - chunk->types.items], event);
    pdb_jfr_settings_end_chunk(&reader->settings, &reader->stacks);
    pdb_pool_free(pool);
}

static bool has_magic(pdb_slice bytes) {
    return bytes.size >= sizeof PDB_JFR_MAGIC && memcmp(bytes.data, PDB_JFR_MAGIC, sizeof PDB_JFR_MAGIC) == 0;
}

/* The next chunk's bytes, or NULL if its writer did not finish it. */
static const char *peek_chunk(pdb_input *input, pdb_jfr_header *header) {
    pdb_slice bytes = pdb_input_peek(input, PDB_JFR_HEADER_SIZE);
    if (bytes.size >= sizeof PDB_JFR_MAGIC && !has_magic(bytes))
        pdb_fail(PROFDB_BAD_INPUT, "byte %lld of the file does not start a chunk", (long long)pdb_input_offset(input));
    if (bytes.size < PDB_JFR_HEADER_SIZE)
        return NULL;
    *header = pdb_jfr_read_header(bytes.data);
    if (!header->metadata_at || !header->size)
        return NULL;
    if (header->size < PDB_JFR_HEADER_SIZE || header->size > MAX_CHUNK)
        pdb_fail(header->size > MAX_CHUNK ? PROFDB_LIMIT : PROFDB_BAD_INPUT,
                 "its header gives a size of %lld bytes, and a chunk takes from %d bytes to 1 GiB",
                 (long long)header->size, PDB_JFR_HEADER_SIZE);
    bytes = pdb_input_peek(input, (size_t)header->size);
    return bytes.size >= (size_t)header->size ? bytes.data : NULL;
}

static int compare_starts(const void *left, const void *right) {
    return PDB_ORDER(((const pdb_time_range *)left)->first, ((const pdb_time_range *)right)->first);
}

/* Chunks may overlap (two recorders at once) or leave gaps (joined files). Only covered time is recorded time. */
static void set_time_range(jfr_reader *reader) {
    pdb_recording *recording = reader->recording;
    PDB_SORT(reader->chunk_times, compare_starts);
    int64_t covered = 0, end = 0;
    PDB_EACH (each, reader->chunk_times)
        if (each->last > end) {
            covered += each->last - (each->first > end ? each->first : end);
            end = each->last;
        }
    if (!recording->slice_ns)
        recording->start_clock = reader->chunk_times.items[0].first;
    recording->duration_ns = recording->slice_ns ? end - recording->start_clock : covered;
}

/* An event that was switched on and never came is a zero. Without it, means and rates would skip the quiet times. */
static void add_zeros(jfr_reader *reader, pdb_jfr_measure id) {
    const pdb_jfr_settings *settings = &reader->settings;
    measure_state *own = &reader->states[id];
    /* The JDK's CPU time sampler can be switched on where it does not work, and must not hide the other's samples. */
    bool replaced = id + 1 < PDB_JFR_MEASURES && measures[id + 1].prefix && own[1].events;
    /* Live objects are written only when the profiler stops. */
    if (own->events || !settings->enabled[id] || replaced || id == PDB_JFR_LIVE)
        return;
    if (id == PDB_JFR_COUNTER)
        note_counter(reader);
    if (measures[id].sum && !settings->rate_limited[id] && !(id == PDB_JFR_CPU && pdb_jfr_outruns_timer(settings)))
        metric_for(reader->recording, &own->sum_metric, id, measures[id].unit);
    metric_for(reader->recording, &own->count_metric, id, "count");
}

static void name_metrics(jfr_reader *reader, pdb_jfr_measure id) {
    pdb_recording *recording = reader->recording;
    const struct measure *measure = &measures[id];
    const measure_state *own = &reader->states[id];
    const char *prefix = measure->prefix && own[-1].count_metric ? measure->prefix : "";
    char *count = id == PDB_JFR_COUNTER ? pdb_format(recording->pool, "%s_samples", reader->counter)
                                        : pdb_format(recording->pool, "%s%s", prefix, measure->count);
    pdb_replace_byte(count, ':', '_');
    recording->metrics.items[own->count_metric - 1].sample = count;
    if (!own->sum_metric)
        return;
    const char *sum = pdb_format(recording->pool, "%s%s", prefix, measure->sum);
    recording->metrics.items[own->sum_metric - 1].sample = sum;
    if (own->unweighted)
        pdb_recording_warn(recording, "unweighted_events",
                           "%s:%s leaves out %lld event%s with no valid weight or interval; %s:%s has all",
                           measure->type, sum, (long long)own->unweighted, pdb_plural(own->unweighted), measure->type,
                           count);
}

static void add_warnings(const jfr_reader *reader, int64_t events) {
    pdb_recording *recording = reader->recording;
    if (reader->truncated * 100 > events)
        pdb_recording_warn(recording, "truncated_stacks",
                           "%lld of %lld stacks were too deep for the recorder and lack their roots; raise "
                           "-XX:FlightRecorderOptions:stackdepth (async-profiler: `--jstackdepth`)",
                           (long long)reader->truncated, (long long)events);
    if (reader->lost_samples)
        pdb_recording_warn(recording, "lost_samples", "the JDK lost %lld CPU time sample%s, shown as (lost samples)",
                           (long long)reader->lost_samples, pdb_plural(reader->lost_samples));
    if (reader->states[PDB_JFR_CPU].unweighted && pdb_jfr_outruns_timer(&reader->settings))
        pdb_recording_warn(recording, "samples_only",
                           "the kernel's timer may not keep up with an interval under 10 ms, so the samples give no "
                           "CPU time; record with `-i 10ms`");
    for (pdb_jfr_measure id = 0; id < PDB_JFR_MEASURES; id++)
        if (reader->states[id].unweighted && reader->settings.rate_limited[id])
            pdb_recording_warn(recording, "samples_only",
                               "a rate limit drops an unknown number of its %s events, so only those kept are counted",
                               measures[id].type);
    if (reader->states[PDB_JFR_LIVE].events >= MAX_LIVE_OBJECTS)
        pdb_recording_warn(recording, "lost_samples",
                           "async-profiler follows only %d live objects, so live_space is too low; record with a "
                           "larger `--alloc` interval",
                           MAX_LIVE_OBJECTS);
}

static void finish(jfr_reader *reader) {
    pdb_recording *recording = reader->recording;
    for (pdb_jfr_measure id = 0; id < PDB_JFR_MEASURES; id++)
        add_zeros(reader, id);
    if (!recording->metrics.count)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no CPU, wall, allocation or lock events; record with settings=profile");
    int64_t events = 0;
    for (int id = PDB_JFR_MEASURES; id--;) {
        const measure_state *own = &reader->states[id];
        if (!own->count_metric)
            continue;
        name_metrics(reader, id);
        if (own->events || !events)
            recording->default_metric = (own->sum_metric ? own->sum_metric : own->count_metric) - 1;
        events += own->events;
    }
    if (!events)
        pdb_recording_warn(recording, "no_samples", "it holds no samples");
    set_time_range(reader);
    add_warnings(reader, events);
}

static void read_jfr(pdb_reading *reading) {
    jfr_reader reader = {.reading = reading,
                         .recording = reading->recording,
                         .backlog.known_threads.pool = reading->scratch,
                         .contexts = pdb_jfr_contexts_new(reading),
                         .cpu_time_period = -1};
    /* An agent that leaves the settings out of the file sends its sampling rate beside it. */
    if (reading->options->rate_hz > 0)
        reader.settings.period_ns = llround(PDB_SECOND / reading->options->rate_hz);
    reading->recording->clock_is_epoch = reading->recording->has_start_clock = true;
    reading->place = "chunk";
    do {
        reading->position++;
        pdb_jfr_header header;
        const char *bytes = peek_chunk(reading->input, &header);
        if (!bytes) {
            pdb_warn_of_incomplete_chunk(reading);
            break;
        }
        read_chunk(&reader, bytes, header);
        pdb_input_skip(reading->input, (size_t)header.size);
    } while (pdb_input_peek(reading->input, 1).size);
    reading->place = NULL;
    reader.settings.enabled[PDB_JFR_CPU] |= reader.settings.period_ns && !reader.settings.says_what_is_enabled;
    finish(&reader);
}

static pdb_certainty detect_jfr(const pdb_head *head) {
    return has_magic(head->bytes) ? PDB_CERTAIN : PDB_NO;
}

const pdb_reader pdb_reader_jfr = {
    .name = "jfr",
    .summary = "Java Flight Recorder, from the JDK or async-profiler",
    .streams = true,
    .detect = detect_jfr,
    .read = read_jfr,
};
