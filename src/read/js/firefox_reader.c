/* Firefox Profiler files: the Gecko format that the browser writes, and the processed one that the profiler's site
 * and samply save. Every thread is sampled whether it runs or not, so samples measure wall time, and CPU time comes
 * only from the threads' own clocks. */
#include "read/js/firefox_tables.h"
#include "read/timed_samples.h"

enum { NEWEST_KNOWN_VERSION = 75 };

static const char *const skipped_keys[] = {"markers",
                                           "counters",
                                           "profilerOverhead",
                                           "profilingLog",
                                           "jsAllocations",
                                           "nativeAllocations",
                                           "profileGatheringLog",
                                           "allocations",
                                           "pages",
                                           "markerSchema",
                                           "tracedValuesBuffer",
                                           "eventDelay",
                                           NULL};

typedef struct thread_profile {
    const pdb_json_value *json, *samples, *meta;
    pdb_firefox_tables tables;
    int64_t zero; /* when its process started, on the clock of the first process */
} thread_profile;

typedef struct document {
    pdb_reading *reading;
    const pdb_json_value *meta;
    PDB_ARRAY(const pdb_json_value *) processes;
    PDB_ARRAY(thread_profile) threads;
    const pdb_json_value *stacks_owner;
    pdb_indexes stacks;
} document;

/* Old versions hold libraries and child processes as JSON within strings. */
static const pdb_json_value *parsed(const document *file, const pdb_json_value *value) {
    if (value->kind != PDB_JSON_STRING || !value->size)
        return value;
    return pdb_json_keep(pdb_json_over(file->reading->scratch, pdb_json_text(value)), skipped_keys);
}

static int64_t milliseconds_in(const pdb_json_value *meta, const char *key) {
    return pdb_json_nanoseconds_or(pdb_json_get(meta, key), 6, key, 0);
}

static void gather_process(document *file, const pdb_json_value *process) {
    pdb_pool *scratch = file->reading->scratch;
    const pdb_json_value *shared = pdb_json_get(process, "shared"), *meta = pdb_json_get(process, "meta"),
                         *libs = parsed(file, pdb_json_get(process, "libs"));
    int64_t start = milliseconds_in(meta, "startTime"), first_start = milliseconds_in(file->meta, "startTime"),
            zero = start && first_start ? start - first_start : 0;
    PDB_JSON_EACH (child, pdb_json_get(process, "processes"))
        PDB_PUSH(scratch, file->processes, parsed(file, child));
    PDB_JSON_EACH (thread, pdb_json_get(process, "threads")) {
        if (thread->kind == PDB_JSON_STRING) {
            PDB_PUSH(scratch, file->processes, parsed(file, thread));
            continue;
        }
        const pdb_json_value *own_libs = pdb_json_get(thread, "libs");
        pdb_firefox_tables tables = {.reading = file->reading,
                                     .owner = pdb_json_given(pdb_json_get(thread, "stackTable")) ? thread : shared,
                                     .shared = shared,
                                     .libs = pdb_json_given(own_libs) ? own_libs : libs};
        const pdb_json_value *samples =
            pdb_json_required(pdb_json_get(thread, "samples"), PDB_JSON_OBJECT, "a thread's `samples`");
        PDB_PUSH(scratch, file->threads,
                 (thread_profile){thread, samples, pdb_json_given(meta) ? meta : file->meta, tables, zero});
    }
}

typedef struct sample_cursor {
    const thread_profile *thread;
    pdb_firefox_column stacks, times, gaps;
    size_t next;
    int64_t clock;
} sample_cursor;

static sample_cursor samples_of(const thread_profile *thread) {
    return (sample_cursor){thread, pdb_firefox_column_of(thread->samples, "stack"),
                           pdb_firefox_column_of(thread->samples, "time"),
                           pdb_firefox_column_of(thread->samples, "timeDeltas"), .clock = thread->zero};
}

static bool next_sample(sample_cursor *at, size_t *row) {
    if (at->next == pdb_json_count(at->stacks.values))
        return false;
    *row = at->next++;
    bool absolute = pdb_json_given(at->times.values);
    pdb_int128 clock =
        (pdb_int128)(absolute ? at->thread->zero : at->clock) +
        pdb_json_nanoseconds(pdb_firefox_cell(absolute ? at->times : at->gaps, *row), 6, "a sample's time");
    if (pdb_abs(clock) >= INT64_MAX / 2)
        pdb_fail(PROFDB_BAD_INPUT, "the time of sample %zu is out of range", at->next);
    at->clock = (int64_t)clock;
    return true;
}

