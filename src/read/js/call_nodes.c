/* A call tree whose nodes name each other by id and come in any order, as in V8's profiles and Chrome's traces. */
#include "read/js/v8_profile.h"

uint32_t pdb_call_node_with_id(pdb_call_nodes *tree, int64_t id) {
    uint32_t index = pdb_map_index(&tree->positions, (uint64_t)id, tree->nodes.count);
    if (index == tree->nodes.count)
        PDB_PUSH(tree->positions.pool, tree->nodes, (pdb_call_node){.id = id, .parent = PDB_NONE, .frame = PDB_NONE});
    return index;
}

uint32_t pdb_call_node_define(pdb_call_nodes *tree, int64_t id, uint32_t frame) {
    uint32_t index = pdb_call_node_with_id(tree, id);
    pdb_call_node *node = &tree->nodes.items[index];
    if (node->state != PDB_NODE_REFERENCED && node->frame != frame)
        pdb_fail(PROFDB_BAD_INPUT, "two different nodes have the id %lld", (long long)id);
    node->frame = frame;
    node->state = PDB_NODE_DEFINED;
    return index;
}

void pdb_call_node_link(pdb_call_nodes *tree, uint32_t parent, uint32_t child) {
    pdb_call_node *node = &tree->nodes.items[child];
    if (node->parent != PDB_NONE && node->parent != parent)
        pdb_fail(PROFDB_BAD_INPUT, "node %lld has two parents", (long long)node->id);
    node->parent = parent;
}

pdb_stack_index pdb_call_node_stack(pdb_call_nodes *tree, pdb_recording *recording, uint32_t node) {
    pdb_call_node *nodes = tree->nodes.items;
    for (; node != PDB_NONE && nodes[node].state != PDB_NODE_RESOLVED; node = nodes[node].parent) {
        if (nodes[node].state != PDB_NODE_DEFINED)
            pdb_fail(PROFDB_BAD_INPUT, "node %lld is %s", (long long)nodes[node].id,
                     nodes[node].state == PDB_NODE_REFERENCED ? "used but never defined" : "its own ancestor");
        nodes[node].state = PDB_NODE_ON_PATH;
        PDB_PUSH(tree->positions.pool, tree->path, node);
    }
    pdb_stack_index stack = node == PDB_NONE ? 0 : nodes[node].stack;
    while (tree->path.count) {
        pdb_call_node *next = &nodes[tree->path.items[--tree->path.count]];
        next->stack = stack = next->frame == PDB_NONE ? stack : pdb_recording_call(recording, stack, next->frame);
        next->state = PDB_NODE_RESOLVED;
    }
    return stack;
}
