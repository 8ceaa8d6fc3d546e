/* Pruned views of a tree: forward, inverted, or rooted at a function.
 *
 * A node of the view stands for a set of walks through the tree. Its children come from moving each walk one step
 * (down to the children, or if inverted up to the parent) and grouping by symbol, and only the groups that are heavy
 * enough walk on. So nothing is built that is then pruned, and no path is invented. */
#include "model/tree.h"

/* Near the root, a node whose children are all below the threshold keeps its heaviest few, so no view is bare. */
enum { MAX_RESCUE_DEPTH = 1, MAX_RESCUED_CHILDREN = 8, MAX_NODES = 30000000 };

struct pdb_viewer {
    pdb_pool *pool;
    const pdb_tree *tree;
    uint32_t *group_of; /* by symbol, while grouping: 1 + the group's position */
    /* Each of the rest is made when a view first needs it. */
    const pdb_int128 *totals;
    const bool *outermost;
    bool *live;
    double *weights; /* by node: the magnitudes in its subtree */
    size_t width_columns;
    uint32_t *first_child, *next_sibling;
    uint32_t *first_call, *next_call; /* each symbol's outermost nodes */
};

typedef struct walk {
    uint32_t at, origin; /* it carries the origin's values */
    double weight;
} walk;

typedef struct group {
    uint32_t symbol, count, next_walk;
    bool kept;
    double weight;
} group;

typedef struct pending {
    pdb_view_node node;
    size_t first_walk, walk_count;
} pending;

typedef struct builder {
    pdb_pool *pool, *scratch;
    pdb_viewer *viewer;
    const pdb_node *nodes;
    pdb_view_options options;
    pdb_view *view;
    bool carries_totals;
    double root_weight;
    PDB_ARRAY(walk) walks, moved;
    PDB_ARRAY(group) groups;
    pdb_indexes order;
    PDB_ARRAY(pending) waiting;
} builder;

pdb_viewer *pdb_viewer_new(pdb_pool *pool, const pdb_tree *tree, const pdb_symbol_sums *sums) {
    pdb_viewer *viewer = PDB_NEW(pool, pdb_viewer, 1);
    *viewer = (pdb_viewer){.pool = pool,
                           .tree = tree,
                           .group_of = PDB_NEW(pool, uint32_t, tree->symbols->count),
                           .totals = sums ? sums->node_totals : NULL,
                           .outermost = sums ? sums->outermost : NULL};
    return viewer;
}

static double own_weight(const pdb_tree *tree, uint32_t node, size_t width_columns) {
    double weight = 0;
    for (const pdb_int128 *self = pdb_tree_self(tree, node); width_columns--; self++) {
        pdb_int128 size = pdb_abs(*self);
        weight += size <= INT64_MAX ? (double)(int64_t)size : (double)size;
    }
    return weight;
}

static void prepare_subtrees(pdb_viewer *viewer, size_t width_columns) {
    const pdb_tree *tree = viewer->tree;
    uint32_t count = (uint32_t)tree->nodes.count;
    if (!viewer->totals)
        viewer->totals = pdb_tree_totals(viewer->pool, tree);
    if (!viewer->live) {
        viewer->live = pdb_tree_live(viewer->pool, tree);
        viewer->first_child = PDB_NEW(viewer->pool, uint32_t, count);
        viewer->next_sibling = PDB_NEW(viewer->pool, uint32_t, count);
        for (uint32_t node = count - 1; node > 0; node--) {
            uint32_t *first = &viewer->first_child[tree->nodes.items[node].parent];
            if (viewer->live[node]) {
                viewer->next_sibling[node] = *first;
                *first = node;
            }
        }
    }
    if (viewer->width_columns == width_columns)
        return;
    viewer->width_columns = width_columns;
    viewer->weights = PDB_NEW(viewer->pool, double, count);
    for (uint32_t node = count; node-- > 0;) {
        viewer->weights[node] += own_weight(tree, node, width_columns);
        if (node)
            viewer->weights[tree->nodes.items[node].parent] += viewer->weights[node];
    }
}

static void start_walk(builder *build, uint32_t node) {
    const pdb_viewer *viewer = build->viewer;
    double weight =
        build->carries_totals ? viewer->weights[node] : own_weight(viewer->tree, node, build->options.width_columns);
    PDB_PUSH(build->scratch, build->walks, (walk){node, node, weight});
}

static void start_at_symbol(builder *build, uint32_t symbol) {
    pdb_viewer *viewer = build->viewer;
    if (!viewer->first_call) {
        const bool *outermost = viewer->outermost ? viewer->outermost : pdb_tree_outermost(viewer->pool, viewer->tree);
        viewer->first_call = PDB_NEW(viewer->pool, uint32_t, viewer->tree->symbols->count);
        viewer->next_call = PDB_NEW(viewer->pool, uint32_t, viewer->tree->nodes.count);
        for (uint32_t node = (uint32_t)viewer->tree->nodes.count - 1; node > 0; node--)
            if (outermost[node] && viewer->live[node]) {
                viewer->next_call[node] = viewer->first_call[build->nodes[node].symbol];
                viewer->first_call[build->nodes[node].symbol] = node;
            }
    }
    for (uint32_t node = viewer->first_call[symbol]; node; node = viewer->next_call[node])
        start_walk(build, node);
}

