/* The fields that every report's result starts with: its metric, unit, aggregate, profiles, times and total. */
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
