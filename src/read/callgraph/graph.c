#include "read/callgraph/graph.h"

uint32_t pdb_graph_frame(const pdb_call_graph *graph, uint32_t function, int64_t line) {
    pdb_frame frame = graph->functions.items[function].frame;
    frame.line = line;
    return pdb_recording_frame(graph->recording, frame);
}

uint32_t pdb_graph_arc(pdb_call_graph *graph, uint32_t owner, int64_t line, uint32_t callee) {
    const uint64_t key[] = {pdb_pair(owner, callee), (uint64_t)line};
    uint32_t arc = pdb_intern(&graph->arc_keys, key, sizeof key);
    if (arc == graph->arcs.count)
        PDB_PUSH(graph->pool, graph->arcs, (pdb_arc){owner, pdb_graph_frame(graph, owner, line), callee});
    return arc;
}

void pdb_graph_add_cost(pdb_call_graph *graph, uint32_t arc, uint32_t metric, pdb_int128 cost) {
    if (!cost)
        return;
    pdb_ids *costs = &graph->costs[metric];
    while (costs->count <= arc)
        PDB_PUSH(graph->pool, *costs, 0);
    cost = pdb_add(cost, costs->items[arc]);
    if (!pdb_fits_int64(cost))
        pdb_fail(PROFDB_LIMIT, "a function's cost is more than the limit of 2^63 - 1");
    costs->items[arc] = (int64_t)cost;
}

pdb_lists pdb_lists_by_key(pdb_pool *pool, const uint32_t *keys, size_t count, size_t key_count) {
    pdb_lists lists = {PDB_NEW(pool, uint32_t, key_count + 2), PDB_NEW(pool, uint32_t, count + 1)};
    for (size_t at = 0; at < count; at++)
        if (keys[at] != PDB_NONE)
            lists.starts[keys[at] + 2]++;
    for (size_t key = 2; key < key_count + 2; key++)
        lists.starts[key] += lists.starts[key - 1];
    for (uint32_t at = 0; at < count; at++)
        if (keys[at] != PDB_NONE)
            lists.items[lists.starts[keys[at] + 1]++] = at;
    return lists;
}

/* Tarjan's algorithm, with a stack of its own. */
uint32_t *pdb_graph_components(pdb_pool *pool, const pdb_call_graph *graph, pdb_lists arcs) {
    size_t count = graph->functions.count, depth = 0, open_count = 0;
    struct visit {
        uint32_t number, lowest, arcs_done;
    } *visits = PDB_NEW(pool, struct visit, count);
    uint32_t *path = PDB_NEW(pool, uint32_t, count), *open = PDB_NEW(pool, uint32_t, count);
    uint32_t *components = memset(PDB_NEW(pool, uint32_t, count + 1), 0xFF, count * sizeof(uint32_t));
    uint32_t visited = 0, closed = 0;
    for (uint32_t start = 0; start < count; start++) {
        if (!visits[start].number)
            path[depth++] = start;
        while (depth) {
            uint32_t function = path[depth - 1];
            struct visit *visit = &visits[function];
            if (!visit->number) {
                visit->number = visit->lowest = ++visited;
                open[open_count++] = function;
            }
            uint32_t next = arcs.starts[function] + visit->arcs_done;
            if (next == arcs.starts[function + 1]) {
                depth--;
                while (visit->lowest == visit->number && components[function] == PDB_NONE)
                    components[open[--open_count]] = closed;
                closed += visit->lowest == visit->number;
                continue;
            }
            uint32_t callee = graph->arcs.items[arcs.items[next]].callee;
            if (callee != PDB_NONE && !visits[callee].number) {
                path[depth++] = callee;
                continue;
            }
            if (callee != PDB_NONE && components[callee] == PDB_NONE && visits[callee].lowest < visit->lowest)
                visit->lowest = visits[callee].lowest;
            visit->arcs_done++;
        }
    }
    return components;
}
