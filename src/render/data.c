#include "render/data.h"

#include "render/escape.h"

static void put_scalar(pdb_buffer *buffer, pdb_cell cell) {
    char digits[PDB_NUMBER_SIZE];
    if (cell.type == PROFDB_INTEGER || cell.type == PROFDB_DECIMAL)
        pdb_puts(buffer, pdb_format_decimal(cell.units, cell.decimals, digits));
    else
        pdb_puts(buffer, pdb_cell_value(cell).digits);
}

void pdb_put_json_cell(pdb_buffer *buffer, pdb_cell cell) {
    if (cell.type == PROFDB_NULL)
        pdb_puts(buffer, "null");
    else if (cell.type == PROFDB_TEXT)
        pdb_put_json_string(buffer, cell.text);
    else if (cell.type == PROFDB_JSON)
        pdb_put_json_document(buffer, cell.text);
    else if (cell.type == PROFDB_TIME)
        pdb_putf(buffer, "\"%s\"", pdb_cell_value(cell).digits);
    else
        put_scalar(buffer, cell);
}

static void put_key(pdb_buffer *buffer, const char *name) {
    pdb_put_json_string(buffer, name);
    pdb_putc(buffer, ':');
}

/* Each column's `"key":`, or NULL if it has none. */
static const char **keys_of(pdb_pool *pool, const profdb_result *result, bool nested) {
    const char **keys = PDB_NEW(pool, const char *, result->column_count);
    for (size_t column = 0; column < result->column_count; column++) {
        const char *name = nested ? result->columns[column].tree_key : result->columns[column].name;
        if (!name)
            continue;
        pdb_buffer key = pdb_buffer_new(pool);
        put_key(&key, name);
        keys[column] = key.data;
    }
    return keys;
}

static void open_object(pdb_buffer *out, const profdb_result *result, size_t row, const char **keys, bool nulls) {
    pdb_putc(out, '{');
    for (size_t column = 0, written = 0; column < result->column_count; column++) {
        pdb_cell cell = pdb_result_cell(result, row, column);
        if (!keys[column] || (!nulls && cell.type == PROFDB_NULL))
            continue;
        if (written++)
            pdb_putc(out, ',');
        pdb_puts(out, keys[column]);
        pdb_put_json_cell(out, cell);
    }
}

void pdb_write_json_rows(pdb_sink *sink, const profdb_result *batch, size_t first) {
    pdb_pool *scratch = pdb_pool_new(sink->text.pool);
    const char **keys = keys_of(scratch, batch, false);
    for (size_t row = 0; row < batch->row_count; row++) {
        pdb_puts(&sink->text, first + row ? ",\n" : "\n");
        open_object(&sink->text, batch, row, keys, true);
        pdb_putc(&sink->text, '}');
        pdb_sink_drain(sink);
    }
    pdb_pool_free(scratch);
}

static void write_tree(pdb_sink *sink, const profdb_result *result) {
    pdb_buffer *out = &sink->text;
    const char **keys = keys_of(out->pool, result, true);
    size_t depth_column = (size_t)profdb_result_column(result, "depth"), depth = 0;
    for (size_t row = 0; row < result->row_count; row++) {
        size_t previous = depth;
        depth = (size_t)pdb_result_cell(result, row, depth_column).units;
        if (depth > previous) {
            pdb_puts(out, ",\"c\":[");
        } else if (row) {
            pdb_putc(out, '}');
            pdb_put_repeated(out, "]}", previous - depth);
            pdb_puts(out, ",\n");
        }
        open_object(out, result, row, keys, false);
        pdb_sink_drain(sink);
    }
    pdb_puts(out, result->row_count ? "}" : "null");
    pdb_put_repeated(out, "]}", depth);
}

static void write_keyed(pdb_buffer *out, const profdb_result *result) {
    put_key(out, result->name);
    pdb_putc(out, '{');
    for (size_t row = 0; row < result->row_count; row++) {
        profdb_value key = profdb_result_value(result, row, 0);
        pdb_puts(out, row ? "," : "");
        put_key(out, key.text ? key.text : key.digits);
        pdb_put_json_cell(out, pdb_result_cell(result, row, 1));
    }
    pdb_puts(out, "},\n");
}

void pdb_write_json_warnings(pdb_sink *sink, const profdb_result *result) {
    pdb_puts(&sink->text, "\"warnings\":[");
    PDB_EACH (warning, result->warnings.texts) {
        pdb_puts(&sink->text, warning == result->warnings.texts.items ? "" : ",");
        pdb_put_json_string(&sink->text, *warning);
    }
    pdb_putc(&sink->text, ']');
}

void pdb_write_json(pdb_sink *sink, const profdb_result *result) {
    pdb_buffer *out = &sink->text;
    pdb_putc(out, '{');
    PDB_EACH (field, result->fields) {
        put_key(out, field->name);
        pdb_put_json_cell(out, field->value);
        pdb_putc(out, ',');
    }
    pdb_write_json_warnings(sink, result);
    pdb_puts(out, ",\n");
    if (result->shape == PDB_KEYED)
        write_keyed(out, result);
    if (result->shape == PDB_TREE) {
        put_key(out, "root");
        write_tree(sink, result);
    } else {
        pdb_puts(out, "\"rows\":[");
        pdb_write_json_rows(sink, result, 0);
        pdb_putc(out, ']');
    }
    pdb_putc(out, '}');
}

static void put_csv_cell(pdb_buffer *out, pdb_cell cell, size_t column, bool terminal) {
    if (column)
        pdb_putc(out, ',');
    if (cell.type != PROFDB_TEXT && cell.type != PROFDB_JSON) {
        put_scalar(out, cell);
        return;
    }
    pdb_pool *scratch = terminal ? pdb_pool_new(out->pool) : NULL;
    pdb_put_csv(out, terminal ? pdb_safe_text(scratch, cell.text) : cell.text);
    pdb_pool_free(scratch);
}

void pdb_write_csv_titles(pdb_sink *sink, const profdb_result *result, bool terminal) {
    for (size_t column = 0; column < result->column_count; column++)
        put_csv_cell(&sink->text, pdb_text(result->columns[column].name), column, terminal);
    pdb_puts(&sink->text, result->column_count ? "\n" : "");
}

void pdb_write_csv_rows(pdb_sink *sink, const profdb_result *batch, bool terminal) {
    for (size_t row = 0; row < batch->row_count; row++) {
        for (size_t column = 0; column < batch->column_count; column++)
            put_csv_cell(&sink->text, pdb_result_cell(batch, row, column), column, terminal);
        pdb_putc(&sink->text, '\n');
        pdb_sink_drain(sink);
    }
}

void pdb_write_csv(pdb_sink *sink, const profdb_result *result, bool terminal) {
    pdb_write_csv_titles(sink, result, terminal);
    pdb_write_csv_rows(sink, result, terminal);
}
