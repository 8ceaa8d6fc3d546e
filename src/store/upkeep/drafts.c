/* Taking a stored profile out as a recording, to be symbolised, and putting its new stacks back. */
#include "store/upkeep/upkeep.h"

struct pdb_draft_loader {
    pdb_pool *pool;
    pdb_catalog *catalog;
    pdb_map block_positions, frame_positions;
    PDB_ARRAY(pdb_node *) blocks;
    PDB_ARRAY(pdb_stored_frame) frames;
    pdb_map named_stacks; /* those known to have no frame with a bare address */
    pdb_indexes walked;
};

pdb_draft_loader *pdb_draft_loader_new(pdb_pool *pool, profdb *db) {
    pdb_draft_loader *loader = PDB_NEW(pool, pdb_draft_loader, 1);
    *loader = (pdb_draft_loader){pool, pdb_catalog_new(pool, db), {pool}, {pool}, .named_stacks.pool = pool};
    return loader;
}

static pdb_node node_of(pdb_draft_loader *loader, uint32_t stack) {
    size_t at = pdb_map_index(&loader->block_positions, stack >> PDB_BLOCK_BITS, loader->blocks.count);
    if (at == loader->blocks.count) {
        PDB_PUSH(loader->pool, loader->blocks, PDB_NEW(loader->pool, pdb_node, PDB_BLOCK_SIZE));
        pdb_load_block(loader->catalog->db, PDB_STACKS, stack >> PDB_BLOCK_BITS, loader->blocks.items[at]);
    }
    pdb_node node = loader->blocks.items[at][stack % PDB_BLOCK_SIZE];
    if (!node.symbol || node.parent >= stack)
        pdb_fail_damaged("stack %u is missing, or has an impossible parent", stack);
    return node;
}

/* Valid until the next call. */
static const pdb_stored_frame *frame_of(pdb_draft_loader *loader, uint32_t id) {
    return PDB_FIND_OR_PUSH(loader->pool, loader->frames, &loader->frame_positions, id,
                            pdb_load_frame(loader->pool, loader->catalog->db, id));
}

static bool is_bare(const pdb_stored_frame *frame) {
    return frame->address && !*frame->raw.file && !(frame->flags & ~PDB_FRAME_FROM_BASE);
}

static bool has_bare_frame(pdb_draft_loader *loader, const pdb_rows *rows) {
    PDB_EACH (row, *rows) {
        loader->walked.count = 0;
        for (uint32_t stack = row->stack; stack && !pdb_map_get(&loader->named_stacks, stack);) {
            pdb_node node = node_of(loader, stack);
            if (is_bare(frame_of(loader, node.symbol)))
                return true;
            PDB_PUSH(loader->pool, loader->walked, stack);
            stack = node.parent;
        }
        PDB_EACH (stack, loader->walked)
            pdb_map_add(&loader->named_stacks, *stack, 1);
    }
    return false;
}

/* One profile's way from stored ids to a recording's indexes. */
typedef struct translation {
    pdb_recording *recording;
    pdb_map spelling, frames, stacks;
} translation;

/* A stand-in has its frame's id, negated, for a start line. */
static uint32_t draft_frame(pdb_draft_loader *loader, translation *into, uint32_t id) {
    uint32_t known = pdb_map_get(&into->frames, id), own = pdb_map_get(&into->spelling, id) ?: id;
    if (known)
        return known - 1;
    pdb_recording *recording = into->recording;
    const pdb_stored_frame *stored = frame_of(loader, own);
    pdb_frame frame = {.flags = stored->flags, .start_line = -(int64_t)own};
    if (is_bare(stored))
        frame = (pdb_frame){.name = pdb_recording_text(recording, stored->raw_name),
                            .system_name = pdb_recording_text(recording, stored->system_name),
                            .module = pdb_recording_text(recording, stored->module),
                            .build_id = pdb_recording_text(recording, stored->build_id),
                            .flags = stored->flags,
                            .address = stored->address};
    return pdb_map_add(&into->frames, id, pdb_recording_frame(recording, frame) + 1) - 1;
}

static pdb_stack_index draft_stack(pdb_draft_loader *loader, translation *into, uint32_t id) {
    pdb_stack_index stack = 0;
    for (loader->walked.count = 0; id && !(stack = pdb_map_get(&into->stacks, id)); id = node_of(loader, id).parent)
        PDB_PUSH(loader->pool, loader->walked, id);
    while (loader->walked.count) {
        id = loader->walked.items[--loader->walked.count];
        stack = pdb_recording_call(into->recording, stack, draft_frame(loader, into, node_of(loader, id).symbol));
        pdb_map_add(&into->stacks, id, stack);
    }
    return stack;
}

