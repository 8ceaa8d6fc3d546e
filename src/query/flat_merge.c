#include "query/flat_merge.h"

/* The merge's own pass over the store. */
typedef struct flat_reader {
    pdb_pool *pool;
    pdb_merge *merge;
    pdb_symbol_cache *cache;
    uint32_t list;
    PDB_ARRAY(pdb_int128) totals;
    pdb_route_bits bits;
    PDB_ARRAY(pdb_map) positions; /* by category: of the self values, by function and line */
} flat_reader;

static const pdb_symbol_info *info_of(pdb_symbol_cache *cache, uint32_t function) {
    if (function >= cache->id_limit)
        pdb_fail_damaged("function %u is missing", function);
    if (function && !cache->positions[function])
        pdb_symbol_cache_load(cache, function);
    return pdb_symbol_info_of(cache, function);
}

static pdb_resolved_sample sample_of(pdb_symbol_cache *cache, uint32_t list, pdb_entry entry) {
    const pdb_symbol_info *info = info_of(cache, entry.node);
    const pdb_rules *rules = cache->merge->rules;
    return (pdb_resolved_sample){.value = entry.value,
                                 .node = info->symbol,
                                 .symbol = info->symbol,
                                 .category =
                                     rules && list >= PDB_SELVES ? pdb_fitted_category(rules, list - PDB_SELVES) : 0,
                                 .file = info->file,
                                 .line = entry.line};
}

static void begin_list(void *context, const pdb_term *term, uint32_t list) {
    flat_reader *into = context;
    (void)term;
    into->list = list;
    while (into->positions.count + PDB_SELVES <= list)
        PDB_PUSH(into->pool, into->positions, (pdb_map){.pool = into->pool});
}

static void add_routes(flat_reader *into, pdb_entry entry) {
    if (entry.node / (PDB_BLOCK_SIZE / 64) >= into->bits.block_count)
        pdb_fail_damaged("its summaries disagree with its stacks");
    into->bits.words[entry.node] |= (uint64_t)entry.value;
    into->bits.reached[entry.node] = true;
}

static void add_total(flat_reader *into, pdb_entry entry) {
    uint32_t symbol = info_of(into->cache, entry.node)->symbol;
    while (into->totals.count <= symbol)
        PDB_PUSH(into->merge->pool, into->totals, 0);
    into->totals.items[symbol] = pdb_add(into->totals.items[symbol], entry.value);
}

static void add_self(flat_reader *into, pdb_entry entry) {
    pdb_flat_sums *flat = into->merge->flat;
    pdb_map *positions = &into->positions.items[into->list - PDB_SELVES];
    size_t at = pdb_map_index(positions, pdb_pair(entry.node, entry.line), flat->selves.count);
    if (at < flat->selves.count)
        flat->selves.items[at].value = pdb_add(flat->selves.items[at].value, entry.value);
    else
        PDB_PUSH(into->merge->pool, flat->selves, sample_of(into->cache, into->list, entry));
}

static void add_entries(void *context, const pdb_entry *entries, size_t count) {
    flat_reader *into = context;
    for (size_t at = 0; at < count; at++)
        (into->list == PDB_ROUTES ? add_routes : into->list == PDB_TOTALS ? add_total : add_self)(into, entries[at]);
}

static void build_tree(flat_reader *from) {
    pdb_merge *merge = from->merge;
    size_t count = from->cache->symbols->count;
    merge->tree = pdb_tree_new(merge->pool, from->cache->symbols, 1);
    for (uint32_t symbol = 1; symbol < count; symbol++)
        pdb_tree_append(merge->tree, 0, symbol);
    PDB_EACH (self, merge->flat->selves)
        merge->tree->self[self->node] = pdb_add(merge->tree->self[self->node], self->value);
    while (from->totals.count < count)
        PDB_PUSH(merge->pool, from->totals, 0);
    merge->flat->totals = from->totals.items;
}

bool pdb_flat_merge(pdb_merge *merge, pdb_symbol_cache *cache, const pdb_terms *terms, unsigned flags) {
    const pdb_resolved_selection *resolved = merge->selections[0];
    flat_reader into = {.pool = pdb_pool_new(merge->pool), .merge = merge, .cache = cache};
    merge->flat = PDB_NEW(merge->pool, pdb_flat_sums, 1);
    *merge->flat = (pdb_flat_sums){.cache = cache, .scans_totals = flags & PDB_MERGE_SCAN_TOTALS};
    pdb_function_visitor visitor = {
        .totals = true, .routes = flags & PDB_MERGE_ROUTES, .begin = begin_list, .sink = add_entries, .context = &into};
    if (visitor.routes) {
        into.bits.block_count = pdb_block_count(resolved->db, PDB_PATHS);
        into.bits.words = pdb_alloc_sparse(into.pool, into.bits.block_count, PDB_BLOCK_SIZE / 8);
        into.bits.reached = pdb_alloc_sparse(into.pool, into.bits.block_count, PDB_BLOCK_SIZE / 64 * sizeof(bool));
    }
    if (pdb_read_function_sums(into.pool, resolved->catalog, terms, visitor))
        build_tree(&into);
    else
        merge->flat = NULL;
    if (merge->flat && visitor.routes)
        merge->flat->routes = pdb_count_routes(merge->pool, resolved->db, cache, into.bits);
    pdb_pool_free(into.pool);
    return merge->flat;
}

typedef struct flat_scan {
    const pdb_merge *merge;
    pdb_sample_visitor *visit;
    void *context;
    uint64_t part;
    uint32_t list;
} flat_scan;

static void begin_scanning(void *context, const pdb_term *term, uint32_t list) {
    flat_scan *pass = context;
    pass->part = term->part;
    pass->list = list;
}

static void deliver(void *context, const pdb_entry *entries, size_t count) {
    const flat_scan *pass = context;
    pdb_resolved_sample samples[PDB_MAX_RUN];
    for (size_t at = 0; at < count; at++)
        if ((samples[at] = sample_of(pass->merge->flat->cache, pass->list, entries[at])).node >=
            pass->merge->tree->nodes.count)
            pdb_fail_damaged("its summaries disagree with its samples");
    pass->visit(pass->context, &(pdb_resolved_samples){.bucket = (uint32_t)(pass->part >> 32),
                                                       .group = (uint32_t)pass->part,
                                                       .items = samples,
                                                       .count = count,
                                                       .are_totals = pass->list == PDB_TOTALS});
}

void pdb_flat_scan(const pdb_merge *merge, const pdb_terms *terms, pdb_sample_visitor *visit, void *context) {
    flat_scan pass = {.merge = merge, .visit = visit, .context = context};
    pdb_function_visitor visitor = {
        .totals = merge->flat->scans_totals, .begin = begin_scanning, .sink = deliver, .context = &pass};
    if (!pdb_read_function_sums(merge->pool, merge->selections[0]->catalog, terms, visitor))
        pdb_fail(PROFDB_INTERNAL, "the store has declined sums by function that it gave before");
}

void pdb_flat_scan_sums(const pdb_merge *merge, pdb_sample_visitor *visit, void *context) {
    if (merge->flat->selves.count)
        visit(context, &(pdb_resolved_samples){.items = merge->flat->selves.items, .count = merge->flat->selves.count});
}
