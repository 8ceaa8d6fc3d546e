#include "read/js/v8_profile.h"

pdb_v8_profile *pdb_v8_profile_new(pdb_reading *reading) {
    pdb_v8_profile *profile = PDB_NEW(reading->scratch, pdb_v8_profile, 1);
    profile->reading = reading;
    profile->tree.positions.pool = reading->scratch;
    return profile;
}

/* A file URL becomes the path, so that the source can be found. */
static pdb_string_index file_of(pdb_reading *reading, pdb_slice url) {
    if (!pdb_slice_starts(url, "file:///"))
        return pdb_recording_string(reading->recording, url);
    bool has_drive = url.size > 9 && url.data[9] == ':';
    char *path = pdb_resize(reading->scratch, NULL, url.size, 1);
    size_t size = 0;
    for (size_t at = strlen("file://") + has_drive; at < url.size; at++) {
        uint64_t byte;
        bool escaped =
            url.data[at] == '%' && at + 2 < url.size && pdb_parse_hex((pdb_slice){url.data + at + 1, 2}, &byte);
        path[size++] = escaped ? (char)byte : url.data[at];
        at += escaped ? 2 : 0;
    }
    pdb_string_index file = pdb_recording_string(reading->recording, (pdb_slice){path, size});
    pdb_resize(reading->scratch, path, 0, 0);
    return file;
}

uint32_t pdb_v8_frame(pdb_reading *reading, const pdb_json_value *node) {
    const pdb_json_value *call = pdb_json_get(pdb_json_required(node, PDB_JSON_OBJECT, "a node"), "callFrame");
    /* The old form has no callFrame, and counts lines from 1. */
    bool from_zero = pdb_json_given(pdb_json_optional(call, PDB_JSON_OBJECT, "callFrame"));
    call = from_zero ? call : node;
    pdb_slice name = pdb_json_get_text(call, "functionName"), url = pdb_json_get_text(call, "url");
    if (pdb_slice_is(name, "(root)"))
        return PDB_NONE;
    int64_t line = pdb_json_int_or(pdb_json_get(call, "lineNumber"), "lineNumber", -1);
    pdb_frame frame = {.file = file_of(reading, url)};
    if (!pdb_slice_is(name, "(anonymous)") && !pdb_slice_is(name, "(anonymous function)"))
        frame.name = pdb_recording_string(reading->recording, name);
    frame.flags = frame.file || !frame.name ? PDB_FRAME_UNQUALIFIED : 0;
    frame.line = frame.start_line =
        line < 0 || line >= INT32_MAX || !(frame.flags & PDB_FRAME_UNQUALIFIED) ? 0 : line + from_zero;
    int64_t column = pdb_json_int_or(pdb_json_get(call, "columnNumber"), "columnNumber", -1);
    frame.column = pdb_start_column(column < INT32_MAX ? column + from_zero : 0);
    return pdb_recording_frame(reading->recording, frame);
}

static pdb_v8_node *node_at(pdb_v8_profile *profile, uint32_t index) {
    while (profile->nodes.count <= index)
        PDB_PUSH(profile->reading->scratch, profile->nodes, (pdb_v8_node){0});
    return &profile->nodes.items[index];
}

uint32_t pdb_v8_add_node(pdb_v8_profile *profile, const pdb_json_value *node, int64_t id) {
    pdb_call_nodes *tree = &profile->tree;
    uint32_t index = pdb_call_node_define(tree, id, pdb_v8_frame(profile->reading, node));
    const pdb_json_value *parent = pdb_json_get(node, "parent");
    if (pdb_json_given(parent))
        pdb_call_node_link(tree, pdb_call_node_with_id(tree, pdb_json_int(parent, "parent")), index);
    PDB_JSON_EACH (child, pdb_json_optional(pdb_json_get(node, "children"), PDB_JSON_ARRAY, "children"))
        if (child->kind != PDB_JSON_OBJECT)
            pdb_call_node_link(tree, index, pdb_call_node_with_id(tree, pdb_json_int(child, "a child's id")));
    size_t first = profile->ticks.count;
    PDB_JSON_EACH (tick, pdb_json_get(node, "positionTicks")) {
        pdb_portion portion = {.weight = pdb_json_natural(pdb_json_get(tick, "ticks"), "ticks"),
                               .key = pdb_json_int(pdb_json_get(tick, "line"), "a tick's line")};
        if (portion.weight)
            PDB_PUSH(profile->reading->scratch, profile->ticks, portion);
    }
    *node_at(profile, index) = (pdb_v8_node){.hits = pdb_json_natural(pdb_json_get(node, "hitCount"), "hitCount"),
                                             .first_tick = first,
                                             .tick_count = profile->ticks.count - first};
    return index;
}

