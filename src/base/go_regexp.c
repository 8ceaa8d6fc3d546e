/* Translating the few forms that Go's regexp accepts and PCRE2 refuses. */
#include "base/buffer.h"
#include "base/regex.h"

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

/* Copies the text up to and with `last`, or all of it. */
static const char *copy_through(pdb_buffer *out, const char *at, const char *last) {
    const char *end = strstr(at, last);
    size_t size = end ? (size_t)(end - at) + strlen(last) : strlen(at);
    pdb_put(out, at, size);
    return at + size;
}

static const char *copy_escape(pdb_buffer *out, const char *at) {
    if (at[1] == 'v') { /* one character, where PCRE2 has a class */
        pdb_puts(out, "\\x0B");
        return at + 2;
    }
    if (is_one_of(at[1], "pPx") && at[2] == '{')
        return copy_through(out, at, "}");
    size_t size = strnlen(at, at[1] == 'x' ? 4 : is_one_of(at[1], "pP") ? 3 : 2);
    while (size < 4 && is_one_of(at[size - 1], "01234567") && is_one_of(at[1], "01234567") &&
           is_one_of(at[size], "01234567"))
        size++;
    pdb_put(out, at, size);
    return at + size;
}

/* Escapes all punctuation, so that PCRE2 takes none of it for a range or a POSIX class. */
static const char *copy_class_character(pdb_buffer *out, const char *at) {
    if (*at == '\\')
        return copy_escape(out, at);
    size_t size = pdb_utf8_length(at, strnlen(at, 4));
    if (is_one_of(*at, "-[]^:.="))
        pdb_putc(out, '\\');
    pdb_put(out, at, size ? size : 1);
    return at + (size ? size : 1);
}

/* In Go, a hyphen makes a range only after a single character, so that in `[\w-.]` it is itself. */
static const char *copy_class(pdb_buffer *out, const char *at) {
    size_t opening = at[1] == '^' ? 2 : 1;
    pdb_put(out, at, opening);
    at += opening;
    for (const char *first = at; *at && (*at != ']' || at == first);) {
        if (pdb_starts(at, "[:") && strstr(at + 2, ":]")) {
            at = copy_through(out, at, ":]");
        } else if (*at == '\\' && is_one_of(at[1], "dDsSwWpP")) {
            at = copy_escape(out, at);
        } else if (*(at = copy_class_character(out, at)) == '-' && at[1] && at[1] != ']') {
            pdb_putc(out, '-');
            at = copy_class_character(out, at + 1);
        }
    }
    return copy_through(out, at, "]");
}

/* Go's names may start with a digit, be of any length, and repeat. */
static size_t group_name_size(const char *at) {
    static const char word[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t opening = pdb_starts(at, "(?P<") ? 4 : pdb_starts(at, "(?<") ? 3 : 0, size = strspn(at + opening, word);
    return opening && size && at[opening + size] == '>' ? opening + size + 1 : 0;
}

const char *pdb_from_go_regexp(pdb_pool *pool, const char *pattern) {
    pdb_buffer out = pdb_buffer_new(pool);
    for (const char *at = pattern; *at;) {
        size_t anchor = is_one_of(*at, "^$") ? 1 : *at == '\\' && is_one_of(at[1], "bBAz") ? 2 : 0;
        if (anchor) { /* Go can repeat one, as in `^*` */
            pdb_putf(&out, "(?:%.*s)", (int)anchor, at);
            at += anchor;
        } else if (pdb_starts(at, "\\Q")) {
            at = copy_through(&out, at, "\\E");
        } else if (*at == '\\') {
            at = copy_escape(&out, at);
        } else if (*at == '[') {
            at = copy_class(&out, at);
        } else if (group_name_size(at)) {
            pdb_putc(&out, '(');
            at += group_name_size(at);
        } else {
            pdb_putc(&out, *at++);
        }
    }
    return out.data;
}
