#include "model/cell.h"

#include "base/clock.h"
#include <math.h>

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

pdb_cell pdb_list(pdb_pool *pool) {
    pdb_compound *compound = PDB_NEW(pool, pdb_compound, 1);
    compound->pool = pool;
    return (pdb_cell){.compound = compound, .type = PROFDB_JSON};
}

pdb_cell pdb_object(pdb_pool *pool) {
    pdb_cell object = pdb_list(pool);
    object.compound->is_object = true;
    return object;
}

void pdb_object_add(pdb_cell object, const char *name, pdb_cell value) {
    PDB_PUSH(object.compound->pool, object.compound->fields, (pdb_field){.name = name, .value = value});
}

void pdb_list_add(pdb_cell list, pdb_cell value) {
    pdb_object_add(list, NULL, value);
}

pdb_cell pdb_text_list(pdb_pool *pool, const char *const *texts, size_t count) {
    pdb_cell list = pdb_list(pool);
    for (size_t at = 0; at < count; at++)
        pdb_list_add(list, pdb_text(texts[at]));
    return list;
}

const char *pdb_cell_digits(pdb_cell cell, char digits[PDB_NUMBER_SIZE]) {
    switch (cell.type) {
    case PROFDB_INTEGER:
    case PROFDB_DECIMAL:
        return pdb_format_decimal(cell.units, cell.decimals, digits);
    case PROFDB_REAL:
        return pdb_format_double(cell.real, digits);
    case PROFDB_TIME:
        return profdb_format_time((int64_t)cell.units, digits);
    case PROFDB_BOOLEAN:
        return cell.units ? memcpy(digits, "true", sizeof "true") : memcpy(digits, "false", sizeof "false");
    default:
        return "";
    }
}

profdb_value pdb_cell_value(pdb_cell cell) {
    profdb_value value = {.type = cell.type, .text = pdb_text_of(cell)};
    if (*pdb_cell_digits(cell, value.digits)) {
        value.real = pdb_cell_real(cell);
        value.integer = cell.type == PROFDB_REAL || cell.type == PROFDB_DECIMAL ? 0 : (int64_t)cell.units;
    }
    return value;
}

/* NOLINTNEXTLINE(misc-no-recursion): reports nest their cells only a few levels deep. */
void pdb_json_put_fields(pdb_json_writer *json, const pdb_fields *fields) {
    PDB_EACH (field, *fields)
        pdb_json_put_cell(json, field->name, field->value);
}

void pdb_json_put_cell(pdb_json_writer *json, const char *key, pdb_cell cell) { /* NOLINT(misc-no-recursion) */
    char digits[PDB_NUMBER_SIZE];
    if (cell.type == PROFDB_JSON && cell.compound->is_plain && !json->sql_times) {
        pdb_json_put_raw(json, key, cell.compound->json);
    } else if (cell.type == PROFDB_JSON) {
        (cell.compound->is_object ? pdb_json_begin_object : pdb_json_begin_array)(json, key);
        pdb_json_put_fields(json, &cell.compound->fields);
        (cell.compound->is_object ? pdb_json_end_object : pdb_json_end_array)(json);
    } else if (cell.type == PROFDB_TEXT || cell.type == PROFDB_NULL) {
        pdb_json_put_string(json, key, pdb_text_of(cell));
    } else if (cell.type == PROFDB_TIME && json->sql_times) {
        pdb_json_put_string(json, key, pdb_sql_time((int64_t)cell.units, false, digits));
    } else {
        (cell.type == PROFDB_TIME ? pdb_json_put_string : pdb_json_put_raw)(json, key, pdb_cell_digits(cell, digits));
    }
}
