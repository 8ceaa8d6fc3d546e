/* Merging. Values are first added up by stored node id, in flat arrays. Only then are the nodes that they reach loaded,
 * filtered, classified and mapped to nodes of the query's own tree. */
#include "query/merge.h"

#include "query/conditions.h"
#include "query/flat_merge.h"

/* A stored node's state also has PDB_FOCUSED and PDB_IGNORED, which it inherits from its callers. */
enum { REACHED = 1 << 3, KEPT = 1 << 4, MAY_BE_DUPLICATE = 1 << 5 };

/* What a stored node maps to in the query's tree. */
typedef struct mapped_node {
    uint32_t node;               /* in the query's tree */
    uint32_t shown;              /* the stored symbol of the innermost frame that --hide leaves */
    int16_t category, inherited; /* -1 is PDB_NONE */
} mapped_node;

/* A block of the stored tree that the query reaches. */
typedef struct block {
    uint8_t states[PDB_BLOCK_SIZE];
    mapped_node mapped[PDB_BLOCK_SIZE];
    pdb_node stored[PDB_BLOCK_SIZE];
    pdb_int128 sums[]; /* [node * columns + column] */
} block;

#define WITHIN(id) ((id) & (PDB_BLOCK_SIZE - 1))

typedef struct pdb_node_mapping {
    pdb_pool *pool;
    pdb_level level;
    bool root_only;
    size_t columns;
    uint32_t block_count;
    block **blocks; /* NULL where the query does not reach */
    char *spare;    /* room for more of them */
    size_t spare_count, reached_count;
    pdb_symbol_cache cache;
} node_mapping;

static _Noreturn void fail_missing(const node_mapping *mapping, uint32_t id) {
    pdb_fail_damaged("%s %u, or its frame, is missing", mapping->level == PDB_PATHS ? "path" : "stack", id);
}

static block *new_block(node_mapping *mapping, uint32_t id) {
    enum { FIRST_BATCH = 4, LATER_BATCH = 128 };
    size_t size = sizeof(block) + PDB_BLOCK_SIZE * mapping->columns * sizeof(pdb_int128);
    if (id >> PDB_BLOCK_BITS >= mapping->block_count)
        fail_missing(mapping, id);
    if (!mapping->spare_count) {
        mapping->spare_count = mapping->reached_count < FIRST_BATCH ? FIRST_BATCH : LATER_BATCH;
        mapping->spare = pdb_resize(mapping->pool, NULL, mapping->spare_count, size);
    }
    block *fresh = (block *)mapping->spare;
    mapping->spare += size;
    mapping->spare_count--;
    mapping->reached_count++;
    memset(fresh->states, 0, sizeof fresh->states);
    memset(fresh->sums, 0, size - sizeof(block));
    return mapping->blocks[id >> PDB_BLOCK_BITS] = fresh;
}

static inline block *block_if_any(const node_mapping *mapping, uint32_t id) {
    return id >> PDB_BLOCK_BITS < mapping->block_count ? mapping->blocks[id >> PDB_BLOCK_BITS] : NULL;
}

static inline block *reach(node_mapping *mapping, uint32_t id) {
    block *found = block_if_any(mapping, id);
    if (!found)
        found = new_block(mapping, id);
    found->states[WITHIN(id)] = REACHED;
    return found;
}

/* One pass over a selection's values in the store. */
typedef struct scan {
    node_mapping *mapping;
    pdb_resolved_selection *resolved;
    pdb_grouping *grouping;    /* may be NULL */
    pdb_sample_visitor *visit; /* NULL in the merge's own pass, which adds all buckets to `column` */
    void *context;
    size_t column;
    uint32_t bucket, group; /* of the entries being delivered */
} scan;

static bool begin_entries(void *context, const pdb_term *term, const pdb_label_set *sample_labels) {
    scan *pass = context;
    const pdb_series *series = term->measurement->series;
    if (sample_labels && !pdb_conditions_hold(pass->resolved->conditions, series, sample_labels))
        return false;
    pass->bucket = (uint32_t)(term->part >> 32);
    if (pass->grouping)
        pass->group = sample_labels ? pdb_grouping_of(pass->grouping, series, sample_labels) : (uint32_t)term->part;
    return true;
}

