/* Rewriting a recording's frames and stacks with what its binaries tell.
 *
 * A frame that gets a line gives up its address, so that builds share it. One that gets only a name keeps its address
 * and build id, and can get its line later. */
#include "symbols/matching.h"

typedef enum role { AS_LEAF, AS_CALLER } role;

/* The frames that take the place of one, in `replacements`, outermost first. */
typedef struct expansion {
    uint32_t first, count;
} expansion;

typedef struct rewriter {
    pdb_pool *pool;
    pdb_recording *recording;
    const pdb_symbolizing *how;
    PDB_ARRAY(pdb_module) modules;

    /* Of the recording as it was. */
    pdb_frame *frames;
    pdb_stack *stacks;
    uint32_t *module_of;        /* by frame, from 1; 0 for one that needs nothing */
    expansion (*expansions)[2]; /* by frame and role */

    pdb_indexes replacements;
} rewriter;

static const char *text_of(const rewriter *self, pdb_string_index index) {
    return pdb_recording_string_at(self->recording, index);
}

/* The kernel's addresses change with each boot. */
static bool wants_symbols(const pdb_frame *frame) {
    return frame->address && (frame->module || frame->build_id) && !frame->file &&
           !(frame->flags & ~PDB_FRAME_FROM_BASE);
}

/* Fills in the inode of the mapped file, and its whole path. */
static void find_mapped_file(const rewriter *self, pdb_module *module) {
    PDB_EACH (file, self->recording->mapped_files) {
        const char *path = text_of(self, file->path);
        if (file->inode && (pdb_same(path, module->path) || pdb_same(pdb_base_name(path), module->path))) {
            module->path = path;
            module->inode = file->inode;
        }
    }
}

/* A frame that has a name has only the base name of its module, so those come second, and join the others. */
static void find_modules(rewriter *self) {
    pdb_recording *recording = self->recording;
    pdb_map positions = {.pool = self->pool};
    for (int named = 0; named <= 1; named++)
        for (size_t index = 0; index < recording->frames.count; index++) {
            const pdb_frame *frame = &recording->frames.items[index];
            if (!wants_symbols(frame) || (frame->name != 0) != named)
                continue;
            uint32_t fresh = (uint32_t)self->modules.count + 1;
            self->module_of[index] = pdb_map_add(&positions, pdb_pair(frame->module, frame->build_id), fresh);
            if (self->module_of[index] == fresh || !self->modules.items) {
                pdb_module made = {.path = text_of(self, frame->module),
                                   .build_id = text_of(self, frame->build_id),
                                   .from_base = frame->flags & PDB_FRAME_FROM_BASE};
                find_mapped_file(self, &made);
                PDB_PUSH(self->pool, self->modules, made);
                pdb_map_add(&positions,
                            pdb_pair(pdb_recording_text(recording, pdb_base_name(made.path)), frame->build_id), fresh);
            }
            PDB_PUSH(self->pool, self->modules.items[self->module_of[index] - 1].numbers, frame->address);
        }
}

/* The frame above the kernel's is where the program was interrupted. */
static role role_above(const pdb_frame *callee) {
    return callee->flags & PDB_FRAME_KERNEL ? AS_LEAF : AS_CALLER;
}

static void find_calls(rewriter *self) {
    const pdb_recording *recording = self->recording;
    pdb_map seen = {.pool = self->pool};
    PDB_EACH (stack, recording->stacks) {
        uint32_t caller = recording->stacks.items[stack->parent].frame;
        if (!stack->parent || !self->module_of[caller])
            continue;
        pdb_module *module = &self->modules.items[self->module_of[caller] - 1];
        const pdb_frame *callee = &recording->frames.items[stack->frame];
        module->has_inlined_calls |= callee->flags & PDB_FRAME_INLINED;
        if (role_above(callee) == AS_LEAF || pdb_map_get(&seen, pdb_pair(caller, stack->frame)))
            continue;
        pdb_map_add(&seen, pdb_pair(caller, stack->frame), 1);
        PDB_PUSH(self->pool, module->calls,
                 (pdb_seen_call){recording->frames.items[caller].address,
                                 self->module_of[stack->frame] == self->module_of[caller] ? callee->address : 0});
    }
}

