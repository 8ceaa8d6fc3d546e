/* `profdb diff`: its columns, options and rows. regress/comparison.c has the statistics. */
#include "model/report.h"
#include "regress/comparison.h"
#include <math.h>

static const profdb_column columns[] = {
    {"name", PROFDB_NAME, .help = "the function"},
    {"file", PROFDB_PLAIN, true, "its file"},
    {"line", PROFDB_PLAIN, true, "at line granularity, the line"},
    {"status", PROFDB_PLAIN, .help = "new, vanished, grew, shrank, unproven or noise; null if noise cannot be judged"},
    {"cause", PROFDB_PLAIN, .help = "regression, improvement or moved, if this function explains a change"},
    {"base_self", PROFDB_AMOUNT, true, "its own value in the base"},
    {"self", PROFDB_AMOUNT, true, "its own value in the selection"},
    {"base_total", PROFDB_AMOUNT, true, "with its callees, in the base"},
    {"total", PROFDB_AMOUNT, true, "with its callees, in the selection"},
    {"base_self_share", PROFDB_SHARE, .help = "base_self as a part of the base"},
    {"self_share", PROFDB_SHARE, .help = "self as a part of the selection"},
    {"base_total_share", PROFDB_SHARE, .help = "base_total as a part of the base"},
    {"total_share", PROFDB_SHARE, .help = "total as a part of the selection"},
    {"self_change", PROFDB_PLAIN, .help = "in shares or in values, as the result's measure says"},
    {"self_change_low", PROFDB_PLAIN, true, "the low end of its 95% interval"},
    {"self_change_high", PROFDB_PLAIN, true, "the high end"},
    {"total_change", PROFDB_PLAIN, .help = "in shares or in values, as the result's measure says"},
    {"total_change_low", PROFDB_PLAIN, true, "the low end of its 95% interval"},
    {"total_change_high", PROFDB_PLAIN, true, "the high end"},
    {"ratio", PROFDB_PLAIN, true, "its total over that in the base, in the measure; null if that is 0"},
    {"confidence", PROFDB_SHARE, true, "that its self or total changed, corrected for the number of functions"},
    {"significant", PROFDB_PLAIN, true, "whether the confidence is at least 0.95"},
    {0},
};

static const profdb_column tree_columns[] = {
    {"id", PROFDB_PLAIN, true, "the node's row, from 0"},
    {"parent_id", PROFDB_PLAIN, true, "its parent's id"},
    {"depth", PROFDB_DEPTH, true, "0 for the root"},
    {"name", PROFDB_NAME, false, "the function", "n"},
    {"file", PROFDB_PLAIN, true, "at line granularity, its file", "file"},
    {"line", PROFDB_PLAIN, false, "at line granularity, its line", "line"},
    {"base_self", PROFDB_AMOUNT, true, "its own value in the base", "bv"},
    {"self", PROFDB_AMOUNT, true, "its own value in the selection", "v"},
    {"base_total", PROFDB_AMOUNT, false, "with its descendants, in the base", "bt"},
    {"total", PROFDB_AMOUNT, false, "with its descendants, in the selection", "t"},
    {"change", PROFDB_SHARE, false, "of its total, in the result's measure", "d"},
    {0},
};

typedef struct diff {
    pdb_pool *pool;
    profdb_diff_options options;
    pdb_resolved_selection *selections[PDB_SIDES];
    pdb_merge *merge;
    pdb_symbol_sums sums;
    bool by_value;
    pdb_comparison compared;
    profdb_result *result;
} diff;

static pdb_cell value_of(const diff *d, const pdb_int128 *sums, size_t side) {
    return d->selections[side]->measurements.count ? pdb_selection_value(d->selections[side], 0, sums[side]) : PDB_NULL;
}

static pdb_cell share_of(const diff *d, const pdb_int128 *sums, size_t side) {
    return pdb_share(sums[side], d->sums.total[side]);
}

static double measured(const diff *d, const pdb_int128 *sums, size_t side) {
    return pdb_cell_real(d->by_value ? value_of(d, sums, side) : share_of(d, sums, side));
}

/* Exact where both values are. */
static pdb_cell change_of(const diff *d, const pdb_int128 *sums) {
    pdb_cell after = value_of(d, sums, PDB_TARGET);
    pdb_cell before = value_of(d, sums, PDB_BASE);
    bool exact = d->by_value && (after.type == PROFDB_INTEGER || after.type == PROFDB_DECIMAL) &&
                 (before.type == PROFDB_INTEGER || before.type == PROFDB_DECIMAL);
    if (!exact)
        return pdb_real(measured(d, sums, PDB_TARGET) - measured(d, sums, PDB_BASE));
    int decimals = after.decimals > before.decimals ? after.decimals : before.decimals;
    return pdb_exact(pdb_add(pdb_multiply(after.units, pdb_power_of_ten(decimals - after.decimals)),
                             pdb_multiply(before.units, -pdb_power_of_ten(decimals - before.decimals))),
                     decimals);
}