/* Stands in for the group of a term whose samples' labels decide it, and sorts it last in its bucket. */
#define BY_LABELS UINT32_MAX

/* The merge's own pass also reads the measurements whose multiplier is 0, since a later scan may count them. */
static pdb_terms list_terms(pdb_pool *pool, const scan *pass) {
    pdb_resolved_selection *resolved = pass->resolved;
    pdb_terms terms = {0};
    PDB_EACH (measurement, resolved->measurements) {
        pdb_sample_match match = pdb_conditions_match(resolved->conditions, measurement);
        if (match == PDB_MATCH_NONE || (!measurement->multiplier && pass->visit))
            continue;
        bool by_labels =
            match == PDB_MATCH_SOME || (pass->grouping && pdb_grouping_splits(pass->grouping, measurement));
        uint32_t group = by_labels        ? BY_LABELS
                         : pass->grouping ? pdb_grouping_of_measurement(pass->grouping, measurement)
                                          : 0;
        uint64_t part = pdb_pair(pass->visit ? measurement->bucket : 0, group);
        PDB_PUSH(pool, terms, (pdb_term){.measurement = measurement, .part = part, .by_labels = by_labels});
    }
    return terms;
}

/* The keys of sample labels that the pass looks at, or NULL for all. */
static const char *const *keys_of(pdb_pool *pool, const scan *pass) {
    const char *const *grouped = pass->grouping ? pdb_grouping_keys(pass->grouping) : (const char *const[]){NULL};
    if (!grouped)
        return NULL;
    pdb_strings keys = {0};
    for (const char *key; (key = pdb_condition_key(pass->resolved->conditions, keys.count));)
        PDB_PUSH(pool, keys, key);
    for (; *grouped; grouped++)
        PDB_PUSH(pool, keys, *grouped);
    return pdb_strings_list(pool, &keys);
}

static void read_selection(scan *pass, pdb_entry_sink *sink) {
    pdb_pool *pool = pdb_pool_new(pass->mapping->pool);
    pdb_terms terms = list_terms(pool, pass);
    pdb_read_sums(
        pool, pass->resolved->catalog, pass->mapping->root_only ? PDB_ROOT : pass->mapping->level, &terms,
        (pdb_sum_visitor){.begin = begin_entries, .sink = sink, .context = pass, .keys = keys_of(pool, pass)});
    pdb_pool_free(pool);
}

static void add_entries(void *context, const pdb_entry *entries, size_t count) {
    const scan add = *(scan *)context;
    size_t columns = add.mapping->columns;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        pdb_int128 *sum = &reach(add.mapping, entry->node)->sums[WITHIN(entry->node) * columns + add.column];
        *sum = pdb_add(*sum, entry->value);
    }
}

/* Lists the block's reached nodes, except the root. Which nodes are reached is unpredictable, so this has no branch. */
static size_t list_reached(const block *from, uint32_t number, uint16_t list[PDB_BLOCK_SIZE]) {
    size_t count = 0;
    for (uint32_t at = !number; at < PDB_BLOCK_SIZE; at++) {
        list[count] = (uint16_t)at;
        count += from->states[at] != 0;
    }
    return count;
}

/* Loads the reached nodes and their ancestors, and returns their count. It goes from the highest id down, since a
 * parent's id is lower than its children's. */
