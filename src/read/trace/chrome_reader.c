/* Chrome's trace event format: spans, embedded V8 CPU profiles, and the `samples` that Hermes writes. */
#include "read/js/v8_profile.h"
#include "read/trace/spans.h"

#include "base/clock.h"

typedef struct thread {
    pdb_string_index pid, tid, name; /* a process is a thread with PDB_NONE for its tid */
    pdb_string_index service;        /* this and `labels` are set once all events have been read */
    pdb_labels_index labels;
} thread;

typedef struct cpu_profile {
    pdb_v8_profile *v8;
    uint32_t thread;
    bool started;
} cpu_profile;

typedef struct stack_sample {
    int64_t clock, weight;
    uint32_t thread, node;
} stack_sample;

typedef struct document {
    pdb_reading *reading;
    pdb_recording *recording;
    pdb_json *json;
    pdb_chrome_spans spans;
    pdb_map thread_positions;
    PDB_ARRAY(thread) threads;
    pdb_interner tracks, profile_ids, frame_ids;
    pdb_buffer key;
    PDB_ARRAY(cpu_profile) profiles;
    pdb_call_nodes stack_frames;
    PDB_ARRAY(stack_sample) samples;
    pdb_time_extremes sample_times;
    pdb_time_range range;
    int64_t zero_time, start_time; /* from 1970: when the clock read 0, or when the recording began */
} document;

static uint32_t thread_at(document *file, pdb_string_index pid, pdb_string_index tid) {
    uint32_t index = pdb_map_index(&file->thread_positions, pdb_pair(pid, tid), file->threads.count);
    if (index == file->threads.count)
        PDB_PUSH(file->reading->scratch, file->threads, (thread){pid, tid});
    return index;
}

static uint32_t thread_of(document *file, const pdb_json_value *event) {
    pdb_string_index pid = pdb_json_get_string(file->recording, event, "pid");
    return thread_at(file, pid, pdb_json_get_string(file->recording, event, "tid"));
}

static uint32_t intern_texts(document *file, pdb_interner *interner, const pdb_slice *texts, size_t count) {
    pdb_buffer_set_size(&file->key, 0);
    for (size_t index = 0; index < count; index++)
        pdb_put(&file->key, texts[index].data, texts[index].size + 1);
    return pdb_intern(interner, file->key.data, file->key.size);
}

static uint32_t track_of(document *file, const pdb_json_value *event, bool asynchronous) {
    const pdb_json_value *id2 = pdb_json_get(event, "id2");
    pdb_slice pid = pdb_json_get_text(event, "pid"), global = pdb_json_get_text(id2, "global");
    if (!asynchronous)
        return intern_texts(file, &file->tracks, (pdb_slice[]){pid, pdb_json_get_text(event, "tid")}, 2);
    const pdb_slice texts[] = {global.size ? global : pid, pdb_json_get_text(id2, "local"),
                               pdb_json_get_text(event, "id"), pdb_json_get_text(event, "cat"),
                               pdb_json_get_text(event, "scope")};
    return intern_texts(file, &file->tracks, texts, PDB_COUNT(texts));
}

static int64_t clock_of(const pdb_json_value *event) {
    return pdb_json_nanoseconds(pdb_json_get(event, "ts"), 3, "`ts`");
}

/* clang ends its traces with a summary for each kind of event, which would count their time again. */
static bool is_clang_total(const pdb_json_value *event, const pdb_json_value *args) {
    return pdb_slice_starts(pdb_json_get_text(event, "name"), "Total ") && pdb_json_given(pdb_json_get(args, "avg ms"));
}

static void add_span_event(document *file, const pdb_json_value *event, char phase) {
    const pdb_json_value *args = pdb_json_get(event, "args"), *duration = pdb_json_get(event, "dur");
    if (is_clang_total(event, args))
        return;
    pdb_trace_span span = {.start = clock_of(event),
                           .name = pdb_json_get_string(file->recording, event, "name"),
                           .thread = thread_of(file, event),
                           .asynchronous = !strchr("XBE", phase)};
    span.track = track_of(file, event, span.asynchronous);
    for (size_t index = 0; index < pdb_json_count(args); index++)
        pdb_trace_attribute(file->spans.trace, &span.attributes, pdb_json_key(args, index), pdb_json_at(args, index));
    pdb_time_range_include(&file->range, span.start);
    if (phase != 'X') {
        pdb_chrome_add_boundary(&file->spans, span, strchr("BbS", phase));
        return;
    }
    duration = pdb_json_given(duration) ? duration : pdb_json_get(event, "tdur");
    /* An event that was under way when tracing stopped has no duration, or -1. */
    int64_t length = pdb_json_nanoseconds_or(duration, 3, "`dur`", -1);
    span.end = length < 0 ? INT64_MAX : span.start + length;
    pdb_time_range_include(&file->range, length < 0 ? span.start : span.end);
    pdb_chrome_complete(&file->spans, span);
}

