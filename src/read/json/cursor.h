/* JSON for readers. A cursor walks a document of any size, and reads the parts that are wanted as small trees:
 *
 *     pdb_json *json = pdb_json_new(reading->scratch, reading->input);
 *     pdb_json_enter(json, PDB_JSON_ARRAY, "the file");
 *     while (pdb_json_element(json))
 *         use(pdb_json_get(pdb_json_read(json), "name"));
 *     pdb_json_finish(json);
 *
 * Documents may follow one another, as in JSON Lines: go on while pdb_json_peek is not PDB_JSON_NONE. Numbers keep
 * their text, so no digit is lost. Nothing recurses. Bad syntax fails with its byte, and the input's `line` follows
 * the cursor. */
#ifndef PDB_READ_JSON_CURSOR_H
#define PDB_READ_JSON_CURSOR_H

#include "base/number.h"
#include "read/reader.h"

#define PDB_JSON_MAX_DEPTH (1 << 20)
/* In the trees that one cursor holds at a time; a value takes 16 bytes and its text. */
#define PDB_JSON_MAX_VALUES (64 << 20)

typedef enum pdb_json_kind {
    PDB_JSON_NONE, /* a missing member or element, or the end of the input */
    PDB_JSON_NULL,
    PDB_JSON_BOOLEAN,
    PDB_JSON_NUMBER, /* also NaN and Infinity, which Python writes */
    PDB_JSON_STRING,
    PDB_JSON_ARRAY,
    PDB_JSON_OBJECT,
} pdb_json_kind;

/* Trees. No function returns NULL for a value: what is missing has the kind PDB_JSON_NONE, and can be asked further. */

typedef struct pdb_json_value {
    pdb_json_kind kind;
    uint32_t size;
    union {
        const char *text;
        const struct pdb_json_value *items; /* of an object: key, value, key, value */
        size_t outer;                       /* while a container is being read: the position of the one around it */
    };
} pdb_json_value;

extern const pdb_json_value pdb_json_missing;

/* Neither missing nor null. */
static inline bool pdb_json_given(const pdb_json_value *value) {
    return value->kind > PDB_JSON_NULL;
}
/* An array's elements or an object's members; 0 for anything else. */
static inline size_t pdb_json_count(const pdb_json_value *value) {
    return value->kind >= PDB_JSON_ARRAY ? value->size : 0;
}
/* An array's element, or the value of an object's member. */
static inline const pdb_json_value *pdb_json_at(const pdb_json_value *value, size_t index) {
    if (index >= pdb_json_count(value))
        return &pdb_json_missing;
    return &value->items[value->kind == PDB_JSON_OBJECT ? 2 * index + 1 : index];
}
/* A string unescaped, or a number or boolean as written; otherwise empty. It is followed by a NUL. */
static inline pdb_slice pdb_json_text(const pdb_json_value *value) {
    return pdb_json_given(value) && value->kind < PDB_JSON_ARRAY ? (pdb_slice){value->text, value->size}
                                                                 : (pdb_slice){"", 0};
}
/* The key of an object's member. */
static inline pdb_slice pdb_json_key(const pdb_json_value *value, size_t index) {
    return pdb_json_text(value->kind == PDB_JSON_OBJECT && index < value->size ? &value->items[2 * index]
                                                                               : &pdb_json_missing);
}
/* The last member with that key. */
const pdb_json_value *pdb_json_get(const pdb_json_value *object, const char *key);
static inline pdb_slice pdb_json_get_text(const pdb_json_value *object, const char *key) {
    return pdb_json_text(pdb_json_get(object, key));
}
/* The member's text, as one of the recording's strings. */
static inline pdb_string_index pdb_json_get_string(pdb_recording *recording, const pdb_json_value *object,
                                                   const char *key) {
    return pdb_recording_string(recording, pdb_json_get_text(object, key));
}
/* Whether the key is `word` but for letter case and underscores, as writers of protobuf's JSON differ in both. */
bool pdb_json_key_like(pdb_slice key, const char *word);
const pdb_json_value *pdb_json_get_like(const pdb_json_value *object, const char *word);
static inline pdb_slice pdb_json_get_text_like(const pdb_json_value *object, const char *word) {
    return pdb_json_text(pdb_json_get_like(object, word));
}
/* Visits an array's elements; anything else has none. */
#define PDB_JSON_EACH(item, array)                                                                            \
    for (const pdb_json_value *item##_of = (array), *(item) = item##_of->items;                               \
         item##_of->kind == PDB_JSON_ARRAY && item##_of->size && (item) < item##_of->items + item##_of->size; \
         (item)++)

