#include "read/input.h"

#include <errno.h>
#include <unistd.h>
#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

/* Some builds of libxxhash have this twin of XXH3_128bits_update, which uses the processor's widest vectors. */
__attribute__((weak)) XXH_errorcode XXH3_128bits_update_dispatch(XXH3_state_t *state, const void *bytes, size_t size);

/* An input smaller than MIN_BOMB is harmless, however far it has expanded. */
enum { CHUNK = 256 << 10, MIN_BOMB = 32 << 20 };

static pdb_input *new_input(pdb_pool *pool, pdb_refill *refill, void *state, int64_t limit) {
    pdb_input *input = PDB_NEW(pool, pdb_input, 1);
    *input =
        (pdb_input){.pool = pool, .refill = refill, .state = state, .window = pdb_buffer_new(pool), .limit = limit};
    return input;
}

pdb_input *pdb_input_over(pdb_input *below, pdb_refill *refill, void *state) {
    pdb_input *input = new_input(below->pool, refill, state, below->limit);
    input->below = below;
    input->local = below->local;
    return input;
}

static void update_digest(pdb_input *input, size_t from) {
    (XXH3_128bits_update_dispatch ? XXH3_128bits_update_dispatch : XXH3_128bits_update)(
        input->digest, input->window.data + from, input->window.size - from);
}

static void check_limit(const pdb_input *input) {
    if (input->produced > input->limit)
        pdb_fail(PROFDB_LIMIT, "decompressed, it is larger than the limit of %lld bytes (--max-size)",
                 (long long)input->limit);
    if (!input->max_expansion || !input->below || input->produced <= MIN_BOMB)
        return;
    const pdb_input *file = input;
    while (file->below)
        file = file->below;
    if (input->produced / input->max_expansion > pdb_input_offset(file))
        pdb_fail(PROFDB_LIMIT, "it expands more than %d times over, as no real profile does; --max-size lets it in",
                 input->max_expansion);
}

void pdb_input_set_limit(pdb_input *input, int64_t limit) {
    for (; input; input = input->below) {
        input->limit = limit;
        check_limit(input);
    }
}

pdb_slice pdb_input_peek(pdb_input *input, size_t size) {
    pdb_buffer *window = &input->window;
    while (window->size - input->at < size && !input->ended) {
        if (input->at) {
            memmove(window->data, window->data + input->at, window->size - input->at);
            pdb_buffer_set_size(window, window->size - input->at);
            input->at = 0;
        }
        size_t before = window->size;
        input->ended = !input->refill(input);
        input->produced += (int64_t)(window->size - before);
        check_limit(input);
        if (input->digest)
            update_digest(input, before);
    }
    return (pdb_slice){window->data + input->at, window->size - input->at};
}

pdb_slice pdb_input_rest(pdb_input *input) {
    pdb_slice rest = pdb_input_peek(input, SIZE_MAX);
    pdb_input_skip(input, rest.size);
    return rest;
}

/* A carriage return ends lines only in a file that has no line feed. */
static char find_line_end(pdb_input *input) {
    pdb_slice head = pdb_input_peek(input, CHUNK);
    return !memchr(head.data, '\n', head.size) && memchr(head.data, '\r', head.size) ? '\r' : '\n';
}

bool pdb_input_line(pdb_input *input, pdb_slice *line) {
    if (!input->line_end)
        input->line_end = find_line_end(input);
    pdb_slice rest = {input->window.data + input->at, input->window.size - input->at};
    const char *end;
    size_t searched = 0;
    while (!(end = memchr(rest.data + searched, input->line_end, rest.size - searched))) {
        if (rest.size > PDB_MAX_LINE) {
            input->line++;
            pdb_fail(PROFDB_LIMIT, "it is longer than the limit of %d MiB", PDB_MAX_LINE >> 20);
        }
        searched = rest.size;
        rest = pdb_input_peek(input, searched + 1);
        if (rest.size == searched)
            break;
    }
    if (!rest.size)
        return false;
    *line = end ? pdb_slice_between(rest.data, end) : rest;
    pdb_input_skip(input, line->size + (end != NULL));
    while (line->size && line->data[line->size - 1] == '\r')
        line->size--;
    input->line++;
    return true;
}

typedef struct open_file {
    int descriptor;
    int64_t size;
} open_file;

static bool refill_from_descriptor(pdb_input *input) {
    const open_file *file = input->state;
    int64_t left = file->size < 0 ? INT64_MAX : file->size - input->produced;
    size_t wanted = left < CHUNK ? (size_t)left : CHUNK;
    char *room = pdb_buffer_reserve(&input->window, wanted);
    ssize_t size;
    while ((size = file->size < 0 ? read(file->descriptor, room, wanted)
                                  : pread(file->descriptor, room, wanted, input->produced)) < 0)
        if (errno != EINTR)
            pdb_fail_errno("cannot read it");
    pdb_buffer_set_size(&input->window, input->window.size + (size_t)size);
    return size > 0 && size < left;
}

pdb_input *pdb_input_from_descriptor(pdb_pool *pool, int descriptor, int64_t size) {
    open_file *file = PDB_NEW(pool, open_file, 1);
    *file = (open_file){.descriptor = descriptor, .size = size};
    return new_input(pool, refill_from_descriptor, file, INT64_MAX);
}

static bool refill_from_memory(pdb_input *input) {
    pdb_slice *rest = input->state;
    size_t size = rest->size < CHUNK ? rest->size : CHUNK;
    if (!size)
        return false;
    pdb_put(&input->window, rest->data, size);
    *rest = pdb_slice_after(*rest, size);
    return rest->size > 0;
}

pdb_input *pdb_input_from_memory(pdb_pool *pool, pdb_slice bytes, int64_t limit) {
    pdb_slice *state = PDB_NEW(pool, pdb_slice, 1);
    *state = bytes;
    return new_input(pool, refill_from_memory, state, limit);
}

void pdb_input_start_digest(pdb_input *input) {
    const size_t alignment = _Alignof(XXH3_state_t);
    char *room = pdb_alloc(input->pool, sizeof(XXH3_state_t) + alignment, 1);
    input->digest = room + (alignment - (uintptr_t)room % alignment);
    XXH3_128bits_reset(input->digest);
    update_digest(input, 0);
}

pdb_digest pdb_input_digest(pdb_input *input) {
    for (size_t size; (size = pdb_input_peek(input, 1).size);)
        pdb_input_skip(input, size);
    XXH128_hash_t hash = XXH3_128bits_digest(input->digest);
    return (pdb_digest){hash.low64, hash.high64};
}
