/* Gives the profiles of format 1 their identities. Most frames keep their ids and their stacks. A profile is written
 * anew only if one of its frames goes to another function or another line, or becomes labels. */
#include "store/identity/identity.h"
#include "store/upkeep/upkeep.h"

typedef struct old_frame {
    pdb_frame_ref ref;
    pdb_function_ref function;
    const pdb_label_frame *labels;
    bool moves;
} old_frame;

typedef struct old_stack {
    pdb_node node;
    uint32_t sighted_by; /* the last profile, by number, that has it */
    bool changes;
} old_stack;

typedef struct new_stack {
    pdb_stack_ref ref;
    uint32_t labels_id;
} new_stack;

typedef struct migration {
    pdb_pool *pool;
    pdb_writer *writer;
    old_frame *frames;
    old_stack *stacks;
    size_t frame_limit, stack_limit;
    pdb_map written; /* by old stack and whether its frames may become labels, to a position in `new_stacks` */
    PDB_ARRAY(new_stack) new_stacks;
    pdb_indexes unwritten;
    uint32_t profile_number;
    pdb_sighting sighting;
    bool changed;
} migration;

typedef struct frame_row {
    int64_t id;
    pdb_stored_frame frame;
} frame_row;

/* The first frame of an old function takes over that function's row. */
static void migrate_frame(migration *self, frame_row row, pdb_map *claimed) {
    pdb_writer *writer = self->writer;
    pdb_stored_frame *frame = &row.frame;
    pdb_pool *pool = pdb_scratch();
    pdb_raw_function raw = {.symbol = frame->raw_name,
                            .file = frame->file,
                            .line = frame->line,
                            .start_line = frame->start_line,
                            .unqualified = frame->flags & PDB_FRAME_UNQUALIFIED};
    frame->raw = pdb_locate(pool, pdb_identity_cache_of(writer)->rules, raw, frame->module);
    old_frame *old = &self->frames[row.id];
    old->labels = pdb_labels_of_frame(writer, frame->raw_name, frame->file, frame->module);
    old->function = pdb_write_function(writer, &frame->raw,
                                       pdb_map_get(claimed, (uint64_t)frame->function_id) ? 0 : frame->function_id);
    pdb_map_add(claimed, old->function.id, 1);
    old->moves = old->function.id != frame->function_id || frame->raw.line != frame->line;
    frame->line = frame->raw.line;
    frame->start_line = frame->raw.start_line;
    pdb_run(pdb_sql(writer->db, "UPDATE frame SET raw_name = nullif(?, ?), start_line = ? WHERE id = ?", "ssii",
                    frame->raw_name, old->moves ? NULL : frame->raw.symbol, frame->start_line, row.id));
    old->ref = (pdb_frame_ref){.frame = (uint32_t)row.id, .function = old->function.id, .line = (uint32_t)frame->line};
    if (old->moves)
        old->ref = pdb_write_frame(writer, old->function.id, frame);
    pdb_pool_free(pool);
}

static void migrate_frames(migration *self) {
    profdb *db = self->writer->db;
    pdb_pool *pool = pdb_pool_new(self->pool);
    self->frame_limit = pdb_symbol_limit(db, PDB_STACKS);
    self->frames = pdb_alloc_sparse(self->pool, self->frame_limit, sizeof(old_frame));
    PDB_ARRAY(frame_row) rows = {0};
    sqlite3_stmt *row = pdb_sql(
        db,
        "SELECT frame.id, function_id, line, frame.start_line, coalesce(raw_name, function.name), file,"
        " system_name, frame_module.name, build_id, address, frame.flags FROM frame"
        " CROSS JOIN function ON function.id = function_id LEFT JOIN frame_module ON frame_module.id = module_id"
        " WHERE frame.id > 0 ORDER BY frame.id",
        "");
    while (pdb_step(row))
        PDB_PUSH(pool, rows,
                 (frame_row){.id = pdb_column_int(row, 0),
                             .frame = {.function_id = pdb_column_int(row, 1),
                                       .line = pdb_column_int(row, 2),
                                       .start_line = pdb_column_int(row, 3),
                                       .raw_name = pdb_column_text(pool, row, 4),
                                       .file = pdb_column_text(pool, row, 5),
                                       .system_name = pdb_column_text(pool, row, 6),
                                       .module = pdb_column_text(pool, row, 7),
                                       .build_id = pdb_column_text(pool, row, 8),
                                       .address = (uint64_t)pdb_column_int(row, 9),
                                       .flags = (uint32_t)pdb_column_int(row, 10)}});
    pdb_map claimed = {.pool = pool};
    PDB_EACH (each, rows)
        migrate_frame(self, *each, &claimed);
    pdb_pool_free(pool);
}

