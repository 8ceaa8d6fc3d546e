/* What a recording's frames are to the store. The rules run only for a frame that the writer has not met before. */
#include "store/identity/identity.h"

static const char *text_of(const pdb_recording_frames *self, pdb_string_index index) {
    return pdb_recording_string_at(self->recording, index);
}

static pdb_raw_function located(const pdb_recording_frames *self, pdb_pool *pool, const pdb_frame *frame) {
    pdb_raw_function raw = {.symbol = text_of(self, frame->name),
                            .file = text_of(self, frame->file),
                            .line = frame->line,
                            .start_line = frame->start_line,
                            .column = frame->column,
                            .unqualified = frame->flags & PDB_FRAME_UNQUALIFIED};
    return pdb_locate(pool, self->writer->identity->rules, raw, text_of(self, frame->module));
}

static pdb_id_cache_entry learn_frame(pdb_recording_frames *self, uint32_t index) {
    pdb_writer *writer = self->writer;
    const pdb_frame *frame = &self->recording->frames.items[index];
    const char *module = text_of(self, frame->module);
    pdb_known_frame known = {
        .labels = pdb_labels_of_frame(writer, text_of(self, frame->name), text_of(self, frame->file), module)};
    if (!known.labels) {
        pdb_pool *pool = pdb_pool_new(self->pool);
        pdb_raw_function raw = located(self, pool, frame);
        known.function = pdb_write_function(writer, &raw, 0);
        known.function.noisy |= pdb_has_noisy_details(writer, module, text_of(self, frame->system_name));
        known.line = (uint32_t)pdb_known_line(raw.line);
        known.start_line = (uint32_t)pdb_known_line(raw.start_line);
        known.is_symbol = pdb_same(raw.symbol, text_of(self, frame->name));
        pdb_pool_free(pool);
    }
    PDB_PUSH(writer->identity->pool, writer->identity->frames, known);
    uint32_t position = (uint32_t)writer->identity->frames.count;
    bool is_special = known.labels || known.function.noisy || known.function.anonymous;
    pdb_id_cache_entry entry = {
        .key = self->keys[index], .id = position, .file_id = is_special ? PDB_NONE : known.function.file_id};
    pdb_id_cache_add(&writer->frames, writer->bounds->id_cache_slots, entry);
    return entry;
}

static pdb_known_frame *known_frame(const pdb_recording_frames *self, uint32_t index) {
    return &self->writer->identity->frames.items[self->positions[index] - 1];
}

/* Also collects the sighting of the whole recording. */
static void look_up_frames(pdb_recording_frames *self, pdb_sighting *sighting) {
    pdb_identity_cache_of(self->writer);
    const pdb_id_cache *known = &self->writer->frames;
    self->noisy.count = 0;
    uint32_t count = (uint32_t)self->recording->frames.count;
    for (uint32_t index = 0, last_file = 0; index < count; index++) {
        if (index + PDB_LOOK_AHEAD < count)
            pdb_id_cache_prefetch(known, self->keys[index + PDB_LOOK_AHEAD]);
        const pdb_id_cache_entry *found = pdb_id_cache_find(known, self->keys[index]);
        pdb_id_cache_entry entry = found ? *found : learn_frame(self, index);
        self->positions[index] = entry.id;
        if (entry.file_id == PDB_NONE) {
            const pdb_known_frame *frame = known_frame(self, index);
            self->has_labels |= frame->labels != NULL;
            if (frame->function.noisy)
                PDB_PUSH(self->pool, self->noisy, index);
            pdb_sight(sighting, frame->function);
        } else if (entry.file_id != last_file) {
            pdb_sight(sighting, (pdb_function_ref){.file_id = last_file = entry.file_id});
        }
    }
}

