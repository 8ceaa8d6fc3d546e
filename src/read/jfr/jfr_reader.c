/* Java Flight Recorder files, from the JDK and from async-profiler: which events count towards which metric.
 * One chunk is in memory at a time. docs/formats/jfr.md lists the metrics. */
#include "base/clock.h"
#include "base/units.h"
#include "read/jfr/backlog.h"
#include "read/jfr/stacks.h"
#include "read/reader.h"

#define BACKLOG_FRAME "(earlier allocations)"
#define MAX_CHUNK (INT64_C(1) << 30)
/* What async-profiler uses when its `interval` setting is 0. */
#define DEFAULT_CPU_INTERVAL (PDB_SECOND / 100)
#define DEFAULT_WALL_INTERVAL (PDB_SECOND / 20)

/* In order of preference for the default metric. */
typedef enum measure_id {
    CPU_TIME,
    CPU,
    WALL,
    COUNTER,
    ALLOCATION,
    TLAB,
    LIVE,
    MALLOC,
    LOCK,
    PARK,
    NATIVE_LOCK,
    NATIVE,
    MEASURES
} measure_id;

/* Each measure gives two metrics, a sum and a count. Two measures that estimate the same thing are never added: where a
 * file has both, the second puts `prefix` before its names. */
static const struct measure {
    const char *type, *sum, *unit, *count;
    const char *prefix;
} measures[MEASURES] = {
    [CPU_TIME] = {"cpu", "cpu", "nanoseconds", "samples"},
    [CPU] = {"cpu", "cpu", "nanoseconds", "samples", .prefix = "execution_"},
    [WALL] = {"wall", "wall", "nanoseconds", "samples"},
    [COUNTER] = {"perf"},
    [ALLOCATION] = {"heap", "alloc_space", "bytes", "alloc_samples"},
    [TLAB] = {"heap", "alloc_space", "bytes", "alloc_samples", .prefix = "tlab_"},
    [LIVE] = {"heap", "live_space", "bytes", "live_samples"},
    [MALLOC] = {"heap", "malloc_space", "bytes", "malloc_samples"},
    [LOCK] = {"lock", "delay", "nanoseconds", "contentions"},
    [PARK] = {"block", "delay", "nanoseconds", "contentions"},
    [NATIVE_LOCK] = {"lock", "native_delay", "nanoseconds", "native_contentions"},
    [NATIVE] = {"native", .count = "native_samples"},
};

static const struct event_rule {
    const char *name;
    measure_id measure;
    const char *weight, *count, *class; /* fields; with no weight, samples weigh their interval */
} rules[] = {
    {"jdk.ExecutionSample", CPU},
    {"jdk.CPUTimeSample", CPU_TIME, "samplingPeriod"},
    {"jdk.NativeMethodSample", NATIVE},
    {"profiler.WallClockSample", WALL, .count = "samples"},
    {"profiler.WallClockSleeping", WALL, .count = "samplesCount"},
    {"jdk.ObjectAllocationSample", ALLOCATION, "weight", .class = "objectClass"},
    {"jdk.ObjectAllocationInNewTLAB", TLAB, "tlabSize", .class = "objectClass"},
    {"jdk.ObjectAllocationOutsideTLAB", TLAB, "allocationSize", .class = "objectClass"},
    {"profiler.LiveObject", LIVE, "allocationSize", .class = "objectClass"},
    {"profiler.Malloc", MALLOC, "size"},
    {"jdk.JavaMonitorEnter", LOCK, "duration", .class = "monitorClass"},
    {"jdk.ThreadPark", PARK, "duration", .class = "parkedClass"},
    {"profiler.NativeLock", NATIVE_LOCK, "duration"},
};

/* The recorder's settings, which hold until a later chunk states others. */
typedef struct settings {
    int64_t period_ns;         /* the JDK's, between execution samples */
    const char *event;         /* async-profiler's from here on */
    int64_t interval, wall_ns; /* 0 is its default */
    bool has_interval, adds_wall;
} settings;

