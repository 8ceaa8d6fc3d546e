/* Writing and deleting vectors: their sample rows, and the summary of each. */
#include "store/sample_labels.h"

static int64_t narrowed(pdb_int128 value) {
    if (!pdb_fits_int64(value))
        pdb_fail(PROFDB_LIMIT, "the values of one profile add up to more than 2^63 - 1");
    return (int64_t)value;
}

static int64_t write_keys(pdb_writer *writer, pdb_pool *pool, const pdb_rows *rows) {
    pdb_interner keys = {.pool = pool};
    int64_t previous = 0;
    PDB_EACH (row, *rows) {
        if (row->labels_id == previous)
            continue;
        previous = row->labels_id;
        pdb_trim_label_cache(&writer->sample_sets);
        const pdb_label_set *set = pdb_cached_labels(&writer->sample_sets, pdb_template_of(writer->db, row->labels_id));
        PDB_EACH (label, set->labels)
            pdb_intern_text(&keys, label->key);
    }
    pdb_stored_label *labels = PDB_NEW(pool, pdb_stored_label, keys.keys.count);
    for (uint32_t at = 0; at < keys.keys.count; at++)
        labels[at] = (pdb_stored_label){.key = pdb_interner_text(&keys, at), .value = "", .unit = ""};
    pdb_sort(labels, keys.keys.count, sizeof *labels, pdb_compare_label_keys);
    return pdb_write_labels(writer, labels, keys.keys.count);
}

static void write_summary(pdb_writer *writer, pdb_pool *pool, int64_t vector_id, const pdb_rows *rows,
                          pdb_entries *by_path) {
    pdb_entries looked_up = {0};
    if (!by_path) {
        by_path = &looked_up;
        pdb_writer_flush(writer);
        PDB_EACH (row, *rows) {
            pdb_entry entry = pdb_path_of_stack(writer->db, row->stack);
            entry.value = row->value;
            PDB_PUSH(pool, looked_up, entry);
        }
    }
    pdb_entries_combine(pool, by_path);
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_pack(&packed, by_path, PDB_PATHS);
    pdb_run(pdb_sql(writer->db, "INSERT OR REPLACE INTO vector_summary VALUES (?, ?)", "ib", vector_id,
                    pdb_buffer_slice(&packed)));
}

int64_t pdb_add_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_rows_combine(pool, rows);
    pdb_int128 total = 0;
    PDB_EACH (row, *rows)
        total += narrowed(row->value);
    int64_t id = pdb_insert(pdb_sql(writer->db, "INSERT INTO vector VALUES (NULL, ?, ?, ?, ?)", "iiii", metric_id,
                                    (int64_t)decimals, narrowed(total), write_keys(writer, pool, rows)));
    pdb_pool_free(pool);
    return id;
}

static int64_t add_group(profdb *db, int64_t vector_id, int64_t labels_id) {
    int64_t id = pdb_insert(pdb_sql(db, "INSERT INTO sample_group VALUES (NULL, ?, ?)", "ii", vector_id, labels_id));
    if (id > INT32_MAX)
        pdb_fail(PROFDB_LIMIT, "the warehouse has reached its limit of 2^31 sample groups");
    return id;
}

static int compare_stacks(const void *left, const void *right) {
    const pdb_row *a = left, *b = right;
    return PDB_ORDER(pdb_pair(a->stack, a->labels_id), pdb_pair(b->stack, b->labels_id));
}

static void write_tagged_rows(profdb *db, int64_t vector_id, const pdb_row *given, size_t count) {
    pdb_pool *pool = pdb_scratch();
    pdb_row *rows = memcpy(pdb_resize(pool, NULL, count, sizeof *rows), given, count * sizeof *rows);
    pdb_sort(rows, count, sizeof *rows, compare_stacks);
    for (size_t done = 0; done < count;)
        done += pdb_write_tagged_samples(db, add_group(db, vector_id, PDB_TAGGED_GROUP), rows + done, count - done);
    pdb_pool_free(pool);
}