static void load_stacks(migration *self) {
    profdb *db = self->writer->db;
    self->stack_limit = (size_t)pdb_block_count(db, PDB_STACKS) << PDB_BLOCK_BITS;
    self->stacks = pdb_alloc_sparse(self->pool, self->stack_limit, sizeof(old_stack));
    for (sqlite3_stmt *row = pdb_sql(db, "SELECT id, parent_id, frame_id FROM stack WHERE id > 0", "");
         pdb_step(row);) {
        uint64_t id = (uint64_t)pdb_column_int(row, 0), parent = (uint64_t)pdb_column_int(row, 1),
                 frame = (uint64_t)pdb_column_int(row, 2);
        if (parent >= id || (parent && !self->stacks[parent].node.symbol) || frame >= self->frame_limit ||
            !self->frames[frame].ref.frame)
            pdb_fail_damaged("stack %llu has an impossible parent or frame", (unsigned long long)id);
        self->stacks[id] = (old_stack){.node = {(uint32_t)parent, (uint32_t)frame},
                                       .changes = self->stacks[parent].changes || self->frames[frame].moves ||
                                                  self->frames[frame].labels};
    }
}

static new_stack rewrite_stack(migration *self, int64_t service_id, uint32_t id, bool code) {
    uint32_t position = 0;
    for (; id && !(position = pdb_map_get(&self->written, pdb_pair(code, id))); id = self->stacks[id].node.parent)
        PDB_PUSH(self->pool, self->unwritten, id);
    new_stack stack = position ? self->new_stacks.items[position - 1] : (new_stack){0};
    while (self->unwritten.count) {
        id = self->unwritten.items[--self->unwritten.count];
        const old_frame *frame = &self->frames[self->stacks[id].node.symbol];
        if (code && pdb_is_label_here(frame->labels, stack.ref.stack, self->stacks[id].node.parent))
            stack.labels_id = pdb_add_frame_labels(self->writer, stack.labels_id, frame->labels);
        else
            stack.ref = pdb_write_call(self->writer, service_id, stack.ref, frame->ref);
        PDB_PUSH(self->pool, self->new_stacks, stack);
        pdb_map_add(&self->written, pdb_pair(code, id), (uint32_t)self->new_stacks.count);
    }
    return stack;
}

static int64_t migrate_vector(void *context, int64_t service_id, int64_t vector_id) {
    migration *self = context;
    pdb_writer *writer = self->writer;
    pdb_pool *pool = pdb_scratch();
    pdb_rows rows = {0};
    pdb_load_rows(pool, writer->db, vector_id, 1, &rows);
    bool changes = false;
    PDB_EACH (row, rows) {
        if (row->stack >= self->stack_limit || (row->stack && !self->stacks[row->stack].node.symbol))
            pdb_fail_damaged("stack %u is missing", row->stack);
        changes |= self->stacks[row->stack].changes;
        for (uint32_t id = row->stack; id && self->stacks[id].sighted_by != self->profile_number;
             id = self->stacks[id].node.parent) {
            self->stacks[id].sighted_by = self->profile_number;
            pdb_sight(&self->sighting, self->frames[self->stacks[id].node.symbol].function);
        }
    }
    if (changes) {
        int64_t metric_id = pdb_run(pdb_sql(writer->db, "SELECT metric_id FROM vector WHERE id = ?", "i", vector_id));
        bool code = pdb_has_code_frames(pdb_catalog_metric(writer->catalog, metric_id)->type);
        PDB_EACH (row, rows) {
            new_stack stack = rewrite_stack(self, service_id, row->stack, code);
            row->stack = stack.ref.stack;
            row->labels_id = pdb_add_own_labels(writer, stack.labels_id, row->labels_id);
        }
        vector_id = pdb_write_vector(writer, metric_id, pdb_vector_decimals(writer->db, vector_id), &rows, NULL);
        self->changed = true;
    }
    pdb_pool_free(pool);
    return vector_id;
}

void pdb_migrate_identity(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    migration self = {.pool = pool, .writer = pdb_writer_open(pool, db, PDB_BULK_WRITER), .written.pool = pool};
    pdb_writer *writer = self.writer;
    pdb_writer_begin(writer);
    migrate_frames(&self);
    load_stacks(&self);
    pdb_listing profiles = pdb_list_profiles(pool, db, NULL, INT64_MIN, INT64_MAX);
    PDB_EACH (profile, profiles) {
        pdb_pool *scratch = pdb_pool_new(pool);
        pdb_report_migration(db, ++self.profile_number, (int64_t)profiles.count);
        self.sighting = (pdb_sighting){.seen.pool = scratch};
        pdb_stored_profile row;
        pdb_catalog_profile(writer->catalog, profile->id, &row);
        pdb_rewrite_vectors(writer, profile->id, migrate_vector, &self);
        pdb_write_sighting(writer, &self.sighting,
                           (pdb_sighting_place){.profile_id = profile->id,
                                                .service_id = row.service->id,
                                                .time_ns = profile->time_ns,
                                                .version = pdb_version_digest(row.labels)});
        pdb_pool_free(scratch);
    }
    pdb_writer_flush(writer);
    /* The functions that no frame has taken over must go before the rules are applied to all. */
    if (self.changed || pdb_run(pdb_sql(db, "SELECT 1 FROM function WHERE symbol = ''", ""))) {
        pdb_collect_garbage(pool, db);
        pdb_writer_forget(writer);
    }
    pdb_settle_names(writer, PDB_FROM_SCRATCH);
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}
