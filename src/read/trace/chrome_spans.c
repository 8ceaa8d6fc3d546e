#include "read/trace/chrome_spans.h"

/* How far down the open spans an end looks for its name; and the overlap that rounding to microseconds explains. */
enum { FARTHEST_MATCH = 256, ROUNDING_NS = 1000 };

static bool strictly_holds(const pdb_trace_span *outer, const pdb_trace_span *inner) {
    return outer->id == inner->id && outer->start < inner->start && inner->end < outer->end && outer->end != INT64_MAX;
}

void pdb_chrome_complete(pdb_chrome_spans *all, pdb_trace_span span) {
    pdb_trace *trace = all->trace;
    if (trace->spans.count) {
        const pdb_trace_span *previous = &trace->spans.items[trace->spans.count - 1];
        all->inner_first += strictly_holds(&span, previous) - strictly_holds(previous, &span);
    }
    PDB_PUSH(trace->reading->scratch, trace->spans, span);
}

static void add_mark(pdb_chrome_spans *all, const pdb_trace_span *span, uint32_t begun) {
    pdb_chrome_mark mark = {span->start, span->id, (uint32_t)all->marks.count, begun, span->name, span->extras};
    PDB_PUSH(all->trace->reading->scratch, all->marks, mark);
}

void pdb_chrome_begin(pdb_chrome_spans *all, pdb_trace_span span) {
    add_mark(all, &span, (uint32_t)all->trace->spans.count);
    /* It keeps this end until an event gives it another. */
    span.end = INT64_MAX;
    PDB_PUSH(all->trace->reading->scratch, all->trace->spans, span);
}

void pdb_chrome_end(pdb_chrome_spans *all, pdb_trace_span span) {
    add_mark(all, &span, PDB_NONE);
}

static int compare_marks(const void *left, const void *right, void *context) {
    const pdb_chrome_mark *a = left, *b = right;
    (void)context;
    return a->track != b->track   ? PDB_ORDER(a->track, b->track)
           : a->clock != b->clock ? PDB_ORDER(a->clock, b->clock)
                                  : PDB_ORDER(a->position, b->position);
}

/* Ends the innermost open span that has the mark's name, if it gives one. */
static bool close_span(pdb_trace *trace, pdb_indexes *open, const pdb_chrome_mark *mark) {
    for (size_t at = open->count; at-- && open->count - at <= FARTHEST_MATCH;) {
        pdb_trace_span *span = &trace->spans.items[open->items[at]];
        if (mark->name && span->name != mark->name)
            continue;
        span->end = mark->clock;
        span->extras = pdb_trace_merge_extras(trace, span->extras, mark->extras);
        memmove(open->items + at, open->items + at + 1, (--open->count - at) * sizeof *open->items);
        return true;
    }
    return false;
}

static void pair_marks(pdb_chrome_spans *all, int64_t last_clock) {
    pdb_trace *trace = all->trace;
    pdb_indexes open = {0};
    int64_t unbegun = 0, unended = 0;
    pdb_sort(all->marks.items, all->marks.count, sizeof *all->marks.items, compare_marks, NULL);
    PDB_EACH (mark, all->marks) {
        if (mark > all->marks.items && mark->track != mark[-1].track)
            open.count = 0;
        if (mark->span != PDB_NONE)
            PDB_PUSH(trace->reading->scratch, open, mark->span);
        else
            unbegun += !close_span(trace, &open, mark);
    }
    PDB_EACH (span, trace->spans)
        if (span->end == INT64_MAX) {
            span->end = last_clock;
            unended++;
        }
    pdb_trace_warn(trace, "unmatched_end", unbegun, "end event", "with no beginning: ignored");
    pdb_trace_warn(trace, "unfinished_span", unended, "span", "with no end: counted until the last event of the trace");
}

/* Outer spans come first. Of two with the same times, the file's habit says which is outer. */
static int compare_spans(const void *left, const void *right, void *context) {
    const pdb_chrome_spans *all = context;
    const pdb_trace_span *a = &all->trace->spans.items[*(const uint32_t *)left],
                         *b = &all->trace->spans.items[*(const uint32_t *)right];
    if (a->id != b->id)
        return PDB_ORDER(a->id, b->id);
    if (a->start != b->start)
        return PDB_ORDER(a->start, b->start);
    return a->end != b->end ? PDB_ORDER(b->end, a->end) : all->inner_first > 0 ? PDB_ORDER(b, a) : PDB_ORDER(a, b);
}

/* Rounded times make spans stick out a little, so half of one being inside is enough. */
static bool mostly_holds(const pdb_trace_span *outer, const pdb_trace_span *inner) {
    return outer->id == inner->id && inner->start < outer->end && outer->end - inner->start >= inner->end - outer->end;
}

void pdb_chrome_nest(pdb_chrome_spans *all, int64_t last_clock) {
    pdb_trace *trace = all->trace;
    pair_marks(all, last_clock);
    pdb_trace_span *spans = trace->spans.items;
    uint32_t *order = PDB_NEW(trace->reading->scratch, uint32_t, trace->spans.count), outer = PDB_NONE;
    for (uint32_t index = 0; index < trace->spans.count; index++)
        order[index] = index;
    pdb_sort(order, trace->spans.count, sizeof *order, compare_spans, all);
    int64_t crossing = 0;
    for (size_t at = 0; at < trace->spans.count; at++) {
        pdb_trace_span *span = &spans[order[at]];
        bool crosses = false;
        for (; outer != PDB_NONE; outer = spans[outer].parent) {
            const pdb_trace_span *other = &spans[outer];
            crosses |=
                other->id == span->id && other->end - span->start > ROUNDING_NS && span->end - other->end > ROUNDING_NS;
            if (mostly_holds(other, span))
                break;
        }
        crossing += crosses;
        span->parent = outer;
        outer = order[at];
    }
    pdb_trace_warn(trace, "overlapping_spans", crossing, "span",
                   "only partly inside another on the same thread: nested if at least half inside");
}