static void write_label_summaries(pdb_writer *writer, int64_t vector_id, const pdb_rows *rows,
                                  pdb_value_reader *reader) {
    pdb_label_summaries made = pdb_summarise_labels(reader, &writer->sample_sets, rows);
    PDB_EACH (each, made)
        pdb_run(pdb_sql(writer->db, "INSERT OR REPLACE INTO label_summary VALUES (?, ?, ?)", "isb", vector_id,
                        each->key, pdb_buffer_slice(&each->record)));
}

void pdb_write_rows(pdb_writer *writer, int64_t vector_id, const pdb_rows *rows) {
    profdb *db = writer->db;
    size_t first = 0;
    for (size_t end = 0; first < rows->count && rows->items[first].labels_id < PDB_FIRST_TAGGED_ID; first = end) {
        uint32_t labels_id = rows->items[first].labels_id;
        while (end < rows->count && rows->items[end].labels_id == labels_id)
            end++;
        pdb_write_samples(db, add_group(db, vector_id, labels_id), rows->items + first, end - first);
    }
    if (first < rows->count)
        write_tagged_rows(db, vector_id, rows->items + first, rows->count - first);
}

int64_t pdb_write_bare_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows) {
    int64_t id = pdb_add_vector(writer, metric_id, decimals, rows);
    pdb_write_rows(writer, id, rows);
    return id;
}

int64_t pdb_write_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows, pdb_entries *by_path) {
    pdb_value_reader reader = {.pool = pdb_pool_new(writer->pool), .db = writer->db};
    if (by_path)
        pdb_cache_paths(&reader, rows, by_path);
    int64_t id = pdb_write_bare_vector(writer, metric_id, decimals, rows);
    write_summary(writer, reader.pool, id, rows, by_path);
    write_label_summaries(writer, id, rows, &reader);
    pdb_pool_free(reader.pool);
    return id;
}

void pdb_summarise_vector(pdb_writer *writer, int64_t vector_id) {
    if (pdb_is_sum(writer->db, vector_id))
        return;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_rows rows = {0};
    pdb_writer_flush(writer);
    pdb_load_rows(pool, writer->db, vector_id, 1, &rows);
    write_summary(writer, pool, vector_id, &rows, NULL);
    pdb_run(pdb_sql(writer->db, "DELETE FROM label_summary WHERE vector_id = ?", "i", vector_id));
    write_label_summaries(writer, vector_id, &rows, &(pdb_value_reader){.pool = pool, .db = writer->db});
    pdb_pool_free(pool);
}

void pdb_migrate_label_summaries(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    sqlite3_stmt *row = pdb_sql(db, "SELECT id FROM vector JOIN vector_summary ON vector_id = id WHERE keys_id", "");
    pdb_ids ids = pdb_collect_ids(pool, row);
    PDB_EACH (id, ids) {
        pdb_summarise_vector(writer, *id);
        pdb_report_migration(db, id - ids.items + 1, (int64_t)ids.count);
    }
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}

void pdb_delete_rows(pdb_writer *writer, int64_t vector_id) {
    profdb *db = writer->db;
    for (sqlite3_stmt *group = pdb_sql(db, "SELECT id FROM sample_group WHERE vector_id = ?", "i", vector_id);
         pdb_step(group);)
        pdb_run(pdb_sql(db, "DELETE FROM sample WHERE id BETWEEN ?1 << 32 AND (?1 << 32) + 4294967295", "i",
                        pdb_column_int(group, 0)));
    pdb_run(pdb_sql(db, "DELETE FROM sample_group WHERE vector_id = ?", "i", vector_id));
    pdb_run(pdb_sql(db, "DELETE FROM vector_summary WHERE vector_id = ?", "i", vector_id));
    pdb_run(pdb_sql(db, "DELETE FROM label_summary WHERE vector_id = ?", "i", vector_id));
}

void pdb_release_vector(pdb_writer *writer, int64_t profile_id, int64_t vector_id) {
    profdb *db = writer->db;
    if (!vector_id ||
        pdb_run(pdb_sql(db, "SELECT 1 FROM measurement WHERE profile_id = ?1 AND ?2 IN (vector_id, increase_id)", "ii",
                        profile_id, vector_id)))
        return;
    pdb_unlink_vector(writer, vector_id);
    pdb_delete_rows(writer, vector_id);
    pdb_run(pdb_sql(db, "DELETE FROM vector WHERE id = ?", "i", vector_id));
}
