/* Finding the function that --function names, from its whole name or an unambiguous part of it. */
#include "base/buffer.h"
#include "query/conditions.h"
#include "query/merge.h"

/* An unqualified function's name goes on with its file: "parse (app.py)". */
static bool is_beginning(const char *name, const char *beginning) {
    return pdb_starts(name, beginning) && pdb_starts(name + strlen(beginning), " (");
}

const char *pdb_merge_function(const pdb_merge *merge, const char *name) {
    pdb_interner all = {.pool = merge->pool}, partial = {.pool = merge->pool};
    const pdb_symbols *symbols = merge->tree->symbols;
    for (size_t at = 1; at < symbols->count; at++)
        if (!symbols->items[at].is_label && pdb_same(symbols->items[at].name, name))
            return symbols->items[at].name;
    for (size_t at = 1; at < symbols->count; at++) {
        const char *candidate = symbols->items[at].name;
        if (symbols->items[at].is_label)
            continue;
        pdb_intern_text(&all, candidate);
        if (pdb_name_ends_in(candidate, name, "./:") || is_beginning(candidate, name))
            pdb_intern_text(&partial, candidate);
    }
    if (partial.keys.count == 1)
        return pdb_interner_text(&partial, 0);
    /* With nothing selected, the selection's own warning says more than an error here could. */
    if (!merge->selections[0]->measurements.count && !all.keys.count)
        return name;
    if (partial.keys.count) {
        pdb_buffer choices = pdb_buffer_new(merge->pool);
        pdb_put_choices(&choices, pdb_sorted_texts(merge->pool, &partial), 10);
        pdb_fail(PROFDB_USAGE, "the function '%.200s' is ambiguous; choose from: %s", name, choices.data);
    }
    const char *likely = pdb_suggest(name, pdb_sorted_texts(merge->pool, &all));
    pdb_fail(PROFDB_NOT_FOUND, "no function in the selection is named '%.200s'%s; `profdb top --limit 0` lists them",
             name, likely ? pdb_format(merge->pool, " (did you mean '%.300s'?)", likely) : "");
}
