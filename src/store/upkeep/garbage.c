/* Mark and sweep. Stacks are marked in a read and swept in short writes, from the highest id down, so that children
 * go before their parents. Each write first marks what has been added since. */
#include "store/upkeep/upkeep.h"

typedef struct marks {
    uint8_t *bits;
    uint64_t count;
} marks;

static marks new_marks(pdb_pool *pool, uint64_t count) {
    return (marks){pdb_alloc_sparse(pool, count / 8 + 1, 1), count};
}

static marks new_node_marks(pdb_pool *pool, profdb *db, pdb_level level) {
    return new_marks(pool, (uint64_t)pdb_block_count(db, level) << PDB_BLOCK_BITS);
}

static void mark(marks *used, uint64_t id) {
    if (id < used->count)
        used->bits[id / 8] |= 1 << id % 8;
}

static bool is_marked(const marks *used, uint64_t id) {
    return id >= used->count || used->bits[id / 8] >> id % 8 & 1;
}

static void mark_all(marks *used, sqlite3_stmt *ids) {
    while (pdb_step(ids))
        mark(used, (uint64_t)pdb_column_int(ids, 0));
}

static int64_t last_vector(profdb *db) {
    return pdb_run(pdb_sql(db, "SELECT max(id) FROM vector", ""));
}

static void sweep_block(profdb *db, pdb_level level, uint32_t block, marks *used) {
    static const char *const sql[] = {"DELETE FROM path WHERE id BETWEEN ? AND ?",
                                      "DELETE FROM stack WHERE id BETWEEN ? AND ?"};
    pdb_node nodes[PDB_BLOCK_SIZE];
    size_t count = pdb_load_block_rows(db, level, block, nodes);
    int64_t first = (int64_t)block << PDB_BLOCK_BITS, run_end = 0;
    bool changed = false;
    for (int64_t id = first + (int64_t)count - 1; id >= first - 1; id--) {
        pdb_node *node = id >= first && id ? &nodes[id - first] : NULL;
        if (node && !node->symbol)
            continue;
        if (node && !is_marked(used, (uint64_t)id)) {
            run_end = run_end ? run_end : id;
            pdb_delete_branch(db, level, (uint32_t)id, *node);
            *node = (pdb_node){0};
            changed = true;
            continue;
        }
        if (node)
            mark(used, node->parent);
        if (run_end)
            pdb_run(pdb_sql(db, sql[level], "ii", id + 1, run_end));
        run_end = 0;
    }
    if (changed)
        pdb_save_block(db, level, block, nodes, count, PDB_SAME_SERVICE);
}

static void mark_stacks(void *used, pdb_entry *entries, size_t count) {
    for (size_t at = 0; at < count; at++)
        mark(used, entries[at].node);
}

static void mark_samples(profdb *db, marks *used, int64_t after_vector) {
    sqlite3_stmt *group = pdb_sql(db, "SELECT id FROM sample_group WHERE vector_id > ?", "i", after_vector);
    while (pdb_step(group))
        pdb_read_samples(db, pdb_column_int(group, 0), 1, mark_stacks, used);
}

/* Others may have added nodes anywhere from `unswept` up, whose parents below it must stay. */
static void catch_up(profdb *db, marks *used, int64_t after_vector, int64_t unswept) {
    mark_samples(db, used, after_vector);
    mark_all(used, pdb_sql(db, "SELECT parent_id FROM stack WHERE id >= ?1 AND parent_id < ?1", "i", unswept));
}

static void sweep_stacks(pdb_pool *pool, pdb_writer *writer) {
    profdb *db = writer->db;
    pdb_pool *reading = pdb_pool_new(pool);
    pdb_begin_read(reading, db);
    marks used = new_node_marks(pool, db, PDB_STACKS);
    mark_samples(db, &used, 0);
    int64_t marked_vector = last_vector(db), version = pdb_data_version(db);
    pdb_pool_free(reading);
    for (uint32_t block = (uint32_t)(used.count >> PDB_BLOCK_BITS); block-- > 0;) {
        pdb_writer_yield(writer, false);
        if (pdb_data_version(db) != version) {
            catch_up(db, &used, marked_vector, ((int64_t)block + 1) << PDB_BLOCK_BITS);
            marked_vector = last_vector(db);
            version = pdb_data_version(db);
        }
        sweep_block(db, PDB_STACKS, block, &used);
    }
}

static void sweep_paths(pdb_pool *pool, profdb *db) {
    marks used = new_node_marks(pool, db, PDB_PATHS);
    mark_all(&used, pdb_sql(db, "SELECT path_id FROM stack", ""));
    for (uint32_t block = (uint32_t)(used.count >> PDB_BLOCK_BITS); block-- > 0;)
        sweep_block(db, PDB_PATHS, block, &used);
}

/* A sighting keeps its files and anonymous functions, even those that no frame has. */
typedef struct sighted {
    pdb_map marks;
    int64_t last_profile_id; /* whose sightings are among them */
} sighted;

