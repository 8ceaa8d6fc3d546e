/* OpenTelemetry traces in OTLP's JSON encoding: one request, an array of them, or one on each line. */
#include "read/trace/spans.h"

/* An AnyValue is an object with one member, named for its type. */
static const pdb_json_value *plain_value(const pdb_json_value *any) {
    return any->kind == PDB_JSON_OBJECT ? pdb_json_at(any, 0) : any;
}

static void read_attribute_list(pdb_trace *trace, const pdb_json_value *list, uint32_t *attributes) {
    PDB_JSON_EACH (attribute, pdb_json_optional(list, PDB_JSON_ARRAY, "attributes")) {
        pdb_slice key = pdb_json_get_text(attribute, "key");
        const pdb_json_value *value = plain_value(pdb_json_get(attribute, "value"));
        if (!pdb_slice_is(key, "lease_ids") || value->kind != PDB_JSON_OBJECT) {
            pdb_trace_attribute(trace, attributes, key, value);
            continue;
        }
        PDB_JSON_EACH (element, pdb_json_get(value, "values")) {
            const pdb_json_value one_lease = {PDB_JSON_ARRAY, 1, .items = plain_value(element)};
            pdb_trace_attribute(trace, attributes, key, &one_lease);
        }
    }
}

/* Protobuf's JSON leaves out a zero. */
static int64_t time_in(const pdb_json_value *span, const char *key) {
    return pdb_json_nanoseconds_or(pdb_json_get_like(span, key), 0, key, 0);
}

static void add_span(pdb_trace *trace, const pdb_json_value *value) {
    pdb_slice trace_id = pdb_json_get_text_like(pdb_json_required(value, PDB_JSON_OBJECT, "it"), "traceId");
    pdb_trace_span span = {
        .start = time_in(value, "startTimeUnixNano"),
        .end = time_in(value, "endTimeUnixNano"),
        .name = pdb_json_get_string(trace->reading->recording, value, "name"),
        .id = pdb_trace_id(trace, trace_id, pdb_json_get_text_like(value, "spanId")),
        .parent_id = pdb_trace_id(trace, trace_id, pdb_json_get_text_like(value, "parentSpanId")),
    };
    read_attribute_list(trace, pdb_json_get(value, "attributes"), &span.attributes);
    PDB_PUSH(trace->reading->scratch, trace->spans, span);
}

static void read_scopes(pdb_trace *trace, pdb_json *json) {
    for (pdb_json_enter(json, PDB_JSON_ARRAY, "scopeSpans"); pdb_json_element(json);) {
        pdb_json_enter(json, PDB_JSON_OBJECT, "an element of scopeSpans");
        for (pdb_slice key; pdb_json_member(json, &key);)
            if (pdb_slice_is(key, "spans"))
                pdb_trace_read_spans(trace, json, add_span);
    }
}

static pdb_string_index service_of(pdb_trace *trace, const pdb_json_value *resource) {
    PDB_JSON_EACH (attribute, pdb_json_get(resource, "attributes"))
        if (pdb_slice_is(pdb_json_get_text(attribute, "key"), "service.name"))
            return pdb_recording_string(trace->reading->recording,
                                        pdb_json_text(plain_value(pdb_json_get(attribute, "value"))));
    return 0;
}

static void read_resource_spans(pdb_trace *trace, pdb_json *json) {
    size_t first = trace->spans.count;
    pdb_string_index service = 0;
    pdb_json_enter(json, PDB_JSON_OBJECT, "an element of resourceSpans");
    for (pdb_slice key; pdb_json_member(json, &key);)
        if (pdb_slice_is(key, "resource"))
            service = service_of(trace, pdb_json_read(json));
        else if (pdb_json_key_like(key, "scopeSpans") || pdb_json_key_like(key, "instrumentationLibrarySpans"))
            read_scopes(trace, json);
    for (; first < trace->spans.count; first++)
        trace->spans.items[first].service = service;
}

/* Returns whether the request held logs or metrics. */
static bool read_request(pdb_trace *trace, pdb_json *json, bool *has_profiles) {
    static const char *const wrappers[] = {"result", "trace", NULL};
    bool other_signals = false;
    pdb_slice key;
    for (size_t depth = 0; pdb_json_unwrapped_member(json, wrappers, &depth, &key);) {
        if (pdb_json_key_like(key, "resourceSpans") || pdb_slice_is(key, "batches")) {
            for (pdb_json_enter(json, PDB_JSON_ARRAY, "resourceSpans"); pdb_json_element(json);)
                read_resource_spans(trace, json);
        } else if (pdb_json_key_like(key, "resourceProfiles")) {
            *has_profiles = true;
        } else {
            other_signals |= pdb_json_key_like(key, "resourceLogs") || pdb_json_key_like(key, "resourceMetrics");
        }
    }
    return other_signals;
}

static void read_otlp(pdb_reading *reading) {
    pdb_trace *trace = pdb_trace_new(reading);
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    bool other_signals = false, has_profiles = false;
    for (bool in_array = false; pdb_json_next_document(json, &in_array);)
        other_signals |= read_request(trace, json, &has_profiles);
    reading->input->line = 0;
    if (has_profiles && !trace->spans.count)
        pdb_fail(PROFDB_BAD_INPUT,
                 "it holds OTLP profiles and no spans; read it with --input-format otlp-profiles-json");
    if (has_profiles)
        pdb_recording_warn(
            reading->recording, "other_signals",
            "it also holds profiles, which were left out; --input-format otlp-profiles-json reads those");
    if (!trace->spans.count && other_signals)
        pdb_fail(PROFDB_BAD_INPUT, "it holds OTLP logs or metrics but no spans; export the traces signal");
    pdb_trace_finish(trace);
}

/* A collector's file may start with any amount of logs and metrics. */
const pdb_reader pdb_reader_otlp = {
    .name = "otlp",
    .summary = "OpenTelemetry traces as OTLP JSON or JSON Lines",
    .text = true,
    .json_paths = ".resourceSpans .resource_spans [].resourceSpans .result.resourceSpans "
                  ".trace.resourceSpans .batches[].resource .batches[].scopeSpans "
                  ".batches[].instrumentationLibrarySpans .resourceLogs .resourceMetrics",
    .read = read_otlp,
};
