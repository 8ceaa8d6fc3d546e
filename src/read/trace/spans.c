/* Gathering spans: their attributes, their ids and their parents. */
#include "read/trace/spans.h"

#include "base/clock.h"

pdb_trace *pdb_trace_new(pdb_reading *reading) {
    pdb_trace *trace = PDB_NEW(reading->scratch, pdb_trace, 1);
    trace->reading = reading;
    trace->cost_name = reading->options->cost_attr ? reading->options->cost_attr : "lease_cost_byte_secs";
    if (!*trace->cost_name || pdb_same(trace->cost_name, "count") || pdb_same(trace->cost_name, "wall"))
        pdb_fail(PROFDB_USAGE, "--cost-attr cannot be empty, `count` or `wall`: spans have those metrics already");
    trace->ids.pool = reading->scratch;
    trace->id_text = pdb_buffer_new(reading->scratch);
    PDB_PUSH(reading->scratch, trace->attributes, (pdb_span_attributes){0});
    return trace;
}

void pdb_trace_warn(pdb_trace *trace, const char *code, int64_t count, const char *subject, const char *rest) {
    if (count)
        pdb_recording_warn(trace->reading->recording, code, "%lld %s%s %s", (long long)count, subject,
                           pdb_plural(count), rest);
}

void pdb_trace_read_spans(pdb_trace *trace, pdb_json *json, void (*add)(pdb_trace *, const pdb_json_value *)) {
    for (pdb_json_enter(json, PDB_JSON_ARRAY, "spans"); pdb_json_element(json);) {
        const pdb_json_value *span = pdb_json_read(json);
        trace->reading->place = "span";
        trace->reading->position = (int64_t)trace->spans.count + 1;
        add(trace, span);
        trace->reading->place = NULL;
    }
}

static pdb_span_attributes *attributes_for(pdb_trace *trace, uint32_t *index) {
    if (!*index) {
        *index = (uint32_t)trace->attributes.count;
        PDB_PUSH(trace->reading->scratch, trace->attributes,
                 (pdb_span_attributes){.first_operations = (uint32_t)trace->operations.count,
                                       .first_lease = (uint32_t)trace->leases.count});
    }
    return &trace->attributes.items[*index];
}

static void read_operations(pdb_trace *trace, uint32_t *attributes, pdb_slice name, const pdb_json_value *value) {
    pdb_slice resource;
    pdb_decimal count;
    pdb_slice_cut(&name, '.', &resource);
    if (!resource.size || !pdb_parse_decimal(pdb_slice_trim(pdb_json_text(value)), 0, &count) || count.units < 0) {
        trace->bad_operations++;
    } else if (count.units) {
        pdb_trace_operations operations = {count.units * pdb_power_of_ten(PDB_MAX_DECIMALS - count.decimals),
                                           pdb_recording_string(trace->reading->recording, resource)};
        attributes_for(trace, attributes)->operations_count++;
        PDB_PUSH(trace->reading->scratch, trace->operations, operations);
    }
}

static void read_lease(pdb_trace *trace, uint32_t *attributes, pdb_slice lease) {
    if (!lease.size)
        return;
    pdb_string_index text = pdb_recording_string(trace->reading->recording, lease);
    attributes_for(trace, attributes)->lease_count++;
    PDB_PUSH(trace->reading->scratch, trace->leases, text);
}

static pdb_slice unwrapped(pdb_slice text, char open, char close) {
    text = pdb_slice_trim(text);
    bool wrapped = text.size >= 2 && text.data[0] == open && text.data[text.size - 1] == close;
    return wrapped ? (pdb_slice){text.data + 1, text.size - 2} : text;
}

/* An array, or a list with commas; Jaeger has no arrays, and holds them as JSON text. */
static void read_leases(pdb_trace *trace, uint32_t *attributes, const pdb_json_value *value) {
    PDB_JSON_EACH (lease, value)
        read_lease(trace, attributes, pdb_json_text(lease));
    for (pdb_slice rest = unwrapped(pdb_json_text(value), '[', ']'), lease; pdb_slice_cut(&rest, ',', &lease);)
        read_lease(trace, attributes, unwrapped(lease, '"', '"'));
}

void pdb_trace_attribute(pdb_trace *trace, uint32_t *attributes, pdb_slice key, const pdb_json_value *value) {
    if (!pdb_json_given(value))
        return;
    if (pdb_slice_is(key, trace->cost_name)) {
        pdb_span_attributes *own = attributes_for(trace, attributes);
        own->cost = pdb_json_decimal(value, 0, trace->cost_name);
        own->has_cost = true;
    }
    if (pdb_slice_take(&key, "ops."))
        read_operations(trace, attributes, key, value);
    else if (pdb_slice_is(key, "lease_ids"))
        read_leases(trace, attributes, value);
}

uint32_t pdb_trace_merge_attributes(pdb_trace *trace, uint32_t earlier, uint32_t later) {
    if (!earlier || !later)
        return earlier | later;
    pdb_span_attributes *first = &trace->attributes.items[earlier], *last = &trace->attributes.items[later];
    if (last->has_cost)
        first->cost = last->cost, first->has_cost = true;
    if (last->operations_count)
        first->first_operations = last->first_operations, first->operations_count = last->operations_count;
    if (last->lease_count)
        first->first_lease = last->first_lease, first->lease_count = last->lease_count;
    return earlier;
}

static void put_id(pdb_buffer *out, pdb_slice id) {
    if (!id.size || strspn(id.data, "0123456789abcdefABCDEF") != id.size) {
        pdb_put(out, id.data, id.size);
        return;
    }
    size_t zeros = strspn(id.data, "0"), size = id.size - zeros;
    char *room = pdb_buffer_reserve(out, size);
    for (size_t at = 0; at < size; at++)
        room[at] = (char)(id.data[zeros + at] | 0x20);
    pdb_buffer_set_size(out, out->size + size);
}

