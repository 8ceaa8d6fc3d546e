#include "query/symbol_cache.h"

/* As an expression, a name such as `(*conn).serve` or `[libc.so.6]` is an error, or matches other functions and not
 * its own. A name with no special character but the dot matches itself anyway. */
static pdb_regex *filter_for(pdb_pool *pool, profdb *db, const char *pattern, const char *flag) {
    bool is_name = strpbrk(pattern, "\\^$*+?()[{|") && pdb_function_exists(db, pattern);
    return pdb_regex_new(pool, is_name ? pdb_regex_quote(pool, pattern) : pattern, is_name, PROFDB_USAGE, flag);
}

void pdb_symbol_cache_init(pdb_symbol_cache *cache, pdb_merge *merge, pdb_level level, bool by_frame) {
    pdb_pool *pool = merge->pool;
    const pdb_resolved_selection *resolved = merge->selections[0];
    *cache = (pdb_symbol_cache){.merge = merge,
                                .level = level,
                                .by_frame = by_frame,
                                .symbols = PDB_NEW(pool, pdb_symbols, 1),
                                .names = {.pool = pool},
                                .symbol_keys = {.pool = pool},
                                .function_positions = {.pool = pool}};
    const char *patterns[] = {resolved->selection.focus, resolved->selection.ignore, resolved->selection.hide};
    const char *flags[] = {"--focus", "--ignore", "--hide"};
    for (size_t at = 0; at < PDB_COUNT(patterns); at++)
        if (patterns[at] && *patterns[at])
            cache->filters[at] = filter_for(pool, resolved->db, patterns[at], flags[at]);
    cache->id_limit = pdb_symbol_limit(resolved->db, level);
    cache->positions = pdb_alloc_sparse(pool, cache->id_limit, sizeof(uint32_t));
    PDB_PUSH(pool, *cache->symbols, (pdb_symbol){"root", ""});
    PDB_PUSH(pool, cache->shared, false);
    PDB_PUSH(pool, cache->all, (pdb_symbol_info){.file = pdb_intern_text(&merge->files, "")});
}

static pdb_cached_function function_of(pdb_symbol_cache *cache, int64_t id) {
    pdb_merge *merge = cache->merge;
    size_t at = pdb_map_index(&cache->function_positions, (uint64_t)id, cache->functions.count);
    if (at < cache->functions.count)
        return cache->functions.items[at];
    const char *name, *file;
    pdb_load_function(merge->pool, merge->selections[0]->db, id, &name, &file);
    pdb_cached_function function = {pdb_intern_text(&cache->names, name),
                                    {.file = pdb_intern_text(&merge->files, file)}};
    for (size_t bit = 0; bit < PDB_COUNT(cache->filters); bit++)
        if (cache->filters[bit] && pdb_regex_matches(cache->filters[bit], pdb_slice_of(name)))
            function.info.matches |= 1 << bit;
    if (merge->rules && !merge->flat)
        function.info.match = pdb_rules_match(merge->rules, name);
    PDB_PUSH(merge->pool, cache->functions, function);
    return function;
}

static uint32_t symbol_of(pdb_symbol_cache *cache, uint32_t id, pdb_cached_function function) {
    pdb_merge *merge = cache->merge;
    profdb_granularity granularity = cache->by_frame ? PROFDB_BY_LINE : merge->selections[0]->selection.granularity;
    uint32_t key[] = {granularity == PROFDB_BY_FILE ? 0 : function.name,
                      granularity == PROFDB_BY_FUNCTION ? 0 : function.info.file,
                      granularity == PROFDB_BY_LINE ? function.info.line : 0, cache->by_frame ? id : 0};
    uint32_t number = pdb_intern(&cache->symbol_keys, key, sizeof key) + 1;
    const char *file = pdb_interner_text(&merge->files, function.info.file);
    if (number == cache->symbols->count) {
        const char *name = granularity != PROFDB_BY_FILE ? pdb_interner_text(&cache->names, function.name)
                           : *file                       ? file
                                                         : "<unknown>";
        PDB_PUSH(merge->pool, *cache->symbols, (pdb_symbol){name, file, key[2], key[3]});
        PDB_PUSH(merge->pool, cache->shared, false);
        return number;
    }
    pdb_symbol *symbol = &cache->symbols->items[number];
    if (*file && (!*symbol->file || strcmp(file, symbol->file) < 0))
        symbol->file = file;
    cache->shared.items[number] = true;
    return number;
}

void pdb_symbol_cache_load(pdb_symbol_cache *cache, uint32_t id) {
    int64_t function_id = id, line = 0;
    if (cache->level == PDB_STACKS)
        pdb_load_frame_location(cache->merge->selections[0]->db, id, &function_id, &line);
    pdb_cached_function function = function_of(cache, function_id);
    function.info.line = (uint32_t)line;
    if (!(function.info.matches & PDB_HIDDEN))
        function.info.symbol = symbol_of(cache, id, function);
    cache->positions[id] = (uint32_t)cache->all.count;
    PDB_PUSH(cache->merge->pool, cache->all, function.info);
}