static void cover_samples(document *file) {
    pdb_time_range range = {0};
    PDB_EACH (thread, file->threads) {
        file->reading->position = thread - file->threads.items + 1;
        int64_t interval = milliseconds_in(thread->meta, "interval");
        size_t row;
        for (sample_cursor at = samples_of(thread); next_sample(&at, &row);) {
            pdb_time_range_include(&range, at.clock);
            pdb_time_range_include(&range, at.clock + interval);
        }
    }
    pdb_recording *recording = file->reading->recording;
    pdb_set_time_range(recording, range);
    /* For Firefox, startTime is when its clock read 0; for samply, whose clock may count from boot, it is the start. */
    bool from_zero = pdb_json_given(pdb_json_get(file->meta, "toolkit")) ||
                     pdb_json_given(pdb_json_get(file->meta, "profilingStartTime")) ||
                     !pdb_json_given(pdb_json_get(file->meta, "preprocessedProfileVersion"));
    int64_t start = milliseconds_in(file->meta, "startTime");
    if (!recording->time_ns && pdb_time_is_plausible(start))
        recording->time_ns = start + (from_zero ? range.first : 0);
}

/* The metrics that a thread's samples count towards; PDB_NONE for those that it lacks. */
typedef struct thread_metrics {
    uint32_t weight, wall, cpu;
    int64_t interval;
    int cpu_shift;
    bool weighs_time;
} thread_metrics;

static thread_metrics metrics_of(pdb_recording *recording, const thread_profile *thread) {
    thread_metrics metrics = {
        .weight = PDB_NONE, .wall = PDB_NONE, .cpu = PDB_NONE, .interval = milliseconds_in(thread->meta, "interval")};
    pdb_slice type = pdb_json_get_text(thread->samples, "weightType");
    metrics.weighs_time = pdb_slice_is(type, "tracing-ms");
    if (pdb_slice_is(type, "bytes")) {
        metrics.weight = pdb_recording_metric(recording, "heap", "bytes", "bytes");
        return metrics;
    }
    if (type.size && !metrics.weighs_time && !pdb_slice_is(type, "samples"))
        pdb_fail(PROFDB_BAD_INPUT, "its weightType, '%.*s', is not samples, tracing-ms or bytes", PDB_SHOW(type));
    if (metrics.weighs_time || metrics.interval > 0)
        metrics.wall = pdb_recording_metric(recording, "wall", "wall", "nanoseconds");
    if (!metrics.weighs_time)
        metrics.weight = pdb_recording_metric(recording, "wall", "samples", "count");
    pdb_slice unit = pdb_json_get_text(pdb_json_get(thread->meta, "sampleUnits"), "threadCPUDelta");
    if (!unit.size || !pdb_json_count(pdb_firefox_column_of(thread->samples, "threadCPUDelta").values))
        return metrics;
    metrics.cpu_shift = pdb_slice_is(unit, "µs") || pdb_slice_is(unit, "μs") || pdb_slice_is(unit, "us") ? 3 : 0;
    if (metrics.cpu_shift || pdb_slice_is(unit, "ns"))
        metrics.cpu = pdb_recording_metric(recording, "cpu", "cpu", "nanoseconds");
    else if (pdb_slice_ends(unit, "cycles"))
        metrics.cpu = pdb_recording_metric(recording, "cpu", "cycles", "count");
    return metrics;
}

static pdb_stack_index stack_at(const document *file, const pdb_json_value *cell) {
    int64_t index = pdb_json_int_or(cell, "a sample's stack", -1);
    if (index >= (int64_t)file->stacks.count)
        pdb_fail(PROFDB_BAD_INPUT, "stack %lld is used, but there are only %zu", (long long)index, file->stacks.count);
    return index < 0 ? 0 : file->stacks.items[index];
}