static size_t reach_ancestors(node_mapping *mapping, profdb *db) {
    pdb_symbol_cache *cache = &mapping->cache;
    uint16_t list[PDB_BLOCK_SIZE];
    size_t total = 0;
    for (uint32_t number = mapping->block_count; number-- > 0;) {
        block *own = mapping->blocks[number];
        if (!own)
            continue;
        pdb_load_block(db, mapping->level, number, own->stored);
        uint8_t elsewhere;
        for (uint32_t at = PDB_BLOCK_SIZE; at-- > 0;) {
            uint32_t parent = own->stored[at].parent;
            bool near = (parent >> PDB_BLOCK_BITS == number) & own->states[at] / REACHED;
            *(near ? &own->states[WITHIN(parent)] : &elsewhere) = REACHED;
        }
        size_t count = list_reached(own, number, list);
        for (size_t at = 0; at < count; at++) {
            pdb_node node = own->stored[list[at]];
            if (!node.symbol || node.symbol >= cache->id_limit)
                fail_missing(mapping, (number << PDB_BLOCK_BITS) + list[at]);
            if (!cache->positions[node.symbol])
                pdb_symbol_cache_load(cache, node.symbol);
            reach(mapping, node.parent);
        }
        total += count;
        pdb_poll();
    }
    return total;
}

/* Two stored siblings become one node where their symbols are the same to the query, as for one name in two files. Only
 * their subtrees need a hash look-up for each node. */
static void mark_duplicates(node_mapping *mapping) {
    const pdb_symbol_cache *cache = &mapping->cache;
    if (!memchr(cache->shared.items, true, cache->shared.count))
        return;
    pdb_map first = {.pool = mapping->pool};
    uint16_t list[PDB_BLOCK_SIZE];
    for (uint32_t number = 0; number < mapping->block_count; number++) {
        block *own = mapping->blocks[number];
        for (size_t at = 0, count = own ? list_reached(own, number, list) : 0; at < count; at++) {
            uint32_t symbol = pdb_symbol_info_of(cache, own->stored[list[at]].symbol)->symbol;
            if (!cache->shared.items[symbol])
                continue;
            uint32_t id = (number << PDB_BLOCK_BITS) + list[at];
            uint32_t other = pdb_map_add(&first, pdb_pair(own->stored[list[at]].parent, symbol), id);
            if (other != id) {
                own->states[list[at]] |= MAY_BE_DUPLICATE;
                mapping->blocks[other >> PDB_BLOCK_BITS]->states[WITHIN(other)] |= MAY_BE_DUPLICATE;
            }
        }
    }
    pdb_map_clear(&first);
}

static inline void add_sums(pdb_tree *tree, const block *from, uint32_t at) {
    pdb_int128 *self = pdb_tree_self(tree, from->mapped[at].node);
    for (size_t column = 0; column < tree->columns && (from->states[at] & KEPT); column++)
        self[column] = pdb_add(self[column], from->sums[at * tree->columns + column]);
}

static void map_block(pdb_merge *merge, uint32_t number) {
    const node_mapping *mapping = merge->mapping;
    block *own = mapping->blocks[number];
    pdb_tree *tree = merge->tree;
    uint32_t no_inheritance = merge->selections[0]->selection.leaf_only ? PDB_NONE : 0;
    uint16_t list[PDB_BLOCK_SIZE];
    for (size_t index = 0, count = list_reached(own, number, list); index < count; index++) {
        uint32_t at = list[index];
        if (index + PDB_LOOK_AHEAD < count) {
            uint32_t coming = own->stored[list[index + PDB_LOOK_AHEAD]].parent;
            __builtin_prefetch(&mapping->blocks[coming >> PDB_BLOCK_BITS]->states[WITHIN(coming)]);
            __builtin_prefetch(&mapping->blocks[coming >> PDB_BLOCK_BITS]->mapped[WITHIN(coming)]);
        }
        pdb_node stored = own->stored[at];
        const block *callers = mapping->blocks[stored.parent >> PDB_BLOCK_BITS];
        const pdb_symbol_info *info = pdb_symbol_info_of(&mapping->cache, stored.symbol);
        uint8_t state = own->states[at] | (callers->states[WITHIN(stored.parent)] & ~KEPT) | info->matches;
        own->states[at] = state | ((state & (PDB_FOCUSED | PDB_IGNORED)) == PDB_FOCUSED ? KEPT : 0);
        mapped_node here = callers->mapped[WITHIN(stored.parent)];
        if (merge->rules) {
            uint32_t inherited = (uint32_t)here.inherited | no_inheritance;
            here.category = (int16_t)pdb_category_at_leaf(info->match, inherited);
            here.inherited = (int16_t)pdb_category_below(info->match, inherited);
        }
        if (info->symbol && !(state & PDB_IGNORED)) {
            here.shown = stored.symbol;
            here.node = state & MAY_BE_DUPLICATE ? pdb_tree_child(tree, here.node, info->symbol)
                                                 : pdb_tree_append(tree, here.node, info->symbol);
        }
        own->mapped[at] = here;
        add_sums(tree, own, at);
    }
}

