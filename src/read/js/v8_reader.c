/* V8's .cpuprofile, with a list of nodes or the older tree under `head`, and its .heapprofile. */
#include "read/js/v8_profile.h"

typedef struct document {
    pdb_v8_profile *profile;
    const pdb_json_value *head, *start, *end;
    pdb_ids node_ids, times;
    bool absolute; /* `times` are timestamps, not gaps */
} document;

/* A heap profile's samples are objects, and repeat what its tree says. */
static void read_numbers(pdb_reading *reading, pdb_json *json, const char *what, bool are_times, pdb_ids *numbers) {
    pdb_json_enter(json, PDB_JSON_ARRAY, what);
    while (pdb_json_element(json)) {
        const pdb_json_value *value = pdb_json_read(json);
        if (value->kind == PDB_JSON_OBJECT && !are_times)
            continue;
        int64_t number =
            are_times ? pdb_json_nanoseconds(value, 3, "a sample's time") : pdb_json_int(value, "a sample");
        PDB_PUSH(reading->scratch, *numbers, number);
    }
}

static void read_nodes(pdb_reading *reading, pdb_json *json, pdb_v8_profile *profile) {
    pdb_json_enter(json, PDB_JSON_ARRAY, "nodes");
    while (pdb_json_element(json)) {
        reading->place = "node";
        reading->position++;
        const pdb_json_value *node = pdb_json_read(json);
        pdb_v8_add_node(profile, node, pdb_json_int(pdb_json_get(node, "id"), "its id"));
    }
    reading->place = NULL;
}

static document read_document(pdb_reading *reading) {
    static const char *const wrappers[] = {"result", "profile", NULL};
    document file = {.profile = pdb_v8_profile_new(reading),
                     .head = &pdb_json_missing,
                     .start = &pdb_json_missing,
                     .end = &pdb_json_missing};
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    pdb_slice key;
    for (size_t depth = 0; pdb_json_unwrapped_member(json, wrappers, &depth, &key);) {
        if (pdb_slice_is(key, "nodes")) {
            read_nodes(reading, json, file.profile);
        } else if (pdb_slice_is(key, "head")) {
            file.head = pdb_json_keep(json, NULL);
        } else if (pdb_slice_is(key, "startTime")) {
            file.start = pdb_json_keep(json, NULL);
        } else if (pdb_slice_is(key, "endTime")) {
            file.end = pdb_json_keep(json, NULL);
        } else if (pdb_slice_is(key, "samples")) {
            read_numbers(reading, json, "samples", false, &file.node_ids);
        } else if (!file.times.count && (pdb_slice_is(key, "timeDeltas") || pdb_slice_is(key, "timestamps"))) {
            file.absolute = pdb_slice_is(key, "timestamps");
            read_numbers(reading, json, "the list of times", true, &file.times);
        }
    }
    pdb_json_finish(json);
    return file;
}

typedef struct branch {
    const pdb_json_value *node;
    uint32_t parent;
} branch;

/* Calls `visit` on each node before its children, which get what it returns as their `parent`. */
static void walk_head(document *file, uint32_t top, uint32_t (*visit)(document *, branch)) {
    pdb_pool *scratch = file->profile->reading->scratch;
    PDB_ARRAY(branch) pending = {0};
    PDB_PUSH(scratch, pending, (branch){file->head, top});
    while (pending.count) {
        branch next = pending.items[--pending.count];
        uint32_t visited = visit(file, next);
        PDB_JSON_EACH (child, pdb_json_optional(pdb_json_get(next.node, "children"), PDB_JSON_ARRAY, "children"))
            PDB_PUSH(scratch, pending, (branch){child, visited});
    }
}

static uint32_t visit_cpu_node(document *file, branch at) {
    pdb_call_nodes *tree = &file->profile->tree;
    /* A profile with only hit counts needs no ids. */
    int64_t id =
        file->node_ids.count ? pdb_json_int(pdb_json_get(at.node, "id"), "a node's id") : (int64_t)tree->nodes.count;
    uint32_t index = pdb_v8_add_node(file->profile, at.node, id);
    if (at.parent != PDB_NONE)
        pdb_call_node_link(tree, at.parent, index);
    return index;
}

static uint32_t visit_heap_node(document *file, branch at) {
    pdb_recording *recording = file->profile->reading->recording;
    uint32_t frame = pdb_v8_frame(file->profile->reading, at.node);
    pdb_stack_index stack = frame == PDB_NONE ? at.parent : pdb_recording_call(recording, at.parent, frame);
    pdb_recording_add_decimal(recording, pdb_recording_profile(recording, 0, 0), recording->default_metric, stack, 0,
                              pdb_json_decimal(pdb_json_get(at.node, "selfSize"), 0, "a node's selfSize"));
    return stack;
}

static void set_times(const document *file) {
    pdb_v8_profile *profile = file->profile;
    /* The old form gives these in seconds, often whole ones, so its timestamps are the better guide. */
    int shift = pdb_json_given(pdb_json_get(file->head, "functionName")) ? 9 : 3;
    profile->timed = file->times.count > 0;
    if (profile->timed && file->absolute) {
        profile->start = file->times.items[0];
        profile->end = file->times.items[file->times.count - 1];
    } else if (pdb_json_given(file->start)) {
        profile->start = pdb_json_nanoseconds(file->start, shift, "startTime");
        profile->end = pdb_json_nanoseconds_or(file->end, shift, "endTime", 0);
    }
}

static void add_samples(const document *file) {
    size_t count = file->node_ids.count, times = file->times.count;
    if (times && times != count && !(file->absolute && times == count + 1))
        pdb_fail(PROFDB_BAD_INPUT, "it has %zu samples but %zu times for them", count, times);
    for (size_t index = 0; index < count; index++) {
        int64_t gap = times ? file->times.items[index] : 0;
        if (times && file->absolute)
            gap -= file->times.items[index ? index - 1 : 0];
        pdb_v8_add_sample(file->profile, file->node_ids.items[index], gap, 0, 0);
    }
}

static void read_v8(pdb_reading *reading) {
    pdb_recording *recording = reading->recording;
    document file = read_document(reading);
    if (pdb_json_given(pdb_json_get(file.head, "selfSize"))) {
        recording->default_metric = pdb_recording_metric(recording, "heap", "inuse_space", "bytes");
        walk_head(&file, 0, visit_heap_node);
        return;
    }
    if (pdb_json_given(file.head))
        walk_head(&file, PDB_NONE, visit_cpu_node);
    if (!file.profile->nodes.count)
        pdb_fail(PROFDB_BAD_INPUT, "it has neither `nodes` nor `head`, so it is not a V8 profile");
    set_times(&file);
    add_samples(&file);
    pdb_time_range range = {0};
    pdb_v8_resolve_times(file.profile, &range);
    pdb_set_time_range(recording, range);
    recording->default_metric = pdb_v8_record(file.profile);
}

const pdb_reader pdb_reader_v8 = {
    .name = "v8",
    .summary = "V8 .cpuprofile and .heapprofile, from Node.js, Chrome and Deno",
    .text = true,
    .json_paths = ".nodes[].callFrame .head.callFrame .head.functionName .head.children[].functionName "
                  ".timeDeltas[] .profile.nodes[].callFrame .profile.head.callFrame "
                  ".result.profile.nodes[].callFrame .result.profile.head.callFrame",
    .read = read_v8,
};
