#include "query/history.h"
#include "base/clock.h"
#include "profdb/reports.h"
#include "query/conditions.h"
#include "query/instances.h"
#include <math.h>

enum { MAX_SUMS = 4 * PROFDB_TIMELINE_MAX_ROWS };

typedef struct bucket_key {
    uint32_t step, cohort;
} bucket_key;

typedef struct step_sums {
    long double selected, unfiltered;
} step_sums;

/* The sums of one group in one bucket: for each category, that of all samples and then each function's. */
typedef struct sum_block {
    uint32_t bucket, group;
    pdb_int128 total, *sums;
} sum_block;

/* The followed functions that are on a stack. Set 0 is empty; any other is the set `rest` and one more function. */
typedef struct function_set {
    uint32_t rest, function;
} function_set;

struct pdb_history {
    pdb_pool *pool;
    pdb_history_options options;
    pdb_resolved_selection *resolved;
    const pdb_tree *tree;
    pdb_grouping *grouping; /* NULL with no keys */
    bool has_sample_keys, totals_apart;
    size_t categories, stride;

    pdb_map buckets; /* by step and cohort, counted from 1 */
    PDB_ARRAY(bucket_key) bucket_keys;
    pdb_map positions; /* of blocks, by bucket and group, counted from 1 */
    PDB_ARRAY(sum_block) blocks;
    step_sums *steps;

    /* Each sample is added to its node's set, so no stack is ever walked. */
    PDB_ARRAY(function_set) sets;
    pdb_map set_extensions; /* by set and added function */
    pdb_indexes set_of_node, function_of_symbol;
    PDB_ARRAY(pdb_int128) pending; /* by set and category: the samples not yet spread over the set's functions */
    PDB_ARRAY(size_t) touched;
};

static bool has_sample_keys(const pdb_resolved_selection *resolved, const char *const *keys) {
    for (; *keys; keys++)
        if (pdb_samples_have_label(resolved, *keys))
            return true;
    return false;
}

static void divide_into_cohorts(pdb_history *history) {
    pdb_pool *pool = history->pool;
    pdb_resolved_selection *resolved = history->resolved;
    history->has_sample_keys = has_sample_keys(resolved, history->options.keys);
    const char *const *own_keys = pdb_profile_keys(resolved, history->options.keys);
    pdb_grouping *cohorts = *own_keys ? pdb_grouping_new(pool, &resolved, 1, own_keys) : NULL;
    if (pdb_selection_adds_instances(&resolved->selection))
        pdb_count_instances(resolved, history->options.steps.step_ns);
    PDB_EACH (measurement, resolved->measurements) {
        bucket_key key = {(uint32_t)pdb_step_of(history->options.steps, measurement),
                          cohorts ? pdb_grouping_of_measurement(cohorts, measurement) : 0};
        uint32_t next = (uint32_t)history->bucket_keys.count;
        measurement->bucket = pdb_map_index(&history->buckets, pdb_pair(key.step, key.cohort), next);
        if (measurement->bucket == next)
            PDB_PUSH(pool, history->bucket_keys, key);
    }
    pdb_selection_aggregate(resolved, history->bucket_keys.count);
}

static sum_block *block_for(pdb_history *history, uint32_t bucket, uint32_t group) {
    size_t size = history->categories * history->stride;
    uint32_t position = pdb_map_add(&history->positions, pdb_pair(bucket, group), (uint32_t)history->blocks.count + 1);
    if (position > history->blocks.count) {
        if (position > MAX_SUMS / size)
            pdb_fail(PROFDB_LIMIT, "the timeline needs more than %d sums: use a longer --step, or split it less",
                     MAX_SUMS);
        PDB_PUSH(history->pool, history->blocks,
                 (sum_block){bucket, group, .sums = PDB_NEW(history->pool, pdb_int128, size)});
    }
    return &history->blocks.items[position - 1];
}

static uint32_t set_with(pdb_history *history, uint32_t set, uint32_t function) {
    uint32_t known = pdb_map_get(&history->set_extensions, pdb_pair(set, function));
    if (known)
        return known;
    uint32_t holder = set;
    while (holder && history->sets.items[holder].function != function)
        holder = history->sets.items[holder].rest;
    if (!holder)
        PDB_PUSH(history->pool, history->sets, (function_set){set, function});
    return pdb_map_add(&history->set_extensions, pdb_pair(set, function),
                       holder ? set : (uint32_t)history->sets.count - 1);
}