uint32_t pdb_trace_id(pdb_trace *trace, pdb_slice trace_id, pdb_slice span_id) {
    if (!span_id.size)
        return PDB_NONE;
    pdb_buffer_set_size(&trace->id_text, 0);
    put_id(&trace->id_text, span_id);
    pdb_putc(&trace->id_text, 0);
    put_id(&trace->id_text, trace_id);
    return pdb_intern(&trace->ids, trace->id_text.data, trace->id_text.size);
}

/* Some writers give a root the parent id 0, in hexadecimal or base64. */
static bool is_zero_id(const pdb_trace *trace, uint32_t id) {
    const char *text = pdb_interner_text(&trace->ids, id);
    return !*text || pdb_same(text, "AAAAAAAAAAA=");
}

static bool seen_before(const pdb_trace *trace, pdb_interner *seen, const pdb_trace_span *span) {
    pdb_decimal cost = trace->attributes.items[span->attributes].cost;
    int64_t key[] = {span->id,    span->parent_id, span->name,          span->service,
                     span->start, span->end,       (int64_t)cost.units, cost.decimals};
    size_t known = seen->keys.count;
    return pdb_intern(seen, key, sizeof key) < known;
}

/* For each id, 1 + the index of the first span that has it. */
static uint32_t *index_by_id(pdb_trace *trace) {
    uint32_t *span_by_id = PDB_NEW(trace->reading->scratch, uint32_t, trace->ids.keys.count);
    pdb_interner seen = {.pool = trace->reading->scratch};
    int64_t copies = 0, clashes = 0;
    PDB_EACH (span, trace->spans) {
        if (span->id == PDB_NONE)
            continue;
        if (!span_by_id[span->id]) {
            span_by_id[span->id] = (uint32_t)(span - trace->spans.items) + 1;
            continue;
        }
        seen_before(trace, &seen, &trace->spans.items[span_by_id[span->id] - 1]);
        span->repeated = seen_before(trace, &seen, span);
        ++*(span->repeated ? &copies : &clashes);
    }
    pdb_trace_warn(trace, "duplicate_span", copies, "duplicate span",
                   "with the same id, name, times and cost as another: counted once");
    pdb_trace_warn(trace, "duplicate_span_id", clashes, "span",
                   "with a duplicate id: all are counted, and children go under the first with the id");
    return span_by_id;
}

static void break_cycles(pdb_trace *trace) {
    pdb_trace_span *spans = trace->spans.items;
    uint32_t *reached_from = PDB_NEW(trace->reading->scratch, uint32_t, trace->spans.count);
    int64_t cycles = 0;
    for (uint32_t walk = 1; walk <= trace->spans.count; walk++) {
        uint32_t at = walk - 1;
        for (; at != PDB_NONE && !reached_from[at]; at = spans[at].parent)
            reached_from[at] = walk;
        if (at == PDB_NONE || reached_from[at] != walk)
            continue;
        uint32_t earliest = at;
        for (uint32_t other = spans[at].parent; other != at; other = spans[other].parent)
            if (spans[other].start < spans[earliest].start)
                earliest = other;
        spans[earliest].parent = PDB_NONE;
        cycles++;
    }
    pdb_trace_warn(trace, "span_cycle", cycles, "cycle",
                   "of parent spans: the earliest span of a cycle becomes a root");
}

static void link_parents(pdb_trace *trace) {
    const uint32_t *span_by_id = index_by_id(trace);
    int64_t orphans = 0;
    PDB_EACH (span, trace->spans) {
        uint32_t id = span->repeated ? PDB_NONE : span->parent_id;
        span->parent = id == PDB_NONE || !span_by_id[id] ? PDB_NONE : span_by_id[id] - 1;
        orphans += id != PDB_NONE && !span_by_id[id] && !is_zero_id(trace, id);
    }
    pdb_trace_warn(trace, "orphan_span", orphans, "orphan span",
                   "with no parent in the file: an orphan becomes a root");
    break_cycles(trace);
}

/* A time that was never set is 0, which must not make a span 56 years long. */
static void repair_times(pdb_trace *trace) {
    pdb_time_range real = {0};
    PDB_EACH (span, trace->spans)
        if (pdb_time_is_plausible(span->start ? span->start : span->end))
            pdb_time_range_include(&real, span->start ? span->start : span->end);
    int64_t repaired = 0;
    PDB_EACH (span, trace->spans) {
        bool unstarted = real.known && !span->start;
        if (unstarted)
            span->start = pdb_time_is_plausible(span->end) ? span->end : real.first;
        if (unstarted || span->end < span->start) {
            span->end = span->start;
            repaired++;
        }
    }
    pdb_trace_warn(trace, "bad_span_times", repaired, "span",
                   "with no start, no end, or an end before the start: counted with no duration");
}

void pdb_trace_finish(pdb_trace *trace) {
    pdb_recording *recording = trace->reading->recording;
    trace->reading->input->line = 0;
    if (!trace->spans.count)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no spans");
    repair_times(trace);
    link_parents(trace);
    pdb_time_range range = {0};
    PDB_EACH (span, trace->spans) {
        pdb_time_range_include(&range, span->start);
        pdb_time_range_include(&range, span->end);
    }
    recording->clock_is_epoch = pdb_time_is_plausible(range.first);
    /* Without --slice, each service's profile covers only the time of its own spans. */
    if (recording->slice_ns) {
        if (recording->clock_is_epoch)
            range.first = pdb_step_start(range.first, recording->slice_ns);
        pdb_set_time_range(recording, range);
        recording->start_is_edge = true;
    }
    pdb_trace_record(trace);
}
