#include "base/json_writer.h"

#include "base/number.h"
#include <utf8proc.h>

pdb_json_writer pdb_json_writer_new(pdb_pool *pool) {
    pdb_buffer *out = PDB_NEW(pool, pdb_buffer, 1);
    *out = pdb_buffer_new(pool);
    return (pdb_json_writer){.out = out};
}

static bool is_plain(char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Writes the character at `text`, which is not plain ASCII, and returns its length. */
static size_t put_special(pdb_json_writer *json, const char *text) {
    json->has_special = true;
    int32_t rune;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, -1, &rune);
    if (length <= 0)
        pdb_putf(json->out, "\\\\x%02x", (unsigned char)*text);
    else if (rune == '"' || rune == '\\')
        pdb_putf(json->out, "\\%c", *text);
    else if (json->minimal_escapes ? rune < ' ' : pdb_is_unsafe_rune(rune))
        pdb_putf(json->out, "\\u%04x", (unsigned)rune);
    else
        pdb_put(json->out, text, (size_t)length);
    return length > 0 ? (size_t)length : 1;
}

static void put_quoted(pdb_json_writer *json, const char *text) {
    pdb_putc(json->out, '"');
    while (*text) {
        size_t plain = 0;
        while (is_plain(text[plain]))
            plain++;
        pdb_put(json->out, text, plain);
        text += plain;
        if (*text)
            text += put_special(json, text);
    }
    pdb_putc(json->out, '"');
}

static void begin_value(pdb_json_writer *json, const char *key) {
    if (json->needs_comma)
        pdb_putc(json->out, ',');
    json->needs_comma = true;
    if (key) {
        put_quoted(json, key);
        pdb_putc(json->out, ':');
    }
}

void pdb_json_put_raw(pdb_json_writer *json, const char *key, const char *value) {
    begin_value(json, key);
    pdb_puts(json->out, value);
}

static void open_with(pdb_json_writer *json, const char *key, char mark) {
    begin_value(json, key);
    pdb_putc(json->out, mark);
    json->needs_comma = false;
}

static void close_with(pdb_json_writer *json, char mark) {
    pdb_putc(json->out, mark);
    json->needs_comma = true;
}

void pdb_json_begin_object(pdb_json_writer *json, const char *key) {
    open_with(json, key, '{');
}

void pdb_json_end_object(pdb_json_writer *json) {
    close_with(json, '}');
}

void pdb_json_begin_array(pdb_json_writer *json, const char *key) {
    open_with(json, key, '[');
}

void pdb_json_end_array(pdb_json_writer *json) {
    close_with(json, ']');
}

void pdb_json_new_line(pdb_json_writer *json) {
    open_with(json, NULL, '\n');
}

void pdb_json_put_string(pdb_json_writer *json, const char *key, const char *text) {
    begin_value(json, key);
    if (text)
        put_quoted(json, text);
    else
        pdb_puts(json->out, "null");
}

void pdb_json_put_strings(pdb_json_writer *json, const char *key, const char *const *texts, size_t count) {
    pdb_json_begin_array(json, key);
    for (size_t at = 0; at < count; at++)
        pdb_json_put_string(json, NULL, texts[at]);
    pdb_json_end_array(json);
}

void pdb_json_put_integer(pdb_json_writer *json, const char *key, int64_t value) {
    char digits[PDB_NUMBER_SIZE];
    pdb_json_put_raw(json, key, pdb_format_decimal(value, 0, digits));
}

void pdb_json_put_boolean(pdb_json_writer *json, const char *key, bool value) {
    pdb_json_put_raw(json, key, value ? "true" : "false");
}
