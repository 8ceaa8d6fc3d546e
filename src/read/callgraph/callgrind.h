/* Two kinds of Callgrind file hold the true stacks, which then need no estimate. */
#ifndef PDB_READ_CALLGRAPH_CALLGRIND_H
#define PDB_READ_CALLGRAPH_CALLGRIND_H

#include "read/callgraph/graph.h"

/* contexts.c */

typedef struct pdb_context {
    pdb_slice name, callers;
    bool nested;
} pdb_context;

pdb_context pdb_context_of(pdb_slice text);
/* If each function's context is its whole stack, adds the samples and returns true. `contexts` is by function. */
bool pdb_add_context_stacks(const pdb_call_graph *graph, const pdb_context *contexts);

/* invocations.c */

enum { PDB_INVOCATION_METRICS = 2 }; /* time, then memory */

/* A line of costs: an invocation's own, or after that one of its calls. */
typedef struct pdb_cost_line {
    uint32_t arc;
    int64_t costs[PDB_INVOCATION_METRICS];
} pdb_cost_line;

typedef PDB_ARRAY(pdb_cost_line) pdb_cost_lines;

/* If every call matches an invocation, in its function and its time, adds the samples and returns true. */
bool pdb_add_invocation_stacks(const pdb_call_graph *graph, const pdb_cost_lines *lines);

#endif