static pdb_ids vectors_of(pdb_pool *pool, const pdb_profile_record *record) {
    pdb_ids ids = {0};
    pdb_map seen = {.pool = pool};
    PDB_EACH (measurement, record->measurements)
        for (int increase = 0; increase <= 1; increase++) {
            int64_t id = increase ? measurement->increase_id : measurement->vector_id;
            if (id && pdb_map_index(&seen, (uint64_t)id, ids.count) == ids.count)
                PDB_PUSH(pool, ids, id);
        }
    return ids;
}

bool pdb_load_draft(pdb_pool *pool, pdb_draft_loader *loader, int64_t profile_id, pdb_draft *draft) {
    profdb *db = loader->catalog->db;
    pdb_pool *scratch = pdb_scratch();
    pdb_profile_record record;
    bool wanted = false;
    *draft = (pdb_draft){0};
    if (pdb_load_record(scratch, loader->catalog, profile_id, &record))
        draft->vector_ids = vectors_of(pool, &record);
    pdb_rows *rows = PDB_NEW(scratch, pdb_rows, draft->vector_ids.count + 1);
    for (size_t at = 0; at < draft->vector_ids.count; at++) {
        pdb_load_rows(scratch, db, draft->vector_ids.items[at], 1, &rows[at]);
        wanted = wanted || has_bare_frame(loader, &rows[at]);
    }
    if (wanted) {
        draft->profile_id = profile_id;
        draft->time_ns = record.row.time_ns;
        PDB_EACH (measurement, record.measurements)
            draft->is_cumulative |= measurement->temporality == PDB_CUMULATIVE;
        draft->recording = pdb_recording_new(pool, (pdb_limits){INT32_MAX, INT32_MAX}, 0);
        draft->recording->keeps_addresses = true;
        translation into = {draft->recording, {scratch}, {scratch}, {scratch}};
        pdb_load_spelling(db, record.spelling_id, &into.spelling);
        pdb_profile *profile = pdb_recording_profile(draft->recording, 0, 0);
        for (size_t at = 0; at < draft->vector_ids.count; at++) {
            pdb_column column = {0};
            PDB_EACH (row, rows[at])
                PDB_PUSH(pool, column.samples,
                         (pdb_sample){row->value, draft_stack(loader, &into, row->stack), row->labels_id});
            PDB_PUSH(pool, profile->columns, column);
        }
    }
    pdb_pool_free(scratch);
    return wanted;
}

typedef struct draft_writer {
    pdb_writer *writer;
    pdb_pool *pool;
    const pdb_draft *draft;
    const pdb_profile_record *record;
    pdb_stack_ref *stacks; /* by index */
    pdb_sighting sighting; /* of the new frames */
} draft_writer;

static pdb_frame_ref write_frame(draft_writer *self, const pdb_frame *frame) {
    const pdb_recording *recording = self->draft->recording;
    int64_t function_id, line;
    if (frame->start_line < 0) {
        pdb_load_frame_location(self->writer->db, -frame->start_line, &function_id, &line);
        return (pdb_frame_ref){(uint32_t)-frame->start_line, (uint32_t)function_id, (uint32_t)line};
    }
    bool keeps_lines = !self->record->row.lines_dropped;
    pdb_stored_frame stored = {.raw_name = pdb_recording_string_at(recording, frame->name),
                               .system_name = pdb_recording_string_at(recording, frame->system_name),
                               .module = pdb_recording_string_at(recording, frame->module),
                               .build_id = pdb_recording_string_at(recording, frame->build_id),
                               .address = frame->address,
                               .flags = frame->flags};
    stored.raw = pdb_locate(self->pool, pdb_identity_cache_of(self->writer)->rules,
                            (pdb_raw_function){.symbol = stored.raw_name,
                                               .file = pdb_recording_string_at(recording, frame->file),
                                               .line = frame->line,
                                               .start_line = frame->start_line},
                            stored.module);
    stored.line = keeps_lines ? stored.raw.line : 0;
    stored.start_line = keeps_lines ? stored.raw.start_line : 0;
    pdb_function_ref function = pdb_write_function(self->writer, &stored.raw, 0);
    pdb_sight(&self->sighting, function);
    return pdb_write_frame(self->writer, function.id, &stored);
}

