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
    uint32_t trail;        /* within a cycle: the members that it has passed (see cycles.c) */
    int64_t amount;
} pdb_share;

typedef struct pdb_holding {
    PDB_ARRAY(pdb_share) shares;
    size_t spent; /* the shares before this one are empty */
} pdb_holding;

typedef struct pdb_payment {
    uint32_t arc;
    pdb_share share;
} pdb_payment;

typedef struct pdb_flow {
    const pdb_call_graph *graph;
    pdb_pool *pool;
    uint32_t metric;
    pdb_labels_index labels;
    int64_t *left;     /* by arc: the cost that it has yet to get */
    pdb_lists out, in; /* the arcs that have a cost, by owner and by callee */
    uint32_t *components;
    pdb_holding *holdings; /* by function */
    pdb_map positions;     /* of the shares that came from outside a function's component, by function and stack */
    int64_t smallest_split, steps;
    PDB_ARRAY(pdb_payment) payments; /* promised, and not yet made */
    struct pdb_cycle_search *search;
} pdb_flow;

static inline const pdb_arc *pdb_flow_arc(const pdb_flow *flow, uint32_t arc) {
    return &flow->graph->arcs.items[arc];
}

static inline bool pdb_flow_in_cycle(const pdb_flow *flow, uint32_t arc) {
    const pdb_arc *it = pdb_flow_arc(flow, arc);
    return it->callee != PDB_NONE && flow->components[it->callee] == flow->components[it->owner];
}

static inline bool pdb_holds_shares(pdb_holding *holding) {
    while (holding->spent < holding->shares.count && !holding->shares.items[holding->spent].amount)
        holding->spent++;
    return holding->spent < holding->shares.count;
}

static inline int64_t pdb_smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Sorts indexes by their costs, the highest first. */
void pdb_sort_by_cost(uint32_t *indexes, size_t count, int64_t *costs);

/* pdb_recording_call, within the limits of an estimate. */
pdb_stack_index pdb_flow_call(pdb_flow *flow, pdb_stack_index stack, uint32_t frame);
/* Promises a share to an arc that is in no cycle. Its stack has the callers of the arc's owner. */
void pdb_flow_promise(pdb_flow *flow, uint32_t arc, pdb_share share);
/* Turns the promises into samples, and into shares of the callees. */
void pdb_flow_pay(pdb_flow *flow);
/* Promises a function's shares to those of its arcs that are in no cycle, until either run out. */
void pdb_flow_spread(pdb_flow *flow, uint32_t function);

/* cycles.c: promises the shares that have entered a component of several functions to the arcs that leave it. */
void pdb_flow_through_cycle(pdb_flow *flow, uint32_t *members, size_t count);

#endif
