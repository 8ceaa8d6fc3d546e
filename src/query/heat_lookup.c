/* The heat map's filters: --file, --line, --function, --package and --type. */
#include "model/names.h"
#include "query/heat.h"
#include "query/source_files.h"

#define SEPARATORS "./:$#"

pdb_line_range pdb_line_range_from(const char *text) {
    pdb_line_range range = {1, INT64_MAX};
    if (!text)
        return range;
    pdb_slice last = pdb_slice_of(text), first = {0};
    pdb_slice_cut(&last, '-', &first);
    if (!last.data)
        last = first;
    bool readable = (first.size || last.size) && (!first.size || pdb_parse_int(first, &range.first)) &&
                    (!last.size || pdb_parse_int(last, &range.last));
    if (!readable || range.first < 1 || range.last < range.first)
        pdb_fail(PROFDB_USAGE, "--line takes a line or a range, such as 120 or 100-140, not '%s'", text);
    return range;
}

static bool accepts_name(pdb_pool *pool, const profdb_heatmap_options *options, const char *name) {
    if (!options->function && !options->package && !options->type)
        return true;
    pdb_name_parts parts = pdb_split_name(pool, name);
    if (options->function && !pdb_name_ends_in(name, options->function, SEPARATORS) &&
        !pdb_same(parts.function, options->function) &&
        !pdb_same(pdb_format(pool, "%s.%s", parts.type, parts.function), options->function))
        return false;
    return (!options->package || pdb_name_ends_in(parts.package, options->package, SEPARATORS)) &&
           (!options->type || pdb_name_ends_in(parts.type, options->type, SEPARATORS));
}

static bool accepts_file(const char *wanted, const char *file) {
    if (!wanted)
        return true;
    while (pdb_starts(wanted, "./"))
        wanted += 2;
    return pdb_shared_ending(file, wanted) == pdb_shared_ending(wanted, wanted);
}

/* Returns whether any symbol matches. */
static bool mark_matching(const pdb_heat *heat, const profdb_heatmap_options *options, bool whole_name,
                          bool *matching) {
    const pdb_symbols *symbols = heat->tree->symbols;
    bool found = false;
    pdb_pool *scratch = pdb_pool_new(heat->pool);
    pdb_map firsts = {.pool = scratch}; /* by the address of a name, which all of a function's lines share */
    for (uint32_t i = 1; i < symbols->count; i++) {
        const pdb_symbol *symbol = &symbols->items[i];
        if (heat->line_of[i] == PDB_NONE || (whole_name && !pdb_same(symbol->name, options->function)) ||
            !accepts_file(options->file, symbol->file))
            continue;
        uint32_t first = pdb_map_add(&firsts, (uintptr_t)symbol->name, i);
        matching[i] = first == i ? accepts_name(scratch, options, symbol->name) : matching[first];
        found |= matching[i];
    }
    pdb_pool_free(scratch);
    return found;
}

bool *pdb_heat_look_up(const pdb_heat *heat, const profdb_heatmap_options *options) {
    const pdb_symbols *symbols = heat->tree->symbols;
    bool *matching = PDB_NEW(heat->pool, bool, symbols->count);
    /* If a function has exactly the given name, those whose names only end in it do not match. */
    if (!options->function || !mark_matching(heat, options, true, matching))
        mark_matching(heat, options, false, matching);

    pdb_line_range range = pdb_line_range_from(options->line);
    for (size_t i = 0; i < symbols->count; i++)
        matching[i] &= symbols->items[i].line >= range.first && symbols->items[i].line <= range.last;
    return matching;
}
