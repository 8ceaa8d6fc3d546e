/* Hashing a file's stacks, frames and functions by their content, and sending those that the cluster may lack. */
#include "store/cluster/shipper.h"

/* The caches are cleared at these sizes. That only costs time, since the cluster accepts a row twice. */
enum { MAX_CALLS = 3000000, MAX_SENT = 6000000 };

/* A frame or a stack has been queued under `scope`. */
typedef struct known_frame {
    uint64_t ids[2]; /* by pdb_level: its function's, and its own */
    uint32_t id, line, scope;
} known_frame;

typedef struct call {
    uint64_t ids[2];
    uint32_t parent, frame; /* positions */
    uint32_t depth, scope;
} call;

struct pdb_dictionary {
    pdb_pool *pool;
    pdb_shipper *shipper;
    pdb_buffer stack_rows, frame_rows;
    pdb_node **blocks;
    uint32_t block_count;
    PDB_ARRAY(known_frame) frames;
    PDB_ARRAY(call) calls; /* the first is the empty stack */
    pdb_map frame_positions, call_positions, mark_positions, scopes;
    pdb_hashes marks;
    PDB_ARRAY(pdb_node) unknown; /* each with its own id in place of its parent's */

    /* Of the current profile. */
    const char *service;
    uint16_t month;
    uint64_t scope_key;
    uint32_t scope;
    int64_t spelling_id;
    pdb_map spelling;
};

pdb_dictionary *pdb_dictionary_new(pdb_pool *pool, pdb_shipper *shipper) {
    pdb_dictionary *self = PDB_NEW(pool, pdb_dictionary, 1);
    *self = (pdb_dictionary){.pool = pool,
                             .shipper = shipper,
                             .stack_rows = pdb_buffer_new(pool),
                             .frame_rows = pdb_buffer_new(pool),
                             .block_count = pdb_block_count(shipper->db, PDB_STACKS)};
    self->blocks = PDB_NEW(pool, pdb_node *, self->block_count);
    self->frame_positions.pool = self->call_positions.pool = self->mark_positions.pool = pool;
    self->scopes.pool = self->spelling.pool = pool;
    PDB_PUSH(pool, self->calls, (call){0});
    return self;
}

void pdb_dictionary_begin(pdb_dictionary *self, const pdb_profile_record *record) {
    if (self->calls.count > MAX_CALLS) {
        self->calls.count = 1;
        pdb_map_clear(&self->call_positions);
    }
    if (self->shipper->sent.used > MAX_SENT)
        pdb_map_clear(&self->shipper->sent);
    self->service = record->row.service->name;
    self->month = pdb_month_of(record->row.last_time_ns);
    self->scope_key = pdb_hash_pair(pdb_hash_text(self->service), self->month);
    self->scope = pdb_map_add(&self->scopes, self->scope_key, (uint32_t)self->scopes.used + 1);
    if (self->spelling_id != record->spelling_id) {
        pdb_map_clear(&self->spelling);
        pdb_load_spelling(self->shipper->db, record->spelling_id, &self->spelling);
        self->spelling_id = record->spelling_id;
    }
}

static uint64_t function_hash(const pdb_raw_function *raw) {
    uint64_t hash = pdb_hash_pair(pdb_hash_text(raw->symbol), pdb_hash_text(raw->file));
    return pdb_hash_pair(pdb_hash_pair(hash, (uint64_t)raw->start_line), (uint64_t)raw->column * 2 + raw->unqualified);
}

static void put_frame_details(pdb_buffer *row, const pdb_stored_frame *frame) {
    pdb_put_int(row, frame->start_line);
    pdb_put_text(row, frame->raw_name);
    pdb_put_int(row, frame->line);
    pdb_put_text(row, frame->system_name);
    pdb_put_text(row, frame->module);
    pdb_put_text(row, frame->build_id);
    pdb_put_number(row, frame->address, 8);
    pdb_put_number(row, frame->flags, 4);
}

