#include "target.h"

#include "model/identity.h"
#include "model/names.h"
#include "read/reader.h"
#include "store/packed.h"
#include <stdlib.h>

#define MEMORY_LIMIT (INT64_C(512) << 20)

static void require(bool condition) {
    if (!condition)
        abort();
}

static void read_profile(pdb_pool *pool, const char *target, pdb_slice bytes) {
    profdb_ingest_options options = {.input_format = pdb_same(target, "detect") ? NULL : target,
                                     .slice_ns = bytes.size % 8 == 7 ? 1000000000 : 0,
                                     .max_bytes = 4 << 20};
    if (pdb_same(target, "events")) {
        options.frames = "comm,tracepoint";
        options.values = "bytes:bytes";
        options.label_fields = "path";
        options.time_field = bytes.size % 2 ? "time" : NULL;
    }
    pdb_check_reading_options(pool, &options);
    pdb_digest content;
    const pdb_recording *recording =
        pdb_read(pool, pdb_input_from_memory(pool, bytes, INT64_MAX), "input", &options, &content);
    require(recording->default_metric < recording->metrics.count);
    pdb_identity_rules *rules = pdb_identity_rules_new(pool);
    PDB_EACH (frame, recording->frames) {
        pdb_raw_function raw = {.symbol = pdb_interner_text(&recording->strings, frame->name),
                                .file = pdb_interner_text(&recording->strings, frame->file),
                                .unqualified = frame->flags & PDB_FRAME_UNQUALIFIED};
        raw = pdb_locate(pool, rules, raw, pdb_interner_text(&recording->strings, frame->module));
        pdb_stable_path(pool, rules, raw.file);
        pdb_slice name = pdb_slice_of(pdb_stable_symbol(pool, rules, &raw).name);
        require(name.size && pdb_utf8_prefix(name.data, name.size) == name.size);
        pdb_split_name(pool, name.data);
    }
    for (size_t at = 1; at < recording->stacks.count; at++)
        require(recording->stacks.items[at].parent < at && recording->stacks.items[at].frame < recording->frames.count);
    PDB_EACH (profile, recording->profiles)
        PDB_EACH (column, (*profile)->columns)
            PDB_EACH (sample, column->samples)
                require(sample->stack < recording->stacks.count && sample->labels < recording->label_sets.keys.count);
}

typedef struct collector {
    pdb_pool *pool;
    pdb_entries entries;
} collector;

static void collect(void *context, const pdb_entry *entries, size_t count) {
    collector *into = context;
    for (size_t at = 0; at < count; at++)
        PDB_PUSH(into->pool, into->entries, entries[at]);
}

/* The first byte picks the form. The checksum is put right, or no mutation would get past it. */
static void read_summary(pdb_pool *pool, pdb_slice bytes) {
    if (!bytes.size)
        return;
    unsigned form = (unsigned char)bytes.data[0] % 3;
    char *sealed = memcpy(pdb_alloc(pool, bytes.size + 3, 1), bytes.data + 1, bytes.size - 1);
    uint64_t checksum = pdb_hash(sealed, bytes.size - 1);
    for (size_t at = 0; at < 4; at++)
        sealed[bytes.size - 1 + at] = (char)(checksum >> 8 * at);
    pdb_slice packed = {sealed, bytes.size + 3};
    if (form == 2) {
        pdb_node *nodes = PDB_NEW(pool, pdb_node, PDB_BLOCK_SIZE);
        for (size_t at = pdb_block_unpack(packed, 1, nodes); at-- > 0;)
            require(nodes[at].parent < PDB_BLOCK_SIZE + at);
        return;
    }
    collector first = {pool}, second = {pool};
    pdb_entries_unpack(packed, form, 1, collect, &first);
    pdb_entries_combine(pool, &first.entries);
    pdb_buffer again = pdb_buffer_new(pool);
    pdb_entries_pack(&again, &first.entries, form);
    pdb_entries_unpack((pdb_slice){again.data, again.size}, form, 1, collect, &second);
    require(first.entries.count == second.entries.count);
    for (size_t at = 0; at < first.entries.count; at++) {
        pdb_entry a = first.entries.items[at], b = second.entries.items[at];
        require(a.node == b.node && a.line == b.line && a.value == b.value);
    }
}

int fuzz_target_run(const char *target, pdb_slice bytes, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_trap_limit(0, MEMORY_LIMIT);
    if (pdb_same(target, "summary"))
        read_summary(trap.pool, bytes);
    else
        read_profile(trap.pool, target, bytes);
    return pdb_trap_leave(&trap);
}
