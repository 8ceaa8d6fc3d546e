#include "query/reading.h"

#include "query/conditions.h"

static void pass_on(void *context, const pdb_entry *entries, size_t count) {
    const pdb_selection_reader *reader = context;
    reader->sink(reader->context, entries, count);
}

static bool enter_group(void *context, int64_t labels_id) {
    pdb_selection_reader *reader = context;
    const pdb_label_set *labels = pdb_catalog_labels(reader->resolved->catalog, labels_id);
    if (!pdb_conditions_hold(reader->resolved->conditions, reader->measurement->series, labels))
        return false;
    if (reader->grouping)
        reader->group = pdb_grouping_of(reader->grouping, reader->measurement->series, labels);
    return true;
}

static int compare_parts(const void *left, const void *right, void *context) {
    (void)context;
    return PDB_ORDER(((const pdb_plan_step *)left)->part, ((const pdb_plan_step *)right)->part);
}

/* In place of a group: the piece is read row by row, since its samples' labels matter. */
#define BY_ROWS UINT32_MAX

void pdb_read_selection(pdb_pool *parent, pdb_selection_reader *reader) {
    pdb_resolved_selection *resolved = reader->resolved;
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_plan_steps pieces = {0}, labelled = {0};
    PDB_EACH (measurement, resolved->measurements) {
        pdb_passing passing = pdb_conditions_judge(resolved->conditions, measurement);
        if (passing == PDB_NONE_PASS || (!measurement->multiplier && !reader->whole))
            continue;
        bool by_rows =
            passing == PDB_SOME_PASS || (reader->grouping && pdb_grouping_splits(reader->grouping, measurement));
        uint32_t group = by_rows            ? BY_ROWS
                         : reader->grouping ? pdb_grouping_of_measurement(reader->grouping, measurement)
                                            : 0;
        pdb_plan_steps *list = by_rows ? &labelled : &pieces;
        PDB_PUSH(pool, *list,
                 (pdb_plan_step){measurement, pdb_pair(reader->whole ? 0 : measurement->bucket, group), 0,
                                 measurement->multiplier});
    }
    pdb_plan(resolved->db, &pieces);
    PDB_EACH (piece, labelled)
        PDB_PUSH(pool, pieces, *piece);
    pdb_sort(pieces.items, pieces.count, sizeof(pdb_plan_step), compare_parts, NULL);

    pdb_value_reader values = {pool, resolved->db, reader->level, pass_on, reader};
    PDB_EACH (piece, pieces) {
        reader->measurement = piece->measurement;
        reader->bucket = (uint32_t)(piece->part >> 32);
        reader->group = (uint32_t)piece->part == BY_ROWS ? 0 : (uint32_t)piece->part;
        if ((uint32_t)piece->part == BY_ROWS)
            pdb_read_rows(&values, piece->measurement->vector_id, piece->multiplier, enter_group);
        else
            pdb_read_plan_step(&values, piece);
    }
    pdb_pool_free(pool);
}
