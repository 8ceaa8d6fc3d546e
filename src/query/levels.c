#include "query/levels.h"

#define STACK_LEVEL "@stack"
#define STACK (-1)

typedef struct copy {
    uint32_t base, node;
} copy;

typedef struct grafter {
    pdb_pool *pool;
    const pdb_tree *source;
    pdb_tree *tree;
    pdb_level_options options;
    PDB_ARRAY(int) levels; /* each a position in `keys`, or STACK */
    size_t stack_level;    /* its position in `levels`, or their count */
    pdb_strings keys;
    PDB_ARRAY(int) extra_positions;
    const char **extra_values;
    pdb_grouping *grouping;
    pdb_interner label_names;
    pdb_indexes label_symbols, unplaced;
    copy *copies; /* by source node: its latest copy, which is enough since samples come in long runs of one group */
    size_t resolved;
} grafter;

static int key_position(grafter *graft, const char *key) {
    int position = pdb_index_of(key, pdb_strings_list(graft->pool, &graft->keys));
    if (position >= 0)
        return position;
    PDB_PUSH(graft->pool, graft->keys, key);
    return (int)graft->keys.count - 1;
}

static pdb_strings fields_of(pdb_pool *pool, const char *by) {
    return pdb_split(pool, by && *by ? by : STACK_LEVEL, ',');
}

void pdb_levels_require_stack(pdb_pool *pool, const char *by) {
    pdb_strings fields = fields_of(pool, by);
    if (pdb_index_of(STACK_LEVEL, pdb_strings_list(pool, &fields)) < 0)
        pdb_fail(PROFDB_USAGE, "--function needs " STACK_LEVEL " among the fields of --by; to split a function's cost "
                               "by labels, use --focus");
}

static void parse_levels(grafter *graft) {
    const char *by = graft->options.by;
    pdb_strings fields = fields_of(graft->pool, by);
    const char *const *list = pdb_strings_list(graft->pool, &fields);
    graft->stack_level = fields.count;
    for (size_t at = 0; at < fields.count; at++) {
        if (pdb_index_of(list[at], list) != (int)at)
            pdb_fail(PROFDB_USAGE, "--by gives the field '%.200s' twice", list[at]);
        if (!*list[at])
            pdb_fail(PROFDB_USAGE, "--by '%.200s' has an empty field", by);
        if (pdb_same(list[at], STACK_LEVEL))
            graft->stack_level = at;
        PDB_PUSH(graft->pool, graft->levels, graft->stack_level == at ? STACK : key_position(graft, list[at]));
    }
    for (const char *const *key = graft->options.extra_keys; key && *key; key++)
        PDB_PUSH(graft->pool, graft->extra_positions, key_position(graft, *key));
    graft->extra_values = PDB_NEW(graft->pool, const char *, graft->extra_positions.count + 1);
}

static uint32_t label_symbol(grafter *graft, pdb_slice name) {
    uint32_t number = pdb_intern(&graft->label_names, name.data, name.size);
    if (number == graft->label_symbols.count) {
        pdb_symbols *symbols = graft->tree->symbols;
        PDB_PUSH(graft->pool, graft->label_symbols, (uint32_t)symbols->count);
        PDB_PUSH(graft->source->pool, *symbols,
                 (pdb_symbol){pdb_strndup(graft->source->pool, name.data, name.size), "", .is_label = true});
    }
    return graft->label_symbols.items[number];
}

static uint32_t add_labels(grafter *graft, uint32_t node, const char *const *values, size_t first, size_t end) {
    for (size_t level = first; level < end; level++) {
        uint32_t above = node;
        for (pdb_slice rest = pdb_slice_of(values[graft->levels.items[level]]), name; pdb_slice_cut(&rest, ';', &name);)
            if (name.size)
                node = pdb_tree_child(graft->tree, node, label_symbol(graft, name));
        if (node == above)
            node = pdb_tree_child(graft->tree, node, label_symbol(graft, pdb_slice_of("(none)")));
    }
    return node;
}