static void write_stacks(draft_writer *self) {
    const pdb_recording *recording = self->draft->recording;
    pdb_frame_ref *frames = PDB_NEW(self->pool, pdb_frame_ref, recording->frames.count);
    self->stacks = PDB_NEW(self->pool, pdb_stack_ref, recording->stacks.count);
    for (size_t at = 1; at < recording->stacks.count; at++) {
        pdb_stack stack = recording->stacks.items[at];
        if (!frames[stack.frame].frame)
            frames[stack.frame] = write_frame(self, &recording->frames.items[stack.frame]);
        self->stacks[at] = pdb_write_call(self->writer, self->record->row.service->id, self->stacks[stack.parent],
                                          frames[stack.frame]);
    }
    pdb_writer_flush(self->writer);
}

static int64_t write_column(void *context, int64_t service_id, int64_t vector_id) {
    draft_writer *self = context;
    profdb *db = self->writer->db;
    size_t at = 0;
    (void)service_id;
    while (self->draft->vector_ids.items[at] != vector_id)
        at++;
    pdb_rows rows = {0};
    pdb_entries by_path = {0};
    bool may_cancel = false;
    PDB_EACH (sample, self->draft->recording->profiles.items[0]->columns.items[at].samples) {
        pdb_stack_ref stack = self->stacks[sample->stack];
        PDB_PUSH(self->pool, rows,
                 (pdb_row){.stack = stack.stack, .labels_id = sample->labels, .value = sample->value});
        PDB_PUSH(self->pool, by_path, (pdb_entry){.node = stack.path, .line = stack.line, .value = sample->value});
        may_cancel |= sample->value < 0;
    }
    int64_t metric_id = pdb_run(pdb_sql(db, "SELECT metric_id FROM vector WHERE id = ?", "i", vector_id));
    return pdb_write_vector(self->writer, metric_id, pdb_vector_decimals(db, vector_id), &rows,
                            may_cancel ? NULL : &by_path);
}

/* The profile's sighting takes in the new files. A period has its members' sightings, and gets one more. */
static void add_sighting(draft_writer *self) {
    const pdb_stored_profile *profile = &self->record->row;
    if (self->record->source_id) {
        sqlite3_stmt *row =
            pdb_sql(self->writer->db, "SELECT marks FROM sighting WHERE profile_id = ?", "i", profile->id);
        while (pdb_step(row)) {
            pdb_entries marks = pdb_unpack_sighting(self->pool, pdb_column_bytes(row, 0));
            PDB_EACH (mark, marks)
                pdb_sight_mark(&self->sighting, mark->node);
        }
        pdb_delete_sightings(self->writer, profile->id);
    }
    pdb_write_sighting(
        self->writer, &self->sighting,
        (pdb_sighting_place){profile->id, profile->service->id, profile->time_ns, pdb_version_digest(profile->labels)});
}

/* A cumulative profile's stacks stay apart, so its count stands. */
static void count_samples(const draft_writer *self) {
    pdb_map distinct = {.pool = self->pool};
    PDB_EACH (column, self->draft->recording->profiles.items[0]->columns)
        PDB_EACH (sample, column->samples)
            pdb_map_add(&distinct, pdb_pair(self->stacks[sample->stack].stack, sample->labels), 1);
    if (!self->draft->is_cumulative)
        pdb_run(pdb_sql(self->writer->db, "UPDATE profile SET sample_count = ? WHERE id = ?", "ii",
                        (int64_t)distinct.used, self->record->row.id));
}

bool pdb_store_draft(pdb_writer *writer, const pdb_draft *draft) {
    pdb_pool *pool = pdb_scratch();
    pdb_profile_record record;
    int64_t id = draft->profile_id;
    pdb_ids vectors = pdb_load_record(pool, writer->catalog, id, &record) ? vectors_of(pool, &record) : (pdb_ids){0};
    bool unchanged = vectors.count && vectors.count == draft->vector_ids.count &&
                     memcmp(vectors.items, draft->vector_ids.items, vectors.count * sizeof *vectors.items) == 0;
    if (unchanged) {
        draft_writer self = {
            .writer = writer, .pool = pool, .draft = draft, .record = &record, .sighting.seen.pool = pool};
        write_stacks(&self);
        pdb_rewrite_vectors(writer, id, write_column, &self);
        pdb_run(pdb_sql(writer->db, "DELETE FROM spelled_profile WHERE profile_id = ?", "i", id));
        add_sighting(&self);
        count_samples(&self);
        /* The increase comes out the same, and the snapshot is then stored as a sum again. */
        PDB_EACH (measurement, record.measurements)
            if (measurement->temporality == PDB_CUMULATIVE && measurement->increase_id)
                pdb_redo_increase(writer, measurement->series_id, id);
    }
    pdb_pool_free(pool);
    return unchanged;
}
