/* A flame graph before it is written: one tree whose columns hold all that a box can show. */
#ifndef PDB_PAGES_FLAME_H
#define PDB_PAGES_FLAME_H

#include "profdb/pages.h"
#include "query/merge.h"
#include "render/sink.h"

/* A column of the tree, with the selection that gives its sums their unit. That is NULL if the graph lacks it. */
typedef struct pdb_flame_measure {
    pdb_resolved_selection *resolved;
    size_t column;
} pdb_flame_measure;

/* The width divided among categories or a label's values, which have consecutive columns. */
typedef struct pdb_flame_split {
    const char *name; /* "category" or "label:KEY" */
    size_t column;
    pdb_strings values;
    pdb_indexes colors;
    bool by_own; /* a box is coloured by its own weight, not its total */
} pdb_flame_split;

typedef struct pdb_flame {
    pdb_pool *pool;
    profdb_flame_options options; /* with the title, colour and function resolved */
    pdb_merge *merge;
    profdb_result *about;
    pdb_tree *tree;
    pdb_symbol_sums sums;
    pdb_flame_measure width, base, height, spans, span_duration;
    size_t pruning_columns; /* how many of the first columns decide what is pruned */
    double base_factor;     /* what the base's sums are multiplied by to compare with the width's */
    bool by_share;
    PDB_ARRAY(pdb_flame_split) splits; /* the categories come first */
    const char **package_of;           /* by symbol: its package, else its type, file or name */
    pdb_interner packages;             /* the most prominent first */
    pdb_indexes package_colors;
} pdb_flame;

pdb_flame *pdb_flame_new(pdb_pool *pool, profdb *db, const profdb_selection *selection, profdb_flame_options options);
/* Copies the verdict and warnings of a diff of the same two sides, by the same measure, into the graph's fields. */
void pdb_flame_set_verdict(pdb_flame *flame, const profdb_result *diff);
/* Runs that diff first. */
void pdb_flame_run_diff(pdb_flame *flame, profdb *db, const profdb_selection *selection);

/* Colours are 0xRRGGBB. Pages and pictures both take them from palette.c. */
enum { PDB_NEUTRAL = 0x9AA3AF, PDB_DISTINCT_COLORS = 12 };
/* The colours differ for ranks below PDB_DISTINCT_COLORS. */
uint32_t pdb_rank_color(size_t rank);
uint32_t pdb_category_color(size_t category);
/* Of a value of the `resource` label of spans. */
uint32_t pdb_resource_color(const char *resource, size_t rank);
/* Fills in the flame's packages and their colours, for pdb_flame_new. */
void pdb_flame_find_packages(pdb_flame *flame);
uint32_t pdb_package_color(const pdb_flame *flame, const char *name);

static inline pdb_cell pdb_flame_value(pdb_flame_measure measure, const pdb_int128 *values) {
    return pdb_selection_value(measure.resolved, 0, values[measure.column]);
}

static inline const pdb_int128 *pdb_view_self(const pdb_view *view, size_t node) {
    return &view->self.items[node * view->columns];
}

static inline const pdb_int128 *pdb_view_total(const pdb_view *view, size_t node) {
    return &view->total.items[node * view->columns];
}

/* The part of `view` to show: the nodes from `root` on, which are all its descendants. */
typedef struct pdb_flame_view {
    pdb_view *view;
    size_t root;
    pdb_view_options options;
} pdb_flame_view;

/* The values of the samples that end in the node's function. All the weight in an inverted tree is the leaves' own. */
static inline const pdb_int128 *pdb_flame_own(const pdb_flame_view *shown, size_t node) {
    return shown->options.invert ? pdb_view_total(shown->view, node) : pdb_view_self(shown->view, node);
}

/* Spans are not counted in a view of a function's callers, where the weight is that of a subtree of overlapping spans.
 */
static inline bool pdb_flame_counts_spans(const pdb_flame *flame, const pdb_flame_view *shown) {
    return flame->spans.resolved && !(shown->options.invert && shown->options.function);
}

typedef PDB_ARRAY(pdb_flame_view) pdb_flame_views;

/* The view that the options' `invert`, `function` and `path` name, with `min_fraction` unless they have their own.
 * If neither has, it keeps as much as a small page holds. */
pdb_flame_view pdb_flame_single_view(const pdb_flame *flame, double min_fraction);
/* The symbols with weight, the most important first. */
pdb_indexes pdb_flame_ranking(const pdb_flame *flame);
/* The tree and its inversion, and the callers and callees of the listed symbols' functions. */
pdb_flame_views pdb_flame_page_views(const pdb_flame *flame, pdb_indexes listed);

/* The tree and its inversion, and the callers and callees of the options' function, all small. */
pdb_flame_views pdb_flame_function_views(const pdb_flame *flame);

/* The unpruned tree without recursive calls, from which the viewer's search finds the exact weight that passes through
 * any set of functions. Its columns are the width and the base. NULL if it is too large for a page. */
pdb_view *pdb_flame_search_tree(const pdb_flame *flame);

/* For each node, the numbers in `names` of the values of its spans' `lease_ids` label, where PDB_NONE stands for more.
 * NULL if the samples have none, or the view is inverted or rooted at a function. */
pdb_indexes *pdb_flame_leases(const pdb_flame *flame, const pdb_flame_view *shown, pdb_interner *names);

/* Adds the viewer's data to the object that `json` has open. `format` chooses its views. */
void pdb_write_flame_data(pdb_sink *sink, pdb_json_writer *json, const pdb_flame *flame, profdb_flame_format format);
void pdb_write_flame_svg(pdb_sink *sink, const pdb_flame *flame);

#endif
