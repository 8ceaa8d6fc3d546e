/* Bytes as UTF-8 text. A byte order mark names the encoding, else --encoding, else it is UTF-8. Nothing is guessed. */
#include "read/input.h"

#include <errno.h>

enum { MAX_CHARACTER = 8 }; /* bytes, in any encoding and with a shift sequence */

static void close_converter(void *converter) {
    iconv_close(converter);
}

pdb_decoder *pdb_decoder_new(pdb_pool *pool, pdb_slice start, const char *encoding) {
    /* UTF-32LE's byte order mark starts with UTF-16LE's, so the last match wins. */
    static const struct {
        pdb_slice bytes;
        const char *encoding;
    } boms[] = {{{"\xEF\xBB\xBF", 3}, NULL},
                {{"\xFF\xFE", 2}, "UTF-16LE"},
                {{"\xFE\xFF", 2}, "UTF-16BE"},
                {{"\xFF\xFE\0\0", 4}, "UTF-32LE"},
                {{"\0\0\xFE\xFF", 4}, "UTF-32BE"}};
    pdb_decoder *decoder = PDB_NEW(pool, pdb_decoder, 1);
    *decoder = (pdb_decoder){.encoding = encoding, .first_invalid = -1};
    for (size_t at = 0; at < PDB_COUNT(boms); at++)
        if (start.size >= boms[at].bytes.size && memcmp(start.data, boms[at].bytes.data, boms[at].bytes.size) == 0)
            decoder->encoding = boms[at].encoding, decoder->bom_size = boms[at].bytes.size;
    if (!decoder->encoding)
        return decoder;
    /* To iconv, an empty name is the locale's encoding, and a slash starts options such as //IGNORE. */
    errno = EINVAL;
    if (!*decoder->encoding || strchr(decoder->encoding, '/') ||
        (intptr_t)(decoder->converter = iconv_open("UTF-8", decoder->encoding)) == -1) {
        if (errno != EINVAL)
            pdb_fail_errno("cannot convert from %.80s", decoder->encoding);
        pdb_fail(PROFDB_USAGE, "unknown --encoding '%.80s'; `iconv -l` lists the names", decoder->encoding);
    }
    pdb_defer(pool, close_converter, decoder->converter);
    return decoder;
}

static size_t copy_utf8(pdb_decoder *decoder, pdb_slice bytes, bool last, pdb_buffer *text) {
    size_t at = 0;
    for (; (at += pdb_utf8_prefix(bytes.data + at, bytes.size - at)) < bytes.size; at++) {
        if (!last && bytes.size - at < MAX_CHARACTER)
            break;
        decoder->has_nul |= !bytes.data[at];
        if (bytes.data[at] && decoder->first_invalid < 0)
            decoder->first_invalid = decoder->offset + (int64_t)at;
    }
    pdb_put(text, bytes.data, at);
    return at;
}

static size_t convert(pdb_decoder *decoder, pdb_slice bytes, bool last, pdb_buffer *text) {
    char *next = (char *)bytes.data;
    size_t left = bytes.size;
    for (bool done = false; !done;) {
        /* A call with no input gives up a letter that iconv has held back in case an accent follows. */
        bool flush = last && !left;
        size_t room = 2 * (left + MAX_CHARACTER);
        char *end = pdb_buffer_reserve(text, room);
        int cause = iconv(decoder->converter, flush ? NULL : &next, &left, &end, &room) == (size_t)-1 ? errno : 0;
        pdb_buffer_set_size(text, (size_t)(end - text->data));
        if (cause == EILSEQ || (cause == EINVAL && last))
            decoder->first_invalid = decoder->offset + (next - bytes.data);
        done = cause ? cause != E2BIG : flush || !last;
    }
    return bytes.size - left;
}

size_t pdb_decode(pdb_decoder *decoder, pdb_slice bytes, bool last, pdb_buffer *text) {
    size_t mark = !decoder->offset && bytes.size >= decoder->bom_size ? decoder->bom_size : 0;
    decoder->offset += (int64_t)mark;
    bytes = pdb_slice_after(bytes, mark);
    size_t used = (decoder->encoding ? convert : copy_utf8)(decoder, bytes, last, text);
    decoder->offset += (int64_t)used;
    return mark + used;
}

void pdb_decoder_check(const pdb_decoder *decoder) {
    if (decoder->encoding && decoder->first_invalid >= 0)
        pdb_fail(PROFDB_BAD_INPUT, "byte %lld: it is not valid %.80s, which %s", (long long)decoder->first_invalid,
                 decoder->encoding, decoder->bom_size ? "its byte order mark names" : PDB_REWORD("--encoding names"));
}

static bool refill_text(pdb_input *input) {
    pdb_slice bytes = pdb_input_peek(input->below, MAX_CHARACTER);
    pdb_input_skip(input->below, pdb_decode(input->state, bytes, input->below->ended, &input->window));
    pdb_decoder_check(input->state);
    return !input->below->ended;
}

pdb_input *pdb_input_text(pdb_input *input, pdb_decoder *decoder) {
    return pdb_input_over(input, refill_text, decoder);
}