/* Returns the function's symbol, or 0 if it has one for each line; those then come below the root. */
static uint32_t start_at_function(builder *build, const char *name) {
    const pdb_tree *tree = build->viewer->tree;
    bool *named = PDB_NEW(build->scratch, bool, tree->symbols->count);
    uint32_t found = 0, found_count = 0;
    for (uint32_t symbol = 1; symbol < tree->symbols->count; symbol++)
        if ((named[symbol] =
                 !tree->symbols->items[symbol].is_label && pdb_same(tree->symbols->items[symbol].name, name)))
            found = symbol, found_count++;
    bool *inside = PDB_NEW(build->scratch, bool, tree->nodes.count);
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        pdb_node at = build->nodes[node];
        inside[node] = inside[at.parent] || named[at.symbol];
        if (inside[node] && !inside[at.parent] && build->viewer->live[node])
            start_walk(build, node);
    }
    return found_count == 1 && !tree->symbols->items[found].line ? found : 0;
}

static void start_at_leaves(builder *build) {
    const pdb_tree *tree = build->viewer->tree;
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        if (pdb_tree_has_self(tree, node))
            start_walk(build, node);
}

static const pdb_int128 *carried_by(const builder *build, const walk *step) {
    const pdb_viewer *viewer = build->viewer;
    return &(build->carries_totals ? viewer->totals : viewer->tree->self)[step->origin * viewer->tree->columns];
}

static inline void prefetch_row(const pdb_int128 *row, size_t columns) {
    for (size_t column = 0; column < columns; column += 4)
        __builtin_prefetch(row + column);
    __builtin_prefetch(row + columns - 1);
}

/* Adds the node to the view with its self values, and leaves its walks' next steps in `moved`. With `entering`, the
 * walks have yet to reach the nodes that they start at. */
static void visit(builder *build, const pending *item, bool entering) {
    const pdb_viewer *viewer = build->viewer;
    pdb_view *view = build->view;
    size_t columns = view->columns;
    PDB_PUSH(build->pool, view->nodes, item->node);
    PDB_RESERVE(build->pool, view->self, columns);
    PDB_RESERVE(build->pool, view->total, columns);
    pdb_int128 *self = memset(view->self.items + view->self.count, 0, columns * sizeof *self);
    memset(view->total.items + view->total.count, 0, columns * sizeof *self);
    view->self.count = view->total.count += columns;
    build->moved.count = 0;
    const walk *walks = build->walks.items + item->first_walk;
    for (size_t index = 0; index < item->walk_count; index++) {
        walk step = walks[index];
        if (index + PDB_LOOK_AHEAD < item->walk_count && !entering && !build->options.invert)
            prefetch_row(pdb_tree_self(viewer->tree, walks[index + PDB_LOOK_AHEAD].at), columns);
        if (entering || build->options.invert) {
            step.at = entering ? step.at : build->nodes[step.at].parent;
            if (step.at)
                PDB_PUSH(build->scratch, build->moved, step);
            else
                pdb_add_row(self, carried_by(build, &step), columns);
        } else {
            pdb_add_row(self, pdb_tree_self(viewer->tree, step.at), columns);
            for (uint32_t child = viewer->first_child[step.at]; child; child = viewer->next_sibling[child])
                PDB_PUSH(build->scratch, build->moved, (walk){child, child, viewer->weights[child]});
        }
    }
}

/* Until now each total holds only what was pruned right below its node. This adds self values and descendants. */
static void complete_totals(pdb_view *view) {
    size_t columns = view->columns;
    for (size_t node = view->nodes.count; node-- > 0;) {
        pdb_int128 *total = &view->total.items[node * columns];
        pdb_add_row(total, &view->self.items[node * columns], columns);
        if (node)
            pdb_add_row(&view->total.items[view->nodes.items[node].parent * columns], total, columns);
    }
}

static int by_name(const void *left, const void *right, void *context) {
    const builder *build = context;
    const pdb_symbol *symbols = build->viewer->tree->symbols->items;
    return pdb_symbol_order(&symbols[build->groups.items[*(const uint32_t *)left].symbol],
                            &symbols[build->groups.items[*(const uint32_t *)right].symbol]);
}

static int by_weight(const void *left, const void *right, void *context) {
    const group *groups = ((const builder *)context)->groups.items;
    int order = PDB_ORDER(groups[*(const uint32_t *)right].weight, groups[*(const uint32_t *)left].weight);
    return order ? order : by_name(left, right, context);
}

