/* A call tree whose nodes name each other by id and come in any order, as in V8's profiles and Chrome's traces. */
#ifndef PDB_READ_JS_CALL_NODES_H
#define PDB_READ_JS_CALL_NODES_H

#include "model/recording.h"

typedef struct pdb_call_node {
    int64_t id;
    uint32_t parent, frame; /* either may be PDB_NONE; a node with no frame is left out of stacks */
    pdb_stack_index stack;
    enum { PDB_NODE_REFERENCED, PDB_NODE_DEFINED, PDB_NODE_ON_PATH, PDB_NODE_RESOLVED } state;
} pdb_call_node;

/* Start one as `{.positions = {.pool = pool}}`. */
typedef struct pdb_call_nodes {
    pdb_map positions;
    PDB_ARRAY(pdb_call_node) nodes;
    pdb_indexes path;
} pdb_call_nodes;

/* These return the node's index. Nodes are numbered from 0 as they are first named. */
uint32_t pdb_call_node_with_id(pdb_call_nodes *tree, int64_t id);
uint32_t pdb_call_node_define(pdb_call_nodes *tree, int64_t id, uint32_t frame);
void pdb_call_node_link(pdb_call_nodes *tree, uint32_t parent, uint32_t child);

/* Call it once all nodes are defined. Fails on a cycle, and on a node that is referenced but not defined. */
pdb_stack_index pdb_call_node_stack(pdb_call_nodes *tree, pdb_recording *recording, uint32_t node);

#endif
