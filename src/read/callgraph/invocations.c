/* Xdebug writes each call of a function by itself, as it returns. So its callees are the calls just before it, and the
 * order gives the true stacks. Fibers break that order. */
#include "read/callgraph/callgrind.h"

enum { TICK_NS = 1000 }; /* each time is rounded to this or less */

static const pdb_arc *arc_of(const pdb_call_graph *graph, const pdb_cost_line *line) {
    return &graph->arcs.items[line->arc];
}

static bool calls_match(const pdb_call_graph *graph, const pdb_cost_lines *lines) {
    typedef struct returned {
        uint32_t function;
        pdb_int128 time, rounding;
    } returned;
    PDB_ARRAY(returned) unclaimed = {0};
    for (size_t start = 0, end; start < lines->count; start = end) {
        const pdb_arc *own = arc_of(graph, &lines->items[start]);
        for (end = start + 1; end < lines->count && arc_of(graph, &lines->items[end])->callee != PDB_NONE;)
            end++;
        if (own->callee != PDB_NONE)
            return false;
        pdb_int128 time = lines->items[start].costs[0];
        for (const pdb_cost_line *call = &lines->items[end - 1]; call > &lines->items[start]; call--) {
            if (!unclaimed.count || arc_of(graph, call)->owner != own->owner)
                return false;
            returned callee = unclaimed.items[--unclaimed.count];
            if (callee.function != arc_of(graph, call)->callee ||
                pdb_abs(callee.time - call->costs[0]) > callee.rounding)
                return false;
            time += call->costs[0];
        }
        PDB_PUSH(graph->pool, unclaimed, (returned){own->owner, time, (pdb_int128)(end - start + 1) * TICK_NS});
    }
    return true;
}

/* Read backwards, each invocation comes before its callees. */
bool pdb_add_invocation_stacks(const pdb_call_graph *graph, const pdb_cost_lines *lines) {
    pdb_recording *recording = graph->recording;
    if (!lines->count || recording->metrics.count > PDB_INVOCATION_METRICS || !calls_match(graph, lines))
        return false;
    pdb_indexes awaited = {0}; /* the callers' stacks of the invocations that are still to come */
    for (size_t end = lines->count, start = end; start-- > 0;) {
        const pdb_cost_line *own = &lines->items[start];
        if (arc_of(graph, own)->callee != PDB_NONE)
            continue;
        pdb_stack_index above = awaited.count ? awaited.items[--awaited.count] : 0;
        pdb_stack_index stack = pdb_recording_call(recording, above, arc_of(graph, own)->frame);
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++)
            pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), metric, stack, 0, own->costs[metric]);
        for (const pdb_cost_line *call = own + 1; call < lines->items + end; call++)
            PDB_PUSH(graph->pool, awaited, pdb_recording_call(recording, above, arc_of(graph, call)->frame));
        end = start;
    }
    return true;
}
