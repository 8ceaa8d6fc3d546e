/* A stream of bytes with look-ahead. Inputs stack: a file, its decompression, its decoding as text.
 * A slice stays valid until the next call on its input, and is followed by at least one readable byte. */
#ifndef PDB_READ_INPUT_H
#define PDB_READ_INPUT_H

#include "base/buffer.h"
#include "base/map.h"
#include "read/scan.h"
#include <iconv.h>

typedef struct pdb_input pdb_input;
/* Appends more to the input's window; false at the end. */
typedef bool pdb_refill(pdb_input *input);

/* A file or stream that the user has named on this machine. Only such input may lead to other files or programs. */
typedef struct pdb_local_file {
    const char *path;    /* NULL for a stream */
    int64_t modified_ns; /* of a stream: when it was opened */
} pdb_local_file;

struct pdb_input {
    pdb_pool *pool;
    pdb_refill *refill;
    void *state;
    pdb_input *below;
    pdb_buffer window;
    size_t at; /* the unread part of the window starts here */
    bool ended;
    int64_t produced, limit; /* bytes; the limit is checked as they are produced */
    int64_t line;            /* the number of the line last returned by pdb_input_line */
    char line_end;
    void *digest;      /* its state, or NULL */
    int max_expansion; /* a limit on its size over that of the file; 0 is none */

    const pdb_local_file *local; /* NULL for bytes that were pushed or given in memory */
};

/* A layer over `below`, with its pool and its limit. */
pdb_input *pdb_input_over(pdb_input *below, pdb_refill *refill, void *state);
/* A regular file's first `size` bytes or, if that is negative, all that the descriptor gives. */
pdb_input *pdb_input_from_descriptor(pdb_pool *pool, int descriptor, int64_t size);
pdb_input *pdb_input_from_memory(pdb_pool *pool, pdb_slice bytes, int64_t limit);
bool pdb_is_compressed(pdb_slice start);
/* Undoes gzip, zstd and LZ4, also nested and in several members. Returns `input` itself if it is none of those. */
pdb_input *pdb_input_decompressed(pdb_input *input);

/* Call this before anything has been consumed. */
void pdb_input_start_digest(pdb_input *input);
/* Reads to the end, and returns the digest of all the input's bytes. */
pdb_digest pdb_input_digest(pdb_input *input);

/* Sets the limit of the input and those below it, and fails if it has been passed already. */
void pdb_input_set_limit(pdb_input *input, int64_t limit);

/* All that is buffered: at least `size` bytes, unless the input ends first. Consumes nothing. */
pdb_slice pdb_input_peek(pdb_input *input, size_t size);
static inline void pdb_input_skip(pdb_input *input, size_t size) {
    input->at += size;
}
/* The offset of the next unread byte. */
static inline int64_t pdb_input_offset(const pdb_input *input) {
    return input->produced - (int64_t)(input->window.size - input->at);
}
/* Consumes all the rest, which is followed by a NUL. */
pdb_slice pdb_input_rest(pdb_input *input);

#define PDB_MAX_LINE (64 << 20)
/* The next line without its LF, CRLF or CR; false at the end. */
bool pdb_input_line(pdb_input *input, pdb_slice *line);

/* encoding.c */

typedef struct pdb_decoder {
    const char *encoding; /* NULL lets all bytes through: the recording escapes those that are not UTF-8 */
    iconv_t converter;
    size_t bom_size;
    int64_t offset;        /* of the next byte */
    int64_t first_invalid; /* the offset of the first byte that does not fit the encoding, or -1 */
    bool has_nul;
} pdb_decoder;

/* `start` is the text's first four bytes, or more. `encoding` may be NULL; an unknown one fails with PROFDB_USAGE. */
pdb_decoder *pdb_decoder_new(pdb_pool *pool, pdb_slice start, const char *encoding);
/* Appends the text, and returns how many bytes it used. It stops at a byte that is invalid in a named encoding and,
 * unless these bytes are the `last`, before a character that is cut short. */
size_t pdb_decode(pdb_decoder *decoder, pdb_slice bytes, bool last, pdb_buffer *text);
/* Fails if the decoder has stopped at an invalid byte. */
void pdb_decoder_check(const pdb_decoder *decoder);
/* The decoder as a layer of input. */
pdb_input *pdb_input_text(pdb_input *input, pdb_decoder *decoder);

#endif
