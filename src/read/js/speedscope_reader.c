/* speedscope's own format, with sampled and evented profiles. The frames, and a profile's unit, may come after the
 * samples, so these are gathered first. */
#include "read/json/cursor.h"
#include "read/timed_samples.h"

#include "base/units.h"
#include "model/estimates.h"

#define BILLION INT64_C(1000000000)
#define MAX_REOPENED 10000000

typedef struct thread_profile {
    bool evented, rounded;
    pdb_unit unit;
    const char *name;
    const pdb_json_value *start, *end;
    pdb_indexes stacks;           /* of each sample, or after each event */
    PDB_ARRAY(pdb_int128) values; /* in billionths of the unit: each sample's weight, or when each event was */
} thread_profile;

typedef struct document {
    pdb_reading *reading;
    pdb_json *json;
    const pdb_json_value *frames, *exporter;
    PDB_ARRAY(thread_profile) threads;
    PDB_ARRAY(pdb_stack) stacks; /* whose frames are positions in `frames` */
    pdb_map stack_positions;
    pdb_indexes inner; /* the frames within one that closes early */
    int64_t reopened;
    pdb_labels_index mark; /* of estimated stacks that we exported */
} document;

static uint32_t frame_position(const pdb_json_value *value) {
    int64_t position = pdb_json_int(value, "a frame");
    if (position < 0 || position >= INT32_MAX)
        pdb_fail(PROFDB_BAD_INPUT, "there is no frame %lld", (long long)position);
    return (uint32_t)position;
}

static uint32_t intern_stack(document *file, uint32_t parent, uint32_t frame) {
    uint32_t index = pdb_map_add(&file->stack_positions, pdb_pair(parent, frame), (uint32_t)file->stacks.count);
    if (index == file->stacks.count) {
        uint32_t depth = file->stacks.items[parent].depth + 1;
        if (depth > file->reading->recording->limits.depth)
            pdb_recording_fail_depth(file->reading->recording);
        PDB_PUSH(file->reading->scratch, file->stacks, (pdb_stack){parent, frame, depth});
    }
    return index;
}

static pdb_int128 billionths_of(thread_profile *into, const pdb_json_value *value, const char *what) {
    pdb_decimal number = pdb_json_decimal(value, 0, what);
    into->rounded |= number.rounded;
    return number.units * pdb_power_of_ten(PDB_MAX_DECIMALS - number.decimals);
}

static void add_sample(document *file, thread_profile *into, const pdb_json_value *sample) {
    uint32_t stack = 0;
    PDB_JSON_EACH (frame, pdb_json_required(sample, PDB_JSON_ARRAY, "it"))
        stack = intern_stack(file, stack, frame_position(frame));
    PDB_PUSH(file->reading->scratch, into->stacks, stack);
}

static void add_weight(document *file, thread_profile *into, const pdb_json_value *weight) {
    pdb_int128 value = billionths_of(into, weight, "it");
    PDB_PUSH(file->reading->scratch, into->values, value);
}

/* The frames within it stay open, under its caller. */
static uint32_t close_frame(document *file, uint32_t stack, uint32_t frame) {
    for (; stack && file->stacks.items[stack].frame != frame; stack = file->stacks.items[stack].parent)
        PDB_PUSH(file->reading->scratch, file->inner, file->stacks.items[stack].frame);
    if (!stack)
        pdb_fail(PROFDB_BAD_INPUT, "it closes frame %u, which is not open", frame);
    if ((file->reopened += (int64_t)file->inner.count) > MAX_REOPENED)
        pdb_fail(PROFDB_LIMIT, "more than the limit of %d frames close after their callers", MAX_REOPENED);
    for (stack = file->stacks.items[stack].parent; file->inner.count;)
        stack = intern_stack(file, stack, file->inner.items[--file->inner.count]);
    return stack;
}