/* Calls pdb_sight for the frames in the profile's stacks. `visited` holds, by stack, the last `number` that had it. */
static void sight_profile(const pdb_recording_frames *self, const pdb_profile *profile, uint32_t *visited,
                          uint32_t number, pdb_sighting *sighting) {
    const pdb_stack *stacks = self->recording->stacks.items;
    PDB_EACH (column, profile->columns)
        PDB_EACH (sample, column->samples)
            for (pdb_stack_index at = sample->stack; at && visited[at] != number; at = stacks[at].parent) {
                visited[at] = number;
                if (sighting)
                    pdb_sight(sighting, known_frame(self, stacks[at].frame)->function);
            }
}

static int64_t version_of(const pdb_recording_frames *self, const pdb_profile *profile) {
    pdb_label_set labels = pdb_stored_labels(self->pool, self->recording, profile->labels);
    return pdb_version_digest(&labels);
}

/* They come before the profiles, whose stacks depend on what they show. */
static void write_sightings(pdb_recording_frames *self, pdb_sighting *whole, int64_t time_ns) {
    const pdb_recording *recording = self->recording;
    if (!whole->marks.count)
        return;
    int64_t id = pdb_run(pdb_sql(self->writer->db, "SELECT seq FROM sqlite_sequence WHERE name = 'profile'", ""));
    uint32_t *visited = recording->profiles.count > 1 ? PDB_NEW(self->pool, uint32_t, recording->stacks.count) : NULL;
    for (uint32_t part = 0; part < recording->profiles.count; part++) {
        const pdb_profile *profile = recording->profiles.items[part];
        pdb_sighting own = {.seen.pool = pdb_pool_new(self->pool)};
        if (visited)
            sight_profile(self, profile, visited, part + 1, &own);
        pdb_write_sighting(
            self->writer, visited ? &own : whole,
            (pdb_sighting_place){.profile_id = ++id,
                                 .service_id = pdb_write_service(self->writer, text_of(self, profile->service)),
                                 .time_ns = time_ns + profile->offset_ns,
                                 .version = version_of(self, profile)});
        pdb_pool_free(own.seen.pool);
    }
}

static void store_frame(pdb_recording_frames *self, uint32_t index, pdb_known_frame *known) {
    const pdb_frame *frame = &self->recording->frames.items[index];
    if (!known->function.id) {
        pdb_pool *pool = pdb_pool_new(self->pool);
        pdb_raw_function raw = located(self, pool, frame);
        known->function.id = pdb_write_function(self->writer, &raw, 0).id;
        known->is_symbol = pdb_same(raw.symbol, text_of(self, frame->name));
        pdb_pool_free(pool);
    }
    pdb_stored_frame stored = {.line = known->line,
                               .start_line = known->start_line,
                               .raw_name = text_of(self, frame->name),
                               .raw.symbol = known->is_symbol ? text_of(self, frame->name) : NULL,
                               .system_name = text_of(self, frame->system_name),
                               .module = text_of(self, frame->module),
                               .build_id = text_of(self, frame->build_id),
                               .address = frame->address,
                               .flags = frame->flags};
    known->id = pdb_write_frame(self->writer, known->function.id, &stored).frame;
}

static inline pdb_frame_ref own_frame(pdb_recording_frames *self, uint32_t index) {
    pdb_known_frame *known = known_frame(self, index);
    if (!known->id)
        store_frame(self, index, known);
    return (pdb_frame_ref){.frame = known->id, .function = known->function.id, .line = known->line};
}

/* By frame: whether any sample has it. Readers also leave frames that none has, and those are not stored. */
static bool *used_frames(const pdb_recording_frames *self) {
    const pdb_recording *recording = self->recording;
    uint32_t *visited = PDB_NEW(self->pool, uint32_t, recording->stacks.count);
    PDB_EACH (profile, recording->profiles)
        sight_profile(self, *profile, visited, 1, NULL);
    bool *used = PDB_NEW(self->pool, bool, recording->frames.count);
    for (size_t at = 1; at < recording->stacks.count; at++)
        used[recording->stacks.items[at].frame] |= visited[at];
    return used;
}

