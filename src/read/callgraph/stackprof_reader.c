/* The JSON of Ruby's stackprof. With `raw: true` it has stacks, and otherwise only pairs of caller and callee. */
#include "read/callgraph/graph.h"
#include "read/counter.h"
#include "read/json/cursor.h"

typedef struct document {
    pdb_reading *reading;
    pdb_json *json;
    const pdb_json_value *frames, *mode;
    int64_t interval, samples;
    pdb_ids raw, lines; /* for each run of samples: the depth, that many frames or lines from the root, and the count */
    pdb_ids gaps;       /* microseconds before each sample */

    pdb_call_graph graph;
    pdb_map functions; /* by the frame's id, plus 1 */
    pdb_counter counter;
    int64_t scale;
} document;

static void read_numbers(document *file, pdb_ids *numbers, const char *what) {
    for (pdb_json_enter(file->json, PDB_JSON_ARRAY, what); pdb_json_element(file->json);) {
        int64_t number = pdb_json_int(pdb_json_read(file->json), what);
        PDB_PUSH(file->reading->scratch, *numbers, number);
    }
}

static void read_document(document *file) {
    pdb_json *json = file->json;
    pdb_json_enter(json, PDB_JSON_OBJECT, "the document");
    for (pdb_slice key; pdb_json_member(json, &key);)
        if (pdb_slice_is(key, "frames"))
            file->frames = pdb_json_keep(json, NULL);
        else if (pdb_slice_is(key, "mode"))
            file->mode = pdb_json_keep(json, NULL);
        else if (pdb_slice_is(key, "interval"))
            file->interval = pdb_json_natural(pdb_json_read(json), "interval");
        else if (pdb_slice_is(key, "samples"))
            file->samples = pdb_json_natural(pdb_json_read(json), "samples");
        else if (pdb_slice_is(key, "raw"))
            read_numbers(file, &file->raw, "raw");
        else if (pdb_slice_is(key, "raw_lines"))
            read_numbers(file, &file->lines, "raw_lines");
        else if (pdb_slice_is(key, "raw_timestamp_deltas"))
            read_numbers(file, &file->gaps, "raw_timestamp_deltas");
    pdb_json_finish(json);
    pdb_json_required(file->frames, PDB_JSON_OBJECT, "frames");
}

static int64_t number_in_key(const pdb_json_value *object, size_t index) {
    int64_t number;
    if (!pdb_parse_int(pdb_json_key(object, index), &number))
        pdb_fail(PROFDB_BAD_INPUT, "'%.*s' is no frame's id or line", PDB_SHOW(pdb_json_key(object, index)));
    return number;
}

static void read_functions(document *file) {
    pdb_recording *recording = file->reading->recording;
    for (uint32_t at = 0; at < pdb_json_count(file->frames); at++) {
        const pdb_json_value *about = pdb_json_required(pdb_json_at(file->frames, at), PDB_JSON_OBJECT, "a frame");
        pdb_slice path = pdb_json_get_text(about, "file");
        pdb_frame frame = {.name = pdb_json_get_string(recording, about, "name"),
                           .file = pdb_slice_is(path, "<cfunc>") ? 0 : pdb_recording_string(recording, path),
                           .start_line = pdb_json_natural(pdb_json_get(about, "line"), "a frame's line")};
        frame.flags = frame.file ? PDB_FRAME_UNQUALIFIED : 0;
        if (pdb_map_add(&file->functions, (uint64_t)number_in_key(file->frames, at), at + 1) != at + 1)
            pdb_fail(PROFDB_BAD_INPUT, "two frames have the id %s", pdb_json_key(file->frames, at).data);
        PDB_PUSH(file->graph.pool, file->graph.functions, (pdb_graph_function){.frame = frame});
    }
}

static uint32_t function_with_id(const document *file, int64_t id) {
    uint32_t found = pdb_map_get(&file->functions, (uint64_t)id);
    if (!found)
        pdb_fail(PROFDB_BAD_INPUT, "frame %lld is used but never defined", (long long)id);
    return found - 1;
}

/* Samples are not multiplied by the interval: the kernel's CPU timer often ticks more slowly than was asked. */
static void add_metrics(document *file) {
    pdb_slice mode = pdb_json_text(file->mode);
    static const char *const modes[] = {"cpu", "wall", "object", "custom", NULL};
    if (pdb_index_of(mode.data, modes) < 0)
        pdb_fail_unknown(file->reading->scratch, PROFDB_BAD_INPUT, "mode", mode.data, modes);
    pdb_count_meaning stated = {.type = pdb_slice_is(mode, "cpu")    ? "cpu"
                                        : pdb_slice_is(mode, "wall") ? "wall"
                                                                     : "other"};
    if (pdb_slice_is(mode, "object"))
        stated = (pdb_count_meaning){"heap", "alloc_objects", "count"};
    file->scale = stated.unit && file->interval ? file->interval : 1;
    file->counter = pdb_counter_new(file->reading, stated);
}

/* The header may count a few samples more, which were still pending when the profiler stopped. */
static bool has_gap_for_each_sample(const document *file) {
    pdb_int128 samples = 0;
    for (size_t at = 0; at < file->raw.count && (uint64_t)file->raw.items[at] < file->raw.count - at - 1; at++) {
        at += (size_t)file->raw.items[at] + 1;
        samples += file->raw.items[at];
    }
    return samples == (pdb_int128)file->gaps.count;
}