static void add_event(document *file, thread_profile *into, const pdb_json_value *event) {
    size_t count = into->stacks.count;
    if (count != into->values.count || (count && !into->evented))
        pdb_fail(PROFDB_BAD_INPUT, "its profile has both samples and events");
    into->evented = true;
    uint32_t stack = count ? into->stacks.items[count - 1] : 0, frame = frame_position(pdb_json_get(event, "frame"));
    pdb_int128 at = billionths_of(into, pdb_json_get(event, "at"), "`at`");
    pdb_slice type = pdb_json_get_text(event, "type");
    if (count && at < into->values.items[count - 1])
        pdb_fail(PROFDB_BAD_INPUT, "it is earlier than the event before it");
    if (pdb_slice_is(type, "O"))
        stack = intern_stack(file, stack, frame);
    else if (!pdb_slice_is(type, "C"))
        pdb_fail(PROFDB_BAD_INPUT, "its type is '%.*s'; it must be O or C", PDB_SHOW(type));
    else
        stack = close_frame(file, stack, frame);
    PDB_PUSH(file->reading->scratch, into->stacks, stack);
    PDB_PUSH(file->reading->scratch, into->values, at);
}

static void read_list(document *file, thread_profile *into, const char *item,
                      void (*add)(document *, thread_profile *, const pdb_json_value *)) {
    pdb_reading *reading = file->reading;
    pdb_json_enter(file->json, PDB_JSON_ARRAY, pdb_format(reading->scratch, "the list of %ss", item));
    reading->place = pdb_format(reading->scratch, "profile %zu, %s", file->threads.count + 1, item);
    for (reading->position = 1; pdb_json_element(file->json); reading->position++)
        add(file, into, pdb_json_read(file->json));
    reading->place = NULL;
}

static pdb_unit unit_of(const document *file, pdb_slice text) {
    static const char *const known[] = {"nanoseconds", "bytes", "count", NULL};
    pdb_unit unit = pdb_unit_from(pdb_valid_copy(file->reading->scratch, pdb_slice_trim(text)));
    if (pdb_index_of(unit.name, known) < 0)
        pdb_fail(PROFDB_BAD_INPUT,
                 "the unit '%.*s' is not none, bytes, nanoseconds, microseconds, milliseconds or seconds",
                 PDB_SHOW(text));
    return unit;
}

static void read_profile(document *file) {
    pdb_json *json = file->json;
    thread_profile fresh = {.unit = pdb_unit_from(NULL), .start = &pdb_json_missing, .end = &pdb_json_missing};
    pdb_json_enter(json, PDB_JSON_OBJECT, "a profile");
    for (pdb_slice key; pdb_json_member(json, &key);)
        if (pdb_slice_is(key, "samples"))
            read_list(file, &fresh, "sample", add_sample);
        else if (pdb_slice_is(key, "weights"))
            read_list(file, &fresh, "weight", add_weight);
        else if (pdb_slice_is(key, "events"))
            read_list(file, &fresh, "event", add_event);
        else if (pdb_slice_is(key, "unit"))
            fresh.unit = unit_of(file, pdb_json_text(pdb_json_read(json)));
        else if (pdb_slice_is(key, "name"))
            fresh.name = pdb_json_text(pdb_json_keep(json, NULL)).data;
        else if (pdb_slice_is(key, "startValue"))
            fresh.start = pdb_json_keep(json, NULL);
        else if (pdb_slice_is(key, "endValue"))
            fresh.end = pdb_json_keep(json, NULL);
    size_t count = fresh.stacks.count, number = file->threads.count + 1;
    if (count != fresh.values.count)
        pdb_fail(PROFDB_BAD_INPUT, "profile %zu has %zu samples but %zu weights", number, count, fresh.values.count);
    if (fresh.evented && fresh.stacks.items[count - 1])
        pdb_fail(PROFDB_BAD_INPUT, "profile %zu ends with frame %u still open", number,
                 file->stacks.items[fresh.stacks.items[count - 1]].frame);
    PDB_PUSH(file->reading->scratch, file->threads, fresh);
}

static void read_document(document *file) {
    pdb_json *json = file->json;
    pdb_json_enter(json, PDB_JSON_OBJECT, "the document");
    for (pdb_slice key; pdb_json_member(json, &key);)
        if (pdb_slice_is(key, "profiles"))
            for (pdb_json_enter(json, PDB_JSON_ARRAY, "profiles"); pdb_json_element(json);)
                read_profile(file);
        else if (pdb_slice_is(key, "shared"))
            file->frames =
                pdb_json_optional(pdb_json_get(pdb_json_keep(json, NULL), "frames"), PDB_JSON_ARRAY, "frames");
        else if (pdb_slice_is(key, "name") && pdb_slice_is(pdb_json_text(pdb_json_read(json)), PDB_ESTIMATED_NOTE))
            file->mark = pdb_estimated_labels(file->reading->recording);
        else if (pdb_slice_is(key, "exporter"))
            file->exporter = pdb_json_keep(json, NULL);
    pdb_json_finish(json);
    if (!file->threads.count)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no profiles");
}

