/* `profdb tree`: the merged call tree. */
#include "model/report.h"
#include "query/levels.h"

static const profdb_column columns[] = {
    {"id", PROFDB_PLAIN, .detail = true, .help = "the node's position in the result; the root's is 0"},
    {"parent_id", PROFDB_PLAIN, .detail = true, .help = "its parent's; null for the root"},
    {"depth", PROFDB_DEPTH, .detail = true, .help = "0 for the root"},
    {"name", PROFDB_NAME, .help = "the function, file or label value", .tree_key = "n"},
    {"file", PROFDB_PLAIN, .detail = true, .help = "at line granularity", .tree_key = "file"},
    {"line", PROFDB_PLAIN, .help = "at line granularity", .tree_key = "line"},
    {"self", PROFDB_AMOUNT, .help = "the value of the stacks that end here", .tree_key = "v"},
    {"total", PROFDB_AMOUNT, .help = "with all below it, pruned or not", .tree_key = "t"},
    {"share", PROFDB_SHARE, .help = "the total as a part of the root's"},
    {"height_total", PROFDB_HEIGHT, .help = "the total of the second metric, in `height_unit`; null at 0",
     .tree_key = "ht"},
    {0},
};

static pdb_cell value_of(const pdb_resolved_selection *resolved, pdb_int128 sum, double factor) {
    pdb_cell value = pdb_selection_value(resolved, 0, sum);
    return factor == 1 ? value : pdb_real(pdb_cell_real(value) * factor);
}

static void add_nodes(profdb_result *result, const pdb_merge *merge, const pdb_view *view, const pdb_cohorts *cohorts,
                      const char *root_name) {
    const double *factors = pdb_levels_factors(merge->pool, cohorts, view, 0);
    const double *heights = view->columns > 1 ? pdb_levels_factors(merge->pool, cohorts, view, 1) : NULL;
    const pdb_resolved_selection *resolved = merge->selections[0];
    bool by_line = resolved->selection.granularity == PROFDB_BY_LINE;
    for (size_t at = 0; at < view->nodes.count; at++) {
        pdb_view_node node = view->nodes.items[at];
        const pdb_symbol *symbol = &merge->tree->symbols->items[node.symbol];
        const pdb_int128 *total = &view->total.items[at * view->columns];
        PDB_ROW(result, pdb_integer((int64_t)at), at ? pdb_integer(node.parent) : PDB_NULL, pdb_integer(node.depth),
                pdb_text(!at && root_name ? root_name : symbol->name),
                by_line ? pdb_text_if_any(symbol->file) : PDB_NULL, pdb_integer_if_any(symbol->line),
                value_of(resolved, view->self.items[at * view->columns], factors[at]),
                value_of(resolved, total[0], factors[at]), pdb_share(total[0], view->total.items[0]),
                heights && total[1] ? value_of(merge->selections[1], total[1], heights[at]) : PDB_NULL);
    }
}

int profdb_tree(profdb *db, const profdb_selection *selection, const profdb_tree_options *given, profdb_result **result,
                profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_tree_options, options, given);
    if (!(options.min_fraction >= 0 && options.min_fraction <= 1))
        pdb_fail(PROFDB_USAGE, "--min-fraction must be from 0 to 1");
    if (options.function)
        pdb_levels_require_stack(trap.pool, options.by);
    pdb_resolved_selection *selections[2] = {pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_TALLIES)};
    if (options.height) {
        PDB_OPTIONS(profdb_selection, second, selection);
        second.metric = options.height;
        selections[1] = pdb_resolve_selection(trap.pool, db, &second, PDB_RESOLVE_UNIFORM_TALLIES);
    }
    pdb_merge *merge = pdb_merge_new(trap.pool, selections, options.height ? 2 : 1, 0);
    const char *function = options.function ? pdb_merge_function(merge, options.function) : NULL;
    pdb_cohorts *cohorts = NULL;
    pdb_tree *tree = pdb_levels_tree(trap.pool, merge, (pdb_level_options){.by = options.by, .cohorts = &cohorts});
    pdb_view *view = pdb_tree_view(
        trap.pool, tree,
        (pdb_view_options){.invert = options.invert, .function = function, .min_fraction = options.min_fraction});
    profdb_result *made = pdb_merge_result(merge, "tree", PDB_TREE, columns);
    if (options.height) {
        pdb_result_set(made, "height_metric", pdb_text(selections[1]->metric ? selections[1]->metric->name : NULL));
        pdb_result_set(made, "height_unit", pdb_text_if_any(selections[1]->unit));
    }
    pdb_result_set(made, "inverted", pdb_boolean(options.invert));
    pdb_result_set(made, "min_fraction", pdb_real(options.min_fraction));
    pdb_result_set(made, "pruned", pdb_integer((int64_t)view->pruned));
    add_nodes(made, merge, view, cohorts, function);
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_tree)

#define AT(field) offsetof(profdb_tree_options, field)
static const pdb_parameter parameters[] = {
    {"invert", PROFDB_KIND_FLAG, AT(invert), .help = "put the leaves at the root"},
    {"function", PROFDB_KIND_TEXT, AT(function), "NAME", "show one function's callees, or with --invert its callers"},
    {"by", PROFDB_KIND_TEXT, AT(by), "FIELDS", "the levels: service, label keys and @stack, with commas between them"},
    {"height", PROFDB_KIND_TEXT, AT(height), "METRIC", "carry a second metric through the tree"},
    {"min-fraction", PROFDB_KIND_NUMBER, AT(min_fraction), "F", "drop nodes below this part of the root; 0 keeps all",
     .table_default = "0.001"},
    {0},
};

const pdb_report pdb_report_tree = {
    .about = {.name = "tree", .summary = "the merged call tree", .table_function = "flame"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_tree_options),
    .run = run,
};
