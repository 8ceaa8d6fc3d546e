/* Text in any usual encoding as a layer of UTF-8 input. */
#include "read/input.h"

typedef struct encoding {
    size_t width; /* bytes in a code unit */
    bool big_endian;
} encoding;

/* Windows-1252 differs from Latin-1 only from 0x80 to 0x9F. */
static const uint16_t windows_1252[32] = {0x20AC, 0x81,   0x201A, 0x192,  0x201E, 0x2026, 0x2020, 0x2021,
                                          0x2C6,  0x2030, 0x160,  0x2039, 0x152,  0x8D,   0x17D,  0x8F,
                                          0x90,   0x2018, 0x2019, 0x201C, 0x201D, 0x2022, 0x2013, 0x2014,
                                          0x2DC,  0x2122, 0x161,  0x203A, 0x153,  0x9D,   0x17E,  0x178};

enum { MAX_CHARACTER = 4, BYTE_ORDER_MARK = 0xFEFF };

static bool refill_narrow(pdb_input *input) {
    pdb_slice bytes = pdb_input_peek(input->below, MAX_CHARACTER);
    size_t at = 0;
    while (at < bytes.size) {
        size_t valid = pdb_utf8_prefix(bytes.data + at, bytes.size - at);
        pdb_put(&input->window, bytes.data + at, valid);
        at += valid;
        if (at == bytes.size || (bytes.size - at < MAX_CHARACTER && !input->below->ended))
            break;
        unsigned char byte = (unsigned char)bytes.data[at++];
        pdb_put_rune(&input->window, byte >= 0x80 && byte < 0xA0 ? windows_1252[byte - 0x80] : byte);
    }
    pdb_input_skip(input->below, at);
    return bytes.size > 0;
}

static uint32_t unit_at(const char *bytes, encoding form) {
    uint32_t unit = 0;
    for (size_t at = 0; at < form.width; at++)
        unit = unit << 8 | (unsigned char)bytes[form.big_endian ? at : form.width - 1 - at];
    return unit;
}

static bool refill_wide(pdb_input *input) {
    const encoding form = *(encoding *)input->state;
    pdb_slice bytes = pdb_input_peek(input->below, MAX_CHARACTER);
    size_t at = 0, needed = input->below->ended ? 1 : MAX_CHARACTER;
    while (bytes.size - at >= needed) {
        uint32_t rune = 0xFFFD;
        if (bytes.size - at >= form.width)
            rune = unit_at(bytes.data + at, form);
        at = bytes.size - at >= form.width ? at + form.width : bytes.size;
        if (form.width == 2 && rune >> 10 == 0x36 && bytes.size - at >= 2 &&
            unit_at(bytes.data + at, form) >> 10 == 0x37) {
            rune = 0x10000 + ((rune & 0x3FF) << 10 | (unit_at(bytes.data + at, form) & 0x3FF));
            at += 2;
        }
        pdb_put_rune(&input->window, rune > 0x10FFFF || rune >> 11 == 0x1B ? 0xFFFD : rune);
    }
    pdb_input_skip(input->below, at);
    return bytes.size > 0;
}

/* With no mark, wide text shows by its first characters being ASCII. */
static bool starts_as_ascii(pdb_slice head, encoding form) {
    size_t count = 0;
    for (; count < 8 && (count + 1) * form.width <= head.size; count++) {
        uint32_t unit = unit_at(head.data + count * form.width, form);
        if (unit > (count < 3 ? 0xFF : 0x10FFFF) || (unit < ' ' && !pdb_is_space((char)unit)))
            return false;
    }
    return count >= 3;
}

pdb_input *pdb_input_text(pdb_input *input) {
    static const encoding wide_forms[] = {{4, false}, {4, true}, {2, false}, {2, true}};
    pdb_slice head = pdb_input_peek(input, 32);
    for (size_t index = 0; index < PDB_COUNT(wide_forms); index++) {
        encoding form = wide_forms[index];
        bool marked = head.size >= form.width && unit_at(head.data, form) == BYTE_ORDER_MARK;
        if (marked || starts_as_ascii(head, form)) {
            pdb_input_skip(input, marked ? form.width : 0);
            return pdb_input_new(input->pool, refill_wide, (void *)&wide_forms[index], input, input->limit);
        }
    }
    pdb_input_skip(input, pdb_slice_starts(head, "\xEF\xBB\xBF") ? 3 : 0);
    return pdb_input_new(input->pool, refill_narrow, NULL, input, input->limit);
}
