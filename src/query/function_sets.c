#include "query/function_sets.h"

static uint32_t set_with(pdb_function_sets *sets, uint32_t set, uint32_t function) {
    uint32_t known = pdb_map_get(&sets->extensions, pdb_pair(set, function));
    if (known)
        return known;
    uint32_t holder = set;
    while (holder && sets->sets.items[holder].function != function)
        holder = sets->sets.items[holder].rest;
    if (!holder)
        PDB_PUSH(sets->pool, sets->sets, (pdb_function_set){set, function});
    return pdb_map_add(&sets->extensions, pdb_pair(set, function), holder ? set : (uint32_t)sets->sets.count - 1);
}

void pdb_function_sets_update(pdb_function_sets *sets) {
    const pdb_tree *tree = sets->tree;
    if (!sets->sets.count) {
        sets->extensions.pool = sets->pool;
        PDB_PUSH(sets->pool, sets->sets, (pdb_function_set){0, PDB_NONE});
        PDB_PUSH(sets->pool, sets->function_of_symbol, PDB_NONE);
        PDB_PUSH(sets->pool, sets->of_node, 0);
    }
    while (sets->function_of_symbol.count < tree->symbols->count) {
        const char *name = tree->symbols->items[sets->function_of_symbol.count].name;
        PDB_PUSH(sets->pool, sets->function_of_symbol, pdb_interned(sets->followed, name, strlen(name)));
    }
    PDB_RESERVE(sets->pool, sets->of_node, tree->nodes.count - sets->of_node.count);
    while (sets->of_node.count < tree->nodes.count) {
        pdb_node node = tree->nodes.items[sets->of_node.count];
        uint32_t set = sets->leaves_only ? 0 : sets->of_node.items[node.parent];
        uint32_t function = sets->function_of_symbol.items[node.symbol];
        sets->of_node.items[sets->of_node.count++] = function == PDB_NONE ? set : set_with(sets, set, function);
    }
}