typedef struct ranked {
    uint32_t symbol;
    int tier;
    double size, other_size;
} ranked;

static const pdb_int128 *sums_of(const diff *d, pdb_candidate_kind kind, uint32_t symbol) {
    return &(kind == PDB_SELF_OF ? d->sums.self : d->sums.total)[(size_t)symbol * PDB_SIDES];
}

static pdb_estimate estimate_of(const diff *d, pdb_candidate_kind kind, uint32_t symbol) {
    return d->compared.estimates[kind] ? d->compared.estimates[kind][symbol]
                                       : (pdb_estimate){.margin = NAN, .confidence = NAN};
}

static bool is_significant(const diff *d, pdb_candidate_kind kind, uint32_t symbol) {
    return estimate_of(d, kind, symbol).confidence >= 1 - PDB_ALPHA;
}

static const char *status_of(const diff *d, uint32_t symbol) {
    const pdb_int128 *total = sums_of(d, PDB_TOTAL_OF, symbol);
    /* Against a side with no profiles, nothing is new and nothing has vanished. */
    if (!d->selections[PDB_BASE]->measurements.count || !d->selections[PDB_TARGET]->measurements.count)
        return NULL;
    if (!total[PDB_BASE] != !total[PDB_TARGET])
        return total[PDB_BASE] ? "vanished" : "new";
    if (!d->compared.estimates[PDB_TOTAL_OF])
        return NULL;
    const char *status = "noise";
    /* The surer of the total and the self goes last, and so decides. */
    bool self_first = estimate_of(d, PDB_TOTAL_OF, symbol).confidence >= estimate_of(d, PDB_SELF_OF, symbol).confidence;
    for (int turn = 0; turn < 2; turn++) {
        pdb_candidate_kind kind = (turn == 0) == self_first ? PDB_SELF_OF : PDB_TOTAL_OF;
        double change = pdb_cell_real(change_of(d, sums_of(d, kind, symbol)));
        if (is_significant(d, kind, symbol))
            status = change > 0 ? "grew" : "shrank";
        else if (fabs(change) > estimate_of(d, kind, symbol).margin)
            status = "unproven";
    }
    return status;
}

static void add_function(const diff *d, uint32_t number) {
    const pdb_symbol *symbol = &d->merge->tree->symbols->items[number];
    const pdb_int128 *self = sums_of(d, PDB_SELF_OF, number);
    const pdb_int128 *total = sums_of(d, PDB_TOTAL_OF, number);
    pdb_cell self_change = change_of(d, self);
    pdb_cell total_change = change_of(d, total);
    pdb_estimate of_self = estimate_of(d, PDB_SELF_OF, number);
    pdb_estimate of_total = estimate_of(d, PDB_TOTAL_OF, number);
    double confidence = fmax(of_self.confidence, of_total.confidence);
    PDB_ROW(d->result, pdb_text(symbol->name), pdb_text_if_any(symbol->file), pdb_integer_if_any(symbol->line),
            pdb_text(status_of(d, number)), pdb_text(d->compared.causes[number]), value_of(d, self, PDB_BASE),
            value_of(d, self, PDB_TARGET), value_of(d, total, PDB_BASE), value_of(d, total, PDB_TARGET),
            share_of(d, self, PDB_BASE), share_of(d, self, PDB_TARGET), share_of(d, total, PDB_BASE),
            share_of(d, total, PDB_TARGET), self_change, pdb_real(pdb_cell_real(self_change) - of_self.margin),
            pdb_real(pdb_cell_real(self_change) + of_self.margin), total_change,
            pdb_real(pdb_cell_real(total_change) - of_total.margin),
            pdb_real(pdb_cell_real(total_change) + of_total.margin),
            pdb_real(measured(d, total, PDB_TARGET) / measured(d, total, PDB_BASE)), pdb_real(confidence),
            isnan(confidence) ? PDB_NULL : pdb_boolean(confidence >= 1 - PDB_ALPHA));
}

