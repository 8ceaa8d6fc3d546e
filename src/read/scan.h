/* Scanning slices of text and bytes, for all readers. It adds to base/text.h. */
#ifndef PDB_READ_SCAN_H
#define PDB_READ_SCAN_H

#include "base/number.h"

/* Takes the leading digits, if any, off the text. */
static inline pdb_slice pdb_take_digits(pdb_slice *text) {
    pdb_slice digits = {text->data, 0};
    while (digits.size < text->size && pdb_is_digit(text->data[digits.size]))
        digits.size++;
    *text = pdb_slice_after(*text, digits.size);
    return digits;
}

/* Takes the first word off trimmed text, and trims the rest. */
static inline pdb_slice pdb_take_word(pdb_slice *text) {
    pdb_slice word = {text->data, 0};
    while (word.size < text->size && !pdb_is_space(text->data[word.size]))
        word.size++;
    *text = pdb_slice_trim(pdb_slice_after(*text, word.size));
    return word;
}

/* Takes the last word off `line`, if white space comes before it. */
static inline bool pdb_cut_last_word(pdb_slice *line, pdb_slice *word) {
    size_t end = line->size, start;
    while (end && pdb_is_space(line->data[end - 1]))
        end--;
    for (start = end; start && !pdb_is_space(line->data[start - 1]);)
        start--;
    *word = (pdb_slice){line->data + start, end - start};
    if (start)
        line->size = start;
    return start > 0;
}

/* The line without what joining files leaves at its start: a byte order mark, or the Ctrl-Z that ends old files. */
static inline pdb_slice pdb_without_bom(pdb_slice line) {
    return pdb_slice_after(line, pdb_slice_starts(line, "\xEF\xBB\xBF") ? 3 : pdb_slice_starts(line, "\x1A"));
}

/* `prefixes` is NULL-terminated. */
static inline bool pdb_starts_with_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !pdb_starts(text, *prefixes))
        prefixes++;
    return *prefixes;
}

/* Hexadecimal that must start with 0x. */
static inline bool pdb_parse_0x(pdb_slice text, uint64_t *number) {
    return pdb_slice_starts(text, "0x") && pdb_parse_hex(text, number);
}

/* An unsigned integer of up to eight bytes. */
static inline uint64_t pdb_load_unsigned(const void *bytes, size_t width, bool big_endian) {
    uint64_t value = 0;
    for (size_t at = 0; at < width; at++)
        value = value << 8 | ((const unsigned char *)bytes)[big_endian ? at : width - 1 - at];
    return value;
}

#endif
