/* Building a profdb_result. Its pool starts under the caller's, so a failure frees it. */
#ifndef PDB_MODEL_RESULT_H
#define PDB_MODEL_RESULT_H

#include "base/map.h"
#include "model/cell.h"
#include "model/warnings.h"

/* How JSON shows the table. */
typedef enum pdb_shape {
    PDB_ROWS,  /* "rows": an object for each */
    PDB_TREE,  /* "root": nested by the PROFDB_DEPTH column under "c", with the columns' tree keys and no nulls */
    PDB_KEYED, /* as PDB_ROWS, plus an object under the result's name that maps the first column to the second */
} pdb_shape;

/* How people are shown the result. All but the first are drawn by a file in src/render/layouts. */
typedef enum pdb_layout {
    PDB_LAYOUT_PLAIN,
    PDB_LAYOUT_DIFF,
    PDB_LAYOUT_HEATMAP,
    PDB_LAYOUT_LS,
    PDB_LAYOUT_REGRESS,
    PDB_LAYOUT_TIMELINE,
} pdb_layout;

struct profdb_result {
    pdb_pool *pool;
    const char *name;
    pdb_shape shape;
    pdb_layout layout;
    pdb_fields fields;
    pdb_warnings warnings;
    const profdb_column *columns;
    size_t column_count, row_count;
    PDB_ARRAY(pdb_cell) cells;
    pdb_interner texts, compound_texts;
    PDB_ARRAY(pdb_cell) compounds; /* by their number in `compound_texts` */
};

/* `name` and `columns` must outlast the result: static, or allocated from its pool and set with the next call. */
profdb_result *pdb_result_new(pdb_pool *pool, const char *name, pdb_shape shape, const profdb_column *columns);
void pdb_result_set_columns(profdb_result *result, const profdb_column *columns);
/* For changing how a column is shown in this result alone. It must exist. The pointer lasts until the next call. */
profdb_column *pdb_result_edit_column(profdb_result *result, const char *name);
/* Adds a field, or replaces the one of that name. `name` must be static. */
void pdb_result_set(profdb_result *result, const char *name, pdb_cell value);
/* The same for a field that people read in units, such as a size or a duration. */
void pdb_result_set_quantity(profdb_result *result, const char *name, profdb_role role, pdb_cell value);
/* A copy that lasts as long as the result, as fields and rows get. Equal cells share one, which must not change. */
pdb_cell pdb_result_keep(profdb_result *result, pdb_cell cell);
#define pdb_result_warn(result, ...) pdb_warn((result)->pool, &(result)->warnings, __VA_ARGS__)

/* Columns beyond `count` are null. */
void pdb_result_add(profdb_result *result, const pdb_cell *cells, size_t count);
#define PDB_ROW(result, ...) \
    pdb_result_add(result, (pdb_cell[]){__VA_ARGS__}, sizeof((pdb_cell[]){__VA_ARGS__}) / sizeof(pdb_cell))

static inline pdb_cell pdb_result_cell(const profdb_result *result, size_t row, size_t column) {
    return result->cells.items[row * result->column_count + column];
}

/* These give PDB_NULL if there is no such column or field. */
pdb_cell pdb_named_cell(const profdb_result *result, size_t row, const char *column);
pdb_cell pdb_field_cell(const profdb_result *result, const char *name);
/* The first column with that role, or -1. */
int pdb_column_with_role(const profdb_result *result, profdb_role role);
/* The row as an object, which borrows from the result. */
pdb_cell pdb_row_object(pdb_pool *pool, const profdb_result *result, size_t row);

/* Takes the finished result out of its parent pool, to be freed by profdb_result_free. */
profdb_result *pdb_result_release(profdb_result *result);
/* Puts a result from a public function under `pool`. */
profdb_result *pdb_result_adopt(pdb_pool *pool, profdb_result *result);

#endif
