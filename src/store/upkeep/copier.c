/* Writing stored rows anew: into another warehouse, or into the same one with less detail. */
#include "store/upkeep/upkeep.h"

#include "store/sample_labels.h"

typedef struct call {
    uint32_t id, frame;
} call;

typedef struct pdb_copier_cache {
    pdb_map stack_positions, frame_positions, labels;
    PDB_ARRAY(pdb_stack_ref) stacks;
    PDB_ARRAY(pdb_frame_ref) frames;
    PDB_ARRAY(call) unwritten;
    int64_t spelling_id; /* of the next */
    pdb_map spelling;
} copier_cache;

static pdb_catalog *source_of(const pdb_copier *copier) {
    return copier->from ? copier->from : copier->writer->catalog;
}

static void lose_cache(void *copier) {
    ((pdb_copier *)copier)->cache = NULL;
}

static void prepare_cache(pdb_copier *copier) {
    enum { MAX_STACKS = 3000000 };
    if (copier->cache && copier->cache->stacks.count > MAX_STACKS)
        pdb_writer_forget(copier->writer);
    pdb_pool *pool = copier->writer->caches;
    if (!copier->cache) {
        pdb_defer(pool, lose_cache, copier);
        copier->cache = PDB_NEW(pool, copier_cache, 1);
        *copier->cache = (copier_cache){{.pool = pool}, {.pool = pool}, {.pool = pool}, .spelling.pool = pool};
    }
    if (copier->cache->spelling_id != copier->spelling_id) {
        pdb_map_clear(&copier->cache->spelling);
        pdb_load_spelling(source_of(copier)->db, copier->spelling_id, &copier->cache->spelling);
        copier->cache->spelling_id = copier->spelling_id;
    }
}

static pdb_frame_ref copy_frame(pdb_copier *copier, uint32_t id) {
    copier_cache *cache = copier->cache;
    uint32_t own = pdb_map_get(&cache->spelling, id);
    id = own ? own : id;
    size_t at = pdb_map_index(&cache->frame_positions, id, cache->frames.count);
    if (at < cache->frames.count)
        return cache->frames.items[at];
    pdb_pool *pool = pdb_scratch();
    pdb_stored_frame frame = pdb_load_frame(pool, source_of(copier)->db, id);
    if (copier->drop_lines) {
        frame.line = 0;
        /* An unqualified name may need its start line to stay distinct in an export. */
        frame.start_line = frame.raw.unqualified ? frame.start_line : 0;
        if (*frame.raw_name)
            frame.address = 0, frame.build_id = "";
    }
    pdb_frame_ref written =
        pdb_write_frame(copier->writer, pdb_write_function(copier->writer, &frame.raw, 0).id, &frame);
    PDB_PUSH(copier->writer->caches, cache->frames, written);
    pdb_pool_free(pool);
    return written;
}

static pdb_stack_ref copy_stack(pdb_copier *copier, int64_t service_id, uint32_t id) {
    copier_cache *cache = copier->cache;
    pdb_pool *pool = copier->writer->caches;
    uint32_t position = 0;
    while (id && !(position = pdb_map_get(&cache->stack_positions, pdb_pair((uint32_t)cache->spelling_id, id)))) {
        sqlite3_stmt *row =
            pdb_sql(source_of(copier)->db, "SELECT parent_id, frame_id FROM stack WHERE id = ?", "i", (int64_t)id);
        if (!pdb_step(row) || (uint64_t)pdb_column_int(row, 0) >= id)
            pdb_fail_damaged("stack %u is missing, or has an impossible parent", id);
        PDB_PUSH(pool, cache->unwritten, (call){id, (uint32_t)pdb_column_int(row, 1)});
        id = (uint32_t)pdb_column_int(row, 0);
    }
    pdb_stack_ref stack = position ? cache->stacks.items[position - 1] : (pdb_stack_ref){0};
    while (cache->unwritten.count) {
        call next = cache->unwritten.items[--cache->unwritten.count];
        stack = pdb_write_call(copier->writer, service_id, stack, copy_frame(copier, next.frame));
        PDB_PUSH(pool, cache->stacks, stack);
        pdb_map_add(&cache->stack_positions, pdb_pair((uint32_t)cache->spelling_id, next.id),
                    (uint32_t)cache->stacks.count);
    }
    return stack;
}

static uint32_t copy_stored_labels(pdb_copier *copier, int64_t id) {
    uint32_t cached = pdb_map_get(&copier->cache->labels, (uint64_t)id);
    if (cached)
        return cached - 1;
    pdb_pool *pool = pdb_scratch();
    pdb_label_set kept = pdb_labels_without(pool, pdb_catalog_labels(source_of(copier), id), copier->drop_labels);
    uint32_t written = pdb_write_labels(copier->writer, kept.labels.items, kept.labels.count);
    pdb_map_add(&copier->cache->labels, (uint64_t)id, written + 1);
    pdb_pool_free(pool);
    return written;
}

static uint32_t copy_labels(pdb_copier *copier, uint32_t id) {
    if (id < PDB_FIRST_TAGGED_ID)
        return copy_stored_labels(copier, id);
    pdb_tagged_set set;
    pdb_parse_tagged_set(pdb_tagged_text(source_of(copier)->db, id), &set);
    return pdb_retag(copier->writer, &set, copy_stored_labels(copier, set.template_id));
}

int64_t pdb_copy_rows(pdb_copier *copier, int64_t service_id, const pdb_stored_metric *metric, int decimals,
                      pdb_rows *rows) {
    pdb_writer *writer = copier->writer;
    prepare_cache(copier);
    pdb_pool *pool = pdb_scratch();
    pdb_entries by_path = {0};
    bool may_cancel = false;
    PDB_RESERVE(pool, by_path, rows->count);
    PDB_EACH (row, *rows) {
        pdb_stack_ref stack = copy_stack(copier, service_id, row->stack);
        *row = (pdb_row){.stack = stack.stack, .labels_id = copy_labels(copier, row->labels_id), .value = row->value};
        by_path.items[by_path.count++] = (pdb_entry){.node = stack.path, .line = stack.line, .value = row->value};
        may_cancel |= row->value <= 0;
    }
    /* Rows that cancel are dropped, and a summary must not name a path that no row keeps alive. */
    int64_t id = pdb_write_vector(writer, pdb_write_metric(writer, metric->type, metric->sample, metric->unit),
                                  decimals, rows, may_cancel ? NULL : &by_path);
    pdb_writer_flush(writer);
    pdb_pool_free(pool);
    return id;
}

void pdb_copy_stacks(pdb_copier *copier, int64_t service_id, pdb_rows *rows) {
    prepare_cache(copier);
    PDB_EACH (row, *rows)
        row->stack = copy_stack(copier, service_id, row->stack).stack;
    pdb_writer_flush(copier->writer);
}

int64_t pdb_copy_vector(pdb_copier *copier, int64_t service_id, int64_t vector_id, pdb_pool *pool, pdb_rows *rows) {
    profdb *db = source_of(copier)->db;
    int decimals = pdb_vector_decimals(db, vector_id);
    int64_t metric_id = pdb_run(pdb_sql(db, "SELECT metric_id FROM vector WHERE id = ?", "i", vector_id));
    if (db != copier->writer->db)
        pdb_forget_tags(db);
    pdb_load_rows(pool, db, vector_id, 1, rows);
    return pdb_copy_rows(copier, service_id, pdb_catalog_metric(source_of(copier), metric_id), decimals, rows);
}