static void add_name(document *file, const pdb_json_value *event, pdb_slice kind) {
    bool of_process = pdb_slice_is(kind, "process_name");
    if (!of_process && !pdb_slice_is(kind, "thread_name"))
        return;
    uint32_t index = of_process ? thread_at(file, pdb_json_get_string(file->recording, event, "pid"), PDB_NONE)
                                : thread_of(file, event);
    file->threads.items[index].name = pdb_json_get_string(file->recording, pdb_json_get(event, "args"), "name");
}

/* The chunks of a profile share its process and id, but come from the profiler's own thread. */
static cpu_profile *profile_of(document *file, const pdb_json_value *event, bool whole) {
    const pdb_slice texts[] = {
        pdb_json_get_text(event, "pid"), pdb_json_get_text(event, "id"),
        pdb_json_text(pdb_json_at(pdb_json_get(event, "id2"), 0)),
        pdb_slice_of(whole ? pdb_format(file->reading->scratch, "%zu", file->profiles.count) : "")};
    uint32_t index = intern_texts(file, &file->profile_ids, texts, PDB_COUNT(texts));
    if (index == file->profiles.count) {
        cpu_profile fresh = {pdb_v8_profile_new(file->reading), thread_of(file, event)};
        fresh.v8->start = clock_of(event);
        PDB_PUSH(file->reading->scratch, file->profiles, fresh);
    }
    return &file->profiles.items[index];
}

static void add_chunk(pdb_v8_profile *v8, const pdb_json_value *data, int64_t order) {
    const pdb_json_value *chunk = pdb_json_get(data, "cpuProfile"), *samples = pdb_json_get(chunk, "samples"),
                         *gaps = pdb_json_get(data, "timeDeltas"), *lines = pdb_json_get(data, "lines");
    gaps = pdb_json_given(gaps) ? gaps : pdb_json_get(chunk, "timeDeltas");
    PDB_JSON_EACH (node, pdb_json_get(chunk, "nodes"))
        pdb_v8_add_node(v8, node, pdb_json_int(pdb_json_get(node, "id"), "a node's id"));
    size_t count = pdb_json_count(samples);
    if (count != pdb_json_count(gaps))
        pdb_fail(PROFDB_BAD_INPUT, "it has %zu samples but %zu times for them", count, pdb_json_count(gaps));
    v8->timed = true;
    for (size_t index = 0; index < count; index++)
        pdb_v8_add_sample(v8, pdb_json_int(pdb_json_at(samples, index), "a sample"),
                          pdb_json_nanoseconds(pdb_json_at(gaps, index), 3, "a sample's time"), order,
                          pdb_json_int_or(pdb_json_at(lines, index), "a sample's line", 0));
}

static void add_profile_event(document *file, const pdb_json_value *event, pdb_slice name) {
    bool whole = pdb_slice_is(name, "CpuProfile");
    const pdb_json_value *data = pdb_json_get(pdb_json_get(event, "args"), "data");
    cpu_profile *profile = profile_of(file, event, whole);
    const pdb_json_value *start = pdb_json_get(whole ? pdb_json_get(data, "cpuProfile") : data, "startTime");
    if (!pdb_slice_is(name, "ProfileChunk")) {
        if (profile->started)
            pdb_fail(PROFDB_BAD_INPUT, "a second CPU profile starts with the same process and id");
        profile->started = true;
        profile->thread = thread_of(file, event);
        profile->v8->start = pdb_json_given(start) ? pdb_json_nanoseconds(start, 3, "startTime") : clock_of(event);
    }
    add_chunk(profile->v8, data, clock_of(event));
}

