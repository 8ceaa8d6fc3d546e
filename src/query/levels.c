#include "query/levels.h"

#define STACK_LEVEL "@stack"
#define STACK (-1)

typedef struct copy {
    uint32_t base, node;
} copy;

typedef struct builder {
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
    pdb_indexes label_symbols, pending;
    copy *copies; /* by source node: its latest copy, which is enough since samples come in long runs of one group */
    size_t selection; /* the position of the one being scanned */
} builder;

static int key_position(builder *build, const char *key) {
    int position = pdb_index_of(key, pdb_strings_list(build->pool, &build->keys));
    if (position >= 0)
        return position;
    PDB_PUSH(build->pool, build->keys, key);
    return (int)build->keys.count - 1;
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

static void parse_levels(builder *build) {
    const char *by = build->options.by;
    pdb_strings fields = fields_of(build->pool, by);
    const char *const *list = pdb_strings_list(build->pool, &fields);
    build->stack_level = fields.count;
    for (size_t at = 0; at < fields.count; at++) {
        if (pdb_index_of(list[at], list) != (int)at)
            pdb_fail(PROFDB_USAGE, "--by gives the field '%.200s' twice", list[at]);
        if (!*list[at])
            pdb_fail(PROFDB_USAGE, "--by '%.200s' has an empty field", by);
        if (pdb_same(list[at], STACK_LEVEL))
            build->stack_level = at;
        PDB_PUSH(build->pool, build->levels, build->stack_level == at ? STACK : key_position(build, list[at]));
    }
    for (const char *const *key = build->options.extra_keys; key && *key; key++)
        PDB_PUSH(build->pool, build->extra_positions, key_position(build, *key));
    build->extra_values = PDB_NEW(build->pool, const char *, build->extra_positions.count + 1);
}

static uint32_t label_symbol(builder *build, pdb_slice name) {
    uint32_t number = pdb_intern(&build->label_names, name.data, name.size);
    if (number == build->label_symbols.count) {
        pdb_symbols *symbols = build->tree->symbols;
        PDB_PUSH(build->pool, build->label_symbols, (uint32_t)symbols->count);
        PDB_PUSH(build->source->pool, *symbols,
                 (pdb_symbol){pdb_strndup(build->source->pool, name.data, name.size), "", .is_label = true});
    }
    return build->label_symbols.items[number];
}

static uint32_t add_labels(builder *build, uint32_t node, const char *const *values, size_t first, size_t end) {
    for (size_t level = first; level < end; level++) {
        uint32_t above = node;
        for (pdb_slice rest = pdb_slice_of(values[build->levels.items[level]]), name; pdb_slice_cut(&rest, ';', &name);)
            if (name.size)
                node = pdb_tree_child(build->tree, node, label_symbol(build, name));
        if (node == above)
            node = pdb_tree_child(build->tree, node, label_symbol(build, pdb_slice_of("(none)")));
    }
    return node;
}

/* The copy of a source node's stack below `base`. */
static uint32_t add_stack(builder *build, uint32_t base, uint32_t source) {
    const pdb_node *nodes = build->source->nodes.items;
    if (!build->copies)
        build->copies = PDB_NEW(build->pool, copy, build->source->nodes.count);
    copy *copies = build->copies;
    for (; source && (!copies[source].node || copies[source].base != base); source = nodes[source].parent)
        PDB_PUSH(build->pool, build->pending, source);
    uint32_t node = source ? copies[source].node : base;
    while (build->pending.count) {
        source = build->pending.items[--build->pending.count];
        node = pdb_tree_child(build->tree, node, nodes[source].symbol);
        copies[source] = (copy){base, node};
    }
    return node;
}

static bool is_plain(const builder *build) {
    return build->levels.count == 1 && build->stack_level == 0;
}

static void add_samples(void *context, const pdb_resolved_samples *samples) {
    builder *build = context;
    static const char *const no_values[] = {""};
    const char *const *values = build->keys.count ? pdb_grouping_values(build->grouping, samples->group) : no_values;
    for (size_t at = 0; at < build->extra_positions.count; at++)
        build->extra_values[at] = values[build->extra_positions.items[at]];
    uint32_t base = add_labels(build, 0, values, 0, build->stack_level);
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t node = is_plain(build) ? sample->node : base;
        if (!is_plain(build) && build->stack_level < build->levels.count)
            node = add_labels(build, add_stack(build, base, sample->node), values, build->stack_level + 1,
                              build->levels.count);
        pdb_int128 *self = pdb_tree_self(build->tree, node);
        if (build->options.split)
            build->options.split(build->options.context, build->selection, sample, build->extra_values, self);
        else
            self[build->selection] = pdb_add(self[build->selection], sample->value);
    }
}

/* A tree's parts must add up, so all share one divisor, and a service's node is less than its own mean or rate. */
static void warn_of_shared_divisor(builder *build, pdb_resolved_selection *resolved) {
    const profdb_selection *selection = &resolved->selection;
    if (selection->all_instances || !(selection->rate || selection->per_work || selection->aggregate == PROFDB_MEAN))
        return;
    PDB_EACH (level, build->levels) {
        const char *first = NULL;
        for (size_t at = 0; at < resolved->measurements.count && *level != STACK; at++) {
            uint32_t group = pdb_grouping_of_measurement(build->grouping, &resolved->measurements.items[at]);
            const char *value = pdb_grouping_values(build->grouping, group)[*level];
            if (first && !pdb_same(first, value)) {
                pdb_selection_warn(resolved, "diluted_mean",
                                   "each %.200s is averaged over all selected profiles, so it shows less than its own "
                                   "mean or rate; --where or `profdb timeline --by` gives that",
                                   build->keys.items[*level]);
                return;
            }
            first = value;
        }
    }
}

pdb_tree *pdb_levels_tree(pdb_pool *pool, const pdb_merge *merge, pdb_level_options options) {
    pdb_pool *scratch = pdb_pool_new(pool);
    builder build = {.pool = scratch,
                     .source = merge->tree,
                     .tree = merge->tree,
                     .options = options,
                     .label_names = {.pool = scratch}};
    parse_levels(&build);
    if (!is_plain(&build) || options.split) {
        size_t columns = options.split ? options.columns : merge->selection_count;
        build.tree = is_plain(&build) ? pdb_tree_like(pool, merge->tree, columns)
                                      : pdb_tree_new(pool, merge->tree->symbols, columns);
        build.grouping = pdb_grouping_new(scratch, merge->selections, merge->selection_count,
                                          pdb_strings_list(scratch, &build.keys));
        warn_of_shared_divisor(&build, merge->selections[0]);
        for (; build.selection < merge->selection_count; build.selection++)
            if (build.keys.count)
                pdb_merge_scan(merge, merge->selections[build.selection], build.grouping, add_samples, &build);
            else
                pdb_merge_scan_sums(merge, build.selection, add_samples, &build);
    }
    pdb_pool_free(scratch);
    return build.tree;
}
