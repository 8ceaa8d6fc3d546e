/* A cell: one value in a result. It is null, a number, a time, text, or a list or object of other cells. */
#ifndef PDB_MODEL_CELL_H
#define PDB_MODEL_CELL_H

#include "base/json_writer.h"
#include "base/number.h"
#include "profdb/result.h"

typedef struct __attribute__((packed, aligned(2))) pdb_cell {
    union __attribute__((packed)) {
        pdb_int128 units; /* INTEGER, DECIMAL, BOOLEAN, TIME */
        double real;
        const char *text;
        struct pdb_compound *compound; /* JSON */
    };
    uint8_t type; /* profdb_type */
    uint8_t decimals;
} pdb_cell;

typedef struct pdb_field {
    const char *name; /* NULL in a list */
    pdb_cell value;
    profdb_role role;
} pdb_field;

typedef PDB_ARRAY(pdb_field) pdb_fields;

/* A list or an object. */
typedef struct pdb_compound {
    pdb_pool *pool;
    bool is_object;
    bool is_plain; /* `json` has no special character, and so suits any writer whose times are not SQL's */
    pdb_fields fields;
    const char *json; /* its text for the public API and CSV, once it is in a result */
} pdb_compound;

#define PDB_NULL ((pdb_cell){.type = PROFDB_NULL})
static inline pdb_cell pdb_integer(int64_t value) {
    return (pdb_cell){.units = value, .type = PROFDB_INTEGER};
}
static inline pdb_cell pdb_boolean(bool value) {
    return (pdb_cell){.units = value, .type = PROFDB_BOOLEAN};
}
static inline pdb_cell pdb_time(int64_t time_ns) {
    return (pdb_cell){.units = time_ns, .type = PROFDB_TIME};
}
/* Text is copied when the cell goes into a result. NULL gives PDB_NULL. */
static inline pdb_cell pdb_text(const char *text) {
    return text ? (pdb_cell){.text = text, .type = PROFDB_TEXT} : PDB_NULL;
}
/* For a line or file that may be unknown: 0 and "" give PDB_NULL. */
static inline pdb_cell pdb_integer_if_any(int64_t value) {
    return value ? pdb_integer(value) : PDB_NULL;
}
static inline pdb_cell pdb_text_if_any(const char *text) {
    return pdb_text(text && *text ? text : NULL);
}
/* NaN and infinities give PDB_NULL. */
pdb_cell pdb_real(double value);
pdb_cell pdb_exact(pdb_int128 units, int decimals);
/* part / whole, or PDB_NULL if `whole` is 0. */
pdb_cell pdb_share(pdb_int128 part, pdb_int128 whole);

/* A list or an object borrows its names and texts, and is copied with them when it goes into a result. */
pdb_cell pdb_list(pdb_pool *pool);
pdb_cell pdb_text_list(pdb_pool *pool, const char *const *texts, size_t count);
void pdb_list_add(pdb_cell list, pdb_cell value);
pdb_cell pdb_object(pdb_pool *pool);
void pdb_object_add(pdb_cell object, const char *name, pdb_cell value);
/* PDB_NULL if it has none of that name. */
static inline pdb_cell pdb_object_field(pdb_cell object, const char *name) {
    PDB_EACH (field, object.compound->fields)
        if (strcmp(field->name, name) == 0)
            return field->value;
    return PDB_NULL;
}

/* A cell's text, the JSON of a list or object that is in a result, or else NULL. */
static inline const char *pdb_text_of(pdb_cell cell) {
    return cell.type == PROFDB_TEXT ? cell.text : cell.type == PROFDB_JSON ? cell.compound->json : NULL;
}
/* A number, boolean or time as JSON has it, without quotes; "" for any other cell. */
const char *pdb_cell_digits(pdb_cell cell, char digits[PDB_NUMBER_SIZE]);
/* A cell's number, or NaN if it has none. */
double pdb_cell_real(pdb_cell cell);
profdb_value pdb_cell_value(pdb_cell cell);

void pdb_json_put_cell(pdb_json_writer *json, const char *key, pdb_cell cell);
/* Adds to the object or array that the writer has open. */
void pdb_json_put_fields(pdb_json_writer *json, const pdb_fields *fields);

#endif