void pdb_v8_add_sample(pdb_v8_profile *profile, int64_t node_id, int64_t gap, int64_t chunk_clock, int64_t line) {
    pdb_v8_sample sample = {.gap = gap,
                            .clock = chunk_clock,
                            .node = pdb_call_node_with_id(&profile->tree, node_id),
                            .line = line > 0 && line < INT32_MAX ? (uint32_t)line : 0,
                            .position = (uint32_t)profile->samples.count};
    PDB_PUSH(profile->reading->scratch, profile->samples, sample);
}

static int compare_samples(const void *left, const void *right) {
    const pdb_v8_sample *a = left, *b = right;
    return a->clock != b->clock ? PDB_ORDER(a->clock, b->clock) : PDB_ORDER(a->position, b->position);
}

static void sort_samples(pdb_v8_profile *profile) {
    pdb_v8_sample *samples = profile->samples.items;
    for (size_t index = 1; index < profile->samples.count; index++)
        if (samples[index].clock < samples[index - 1].clock) {
            pdb_sort(samples, profile->samples.count, sizeof *samples, compare_samples);
            return;
        }
}

void pdb_v8_resolve_times(pdb_v8_profile *profile, pdb_time_range *range) {
    bool has_start = profile->start || profile->end > 0, has_end = profile->end > profile->start;
    pdb_time_extremes extremes = {0};
    if (profile->timed) {
        sort_samples(profile);
        int64_t clock = profile->start;
        PDB_EACH (sample, profile->samples)
            pdb_time_extremes_include(&extremes, sample->clock = clock += sample->gap);
    }
    /* A start of 0 may itself be an outlier. Within any other bounds, a long gap between samples is real. */
    if (has_start && !profile->start)
        pdb_time_extremes_include(&extremes, 0);
    pdb_time_range usual = pdb_range_without_outliers(&extremes);
    if (profile->start && profile->start <= extremes.first)
        usual.first = extremes.first;
    if (!has_end || profile->end >= extremes.last)
        usual.last = extremes.last;
    if (profile->start)
        pdb_time_range_include(range, profile->start);
    if (has_end)
        pdb_time_range_include(range, profile->end);
    if (!usual.known)
        return;
    pdb_time_range_include(range, usual.first);
    pdb_time_range_include(range, usual.last);
    PDB_EACH (sample, profile->samples)
        sample->clock = pdb_clamp_time(sample->clock, usual);
    /* Gaps can be negative: V8 does not always write samples in the order in which it took them. */
    sort_samples(profile);
}

typedef struct recorder {
    pdb_v8_profile *source;
    pdb_recording *recording;
    pdb_profile *profile;
    uint32_t cpu, samples;
    pdb_string_index idle_name;
    pdb_indexes touched;
} recorder;

static pdb_stack_index on_line(pdb_recording *recording, pdb_stack_index stack, int64_t line) {
    pdb_frame frame = *pdb_recording_leaf(recording, stack);
    /* A built-in has no file, and its lines are its caller's. */
    if (line <= 0 || !frame.file)
        return stack;
    frame.line = line;
    return pdb_recording_call(recording, recording->stacks.items[stack].parent, pdb_recording_frame(recording, frame));
}

static void add_by_line(recorder *to, uint32_t metric, pdb_stack_index stack, pdb_portion *lines, size_t count,
                        pdb_int128 value) {
    for (size_t index = 0; index < count; index++)
        lines[index].carry = 0;
    pdb_apportion(value, lines, count);
    for (size_t index = 0; index < count; index++)
        pdb_recording_add(to->recording, to->profile, metric, on_line(to->recording, stack, lines[index].key),
                          to->source->labels, lines[index].amount);
}

