/* Reading values: from the plain rows, or from the summaries that a plan has chosen. */
#include "store/sample_labels.h"

sqlite3_stmt *pdb_groups_of(profdb *db, int64_t vector_id) {
    return pdb_sql(db, "SELECT id, label_set_id FROM sample_group WHERE vector_id = ? ORDER BY id", "i", vector_id);
}

typedef struct row_loader {
    pdb_pool *pool;
    pdb_rows *rows;
    uint32_t labels_id;
    profdb *db;
} row_loader;

static void add_rows(void *context, pdb_entry *entries, size_t count) {
    row_loader *loader = context;
    PDB_RESERVE(loader->pool, *loader->rows, count);
    for (size_t at = 0; at < count; at++)
        loader->rows->items[loader->rows->count++] =
            (pdb_row){.stack = entries[at].node, .labels_id = loader->labels_id, .value = entries[at].value};
}

static void add_tagged_row(void *context, pdb_entry entry, pdb_slice tagged_set) {
    row_loader *loader = context;
    loader->labels_id = pdb_tagged_id(loader->db, tagged_set);
    add_rows(loader, &entry, 1);
}

void pdb_load_own_rows(pdb_pool *pool, profdb *db, int64_t vector_id, pdb_int128 multiplier, pdb_rows *rows) {
    for (sqlite3_stmt *group = pdb_groups_of(db, vector_id); pdb_step(group);) {
        int64_t labels_id = pdb_column_int(group, 1);
        row_loader loader = {pool, rows, (uint32_t)labels_id, db};
        if (labels_id == PDB_TAGGED_GROUP)
            pdb_read_tagged_samples(db, pdb_column_int(group, 0), multiplier, add_tagged_row, &loader);
        else if ((uint64_t)labels_id < PDB_FIRST_TAGGED_ID)
            pdb_read_samples(db, pdb_column_int(group, 0), multiplier, add_rows, &loader);
        else
            pdb_fail_damaged("the label set id %lld is out of range", (long long)labels_id);
    }
}

int pdb_vector_decimals(profdb *db, int64_t vector_id) {
    sqlite3_stmt *row = pdb_sql(db, "SELECT decimals FROM vector WHERE id = ?", "i", vector_id);
    if (!pdb_step(row) || (uint64_t)pdb_column_int(row, 0) > PDB_MAX_DECIMALS)
        pdb_fail_damaged("vector %lld is missing or broken", (long long)vector_id);
    return (int)pdb_column_int(row, 0);
}

pdb_entry pdb_path_of_stack(profdb *db, uint32_t stack) {
    if (!stack)
        return (pdb_entry){0};
    sqlite3_stmt *row =
        pdb_sql(db, "SELECT path_id, line FROM stack JOIN frame ON frame.id = frame_id WHERE stack.id = ?", "i",
                (int64_t)stack);
    if (!pdb_step(row) || pdb_column_int(row, 0) <= 0 || pdb_column_int(row, 0) >= PDB_NODE_LIMIT)
        pdb_fail_damaged("stack %u, or its frame or path, is missing", stack);
    return (pdb_entry){.node = (uint32_t)pdb_column_int(row, 0), .line = (uint32_t)pdb_column_int(row, 1)};
}

pdb_entry pdb_cached_path(pdb_value_reader *reader, uint32_t stack) {
    reader->path_positions.pool = reader->pool;
    size_t at = pdb_map_index(&reader->path_positions, stack, reader->paths.count);
    if (at == reader->paths.count) {
        pdb_entry path = pdb_path_of_stack(reader->db, stack);
        PDB_PUSH(reader->pool, reader->paths, pdb_pair(path.node, path.line));
    }
    return (pdb_entry){.node = (uint32_t)(reader->paths.items[at] >> 32), .line = (uint32_t)reader->paths.items[at]};
}

