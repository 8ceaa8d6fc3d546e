/* Callgrind's names for a function in a context: `f'2` is f within itself, and with --separate-callers `f'g'main` is f
 * as called by g from main. */
#ifndef PDB_READ_CALLGRAPH_CONTEXTS_H
#define PDB_READ_CALLGRAPH_CONTEXTS_H

#include "read/callgraph/graph.h"

typedef struct pdb_context {
    pdb_slice name, callers;
    bool nested;
} pdb_context;

pdb_context pdb_context_of(pdb_slice text);
/* If each function's context is its whole stack, adds the samples and returns true. `contexts` is by function. */
bool pdb_add_context_stacks(const pdb_call_graph *graph, const pdb_context *contexts);

#endif