/* These take a number or a string that holds one, and otherwise fail, naming `what`. */
int64_t pdb_json_int(const pdb_json_value *value, const char *what);
int64_t pdb_json_int_or(const pdb_json_value *value, const char *what, int64_t if_not_given);
/* Not negative, and 0 if it is not given. */
int64_t pdb_json_natural(const pdb_json_value *value, const char *what);
/* Times 10^shift. */
pdb_decimal pdb_json_decimal(const pdb_json_value *value, int shift, const char *what);
/* A time or duration that is written in units of 10^shift ns, to the nearest nanosecond. It is below 2^62, so the sum
 * or difference of two cannot overflow. */
int64_t pdb_json_nanoseconds(const pdb_json_value *value, int shift, const char *what);
int64_t pdb_json_nanoseconds_or(const pdb_json_value *value, int shift, const char *what, int64_t if_not_given);
/* Returns `value`, having checked that it is of that kind or not given. */
const pdb_json_value *pdb_json_optional(const pdb_json_value *value, pdb_json_kind kind, const char *what);
/* Returns `value`, having checked that it is of that kind. */
const pdb_json_value *pdb_json_required(const pdb_json_value *value, pdb_json_kind kind, const char *what);

/* Cursors. */

typedef struct pdb_json pdb_json;

/* The cursor reads ahead, so nothing else may read `input` afterwards. */
pdb_json *pdb_json_new(pdb_pool *pool, pdb_input *input);
/* A cursor on text that outlives it. */
pdb_json *pdb_json_over(pdb_pool *pool, pdb_slice text);

/* The kind of the next value. */
pdb_json_kind pdb_json_peek(pdb_json *json);
/* Steps into the next value, an array or object as `kind` says; null counts as an empty one. Then call pdb_json_element
 * or pdb_json_member until it returns false, and after each true, read, skip or enter one value. */
void pdb_json_enter(pdb_json *json, pdb_json_kind kind, const char *what);
bool pdb_json_element(pdb_json *json);
/* `key` is terminated, and lasts until the next member of any object is reached. A member whose value the caller leaves
 * unread is skipped. */
bool pdb_json_member(pdb_json *json, pdb_slice *key);
/* Like pdb_json_element, for an array whose writer may have stopped after any element or comma. */
bool pdb_json_element_or_end(pdb_json *json);

/* The next value, which lasts until the next pdb_json_read or pdb_json_parse. */
const pdb_json_value *pdb_json_read(pdb_json *json);
/* The next value, which lasts as long as the cursor's pool. Members at any depth whose keys are in `skipped_keys`, a
 * NULL-terminated list or NULL, are left out. */
const pdb_json_value *pdb_json_keep(pdb_json *json, const char *const *skipped_keys);
void pdb_json_skip(pdb_json *json);
/* For formats that may come wrapped in other objects: enters the next value, an object, and then gives its members
 * and those of any objects within it under the keys in `wrappers`. `depth` starts at 0. */
bool pdb_json_unwrapped_member(pdb_json *json, const char *const *wrappers, size_t *depth, pdb_slice *key);
/* Whether another document follows, taking the elements of an outermost array as documents. `in_array` starts false. */
bool pdb_json_next_document(pdb_json *json, bool *in_array);
/* Fails unless the input ends here. Later failures then name no line. */
void pdb_json_finish(pdb_json *json);

/* For lines that may be bad: points a cursor from pdb_json_over at `text`, and reads it as one value. If the syntax
 * is wrong it returns NULL and sets `cause`. Both last until the next call. */
const pdb_json_value *pdb_json_parse(pdb_json *json, pdb_slice text, const char **cause);

/* Detection. */

/* The paths that occur in the start of a file, up to its end or the first fault, for pdb_json_has. A path is like
 * `.nodes[].callFrame` or `[].ph`, with at most six steps; `.` and `[]` stand for an outer object or array. */
typedef struct pdb_json_outline {
    pdb_interner paths;
    int64_t documents; /* that were begun */
    bool whole;        /* the text is nothing but complete documents */
} pdb_json_outline;

const pdb_json_outline *pdb_json_outline_of(pdb_pool *pool, pdb_slice text);
/* Whether it has any of the space-separated paths, which may be NULL. `a&b` asks for both. */
bool pdb_json_has(const pdb_json_outline *outline, const char *paths);

#endif
