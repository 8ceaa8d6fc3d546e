#include "query/history.h"
#include "query/function_sets.h"
#include <math.h>

typedef struct slot_place {
    uint32_t step, cohort;
} slot_place;

typedef struct step_sums {
    long double selected, unfiltered;
} step_sums;

/* The sums of one group in one slot: for each category, that of all samples and then each function's. */
typedef struct sum_block {
    uint32_t slot, group;
    pdb_wide total, *sums;
} sum_block;

struct pdb_history {
    pdb_pool *pool;
    pdb_history_options options;
    pdb_scope *scope;
    pdb_grouping *grouping; /* NULL with no keys */
    bool has_sample_keys;
    size_t categories, stride;

    pdb_map slots; /* by step and cohort, counted from 1 */
    PDB_ARRAY(slot_place) places;
    pdb_map positions; /* of blocks, by slot and group, counted from 1 */
    PDB_ARRAY(sum_block) blocks;
    step_sums *steps;

    pdb_function_sets sets;
    PDB_ARRAY(pdb_wide) pending; /* by set and category: the hits not yet spread over the set's functions */
    PDB_ARRAY(size_t) touched;
};

static bool is_sample_key(pdb_pool *pool, const pdb_scope *scope, const char *key) {
    const pdb_label_set *last = NULL;
    PDB_EACH (member, scope->members) {
        if (member->sample_keys != last && pdb_label_value(pool, member->sample_keys, key))
            return true;
        last = member->sample_keys;
    }
    return false;
}

static void divide_into_cohorts(pdb_history *history) {
    pdb_pool *pool = history->pool;
    pdb_scope *scope = history->scope;
    pdb_strings own_keys = {0};
    for (const char *const *key = history->options.keys; *key; key++) {
        if (is_sample_key(pool, scope, *key))
            history->has_sample_keys = true;
        else
            PDB_PUSH(pool, own_keys, *key);
    }
    pdb_grouping *cohorts =
        own_keys.count ? pdb_grouping_new(pool, &scope, 1, pdb_strings_list(pool, &own_keys)) : NULL;
    PDB_EACH (member, scope->members) {
        slot_place place = {(uint32_t)pdb_step_of(history->options.steps, member->time_ns),
                            cohorts ? pdb_grouping_of_member(cohorts, member) : 0};
        uint32_t next = (uint32_t)history->places.count;
        member->slot = pdb_map_add(&history->slots, pdb_pair(place.step, place.cohort), next + 1) - 1;
        if (member->slot == next)
            PDB_PUSH(pool, history->places, place);
    }
    scope->selection.step_ns = history->options.steps.step_ns;
    pdb_scope_divide(scope, history->places.count);
}

static sum_block *block_for(pdb_history *history, uint32_t slot, uint32_t group) {
    size_t size = history->categories * history->stride;
    uint32_t position = pdb_map_add(&history->positions, pdb_pair(slot, group), (uint32_t)history->blocks.count + 1);
    if (position > history->blocks.count) {
        if (position > history->options.max_sums / size)
            pdb_fail(PROFDB_LIMIT, "the timeline needs more than %zu sums: use a longer --step, or split it less",
                     history->options.max_sums);
        PDB_PUSH(history->pool, history->blocks, (sum_block){slot, group, 0, PDB_NEW(history->pool, pdb_wide, size)});
    }
    return &history->blocks.items[position - 1];
}

static void spread_pending(pdb_history *history, sum_block *block) {
    const pdb_function_set *sets = history->sets.sets.items;
    PDB_EACH (at, history->touched) {
        pdb_wide value = history->pending.items[*at];
        history->pending.items[*at] = 0;
        pdb_wide *sums = block->sums + *at % history->categories * history->stride;
        block->total = pdb_add(block->total, value);
        sums[0] = pdb_add(sums[0], value);
        for (size_t set = *at / history->categories; set; set = sets[set].rest)
            sums[1 + sets[set].function] = pdb_add(sums[1 + sets[set].function], value);
    }
    history->touched.count = 0;
}