typedef struct measure_state {
    int64_t events, unweighted;
    uint32_t sum_metric, count_metric; /* from 1 */
} measure_state;

typedef struct jfr_reader {
    pdb_reading *reading;
    pdb_recording *recording;
    settings settings;
    measure_state states[MEASURES];
    const char *counter;
    PDB_ARRAY(pdb_time_range) chunk_times;
    int64_t truncated, lost_samples;
    pdb_jfr_backlog backlog;
    pdb_map backlog_events; /* of the chunk */
    bool has_backlog;
    bool period_changed;
    pdb_jfr_chunk *chunk;
    pdb_jfr_stacks stacks;
} jfr_reader;

/* `20 ms`; 0 for anything else. */
static int64_t parse_period(const char *text) {
    size_t digits = strspn(text, "0123456789");
    pdb_unit unit = pdb_unit_from(text + digits + strspn(text + digits, " "));
    int64_t number;
    if (!pdb_parse_int((pdb_slice){text, digits}, &number) || !pdb_same(unit.name, "nanoseconds") ||
        __builtin_mul_overflow(number, unit.factor, &number))
        return 0;
    return number;
}

static void read_setting(jfr_reader *reader, pdb_jfr_value event, int64_t *period_in_chunk) {
    enum { PERIOD, EVENT, INTERVAL, WALL_INTERVAL };
    static const char *const names[] = {"period", "event", "interval", "wall", NULL};
    settings *known = &reader->settings;
    int name = pdb_index_of(pdb_jfr_text(&reader->stacks, pdb_jfr_get(event, "name")), names);
    if (name < 0)
        return;
    const pdb_jfr_type *subject = pdb_jfr_type_with_id(reader->chunk, pdb_jfr_integer(pdb_jfr_get(event, "id")));
    bool about_samples = subject && pdb_same(subject->name, "jdk.ExecutionSample");
    const char *value = pdb_jfr_text(&reader->stacks, pdb_jfr_get(event, "value"));
    if (name == EVENT && reader->stacks.from_async_profiler && *value) {
        known->event = pdb_recording_string_at(reader->recording, pdb_recording_text(reader->recording, value));
    } else if (name == PERIOD && about_samples && parse_period(value)) {
        known->period_ns = parse_period(value);
        reader->period_changed |= *period_in_chunk && *period_in_chunk != known->period_ns;
        *period_in_chunk = known->period_ns;
    } else if (name == INTERVAL && about_samples) {
        known->has_interval = pdb_parse_int(pdb_slice_of(value), &known->interval) && known->interval >= 0;
    } else if (name == WALL_INTERVAL && about_samples) {
        known->adds_wall = pdb_parse_int(pdb_slice_of(value), &known->wall_ns) && known->wall_ns >= 0;
    }
}

/* async-profiler writes every kind of sample as an execution sample; only its settings tell what they measure. */
static measure_id execution_measure(jfr_reader *reader, pdb_jfr_value event) {
    static const char *const cpu_events[] = {"cpu", "itimer", "ctimer", "cpu-clock", "task-clock", NULL};
    const settings *known = &reader->settings;
    if (!reader->stacks.from_async_profiler)
        return CPU;
    if (known->event && pdb_same(known->event, "wall"))
        return WALL;
    if (known->adds_wall && !pdb_same(pdb_jfr_text(&reader->stacks, pdb_jfr_get(event, "state")), "STATE_DEFAULT"))
        return WALL;
    if (!known->event || pdb_index_of(known->event, cpu_events) >= 0)
        return CPU;
    if (reader->counter && !pdb_same(reader->counter, known->event))
        pdb_fail(PROFDB_BAD_INPUT, "it samples both '%.80s' and '%.80s'; split it with `jfr disassemble`",
                 reader->counter, known->event);
    reader->counter = known->event;
    return COUNTER;
}