/* Covers the symbols and nodes that the tree has gained. For self values, a node's set has at most its own function. */
static void update_sets(pdb_history *history) {
    const pdb_tree *tree = history->tree;
    while (history->function_of_symbol.count < tree->symbols->count) {
        const char *name = tree->symbols->items[history->function_of_symbol.count].name;
        PDB_PUSH(history->pool, history->function_of_symbol,
                 pdb_interned(history->options.functions, name, strlen(name)));
    }
    pdb_indexes *of_node = &history->set_of_node;
    PDB_RESERVE(history->pool, *of_node, tree->nodes.count - of_node->count);
    while (of_node->count < tree->nodes.count) {
        pdb_node node = tree->nodes.items[of_node->count];
        uint32_t set = history->options.self ? 0 : of_node->items[node.parent];
        uint32_t function = history->function_of_symbol.items[node.symbol];
        of_node->items[of_node->count++] = function == PDB_NONE ? set : set_with(history, set, function);
    }
}

static void spread_pending(pdb_history *history, sum_block *block) {
    const function_set *sets = history->sets.items;
    PDB_EACH (at, history->touched) {
        pdb_int128 value = history->pending.items[*at];
        history->pending.items[*at] = 0;
        pdb_int128 *sums = block->sums + *at % history->categories * history->stride;
        block->total = pdb_add(block->total, value);
        sums[0] = pdb_add(sums[0], value);
        for (size_t set = *at / history->categories; set; set = sets[set].rest)
            sums[1 + sets[set].function] = pdb_add(sums[1 + sets[set].function], value);
    }
    history->touched.count = 0;
}

/* A flat merge has no stacks to find the functions in, and gives their totals apart from the samples. */
static void add_totals(pdb_history *history, const pdb_resolved_samples *samples) {
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t function = history->function_of_symbol.items[sample->symbol];
        if (function == PDB_NONE || !sample->value)
            continue;
        pdb_int128 *sum = &block_for(history, samples->bucket, samples->group)->sums[1 + function];
        *sum = pdb_add(*sum, sample->value);
    }
}

static void add_samples(void *context, const pdb_resolved_samples *samples) {
    pdb_history *history = context;
    bool follows = history->stride > 1, classifies = history->options.categories;
    if (follows)
        update_sets(history);
    if (samples->are_totals) {
        if (follows)
            add_totals(history, samples);
        return;
    }
    follows &= !history->totals_apart;
    while (history->pending.count < (follows ? history->sets.count : 1) * history->categories)
        PDB_PUSH(history->pool, history->pending, 0);

    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        size_t set = follows ? history->set_of_node.items[sample->node] : 0;
        size_t at = set * history->categories + (classifies ? sample->category : 0);
        if (!history->pending.items[at] && sample->value)
            PDB_PUSH(history->pool, history->touched, at);
        history->pending.items[at] = pdb_add(history->pending.items[at], sample->value);
    }
    if (history->touched.count)
        spread_pending(history, block_for(history, samples->bucket, samples->group));
}

unsigned pdb_history_merge_flags(const pdb_resolved_selection *resolved, pdb_history_options options, bool follows) {
    unsigned flags = PDB_MERGE_LOOSE | (options.categories ? PDB_MERGE_CLASSIFY : 0);
    if (!follows && !options.categories)
        return flags | PDB_MERGE_ROOT;
    /* Sums by function are kept for whole days, and not by sample label. Their totals have no category. */
    bool needs_totals = follows && !options.self;
    bool fits = options.steps.step_ns % PDB_DAY == 0 && !(needs_totals && options.categories) &&
                !has_sample_keys(resolved, options.keys);
    return flags | (fits ? PDB_MERGE_FLAT : 0) | (needs_totals ? PDB_MERGE_SCAN_TOTALS : 0);
}