static void add_hits(void *context, const pdb_hits *hits) {
    pdb_history *history = context;
    bool follows = history->stride > 1, classifies = history->options.categories;
    if (follows)
        pdb_function_sets_update(&history->sets);
    while (history->pending.count < (follows ? history->sets.sets.count : 1) * history->categories)
        PDB_PUSH(history->pool, history->pending, 0);

    for (const pdb_hit *hit = hits->items; hit < hits->items + hits->count; hit++) {
        size_t set = follows ? history->sets.of_node.items[hit->node] : 0;
        size_t at = set * history->categories + (classifies ? hit->category : 0);
        if (!history->pending.items[at] && hit->value)
            PDB_PUSH(history->pool, history->touched, at);
        history->pending.items[at] = pdb_add(history->pending.items[at], hit->value);
    }
    if (history->touched.count)
        spread_pending(history, block_for(history, hits->slot, hits->group));
}

/* A sum on a scale that all of a step's slots have in common. With --all-instances their values add up. */
static long double comparable(const pdb_history *history, uint32_t slot, pdb_wide sum) {
    const pdb_scope *scope = history->scope;
    return scope->selection.all_instances ? pdb_cell_real(pdb_scope_value(scope, slot, sum)) : (long double)sum;
}

pdb_history *pdb_history_new(const pdb_merge *merge, pdb_history_options options) {
    pdb_pool *pool = merge->pool;
    pdb_history *history = PDB_NEW(pool, pdb_history, 1);
    *history = (pdb_history){
        .pool = pool,
        .options = options,
        .scope = merge->scopes[0],
        .grouping = *options.keys ? pdb_grouping_new(pool, merge->scopes, 1, options.keys) : NULL,
        .categories = options.categories ? pdb_category_count(merge->rules) : 1,
        .stride = 1 + options.functions->keys.count,
        .slots.pool = pool,
        .positions.pool = pool,
        .steps = PDB_NEW(pool, step_sums, options.steps.count),
        .sets = {pool, merge->tree, options.functions, options.self},
    };
    divide_into_cohorts(history);
    if (!history->has_sample_keys)
        PDB_EACH (member, history->scope->members)
            block_for(history, member->slot, history->grouping ? pdb_grouping_of_member(history->grouping, member) : 0);
    pdb_merge_scan(merge, history->scope, history->grouping, add_hits, history);

    PDB_EACH (block, history->blocks)
        history->steps[history->places.items[block->slot].step].selected +=
            comparable(history, block->slot, block->total);
    for (uint32_t slot = 0; slot < history->places.count; slot++)
        history->steps[history->places.items[slot].step].unfiltered +=
            comparable(history, slot, history->scope->slots[slot].unfiltered);
    return history;
}

static bool is_blank(const pdb_history *history, const sum_block *block) {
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
        if (history->has_sample_keys && is_blank(history, block))
            continue;
        uint32_t position = pdb_map_add(&positions, block->group, (uint32_t)groups.count + 1);
        if (position > groups.count) {
            const char *const *values = history->grouping ? pdb_grouping_values(history->grouping, block->group) : NULL;
            PDB_PUSH(history->pool, groups,
                     (pdb_history_group){values, block->group, history->places.items[block->slot].cohort});
        }
        double weight = fabs((double)comparable(history, block->slot, block->total));
        groups.items[position - 1].weight += isnan(weight) ? 0 : weight;
    }
    return groups;
}

pdb_history_point pdb_history_at(const pdb_history *history, size_t step, const pdb_history_group *group,
                                 uint32_t category, uint32_t function) {
    uint32_t slot = pdb_map_get(&history->slots, pdb_pair((uint32_t)step, group->cohort));
    if (!slot--)
        return (pdb_history_point){NULL, PDB_NULL, PDB_NULL, PDB_NULL, PDB_NULL};
    uint32_t position = pdb_map_get(&history->positions, pdb_pair(slot, group->number));
    const sum_block *block = position ? &history->blocks.items[position - 1] : NULL;
    pdb_wide sum = 0;
    for (size_t each = 0; block && each < history->categories; each++)
        if (category == PDB_NONE || category == each)
            sum = pdb_add(sum, block->sums[each * history->stride + (function == PDB_NONE ? 0 : 1 + function)]);

    long double part = comparable(history, slot, sum);
    return (pdb_history_point){
        .slot = &history->scope->slots[slot],
        .value = pdb_scope_value(history->scope, slot, sum),
        .of_group = pdb_share(sum, block ? block->total : 0),
        .of_step = pdb_real((double)(part / history->steps[step].selected)),
        .of_unfiltered = pdb_real((double)(part / history->steps[step].unfiltered)),
    };
}