static void add_stacks(document *file) {
    pdb_recording *recording = file->reading->recording;
    bool has_gaps = has_gap_for_each_sample(file);
    bool timed = has_gaps && pdb_slice_is(pdb_json_text(file->mode), "wall") && !file->counter.period_ns &&
                 !file->reading->options->sample_type && !file->reading->options->unit;
    if (timed)
        recording->default_metric = pdb_recording_metric(recording, "wall", "wall", "us");
    pdb_int128 seen = 0, elapsed = 0;
    for (size_t at = 0; at < file->raw.count;) {
        int64_t depth = file->raw.items[at++];
        if (depth < 0 || (size_t)depth >= file->raw.count - at)
            pdb_fail(PROFDB_BAD_INPUT, "raw ends within a stack");
        pdb_stack_index stack = 0;
        for (; depth--; at++) {
            int64_t line =
                file->lines.count == file->raw.count && file->lines.items[at] > 0 ? file->lines.items[at] : 0;
            uint32_t function = function_with_id(file, file->raw.items[at]);
            stack = pdb_recording_call(recording, stack, pdb_graph_frame(&file->graph, function, line));
        }
        int64_t count = file->raw.items[at++];
        if (count < 0)
            pdb_fail(PROFDB_BAD_INPUT, "a count in raw is negative");
        pdb_counter_add(&file->counter, stack, 0, (pdb_decimal){.units = (pdb_int128)count * file->scale});
        pdb_int128 time = 0;
        for (pdb_int128 gap = seen; has_gaps && gap < seen + count && gap < (pdb_int128)file->gaps.count; gap++)
            time += file->gaps.items[gap];
        if (timed)
            pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), recording->default_metric, stack, 0,
                              time);
        seen += count;
        elapsed += time;
    }
    if (seen != file->samples)
        pdb_recording_warn(recording, "header_mismatch", "it says that it has %lld samples, but its stacks have %.0f",
                           (long long)file->samples, (double)seen);
    if (elapsed > 0 && elapsed < INT64_MAX / 1000)
        recording->duration_ns = (int64_t)elapsed * 1000;
}

static void add_cost(document *file, uint32_t owner, int64_t line, uint32_t callee, pdb_int128 count) {
    uint32_t arc = pdb_graph_arc(&file->graph, owner, line, callee);
    count = pdb_multiply(count, file->scale);
    pdb_graph_add_cost(&file->graph, arc, file->counter.metric, count);
    pdb_graph_add_cost(&file->graph, arc, file->counter.time_metric, pdb_multiply(count, file->counter.period_ns));
}

static void add_pairs(document *file, uint32_t function, const pdb_json_value *about) {
    const pdb_json_value *edges = pdb_json_optional(pdb_json_get(about, "edges"), PDB_JSON_OBJECT, "edges"),
                         *lines = pdb_json_optional(pdb_json_get(about, "lines"), PDB_JSON_OBJECT, "lines");
    pdb_int128 unplaced = pdb_json_natural(pdb_json_get(about, "samples"), "a frame's samples"), passing = unplaced;
    for (size_t at = 0; at < pdb_json_count(lines); at++) {
        int64_t line = number_in_key(lines, at),
                own = pdb_json_natural(pdb_json_at(pdb_json_at(lines, at), 1), "a line's samples");
        if (own && own <= unplaced && line > 0) {
            add_cost(file, function, line, PDB_NONE, own);
            unplaced -= own;
        }
    }
    add_cost(file, function, 0, PDB_NONE, unplaced);
    for (size_t at = 0; at < pdb_json_count(edges); at++) {
        int64_t count = pdb_json_natural(pdb_json_at(edges, at), "an edge's samples");
        add_cost(file, function, 0, function_with_id(file, number_in_key(edges, at)), count);
        passing += count;
    }
    /* Edges count each level of a recursion, and the total only one. */
    int64_t total = pdb_json_natural(pdb_json_get(about, "total_samples"), "a frame's total_samples");
    pdb_graph_function *it = &file->graph.functions.items[function];
    it->recursive = passing > total;
    it->total = it->recursive && total <= INT64_MAX / file->scale ? total * file->scale : 0;
}

static void read_stackprof(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    document file = {.reading = reading,
                     .json = pdb_json_new(pool, reading->input),
                     .frames = &pdb_json_missing,
                     .mode = &pdb_json_missing,
                     .graph = {.recording = reading->recording, .pool = pool, .arc_keys = {.pool = pool}},
                     .functions = {.pool = pool}};
    read_document(&file);
    read_functions(&file);
    add_metrics(&file);
    if (file.raw.count) {
        add_stacks(&file);
        return;
    }
    for (uint32_t at = 0; at < file.graph.functions.count; at++)
        add_pairs(&file, at, pdb_json_at(file.frames, at));
    pdb_graph_estimate_stacks(&file.graph);
}

const pdb_reader pdb_reader_stackprof = {
    .name = "stackprof",
    .summary = "the JSON of Ruby's stackprof",
    .text = true,
    .json_paths = ".mode&.missed_samples .mode&.gc_samples .mode&.interval&.frames",
    .read = read_stackprof,
};