static void build_tree(pdb_merge *merge, bool loose) {
    node_mapping *mapping = merge->mapping;
    bool focusing = mapping->cache.filters[0], hiding = mapping->cache.filters[2];
    if (!loose && !hiding)
        mark_duplicates(mapping);
    block *first = reach(mapping, 0);
    first->states[0] |= (focusing ? 0 : PDB_FOCUSED | KEPT) | (hiding && !loose ? MAY_BE_DUPLICATE : 0);
    first->mapped[0] = (mapped_node){.category = PDB_CPU, .inherited = -1};
    add_sums(merge->tree, first, 0);
    for (uint32_t number = 0; number < mapping->block_count; number++)
        if (mapping->blocks[number]) {
            map_block(merge, number);
            pdb_poll();
        }
}

static bool merge_flat(pdb_merge *merge, unsigned flags) {
    node_mapping *mapping = merge->mapping;
    const profdb_selection *selection = &merge->selections[0]->selection;
    if (merge->selection_count > 1 || selection->granularity != PROFDB_BY_FUNCTION || selection->leaf_only ||
        mapping->cache.filters[0] || mapping->cache.filters[1] || mapping->cache.filters[2])
        return false;
    pdb_pool *pool = pdb_pool_new(merge->pool);
    pdb_terms terms = list_terms(pool, &(scan){.resolved = merge->selections[0]});
    bool by_labels = false;
    PDB_EACH (term, terms)
        by_labels |= term->by_labels;
    if (!by_labels && !pdb_flat_merge(merge, &mapping->cache, &terms, flags))
        pdb_symbol_cache_init(&mapping->cache, merge, mapping->level, false);
    pdb_pool_free(pool);
    return merge->flat;
}

pdb_merge *pdb_merge_new(pdb_pool *pool, pdb_resolved_selection **selections, size_t selection_count, unsigned flags) {
    const profdb_selection *selection = &selections[0]->selection;
    profdb *db = selections[0]->db;
    pdb_merge *merge = PDB_NEW(pool, pdb_merge, 1);
    node_mapping *mapping = PDB_NEW(pool, node_mapping, 1);
    *merge = (pdb_merge){pool, PDB_NEW(pool, pdb_resolved_selection *, selection_count), selection_count,
                         .files.pool = pool, .mapping = mapping};
    memcpy(merge->selections, selections, selection_count * sizeof *selections);
    if ((flags & PDB_MERGE_CLASSIFY) &&
        pdb_category_count(merge->rules = pdb_rules_new(pool, pdb_load_rules(pool, db))) > INT16_MAX)
        pdb_fail(PROFDB_LIMIT, "there are more than %d categories", INT16_MAX);
    if (merge->rules && selections[0]->metric)
        pdb_rules_fit_metric(merge->rules, selections[0]->metric->type);

    /* Paths know only their leaf's line, and hiding a leaf makes a caller's line the one to show. */
    bool hides_leaves = (flags & PDB_MERGE_PLACES) && selection->hide;
    bool needs_lines = selection->granularity == PROFDB_BY_LINE || (flags & PDB_MERGE_FRAMES) || hides_leaves;
    *mapping = (node_mapping){pool, needs_lines ? PDB_STACKS : PDB_PATHS, .columns = selection_count};
    mapping->block_count = pdb_block_count(db, mapping->level);
    mapping->blocks = PDB_NEW(pool, block *, mapping->block_count);
    pdb_symbol_cache_init(&mapping->cache, merge, mapping->level, flags & PDB_MERGE_FRAMES);
    mapping->root_only = (flags & PDB_MERGE_ROOT) && !mapping->cache.filters[0] && !mapping->cache.filters[1];
    if ((flags & PDB_MERGE_FLAT) && !mapping->root_only && merge_flat(merge, flags))
        return merge;

    for (size_t column = 0; column < selection_count; column++)
        read_selection(&(scan){.mapping = mapping, .resolved = selections[column], .column = column}, add_entries);
    size_t count = reach_ancestors(mapping, db);
    merge->tree = pdb_tree_new(pool, mapping->cache.symbols, selection_count);
    pdb_tree_reserve(merge->tree, count);
    build_tree(merge, flags & PDB_MERGE_LOOSE);
    return merge;
}

