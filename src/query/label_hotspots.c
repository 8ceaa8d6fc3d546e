/* As in a timeline, a mean or a rate divides by the profiles that could have held a sample: those of its cohort. */
#include "query/label_hotspots.h"

#include "base/buffer.h"
#include "query/conditions.h"
#include "query/levels.h"

/* A value of one group: at a node of the merge's tree, and later of a symbol. */
typedef struct group_sum {
    uint32_t group, cohort, item;
    pdb_int128 self, total;
    long double weights[2]; /* those two as they are shown, to sort by */
} group_sum;

typedef PDB_ARRAY(group_sum) group_sums;

typedef struct ranking {
    pdb_pool *pool;
    pdb_resolved_selection *resolved;
    const pdb_tree *tree;
    pdb_grouping *grouping;
    pdb_strings keys;
    bool has_functions, by_total;
    pdb_map positions;
    group_sums sums;
    long double whole;
} ranking;

static void parse_fields(ranking *rank, const char *by) {
    pdb_strings fields = pdb_split(rank->pool, by, ',');
    PDB_EACH (field, fields) {
        if (!**field)
            pdb_fail(PROFDB_USAGE, "--by '%.200s' has an empty field", by);
        if (pdb_same(*field, PDB_STACK_LEVEL))
            rank->has_functions = true;
        else
            PDB_PUSH(rank->pool, rank->keys, *field);
    }
    if (!rank->keys.count)
        pdb_fail(PROFDB_USAGE, "--by needs a label or `service`; without --by, the rows are functions");
}

static void divide_into_cohorts(ranking *rank) {
    const char *const *own_keys = pdb_profile_keys(rank->resolved, pdb_grouping_keys(rank->grouping));
    pdb_grouping *cohorts = pdb_grouping_new(rank->pool, &rank->resolved, 1, own_keys);
    uint32_t count = 1;
    PDB_EACH (measurement, rank->resolved->measurements) {
        measurement->bucket = pdb_grouping_of_measurement(cohorts, measurement);
        count += measurement->bucket == count;
    }
    pdb_selection_aggregate(rank->resolved, count);
}

static void add_samples(void *context, const pdb_resolved_samples *samples) {
    ranking *rank = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t node = rank->has_functions ? sample->node : 0;
        group_sum *sum = PDB_FIND_OR_PUSH(rank->pool, rank->sums, &rank->positions, pdb_pair(samples->group, node),
                                          (group_sum){samples->group, samples->bucket, node});
        sum->total = sum->self = pdb_add(sum->self, sample->value);
    }
}

static int compare_groups(const void *left, const void *right) {
    return PDB_ORDER(((const group_sum *)left)->group, ((const group_sum *)right)->group);
}

static group_sums sum_by_symbol(const ranking *rank) {
    const pdb_node *nodes = rank->tree->nodes.items;
    const bool *outermost = pdb_tree_outermost(rank->pool, rank->tree);
    uint32_t *latest = PDB_NEW(rank->pool, uint32_t, rank->tree->symbols->count); /* 1 + the symbol's last position */
    group_sums sums = {0};
    PDB_SORT(rank->sums, compare_groups);
    PDB_EACH (leaf, rank->sums) {
        for (uint32_t node = leaf->item; node; node = nodes[node].parent) {
            uint32_t *position = &latest[nodes[node].symbol];
            if (!*position || sums.items[*position - 1].group != leaf->group) {
                PDB_PUSH(rank->pool, sums, (group_sum){leaf->group, leaf->cohort, nodes[node].symbol});
                *position = (uint32_t)sums.count;
            }
            group_sum *sum = &sums.items[*position - 1];
            sum->self = pdb_add(sum->self, node == leaf->item ? leaf->self : 0);
            sum->total = pdb_add(sum->total, outermost[node] ? leaf->self : 0);
        }
        pdb_poll();
    }
    return sums;
}