static bool exported_by(const document *file, const char *tool) {
    return pdb_slice_starts(pdb_json_text(file->exporter), tool);
}

static uint32_t frame_from(const document *file, const pdb_json_value *value) {
    pdb_recording *recording = file->reading->recording;
    pdb_frame frame = {.name = pdb_json_get_string(recording, value, "name"),
                       .file = pdb_json_get_string(recording, value, "file"),
                       .line = pdb_json_int_or(pdb_json_get(value, "line"), "a frame's line", 0)};
    frame.line = frame.line < 0 ? 0 : frame.line;
    /* Our own exports hold stable names already. */
    if (frame.file && !exported_by(file, "profdb"))
        frame.flags = PDB_FRAME_UNQUALIFIED;
    if (frame.flags && (!frame.name || pdb_same(pdb_recording_string_at(recording, frame.name), "(anonymous)"))) {
        frame.start_line = frame.line;
        frame.column = pdb_start_column(pdb_json_int_or(pdb_json_get(value, "col"), "a frame's column", 0));
    }
    return pdb_recording_frame(recording, frame);
}

/* The recording's stack for each of the file's. */
static pdb_stack_index *resolve_stacks(const document *file) {
    size_t frame_count = pdb_json_count(file->frames);
    uint32_t *frames = PDB_NEW(file->reading->scratch, uint32_t, frame_count);
    for (size_t index = 0; index < frame_count; index++)
        frames[index] =
            frame_from(file, pdb_json_required(pdb_json_at(file->frames, index), PDB_JSON_OBJECT, "a frame"));
    pdb_stack_index *resolved = PDB_NEW(file->reading->scratch, pdb_stack_index, file->stacks.count);
    for (size_t index = 1; index < file->stacks.count; index++) {
        pdb_stack stack = file->stacks.items[index];
        if (stack.frame >= frame_count)
            pdb_fail(PROFDB_BAD_INPUT, "frame %u is used, but shared.frames has only %zu", stack.frame, frame_count);
        resolved[index] = pdb_recording_call(file->reading->recording, resolved[stack.parent], frames[stack.frame]);
    }
    return resolved;
}

static bool is_time(const thread_profile *thread) {
    return pdb_same(thread->unit.name, "nanoseconds");
}

static int64_t clock_of(const thread_profile *thread, pdb_int128 billionths) {
    pdb_int128 clock = pdb_divide_rounded(pdb_multiply(billionths, thread->unit.factor), BILLION);
    if (pdb_abs(clock) >= INT64_MAX / 2)
        pdb_fail(PROFDB_BAD_INPUT, "a time is more than 146 years; is it in another unit?");
    return (int64_t)clock;
}

/* Only events have times: samples may be in any order, and py-spy leaves out the idle ones. */
static void cover_events(document *file) {
    pdb_time_range range = {0};
    PDB_EACH (thread, file->threads) {
        if (!thread->evented || !is_time(thread))
            continue;
        int64_t first = clock_of(thread, thread->values.items[0]);
        pdb_time_range_include(&range, first);
        pdb_time_range_include(&range, clock_of(thread, thread->values.items[thread->values.count - 1]));
        const pdb_json_value *bounds[] = {thread->start, thread->end};
        for (size_t index = 0; index < PDB_COUNT(bounds); index++) {
            int64_t bound = pdb_json_given(bounds[index])
                                ? clock_of(thread, billionths_of(thread, bounds[index], "a bound"))
                                : first;
            if (pdb_time_is_plausible(bound) == pdb_time_is_plausible(first))
                pdb_time_range_include(&range, bound);
        }
    }
    pdb_set_time_range(file->reading->recording, range);
}

