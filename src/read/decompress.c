/* gzip, zstd and LZ4 as layers of input. */
#include "read/input.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <lz4frame.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { CHUNK = 256 << 10, MAX_LAYERS = 4, MAX_AT_ONCE = 32 << 20 };

static _Noreturn void fail_stream(const pdb_input *input, const char *format, const char *cause) {
    pdb_fail(PROFDB_BAD_INPUT, "byte %lld: the %s data is %s%s", (long long)pdb_input_offset(input->below), format,
             cause ? "damaged: " : "cut short", cause ? cause : "");
}

static bool is_gzip(pdb_slice head) {
    return pdb_slice_starts(head, "\x1f\x8b");
}

static void free_whole_inflater(void *inflater) {
    libdeflate_free_decompressor(inflater);
}

/* libdeflate is twice as fast as zlib, but needs the whole member and its size. zlib takes all other cases. */
static bool inflate_at_once(pdb_input *input) {
    pdb_slice all = pdb_input_peek(input->below, MAX_AT_ONCE / 8);
    if (!input->below->ended || all.size < 18)
        return false;
    size_t size = pdb_load_unsigned(pdb_end_of(all) - 4, 4, false), used;
    if (size > MAX_AT_ONCE)
        return false;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        pdb_fail_memory();
    pdb_defer(input->pool, free_whole_inflater, inflater);
    char *room = pdb_buffer_reserve(&input->window, size);
    bool done =
        !libdeflate_gzip_decompress_ex(inflater, all.data, all.size, room, size, &used, NULL) && used == all.size;
    pdb_buffer_set_size(&input->window, done ? size : 0);
    pdb_input_skip(input->below, done ? used : 0);
    return done;
}

static void end_inflater(void *stream) {
    inflateEnd(stream);
}

/* Tapes and block devices pad a file with zeros; anything else after the last member would be lost data. */
static bool another_member_follows(pdb_input *input) {
    pdb_slice next;
    while ((next = pdb_input_peek(input->below, 2)).size && !next.data[0])
        pdb_input_skip(input->below, 1);
    if (next.size && !is_gzip(next))
        fail_stream(input, "gzip", "other bytes follow its end");
    return next.size > 0;
}

static bool refill_gzip(pdb_input *input) {
    if (!input->state) {
        if (inflate_at_once(input))
            return false;
        input->state = PDB_NEW(input->pool, z_stream, 1);
        if (inflateInit2((z_stream *)input->state, MAX_WBITS + 16) != Z_OK)
            pdb_fail_memory();
        pdb_defer(input->pool, end_inflater, input->state);
    }
    z_stream *stream = input->state;
    pdb_slice packed = pdb_input_peek(input->below, 1);
    uInt offered = packed.size < CHUNK ? (uInt)packed.size : CHUNK;
    stream->next_in = (const Bytef *)packed.data;
    stream->avail_in = offered;
    stream->next_out = (Bytef *)pdb_buffer_reserve(&input->window, CHUNK);
    stream->avail_out = CHUNK;
    int outcome = inflate(stream, Z_NO_FLUSH);
    pdb_input_skip(input->below, offered - stream->avail_in);
    pdb_buffer_set_size(&input->window, input->window.size + CHUNK - stream->avail_out);
    if (outcome == Z_MEM_ERROR)
        pdb_fail_memory();
    if (outcome != Z_OK && outcome != Z_STREAM_END)
        fail_stream(input, "gzip", outcome == Z_BUF_ERROR ? NULL : stream->msg ? stream->msg : "unreadable");
    return outcome == Z_OK || (another_member_follows(input) && inflateReset(stream) == Z_OK);
}

/* zstd and LZ4 both report 0 at the end of a frame, after which another may follow. */
static bool after_step(pdb_input *input, const char *format, size_t used, size_t made, size_t wanted) {
    pdb_input_skip(input->below, used);
    pdb_buffer_set_size(&input->window, input->window.size + made);
    if (wanted && !used && !made)
        fail_stream(input, format, NULL);
    return wanted || pdb_input_peek(input->below, 1).size;
}

static void free_zstd(void *context) {
    ZSTD_freeDCtx(context);
}

static bool refill_zstd(pdb_input *input) {
    if (!input->state) {
        if (!(input->state = ZSTD_createDCtx()))
            pdb_fail_memory();
        pdb_defer(input->pool, free_zstd, input->state);
    }
    pdb_slice packed = pdb_input_peek(input->below, 1);
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    ZSTD_outBuffer out = {pdb_buffer_reserve(&input->window, CHUNK), CHUNK, 0};
    size_t outcome = ZSTD_decompressStream(input->state, &out, &in);
    if (ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation)
        pdb_fail_memory();
    if (ZSTD_isError(outcome))
        fail_stream(input, "zstd", ZSTD_getErrorName(outcome));
    return after_step(input, "zstd", in.pos, out.pos, outcome);
}

static void free_lz4(void *context) {
    LZ4F_freeDecompressionContext(context);
}

static bool refill_lz4(pdb_input *input) {
    if (!input->state) {
        LZ4F_dctx *context;
        if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION)))
            pdb_fail_memory();
        pdb_defer(input->pool, free_lz4, input->state = context);
    }
    pdb_slice packed = pdb_input_peek(input->below, 1);
    size_t used = packed.size, made = CHUNK;
    char *room = pdb_buffer_reserve(&input->window, CHUNK);
    size_t outcome = LZ4F_decompress(input->state, room, &made, packed.data, &used, NULL);
    if (LZ4F_isError(outcome) && pdb_same(LZ4F_getErrorName(outcome), "ERROR_allocation_failed"))
        pdb_fail_memory();
    if (LZ4F_isError(outcome))
        fail_stream(input, "LZ4", LZ4F_getErrorName(outcome));
    return after_step(input, "LZ4", used, made, outcome);
}

/* The second magic number is that of a skippable frame, with which pzstd starts its files. */
static bool is_zstd(pdb_slice head) {
    return pdb_slice_starts(head, "\x28\xb5\x2f\xfd") ||
           (head.size >= 4 && (head.data[0] & 0xF0) == 0x50 && memcmp(head.data + 1, "\x2a\x4d\x18", 3) == 0);
}

bool pdb_is_compressed(pdb_slice start) {
    return is_gzip(start) || is_zstd(start) || pdb_slice_starts(start, "\x04\x22\x4d\x18");
}

pdb_input *pdb_input_decompressed(pdb_input *input) {
    pdb_slice head;
    for (int layers = 0; pdb_is_compressed(head = pdb_input_peek(input, 4)); layers++) {
        if (layers == MAX_LAYERS)
            pdb_fail(PROFDB_LIMIT, "it is compressed more than %d times over", MAX_LAYERS);
        input = pdb_input_over(input, is_gzip(head) ? refill_gzip : is_zstd(head) ? refill_zstd : refill_lz4, NULL);
    }
    return input;
}