/* Leaves the groups that survive in `order`, by name. */
static void prune_groups(builder *build, uint32_t depth) {
    bool too_deep = build->options.max_depth && depth >= build->options.max_depth;
    build->order.count = 0;
    PDB_RESERVE(build->scratch, build->order, build->groups.count);
    for (uint32_t at = 0; at < build->groups.count && !too_deep; at++)
        if (!(build->groups.items[at].weight / build->root_weight < build->options.min_fraction))
            build->order.items[build->order.count++] = at;
    if (!build->order.count && depth <= MAX_RESCUE_DEPTH && !too_deep) {
        for (uint32_t at = 0; at < build->groups.count; at++)
            build->order.items[build->order.count++] = at;
        PDB_SORT_WITH(build->order, by_weight, build);
        build->order.count = build->order.count < MAX_RESCUED_CHILDREN ? build->order.count : MAX_RESCUED_CHILDREN;
    }
    PDB_SORT_WITH(build->order, by_name, build);
    build->view->pruned += build->groups.count - build->order.count;
}

static void queue_children(builder *build, const pending *item) {
    uint32_t *group_of = build->viewer->group_of;
    build->groups.count = 0;
    PDB_EACH (step, build->moved) {
        if (build->moved.items + build->moved.count - step > PDB_LOOK_AHEAD)
            __builtin_prefetch(&build->nodes[step[PDB_LOOK_AHEAD].at]);
        uint32_t symbol = build->nodes[step->at].symbol;
        if (!group_of[symbol]) {
            PDB_PUSH(build->scratch, build->groups, (group){symbol});
            group_of[symbol] = (uint32_t)build->groups.count;
        }
        build->groups.items[group_of[symbol] - 1].count++;
        build->groups.items[group_of[symbol] - 1].weight += step->weight;
    }
    prune_groups(build, item->node.depth);
    /* The first child goes on top of both stacks, in the room that its parent's walks took. */
    build->walks.count = item->first_walk;
    PDB_RESERVE(build->scratch, build->walks, build->moved.count);
    for (size_t at = build->order.count; at-- > 0;) {
        group *child = &build->groups.items[build->order.items[at]];
        pdb_view_node node = {(uint32_t)build->view->nodes.count - 1, child->symbol, item->node.depth + 1};
        PDB_PUSH(build->scratch, build->waiting, (pending){node, build->walks.count, child->count});
        child->kept = true;
        child->next_walk = (uint32_t)build->walks.count;
        build->walks.count += child->count;
    }
    size_t columns = build->view->columns;
    pdb_int128 *pruned = &build->view->total.items[build->view->total.count - columns];
    size_t ended = 0;
    PDB_EACH (step, build->moved) {
        group *own = &build->groups.items[group_of[build->nodes[step->at].symbol] - 1];
        if (own->kept)
            build->walks.items[own->next_walk++] = *step;
        else
            build->moved.items[ended++] = *step;
    }
    for (size_t at = 0; at < ended + PDB_LOOK_AHEAD; at++) {
        if (at < ended)
            prefetch_row(carried_by(build, &build->moved.items[at]), columns);
        if (at >= PDB_LOOK_AHEAD)
            pdb_add_row(pruned, carried_by(build, &build->moved.items[at - PDB_LOOK_AHEAD]), columns);
    }
    PDB_EACH (each, build->groups)
        group_of[each->symbol] = 0;
}

pdb_view *pdb_viewer_view(pdb_pool *pool, pdb_viewer *viewer, pdb_view_options options) {
    bool rooted = options.function || options.symbol;
    options.width_columns = options.width_columns ? options.width_columns : 1;
    builder build = {.pool = pool,
                     .scratch = pdb_pool_new(pool),
                     .viewer = viewer,
                     .nodes = viewer->tree->nodes.items,
                     .options = options,
                     .view = PDB_NEW(pool, pdb_view, 1),
                     .carries_totals = rooted || !options.invert};
    build.view->columns = viewer->tree->columns;
    if (build.carries_totals)
        prepare_subtrees(viewer, options.width_columns);
    uint32_t root = options.symbol;
    if (options.symbol)
        start_at_symbol(&build, options.symbol);
    else if (options.function)
        root = start_at_function(&build, options.function);
    else if (options.invert)
        start_at_leaves(&build);
    else
        start_walk(&build, 0);
    PDB_EACH (step, build.walks)
        build.root_weight += step->weight;

    PDB_PUSH(build.scratch, build.waiting, (pending){{.symbol = root}, 0, build.walks.count});
    for (bool entering = !root && (rooted || options.invert); build.waiting.count; entering = false) {
        pending item = build.waiting.items[--build.waiting.count];
        visit(&build, &item, entering);
        queue_children(&build, &item);
        if (build.view->nodes.count % 4096 == 0)
            pdb_poll();
        if (build.view->nodes.count > MAX_NODES)
            pdb_fail(PROFDB_LIMIT, "the tree has more than %d nodes; prune it with --min-fraction", MAX_NODES);
    }
    complete_totals(build.view);
    pdb_pool_free(build.scratch);
    return build.view;
}

pdb_view *pdb_tree_view(pdb_pool *pool, const pdb_tree *tree, pdb_view_options options) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_view *view = pdb_viewer_view(pool, pdb_viewer_new(scratch, tree, NULL), options);
    pdb_pool_free(scratch);
    return view;
}
