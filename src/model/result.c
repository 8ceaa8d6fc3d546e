#include "model/result.h"

#include "base/map.h"
#include <math.h>
#include <stdio.h>

pdb_cell pdb_real(double value) {
    return isfinite(value) ? (pdb_cell){.real = value, .type = PROFDB_REAL} : PDB_NULL;
}

pdb_cell pdb_exact(pdb_int128 units, int decimals) {
    for (; decimals && units % 10 == 0; decimals--)
        units /= 10;
    bool whole = !decimals && pdb_fits_int64(units);
    return (pdb_cell){.units = units, .type = whole ? PROFDB_INTEGER : PROFDB_DECIMAL, .decimals = (uint8_t)decimals};
}

pdb_cell pdb_share(pdb_int128 part, pdb_int128 whole) {
    return whole ? pdb_real((double)part / (double)whole) : PDB_NULL;
}

double pdb_cell_real(pdb_cell cell) {
    if (cell.type == PROFDB_NULL || cell.type == PROFDB_TEXT || cell.type == PROFDB_JSON)
        return NAN;
    return cell.type == PROFDB_REAL ? cell.real : (double)cell.units / (double)pdb_power_of_ten(cell.decimals);
}

profdb_value pdb_cell_value(pdb_cell cell) {
    profdb_value value = {.type = cell.type};
    switch (value.type) {
    case PROFDB_NULL:
        return value;
    case PROFDB_TEXT:
    case PROFDB_JSON:
        value.text = cell.text;
        return value;
    case PROFDB_REAL:
        pdb_format_double(cell.real, value.digits);
        break;
    case PROFDB_BOOLEAN:
        snprintf(value.digits, sizeof value.digits, "%s", cell.units ? "true" : "false");
        break;
    case PROFDB_TIME:
        profdb_format_time((int64_t)cell.units, value.digits);
        break;
    case PROFDB_INTEGER:
    case PROFDB_DECIMAL:
        pdb_format_decimal(cell.units, cell.decimals, value.digits);
        break;
    }
    value.real = pdb_cell_real(cell);
    value.integer = value.type == PROFDB_REAL || value.type == PROFDB_DECIMAL ? 0 : (int64_t)cell.units;
    return value;
}

profdb_result *pdb_result_new(pdb_pool *pool, const char *name, pdb_shape shape, const profdb_column *columns) {
    pool = pdb_pool_new(pool);
    profdb_result *result = PDB_NEW(pool, profdb_result, 1);
    *result = (profdb_result){.pool = pool, .name = name, .shape = shape, .texts = PDB_NEW(pool, pdb_interner, 1)};
    result->texts->pool = pool;
    pdb_result_set_columns(result, columns);
    return result;
}

void pdb_result_set_columns(profdb_result *result, const profdb_column *columns) {
    static const profdb_column none[] = {{0}};
    result->columns = columns ? columns : none;
    for (result->column_count = 0; result->columns[result->column_count].name;)
        result->column_count++;
}

static const char *kept_text(profdb_result *result, const char *text) {
    pdb_slice span = pdb_slice_of(text);
    if (pdb_utf8_prefix(span.data, span.size) < span.size)
        span = pdb_slice_of(pdb_valid_copy(result->pool, span));
    return pdb_interner_text(result->texts, pdb_intern(result->texts, span.data, span.size));
}

static pdb_cell kept(profdb_result *result, pdb_cell cell) {
    if (cell.type == PROFDB_TEXT || cell.type == PROFDB_JSON)
        cell.text = kept_text(result, cell.text);
    return cell;
}

void pdb_result_set(profdb_result *result, const char *name, pdb_cell value) {
    value = kept(result, value);
    PDB_EACH (field, result->fields)
        if (pdb_same(field->name, name)) {
            field->value = value;
            return;
        }
    PDB_PUSH(result->pool, result->fields, (pdb_field){name, value});
}

void pdb_result_add(profdb_result *result, const pdb_cell *cells, size_t count) {
    PDB_RESERVE(result->pool, result->cells, result->column_count);
    for (size_t column = 0; column < result->column_count; column++)
        result->cells.items[result->cells.count++] = column < count ? kept(result, cells[column]) : PDB_NULL;
    if (++result->row_count % 4096 == 0)
        pdb_poll();
}

profdb_result *pdb_result_release(profdb_result *result) {
    return pdb_result_adopt(NULL, result);
}

profdb_result *pdb_result_adopt(pdb_pool *pool, profdb_result *result) {
    pdb_pool_move(result->pool, pool);
    return result;
}

const char *profdb_result_name(const profdb_result *result) {
    return result->name;
}

const char *profdb_result_field_name(const profdb_result *result, size_t index) {
    return index < result->fields.count ? result->fields.items[index].name : NULL;
}

profdb_value profdb_result_field(const profdb_result *result, const char *name) {
    PDB_EACH (field, result->fields)
        if (pdb_same(field->name, name))
            return pdb_cell_value(field->value);
    return pdb_cell_value(PDB_NULL);
}

const char *profdb_result_warning(const profdb_result *result, size_t index) {
    return index < result->warnings.texts.count ? result->warnings.texts.items[index] : NULL;
}

const char *profdb_result_warning_code(const profdb_result *result, size_t index) {
    return index < result->warnings.codes.count ? result->warnings.codes.items[index] : NULL;
}

const profdb_column *profdb_result_columns(const profdb_result *result) {
    return result->columns;
}

int profdb_result_column(const profdb_result *result, const char *name) {
    for (size_t column = 0; column < result->column_count; column++)
        if (pdb_same(result->columns[column].name, name))
            return (int)column;
    return -1;
}

size_t profdb_result_rows(const profdb_result *result) {
    return result->row_count;
}

profdb_value profdb_result_value(const profdb_result *result, size_t row, int column) {
    bool inside = row < result->row_count && column >= 0 && (size_t)column < result->column_count;
    return pdb_cell_value(inside ? pdb_result_cell(result, row, (size_t)column) : PDB_NULL);
}

void profdb_result_free(profdb_result *result) {
    if (result)
        pdb_pool_free(result->pool);
}
