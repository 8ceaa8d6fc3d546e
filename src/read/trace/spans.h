/* Spans as stacks, for OTLP, Jaeger and Chrome traces. A reader gathers all of a file's spans, gives each its parent,
 * and records them. docs/formats/spans.md describes the metrics and labels. */
#ifndef PDB_READ_TRACE_SPANS_H
#define PDB_READ_TRACE_SPANS_H

#include "read/json/cursor.h"
#include "read/timed_samples.h"

typedef struct pdb_trace_span {
    int64_t start, end;
    pdb_string_index name, service;
    pdb_labels_index labels;
    uint32_t attributes; /* its index in the trace's `attributes`; 0 is none */
    uint32_t parent;     /* once the spans are linked: its index in the trace's `spans`, or PDB_NONE */
    union {
        struct {
            uint32_t id, parent_id;      /* OTLP and Jaeger: from pdb_trace_id, or PDB_NONE */
            pdb_string_index process_id; /* Jaeger */
        };
        struct {
            uint32_t track, thread; /* Chrome: spans nest within a track, which is a thread or an asynchronous task */
        };
    };
    bool asynchronous; /* its time runs alongside that of its thread's spans */
    bool repeated;     /* a copy of an earlier span */
} pdb_trace_span;

typedef struct pdb_trace_operations {
    pdb_int128 billionths;
    pdb_string_index resource;
} pdb_trace_operations;

/* The cost, operation counts and leases that a span's attributes give. */
typedef struct pdb_span_attributes {
    pdb_decimal cost;
    bool has_cost;
    uint32_t first_operations, operations_count, first_lease, lease_count;
} pdb_span_attributes;

typedef struct pdb_trace {
    pdb_reading *reading;
    const char *cost_name;
    PDB_ARRAY(pdb_trace_span) spans;
    PDB_ARRAY(pdb_span_attributes) attributes;
    PDB_ARRAY(pdb_trace_operations) operations;
    pdb_indexes leases;
    pdb_interner ids;
    pdb_buffer id_text;
    int64_t bad_operations;
} pdb_trace;

pdb_trace *pdb_trace_new(pdb_reading *reading);

/* Calls `add` on each element of the next value, an array; a failure names the span by its position in the file. */
void pdb_trace_read_spans(pdb_trace *trace, pdb_json *json, void (*add)(pdb_trace *, const pdb_json_value *));
/* Notes an attribute of the span being read, if it is the cost, a count of operations or a lease. */
void pdb_trace_attribute(pdb_trace *trace, uint32_t *attributes, pdb_slice key, const pdb_json_value *value);
/* Merges two sets of a span's attributes, of which the later wins. */
uint32_t pdb_trace_merge_attributes(pdb_trace *trace, uint32_t earlier, uint32_t later);

/* A number for a span's id within its trace, whatever the case and leading zeros of hexadecimal; PDB_NONE if empty.
 * Both texts are terminated. */
uint32_t pdb_trace_id(pdb_trace *trace, pdb_slice trace_id, pdb_slice span_id);

/* Adds the spans, whose parents are indexes and form no cycle, to the recording. Sets its default metric. */
void pdb_trace_record(pdb_trace *trace);
/* For spans that have ids and wall-clock times: repairs their times, links them to their parents and records them. */
void pdb_trace_finish(pdb_trace *trace);

/* Warns "N SUBJECT(s) REST", unless `count` is 0. */
void pdb_trace_warn(pdb_trace *trace, const char *code, int64_t count, const char *subject, const char *rest);

/* chrome_spans.c */

typedef struct pdb_chrome_spans {
    pdb_trace *trace;
    PDB_ARRAY(struct pdb_chrome_boundary) boundaries;
    int64_t inner_first; /* how much more often a complete event comes before its parent than after it */
} pdb_chrome_spans;

void pdb_chrome_complete(pdb_chrome_spans *all, pdb_trace_span span);
/* Takes an event that begins or ends a span, at `span.start`. */
void pdb_chrome_add_boundary(pdb_chrome_spans *all, pdb_trace_span span, bool begins);

/* Ends the spans, at `last_clock` if no event does, and gives them their parents. */
void pdb_chrome_nest(pdb_chrome_spans *all, int64_t last_clock);

#endif