static void deliver_samples(void *context, const pdb_entry *entries, size_t count) {
    const scan *pass = context;
    const node_mapping *mapping = pass->mapping;
    pdb_resolved_sample samples[PDB_MAX_RUN];
    size_t kept = 0;
    /* One profile's nodes lie far apart, so their cache misses are started together. */
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        const block *own = block_if_any(mapping, entry->node);
        if (own) {
            __builtin_prefetch(&own->states[WITHIN(entry->node)]);
            __builtin_prefetch(&own->mapped[WITHIN(entry->node)]);
        }
    }
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        const block *own = block_if_any(mapping, entry->node);
        uint8_t state = own ? own->states[WITHIN(entry->node)] : 0;
        if (!state)
            pdb_fail_damaged("its summaries disagree with its samples");
        mapped_node mapped = own->mapped[WITHIN(entry->node)];
        const pdb_symbol_info *leaf = pdb_symbol_info_of(&mapping->cache, mapped.shown);
        samples[kept] = (pdb_resolved_sample){.value = entry->value,
                                              .node = mapped.node,
                                              .symbol = leaf->symbol,
                                              .category = (uint32_t)mapped.category,
                                              .file = leaf->file,
                                              .line = mapping->level == PDB_PATHS ? entry->line : leaf->line};
        kept += (state & KEPT) != 0;
    }
    if (kept)
        pass->visit(pass->context, &(pdb_resolved_samples){pass->bucket, pass->group, samples, kept});
}

void pdb_merge_scan(const pdb_merge *merge, pdb_resolved_selection *resolved, pdb_grouping *grouping,
                    pdb_sample_visitor *visit, void *context) {
    scan pass = {
        .mapping = merge->mapping, .resolved = resolved, .grouping = grouping, .visit = visit, .context = context};
    if (!merge->flat) {
        read_selection(&pass, deliver_samples);
        return;
    }
    pdb_pool *pool = pdb_pool_new(merge->pool);
    pdb_terms terms = list_terms(pool, &pass);
    pdb_flat_scan(merge, &terms, visit, context);
    pdb_pool_free(pool);
}

void pdb_merge_scan_sums(const pdb_merge *merge, size_t position, pdb_sample_visitor *visit, void *context) {
    if (merge->flat) {
        pdb_flat_scan_sums(merge, visit, context);
        return;
    }
    const node_mapping *mapping = merge->mapping;
    pdb_resolved_sample samples[PDB_BLOCK_SIZE];
    for (uint32_t number = 0; number < mapping->block_count; number++) {
        const block *own = mapping->blocks[number];
        uint16_t list[PDB_BLOCK_SIZE];
        size_t count = 0;
        for (uint32_t at = 0; own && at < PDB_BLOCK_SIZE; at++) {
            list[count] = (uint16_t)at;
            count += (own->states[at] / KEPT & 1) & (own->sums[at * mapping->columns + position] != 0);
        }
        for (size_t at = 0; at < count; at++) {
            mapped_node mapped = own->mapped[list[at]];
            samples[at] =
                (pdb_resolved_sample){own->sums[list[at] * mapping->columns + position], mapped.node,
                                      merge->tree->nodes.items[mapped.node].symbol, (uint32_t)mapped.category};
        }
        if (count)
            visit(context, &(pdb_resolved_samples){.items = samples, .count = count});
    }
}
