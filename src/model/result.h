/* Building a profdb_result. Its pool starts under the caller's, so a failure frees it. */
#ifndef PDB_MODEL_RESULT_H
#define PDB_MODEL_RESULT_H

#include "base/number.h"
#include "model/warnings.h"
#include "profdb/result.h"

typedef struct __attribute__((packed, aligned(2))) pdb_cell {
    union __attribute__((packed)) {
        pdb_int128 units; /* INTEGER, DECIMAL, BOOLEAN, TIME */
        double real;
        const char *text;
    };
    uint8_t type; /* profdb_type */
    uint8_t decimals;
} pdb_cell;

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
static inline pdb_cell pdb_json(const char *text) {
    return text ? (pdb_cell){.text = text, .type = PROFDB_JSON} : PDB_NULL;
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

/* A cell's number, or NaN if it has none. */
double pdb_cell_real(pdb_cell cell);
profdb_value pdb_cell_value(pdb_cell cell);

/* How JSON shows the table. */
typedef enum pdb_shape {
    PDB_ROWS,  /* "rows": an object for each */
    PDB_TREE,  /* "root": nested by the `depth` column under "c", with the columns' tree keys; nulls are left out */
    PDB_KEYED, /* as PDB_ROWS, and also, under the result's name, an object from the first column to the second */
} pdb_shape;

typedef struct pdb_field {
    const char *name;
    pdb_cell value;
} pdb_field;

struct profdb_result {
    pdb_pool *pool;
    const char *name;
    pdb_shape shape;
    PDB_ARRAY(pdb_field) fields;
    pdb_warnings warnings;
    const profdb_column *columns;
    size_t column_count, row_count;
    PDB_ARRAY(pdb_cell) cells;
    struct pdb_interner *texts;
};

/* `name` and `columns` must outlast the result: static, or allocated from its pool and set with the next call. */
profdb_result *pdb_result_new(pdb_pool *pool, const char *name, pdb_shape shape, const profdb_column *columns);
void pdb_result_set_columns(profdb_result *result, const profdb_column *columns);
/* Adds a field, or replaces the one of that name. `name` must be static. */
void pdb_result_set(profdb_result *result, const char *name, pdb_cell value);
#define pdb_result_warn(result, ...) pdb_warn((result)->pool, &(result)->warnings, __VA_ARGS__)

/* Columns beyond `count` are null. */
void pdb_result_add(profdb_result *result, const pdb_cell *cells, size_t count);
#define PDB_ROW(result, ...) \
    pdb_result_add(result, (pdb_cell[]){__VA_ARGS__}, sizeof((pdb_cell[]){__VA_ARGS__}) / sizeof(pdb_cell))

static inline pdb_cell pdb_result_cell(const profdb_result *result, size_t row, size_t column) {
    return result->cells.items[row * result->column_count + column];
}

/* Takes the finished result out of its parent pool, to be freed by profdb_result_free. */
profdb_result *pdb_result_release(profdb_result *result);
/* Puts a result from a public function under `pool`. */
profdb_result *pdb_result_adopt(pdb_pool *pool, profdb_result *result);

#endif