static void add_weight(pdb_recording *recording, pdb_profile *profile, const thread_metrics *metrics,
                       pdb_sample_target target, const pdb_json_value *cell) {
    pdb_decimal weight =
        pdb_json_given(cell) ? pdb_json_decimal(cell, 0, "a sample's weight") : (pdb_decimal){.units = 1};
    if (metrics->weight != PDB_NONE)
        pdb_recording_add_decimal(recording, profile, metrics->weight, target.stack, target.labels, weight);
    pdb_int128 time = pdb_multiply(weight.units, metrics->weighs_time ? PDB_SECOND / 1000 : metrics->interval);
    if (metrics->wall != PDB_NONE)
        pdb_recording_add(recording, profile, metrics->wall, target.stack, target.labels,
                          pdb_divide_rounded(time, pdb_power_of_ten(weight.decimals)));
}

static void record_thread(document *file, const thread_profile *thread) {
    pdb_recording *recording = file->reading->recording;
    if (file->stacks_owner != thread->tables.owner)
        file->stacks = pdb_firefox_stacks(&thread->tables);
    file->stacks_owner = thread->tables.owner;
    const pdb_json_value *json = thread->json;
    pdb_sample_target target = {.labels =
                                    PDB_TEXT_LABELS(recording, {"thread", pdb_json_get_string(recording, json, "name")},
                                                    {"process", pdb_json_get_string(recording, json, "processName")},
                                                    {"pid", pdb_json_get_string(recording, json, "pid")},
                                                    {"tid", pdb_json_get_string(recording, json, "tid")})};
    const thread_metrics metrics = metrics_of(recording, thread);
    pdb_firefox_column weights = pdb_firefox_column_of(thread->samples, "weight"),
                       cpu_times = pdb_firefox_column_of(thread->samples, "threadCPUDelta");
    size_t row;
    for (sample_cursor at = samples_of(thread); next_sample(&at, &row);) {
        pdb_profile *profile = pdb_recording_profile_at(recording, 0, 0, at.clock);
        target.stack = stack_at(file, pdb_firefox_cell(at.stacks, row));
        add_weight(recording, profile, &metrics, target, pdb_firefox_cell(weights, row));
        /* The first sample's CPU time was spent before the recording, on unknown stacks. */
        int64_t spent = metrics.cpu != PDB_NONE && row ? pdb_json_nanoseconds_or(pdb_firefox_cell(cpu_times, row),
                                                                                 metrics.cpu_shift, "threadCPUDelta", 0)
                                                       : 0;
        if (spent > 0) {
            pdb_recording_add(recording, profile, metrics.cpu, target.stack, target.labels, spent);
            recording->default_metric = metrics.cpu;
        }
    }
}

static void read_firefox(pdb_reading *reading) {
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    const pdb_json_value *top = pdb_json_keep(json, skipped_keys);
    pdb_json_finish(json);
    if (!pdb_json_given(pdb_json_get(top, "threads")))
        top = pdb_json_get(top, "profile");
    reading->recording->symbol_advice = "open it with `samply load` or in the Firefox Profiler, and download it again";
    document file = {reading, pdb_json_get(top, "meta")};
    PDB_PUSH(reading->scratch, file.processes, top);
    for (size_t index = 0; index < file.processes.count; index++)
        gather_process(&file, file.processes.items[index]);
    if (!file.threads.count)
        pdb_fail(PROFDB_BAD_INPUT, "it has no threads");
    int64_t version = pdb_json_int_or(pdb_json_get(file.meta, "preprocessedProfileVersion"), "its version", 0);
    if (version > NEWEST_KNOWN_VERSION)
        pdb_recording_warn(reading->recording, "newer_format",
                           "its format version, %lld, is newer than %d, the last that profdb knows", (long long)version,
                           NEWEST_KNOWN_VERSION);
    reading->place = "thread";
    cover_samples(&file);
    PDB_EACH (thread, file.threads) {
        reading->position = thread - file.threads.items + 1;
        record_thread(&file, thread);
    }
}

/* The old DevTools put a long list of markers or allocations before the profile. */
const pdb_reader pdb_reader_firefox = {
    .name = "firefox",
    .summary = "Firefox Profiler and samply JSON, Gecko or processed",
    .text = true,
    .json_paths = ".meta.preprocessedProfileVersion .meta.stackwalk .libs[].breakpadId "
                  ".threads[].stackTable .threads[].frameTable .threads[].samples.schema "
                  ".shared.stringArray .profile.meta.stackwalk .profile.libs[].breakpadId "
                  ".profile.threads[].frameTable .allocations.sites",
    .read = read_firefox,
};
