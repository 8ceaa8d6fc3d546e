/* Chooses the views that a page holds, and how far each is pruned. Pruning changes no total. */
#include "pages/flame.h"
#include <math.h>

/* A node takes about 25 bytes of a page. */
enum { MAIN_VIEW_NODES = 20000, DEEP_FUNCTION_NODES = 10000, SHALLOW_FUNCTION_NODES = 16000, SMALL_TREE_NODES = 2000 };
/* A finding has four views, and a report has many findings. */
enum { FINDING_VIEW_NODES = 1000 };
/* A node of the search tree takes about 3. */
enum { MAX_SEARCH_TREE_NODES = 250000 };
/* Inverting a stack of depth n with weight at every level gives about n * n / 2 nodes. */
enum { MAX_INVERTED_DEPTH = 1000 };
/* At line granularity, each view of a function costs a pass over the tree. This bounds the nodes visited in all. */
enum { MAX_SCANNED_NODES = 200000000 };

static pdb_flame_view view_with(pdb_pool *pool, const pdb_flame *flame, pdb_viewer *viewer, pdb_view_options options) {
    options.width_columns = flame->pruning_columns;
    return (pdb_flame_view){.view = pdb_viewer_view(pool, viewer, options), .options = options};
}

/* Prunes less and less while the view stays within `max_nodes` nodes. */
static pdb_flame_view view_within(const pdb_flame *flame, pdb_viewer *viewer, pdb_view_options options,
                                  size_t max_nodes) {
    static const double fractions[] = {1e-2, 3e-3, 1e-3, 2e-4, 1e-4, 5e-5, 1e-5, 1e-6, 0};
    if (options.min_fraction)
        return view_with(flame->pool, flame, viewer, options);
    pdb_flame_view best = {0};
    pdb_pool *best_pool = NULL;
    for (size_t at = 0; at < PDB_COUNT(fractions); at++) {
        pdb_pool *pool = pdb_pool_new(flame->pool);
        options.min_fraction = fractions[at];
        pdb_flame_view finer = view_with(pool, flame, viewer, options);
        if (best.view && finer.view->nodes.count > max_nodes) {
            pdb_pool_free(pool);
            break;
        }
        pdb_pool_free(best_pool);
        best = finer;
        best_pool = pool;
        if (!best.view->pruned || best.view->nodes.count > max_nodes / 2)
            break;
    }
    return best;
}

static pdb_flame_view fitted_view(const pdb_flame *flame, pdb_viewer *viewer, pdb_view_options options) {
    return view_within(flame, viewer, options, MAIN_VIEW_NODES);
}

typedef struct path_filter {
    const pdb_tree *tree;
    pdb_indexes steps;     /* the path's names, as numbers */
    uint32_t *keys;        /* by symbol: the number of its name, or PDB_NONE if the path lacks it */
    bool *starts;          /* by node: where the path begins, as the view's root does */
    bool lines_below_root; /* the function has a symbol for each line, and the first step is to one of those */
} path_filter;

static path_filter path_filter_new(const pdb_flame *flame) {
    pdb_pool *pool = flame->pool;
    const pdb_tree *tree = flame->tree;
    const char *function = flame->options.function;
    path_filter filter = {.tree = tree,
                          .keys = PDB_NEW(pool, uint32_t, tree->symbols->count),
                          .starts = PDB_NEW(pool, bool, tree->nodes.count)};
    pdb_interner names = {.pool = pool};
    for (const char *const *step = flame->options.path; *step; step++)
        PDB_PUSH(pool, filter.steps, pdb_intern_text(&names, *step));
    bool by_line = flame->width.resolved->selection.granularity == PROFDB_BY_LINE;
    filter.keys[0] = PDB_NONE;
    for (size_t number = 1; number < tree->symbols->count; number++) {
        const pdb_symbol *symbol = &tree->symbols->items[number];
        const char *key = by_line && !symbol->is_label
                              ? pdb_format(pool, "%s %s:%lld", symbol->name, symbol->file, (long long)symbol->line)
                              : symbol->name;
        filter.keys[number] = pdb_interned(&names, key, strlen(key));
    }
    bool *within = PDB_NEW(pool, bool, tree->nodes.count);
    filter.starts[0] = !function;
    for (size_t node = 1; function && node < tree->nodes.count; node++) {
        const pdb_symbol *symbol = &tree->symbols->items[tree->nodes.items[node].symbol];
        bool inherited = within[tree->nodes.items[node].parent];
        filter.starts[node] = !inherited && !symbol->is_label && pdb_same(symbol->name, function);
        within[node] = inherited || filter.starts[node];
        filter.lines_below_root |= filter.starts[node] && symbol->line;
    }
    return filter;
}

