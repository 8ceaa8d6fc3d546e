#include "render/escape.h"

#include "base/json_writer.h"
#include "base/number.h"
#include <utf8proc.h>

typedef struct character {
    int32_t rune; /* -1 for an invalid byte */
    size_t size;
} character;

static inline character character_at(const char *text) {
    character found = {(unsigned char)*text, 1};
    if (found.rune >= 0x80) {
        utf8proc_ssize_t size = utf8proc_iterate((const uint8_t *)text, -1, &found.rune);
        found = size > 0 ? (character){found.rune, (size_t)size} : (character){-1, 1};
    }
    return found;
}

static size_t safe_prefix(const char *text) {
    size_t size = 0;
    for (character next; !pdb_is_unsafe_rune((next = character_at(text + size)).rune);)
        size += next.size;
    return size;
}

void pdb_put_safe(pdb_buffer *buffer, const char *text) {
    for (;;) {
        size_t size = safe_prefix(text);
        pdb_put(buffer, text, size);
        text += size;
        if (!*text)
            return;
        character unsafe = character_at(text);
        if (*text == '\n' || *text == '\t' || *text == '\r')
            pdb_putf(buffer, "\\%c", *text == '\n' ? 'n' : *text == '\t' ? 't' : 'r');
        else if (unsafe.size == 1)
            pdb_putf(buffer, "\\x%02x", (unsigned char)*text);
        else
            pdb_putf(buffer, "\\u%04x", (unsigned)unsafe.rune);
        text += unsafe.size;
    }
}

const char *pdb_safe_text(pdb_pool *pool, const char *text) {
    if (!text[safe_prefix(text)])
        return text;
    pdb_buffer safe = pdb_buffer_new(pool);
    pdb_put_safe(&safe, text);
    return safe.data;
}

static size_t width_of(character shown) {
    bool box_drawing = shown.rune >= 0x2500 && shown.rune < 0x25A0;
    return shown.rune < 0x80 || box_drawing ? 1 : (size_t)utf8proc_charwidth(shown.rune);
}

size_t pdb_text_width(const char *safe) {
    size_t width = 0;
    for (character next; *safe; safe += next.size)
        width += width_of(next = character_at(safe));
    return width;
}

/* Moves `text` past as many characters as fit in `room`, and returns their width. */
static size_t take_fitting(const char **text, size_t room) {
    size_t width = 0;
    for (character next; **text && width + width_of(next = character_at(*text)) <= room; *text += next.size)
        width += width_of(next);
    return width;
}

size_t pdb_put_shortened(pdb_buffer *buffer, const char *safe, size_t width) {
    size_t full = pdb_text_width(safe);
    if (full <= width || !width) {
        pdb_puts(buffer, width ? safe : "");
        return width ? full : 0;
    }
    const char *slash = memchr(safe, '/', strcspn(safe, " ([<{")), *tail = safe;
    size_t head_width = take_fitting(&tail, slash ? 0 : (width - 1) / 2);
    pdb_put(buffer, safe, (size_t)(tail - safe));
    size_t tail_width = full - head_width, room = width - 1 - head_width;
    for (character next; tail_width > room; tail += next.size)
        tail_width -= width_of(next = character_at(tail));
    take_fitting(&tail, 0); /* combining marks go with the letter that was cut */
    const char *folder = slash ? strchr(tail, '/') : NULL;
    if (folder && pdb_text_width(folder) * 2 >= tail_width)
        tail_width = pdb_text_width(tail = folder);
    pdb_puts(buffer, "…");
    pdb_puts(buffer, tail);
    return head_width + 1 + tail_width;
}

void pdb_put_repeated(pdb_buffer *buffer, const char *text, size_t count) {
    size_t size = strlen(text);
    char *end = pdb_buffer_reserve(buffer, size * count);
    for (size_t index = 0; index < count; index++)
        end = mempcpy(end, text, size);
    pdb_buffer_set_size(buffer, (size_t)(end - buffer->data));
}

static bool is_formula(const char *text) {
    double number;
    char first = text[strspn(text, " \n")];
    return first && strchr("=+-@\t\r", first) && !pdb_parse_double(pdb_slice_of(text), &number);
}

const char *pdb_without_tabs(pdb_pool *pool, const char *text) {
    enum { TAB_WIDTH = 4 };
    pdb_buffer spaced = pdb_buffer_new(pool);
    for (; *text; text++) {
        if (*text == '\t')
            pdb_put_repeated(&spaced, " ", TAB_WIDTH - spaced.size % TAB_WIDTH);
        else
            pdb_putc(&spaced, *text);
    }
    return spaced.data;
}

void pdb_put_csv(pdb_buffer *buffer, const char *text) {
    /* Some spreadsheets separate cells by semicolons or tabs. An empty text is quoted, to differ from null. */
    bool quoted = !*text || strpbrk(text, ",;\t\"\r\n");
    pdb_puts(buffer, quoted ? "\"" : "");
    pdb_puts(buffer, is_formula(text) ? "'" : "");
    for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
        pdb_put(buffer, text, (size_t)(quote + 1 - text));
        pdb_putc(buffer, '"');
    }
    pdb_puts(buffer, text);
    pdb_puts(buffer, quoted ? "\"" : "");
}

void pdb_put_markdown(pdb_buffer *buffer, const char *text) {
    pdb_pool *scratch = pdb_pool_new(buffer->pool);
    for (text = pdb_safe_text(scratch, text); *text; text++) {
        if (strchr("\\`*_[]<>|&~#@$!", *text))
            pdb_putc(buffer, '\\');
        pdb_putc(buffer, *text);
    }
    pdb_pool_free(scratch);
}

void pdb_put_markdown_code(pdb_buffer *buffer, const char *text, bool in_table) {
    if (!*text)
        return;
    size_t fence = 1;
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        if (strspn(run, "`") >= fence)
            fence = strspn(run, "`") + 1;
    pdb_pool *scratch = pdb_pool_new(buffer->pool);
    pdb_put_repeated(buffer, "`", fence);
    pdb_puts(buffer, fence > 1 ? " " : "");
    bool escaped = false;
    for (text = pdb_safe_text(scratch, text); *text; text++) {
        /* A bar ends the cell, even within code, unless an odd number of backslashes comes before it. */
        if (in_table && *text == '|')
            pdb_puts(buffer, escaped ? "\\\\" : "\\");
        escaped = *text == '\\' && !escaped;
        pdb_putc(buffer, *text);
    }
    pdb_puts(buffer, fence > 1 ? " " : "");
    pdb_put_repeated(buffer, "`", fence);
    pdb_pool_free(scratch);
}
