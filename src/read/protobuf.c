#include "read/protobuf.h"

#include "read/json/cursor.h"
#include <stdalign.h>
#include <stdlib.h>

/* Real messages grow about 15 times as they are unpacked. */
enum { MAX_GROWTH = 64, SPARE_BYTES = 1 << 20, CHUNK_BYTES = 16 << 10 };

typedef struct chunk {
    struct chunk *older;
    alignas(8) char bytes[];
} chunk;

/* protobuf-c cannot take from a pool, since a pool's failure would jump across it. */
typedef struct arena {
    chunk *latest;
    size_t used, size; /* of the latest chunk */
    int64_t taken, limit;
    profdb_status failure;
} arena;

static void *arena_alloc(void *context, size_t size) {
    arena *self = context;
    size = (size + 7) & ~(size_t)7;
    if (!self->latest || size > self->size - self->used) {
        size_t room = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        bool fits = room <= (uint64_t)(self->limit - self->taken);
        chunk *fresh = fits ? malloc(sizeof *fresh + room) : NULL;
        if (!fresh) {
            self->failure = fits ? PROFDB_NO_MEMORY : PROFDB_LIMIT;
            return NULL;
        }
        fresh->older = self->latest;
        self->latest = fresh;
        self->taken += (int64_t)room;
        self->size = room;
        self->used = 0;
    }
    self->used += size;
    return self->latest->bytes + self->used - size;
}

static void arena_free(void *context, void *block) {
    (void)context, (void)block;
}

static void free_chunks(void *context) {
    for (chunk *each = ((arena *)context)->latest, *older; each; each = older) {
        older = each->older;
        free(each);
    }
}

void *pdb_protobuf_unpack(pdb_pool *pool, const ProtobufCMessageDescriptor *type, pdb_slice bytes, int64_t *budget) {
    arena *memory = PDB_NEW(pool, arena, 1);
    int64_t usual = (int64_t)bytes.size * MAX_GROWTH + SPARE_BYTES;
    memory->limit = usual < *budget ? usual : *budget;
    pdb_defer(pool, free_chunks, memory);
    ProtobufCAllocator allocator = {arena_alloc, arena_free, memory};
    void *message = protobuf_c_message_unpack(type, &allocator, bytes.size, (const uint8_t *)bytes.data);
    if (memory->failure == PROFDB_NO_MEMORY)
        pdb_fail_memory();
    if (memory->failure)
        pdb_fail(PROFDB_LIMIT, "unpacked, the message is larger than the limit of %lld bytes",
                 (long long)memory->limit);
    if (!message)
        pdb_fail(PROFDB_BAD_INPUT, "the %s message is damaged or cut short", type->short_name);
    *budget -= memory->taken;
    return message;
}

void *pdb_protobuf_read(pdb_pool *pool, const ProtobufCMessageDescriptor *type, pdb_slice body, bool is_json,
                        int64_t max_bytes, int64_t *budget) {
    pdb_pool *scratch = pdb_scratch();
    pdb_input *input = pdb_input_decompressed(pdb_input_from_memory(scratch, body, max_bytes));
    pdb_json *json = is_json ? pdb_json_new(scratch, input) : NULL;
    pdb_slice bytes = json ? pdb_protobuf_from_json(scratch, type, json) : pdb_input_rest(input);
    if (json)
        pdb_json_finish(json);
    void *message = pdb_protobuf_unpack(pool, type, bytes, budget);
    pdb_pool_free(scratch);
    return message;
}
