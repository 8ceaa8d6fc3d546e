#include "query/levels.h"

#include "query/conditions.h"

#define STACK (-1)

typedef struct copy {
    uint32_t base, node;
} copy;

struct pdb_cohorts {
    size_t selections;
    PDB_ARRAY(double) measures;       /* [cohort * selections + selection]: its profiles, duration or work */
    PDB_ARRAY(pdb_indexes) of_symbol; /* by symbol: its cohorts in order; none unless it is a profile label's value */
};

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
    pdb_map label_symbols; /* by place and name */
    pdb_cohorts *cohorts;
    pdb_indexes pending, parts;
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
    return pdb_split(pool, by && *by ? by : PDB_STACK_LEVEL, ',');
}

void pdb_levels_require_stack(pdb_pool *pool, const char *by) {
    pdb_strings fields = fields_of(pool, by);
    if (pdb_index_of(PDB_STACK_LEVEL, pdb_strings_list(pool, &fields)) < 0)
        pdb_fail(PROFDB_USAGE,
                 "--function needs " PDB_STACK_LEVEL " among the fields of --by; to split a function's cost "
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
        if (pdb_same(list[at], PDB_STACK_LEVEL))
            build->stack_level = at;
        PDB_PUSH(build->pool, build->levels, build->stack_level == at ? STACK : key_position(build, list[at]));
    }
    for (const char *const *key = build->options.extra_keys; key && *key; key++)
        PDB_PUSH(build->pool, build->extra_positions, key_position(build, *key));
    build->extra_values = PDB_NEW(build->pool, const char *, build->extra_positions.count + 1);
}

/* With cohorts, a name has a symbol for each place, since it stands for other profiles there. */
static uint32_t label_symbol(builder *build, size_t level, uint32_t part, pdb_slice name) {
    pdb_symbols *symbols = build->tree->symbols;
    uint32_t place = build->cohorts ? (uint32_t)(part * build->levels.count + level) : 0;
    uint64_t key = pdb_pair(place, pdb_intern(&build->label_names, name.data, name.size));
    uint32_t symbol = pdb_map_add(&build->label_symbols, key, (uint32_t)symbols->count);
    if (symbol == symbols->count)
        PDB_PUSH(build->source->pool, *symbols,
                 (pdb_symbol){pdb_strndup(build->source->pool, name.data, name.size), "", .is_label = true});
    return symbol;
}

/* The symbols of a level's value, which a `;` divides. They last until the next call. */
static const pdb_indexes *value_symbols(builder *build, const char *const *values, size_t level) {
    pdb_indexes *found = &build->parts;
    found->count = 0;
    for (pdb_slice rest = pdb_slice_of(values[build->levels.items[level]]), name; pdb_slice_cut(&rest, ';', &name);)
        if (name.size) {
            uint32_t symbol = label_symbol(build, level, (uint32_t)found->count, name);
            PDB_PUSH(build->pool, *found, symbol);
        }
    if (!found->count)
        PDB_PUSH(build->pool, *found, label_symbol(build, level, 0, pdb_slice_of("(none)")));
    return found;
}