static void add_event(document *file, const pdb_json_value *event) {
    pdb_slice phase = pdb_json_get_text(pdb_json_optional(event, PDB_JSON_OBJECT, "it"), "ph"),
              name = pdb_json_get_text(event, "name");
    if (phase.size != 1 || !phase.data[0])
        return;
    if (strchr("XBEbeSF", phase.data[0]))
        add_span_event(file, event, phase.data[0]);
    else if (phase.data[0] == 'M')
        add_name(file, event, name);
    else if (phase.data[0] == 'P' ? pdb_slice_is(name, "Profile") || pdb_slice_is(name, "ProfileChunk")
                                  : pdb_slice_is(name, "CpuProfile"))
        add_profile_event(file, event, name);
}

static int64_t frame_id(document *file, pdb_slice text) {
    int64_t id;
    return pdb_parse_int(text, &id) && id >= 0 ? id : -1 - (int64_t)pdb_intern(&file->frame_ids, text.data, text.size);
}

static void add_stack_sample(document *file, const pdb_json_value *sample) {
    stack_sample fresh = {clock_of(sample), pdb_json_int_or(pdb_json_get(sample, "weight"), "its weight", 1),
                          thread_of(file, sample),
                          pdb_call_node_with_id(&file->stack_frames, frame_id(file, pdb_json_get_text(sample, "sf")))};
    pdb_time_extremes_include(&file->sample_times, fresh.clock);
    PDB_PUSH(file->reading->scratch, file->samples, fresh);
}

static void read_stack_frames(document *file) {
    pdb_call_nodes *tree = &file->stack_frames;
    pdb_json_enter(file->json, PDB_JSON_OBJECT, "stackFrames");
    for (pdb_slice key; pdb_json_member(file->json, &key);) {
        int64_t id = frame_id(file, key);
        const pdb_json_value *entry = pdb_json_read(file->json);
        pdb_frame frame = {.name = pdb_json_get_string(file->recording, entry, "name")};
        uint32_t node = pdb_call_node_define(tree, id, pdb_recording_frame(file->recording, frame));
        pdb_slice parent = pdb_json_get_text(entry, "parent");
        if (parent.size)
            pdb_call_node_link(tree, pdb_call_node_with_id(tree, frame_id(file, parent)), node);
    }
}

/* The outermost array may be left open, since a program that traces itself can die before closing it. */
static void read_list(document *file, const char *item, bool outermost,
                      void (*add)(document *, const pdb_json_value *)) {
    pdb_json_enter(file->json, PDB_JSON_ARRAY, pdb_format(file->reading->scratch, "the list of %ss", item));
    file->reading->place = item;
    for (file->reading->position = 1; outermost ? pdb_json_element_or_end(file->json) : pdb_json_element(file->json);
         file->reading->position++)
        add(file, pdb_json_read(file->json));
    file->reading->place = NULL;
}

/* Only the start time is read, since the metadata may hold whole source maps. */
static void read_metadata(document *file) {
    pdb_json_enter(file->json, PDB_JSON_OBJECT, "metadata");
    for (pdb_slice key; pdb_json_member(file->json, &key);)
        if (pdb_slice_is(key, "startTime"))
            pdb_parse_date(pdb_json_text(pdb_json_read(file->json)), &file->start_time);
}

static void read_object(document *file) {
    pdb_json *json = file->json;
    pdb_json_enter(json, PDB_JSON_OBJECT, "the document");
    for (pdb_slice key; pdb_json_member(json, &key);)
        if (pdb_slice_is(key, "traceEvents"))
            read_list(file, "event", false, add_event);
        else if (pdb_slice_is(key, "samples"))
            read_list(file, "sample", false, add_stack_sample);
        else if (pdb_slice_is(key, "stackFrames"))
            read_stack_frames(file);
        else if (pdb_slice_is(key, "beginningOfTime"))
            file->zero_time = pdb_json_nanoseconds(pdb_json_read(json), 3, "beginningOfTime");
        else if (pdb_slice_is(key, "baseTimeNanoseconds"))
            file->zero_time = pdb_json_nanoseconds(pdb_json_read(json), 0, "baseTimeNanoseconds");
        else if (pdb_slice_is(key, "metadata") && pdb_json_peek(json) == PDB_JSON_OBJECT)
            read_metadata(file);
}

