/* `profdb categories`: the total split by category. */
#include "model/report.h"
#include "profdb/reports.h"
#include "query/merge.h"

static const profdb_column columns[] = {
    {"category", PROFDB_PLAIN,
     .help = "cpu (or other, where no CPU is measured), lock, io, sleep, gc, or one of the user's own"},
    {"value", PROFDB_AMOUNT, .help = "the value of its samples"},
    {"share", PROFDB_SHARE, .help = "its part of the total"},
    {0},
};

static void add_samples(void *context, const pdb_resolved_samples *samples) {
    pdb_int128 *sums = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++)
        sums[sample->category] = pdb_add(sums[sample->category], sample->value);
}

int profdb_categories(profdb *db, const profdb_selection *selection, const profdb_categories_options *options,
                      profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_categories_options, checked, options);
    pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_TALLIES);
    /* Lines play no part in a category, and cost the most to read. */
    resolved->selection.granularity = PROFDB_BY_FUNCTION;
    pdb_merge *merge = pdb_merge_new(trap.pool, &resolved, 1, PDB_MERGE_CLASSIFY | PDB_MERGE_LOOSE | PDB_MERGE_FLAT);

    size_t count = pdb_category_count(merge->rules);
    pdb_int128 *sums = PDB_NEW(trap.pool, pdb_int128, count), total = 0;
    pdb_merge_scan_sums(merge, 0, add_samples, sums);
    for (size_t category = 0; category < count; category++)
        total = pdb_add(total, sums[category]);

    profdb_result *made = pdb_merge_result(merge, "categories", PDB_KEYED, columns);
    for (uint32_t category = 0; category < count; category++)
        PDB_ROW(made, pdb_text(pdb_category_name(merge->rules, category)),
                pdb_selection_value(resolved, 0, sums[category]), pdb_share(sums[category], total));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

static int run(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result,
               profdb_error *error) {
    return profdb_categories(db, selection, options, result, error);
}

const pdb_report pdb_report_categories = {
    .about = {.name = "categories",
              .summary = "Split the total into cpu, lock, io, sleep and gc",
              .table_function = "categories"},
    .parameters = (const pdb_parameter[]){{0}},
    .columns = columns,
    .options_size = sizeof(profdb_categories_options),
    .run = run,
};
