/* Bytes as UTF-8 text. A byte order mark names the encoding, else --encoding, else it is UTF-8. Nothing is guessed. */
#ifndef PDB_READ_ENCODING_H
#define PDB_READ_ENCODING_H

#include "read/input.h"
#include <iconv.h>

typedef struct pdb_decoder {
    const char *encoding; /* NULL lets all bytes through: the recording escapes those that are not UTF-8 */
    iconv_t converter;
    size_t mark_size;
    int64_t offset;        /* of the next byte */
    int64_t first_invalid; /* the offset of the first byte that does not fit the encoding, or -1 */
    bool has_nul;
} pdb_decoder;

/* `start` is the text's first four bytes, or more. `encoding` may be NULL; an unknown one fails with PROFDB_USAGE. */
pdb_decoder *pdb_decoder_new(pdb_pool *pool, pdb_slice start, const char *encoding);
/* Appends the text, and returns how many bytes it used. It stops at a byte that is invalid in a named encoding and,
 * unless these bytes are the `last`, before a character that is cut short. */
size_t pdb_decode(pdb_decoder *decoder, pdb_slice bytes, bool last, pdb_buffer *text);
static inline bool pdb_decoder_failed(const pdb_decoder *decoder) {
    return decoder->encoding && decoder->first_invalid >= 0;
}
/* Fails if the decoder has stopped at an invalid byte. */
void pdb_decoder_check(const pdb_decoder *decoder);
/* The decoder as a layer of input. */
pdb_input *pdb_input_text(pdb_input *input, pdb_decoder *decoder);

#endif
