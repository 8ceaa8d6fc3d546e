/* The state of an estimate of stacks, for one metric.
 *
 * Cost flows from callers to callees. A function holds shares of it, each with the stack that it came by, and hands
 * them on to its arcs in whole units, until each arc has just its cost. So self values are exact, and so is the total
 * of a function that no share passes twice. Only the pairing of shares with arcs is a guess. */
#ifndef PDB_READ_CALLGRAPH_FLOW_H
#define PDB_READ_CALLGRAPH_FLOW_H

#include "read/callgraph/graph.h"

typedef struct pdb_share {
    pdb_stack_index stack; /* of the callers */
    uint32_t path;         /* within a cycle: the members that it has passed (see cycles.c) */
    int64_t amount;
} pdb_share;

typedef struct pdb_share_queue {
    PDB_ARRAY(pdb_share) shares;
    size_t first; /* the shares before this one are empty */
} pdb_share_queue;

typedef struct pdb_assignment {
    uint32_t arc;
    pdb_share share;
} pdb_assignment;

typedef struct pdb_flow {
    const pdb_call_graph *graph;
    pdb_pool *pool;
    uint32_t metric;
    pdb_labels_index labels;
    int64_t *residual; /* by arc: the cost that it has yet to get */
    pdb_lists out, in; /* the arcs that have a cost, by owner and by callee */
    uint32_t *components;
    pdb_share_queue *queues; /* by function */
    pdb_map positions;       /* of the shares that came from outside a function's component, by function and stack */
    int64_t min_split, steps;
    PDB_ARRAY(pdb_assignment) assignments; /* not yet committed */
    struct pdb_cycle_search *search;
} pdb_flow;

static inline const pdb_arc *pdb_flow_arc(const pdb_flow *flow, uint32_t arc) {
    return &flow->graph->arcs.items[arc];
}

static inline bool pdb_flow_in_cycle(const pdb_flow *flow, uint32_t arc) {
    const pdb_arc *it = pdb_flow_arc(flow, arc);
    return it->callee != PDB_NONE && flow->components[it->callee] == flow->components[it->owner];
}

static inline bool pdb_has_shares(pdb_share_queue *queue) {
    while (queue->first < queue->shares.count && !queue->shares.items[queue->first].amount)
        queue->first++;
    return queue->first < queue->shares.count;
}

static inline int64_t pdb_min64(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Sorts indexes by their costs, the highest first. */
void pdb_sort_by_cost(uint32_t *indexes, size_t count, int64_t *costs);

/* pdb_recording_call, within the limits of an estimate. */
pdb_stack_index pdb_flow_call(pdb_flow *flow, pdb_stack_index stack, uint32_t frame);
/* Assigns a share to an arc that is in no cycle. Its stack has the callers of the arc's owner. */
void pdb_flow_assign(pdb_flow *flow, uint32_t arc, pdb_share share);
/* Turns the assignments into samples, and into shares of the callees. */
void pdb_flow_commit(pdb_flow *flow);
/* Assigns a function's shares to those of its arcs that are in no cycle, until either run out. */
void pdb_flow_spread(pdb_flow *flow, uint32_t function);

/* cycles.c: assigns the shares that have entered a component of several functions to the arcs that leave it. */
void pdb_flow_through_cycle(pdb_flow *flow, uint32_t *members, size_t count);

#endif
