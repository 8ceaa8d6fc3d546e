/* `profdb top`: each function's self and total. */
#include "model/report.h"
#include "query/label_hotspots.h"
#include "query/leaves.h"

static const profdb_column columns[] = {
    {"self", PROFDB_AMOUNT, .help = "the value of the samples whose leaf it is"},
    {"self_share", PROFDB_SHARE, .help = "that as a part of the total"},
    {"total", PROFDB_AMOUNT, .help = "the value of the samples that have it anywhere, each counted once"},
    {"total_share", PROFDB_SHARE, .help = "that as a part of the total"},
    {"kind", PROFDB_PLAIN, .help = "the category of most of its self value, else that of its name"},
    {"name", PROFDB_NAME,
     .help = "the function's stable name, at file granularity the file, or with --by the labels' values"},
    {"file", PROFDB_PLAIN, .detail = true, .help = "its source file"},
    {"line", PROFDB_PLAIN, .detail = true,
     .help = "at function granularity, the line with the most self value, if any"},
    {"paths", PROFDB_PLAIN, .detail = true, .help = "the distinct routes from the root to its outermost calls"},
    {"labels", PROFDB_PLAIN, .detail = true, .help = "with --by, the row's labels, as a JSON object"},
    {0},
};

typedef struct hotspots {
    pdb_pool *pool;
    pdb_merge *merge;
    pdb_symbol_sums sums;
    bool by_total;
    pdb_indexes rows; /* symbols */
    uint32_t *row_of; /* by symbol: 1 + its position in `rows`, or 0 */
} hotspots;

static int compare_rows(const void *left, const void *right, void *context) {
    const hotspots *top = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const pdb_int128 *first = top->by_total ? top->sums.total : top->sums.self;
    const pdb_int128 *second = top->by_total ? top->sums.self : top->sums.total;
    int order = PDB_ORDER(pdb_abs(first[b]), pdb_abs(first[a]));
    if (!order)
        order = PDB_ORDER(pdb_abs(second[b]), pdb_abs(second[a]));
    return order ? order : pdb_symbol_order(&top->merge->tree->symbols->items[a], &top->merge->tree->symbols->items[b]);
}

/* For each node of a tree of lines, a number for its route by function names alone. */
static const uint32_t *function_routes(pdb_pool *pool, const pdb_tree *tree) {
    pdb_interner names = {.pool = pool};
    uint32_t *name_of = PDB_NEW(pool, uint32_t, tree->symbols->count),
             *routes = PDB_NEW(pool, uint32_t, tree->nodes.count);
    for (size_t symbol = 0; symbol < tree->symbols->count; symbol++)
        name_of[symbol] = pdb_intern_text(&names, tree->symbols->items[symbol].name);
    pdb_map known = {.pool = pool};
    for (uint32_t node = 1; node < tree->nodes.count; node++)
        routes[node] = pdb_map_add(
            &known, pdb_pair(routes[tree->nodes.items[node].parent], name_of[tree->nodes.items[node].symbol]), node);
    return routes;
}

static const int64_t *count_paths(const hotspots *top) {
    const pdb_tree *tree = top->merge->tree;
    bool by_line = top->merge->selections[0]->selection.granularity == PROFDB_BY_LINE;
    const uint32_t *routes = by_line ? function_routes(top->pool, tree) : NULL;
    const bool *live = pdb_tree_live(top->pool, tree);
    int64_t *paths = PDB_NEW(top->pool, int64_t, tree->symbols->count);
    pdb_map counted = {.pool = top->pool};
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        uint32_t symbol = tree->nodes.items[node].symbol;
        bool counts = live[node] && top->sums.outermost[node];
        if (routes && counts && top->row_of[symbol])
            counts = pdb_map_add(&counted, pdb_pair(symbol, routes[node]), node) == node;
        paths[symbol] += counts;
    }
    return paths;
}

static void keep_best_rows(hotspots *top, size_t limit) {
    PDB_SORT_WITH(top->rows, compare_rows, top);
    if (limit && top->rows.count > limit)
        top->rows.count = limit;
}