static int compare_rows(const void *left, const void *right, void *context) {
    const group_sum *a = left, *b = right;
    const ranking *rank = context;
    int order = PDB_ORDER(b->weights[rank->by_total], a->weights[rank->by_total]);
    if (!order)
        order = PDB_ORDER(b->weights[!rank->by_total], a->weights[!rank->by_total]);
    for (size_t key = 0; key < rank->keys.count && !order; key++)
        order = strverscmp(pdb_grouping_values(rank->grouping, a->group)[key],
                           pdb_grouping_values(rank->grouping, b->group)[key]);
    return order ? order : pdb_symbol_order(&rank->tree->symbols->items[a->item], &rank->tree->symbols->items[b->item]);
}

/* An unknown value comes last. */
static long double weight_of(const ranking *rank, uint32_t cohort, pdb_int128 sum) {
    long double divisor = rank->resolved->buckets[cohort].divisor;
    return divisor > 0 ? (long double)pdb_abs(sum) / divisor : -1;
}

static pdb_cell share_of(const ranking *rank, uint32_t cohort, pdb_int128 sum) {
    return pdb_real((double)(pdb_comparable_sum(rank->resolved, cohort, sum) / rank->whole));
}

static void add_row(const ranking *rank, profdb_result *result, const group_sum *sum) {
    pdb_pool *scratch = pdb_pool_new(rank->pool);
    const char *const *values = pdb_grouping_values(rank->grouping, sum->group);
    pdb_cell labels = pdb_object(scratch);
    pdb_buffer name = pdb_buffer_new(scratch);
    for (size_t key = 0; key < rank->keys.count; key++) {
        pdb_object_add(labels, rank->keys.items[key], pdb_text(values[key]));
        pdb_putf(&name, "%s%s", key ? " " : "", *values[key] ? values[key] : "(none)");
    }
    pdb_symbol symbol = rank->has_functions ? rank->tree->symbols->items[sum->item] : (pdb_symbol){name.data, ""};
    PDB_ROW(result, pdb_selection_value(rank->resolved, sum->cohort, sum->self), share_of(rank, sum->cohort, sum->self),
            pdb_selection_value(rank->resolved, sum->cohort, sum->total), share_of(rank, sum->cohort, sum->total),
            PDB_NULL, pdb_text(symbol.name), pdb_text_if_any(symbol.file), pdb_integer_if_any(symbol.line), PDB_NULL,
            labels);
    pdb_pool_free(scratch);
}

profdb_result *pdb_top_by_labels(pdb_resolved_selection *resolved, const profdb_top_options *options,
                                 const profdb_column *columns) {
    pdb_pool *pool = resolved->pool;
    ranking rank = {pool, resolved, .by_total = options->sort == PROFDB_SORT_TOTAL, .positions.pool = pool};
    parse_fields(&rank, options->by);
    rank.grouping = pdb_grouping_new(pool, &resolved, 1, pdb_strings_list(pool, &rank.keys));
    const pdb_merge *merge =
        pdb_merge_new(pool, &resolved, 1, PDB_MERGE_LOOSE | (rank.has_functions ? 0 : PDB_MERGE_ROOT));
    rank.tree = merge->tree;
    profdb_result *result = pdb_merge_result(merge, "top", PDB_ROWS, columns);
    /* Without functions, a row's self is its total, and its name already shows its labels. */
    for (const char *const *name = (const char *const[]){"self", "self_share", "labels", NULL}; *name; name++)
        pdb_result_edit_column(result, *name)->detail = !rank.has_functions;
    divide_into_cohorts(&rank);
    pdb_merge_scan(merge, resolved, rank.grouping, add_samples, &rank);
    pdb_selection_pass_warnings(resolved, result);

    PDB_EACH (sum, rank.sums)
        rank.whole += pdb_comparable_sum(resolved, sum->cohort, sum->self);
    group_sums sums = rank.has_functions ? sum_by_symbol(&rank) : rank.sums;
    PDB_EACH (sum, sums) {
        sum->weights[0] = weight_of(&rank, sum->cohort, sum->self);
        sum->weights[1] = weight_of(&rank, sum->cohort, sum->total);
    }
    PDB_SORT_WITH(sums, compare_rows, &rank);
    PDB_EACH (sum, sums)
        if ((sum->self || sum->total) && (!options->limit || result->row_count < (size_t)options->limit))
            add_row(&rank, result, sum);
    return result;
}