/* The time that one sample stands for; -1 if the file does not say. */
static int64_t sample_interval(const jfr_reader *reader, measure_id measure) {
    const settings *known = &reader->settings;
    if (!reader->stacks.from_async_profiler)
        return measure == CPU && known->period_ns ? known->period_ns : -1;
    if (measure == WALL && known->adds_wall && known->wall_ns)
        return known->wall_ns;
    if (measure == WALL && known->adds_wall && !(known->event && pdb_same(known->event, "wall")))
        return DEFAULT_WALL_INTERVAL;
    if (!known->has_interval || (measure != CPU && measure != WALL))
        return -1;
    return known->interval ? known->interval : measure == WALL ? DEFAULT_WALL_INTERVAL : DEFAULT_CPU_INTERVAL;
}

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
static uint32_t metric_for(pdb_recording *recording, uint32_t *known, measure_id id, const char *unit) {
    if (!*known) {
        const char *placeholder = pdb_format(recording->pool, "%zu", recording->metrics.count);
        *known = 1 + pdb_recording_metric(recording, measures[id].type, placeholder, unit);
        recording->metrics.items[*known - 1].temporality = id == LIVE ? PDB_GAUGE : PDB_DELTA;
    }
    return *known - 1;
}

static pdb_stack_index backlog_stack(jfr_reader *reader) {
    pdb_recording *recording = reader->recording;
    reader->has_backlog = true;
    pdb_frame frame = {.name = pdb_recording_text(recording, BACKLOG_FRAME)};
    return pdb_recording_call(recording, 0, pdb_recording_frame(recording, frame));
}

