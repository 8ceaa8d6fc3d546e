/* What every report says about its merge. */
#include "base/buffer.h"
#include "query/conditions.h"
#include "query/merge.h"

profdb_result *pdb_merge_result(const pdb_merge *merge, const char *name, pdb_shape shape,
                                const profdb_column *columns) {
    static const char *const aggregates[] = {[PROFDB_SUM] = "sum", [PROFDB_MEAN] = "mean", [PROFDB_LAST] = "last"};
    const pdb_resolved_selection *resolved = merge->selections[0];
    const pdb_measurements *measurements = &resolved->measurements;
    pdb_int128 total = 0;
    for (uint32_t node = 0; node < merge->tree->nodes.count; node++)
        total = pdb_add(total, *pdb_tree_self(merge->tree, node));
    profdb_result *result = pdb_result_new(merge->pool, name, shape, columns);
    pdb_result_set(result, "metric", pdb_text(resolved->metric ? resolved->metric->name : NULL));
    pdb_result_set(result, "unit", pdb_text_if_any(resolved->unit));
    pdb_result_set(result, "aggregate", pdb_text(aggregates[resolved->selection.aggregate]));
    if (resolved->selection.all_instances)
        pdb_result_set(result, "all_instances", pdb_boolean(true));
    pdb_result_set(result, "temporality",
                   pdb_text(measurements->count ? pdb_temporality_names[resolved->temporality - PDB_DELTA] : NULL));
    pdb_result_set(result, "profiles", pdb_integer(resolved->buckets[0].profiles));
    pdb_result_set(result, "first_time", measurements->count ? pdb_time(pdb_selection_first_ns(resolved)) : PDB_NULL);
    pdb_result_set(result, "last_time",
                   measurements->count
                       ? pdb_time(pdb_last_profile_ns(resolved, measurements->items, measurements->count))
                       : PDB_NULL);
    pdb_result_set_quantity(result, "total", PROFDB_AMOUNT, pdb_selection_value(resolved, 0, total));
    if (pdb_selection_is_filtered(resolved))
        pdb_result_set_quantity(result, "unfiltered_total", PROFDB_AMOUNT,
                                pdb_selection_value(resolved, 0, resolved->buckets[0].unfiltered));
    for (size_t at = 0; at < merge->selection_count; at++)
        pdb_selection_pass_warnings(merge->selections[at], result);
    if (!total && resolved->buckets[0].unfiltered)
        pdb_result_warn(result, "no_samples", "the filters leave no samples");
    return result;
}

static bool is_ending(const char *name, const char *ending) {
    size_t size = strlen(name), ending_size = strlen(ending);
    return size > ending_size && pdb_same(name + size - ending_size, ending) &&
           strchr("./:", name[size - ending_size - 1]);
}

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
        if (is_ending(candidate, name) || is_beginning(candidate, name))
            pdb_intern_text(&partial, candidate);
    }
    if (partial.keys.count == 1)
        return pdb_interner_text(&partial, 0);
    /* With nothing selected, the scope's own warning says more than a refusal could. */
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
