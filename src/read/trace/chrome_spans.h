/* Chrome trace events as spans. They name no parents: within a track, nesting follows from their times. */
#ifndef PDB_READ_TRACE_CHROME_SPANS_H
#define PDB_READ_TRACE_CHROME_SPANS_H

#include "read/trace/spans.h"

/* The beginning or end of a span whose other half is another event. */
typedef struct pdb_chrome_boundary {
    int64_t clock;
    uint32_t track, position;
    uint32_t span; /* the one that it begins, or PDB_NONE */
    pdb_string_index name;
    uint32_t attributes;
} pdb_chrome_boundary;

typedef struct pdb_chrome_spans {
    pdb_trace *trace;
    PDB_ARRAY(pdb_chrome_boundary) boundaries;
    int64_t inner_first; /* how much more often a complete event comes before its parent than after it */
} pdb_chrome_spans;

void pdb_chrome_complete(pdb_chrome_spans *all, pdb_trace_span span);
void pdb_chrome_begin(pdb_chrome_spans *all, pdb_trace_span span);
void pdb_chrome_end(pdb_chrome_spans *all, pdb_trace_span span);

/* Ends the spans, at `last_clock` if no event does, and gives them their parents. */
void pdb_chrome_nest(pdb_chrome_spans *all, int64_t last_clock);

#endif