static bool takes_step(const path_filter *filter, uint32_t node, size_t step) {
    return filter->keys[filter->tree->nodes.items[node].symbol] == filter->steps.items[step];
}

/* Whether the path, read from this node towards the root, matches. */
static bool leads_up(const path_filter *filter, uint32_t node) {
    for (size_t step = 0; step < filter->steps.count; step++, node = filter->tree->nodes.items[node].parent)
        if (!takes_step(filter, node, step))
            return false;
    return true;
}

/* The tree with only the weight that lies at or below the end of the path in the wanted view. */
static pdb_tree *tree_along_path(const pdb_flame *flame) {
    const pdb_tree *tree = flame->tree;
    path_filter filter = path_filter_new(flame);
    pdb_tree *kept = pdb_tree_like(flame->pool, tree, tree->columns);
    /* One more than the steps taken on the way to each node; 0 is off the path. */
    size_t *progress = PDB_NEW(flame->pool, size_t, tree->nodes.count), arrived = filter.steps.count + 1;
    for (uint32_t node = 0; node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        size_t above = node ? progress[parent] : 0;
        if (flame->options.invert && !flame->options.function) {
            progress[node] = leads_up(&filter, node) ? arrived : 0;
        } else if (filter.starts[node] && flame->options.invert) {
            progress[node] = leads_up(&filter, filter.lines_below_root ? node : parent) ? arrived : 0;
        } else if (filter.starts[node] && !filter.lines_below_root) {
            progress[node] = 1;
        } else {
            above = filter.starts[node] ? 1 : above;
            progress[node] = above == arrived ? arrived : above && takes_step(&filter, node, above - 1) ? above + 1 : 0;
        }
        if (progress[node] == arrived)
            memcpy(pdb_tree_self(kept, node), pdb_tree_self(tree, node), tree->columns * sizeof(pdb_int128));
    }
    return kept;
}

static pdb_view_options main_options(const pdb_flame *flame, bool invert, const char *function) {
    return (pdb_view_options){.invert = invert,
                              .function = function,
                              .min_fraction = flame->options.min_fraction,
                              .max_depth = invert ? MAX_INVERTED_DEPTH : 0};
}

pdb_flame_view pdb_flame_single_view(const pdb_flame *flame, double min_fraction) {
    const char *const *path = flame->options.path;
    uint32_t steps = 0;
    while (path && path[steps])
        steps++;
    pdb_view_options options = main_options(flame, flame->options.invert, flame->options.function);
    options.max_depth += options.max_depth ? steps : 0;
    options.min_fraction = options.min_fraction ? options.min_fraction : min_fraction;
    const pdb_tree *tree = steps ? tree_along_path(flame) : flame->tree;
    pdb_flame_view made = fitted_view(flame, pdb_viewer_new(flame->pool, tree, steps ? NULL : &flame->sums), options);
    /* All the weight follows the path, so the view starts with one node for each step. */
    if (steps && made.view->nodes.count <= steps)
        pdb_fail(PROFDB_NOT_FOUND, "no sample follows the path that ends at '%.200s'", path[steps - 1]);
    made.root = steps;
    return made;
}

pdb_flame_views pdb_flame_function_views(const pdb_flame *flame) {
    pdb_viewer *viewer = pdb_viewer_new(flame->pool, flame->tree, &flame->sums);
    const char *function = flame->options.function;
    pdb_flame_views views = {0};
    for (int invert = 0; invert <= 1; invert++) {
        pdb_view_options whole = main_options(flame, invert, NULL), own = main_options(flame, invert, function);
        /* Around a function, the whole is only there to show its place. */
        whole.min_fraction = function ? 0.01 : whole.min_fraction;
        PDB_PUSH(flame->pool, views, view_within(flame, viewer, whole, (size_t)4 * FINDING_VIEW_NODES));
        if (function)
            PDB_PUSH(flame->pool, views, view_within(flame, viewer, own, FINDING_VIEW_NODES));
    }
    return views;
}