pdb_history *pdb_history_new(const pdb_merge *merge, pdb_history_options options) {
    pdb_pool *pool = merge->pool;
    pdb_history *history = PDB_NEW(pool, pdb_history, 1);
    *history = (pdb_history){
        .pool = pool,
        .options = options,
        .resolved = merge->selections[0],
        .tree = merge->tree,
        .grouping = *options.keys ? pdb_grouping_new(pool, merge->selections, 1, options.keys) : NULL,
        .totals_apart = merge->flat && merge->flat->scans_totals,
        .categories = options.categories ? pdb_category_count(merge->rules) : 1,
        .stride = 1 + options.functions->keys.count,
        .buckets.pool = pool,
        .positions.pool = pool,
        .steps = PDB_NEW(pool, step_sums, options.steps.count),
        .set_extensions.pool = pool,
    };
    PDB_PUSH(pool, history->sets, (function_set){0, PDB_NONE});
    PDB_PUSH(pool, history->function_of_symbol, PDB_NONE);
    PDB_PUSH(pool, history->set_of_node, 0);
    divide_into_cohorts(history);
    if (!history->has_sample_keys)
        PDB_EACH (measurement, history->resolved->measurements)
            block_for(history, measurement->bucket,
                      history->grouping ? pdb_grouping_of_measurement(history->grouping, measurement) : 0);
    pdb_merge_scan(merge, history->resolved, history->grouping, add_samples, history);

    PDB_EACH (block, history->blocks)
        history->steps[history->bucket_keys.items[block->bucket].step].selected +=
            pdb_comparable_sum(history->resolved, block->bucket, block->total);
    for (uint32_t bucket = 0; bucket < history->bucket_keys.count; bucket++)
        history->steps[history->bucket_keys.items[bucket].step].unfiltered +=
            pdb_comparable_sum(history->resolved, bucket, history->resolved->buckets[bucket].unfiltered);
    return history;
}

static bool is_all_zero(const pdb_history *history, const sum_block *block) {
    for (size_t i = 0; i < history->categories * history->stride; i++)
        if (block->sums[i])
            return false;
    return true;
}

pdb_history_groups pdb_history_list_groups(const pdb_history *history) {
    pdb_history_groups groups = {0};
    PDB_RESERVE(history->pool, groups, 1);
    pdb_map positions = {.pool = history->pool};
    PDB_EACH (block, history->blocks) {
        if (history->has_sample_keys && is_all_zero(history, block))
            continue;
        uint32_t position = pdb_map_add(&positions, block->group, (uint32_t)groups.count + 1);
        if (position > groups.count) {
            const char *const *values = history->grouping ? pdb_grouping_values(history->grouping, block->group) : NULL;
            PDB_PUSH(history->pool, groups,
                     (pdb_history_group){values, block->group, history->bucket_keys.items[block->bucket].cohort});
        }
        double weight = fabs((double)pdb_comparable_sum(history->resolved, block->bucket, block->total));
        groups.items[position - 1].weight += isnan(weight) ? 0 : weight;
    }
    return groups;
}

pdb_history_point pdb_history_at(const pdb_history *history, size_t step, const pdb_history_group *group,
                                 uint32_t category, uint32_t function) {
    uint32_t bucket = pdb_map_get(&history->buckets, pdb_pair((uint32_t)step, group->cohort));
    if (!bucket-- || !history->resolved->buckets[bucket].profiles)
        return (pdb_history_point){
            .value = PDB_NULL, .of_group = PDB_NULL, .of_step = PDB_NULL, .of_unfiltered = PDB_NULL};
    uint32_t position = pdb_map_get(&history->positions, pdb_pair(bucket, group->number));
    const sum_block *block = position ? &history->blocks.items[position - 1] : NULL;
    pdb_int128 sum = 0;
    for (size_t each = 0; block && each < history->categories; each++)
        if (category == PDB_NONE || category == each)
            sum = pdb_add(sum, block->sums[each * history->stride + (function == PDB_NONE ? 0 : 1 + function)]);

    long double part = pdb_comparable_sum(history->resolved, bucket, sum);
    return (pdb_history_point){
        .bucket = &history->resolved->buckets[bucket],
        .value = pdb_selection_value(history->resolved, bucket, sum),
        .of_group = pdb_share(sum, block ? block->total : 0),
        .of_step = pdb_real((double)(part / history->steps[step].selected)),
        .of_unfiltered = pdb_real((double)(part / history->steps[step].unfiltered)),
    };
}