static uint32_t add_labels(builder *build, uint32_t node, const char *const *values, size_t first, size_t end) {
    for (size_t level = first; level < end; level++) {
        const pdb_indexes *symbols = value_symbols(build, values, level);
        PDB_EACH (symbol, *symbols)
            node = pdb_tree_child(build->tree, node, *symbol);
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

static bool is_averaged(const profdb_selection *selection) {
    return !selection->all_instances && (selection->rate || selection->per_work || selection->aggregate == PROFDB_MEAN);
}

static void list_cohorts(pdb_pool *pool, builder *build, const pdb_merge *merge) {
    pdb_cohorts *cohorts = build->cohorts;
    pdb_indexes own_levels = {0};
    for (uint32_t level = 0; level < build->levels.count; level++)
        if (level != build->stack_level &&
            !pdb_samples_have_label(merge->selections[0], build->keys.items[build->levels.items[level]]))
            PDB_PUSH(build->pool, own_levels, level);
    pdb_map numbers = {.pool = build->pool};
    for (size_t at = 0; at < merge->selection_count; at++) {
        const profdb_selection *selection = &merge->selections[at]->selection;
        PDB_EACH (each, merge->selections[at]->measurements) {
            uint32_t group = pdb_grouping_of_measurement(build->grouping, each), next = (uint32_t)numbers.used;
            uint32_t cohort = pdb_map_index(&numbers, group, next);
            while (cohorts->measures.count < numbers.used * cohorts->selections)
                PDB_PUSH(pool, cohorts->measures, 0);
            if (each->multiplier && is_averaged(selection))
                cohorts->measures.items[cohort * cohorts->selections + at] +=
                    selection->per_work ? each->work : (double)(selection->rate ? each->duration_ns : each->weight);
            for (size_t level = 0; cohort == next && level < own_levels.count; level++) {
                const pdb_indexes *symbols =
                    value_symbols(build, pdb_grouping_values(build->grouping, group), own_levels.items[level]);
                while (cohorts->of_symbol.count < build->tree->symbols->count)
                    PDB_PUSH(pool, cohorts->of_symbol, (pdb_indexes){0});
                PDB_EACH (symbol, *symbols)
                    PDB_PUSH(pool, cohorts->of_symbol.items[*symbol], cohort);
            }
        }
    }
}

static pdb_indexes in_both(pdb_pool *pool, pdb_indexes a, pdb_indexes b) {
    pdb_indexes both = {0};
    size_t at = 0;
    PDB_EACH (each, a) {
        while (at < b.count && b.items[at] < *each)
            at++;
        if (at < b.count && b.items[at] == *each)
            PDB_PUSH(pool, both, *each);
    }
    return both;
}

const double *pdb_levels_factors(pdb_pool *pool, const pdb_cohorts *cohorts, const pdb_view *view, size_t selection) {
    double *factors = PDB_NEW(pool, double, view->nodes.count), whole = 0;
    pdb_indexes *sets = PDB_NEW(pool, pdb_indexes, cohorts ? view->nodes.count : 1); /* an empty one is all cohorts */
    for (size_t at = selection; cohorts && at < cohorts->measures.count; at += cohorts->selections)
        whole += cohorts->measures.items[at];
    for (size_t at = 0; at < view->nodes.count; at++) {
        pdb_view_node node = view->nodes.items[at];
        factors[at] = at ? factors[node.parent] : 1;
        if (!at || !whole)
            continue;
        sets[at] = sets[node.parent];
        if (node.symbol >= cohorts->of_symbol.count || !cohorts->of_symbol.items[node.symbol].count)
            continue;
        pdb_indexes own = cohorts->of_symbol.items[node.symbol];
        sets[at] = sets[at].count ? in_both(pool, own, sets[at]) : own;
        double measure = 0;
        PDB_EACH (cohort, sets[at])
            measure += cohorts->measures.items[*cohort * cohorts->selections + selection];
        factors[at] = measure ? whole / measure : 1;
    }
    return factors;
}

/* A flame graph's boxes must add up, so all share one divisor, and a service's is less than its own mean or rate. */
static void warn_of_shared_divisor(builder *build, pdb_resolved_selection *resolved) {
    if (!is_averaged(&resolved->selection))
        return;
    PDB_EACH (level, build->levels) {
        const char *first = NULL;
        for (size_t at = 0; at < resolved->measurements.count && *level != STACK; at++) {
            uint32_t group = pdb_grouping_of_measurement(build->grouping, &resolved->measurements.items[at]);
            const char *value = pdb_grouping_values(build->grouping, group)[*level];
            if (first && !pdb_same(first, value)) {
                pdb_selection_warn(resolved, "diluted_mean",
                                   "each %.200s is averaged over all selected profiles, so it shows less than its own "
                                   "mean or rate; --where or `profdb tree --by` gives that",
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
                     .label_names = {.pool = scratch},
                     .label_symbols = {.pool = scratch}};
    parse_levels(&build);
    if (!is_plain(&build) || options.split) {
        size_t columns = options.split ? options.columns : merge->selection_count;
        build.tree = is_plain(&build) ? pdb_tree_like(pool, merge->tree, columns)
                                      : pdb_tree_new(pool, merge->tree->symbols, columns);
        build.grouping = pdb_grouping_new(scratch, merge->selections, merge->selection_count,
                                          pdb_strings_list(scratch, &build.keys));
        if (!options.cohorts) {
            warn_of_shared_divisor(&build, merge->selections[0]);
        } else if (is_averaged(&merge->selections[0]->selection) ||
                   is_averaged(&merge->selections[merge->selection_count - 1]->selection)) {
            *options.cohorts = build.cohorts = PDB_NEW(pool, pdb_cohorts, 1);
            build.cohorts->selections = merge->selection_count;
            list_cohorts(pool, &build, merge);
        }
        for (; build.selection < merge->selection_count; build.selection++)
            if (build.keys.count)
                pdb_merge_scan(merge, merge->selections[build.selection], build.grouping, add_samples, &build);
            else
                pdb_merge_scan_sums(merge, build.selection, add_samples, &build);
    }
    pdb_pool_free(scratch);
    return build.tree;
}
