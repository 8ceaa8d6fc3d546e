/* Chrome trace events as spans. They name no parents: within a track, nesting follows from their times. */
#include "read/trace/spans.h"

/* How far down the open spans an end looks for its name; and the overlap that rounding to microseconds explains. */
enum { MAX_MATCH_DEPTH = 256, ROUNDING_NS = 1000 };

/* The beginning or end of a span whose other half is another event. */
typedef struct pdb_chrome_boundary {
    int64_t clock;
    uint32_t track, position;
    uint32_t span; /* the one that it begins, or PDB_NONE */
    pdb_string_index name;
    uint32_t attributes;
} pdb_chrome_boundary;

static bool strictly_contains(const pdb_trace_span *outer, const pdb_trace_span *inner) {
    return outer->track == inner->track && outer->start < inner->start && inner->end < outer->end &&
           outer->end != INT64_MAX;
}

void pdb_chrome_complete(pdb_chrome_spans *all, pdb_trace_span span) {
    pdb_trace *trace = all->trace;
    if (trace->spans.count) {
        const pdb_trace_span *previous = &trace->spans.items[trace->spans.count - 1];
        all->inner_first += strictly_contains(&span, previous) - strictly_contains(previous, &span);
    }
    PDB_PUSH(trace->reading->scratch, trace->spans, span);
}

void pdb_chrome_add_boundary(pdb_chrome_spans *all, pdb_trace_span span, bool begins) {
    pdb_trace *trace = all->trace;
    pdb_chrome_boundary boundary = {.clock = span.start,
                                    .track = span.track,
                                    .position = (uint32_t)all->boundaries.count,
                                    .span = begins ? (uint32_t)trace->spans.count : PDB_NONE,
                                    .name = span.name,
                                    .attributes = span.attributes};
    PDB_PUSH(trace->reading->scratch, all->boundaries, boundary);
    span.end = INT64_MAX; /* until an event ends it */
    if (begins)
        PDB_PUSH(trace->reading->scratch, trace->spans, span);
}

static int compare_boundaries(const void *left, const void *right) {
    const pdb_chrome_boundary *a = left, *b = right;
    return a->track != b->track   ? PDB_ORDER(a->track, b->track)
           : a->clock != b->clock ? PDB_ORDER(a->clock, b->clock)
                                  : PDB_ORDER(a->position, b->position);
}

/* Ends the innermost open span that has the end event's name, or any name if the event gives none. */
static bool close_span(pdb_trace *trace, pdb_indexes *open, const pdb_chrome_boundary *boundary) {
    for (size_t at = open->count; at-- && open->count - at <= MAX_MATCH_DEPTH;) {
        pdb_trace_span *span = &trace->spans.items[open->items[at]];
        if (boundary->name && span->name != boundary->name)
            continue;
        span->end = boundary->clock;
        span->attributes = pdb_trace_merge_attributes(trace, span->attributes, boundary->attributes);
        memmove(open->items + at, open->items + at + 1, (--open->count - at) * sizeof *open->items);
        return true;
    }
    return false;
}

static void pair_boundaries(pdb_chrome_spans *all, int64_t last_clock) {
    pdb_trace *trace = all->trace;
    pdb_indexes open = {0};
    int64_t unmatched_ends = 0, unfinished = 0;
    PDB_SORT(all->boundaries, compare_boundaries);
    PDB_EACH (boundary, all->boundaries) {
        if (boundary > all->boundaries.items && boundary->track != boundary[-1].track)
            open.count = 0;
        if (boundary->span != PDB_NONE)
            PDB_PUSH(trace->reading->scratch, open, boundary->span);
        else
            unmatched_ends += !close_span(trace, &open, boundary);
    }
    PDB_EACH (span, trace->spans)
        if (span->end == INT64_MAX) {
            span->end = last_clock;
            unfinished++;
        }
    pdb_trace_warn(trace, "unmatched_end", unmatched_ends, "end event", "with no beginning: ignored");
    pdb_trace_warn(trace, "unfinished_span", unfinished, "span",
                   "with no end: counted until the last event of the trace");
}

/* Outer spans come first. Two spans with the same times nest in the order that the rest of the file uses. */
static int compare_spans(const void *left, const void *right, void *context) {
    const pdb_chrome_spans *all = context;
    const pdb_trace_span *a = &all->trace->spans.items[*(const uint32_t *)left],
                         *b = &all->trace->spans.items[*(const uint32_t *)right];
    if (a->track != b->track)
        return PDB_ORDER(a->track, b->track);
    if (a->start != b->start)
        return PDB_ORDER(a->start, b->start);
    return a->end != b->end ? PDB_ORDER(b->end, a->end) : all->inner_first > 0 ? PDB_ORDER(b, a) : PDB_ORDER(a, b);
}

/* Rounded times make spans stick out a little, so half of one being inside is enough. */
static bool mostly_contains(const pdb_trace_span *outer, const pdb_trace_span *inner) {
    return outer->track == inner->track && inner->start < outer->end &&
           outer->end - inner->start >= inner->end - outer->end;
}

void pdb_chrome_nest(pdb_chrome_spans *all, int64_t last_clock) {
    pdb_trace *trace = all->trace;
    pair_boundaries(all, last_clock);
    pdb_trace_span *spans = trace->spans.items;
    uint32_t *order = PDB_NEW(trace->reading->scratch, uint32_t, trace->spans.count), outer = PDB_NONE;
    for (uint32_t index = 0; index < trace->spans.count; index++)
        order[index] = index;
    pdb_sort_with(order, trace->spans.count, sizeof *order, compare_spans, all);
    int64_t crossing = 0;
    for (size_t at = 0; at < trace->spans.count; at++) {
        pdb_trace_span *span = &spans[order[at]];
        bool crosses = false;
        for (; outer != PDB_NONE; outer = spans[outer].parent) {
            const pdb_trace_span *other = &spans[outer];
            crosses |= other->track == span->track && other->end - span->start > ROUNDING_NS &&
                       span->end - other->end > ROUNDING_NS;
            if (mostly_contains(other, span))
                break;
        }
        crossing += crosses;
        span->parent = outer;
        outer = order[at];
    }
    pdb_trace_warn(trace, "overlapping_spans", crossing, "span",
                   "only partly inside another on the same thread: nested if at least half inside");
}
