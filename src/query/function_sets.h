/* For each node of a tree, which of the followed functions are on its stack. A timeline adds each sample to its node's
 * set, and so never walks a stack. */
#ifndef PDB_QUERY_FUNCTION_SETS_H
#define PDB_QUERY_FUNCTION_SETS_H

#include "model/tree.h"

/* Set 0 is empty; any other is the set `rest` and one more function. */
typedef struct pdb_function_set {
    uint32_t rest, function;
} pdb_function_set;

typedef struct pdb_function_sets {
    pdb_pool *pool;
    const pdb_tree *tree;
    const pdb_interner *followed; /* a function is its number here */
    bool leaves_only;             /* a node's set holds its own function at most */
    PDB_ARRAY(pdb_function_set) sets;
    pdb_indexes of_node, function_of_symbol;
    pdb_map extensions;
} pdb_function_sets;

/* Covers the nodes that the tree has gained since the last call. Set `pool`, `tree`, `followed` and `leaves_only`
 * first. */
void pdb_function_sets_update(pdb_function_sets *sets);

#endif