static void share_frames(pdb_recording_frames *self) {
    const pdb_profile *first = self->recording->profiles.items[0];
    const bool *used = NULL;
    PDB_ARRAY(pdb_frame_ref) frames = {0};
    PDB_RESERVE(self->pool, frames, self->noisy.count);
    PDB_EACH (index, self->noisy) {
        bool stored = known_frame(self, *index)->id;
        used = stored || used ? used : used_frames(self);
        if (stored || used[*index])
            frames.items[frames.count++] = own_frame(self, *index);
    }
    pdb_label_set labels = pdb_stored_labels(self->pool, self->recording, first->labels);
    self->spelling_id = pdb_share_frames(self->writer, frames.items, frames.count,
                                         pdb_write_service(self->writer, text_of(self, first->service)),
                                         pdb_write_labels(self->writer, labels.labels.items, labels.labels.count));
}

static void find_stack_labels(pdb_recording_frames *self) {
    const pdb_stack *stacks = self->recording->stacks.items;
    size_t count = self->recording->stacks.count;
    bool *has_function = PDB_NEW(self->pool, bool, count);
    self->stack_labels = PDB_NEW(self->pool, uint32_t, count);
    self->leaves_stack = PDB_NEW(self->pool, bool, count);
    for (size_t at = 1; at < count; at++) {
        pdb_stack_index parent = stacks[at].parent;
        const pdb_label_frame *labels = known_frame(self, stacks[at].frame)->labels;
        bool leaves = self->leaves_stack[at] = pdb_is_label_here(labels, has_function[parent], parent);
        has_function[at] = has_function[parent] || !leaves;
        self->stack_labels[at] = leaves ? pdb_add_frame_labels(self->writer, self->stack_labels[parent], labels)
                                        : self->stack_labels[parent];
    }
}

/* A deploy to a folder that no rule knows brings many new functions, most of which other files have had. */
static bool looks_like_deploy(const pdb_recording_frames *self) {
    enum { MAX_FRAMES_A_NAMESAKE = 50 };
    const pdb_naming_state *state = &self->writer->naming;
    return state->new_namesakes && 2 * state->new_namesakes >= state->new_functions &&
           state->new_namesakes * MAX_FRAMES_A_NAMESAKE >= self->recording->frames.count;
}

pdb_recording_frames pdb_prepare_frames(pdb_writer *writer, pdb_pool *pool, const pdb_recording *recording,
                                        const pdb_digest *keys, int64_t time_ns) {
    pdb_recording_frames self = {.writer = writer, .pool = pool, .recording = recording, .keys = keys, .shares = true};
    self.positions = pdb_resize(pool, NULL, recording->frames.count + 1, sizeof *self.positions);
    bool code = true;
    /* An increase is a difference of two snapshots by stack, so those must use the same frames for good. */
    PDB_EACH (metric, recording->metrics) {
        self.shares &= metric->temporality != PDB_CUMULATIVE;
        code &= pdb_has_code_frames(metric->type);
    }
    self.salt = (self.shares ? 0 : 1) + (code ? 0 : 2);
    pdb_sighting sighting = {.seen.pool = pool};
    writer->naming.ingesting = true;
    writer->naming.new_functions = writer->naming.new_namesakes = 0;
    look_up_frames(&self, &sighting);
    write_sightings(&self, &sighting, time_ns);
    if (self.shares && looks_like_deploy(&self) && pdb_settle_names(writer, PDB_EARLY))
        look_up_frames(&self, &(pdb_sighting){.seen.pool = pool});
    if (self.shares && self.noisy.count && recording->profiles.count)
        share_frames(&self);
    if (self.has_labels && code)
        find_stack_labels(&self);
    return self;
}

pdb_frame_ref pdb_frame_in_stacks(pdb_recording_frames *self, uint32_t index) {
    pdb_frame_ref own = own_frame(self, index);
    return self->shares && known_frame(self, index)->function.noisy ? pdb_shared_frame(self->writer, own.frame) : own;
}