void pdb_deliver_samples(void *context, pdb_entry *entries, size_t count) {
    pdb_value_reader *reader = context;
    for (size_t at = 0; reader->level != PDB_STACKS && at < count; at++) {
        pdb_entry path = reader->level == PDB_PATHS ? pdb_cached_path(reader, entries[at].node) : (pdb_entry){0};
        path.value = entries[at].value;
        entries[at] = path;
    }
    reader->sink(reader->context, entries, count);
}

void pdb_read_rows(pdb_value_reader *reader, int64_t vector_id, pdb_int128 multiplier) {
    for (sqlite3_stmt *group = pdb_groups_of(reader->db, vector_id); pdb_step(group);)
        pdb_read_samples(reader->db, pdb_column_int(group, 0), multiplier, pdb_deliver_samples, reader);
    pdb_poll();
}

void pdb_read_plan_step(pdb_value_reader *reader, const pdb_plan_step *step) {
    if (reader->level == PDB_ROOT) {
        reader->sink(reader->context,
                     &(pdb_entry){.value = pdb_multiply(step->term.measurement->total, step->multiplier)}, 1);
        return;
    }
    sqlite3_stmt *row = NULL;
    if (step->rollup_id)
        row = pdb_sql(reader->db, "SELECT entries FROM rollup_summary WHERE id = ?", "i",
                      step->rollup_id * 2 + reader->level);
    else if (reader->level == PDB_PATHS)
        row = pdb_sql(reader->db, "SELECT entries FROM vector_summary WHERE vector_id = ?", "i",
                      step->term.measurement->vector_id);
    if (row && pdb_step(row))
        pdb_entries_unpack(pdb_column_bytes(row, 0), reader->level, step->multiplier, reader->sink, reader->context);
    else if (step->rollup_id)
        pdb_fail_damaged("the summary of rollup %lld is missing", (long long)step->rollup_id);
    else
        pdb_read_rows(reader, step->term.measurement->vector_id, step->multiplier);
    pdb_poll();
}

static int compare_parts(const void *left, const void *right) {
    return PDB_ORDER(((const pdb_plan_step *)left)->term.part, ((const pdb_plan_step *)right)->term.part);
}

static void add_steps(pdb_pool *pool, pdb_plan_steps *steps, const pdb_terms *terms, bool by_labels) {
    PDB_EACH (term, *terms)
        if (term->by_labels == by_labels)
            PDB_PUSH(pool, *steps, (pdb_plan_step){.term = *term, .multiplier = term->measurement->multiplier});
}

void pdb_file_read_sums(pdb_pool *parent, pdb_catalog *catalog, pdb_level level, const pdb_terms *terms,
                        pdb_sum_visitor visitor) {
    pdb_pool *pool = pdb_pool_new(parent);
    profdb *db = catalog->db;
    /* Rollups have no sample labels, so terms that need them stay out of the plan. */
    pdb_plan_steps steps = {0};
    add_steps(pool, &steps, terms, false);
    if (level != PDB_ROOT)
        pdb_plan(pool, catalog, &steps);
    add_steps(pool, &steps, terms, true);
    PDB_SORT(steps, compare_parts);

    pdb_value_reader reader = {
        .pool = pool, .db = db, .level = level, .sink = visitor.sink, .context = visitor.context};
    pdb_label_cache sets = {pool, db};
    PDB_EACH (step, steps) {
        if (step->term.by_labels)
            pdb_read_by_labels(&reader, &sets, step, visitor);
        else if (visitor.begin(visitor.context, &step->term, NULL))
            pdb_read_plan_step(&reader, step);
    }
    pdb_pool_free(pool);
}

bool pdb_file_read_function_sums(pdb_pool *parent, pdb_catalog *catalog, const pdb_terms *terms,
                                 pdb_function_visitor visitor) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_plan_steps steps = {0};
    add_steps(pool, &steps, terms, false);
    pdb_plan(pool, catalog, &steps);
    PDB_SORT(steps, compare_parts);
    bool all_positive = pdb_sum_functions(pdb_function_reader_new(pool, catalog->db), &steps, visitor);
    pdb_pool_free(pool);
    return all_positive || !visitor.routes;
}
