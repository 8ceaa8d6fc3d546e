#include "model/result.h"

#include "model/report.h"

profdb_result *pdb_result_new(pdb_pool *pool, const char *name, pdb_shape shape, const profdb_column *columns) {
    pool = pdb_pool_new(pool);
    profdb_result *result = PDB_NEW(pool, profdb_result, 1);
    *result =
        (profdb_result){.pool = pool, .name = name, .shape = shape, .texts.pool = pool, .compound_texts.pool = pool};
    pdb_result_set_columns(result, columns);
    return result;
}

void pdb_result_set_columns(profdb_result *result, const profdb_column *columns) {
    static const profdb_column none[] = {{0}};
    result->columns = columns ? columns : none;
    for (result->column_count = 0; result->columns[result->column_count].name;)
        result->column_count++;
}

profdb_column *pdb_result_edit_column(profdb_result *result, const char *name) {
    profdb_column *own = PDB_NEW(result->pool, profdb_column, result->column_count + 1);
    result->columns = memcpy(own, result->columns, result->column_count * sizeof *own);
    return &own[profdb_result_column(result, name)];
}

static const char *kept_text(profdb_result *result, const char *text) {
    pdb_slice valid = pdb_slice_of(text);
    if (pdb_utf8_prefix(valid.data, valid.size) < valid.size)
        valid = pdb_slice_of(pdb_valid_copy(result->pool, valid));
    return pdb_interner_text(&result->texts, pdb_intern(&result->texts, valid.data, valid.size));
}

static pdb_cell kept_compound(profdb_result *result, pdb_cell cell) { /* NOLINT(misc-no-recursion) */
    pdb_pool *scratch = pdb_pool_new(result->pool);
    pdb_buffer text = pdb_buffer_new(scratch);
    pdb_json_writer json = {.out = &text, .minimal_escapes = true};
    pdb_json_put_cell(&json, NULL, cell);
    uint32_t number = pdb_intern(&result->compound_texts, text.data, text.size);
    pdb_pool_free(scratch);
    if (number < result->compounds.count)
        return result->compounds.items[number];
    pdb_cell copy = cell.compound->is_object ? pdb_object(result->pool) : pdb_list(result->pool);
    copy.compound->json = pdb_interner_text(&result->compound_texts, number);
    copy.compound->is_plain = !json.has_special;
    PDB_PUSH(result->pool, result->compounds, copy);
    /* A listing can have very many small objects, so each gets no spare room. */
    pdb_fields *fields = &copy.compound->fields;
    fields->items = PDB_NEW(result->pool, pdb_field, cell.compound->fields.count);
    /* The items of a list seldom repeat, so looking for them among the result's texts would not pay. */
    PDB_EACH (field, cell.compound->fields)
        fields->items[fields->count++] =
            (pdb_field){.name = field->name ? kept_text(result, field->name) : NULL,
                        .value = !field->name && field->value.type == PROFDB_TEXT
                                     ? pdb_text(pdb_valid_copy(result->pool, pdb_slice_of(field->value.text)))
                                     : pdb_result_keep(result, field->value)};
    return copy;
}

pdb_cell pdb_result_keep(profdb_result *result, pdb_cell cell) { /* NOLINT(misc-no-recursion) */
    if (cell.type == PROFDB_TEXT)
        return pdb_text(kept_text(result, cell.text));
    bool needs_copy = cell.type == PROFDB_JSON && !(cell.compound->json && cell.compound->pool == result->pool);
    return needs_copy ? kept_compound(result, cell) : cell;
}

void pdb_result_set_quantity(profdb_result *result, const char *name, profdb_role role, pdb_cell value) {
    pdb_field made = {.name = name, .value = pdb_result_keep(result, value), .role = role};
    PDB_EACH (field, result->fields)
        if (pdb_same(field->name, name)) {
            *field = made;
            return;
        }
    PDB_PUSH(result->pool, result->fields, made);
}

void pdb_result_set(profdb_result *result, const char *name, pdb_cell value) {
    pdb_result_set_quantity(result, name, PROFDB_PLAIN, value);
}

void pdb_result_add(profdb_result *result, const pdb_cell *cells, size_t count) {
    PDB_RESERVE(result->pool, result->cells, result->column_count);
    for (size_t column = 0; column < result->column_count; column++)
        result->cells.items[result->cells.count++] = column < count ? pdb_result_keep(result, cells[column]) : PDB_NULL;
    if (++result->row_count % 4096 == 0)
        pdb_poll();
}

pdb_cell pdb_named_cell(const profdb_result *result, size_t row, const char *column) {
    int position = profdb_result_column(result, column);
    return position < 0 ? PDB_NULL : pdb_result_cell(result, row, (size_t)position);
}

pdb_cell pdb_field_cell(const profdb_result *result, const char *name) {
    PDB_EACH (field, result->fields)
        if (pdb_same(field->name, name))
            return field->value;
    return PDB_NULL;
}

int pdb_column_with_role(const profdb_result *result, profdb_role role) {
    for (size_t column = 0; column < result->column_count; column++)
        if (result->columns[column].role == role)
            return (int)column;
    return -1;
}

pdb_cell pdb_row_object(pdb_pool *pool, const profdb_result *result, size_t row) {
    pdb_cell object = pdb_object(pool);
    for (size_t column = 0; column < result->column_count; column++)
        pdb_object_add(object, result->columns[column].name, pdb_result_cell(result, row, column));
    return object;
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
    return pdb_cell_value(pdb_field_cell(result, name));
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

void pdb_put_result_fields(pdb_json_writer *json, const profdb_result *result) {
    pdb_json_put_fields(json, &result->fields);
}
