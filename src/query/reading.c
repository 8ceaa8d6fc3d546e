#include "query/reading.h"

#include "query/conditions.h"

static void pass_on(void *context, const pdb_entry *entries, size_t count) {
    const pdb_selection_reader *reader = context;
    reader->sink(reader->context, entries, count);
}

static bool begin_entries(void *context, const pdb_term *term, const pdb_label_set *sample_labels) {
    pdb_selection_reader *reader = context;
    const pdb_series *series = term->measurement->series;
    if (sample_labels && !pdb_conditions_hold(reader->resolved->conditions, series, sample_labels))
        return false;
    reader->bucket = (uint32_t)(term->part >> 32);
    if (reader->grouping)
        reader->group = sample_labels ? pdb_grouping_of(reader->grouping, series, sample_labels) : (uint32_t)term->part;
    return true;
}

/* Stands in for the group of a term whose samples' labels decide it, and sorts it last in its bucket. */
#define BY_LABELS UINT32_MAX

void pdb_read_selection(pdb_pool *parent, pdb_selection_reader *reader) {
    pdb_resolved_selection *resolved = reader->resolved;
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_terms terms = {0};
    PDB_EACH (measurement, resolved->measurements) {
        pdb_passing passing = pdb_conditions_judge(resolved->conditions, measurement);
        if (passing == PDB_NONE_PASS || (!measurement->multiplier && !reader->whole))
            continue;
        bool by_labels =
            passing == PDB_SOME_PASS || (reader->grouping && pdb_grouping_splits(reader->grouping, measurement));
        uint32_t group = by_labels          ? BY_LABELS
                         : reader->grouping ? pdb_grouping_of_measurement(reader->grouping, measurement)
                                            : 0;
        PDB_PUSH(pool, terms,
                 (pdb_term){.measurement = measurement,
                            .part = pdb_pair(reader->whole ? 0 : measurement->bucket, group),
                            .by_labels = by_labels});
    }
    pdb_read_sums(pool, resolved->catalog, reader->level, &terms,
                  (pdb_sum_visitor){.begin = begin_entries, .sink = pass_on, .context = reader});
    pdb_pool_free(pool);
}
