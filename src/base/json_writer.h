/* Writes JSON into a buffer, with the commas and escapes that it needs:
 *
 *     pdb_json_writer json = {.out = &buffer};
 *     pdb_json_begin_object(&json, NULL);
 *     pdb_json_put_string(&json, "service", name);
 *     pdb_json_end_object(&json);
 *
 * `key` names a member of an object. It is NULL for an element of an array, and for the outermost value. The writer
 * never reads the buffer, so the caller may drain it between any two calls. */
#ifndef PDB_BASE_JSON_WRITER_H
#define PDB_BASE_JSON_WRITER_H

#include "base/buffer.h"

typedef struct pdb_json_writer {
    pdb_buffer *out;
    /* Escapes only what JSON requires, and not every unsafe character. Text that is stored or hashed needs this, to
     * match what existing warehouses hold. */
    bool minimal_escapes;
    bool sql_times;   /* asks pdb_json_put_cell for times as pdb_sql_time writes them */
    bool needs_comma; /* the writer's own state */
    bool has_special; /* it has written a character that needs an escape or is not ASCII */
} pdb_json_writer;

/* A writer with a new buffer of its own. */
pdb_json_writer pdb_json_writer_new(pdb_pool *pool);
void pdb_json_begin_object(pdb_json_writer *json, const char *key);
void pdb_json_end_object(pdb_json_writer *json);
void pdb_json_begin_array(pdb_json_writer *json, const char *key);
void pdb_json_end_array(pdb_json_writer *json);

/* NULL is written as null. An invalid byte becomes the four characters `\xNN`, as in pdb_put_valid. */
void pdb_json_put_string(pdb_json_writer *json, const char *key, const char *text);
void pdb_json_put_strings(pdb_json_writer *json, const char *key, const char *const *texts, size_t count);
void pdb_json_put_integer(pdb_json_writer *json, const char *key, int64_t value);
void pdb_json_put_boolean(pdb_json_writer *json, const char *key, bool value);
/* A value that is JSON already, such as a number's digits. */
void pdb_json_put_raw(pdb_json_writer *json, const char *key, const char *value);
/* Starts a new line for the next member or element, which must follow. */
void pdb_json_new_line(pdb_json_writer *json);

/* Whether the character could control a terminal or reorder the text around it. */
static inline bool pdb_is_unsafe_rune(int32_t rune) {
    bool control = rune < 0x20 || (rune >= 0x7F && rune < 0xA0);
    bool reorders = rune == 0x061C || rune == 0x200E || rune == 0x200F || (rune >= 0x2066 && rune <= 0x2069);
    return control || reorders || (rune >= 0x2028 && rune <= 0x202E);
}

#endif
