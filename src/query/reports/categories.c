/* `profdb categories`: the total split by category. */
#include "model/report.h"
#include "profdb/reports.h"
#include "query/merge.h"
#include "query/sides.h"

static const profdb_column columns[] = {
    {"category", PROFDB_PLAIN,
     .help = "cpu (or other, where no CPU is measured), lock, io, sleep, gc, or one of the user's own"},
    {"value", PROFDB_AMOUNT, .help = "the value of its samples"},
    {"share", PROFDB_SHARE, .help = "its part of the total"},
    {0},
};

static const profdb_column compared_columns[] = {
    {"category", PROFDB_PLAIN, .help = "as without a base"},
    {"value", PROFDB_AMOUNT, .help = "the value of its samples"},
    {"share", PROFDB_SHARE, .help = "its part of the total"},
    {"base_value", PROFDB_AMOUNT, .help = "its value in the base"},
    {"base_share", PROFDB_SHARE, .help = "its part of the base"},
    {"share_change", PROFDB_SHARE, .help = "share less base_share"},
    {"value_change", PROFDB_AMOUNT, .help = "value less base_value; null unless values are compared"},
    {0},
};

static void add_samples(void *context, const pdb_resolved_samples *samples) {
    pdb_int128 *sums = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++)
        sums[sample->category] = pdb_add(sums[sample->category], sample->value);
}

typedef struct category_sums {
    const pdb_resolved_selection *resolved;
    pdb_int128 *sums, total;
} category_sums;

static category_sums sums_of(const pdb_merge *merge, size_t side) {
    size_t count = pdb_category_count(merge->rules);
    category_sums made = {merge->selections[side], PDB_NEW(merge->pool, pdb_int128, count)};
    pdb_merge_scan_sums(merge, side, add_samples, made.sums);
    for (size_t category = 0; category < count; category++)
        made.total = pdb_add(made.total, made.sums[category]);
    return made;
}

static pdb_cell difference(pdb_cell after, pdb_cell before) {
    return pdb_real(pdb_cell_real(after) - pdb_cell_real(before));
}

static void add_rows(profdb_result *result, const pdb_merge *merge, bool by_value) {
    bool compares = merge->selection_count == PDB_SIDES;
    category_sums after = sums_of(merge, PDB_TARGET), before = compares ? sums_of(merge, PDB_BASE) : after;
    for (uint32_t category = 0; category < pdb_category_count(merge->rules); category++) {
        pdb_cell value = pdb_selection_value(after.resolved, 0, after.sums[category]);
        pdb_cell share = pdb_share(after.sums[category], after.total);
        pdb_cell base_value = before.resolved->measurements.count
                                  ? pdb_selection_value(before.resolved, 0, before.sums[category])
                                  : PDB_NULL;
        pdb_cell base_share = pdb_share(before.sums[category], before.total);
        pdb_cell cells[] = {pdb_text(pdb_category_name(merge->rules, category)),
                            value,
                            share,
                            base_value,
                            base_share,
                            difference(share, base_share),
                            by_value ? difference(value, base_value) : PDB_NULL};
        pdb_result_add(result, cells, result->column_count);
    }
}

int profdb_categories(profdb *db, const profdb_selection *selection, const profdb_categories_options *options,
                      profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_categories_options, ours, options);
    pdb_resolve_base(&ours.base, ours.base_selection);
    bool compares = pdb_base_is_given(&ours.base) || ours.absolute;
    pdb_resolved_selection *sides[PDB_SIDES];
    if (compares)
        pdb_sides_new(trap.pool, db, selection, &ours.base, 0, sides);
    else
        sides[PDB_TARGET] = pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_TALLIES);
    bool by_value = compares && pdb_sides_by_value(sides, ours.absolute, false);
    /* Lines play no part in a category, and cost the most to read. */
    sides[PDB_TARGET]->selection.granularity = PROFDB_BY_FUNCTION;
    pdb_merge *merge = pdb_merge_new(trap.pool, sides, compares ? PDB_SIDES : 1,
                                     PDB_MERGE_CLASSIFY | PDB_MERGE_LOOSE | PDB_MERGE_FLAT);

    profdb_result *made = pdb_merge_result(merge, "categories", PDB_KEYED, compares ? compared_columns : columns);
    if (compares)
        pdb_sides_describe(made, sides);
    add_rows(made, merge, by_value);
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_categories)

static const pdb_parameter parameters[] = {
    PDB_BASE_PARAMETERS_WITH(profdb_categories_options, PDB_NOT_IN_SQL),
    {"absolute", PROFDB_KIND_FLAG, offsetof(profdb_categories_options, absolute), NULL,
     "compare values with the base, as well as shares", .traits = PDB_NOT_IN_SQL},
    {0},
};

const pdb_report pdb_report_categories = {
    .about = {.name = "categories",
              .summary = "Split the total into cpu, lock, io, sleep and gc",
              .table_function = "categories"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_categories_options),
    .run = run,
};