/* With no `line`, the values go to the node's lines in proportion to its positionTicks. */
static void add_values(recorder *to, uint32_t index, uint32_t line, int64_t samples, pdb_int128 time) {
    pdb_stack_index stack = pdb_call_node_stack(&to->source->tree, to->recording, index);
    const pdb_frame *leaf = pdb_recording_leaf(to->recording, stack);
    if (leaf->name == to->idle_name && !leaf->file) {
        pdb_recording_add(to->recording, to->profile, pdb_idle_metric(to->recording), stack, to->source->labels, time);
        return;
    }
    const pdb_v8_node *node = node_at(to->source, index);
    bool ticked = !line && node->tick_count;
    pdb_portion only = {.weight = 1, .key = line}, *lines = ticked ? to->source->ticks.items + node->first_tick : &only;
    add_by_line(to, to->samples, stack, lines, ticked ? node->tick_count : 1, samples);
    add_by_line(to, to->cpu, stack, lines, ticked ? node->tick_count : 1, time);
}

static void flush(recorder *to) {
    PDB_EACH (index, to->touched) {
        pdb_v8_node *node = node_at(to->source, *index);
        add_values(to, *index, 0, node->samples, node->time);
        node->samples = 0;
        node->time = 0;
    }
    to->touched.count = 0;
}

/* As in Chrome's DevTools, a sample lasts until the next one, and the last sample lasts for the mean gap. */
static int64_t length_of(const pdb_v8_profile *profile, const pdb_v8_sample *sample) {
    const pdb_v8_sample *first = profile->samples.items, *last = first + profile->samples.count - 1;
    if (sample < last)
        return sample[1].clock - sample->clock;
    if (first < last)
        return (last->clock - first->clock) / (last - first);
    int64_t start = profile->start < last->clock ? profile->start : last->clock;
    return profile->end > last->clock ? profile->end - last->clock : last->clock - start;
}

static void record_timed(recorder *to) {
    pdb_v8_profile *source = to->source;
    PDB_EACH (sample, source->samples) {
        pdb_profile *profile = pdb_recording_profile_at(to->recording, source->service, 0, sample->clock);
        if (profile != to->profile)
            flush(to);
        to->profile = profile;
        if (sample->line) {
            add_values(to, sample->node, sample->line, 1, length_of(source, sample));
            continue;
        }
        pdb_v8_node *node = node_at(source, sample->node);
        if (!node->samples++)
            PDB_PUSH(source->reading->scratch, to->touched, sample->node);
        node->time += length_of(source, sample);
    }
    flush(to);
}

/* With no times, the samples (or else the hit counts) share the whole duration evenly. */
static void record_untimed(recorder *to) {
    pdb_v8_profile *source = to->source;
    PDB_ARRAY(pdb_portion) portions = {0};
    PDB_EACH (sample, source->samples)
        node_at(source, sample->node)->samples++;
    PDB_EACH (node, source->nodes) {
        pdb_portion portion = {.weight = source->samples.count ? node->samples : node->hits,
                               .key = node - source->nodes.items};
        if (portion.weight)
            PDB_PUSH(source->reading->scratch, portions, portion);
    }
    pdb_apportion(source->end > source->start ? source->end - source->start : 0, portions.items, portions.count);
    if (portions.count)
        to->profile = pdb_recording_profile(to->recording, source->service, 0);
    PDB_EACH (portion, portions)
        add_values(to, (uint32_t)portion->key, 0, (int64_t)portion->weight, portion->amount);
}

uint32_t pdb_v8_record(pdb_v8_profile *profile) {
    pdb_recording *recording = profile->reading->recording;
    recorder to = {.source = profile, .recording = recording, .idle_name = pdb_recording_text(recording, "(idle)")};
    to.samples = pdb_recording_metric(recording, "cpu", "samples", "count");
    to.cpu = pdb_recording_metric(recording, "cpu", "cpu", "nanoseconds");
    if (profile->timed && profile->samples.count) {
        record_timed(&to);
        return to.cpu;
    }
    record_untimed(&to);
    return profile->end > profile->start ? to.cpu : to.samples;
}