/* The copy of a source node's stack below `base`. */
static uint32_t add_stack(grafter *graft, uint32_t base, uint32_t source) {
    const pdb_node *nodes = graft->source->nodes.items;
    if (!graft->copies)
        graft->copies = PDB_NEW(graft->pool, copy, graft->source->nodes.count);
    copy *copies = graft->copies;
    for (; source && (!copies[source].node || copies[source].base != base); source = nodes[source].parent)
        PDB_PUSH(graft->pool, graft->unplaced, source);
    uint32_t node = source ? copies[source].node : base;
    while (graft->unplaced.count) {
        source = graft->unplaced.items[--graft->unplaced.count];
        node = pdb_tree_child(graft->tree, node, nodes[source].symbol);
        copies[source] = (copy){base, node};
    }
    return node;
}

static bool is_plain(const grafter *graft) {
    return graft->levels.count == 1 && graft->stack_level == 0;
}

static void place_samples(void *context, const pdb_resolved_samples *samples) {
    grafter *graft = context;
    static const char *const no_values[] = {""};
    const char *const *values = graft->keys.count ? pdb_grouping_values(graft->grouping, samples->group) : no_values;
    for (size_t at = 0; at < graft->extra_positions.count; at++)
        graft->extra_values[at] = values[graft->extra_positions.items[at]];
    uint32_t base = add_labels(graft, 0, values, 0, graft->stack_level);
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t node = is_plain(graft) ? sample->node : base;
        if (!is_plain(graft) && graft->stack_level < graft->levels.count)
            node = add_labels(graft, add_stack(graft, base, sample->node), values, graft->stack_level + 1,
                              graft->levels.count);
        pdb_int128 *self = pdb_tree_self(graft->tree, node);
        if (graft->options.place)
            graft->options.place(graft->options.context, graft->resolved, sample, graft->extra_values, self);
        else
            self[graft->resolved] = pdb_add(self[graft->resolved], sample->value);
    }
}

/* A tree's parts must add up, so a service's box is less than that service's own mean or rate. */
static void warn_of_shared_divisor(grafter *graft, pdb_resolved_selection *resolved) {
    const profdb_selection *selection = &resolved->selection;
    if (selection->all_instances || !(selection->rate || selection->per_work || selection->aggregate == PROFDB_MEAN))
        return;
    PDB_EACH (level, graft->levels) {
        const char *first = NULL;
        for (size_t at = 0; at < resolved->measurements.count && *level != STACK; at++) {
            uint32_t group = pdb_grouping_of_measurement(graft->grouping, &resolved->measurements.items[at]);
            const char *value = pdb_grouping_values(graft->grouping, group)[*level];
            if (first && !pdb_same(first, value)) {
                pdb_selection_warn(resolved, "diluted_mean",
                                   "each %.200s is averaged over all selected profiles, so it shows less than its own "
                                   "mean or rate; --where or `profdb timeline --by` gives that",
                                   graft->keys.items[*level]);
                return;
            }
            first = value;
        }
    }
}

pdb_tree *pdb_levels_tree(pdb_pool *pool, const pdb_merge *merge, pdb_level_options options) {
    pdb_pool *scratch = pdb_pool_new(pool);
    grafter graft = {scratch, merge->tree, merge->tree, options, .label_names = {.pool = scratch}};
    parse_levels(&graft);
    if (!is_plain(&graft) || options.place) {
        size_t columns = options.place ? options.columns : merge->selection_count;
        graft.tree = is_plain(&graft) ? pdb_tree_like(pool, merge->tree, columns)
                                      : pdb_tree_new(pool, merge->tree->symbols, columns);
        graft.grouping = pdb_grouping_new(scratch, merge->selections, merge->selection_count,
                                          pdb_strings_list(scratch, &graft.keys));
        warn_of_shared_divisor(&graft, merge->selections[0]);
        for (; graft.resolved < merge->selection_count; graft.resolved++)
            if (graft.keys.count)
                pdb_merge_scan(merge, merge->selections[graft.resolved], graft.grouping, place_samples, &graft);
            else
                pdb_merge_scan_sums(merge, graft.resolved, place_samples, &graft);
    }
    pdb_pool_free(scratch);
    return graft.tree;
}
