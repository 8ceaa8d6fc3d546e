/* Sums over a call tree: subtree totals, and self and total values by symbol with recursion counted once. */
#include "model/tree.h"

pdb_tree *pdb_tree_new(pdb_pool *pool, pdb_symbols *symbols, size_t columns) {
    pdb_tree *tree = PDB_NEW(pool, pdb_tree, 1);
    *tree = (pdb_tree){.pool = pool, .symbols = symbols, .columns = columns, .children = {.pool = pool}};
    pdb_tree_append(tree, 0, 0);
    return tree;
}

pdb_tree *pdb_tree_like(pdb_pool *pool, const pdb_tree *tree, size_t columns) {
    pdb_tree *like = PDB_NEW(pool, pdb_tree, 1);
    *like = (pdb_tree){.symbols = tree->symbols, .nodes = tree->nodes, .columns = columns};
    like->self = pdb_alloc(pool, tree->nodes.count, columns * sizeof(pdb_int128));
    return like;
}

void pdb_tree_reserve(pdb_tree *tree, size_t more) {
    PDB_RESERVE(tree->pool, tree->nodes, more);
    if (tree->self_capacity < tree->nodes.count + more)
        tree->self = pdb_grow(tree->pool, tree->self, &tree->self_capacity, tree->nodes.count + more,
                              tree->columns * sizeof(pdb_int128));
}

uint32_t pdb_tree_child(pdb_tree *tree, uint32_t parent, uint32_t symbol) {
    uint32_t node = pdb_map_add(&tree->children, pdb_pair(parent, symbol), (uint32_t)tree->nodes.count);
    return node == tree->nodes.count ? pdb_tree_append(tree, parent, symbol) : node;
}

static inline uint32_t parent_ahead(const pdb_node *nodes, size_t node) {
    return nodes[node > PDB_LOOK_AHEAD ? node - PDB_LOOK_AHEAD : 0].parent;
}

pdb_int128 *pdb_tree_totals(pdb_pool *pool, const pdb_tree *tree) {
    size_t columns = tree->columns;
    const pdb_node *nodes = tree->nodes.items;
    pdb_int128 *totals = pdb_resize(pool, NULL, tree->nodes.count, columns * sizeof *totals);
    memcpy(totals, tree->self, tree->nodes.count * columns * sizeof *totals);
    for (size_t node = tree->nodes.count - 1; node > 0; node--) {
        __builtin_prefetch(&totals[parent_ahead(nodes, node) * columns]);
        pdb_add_row(&totals[nodes[node].parent * columns], &totals[node * columns], columns);
    }
    return totals;
}

bool *pdb_tree_live(pdb_pool *pool, const pdb_tree *tree) {
    bool *live = PDB_NEW(pool, bool, tree->nodes.count);
    for (uint32_t node = (uint32_t)tree->nodes.count; node-- > 0;) {
        live[node] |= pdb_tree_has_self(tree, node);
        live[tree->nodes.items[node].parent] |= live[node];
    }
    return live;
}

/* Numbers the nodes in preorder, where a subtree is a range. A node is then outermost if it lies beyond the subtree of
 * its symbol's last outermost node. A depth-first walk would be slower, since each of its steps is a cache miss. */
bool *pdb_tree_outermost(pdb_pool *parent, const pdb_tree *tree) {
    uint32_t count = (uint32_t)tree->nodes.count;
    const pdb_node *nodes = tree->nodes.items;
    bool *outermost = PDB_NEW(parent, bool, count);
    pdb_pool *pool = pdb_pool_new(parent);
    uint32_t *ends = PDB_NEW(pool, uint32_t, count);
    for (uint32_t node = count - 1; node > 0; node--) {
        __builtin_prefetch(&ends[parent_ahead(nodes, node)]);
        ends[nodes[node].parent] += ends[node] + 1;
    }
    /* Each of `ends` turns from the number of descendants into the next free position. */
    struct {
        uint32_t node, symbol, end;
    } *order = pdb_resize(pool, NULL, count, sizeof *order);
    ends[0] = 1;
    for (uint32_t node = 1; node < count; node++) {
        __builtin_prefetch(&ends[nodes[node + PDB_LOOK_AHEAD < count ? node + PDB_LOOK_AHEAD : 0].parent]);
        uint32_t position = ends[nodes[node].parent];
        order[position].node = node;
        order[position].symbol = nodes[node].symbol;
        order[position].end = ends[nodes[node].parent] += ends[node] + 1;
        ends[node] = position + 1;
    }
    uint32_t *covered = PDB_NEW(pool, uint32_t, tree->symbols->count);
    outermost[0] = true;
    for (uint32_t position = 1; position < count; position++) {
        uint32_t *until = &covered[order[position].symbol];
        outermost[order[position].node] = position >= *until;
        *until = order[position].end > *until ? order[position].end : *until;
    }
    pdb_pool_free(pool);
    return outermost;
}

pdb_symbol_sums pdb_tree_symbol_sums(pdb_pool *pool, const pdb_tree *tree) {
    size_t columns = tree->columns, size = tree->symbols->count * columns;
    pdb_symbol_sums sums = {PDB_NEW(pool, pdb_int128, size), PDB_NEW(pool, pdb_int128, size),
                            pdb_tree_outermost(pool, tree)};
    sums.node_totals = pdb_tree_totals(pool, tree);
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        size_t at = tree->nodes.items[node].symbol * columns;
        pdb_add_row(&sums.self[at], pdb_tree_self(tree, node), columns);
        if (sums.outermost[node])
            pdb_add_row(&sums.total[at], &sums.node_totals[node * columns], columns);
    }
    return sums;
}

int pdb_symbol_order(const pdb_symbol *a, const pdb_symbol *b) {
    int order = strcmp(a->name, b->name);
    if (!order)
        order = strcmp(a->file, b->file);
    if (!order)
        order = PDB_ORDER(a->line, b->line);
    return order ? order : a->is_label != b->is_label ? a->is_label - b->is_label : PDB_ORDER(a->frame_id, b->frame_id);
}
