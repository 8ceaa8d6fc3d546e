/* Jaeger's JSON: the query API's answer, a trace saved from the UI, or the JSON form of its protobuf model. */
#include "read/trace/spans.h"

#include "base/clock.h"

/* The UI's model counts microseconds; the protobuf model writes a date. */
static int64_t start_of(const pdb_json_value *value) {
    pdb_slice text = pdb_json_text(value);
    int64_t time_ns;
    if (!memchr(text.data, ':', text.size))
        return pdb_json_nanoseconds(value, 3, "startTime");
    if (!pdb_parse_date(text, &time_ns) || time_ns >= INT64_MAX / 2 || time_ns < 0)
        pdb_fail(PROFDB_BAD_INPUT, "startTime is '%.*s'; it must be a date from 1970 to 2115", PDB_SHOW(text));
    return time_ns;
}

static int64_t duration_of(const pdb_json_value *value) {
    static const struct {
        const char *suffix;
        int shift;
    } units[] = {{"ns", 0}, {"us", 3}, {"µs", 3}, {"ms", 6}, {"s", 9}};
    pdb_json_value digits = *value;
    for (size_t index = 0; index < PDB_COUNT(units); index++)
        if (value->kind == PDB_JSON_STRING && pdb_slice_ends(pdb_json_text(value), units[index].suffix)) {
            digits.size -= (uint32_t)strlen(units[index].suffix);
            return pdb_json_nanoseconds(&digits, units[index].shift, "duration");
        }
    return pdb_json_nanoseconds_or(value, 3, "duration", 0);
}

/* The id of a span's parent: its first CHILD_OF reference within the trace, or else its first other one. */
static uint32_t parent_of(pdb_trace *trace, const pdb_json_value *span, pdb_slice trace_id) {
    uint32_t followed = pdb_trace_id(trace, trace_id, pdb_json_get_text_like(span, "parentSpanID"));
    bool follows = false;
    PDB_JSON_EACH (reference, pdb_json_get(span, "references")) {
        pdb_slice span_id = pdb_json_get_text_like(reference, "spanID"),
                  in_trace = pdb_json_get_text_like(reference, "traceID"),
                  type = pdb_json_get_text_like(reference, "refType");
        uint32_t id = pdb_trace_id(trace, trace_id, span_id);
        if (in_trace.size && trace_id.size && pdb_trace_id(trace, in_trace, span_id) != id)
            continue;
        if (!type.size || pdb_slice_is(type, "CHILD_OF"))
            return id;
        followed = follows ? followed : id;
        follows = true;
    }
    return followed;
}

static const pdb_json_value *tag_value(const pdb_json_value *tag) {
    static const char *const keys[] = {"value", "vStr", "vInt64", "vFloat64"};
    const pdb_json_value *value = &pdb_json_missing;
    for (size_t index = 0; index < PDB_COUNT(keys) && !pdb_json_given(value); index++)
        value = pdb_json_get_like(tag, keys[index]);
    return value;
}

static pdb_string_index service_of(pdb_trace *trace, const pdb_json_value *process) {
    return pdb_recording_string(trace->reading->recording, pdb_json_get_text_like(process, "serviceName"));
}

static void add_span(pdb_trace *trace, const pdb_json_value *value) {
    pdb_recording *recording = trace->reading->recording;
    pdb_slice trace_id = pdb_json_get_text_like(pdb_json_required(value, PDB_JSON_OBJECT, "it"), "traceID");
    pdb_trace_span span = {
        .start = start_of(pdb_json_get_like(value, "startTime")),
        .name = pdb_recording_string(recording, pdb_json_get_text_like(value, "operationName")),
        .service = service_of(trace, pdb_json_get(value, "process")),
        .process_id = pdb_recording_string(recording, pdb_json_get_text_like(value, "processID")),
        .id = pdb_trace_id(trace, trace_id, pdb_json_get_text_like(value, "spanID")),
        .parent_id = parent_of(trace, value, trace_id),
    };
    span.end = span.start + duration_of(pdb_json_get(value, "duration"));
    PDB_JSON_EACH (tag, pdb_json_get(value, "tags"))
        pdb_trace_attribute(trace, &span.attributes, pdb_json_get_text(tag, "key"), tag_value(tag));
    PDB_PUSH(trace->reading->scratch, trace->spans, span);
}

/* An object by process id, or the protobuf model's array of pairs. */
static void read_processes(pdb_trace *trace, const pdb_json_value *processes, pdb_map *services) {
    for (size_t index = 0; index < pdb_json_count(processes); index++) {
        const pdb_json_value *entry = pdb_json_at(processes, index);
        bool paired = processes->kind == PDB_JSON_ARRAY;
        pdb_slice id = paired ? pdb_json_get_text_like(entry, "processID") : pdb_json_key(processes, index);
        pdb_string_index service = service_of(trace, paired ? pdb_json_get(entry, "process") : entry);
        if (service)
            pdb_map_add(services, pdb_recording_string(trace->reading->recording, id), service);
    }
}

/* Reads an object. Returns true early, having entered it, on finding an array of traces under `data`. */
static bool read_trace(pdb_trace *trace, pdb_json *json, size_t *depth, bool outermost) {
    static const char *const wrappers[] = {"data", NULL};
    pdb_map services = {.pool = trace->reading->scratch};
    size_t first = trace->spans.count;
    bool listed = false;
    for (pdb_slice key; !listed && pdb_json_unwrapped_member(json, wrappers, depth, &key);)
        if (pdb_slice_is(key, "spans"))
            pdb_trace_read_spans(trace, json, add_span);
        else if (pdb_slice_is(key, "processes") || pdb_json_key_like(key, "processMap"))
            read_processes(trace, pdb_json_read(json), &services);
        else if ((listed = outermost && pdb_slice_is(key, "data")))
            pdb_json_enter(json, PDB_JSON_ARRAY, "data");
    for (; first < trace->spans.count; first++) {
        pdb_trace_span *span = &trace->spans.items[first];
        span->service = span->service ? span->service : pdb_map_get(&services, span->process_id);
    }
    pdb_map_clear(&services);
    return listed;
}

static void read_jaeger(pdb_reading *reading) {
    pdb_trace *trace = pdb_trace_new(reading);
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    for (bool in_array = false; pdb_json_next_document(json, &in_array);)
        for (size_t depth = 0, inner = 0; read_trace(trace, json, &depth, true);)
            while (pdb_json_element(json))
                read_trace(trace, json, &inner, false);
    pdb_trace_finish(trace);
}

const pdb_reader pdb_reader_jaeger = {
    .name = "jaeger",
    .summary = "Jaeger traces as JSON",
    .text = true,
    .json_paths = ".data[].spans[].operationName .data.spans[].operationName .spans[].operationName "
                  ".spans[].operation_name [].spans[].operationName .data[].traceID",
    .read = read_jaeger,
};