static void mark_sighted(pdb_pool *pool, profdb *db, sighted *seen) {
    sqlite3_stmt *row = pdb_sql(db, "SELECT marks FROM sighting WHERE profile_id > ?", "i", seen->last_profile_id);
    while (pdb_step(row)) {
        pdb_entries entries = pdb_unpack_sighting(pool, pdb_column_bytes(row, 0));
        PDB_EACH (entry, entries)
            pdb_map_add(&seen->marks, entry->node, 1);
        pdb_resize(pool, entries.items, 0, 0);
    }
    seen->last_profile_id = pdb_highest_profile_id(db);
}

static void sweep_functions(pdb_pool *pool, profdb *db, sighted *seen) {
    static const char *const unused[] = {
        "SELECT id * 2 + 1 FROM function WHERE NOT EXISTS (SELECT 1 FROM frame WHERE function_id = function.id)",
        "SELECT id * 2 FROM frame_file WHERE NOT EXISTS (SELECT 1 FROM function WHERE file_id = frame_file.id)"};
    static const char *const deletion[] = {"DELETE FROM function WHERE id = ?", "DELETE FROM frame_file WHERE id = ?"};
    mark_sighted(pool, db, seen);
    for (size_t table = 0; table < PDB_COUNT(unused); table++)
        for (sqlite3_stmt *row = pdb_sql(db, unused[table], ""); pdb_step(row);)
            if (!pdb_map_get(&seen->marks, (uint64_t)pdb_column_int(row, 0)))
                pdb_run(pdb_sql(db, deletion[table], "i", pdb_column_int(row, 0) / 2));
}

static void sweep_symbols(pdb_pool *pool, profdb *db, sighted *seen) {
    pdb_exec(db, "DELETE FROM spelling WHERE id NOT IN (SELECT spelling_id FROM spelled_profile);"
                 "DELETE FROM spelling_frame WHERE spelling_id NOT IN (SELECT id FROM spelling)");
    marks used = new_marks(pool, pdb_symbol_limit(db, PDB_STACKS));
    mark_all(&used, pdb_sql(db, "SELECT frame_id FROM stack", ""));
    mark_all(&used,
             pdb_sql(db, "SELECT frame_id FROM spelling_frame UNION ALL SELECT own_frame_id FROM spelling_frame", ""));
    for (uint64_t id = 1; id < used.count; id++)
        if (!is_marked(&used, id))
            pdb_run(pdb_sql(db, "DELETE FROM frame WHERE id = ?", "i", (int64_t)id));
    sweep_functions(pool, db, seen);
    pdb_exec(db, "DELETE FROM frame_module WHERE id NOT IN (SELECT module_id FROM frame WHERE module_id NOTNULL)");
}

/* The label sets that the tagged samples of some vectors have, as a JSON array. That reads each such sample. */
static const char *templates_after(pdb_pool *pool, profdb *db, int64_t vector_id) {
    sqlite3_stmt *row = pdb_sql(
        db, "SELECT json_group_array(DISTINCT label_set_id) FROM vector_sample WHERE is_tagged AND +vector_id > ?", "i",
        vector_id);
    pdb_step(row);
    const char *ids = pdb_column_text(pool, row, 0);
    sqlite3_reset(row);
    return ids;
}

/* Each profile has a series with its labels. `templates` are those of the vectors up to `marked_vector`. */
static void sweep_labels(pdb_pool *pool, profdb *db, const char *templates, int64_t marked_vector) {
    pdb_exec(db, "DELETE FROM series WHERE NOT EXISTS (SELECT 1 FROM measurement WHERE series_id = series.id)"
                 " AND NOT EXISTS (SELECT 1 FROM absorbed_stretch WHERE series_id = series.id)");
    pdb_run(pdb_sql(db,
                    "DELETE FROM label_set WHERE id <> 0 AND id NOT IN (SELECT label_set_id FROM series"
                    " UNION ALL SELECT label_set_id FROM sample_group WHERE label_set_id > 0"
                    " UNION ALL SELECT keys_id FROM vector WHERE keys_id"
                    " UNION ALL SELECT value FROM json_each(?) UNION ALL SELECT value FROM json_each(?))",
                    "ss", templates, templates_after(pool, db, marked_vector)));
    pdb_mask_absorbed_labels(pool, db);
}

void pdb_collect_garbage(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    sighted seen = {.marks.pool = pool};
    pdb_pool *reading = pdb_pool_new(pool);
    pdb_begin_read(reading, db);
    mark_sighted(pool, db, &seen);
    const char *templates = templates_after(pool, db, 0);
    int64_t marked_vector = last_vector(db);
    pdb_pool_free(reading);
    sweep_stacks(pool, writer);
    pdb_writer_yield(writer, false);
    sweep_paths(pool, db);
    pdb_writer_yield(writer, false);
    sweep_symbols(pool, db, &seen);
    pdb_writer_yield(writer, false);
    sweep_labels(pool, db, templates, marked_vector);
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}
