/* Small operations on text. None depends on the locale. */
#ifndef PDB_BASE_TEXT_H
#define PDB_BASE_TEXT_H

#include "base/pool.h"

/* A borrowed run of bytes, not necessarily terminated. Print one with "%.*s" and PDB_SHOW, which cuts it short. */
typedef struct pdb_slice {
    const char *data;
    size_t size;
} pdb_slice;
#define PDB_SHOW(slice) (int)((slice).size < 120 ? (slice).size : 120), (slice).data

static inline pdb_slice pdb_slice_of(const char *text) {
    return (pdb_slice){text ? text : "", text ? strlen(text) : 0};
}
static inline pdb_slice pdb_slice_between(const char *start, const char *end) {
    return (pdb_slice){start, (size_t)(end - start)};
}
static inline bool pdb_slice_starts(pdb_slice slice, const char *prefix) {
    return slice.size >= strlen(prefix) && memcmp(slice.data, prefix, strlen(prefix)) == 0;
}
static inline bool pdb_slice_ends(pdb_slice slice, const char *suffix) {
    return slice.size >= strlen(suffix) &&
           memcmp(slice.data + slice.size - strlen(suffix), suffix, strlen(suffix)) == 0;
}
static inline bool pdb_slice_is(pdb_slice slice, const char *text) {
    return slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}
static inline bool pdb_slice_equals(pdb_slice a, pdb_slice b) {
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}
static inline pdb_slice pdb_slice_after(pdb_slice slice, size_t size) {
    return (pdb_slice){slice.data + size, slice.size - size};
}
/* Takes the prefix off the slice, if it starts with that. */
static inline bool pdb_slice_take(pdb_slice *slice, const char *prefix) {
    bool found = pdb_slice_starts(*slice, prefix);
    if (found)
        *slice = pdb_slice_after(*slice, strlen(prefix));
    return found;
}
static inline const char *pdb_end_of(pdb_slice text) {
    return text.data + text.size;
}
/* From `start`, which points into the text, to its end. */
static inline pdb_slice pdb_tail(pdb_slice text, const char *start) {
    return pdb_slice_between(start, pdb_end_of(text));
}
/* The first occurrence of `part`, or NULL. */
static inline const char *pdb_slice_find(pdb_slice text, const char *part) {
    return memmem(text.data, text.size, part, strlen(part));
}
/* Up to the first occurrence of `part`, or all of the text. */
static inline pdb_slice pdb_before(pdb_slice text, const char *part) {
    const char *found = pdb_slice_find(text, part);
    return found ? pdb_slice_between(text.data, found) : text;
}
/* Takes the suffix off the text, if it ends with that. */
static inline bool pdb_take_suffix(pdb_slice *text, const char *suffix) {
    bool found = pdb_slice_ends(*text, suffix);
    text->size -= found ? strlen(suffix) : 0;
    return found;
}
static inline bool pdb_is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}
static inline bool pdb_is_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}
static inline bool pdb_same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}
static inline bool pdb_starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}
/* In place. */
static inline char *pdb_replace_byte(char *text, char old, char new) {
    for (char *at = text; (at = strchr(at, old));)
        *at = new;
    return text;
}
static inline const char *pdb_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

pdb_slice pdb_slice_trim(pdb_slice slice);
/* Takes the text up to the next `separator` off `rest`. False once the last part has been taken. */
bool pdb_slice_cut(pdb_slice *rest, char separator, pdb_slice *part);
/* The trimmed parts between separators; none for NULL or "". */
pdb_strings pdb_split(pdb_pool *pool, const char *text, char separator);
/* Whether `ending` is all of `name`, or follows one of the separators at its end: `json` of `encoding/json`. */
bool pdb_name_ends_in(const char *name, const char *ending, const char *separators);
/* A copy in which each of the bytes in `set` has become `replacement`. */
char *pdb_replace_bytes(pdb_pool *pool, const char *text, const char *set, char replacement);
/* What follows the last slash or backslash. */
const char *pdb_base_name(const char *path);
/* For a NULL-terminated list, which may be NULL. */
static inline bool pdb_has_items(const char *const *list) {
    return list && *list;
}
/* The position of `word` in a NULL-terminated list, or -1. */
int pdb_index_of(const char *word, const char *const *list);
/* The candidate that `word` is most likely a misspelling of, or NULL. */
const char *pdb_suggest(const char *word, const char *const *candidates);
/* Fails with "unknown WHAT 'word'", a suggestion and the choices. */
_Noreturn void pdb_fail_unknown(pdb_pool *pool, profdb_status status, const char *what, const char *word,
                                const char *const *choices);

/* The length of the UTF-8 character at `bytes`; 0 if it is invalid or NUL. */
size_t pdb_utf8_length(const char *bytes, size_t size);
/* How many leading bytes are valid UTF-8 without NUL. */
size_t pdb_utf8_prefix(const char *bytes, size_t size);
/* A copy made valid by pdb_put_valid. */
char *pdb_valid_copy(pdb_pool *pool, pdb_slice text);

#endif
