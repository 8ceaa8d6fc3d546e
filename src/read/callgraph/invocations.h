/* Xdebug writes each call of a function by itself, as it returns. So its callees are the calls just before it, and the
 * order gives the true stacks. Fibers break that order. */
#ifndef PDB_READ_CALLGRAPH_INVOCATIONS_H
#define PDB_READ_CALLGRAPH_INVOCATIONS_H

#include "read/callgraph/graph.h"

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
