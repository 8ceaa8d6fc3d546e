/* Stacks that fit a call graph: makes its costs consistent, and lets them flow from the roots (see flow.h). */
#include "model/estimates.h"
#include "read/callgraph/flow.h"

enum { MAX_SPLITS = 100000 }; /* proportional ones, for one metric */

/* Makes what enters a component equal what it spends: calls that claim more are scaled down, and what no call accounts
 * for starts a stack. Returns what it spends. Its callees must have been balanced. */
static int64_t balance(pdb_flow *flow, const uint32_t *members, size_t count) {
    pdb_int128 spent = 0, entering = 0, best = 0;
    uint32_t root = PDB_NONE;
    for (size_t at = 0; at < count; at++) {
        pdb_int128 surplus = (pdb_int128)flow->graph->functions.items[members[at]].outermost << 100;
        PDB_EACH_OF (arc, flow->out, members[at]) {
            surplus += flow->residual[*arc];
            spent += pdb_flow_in_cycle(flow, *arc) ? 0 : flow->residual[*arc];
        }
        PDB_EACH_OF (arc, flow->in, members[at]) {
            surplus -= flow->residual[*arc];
            entering += pdb_flow_in_cycle(flow, *arc) ? 0 : flow->residual[*arc];
        }
        if (root == PDB_NONE || surplus > best)
            root = members[at], best = surplus;
    }
    if (spent > entering)
        PDB_PUSH(flow->pool, flow->queues[root].shares, (pdb_share){.amount = (int64_t)(spent - entering)});
    pdb_int128 unshared = spent;
    for (size_t at = 0; at < count; at++)
        PDB_EACH_OF (arc, flow->in, members[at])
            if (!pdb_flow_in_cycle(flow, *arc) && entering > unshared && entering) {
                int64_t claimed = flow->residual[*arc];
                unshared -= flow->residual[*arc] = (int64_t)(claimed * unshared / entering);
                entering -= claimed;
            }
    return (int64_t)spent;
}

/* A negative cost, such as memory that was freed, cannot flow, and stays with its function alone. */
static void load_costs(pdb_flow *flow) {
    const pdb_call_graph *graph = flow->graph;
    uint32_t *owners = PDB_NEW(flow->pool, uint32_t, graph->arcs.count),
             *callees = PDB_NEW(flow->pool, uint32_t, graph->arcs.count);
    pdb_int128 total = 0;
    for (uint32_t at = 0; at < graph->arcs.count; at++) {
        const pdb_arc *arc = pdb_flow_arc(flow, at);
        int64_t cost = flow->residual[at] = pdb_graph_cost(graph, at, flow->metric);
        bool flows = cost > 0 && arc->callee != arc->owner;
        owners[at] = flows ? arc->owner : PDB_NONE;
        callees[at] = flows ? arc->callee : PDB_NONE;
        total += flows && arc->callee == PDB_NONE ? cost : 0;
        if (cost < 0 && arc->callee == PDB_NONE)
            pdb_recording_add(graph->recording, pdb_recording_profile(graph->recording, 0, 0), flow->metric,
                              pdb_flow_call(flow, 0, arc->frame), flow->labels, cost);
    }
    if (!pdb_fits_int64(total))
        pdb_fail(PROFDB_LIMIT, "its costs add up to more than 2^63 - 1, the limit for one profile");
    flow->out = pdb_lists_by_key(flow->pool, owners, graph->arcs.count, graph->functions.count);
    flow->in = pdb_lists_by_key(flow->pool, callees, graph->arcs.count, graph->functions.count);
}

static void estimate_metric(pdb_flow *flow) {
    size_t count = flow->graph->functions.count;
    flow->residual = PDB_NEW(flow->pool, int64_t, flow->graph->arcs.count);
    flow->queues = PDB_NEW(flow->pool, pdb_share_queue, count);
    load_costs(flow);
    flow->components = pdb_graph_components(flow->pool, flow->graph, flow->out);
    pdb_lists members = pdb_lists_by_key(flow->pool, flow->components, count, count);
    pdb_int128 passing = 0;
    for (size_t at = 0; at < count; at++)
        passing += balance(flow, members.items + members.starts[at], members.starts[at + 1] - members.starts[at]);
    flow->min_split = (int64_t)(passing / MAX_SPLITS < INT64_MAX ? passing / MAX_SPLITS + 1 : INT64_MAX);
    for (size_t at = count; at-- > 0;) {
        size_t size = members.starts[at + 1] - members.starts[at];
        if (size == 1)
            pdb_flow_spread(flow, members.items[members.starts[at]]);
        else if (size)
            pdb_flow_through_cycle(flow, members.items + members.starts[at], size);
        pdb_flow_commit(flow);
    }
}

void pdb_graph_estimate_stacks(const pdb_call_graph *graph) {
    int64_t steps = 0;
    for (uint32_t metric = 0; metric < graph->recording->metrics.count; metric++) {
        pdb_pool *pool = pdb_pool_new(graph->pool);
        pdb_flow flow = {
            graph, pool, metric, pdb_estimated_labels(graph->recording), .positions = {.pool = pool}, .steps = steps};
        if (graph->costs[metric].count)
            estimate_metric(&flow);
        steps = flow.steps;
        pdb_pool_free(pool);
    }
}