/* True only the first time that it is called for this id in the current scope. */
static bool is_unsent(pdb_dictionary *self, uint64_t kind, uint64_t id) {
    pdb_map *sent = &self->shipper->sent;
    size_t before = sent->used;
    pdb_map_add(sent, self->scope_key + kind + id, 1);
    return sent->used > before;
}

/* Sets the frame's hashes, and queues its row. Every frame that is hashed is in a stack that goes to the cluster. */
static void load_frame(pdb_dictionary *self, known_frame *known) {
    profdb *db = self->shipper->db;
    pdb_pool *pool = pdb_scratch();
    pdb_stored_frame frame = pdb_load_frame(pool, db, known->id);
    pdb_buffer details = pdb_buffer_new(pool), *row = &self->frame_rows;
    put_frame_details(&details, &frame);
    known->ids[PDB_PATHS] = function_hash(&frame.raw);
    known->ids[PDB_STACKS] = pdb_hash_pair(known->ids[PDB_PATHS], pdb_hash(details.data, details.size));
    known->line = (uint32_t)frame.line;
    known->scope = self->scope;
    if (is_unsent(self, PDB_ROOT, known->ids[PDB_STACKS])) {
        pdb_put_text(row, self->service);
        pdb_put_number(row, self->month, 2);
        pdb_put_number(row, known->ids[PDB_STACKS], 8);
        pdb_put_int(row, pdb_run(pdb_sql(db, "SELECT stem FROM function WHERE id = ?", "i", frame.function_id)));
        pdb_put_number(row, known->ids[PDB_PATHS], 8);
        pdb_put_text(row, frame.raw.symbol);
        pdb_put_text(row, frame.raw.file);
        pdb_put_int(row, frame.raw.start_line);
        pdb_put_int(row, frame.raw.column);
        pdb_put_number(row, frame.raw.unqualified, 1);
        pdb_put(row, details.data, details.size);
    }
    pdb_pool_free(pool);
}

static uint32_t frame_position(pdb_dictionary *self, uint32_t id) {
    uint32_t own = pdb_map_get(&self->spelling, id);
    id = own ? own : id;
    uint32_t at = pdb_map_index(&self->frame_positions, id, self->frames.count);
    while (at >= self->frames.count) {
        known_frame frame = {.id = id};
        load_frame(self, &frame);
        PDB_PUSH(self->pool, self->frames, frame);
    }
    return at;
}

static pdb_node stored_node(pdb_dictionary *self, uint32_t id) {
    uint32_t number = id >> PDB_BLOCK_BITS;
    if (number < self->block_count && !self->blocks[number]) {
        self->blocks[number] = PDB_NEW(self->pool, pdb_node, PDB_BLOCK_SIZE);
        pdb_load_block(self->shipper->db, PDB_STACKS, number, self->blocks[number]);
    }
    if (number >= self->block_count || !self->blocks[number][id % PDB_BLOCK_SIZE].symbol)
        pdb_fail_damaged("stack %u is missing", id);
    return self->blocks[number][id % PDB_BLOCK_SIZE];
}

static uint32_t call_position(pdb_dictionary *self, uint32_t id) {
    uint32_t at = 0, spelling = (uint32_t)self->spelling_id;
    while (id && !(at = pdb_map_get(&self->call_positions, pdb_pair(spelling, id)))) {
        pdb_node node = stored_node(self, id);
        PDB_PUSH(self->pool, self->unknown, (pdb_node){.parent = id, .symbol = node.symbol});
        id = node.parent;
    }
    while (self->unknown.count) {
        pdb_node node = self->unknown.items[--self->unknown.count];
        call next = {
            .parent = at, .frame = frame_position(self, node.symbol), .depth = self->calls.items[at].depth + 1};
        for (int level = PDB_PATHS; level <= PDB_STACKS; level++)
            next.ids[level] =
                pdb_hash_pair(self->calls.items[at].ids[level], self->frames.items[next.frame].ids[level]);
        PDB_PUSH(self->pool, self->calls, next);
        at = pdb_map_add(&self->call_positions, pdb_pair(spelling, node.parent), (uint32_t)self->calls.count - 1);
    }
    return at;
}