static void replace_with(rewriter *self, pdb_frame frame) {
    if (frame.name && !frame.build_id && !self->how->is_cumulative)
        frame.address = 0;
    PDB_PUSH(self->pool, self->replacements, pdb_recording_frame(self->recording, frame));
}

static void expand(rewriter *self, uint32_t index, role as) {
    pdb_recording *recording = self->recording;
    pdb_frame frame = self->frames[index];
    pdb_module *module = self->module_of[index] ? &self->modules.items[self->module_of[index] - 1] : NULL;
    if (module && module->found_id)
        frame.build_id = pdb_recording_text(recording, module->found_id);
    uint64_t number = frame.address - (module && module->addressing.after_calls && as == AS_CALLER);
    uint64_t address = module && module->binary ? pdb_address_in(module->binary, module->addressing, number) : 0;
    pdb_source_lines lines = address ? pdb_binary_lines(module->binary, address) : (pdb_source_lines){0};
    if (!lines.count || (frame.name && !lines.items[0].file)) {
        replace_with(self, frame);
        return;
    }
    pdb_module_status status = lines.items[0].file ? PDB_MODULE_LINES : PDB_MODULE_NAMES;
    module->status = status > module->status ? status : module->status;
    pdb_frame made = {.module = frame.module};
    if (status == PDB_MODULE_NAMES || self->how->is_cumulative) {
        made.build_id =
            frame.build_id ? frame.build_id : pdb_recording_text(recording, module->binary->layout->build_id);
        made.address = self->how->is_cumulative ? frame.address : number;
        made.flags = frame.flags;
    }
    for (size_t at = lines.count; at--; made.flags |= PDB_FRAME_INLINED) {
        made.name = pdb_recording_text(recording, lines.items[at].function);
        made.file = pdb_recording_text(recording, lines.items[at].file);
        made.line = lines.items[at].line;
        made.start_line = lines.items[at].start_line;
        replace_with(self, made);
    }
}

static pdb_stack_index call_expanded(rewriter *self, pdb_stack_index stack, uint32_t frame, role as) {
    expansion *own = &self->expansions[frame][as];
    if (!own->count) {
        own->first = (uint32_t)self->replacements.count;
        expand(self, frame, as);
        own->count = (uint32_t)self->replacements.count - own->first;
    }
    for (uint32_t at = own->first; at < own->first + own->count; at++)
        stack = pdb_recording_call(self->recording, stack, self->replacements.items[at]);
    return stack;
}

/* Samples whose stacks have become equal are added up. */
static void move_samples(pdb_column *column, pdb_stack_index (*moved)[2], pdb_pool *pool) {
    pdb_map positions = {.pool = pool};
    size_t count = 0, kept = 0;
    PDB_EACH (each, column->samples) {
        pdb_sample sample = *each;
        sample.stack = moved[sample.stack][AS_LEAF];
        size_t at = pdb_map_index(&positions, pdb_pair(sample.stack, sample.labels), count);
        if (at == count)
            column->samples.items[count++] = sample;
        else
            column->samples.items[at].value += sample.value;
    }
    for (size_t at = 0; at < count; at++)
        if (column->samples.items[at].value)
            column->samples.items[kept++] = column->samples.items[at];
    column->samples.count = kept;
    pdb_map_clear(&positions);
}

