#include "base/text.h"

#include "base/buffer.h"
#include <sys/param.h>
#include <utf8proc.h>

pdb_slice pdb_slice_trim(pdb_slice slice) {
    while (slice.size && pdb_is_space(slice.data[0]))
        slice.data++, slice.size--;
    while (slice.size && pdb_is_space(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

bool pdb_slice_cut(pdb_slice *rest, char separator, pdb_slice *part) {
    if (!rest->data)
        return false;
    const char *end = memchr(rest->data, separator, rest->size);
    *part = end ? pdb_slice_between(rest->data, end) : *rest;
    *rest = end ? pdb_slice_between(end + 1, rest->data + rest->size) : (pdb_slice){0};
    return true;
}

pdb_strings pdb_split(pdb_pool *pool, const char *text, char separator) {
    pdb_strings parts = {0};
    if (!text || !*text)
        return parts;
    for (pdb_slice rest = pdb_slice_of(text), part; pdb_slice_cut(&rest, separator, &part);) {
        part = pdb_slice_trim(part);
        PDB_PUSH(pool, parts, pdb_strndup(pool, part.data, part.size));
    }
    return parts;
}

bool pdb_name_ends_in(const char *name, const char *ending, const char *separators) {
    size_t start = strlen(name) - strlen(ending);
    return pdb_slice_ends(pdb_slice_of(name), ending) && (!start || strchr(separators, name[start - 1]));
}

char *pdb_replace_bytes(pdb_pool *pool, const char *text, const char *set, char replacement) {
    char *copy = pdb_strdup(pool, text);
    for (char *at = copy; (at = strpbrk(at, set)); at++)
        *at = replacement;
    return copy;
}

const char *pdb_base_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/' || *path == '\\')
            name = path + 1;
    return name;
}

int pdb_index_of(const char *word, const char *const *list) {
    for (int index = 0; list && list[index]; index++)
        if (pdb_same(word, list[index]))
            return index;
    return -1;
}

enum { MAX_SUGGESTED_LENGTH = 96 };

static int lower(char byte) {
    return byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte;
}

/* The Damerau-Levenshtein distance (optimal string alignment), ignoring case. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size) {
    size_t rows[3][MAX_SUGGESTED_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_size; j++) {
            if (!i || !j) {
                row[j] = i + j;
                continue;
            }
            size_t inserted = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(inserted, above[j - 1] + (lower(a[i - 1]) != lower(b[j - 1])));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

const char *pdb_suggest(const char *word, const char *const *candidates) {
    size_t size = strlen(word), best_distance = size < 6 ? 2 : 3;
    const char *best = NULL, *containing = NULL;
    for (; size <= MAX_SUGGESTED_LENGTH && *candidates; candidates++) {
        size_t other = strlen(*candidates);
        size_t distance = other > MAX_SUGGESTED_LENGTH ? SIZE_MAX : edit_distance(word, size, *candidates, other);
        if (distance < best_distance && distance < size)
            best = *candidates, best_distance = distance;
        if (!containing && size >= 3 && strstr(*candidates, word))
            containing = *candidates;
    }
    return best ? best : containing;
}

void pdb_fail_unknown(pdb_pool *pool, profdb_status status, const char *what, const char *word,
                      const char *const *choices) {
    pdb_buffer message = pdb_buffer_new(pool);
    const char *likely = pdb_suggest(word, choices);
    pdb_putf(&message, "unknown %s '%.200s'", PDB_REWORD(what), word);
    if (likely)
        pdb_putf(&message, " (did you mean '%s'?)", likely);
    pdb_puts(&message, *choices ? "; choose from: " : "; there are none");
    pdb_put_choices(&message, choices, 40);
    pdb_fail(status, "%s", message.data);
}

size_t pdb_utf8_length(const char *bytes, size_t size) {
    if (!size || (unsigned char)bytes[0] < 0x80)
        return size && bytes[0];
    int32_t rune;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)bytes, (utf8proc_ssize_t)size, &rune);
    return length > 0 ? (size_t)length : 0;
}

/* How many leading bytes are ASCII without NUL, counted in whole blocks. Compilers vectorise the inner loop. */
static size_t ascii_blocks(const char *bytes, size_t size) {
    enum { BLOCK = 256 };
    size_t at = 0;
    for (; size - at >= BLOCK; at += BLOCK) {
        unsigned char marks = 0;
        for (size_t index = 0; index < BLOCK; index++)
            marks |= (unsigned char)(bytes[at + index] | (bytes[at + index] - 1));
        if (marks & 0x80)
            break;
    }
    return at;
}

size_t pdb_utf8_prefix(const char *bytes, size_t size) {
    const uint64_t ones = 0x0101010101010101, highs = 0x8080808080808080;
    size_t at = ascii_blocks(bytes, size);
    while (at < size) {
        uint64_t word = highs;
        if (size - at >= sizeof word)
            memcpy(&word, bytes + at, sizeof word);
        size_t length = ((word | (word - ones)) & highs) ? pdb_utf8_length(bytes + at, size - at) : sizeof word;
        if (!length)
            break;
        at += length;
    }
    return at;
}

char *pdb_valid_copy(pdb_pool *pool, pdb_slice text) {
    if (pdb_utf8_prefix(text.data, text.size) == text.size)
        return pdb_strndup(pool, text.data, text.size);
    pdb_buffer valid = pdb_buffer_new(pool);
    pdb_put_valid(&valid, text.data, text.size);
    return valid.data;
}
