#include "read/callgraph/flow.h"

enum { MAX_STEPS = 50000000, MAX_NODES = 10000000 };

static int by_cost(const void *left, const void *right, void *context) {
    const int64_t *costs = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return costs[a] != costs[b] ? PDB_ORDER(costs[b], costs[a]) : PDB_ORDER(a, b);
}

void pdb_sort_by_cost(uint32_t *indexes, size_t count, int64_t *costs) {
    pdb_sort_with(indexes, count, sizeof *indexes, by_cost, costs);
}

pdb_stack_index pdb_flow_call(pdb_flow *flow, pdb_stack_index stack, uint32_t frame) {
    if (++flow->steps > MAX_STEPS || flow->graph->recording->stacks.count > MAX_NODES)
        pdb_fail(PROFDB_LIMIT, "its calls are so entangled that their paths pass the limit of %d nodes or %d steps",
                 MAX_NODES, MAX_STEPS);
    return pdb_recording_call(flow->graph->recording, stack, frame);
}

static void commit(pdb_flow *flow, uint32_t arc, pdb_stack_index stack, int64_t amount) {
    pdb_recording *recording = flow->graph->recording;
    uint32_t callee = pdb_flow_arc(flow, arc)->callee;
    stack = pdb_flow_call(flow, stack, pdb_flow_arc(flow, arc)->frame);
    if (callee == PDB_NONE) {
        pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), flow->metric, stack, flow->labels, amount);
        return;
    }
    pdb_share_queue *to = &flow->queues[callee];
    pdb_share *share = PDB_FIND_OR_PUSH(flow->pool, to->shares, &flow->positions, pdb_pair(callee, stack),
                                        (pdb_share){.stack = stack});
    share->amount += amount;
}

void pdb_flow_commit(pdb_flow *flow) {
    PDB_EACH (assignment, flow->assignments)
        if (assignment->share.amount)
            commit(flow, assignment->arc, assignment->share.stack, assignment->share.amount);
    flow->assignments.count = 0;
}

void pdb_flow_assign(pdb_flow *flow, uint32_t arc, pdb_share share) {
    flow->residual[arc] -= share.amount;
    PDB_PUSH(flow->pool, flow->assignments, (pdb_assignment){arc, share});
}

static void assign_part(pdb_flow *flow, pdb_share *share, uint32_t arc, int64_t amount) {
    share->amount -= amount;
    pdb_flow_assign(flow, arc, (pdb_share){share->stack, share->path, amount});
}

/* Large shares are split in proportion. The rest fill the arcs in turn, which bounds the number of stacks. */
void pdb_flow_spread(pdb_flow *flow, uint32_t function) {
    pdb_share_queue *from = &flow->queues[function];
    uint32_t *arcs = flow->out.items + flow->out.starts[function];
    size_t count = flow->out.starts[function + 1] - flow->out.starts[function];
    pdb_sort_by_cost(arcs, count, flow->residual);
    struct exit {
        uint32_t arc;
        int64_t cost;
    } *exits = pdb_resize(flow->pool, NULL, count + 1, sizeof *exits), *end = exits;
    pdb_int128 offered = 0, wanted = 0;
    for (size_t at = 0; at < count; at++)
        if (!pdb_flow_in_cycle(flow, arcs[at])) {
            *end++ = (struct exit){arcs[at], flow->residual[arcs[at]]};
            wanted += flow->residual[arcs[at]];
        }
    PDB_EACH (share, from->shares)
        offered += share->amount;
    pdb_int128 whole = offered > wanted ? offered : wanted;
    for (size_t at = 0; whole && at < from->shares.count; at++) {
        pdb_share *share = &from->shares.items[at];
        pdb_int128 amount = share->amount, part;
        for (struct exit *it = exits; it < end && (part = amount * it->cost / whole) >= flow->min_split; it++)
            assign_part(flow, share, it->arc, (int64_t)part);
    }
    for (struct exit *it = exits; it < end; it++)
        while (flow->residual[it->arc] && pdb_has_shares(from)) {
            pdb_share *share = &from->shares.items[from->first];
            assign_part(flow, share, it->arc, pdb_min64(share->amount, flow->residual[it->arc]));
        }
    pdb_resize(flow->pool, exits, 0, sizeof *exits);
}