/* The format gives a unit but no profile type. Events measure wall time, and py-spy by default samples only running
 * threads, which is CPU time. */
static uint32_t metric_of(const document *file, const thread_profile *thread) {
    /* Our own exports name each profile after its metric. */
    pdb_strings parts = pdb_split(file->reading->scratch, exported_by(file, "profdb") ? thread->name : NULL, ':');
    if (parts.count == 3 && !strchr(parts.items[2], ' ') && pdb_unit_from(parts.items[2]).factor == 1)
        return pdb_recording_metric(file->reading->recording, parts.items[0], parts.items[1], parts.items[2]);
    const char *type = NULL, *given = file->reading->options->type;
    if (is_time(thread) && (given || thread->evented || exported_by(file, "py-spy")))
        type = given ? given : thread->evented ? "wall" : "cpu";
    const char *sample = type ? type : pdb_same(thread->unit.name, "bytes") ? "bytes" : "samples";
    return pdb_recording_metric(file->reading->recording, type, sample, thread->unit.name);
}

static pdb_decimal weight_of(const thread_profile *thread, pdb_int128 billionths) {
    if (is_time(thread) && thread->unit.factor > 1)
        return (pdb_decimal){.units = clock_of(thread, billionths)};
    pdb_decimal weight = {pdb_multiply(billionths, thread->unit.factor), PDB_MAX_DECIMALS, thread->rounded};
    if (weight.units % BILLION == 0)
        return (pdb_decimal){weight.units / BILLION, 0, thread->rounded};
    return weight;
}

static void record_thread(const document *file, const thread_profile *thread, const pdb_stack_index *stacks) {
    pdb_recording *recording = file->reading->recording;
    uint32_t metric = metric_of(file, thread);
    pdb_labels_index labels = exported_by(file, "profdb")
                                  ? file->mark
                                  : PDB_TEXT_LABELS(recording, {"thread", pdb_recording_text(recording, thread->name)});
    const pdb_int128 *values = thread->values.items;
    for (size_t index = 0; index < thread->stacks.count; index++) {
        pdb_sample_target target = {.stack = stacks[thread->stacks.items[index]], .labels = labels};
        if (thread->evented && !target.stack)
            continue;
        if (thread->evented && is_time(thread)) {
            pdb_add_interval(recording, metric, target, clock_of(thread, values[index]),
                             clock_of(thread, values[index + 1]));
            continue;
        }
        bool idle = is_time(thread) && pdb_same(pdb_leaf_name(recording, target.stack), "(idle)") &&
                    !exported_by(file, "profdb");
        pdb_recording_add_decimal(
            recording, pdb_recording_profile(recording, 0, 0), idle ? pdb_idle_metric(recording) : metric, target.stack,
            target.labels, weight_of(thread, thread->evented ? values[index + 1] - values[index] : values[index]));
    }
}

static void read_speedscope(pdb_reading *reading) {
    document file = {.reading = reading,
                     .json = pdb_json_new(reading->scratch, reading->input),
                     .frames = &pdb_json_missing,
                     .exporter = &pdb_json_missing,
                     .stack_positions = {.pool = reading->scratch}};
    PDB_PUSH(reading->scratch, file.stacks, (pdb_stack){0});
    read_document(&file);
    if (file.reopened)
        pdb_recording_warn(reading->recording, "closed_out_of_order",
                           "some frames close before those within them, which were kept open until their own ends");
    const pdb_stack_index *stacks = resolve_stacks(&file);
    cover_events(&file);
    /* rbspy by default samples a thread whether it runs or waits. */
    if (exported_by(&file, "rbspy"))
        reading->recording->likely_type = "wall";
    PDB_EACH (thread, file.threads)
        if (thread->stacks.count)
            record_thread(&file, thread, stacks);
    if (!reading->recording->metrics.count)
        metric_of(&file, file.threads.items);
}

const pdb_reader pdb_reader_speedscope = {
    .name = "speedscope",
    .summary = "speedscope JSON, from py-spy, rbspy, dotnet-trace and others",
    .text = true,
    .json_paths = ".shared.frames .profiles[].events .profiles[].weights .profiles[].samples[][] "
                  ".profiles[].startValue .activeProfileIndex",
    .read = read_speedscope,
};