static void rank_rows(hotspots *top, size_t limit) {
    const pdb_symbols *symbols = top->merge->tree->symbols;
    uint32_t last_kept = 0;
    for (uint32_t symbol = 1; symbol < symbols->count; symbol++) {
        if ((!top->sums.self[symbol] && !top->sums.total[symbol]) ||
            (last_kept && compare_rows(&symbol, &last_kept, top) > 0))
            continue;
        PDB_PUSH(top->pool, top->rows, symbol);
        if (limit && top->rows.count / 2 >= limit) {
            keep_best_rows(top, limit);
            last_kept = top->rows.items[limit - 1];
        }
    }
    keep_best_rows(top, limit);
    top->row_of = PDB_NEW(top->pool, uint32_t, symbols->count);
    for (size_t row = 0; row < top->rows.count; row++)
        top->row_of[top->rows.items[row]] = (uint32_t)row + 1;
}

static profdb_result *top_functions(pdb_pool *pool, pdb_resolved_selection *resolved,
                                    const profdb_top_options *options) {
    pdb_merge *merge = pdb_merge_new(
        pool, &resolved, 1, pdb_leaves_flags(resolved) | PDB_MERGE_FLAT | (options->no_paths ? 0 : PDB_MERGE_ROUTES));
    hotspots top = {.pool = pool,
                    .merge = merge,
                    .sums = merge->flat ? (pdb_symbol_sums){.self = merge->tree->self, .total = merge->flat->totals}
                                        : pdb_tree_symbol_sums(pool, merge->tree),
                    .by_total = options->sort == PROFDB_SORT_TOTAL};
    rank_rows(&top, (size_t)options->limit);
    const pdb_leaf *leaves = pdb_leaves_of(pool, merge, top.rows);
    const int64_t *paths = options->no_paths ? NULL : merge->flat ? merge->flat->routes : count_paths(&top);

    profdb_result *made = pdb_merge_result(merge, "top", PDB_ROWS, columns);
    for (size_t row = 0; row < top.rows.count; row++) {
        uint32_t at = top.rows.items[row];
        const pdb_symbol *symbol = &merge->tree->symbols->items[at];
        PDB_ROW(made, pdb_selection_value(resolved, 0, top.sums.self[at]),
                pdb_share(top.sums.self[at], top.sums.total[0]), pdb_selection_value(resolved, 0, top.sums.total[at]),
                pdb_share(top.sums.total[at], top.sums.total[0]),
                pdb_text(pdb_category_name(merge->rules, leaves[row].category)), pdb_text(symbol->name),
                pdb_text_if_any(leaves[row].file), pdb_integer_if_any(leaves[row].line),
                paths ? pdb_integer(paths[at]) : PDB_NULL);
    }
    return made;
}

int profdb_top(profdb *db, const profdb_selection *selection, const profdb_top_options *given, profdb_result **result,
               profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_top_options, options, given);
    if (options.limit < 0 || (unsigned)options.sort > PROFDB_SORT_TOTAL)
        pdb_fail(PROFDB_USAGE, "the limit or the sort order is out of range");
    pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_TALLIES);
    profdb_result *made = options.by && *options.by ? pdb_top_by_labels(resolved, &options, columns)
                                                    : top_functions(trap.pool, resolved, &options);
    /* At line granularity only the file and line tell a function's rows apart, so the table must show them. */
    if (resolved->selection.granularity == PROFDB_BY_LINE) {
        pdb_result_edit_column(made, "file")->detail = false;
        pdb_result_edit_column(made, "line")->detail = false;
    }
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_top)

static const pdb_parameter parameters[] = {
    {"limit", PROFDB_KIND_COUNT, offsetof(profdb_top_options, limit), "N", "how many rows; 0 is all",
     .table_default = "20", .letter = 'n'},
    {"sort", PROFDB_KIND_CHOICE, offsetof(profdb_top_options, sort), .help = "the order of the rows",
     .choices = (const char *const[]){"self", "total", NULL}},
    {"by", PROFDB_KIND_TEXT, offsetof(profdb_top_options, by), "FIELDS",
     "rank the values of these comma-separated labels, or service; with @stack, each one's functions"},
    {"no-paths", PROFDB_KIND_FLAG, offsetof(profdb_top_options, no_paths),
     .help = "leave out the count of paths, which is quicker", .table_default = "true"},
    {0},
};

const pdb_report pdb_report_top = {
    .about = {.name = "top", .summary = "hotspots: each function's self and total", .table_function = "hotspots"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_top_options),
    .run = run,
};