pdb_view *pdb_flame_search_tree(const pdb_flame *flame) {
    const pdb_tree *tree = flame->tree;
    pdb_pool *scratch = pdb_pool_new(flame->pool);
    const bool *outermost = pdb_tree_outermost(scratch, tree), *live = pdb_tree_live(scratch, tree);
    pdb_tree *search_tree = pdb_tree_new(scratch, tree->symbols, 2);
    uint32_t *search_node_of = PDB_NEW(scratch, uint32_t, tree->nodes.count);
    for (uint32_t node = 0; node < tree->nodes.count && search_tree->nodes.count <= MAX_SEARCH_TREE_NODES; node++) {
        pdb_node at = tree->nodes.items[node];
        bool adds_a_step = node && live[node] && outermost[node];
        search_node_of[node] =
            adds_a_step ? pdb_tree_child(search_tree, search_node_of[at.parent], at.symbol) : search_node_of[at.parent];
        const pdb_int128 *own = pdb_tree_self(tree, node);
        pdb_int128 *self = pdb_tree_self(search_tree, search_node_of[node]);
        self[0] = pdb_add(self[0], pdb_abs(own[flame->width.column]));
        self[1] = pdb_add(self[1], flame->base.resolved ? pdb_abs(own[flame->base.column]) : 0);
    }
    pdb_view *view = search_tree->nodes.count > MAX_SEARCH_TREE_NODES
                         ? NULL
                         : pdb_tree_view(flame->pool, search_tree, (pdb_view_options){0});
    pdb_pool_free(scratch);
    return view;
}

typedef struct ranking {
    const pdb_symbol *symbols;
    double *weights;
} ranking;

static int most_important_first(const void *left, const void *right, void *context) {
    const ranking *by = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = PDB_ORDER(by->weights[b], by->weights[a]);
    return order ? order : pdb_symbol_order(&by->symbols[a], &by->symbols[b]);
}

pdb_indexes pdb_flame_ranking(const pdb_flame *flame) {
    const pdb_symbols *symbols = flame->tree->symbols;
    ranking by = {.symbols = symbols->items, .weights = PDB_NEW(flame->pool, double, symbols->count)};
    pdb_indexes ranked = {0};
    for (uint32_t symbol = 1; symbol < symbols->count; symbol++) {
        size_t first = symbol * flame->tree->columns;
        /* The total counts for little, since most functions with a large one only call others. */
        for (size_t at = first; at < first + flame->pruning_columns; at++)
            by.weights[symbol] += fabs((double)flame->sums.self[at]) + fabs((double)flame->sums.total[at]) / 20;
        if (by.weights[symbol] > 0 && !symbols->items[symbol].is_label)
            PDB_PUSH(flame->pool, ranked, symbol);
    }
    PDB_SORT_WITH(ranked, most_important_first, &by);
    return ranked;
}

/* The first functions get deep views, and the last only their direct callers and callees. */
static pdb_view_options function_options(size_t nodes_so_far, bool is_small) {
    if (nodes_so_far < DEEP_FUNCTION_NODES)
        return (pdb_view_options){.min_fraction = is_small ? 0 : 0.01, .max_depth = 64};
    if (nodes_so_far < SHALLOW_FUNCTION_NODES)
        return (pdb_view_options){.min_fraction = 0.02, .max_depth = 4};
    return (pdb_view_options){.min_fraction = 0.02, .max_depth = 1};
}

pdb_flame_views pdb_flame_page_views(const pdb_flame *flame, pdb_indexes listed) {
    pdb_pool *pool = flame->pool;
    pdb_viewer *viewer = pdb_viewer_new(pool, flame->tree, &flame->sums);
    const char *chosen = flame->options.function;
    pdb_flame_views views = {0};
    pdb_interner done = {.pool = pool};
    for (int invert = 0; invert <= 1; invert++)
        PDB_PUSH(pool, views, fitted_view(flame, viewer, main_options(flame, invert, NULL)));
    for (int invert = 0; chosen && invert <= 1; invert++) {
        PDB_PUSH(pool, views, fitted_view(flame, viewer, main_options(flame, invert, chosen)));
        pdb_intern_text(&done, chosen);
    }
    bool is_small = !views.items[0].view->pruned && views.items[0].view->nodes.count <= SMALL_TREE_NODES;
    bool by_line = flame->width.resolved->selection.granularity == PROFDB_BY_LINE;
    size_t nodes = 0;
    PDB_EACH (symbol, listed) {
        if (by_line && views.count * flame->tree->nodes.count > MAX_SCANNED_NODES)
            break;
        pdb_view_options options = function_options(nodes, is_small);
        options.symbol = by_line ? 0 : *symbol;
        options.function = flame->tree->symbols->items[*symbol].name;
        size_t known = done.keys.count;
        if (pdb_intern_text(&done, options.function) < known)
            continue;
        for (int invert = 0; invert <= 1; invert++) {
            options.invert = invert;
            pdb_flame_view made = view_with(pool, flame, viewer, options);
            PDB_PUSH(pool, views, made);
            nodes += made.view->nodes.count;
        }
    }
    return views;
}
