/* Scanning slices of text and bytes, for all readers. It adds to base/text.h. */
#ifndef PDB_READ_SCAN_H
#define PDB_READ_SCAN_H

#include "base/number.h"

static inline const char *pdb_end_of(pdb_slice text) {
    return text.data + text.size;
}

/* From `start`, which points into the text, to its end. */
static inline pdb_slice pdb_tail(pdb_slice text, const char *start) {
    return pdb_slice_between(start, pdb_end_of(text));
}

/* The first occurrence of `part`, or NULL. */
static inline const char *pdb_search(pdb_slice text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part));
}

/* Up to the first occurrence of `part`, or all of the text. */
static inline pdb_slice pdb_before(pdb_slice text, const char *part) {
    const char *found = pdb_search(text, part);
    return found ? pdb_slice_between(text.data, found) : text;
}

/* Takes the suffix off the text, if it ends with that. */
static inline bool pdb_take_suffix(pdb_slice *text, const char *suffix) {
    bool found = pdb_slice_ends(*text, suffix);
    text->size -= found ? strlen(suffix) : 0;
    return found;
}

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

static inline char *pdb_replace_byte(char *text, char old, char new) {
    for (char *at = text; (at = strchr(at, old));)
        *at = new;
    return text;
}

/* An unsigned integer of up to eight bytes. */
static inline uint64_t pdb_load_unsigned(const void *bytes, size_t width, bool big_endian) {
    uint64_t value = 0;
    for (size_t at = 0; at < width; at++)
        value = value << 8 | ((const unsigned char *)bytes)[big_endian ? at : width - 1 - at];
    return value;
}

#endif