static void label_threads(document *file) {
    PDB_EACH (each, file->threads) {
        if (each->tid == PDB_NONE)
            continue;
        uint32_t process = pdb_map_get(&file->thread_positions, pdb_pair(each->pid, PDB_NONE));
        each->service = process ? file->threads.items[process - 1].name : 0;
        each->labels = PDB_TEXT_LABELS(file->recording, {"thread", each->name}, {"process", each->service},
                                       {"pid", each->pid}, {"tid", each->tid});
    }
}

static void record_stack_samples(document *file) {
    pdb_recording *recording = file->recording;
    recording->default_metric = pdb_recording_metric(recording, "wall", "samples", "count");
    PDB_EACH (sample, file->samples) {
        const thread *on = &file->threads.items[sample->thread];
        pdb_recording_add(recording, pdb_recording_profile_at(recording, on->service, 0, sample->clock),
                          recording->default_metric, pdb_call_node_stack(&file->stack_frames, recording, sample->node),
                          on->labels, sample->weight);
    }
}

/* A trace whose buffer overflowed has lost chunks, and the nodes that they defined. */
static void define_lost_nodes(document *file, pdb_call_nodes *tree) {
    int64_t lost = 0;
    PDB_EACH (node, tree->nodes)
        if (node->state == PDB_NODE_REFERENCED) {
            pdb_frame frame = {.name = pdb_recording_text(file->recording, "(lost frames)")};
            pdb_call_node_define(tree, node->id, pdb_recording_frame(file->recording, frame));
            lost++;
        }
    pdb_trace_warn(file->spans.trace, "lost_frames", lost, "node",
                   "of a CPU profile missing from the trace: shown as (lost frames)");
}

static void record_profiles(document *file) {
    PDB_EACH (profile, file->profiles) {
        profile->v8->service = file->threads.items[profile->thread].service;
        profile->v8->labels = file->threads.items[profile->thread].labels;
        define_lost_nodes(file, &profile->v8->tree);
        if (profile->v8->samples.count)
            file->recording->default_metric = pdb_v8_record(profile->v8);
    }
}

static void record_spans(document *file) {
    pdb_chrome_nest(&file->spans, file->range.last);
    PDB_EACH (span, file->spans.trace->spans) {
        const thread *on = &file->threads.items[span->thread];
        span->service = on->service;
        span->labels = on->labels;
    }
    pdb_trace_record(file->spans.trace);
}

static void record_all(document *file) {
    pdb_recording *recording = file->recording;
    label_threads(file);
    PDB_EACH (profile, file->profiles)
        pdb_v8_resolve_times(profile->v8, &file->range);
    pdb_time_range sampled = pdb_range_without_outliers(&file->sample_times);
    PDB_EACH (sample, file->samples)
        pdb_time_range_include(&file->range, sample->clock = pdb_clamp_time(sample->clock, sampled));
    pdb_set_time_range(recording, file->range);
    if (!recording->time_ns)
        recording->time_ns = file->zero_time ? file->zero_time + file->range.first : file->start_time;
    if (file->samples.count)
        record_stack_samples(file);
    record_profiles(file);
    if (file->spans.trace->spans.count)
        record_spans(file);
    if (!recording->metrics.count)
        pdb_fail(PROFDB_BAD_INPUT, "it is a Chrome trace with no spans (phases X, B and E, or b and e) and no samples");
}

static void read_chrome(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    document file = {.reading = reading,
                     .recording = reading->recording,
                     .json = pdb_json_new(pool, reading->input),
                     .spans.trace = pdb_trace_new(reading),
                     .thread_positions.pool = pool,
                     .tracks.pool = pool,
                     .profile_ids.pool = pool,
                     .frame_ids.pool = pool,
                     .key = pdb_buffer_new(pool),
                     .stack_frames.positions.pool = pool};
    if (pdb_json_peek(file.json) == PDB_JSON_ARRAY)
        read_list(&file, "event", true, add_event);
    else
        read_object(&file);
    pdb_json_finish(file.json);
    record_all(&file);
}

/* An array of other records may have a field `ph` by chance, so that needs `ts` or `pid` beside it. */
const pdb_reader pdb_reader_chrome = {
    .name = "chrome",
    .summary = "Chrome trace events, from DevTools, clang -ftime-trace and others",
    .text = true,
    .json_paths = ".traceEvents .metadata.dataOrigin .metadata.enhancedTraceVersion [].ph&[].ts [].ph&[].pid",
    .read = read_chrome,
};