/* Queues the two rows that end in the call, and returns the position of their base. */
static uint32_t queue_segments(pdb_dictionary *self, uint32_t at) {
    const call *calls = self->calls.items, *own = &calls[at];
    uint32_t count = own->depth & -own->depth, base = at;
    for (uint32_t left = count; left--; base = calls[base].parent)
        if (self->frames.items[calls[base].frame].scope != self->scope)
            load_frame(self, &self->frames.items[calls[base].frame]);
    for (int level = PDB_PATHS; level <= PDB_STACKS; level++) {
        if (!is_unsent(self, (uint64_t)level, own->ids[level]))
            continue;
        pdb_buffer *row = &self->stack_rows;
        pdb_put_text(row, self->service);
        pdb_put_number(row, self->month, 2);
        pdb_put_number(row, (uint64_t)level, 1);
        pdb_put_number(row, own->ids[level], 8);
        pdb_put_number(row, calls[base].ids[level], 8);
        pdb_put_length(row, count);
        char *symbols = pdb_buffer_reserve(row, count * sizeof(uint64_t));
        for (uint32_t left = count, next = at; left--; next = calls[next].parent)
            memcpy(symbols + left * sizeof(uint64_t),
                   &(uint64_t){htole64(self->frames.items[calls[next].frame].ids[level])}, sizeof(uint64_t));
        pdb_buffer_set_size(row, row->size + count * sizeof(uint64_t));
    }
    return base;
}

pdb_hashed_stack pdb_hash_stack(pdb_dictionary *self, uint32_t stack) {
    uint32_t leaf = call_position(self, stack);
    for (uint32_t at = leaf; at && self->calls.items[at].scope != self->scope; at = queue_segments(self, at))
        self->calls.items[at].scope = self->scope;
    const call *own = &self->calls.items[leaf];
    return (pdb_hashed_stack){{own->ids[PDB_PATHS], own->ids[PDB_STACKS]},
                              leaf ? self->frames.items[own->frame].line : 0};
}

static uint64_t mark_hash(pdb_dictionary *self, uint32_t mark) {
    uint32_t at = pdb_map_index(&self->mark_positions, mark, self->marks.count);
    while (at >= self->marks.count) {
        pdb_raw_function raw = pdb_load_mark(self->pool, self->shipper->db, mark);
        PDB_PUSH(self->pool, self->marks, mark % 2 ? function_hash(&raw) : pdb_hash_text(raw.file));
    }
    return self->marks.items[at];
}

void pdb_pack_sightings(pdb_dictionary *self, int64_t profile_id, pdb_buffer *text) {
    sqlite3_stmt *row = pdb_sql(self->shipper->db, "SELECT time_ns, version, marks FROM sighting WHERE profile_id = ?",
                                "i", profile_id);
    while (pdb_step(row)) {
        pdb_pool *pool = pdb_scratch();
        pdb_entries marks = pdb_unpack_sighting(pool, pdb_column_bytes(row, 2));
        pdb_put_int(text, pdb_column_int(row, 0));
        pdb_put_int(text, pdb_column_int(row, 1));
        pdb_put_length(text, marks.count);
        PDB_EACH (mark, marks)
            pdb_put_number(text, mark_hash(self, mark->node), 8);
        pdb_pool_free(pool);
    }
}

size_t pdb_dictionary_size(const pdb_dictionary *self) {
    return self->stack_rows.size + self->frame_rows.size;
}

void pdb_dictionary_send(pdb_dictionary *self) {
    pdb_send_rows(self->shipper->cluster, "frames", &self->frame_rows);
    pdb_send_rows(self->shipper->cluster, "stacks", &self->stack_rows);
}
