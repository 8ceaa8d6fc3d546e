/* A call tree in flat arrays, and the pruned views of it that people see. */
#ifndef PDB_MODEL_TREE_H
#define PDB_MODEL_TREE_H

#include "base/map.h"
#include "base/number.h"

/* What a node stands for. Strings are never NULL. */
typedef struct pdb_symbol {
    const char *name; /* a function's stable name; at file granularity the file's; or a label's value */
    const char *file; /* "" if unknown; at function granularity, the least by name of those in the selection */
    int64_t line;     /* at line and frame granularity; else, or if unknown, 0 */
    int64_t frame_id; /* at frame granularity */
    bool is_label;    /* a level made by --by */
} pdb_symbol;

typedef PDB_ARRAY(pdb_symbol) pdb_symbols;

/* A node's parent can lie anywhere in memory, so loops over nodes prefetch it this many iterations ahead. */
#define PDB_LOOK_AHEAD 16

typedef struct pdb_node {
    uint32_t parent, symbol;
} pdb_node;

/* Node 0 is the root, with symbol 0, and stands for the empty stack. A parent comes before its children.
 * Each node has `columns` values. Siblings may share a symbol, unless the tree was built by pdb_tree_child. */
typedef struct pdb_tree {
    pdb_pool *pool;
    pdb_symbols *symbols;
    PDB_ARRAY(pdb_node) nodes;
    size_t columns;
    pdb_int128 *self; /* [node * columns + column] */
    size_t self_capacity;
    pdb_map children;
} pdb_tree;

pdb_tree *pdb_tree_new(pdb_pool *pool, pdb_symbols *symbols, size_t columns);
/* The same nodes with `columns` zeroed values each, for splitting a tree's weight another way. It cannot grow. */
pdb_tree *pdb_tree_like(pdb_pool *pool, const pdb_tree *tree, size_t columns);
void pdb_tree_reserve(pdb_tree *tree, size_t more);
/* Finds the child that an earlier call made, or adds it. */
uint32_t pdb_tree_child(pdb_tree *tree, uint32_t parent, uint32_t symbol);

static inline pdb_int128 *pdb_tree_self(const pdb_tree *tree, uint32_t node) {
    return &tree->self[(size_t)node * tree->columns];
}

static inline bool pdb_tree_has_self(const pdb_tree *tree, uint32_t node) {
    pdb_int128 any = 0;
    for (size_t column = 0; column < tree->columns; column++)
        any |= pdb_tree_self(tree, node)[column];
    return any != 0;
}

/* Adds a node without checking whether the parent has a child with that symbol already. */
static inline uint32_t pdb_tree_append(pdb_tree *tree, uint32_t parent, uint32_t symbol) {
    if (tree->nodes.count == tree->nodes.capacity || tree->nodes.count == tree->self_capacity)
        pdb_tree_reserve(tree, 1);
    uint32_t node = (uint32_t)tree->nodes.count++;
    tree->nodes.items[node] = (pdb_node){parent, symbol};
    pdb_int128 *self = pdb_tree_self(tree, node);
    self[0] = 0;
    for (size_t column = 1; column < tree->columns; column++)
        self[column] = 0;
    return node;
}

static inline void pdb_add_row(pdb_int128 *into, const pdb_int128 *from, size_t columns) {
    for (size_t column = 0; column < columns; column++)
        into[column] = pdb_add(into[column], from[column]);
}

/* Laid out as `self`: each node's value with its descendants'. */
pdb_int128 *pdb_tree_totals(pdb_pool *pool, const pdb_tree *tree);
/* For each node, whether no ancestor has its symbol. Adding up only those counts a recursive sample once. */
bool *pdb_tree_outermost(pdb_pool *pool, const pdb_tree *tree);

/* For each node, whether it or a descendant has a value other than zero. */
bool *pdb_tree_live(pdb_pool *pool, const pdb_tree *tree);

/* Self and total values by symbol, at [symbol * columns + column]. A total counts a recursive sample once. Symbol 0 has
 * the empty stack's self value and the grand total. */
typedef struct pdb_symbol_sums {
    pdb_int128 *self, *total;
    const bool *outermost;         /* as from pdb_tree_outermost */
    const pdb_int128 *node_totals; /* as from pdb_tree_totals */
} pdb_symbol_sums;
pdb_symbol_sums pdb_tree_symbol_sums(pdb_pool *pool, const pdb_tree *tree);

typedef struct pdb_view_options {
    bool invert;
    const char *function; /* root the view at the outermost calls of the function with this name */
    uint32_t symbol;      /* or at those of this symbol */
    uint32_t max_depth;   /* deeper nodes count as pruned; 0 is any depth */
    double min_fraction;
    size_t width_columns; /* pruning goes by the magnitudes in the first so many columns; default 1 */
} pdb_view_options;

typedef struct pdb_view_node {
    uint32_t parent, symbol, depth;
} pdb_view_node;

/* Nodes in preorder, with distinct siblings sorted by name, file and line. Totals include what was pruned. */
typedef struct pdb_view {
    PDB_ARRAY(pdb_view_node) nodes;
    size_t columns;
    PDB_ARRAY(pdb_int128) self, total; /* [node * columns + column] */
    size_t pruned;                     /* the children that were dropped, not counting their descendants */
} pdb_view;

/* Builds only the nodes that survive pruning. Subtrees whose values are all zero are left out. */
pdb_view *pdb_tree_view(pdb_pool *pool, const pdb_tree *tree, pdb_view_options options);

/* For many views of one tree, which must not change meanwhile: each then costs only the nodes that it visits.
 * The tree's symbol sums, if not NULL, save it some work. */
typedef struct pdb_viewer pdb_viewer;
pdb_viewer *pdb_viewer_new(pdb_pool *pool, const pdb_tree *tree, const pdb_symbol_sums *sums);
pdb_view *pdb_viewer_view(pdb_pool *pool, pdb_viewer *viewer, pdb_view_options options);

/* By name, file and line. */
int pdb_symbol_order(const pdb_symbol *a, const pdb_symbol *b);

#endif