static int rank_order(const void *a, const void *b, void *symbols) {
    const ranked *x = a;
    const ranked *y = b;
    if (x->tier != y->tier)
        return PDB_ORDER(x->tier, y->tier);
    if (x->size != y->size || x->other_size != y->other_size)
        return x->size != y->size ? PDB_ORDER(y->size, x->size) : PDB_ORDER(y->other_size, x->other_size);
    return pdb_symbol_order((pdb_symbol *)symbols + x->symbol, (pdb_symbol *)symbols + y->symbol);
}

/* Regressions come first, then the other causes, then the suspects, then all else by the size of its change. */
static ranked rank_of(const diff *d, uint32_t symbol) {
    const char *cause = d->compared.causes[symbol];
    double self = fmax(fabs(pdb_cell_real(change_of(d, sums_of(d, PDB_SELF_OF, symbol)))), 0);
    double total = fmax(fabs(pdb_cell_real(change_of(d, sums_of(d, PDB_TOTAL_OF, symbol)))), 0);
    if (cause)
        return (ranked){symbol, cause != pdb_cause_name(PDB_REGRESSION), d->compared.sizes[symbol], total};
    if (d->compared.sizes[symbol] > 0)
        return (ranked){symbol, 2, d->compared.sizes[symbol], total};
    return d->options.sort == PROFDB_SORT_TOTAL ? (ranked){symbol, 3, total, self} : (ranked){symbol, 3, self, total};
}

static void add_functions(const diff *d) {
    const pdb_symbols *symbols = d->merge->tree->symbols;
    PDB_ARRAY(ranked) rows = {0};
    for (uint32_t symbol = 1; symbol < symbols->count; symbol++) {
        const pdb_int128 *total = sums_of(d, PDB_TOTAL_OF, symbol);
        const pdb_int128 *self = sums_of(d, PDB_SELF_OF, symbol);
        if (total[PDB_BASE] || total[PDB_TARGET] || self[PDB_BASE] || self[PDB_TARGET])
            PDB_PUSH(d->pool, rows, rank_of(d, symbol));
    }
    PDB_SORT_WITH(rows, rank_order, symbols->items);
    pdb_result_set(d->result, "functions", pdb_integer((int64_t)rows.count));
    for (size_t i = 0; i < rows.count && (!d->options.limit || i < (size_t)d->options.limit); i++)
        add_function(d, rows.items[i].symbol);
}

/* A node is kept if it is wide on either side, so the sides first get columns of equal weight to be pruned by. */
static pdb_view *balanced_view(const diff *d) {
    const pdb_tree *tree = d->merge->tree;
    pdb_tree *balanced = pdb_tree_like(d->pool, tree, 2 * PDB_SIDES);
    for (size_t side = 0; side < PDB_SIDES; side++) {
        double scale = d->sums.total[side] ? 1e15 / fabs((double)d->sums.total[side]) : 1;
        for (uint32_t node = 0; node < tree->nodes.count; node++) {
            pdb_int128 value = pdb_tree_self(tree, node)[side];
            pdb_tree_self(balanced, node)[side] = (pdb_int128)fmax(fmin((double)value * scale, 1e30), -1e30);
            pdb_tree_self(balanced, node)[PDB_SIDES + side] = value;
        }
    }
    pdb_view_options options = {d->options.invert, .min_fraction = d->options.min_fraction, .width_columns = PDB_SIDES};
    return pdb_tree_view(d->pool, balanced, options);
}

static void add_nodes(const diff *d) {
    pdb_result_edit_column(d->result, "change")->role = d->by_value ? PROFDB_AMOUNT : PROFDB_SHARE;
    const pdb_view *view = balanced_view(d);
    bool lines = d->selections[PDB_TARGET]->selection.granularity == PROFDB_BY_LINE;
    for (size_t i = 0; i < view->nodes.count; i++) {
        const pdb_view_node *node = &view->nodes.items[i];
        const pdb_symbol *symbol = &d->merge->tree->symbols->items[node->symbol];
        const pdb_int128 *self = &view->self.items[i * view->columns + PDB_SIDES];
        const pdb_int128 *total = &view->total.items[i * view->columns + PDB_SIDES];
        PDB_ROW(d->result, pdb_integer((int64_t)i), i ? pdb_integer(node->parent) : PDB_NULL, pdb_integer(node->depth),
                pdb_text(symbol->name), pdb_text_if_any(lines ? symbol->file : NULL), pdb_integer_if_any(symbol->line),
                value_of(d, self, PDB_BASE), value_of(d, self, PDB_TARGET), value_of(d, total, PDB_BASE),
                value_of(d, total, PDB_TARGET), change_of(d, total));
    }
    pdb_result_set(d->result, "pruned", pdb_integer((int64_t)view->pruned));
}

