#include "query/symbol_cache.h"

#include "store/node_blocks.h"

static uint32_t file_number(pdb_meanings *meanings, const char *file) {
    pdb_merge *merge = meanings->merge;
    uint32_t number = pdb_intern_text(&meanings->files, file);
    if (number == merge->files.count)
        PDB_PUSH(merge->pool, merge->files, pdb_interner_text(&meanings->files, number));
    return number;
}

void pdb_meanings_start(pdb_meanings *meanings, pdb_merge *merge, pdb_level level, bool by_frame) {
    pdb_pool *pool = merge->pool;
    const pdb_scope *scope = merge->scopes[0];
    *meanings = (pdb_meanings){merge,
                               level,
                               by_frame,
                               .symbols = PDB_NEW(pool, pdb_symbols, 1),
                               .names = {.pool = pool},
                               .files = {.pool = pool},
                               .symbol_keys = {.pool = pool},
                               .function_positions = {.pool = pool}};
    const char *patterns[] = {scope->selection.focus, scope->selection.ignore, scope->selection.hide};
    const char *flags[] = {"--focus", "--ignore", "--hide"};
    for (size_t at = 0; at < PDB_COUNT(patterns); at++)
        if (patterns[at] && *patterns[at])
            meanings->filters[at] = pdb_regex_new(pool, patterns[at], false, PROFDB_USAGE, flags[at]);
    meanings->id_limit = pdb_forest_symbols(scope->db, level);
    meanings->positions = pdb_alloc_sparse(pool, meanings->id_limit, sizeof(uint32_t));
    PDB_PUSH(pool, *meanings->symbols, (pdb_symbol){"root", ""});
    PDB_PUSH(pool, meanings->shared, false);
    PDB_PUSH(pool, meanings->all, (pdb_meaning){.file = file_number(meanings, "")});
}

static pdb_known_function function_of(pdb_meanings *meanings, int64_t id) {
    pdb_merge *merge = meanings->merge;
    size_t at = pdb_map_add(&meanings->function_positions, (uint64_t)id, (uint32_t)meanings->functions.count + 1) - 1;
    if (at < meanings->functions.count)
        return meanings->functions.items[at];
    const char *name, *file;
    pdb_load_function(merge->pool, merge->scopes[0]->db, id, &name, &file);
    pdb_known_function function = {pdb_intern_text(&meanings->names, name), {.file = file_number(meanings, file)}};
    for (size_t bit = 0; bit < PDB_COUNT(meanings->filters); bit++)
        if (meanings->filters[bit] && pdb_regex_matches(meanings->filters[bit], pdb_span_of(name)))
            function.meaning.matches |= 1 << bit;
    if (merge->rules)
        function.meaning.verdict = pdb_rules_match(merge->rules, name);
    PDB_PUSH(merge->pool, meanings->functions, function);
    return function;
}

static uint32_t symbol_of(pdb_meanings *meanings, uint32_t id, pdb_known_function function) {
    pdb_merge *merge = meanings->merge;
    profdb_granularity granularity = meanings->by_frame ? PROFDB_BY_LINE : merge->scopes[0]->selection.granularity;
    uint32_t key[] = {granularity == PROFDB_BY_FILE ? 0 : function.name,
                      granularity == PROFDB_BY_FUNCTION ? 0 : function.meaning.file,
                      granularity == PROFDB_BY_LINE ? function.meaning.line : 0, meanings->by_frame ? id : 0};
    uint32_t number = pdb_intern(&meanings->symbol_keys, key, sizeof key) + 1;
    const char *file = merge->files.items[function.meaning.file];
    if (number == meanings->symbols->count) {
        const char *name = granularity != PROFDB_BY_FILE ? pdb_interner_text(&meanings->names, function.name)
                           : *file                       ? file
                                                         : "<unknown>";
        PDB_PUSH(merge->pool, *meanings->symbols, (pdb_symbol){name, file, key[2], key[3]});
        PDB_PUSH(merge->pool, meanings->shared, false);
        return number;
    }
    pdb_symbol *symbol = &meanings->symbols->items[number];
    if (*file && (!*symbol->file || strcmp(file, symbol->file) < 0))
        symbol->file = file;
    meanings->shared.items[number] = true;
    return number;
}

void pdb_meanings_learn(pdb_meanings *meanings, uint32_t id) {
    int64_t function_id = id, line = 0;
    if (meanings->level == PDB_STACKS)
        pdb_load_frame_place(meanings->merge->scopes[0]->db, id, &function_id, &line);
    pdb_known_function function = function_of(meanings, function_id);
    function.meaning.line = (uint32_t)line;
    if (!(function.meaning.matches & PDB_HIDDEN))
        function.meaning.symbol = symbol_of(meanings, id, function);
    meanings->positions[id] = (uint32_t)meanings->all.count;
    PDB_PUSH(meanings->merge->pool, meanings->all, function.meaning);
}