static void add_event(jfr_reader *reader, const struct event_rule *rule, pdb_jfr_value event) {
    pdb_recording *recording = reader->recording;
    measure_id id = rule->measure == CPU ? execution_measure(reader, event) : rule->measure;
    int64_t count = rule->count ? pdb_jfr_integer(pdb_jfr_get(event, rule->count)) : 1;
    if (count < 0)
        pdb_jfr_fail(&event.cursor, "an event stands for a negative number of samples");
    pdb_int128 weight = rule->weight ? event_weight(reader, rule, event) : sample_interval(reader, id);
    pdb_jfr_value trace = pdb_jfr_get(event, "stackTrace"), thread = pdb_jfr_get(event, "sampledThread");
    bool backlog = pdb_map_get(&reader->backlog_events, event.cursor.at);
    pdb_stack_index stack = backlog ? backlog_stack(reader) : pdb_jfr_stack(&reader->stacks, trace);
    pdb_jfr_value class = rule->class && !backlog ? pdb_jfr_get(event, rule->class) : (pdb_jfr_value){0};
    pdb_labels_index labels =
        pdb_jfr_labels(&reader->stacks, thread.type ? thread : pdb_jfr_get(event, "eventThread"), class);
    pdb_profile *profile = pdb_recording_profile_at(recording, 0, 0, event_time(reader->chunk, event));
    measure_state *own = &reader->states[id];
    if (weight >= 0)
        pdb_recording_add(recording, profile, metric_for(recording, &own->sum_metric, id, measures[id].unit), stack,
                          labels, pdb_multiply(weight, count));
    pdb_recording_add(recording, profile, metric_for(recording, &own->count_metric, id, "count"), stack, labels, count);
    own->events++;
    own->unweighted += weight < 0;
    reader->truncated += pdb_jfr_integer(pdb_jfr_get(trace, "truncated")) != 0;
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
        for (size_t index = 0; index < PDB_COUNT(rules); index++)
            if (pdb_same(type->name, rules[index].name))
                rule_by_type[type - chunk->types.items] = &rules[index];
    /* Settings may come after the samples that they describe. */
    pdb_jfr_value event;
    int64_t period_in_chunk = 0;
    for (size_t position = 0; pdb_jfr_next_event(chunk, &position, &event);)
        if (pdb_same(event.type->name, "jdk.ActiveSetting"))
            read_setting(reader, event, &period_in_chunk);
        else if (pdb_same(event.type->name, "jdk.CPUTimeSamplesLost"))
            reader->lost_samples += (uint32_t)pdb_jfr_integer(pdb_jfr_get(event, "lostSamples"));
    reader->backlog_events = pdb_jfr_find_backlog(&reader->backlog, chunk);
    for (size_t position = 0; pdb_jfr_next_event(chunk, &position, &event);)
        if (rule_by_type[event.type - chunk->types.items])
            add_event(reader, rule_by_type[event.type - chunk->types.items], event);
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

static int compare_starts(const void *left, const void *right, void *context) {
    (void)context;
    return PDB_ORDER(((const pdb_time_range *)left)->first, ((const pdb_time_range *)right)->first);
}

/* Chunks may overlap (two recorders at once) or leave gaps (joined files). Only covered time is recorded time. */
static void set_time_range(jfr_reader *reader) {
    pdb_recording *recording = reader->recording;
    pdb_sort(reader->chunk_times.items, reader->chunk_times.count, sizeof(pdb_time_range), compare_starts, NULL);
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

static void name_metrics(jfr_reader *reader, measure_id id) {
    pdb_recording *recording = reader->recording;
    const struct measure *measure = &measures[id];
    const measure_state *own = &reader->states[id];
    const char *prefix = measure->prefix && own[-1].events ? measure->prefix : "";
    char *count = id == COUNTER ? pdb_format(recording->pool, "%s_samples", reader->counter)
                                : pdb_format(recording->pool, "%s%s", prefix, measure->count);
    for (char *colon; (colon = strchr(count, ':'));)
        *colon = '_';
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
    if (reader->period_changed && reader->states[CPU].events)
        pdb_recording_warn(recording, "period_changed",
                           "the sampling period changed within a chunk, whose CPU time is by the last one");
    if (reader->lost_samples)
        pdb_recording_warn(recording, "lost_samples", "the JDK lost %lld CPU time sample%s, so the CPU time is too low",
                           (long long)reader->lost_samples, pdb_plural(reader->lost_samples));
    if (reader->has_backlog)
        pdb_recording_warn(recording, "allocation_backlog",
                           "a thread's first allocation sample also weighs what it allocated before the "
                           "recording; such samples show as " BACKLOG_FRAME ", which a query's `--ignore` leaves out");
}

static void finish(jfr_reader *reader) {
    pdb_recording *recording = reader->recording;
    int64_t events = 0;
    for (int id = MEASURES; id--;) {
        const measure_state *own = &reader->states[id];
        if (!own->events)
            continue;
        events += own->events;
        name_metrics(reader, id);
        recording->default_metric = (own->sum_metric ? own->sum_metric : own->count_metric) - 1;
    }
    /* An idle JVM is recorded time too. */
    if (!events && (reader->settings.period_ns || reader->settings.has_interval)) {
        pdb_recording_metric(recording, measures[CPU].type, measures[CPU].sum, measures[CPU].unit);
        pdb_recording_warn(recording, "no_samples", "it holds no samples");
    } else if (!events) {
        pdb_fail(PROFDB_BAD_INPUT, "it holds no CPU, wall, allocation or lock events; record with settings=profile");
    }
    set_time_range(reader);
    add_warnings(reader, events);
}

static void read_jfr(pdb_reading *reading) {
    jfr_reader reader = {
        .reading = reading, .recording = reading->recording, .backlog.known_threads.pool = reading->scratch};
    reading->recording->clock_is_epoch = reading->recording->has_start_clock = true;
    reading->place = "chunk";
    do {
        reading->position++;
        pdb_jfr_header header;
        const char *bytes = peek_chunk(reading->input, &header);
        if (!bytes && (reading->position == 1 || reading->options->strict))
            pdb_fail(PROFDB_BAD_INPUT, "it is incomplete: the file was cut short, or is still being written");
        if (!bytes) {
            pdb_recording_warn(reading->recording, "incomplete_chunk",
                               "chunk %lld is incomplete and was left out (--strict refuses such files)",
                               (long long)reading->position);
            break;
        }
        read_chunk(&reader, bytes, header);
        pdb_input_skip(reading->input, (size_t)header.size);
    } while (pdb_input_peek(reading->input, 1).size);
    reading->place = NULL;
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