static void set_base_fields(const diff *d) {
    pdb_sides_describe(d->result, d->selections);
    pdb_result_set_quantity(d->result, "base_total", PROFDB_AMOUNT, value_of(d, d->sums.total, PDB_BASE));
    pdb_result_set(d->result, "measure", pdb_text(d->by_value ? "value" : "share"));
}

static void set_verdict(diff *d) {
    int64_t count = d->compared.verdict.regressions;
    bool whole = d->compared.causes[0] == pdb_cause_name(PDB_REGRESSION);
    pdb_result_set(d->result, "method", pdb_text(d->compared.method));
    const pdb_verdict *verdict = &d->compared.verdict;
    pdb_result_set(d->result, "settled", verdict->paired ? pdb_boolean(verdict->settled) : PDB_NULL);
    pdb_verdict_set(&d->compared.verdict,
                    !count ? "no regressions"
                           : pdb_format(d->pool, "%lld regression%s%s", (long long)count, pdb_plural(count),
                                        whole ? ": the whole selection costs more" : ""));
}

static void check_options(const profdb_diff_options *options) {
    if (options->limit < 0 || !(options->min_change >= 0 && options->min_share >= 0))
        pdb_fail(PROFDB_USAGE, "--limit, --min-change and --min-share cannot be negative");
    if (!(options->min_fraction >= 0 && options->min_fraction <= 1))
        pdb_fail(PROFDB_USAGE, "--min-fraction must be from 0 to 1");
    if (options->invert && !options->tree)
        pdb_fail(PROFDB_USAGE, "--invert needs --tree");
}

int profdb_diff(profdb *db, const profdb_selection *selection, const profdb_diff_options *options,
                profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    diff d = {trap.pool};
    pdb_copy_options(&d.options, sizeof d.options, options);
    pdb_resolve_base(&d.options.base, d.options.base_selection);
    check_options(&d.options);
    pdb_sides_new(d.pool, db, selection, &d.options.base, 0, d.selections);
    d.by_value = pdb_sides_by_value(d.selections, d.options.absolute, d.options.shares);
    d.merge = pdb_merge_new(d.pool, d.selections, PDB_SIDES, PDB_MERGE_LOOSE);
    d.sums = pdb_tree_symbol_sums(d.pool, d.merge->tree);
    d.result = pdb_merge_result(d.merge, "diff", d.options.tree ? PDB_TREE : PDB_ROWS,
                                d.options.tree ? tree_columns : columns);
    d.result->layout = PDB_LAYOUT_DIFF;
    set_base_fields(&d);
    double totals[PDB_SIDES] = {measured(&d, d.sums.total, PDB_TARGET), measured(&d, d.sums.total, PDB_BASE)};
    d.compared = pdb_compare(d.pool, d.merge, d.by_value ? totals : NULL, &d.options, d.result);
    set_verdict(&d);
    d.options.tree ? add_nodes(&d) : add_functions(&d);
    *result = pdb_result_release(d.result);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_diff)

#define AT(field) offsetof(profdb_diff_options, field)
static const char *const sorts[] = {"self", "total", NULL};
static const pdb_parameter parameters[] = {
    PDB_BASE_PARAMETERS(profdb_diff_options),
    {"absolute", PROFDB_KIND_FLAG, AT(absolute), NULL, "compare values instead of shares"},
    {"shares", PROFDB_KIND_FLAG, AT(shares), NULL, "compare shares even if the profiles have their work"},
    {"limit", PROFDB_KIND_COUNT, AT(limit), "N", "keep the first N functions; 0 is all", .table_default = "20",
     .letter = 'n'},
    {"sort", PROFDB_KIND_CHOICE, AT(sort), "BY", "after the causes, order by the change in this", sorts},
    PDB_THRESHOLD_PARAMETERS(profdb_diff_options),
    {"tree", PROFDB_KIND_FLAG, AT(tree), NULL, "show the differential call tree", .traits = PDB_NOT_IN_SQL},
    {"invert", PROFDB_KIND_FLAG, AT(invert), NULL, "start the tree from the leaves", .traits = PDB_NOT_IN_SQL},
    {"min-fraction", PROFDB_KIND_NUMBER, AT(min_fraction), "X", "drop the tree's nodes below this part of the whole",
     .table_default = "1%", .traits = PDB_NOT_IN_SQL},
    {0},
};

const pdb_report pdb_report_diff = {
    .about = {.name = "diff", .summary = "Compare two selections, function by function", .table_function = "diff"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_diff_options),
    .run = run,
};