static void rewrite_stacks(rewriter *self) {
    pdb_recording *recording = self->recording;
    size_t frames = recording->frames.count, stacks = recording->stacks.count;
    self->frames = memcpy(PDB_NEW(self->pool, pdb_frame, frames), recording->frames.items, frames * sizeof(pdb_frame));
    self->stacks = memcpy(PDB_NEW(self->pool, pdb_stack, stacks), recording->stacks.items, stacks * sizeof(pdb_stack));
    self->expansions = pdb_alloc(self->pool, frames, sizeof *self->expansions);
    recording->frames.count = 0;
    recording->stacks.count = 1;
    pdb_map_clear(&recording->frame_positions);
    pdb_map_clear(&recording->stack_positions);
    recording->keeps_addresses = true;

    /* By stack and role: first whether it is needed, and then its new index. */
    pdb_stack_index(*moved)[2] = pdb_alloc(self->pool, stacks, sizeof *moved);
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (column, (*profile)->columns)
            PDB_EACH (sample, column->samples)
                moved[sample->stack][AS_LEAF] = true;
    for (size_t at = stacks; --at;)
        if (moved[at][AS_LEAF] || moved[at][AS_CALLER])
            moved[self->stacks[at].parent][role_above(&self->frames[self->stacks[at].frame])] = true;
    moved[0][AS_LEAF] = moved[0][AS_CALLER] = 0;
    for (size_t at = 1; at < stacks; at++) {
        pdb_stack old = self->stacks[at];
        for (role as = AS_LEAF; as <= AS_CALLER; as++)
            if (moved[at][as])
                moved[at][as] =
                    call_expanded(self, moved[old.parent][role_above(&self->frames[old.frame])], old.frame, as);
    }
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (column, (*profile)->columns)
            move_samples(column, moved, self->pool);
}

static pdb_module_outcomes outcomes_of(const rewriter *self) {
    pdb_pool *pool = self->recording->pool;
    pdb_module_outcomes outcomes = {0};
    PDB_EACH (module, self->modules)
        PDB_PUSH(pool, outcomes,
                 (pdb_module_outcome){.module = pdb_base_name(module->path),
                                      .build_id = module->build_id,
                                      .file = module->binary ? pdb_strdup(pool, module->binary->source) : "",
                                      .status = module->status});
    return outcomes;
}

static void warn_of_problem(pdb_recording *recording, const pdb_binary *binary) {
    if (binary && binary->problem && !binary->dwarf)
        pdb_recording_warn(recording, "symbols_damaged", "%s", binary->problem);
}

pdb_module_outcomes pdb_symbolize(pdb_recording *recording, const pdb_symbolizing *how) {
    bool has_inodes = false;
    PDB_EACH (file, recording->mapped_files)
        has_inodes |= file->inode != 0;
    if (!how->symbols && !(how->is_local && has_inodes))
        return (pdb_module_outcomes){0};
    rewriter self = {.pool = pdb_scratch(), .recording = recording, .how = how};
    self.module_of = PDB_NEW(self.pool, uint32_t, recording->frames.count + 1);
    find_modules(&self);
    find_calls(&self);
    if (how->symbols && self.modules.count)
        pdb_symbolizer_lock(self.pool, how->symbols);
    /* A reader may have kept addresses only for symbolising, and rewriting drops them. */
    bool changes = how->symbols && recording->keeps_addresses && recording->frames.count;
    PDB_EACH (module, self.modules) {
        if (!module->has_inlined_calls)
            pdb_match_module(self.pool, module, how, recording);
        if (module->binary && !module->binary->layout) {
            warn_of_problem(recording, module->binary);
            module->binary = NULL;
            module->status = PDB_MODULE_REFUSED;
        }
        module->status = module->binary ? PDB_MODULE_NOTHING_NEW : module->status;
        changes |= module->binary || module->found_id;
    }
    if (changes)
        rewrite_stacks(&self);
    PDB_EACH (module, self.modules)
        warn_of_problem(recording, module->binary);
    pdb_module_outcomes outcomes = outcomes_of(&self);
    pdb_pool_free(self.pool);
    return outcomes;
}
