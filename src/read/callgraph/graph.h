/* What Callgrind and cProfile record: each function's own cost, and the cost of each pair of caller and callee. */
#ifndef PDB_READ_CALLGRAPH_GRAPH_H
#define PDB_READ_CALLGRAPH_GRAPH_H

#include "model/recording.h"

enum { PDB_GRAPH_MAX_METRICS = 64 };

typedef struct pdb_graph_function {
    pdb_frame frame; /* without a line */
    bool recursive;  /* it is known to have run within itself, so the costs of its calls may overlap */
    bool outermost;  /* it is known to have run with no caller */
    int64_t total;   /* of a recursive one, in the first metric; 0 if unknown */
    uint32_t outer;  /* if it stands for the nested calls of another function: that one's index, plus 1 */
} pdb_graph_function;

/* A line of a function, with its own cost or with that of its calls of one callee. */
typedef struct pdb_arc {
    uint32_t owner, frame;
    uint32_t callee; /* PDB_NONE for its own cost */
} pdb_arc;

/* Start one as `{.recording = recording, .pool = pool, .arc_keys = {.pool = pool}}`. */
typedef struct pdb_call_graph {
    pdb_recording *recording;
    pdb_pool *pool;
    PDB_ARRAY(pdb_graph_function) functions;
    PDB_ARRAY(pdb_arc) arcs;
    pdb_interner arc_keys;
    pdb_ids costs[PDB_GRAPH_MAX_METRICS]; /* by the recording's metric, then by arc; zeros at the end are left out */
} pdb_call_graph;

uint32_t pdb_graph_frame(const pdb_call_graph *graph, uint32_t function, int64_t line);
uint32_t pdb_graph_arc(pdb_call_graph *graph, uint32_t owner, int64_t line, uint32_t callee);
void pdb_graph_add_cost(pdb_call_graph *graph, uint32_t arc, uint32_t metric, pdb_int128 cost);
static inline int64_t pdb_graph_cost(const pdb_call_graph *graph, size_t arc, size_t metric) {
    return arc < graph->costs[metric].count ? graph->costs[metric].items[arc] : 0;
}

/* Lists of indexes: that of key `k` is items[starts[k]] up to items[starts[k + 1]]. */
typedef struct pdb_lists {
    uint32_t *starts, *items;
} pdb_lists;

#define PDB_EACH_OF(item, lists, key)                                  \
    for (const uint32_t *(item) = (lists).items + (lists).starts[key]; \
         (item) < (lists).items + (lists).starts[(key) + 1]; (item)++)

/* Lists each index under keys[index], unless that is PDB_NONE. */
pdb_lists pdb_lists_by_key(pdb_pool *pool, const uint32_t *keys, size_t count, size_t key_count);

/* Numbers the strongly connected components, so that a callee's number is never above its caller's. `arcs` lists the
 * arcs to follow, by owner. */
uint32_t *pdb_graph_components(pdb_pool *pool, const pdb_call_graph *graph, pdb_lists arcs);

/* estimate.c: adds samples whose stacks fit the graph, and labels them as estimates. */
void pdb_graph_estimate_stacks(const pdb_call_graph *graph);

#endif
