#include "render/data.h"

#include "render/escape.h"

/* A tree's node has the columns' short keys, and no nulls. */
static void put_cells(pdb_json_writer *json, const profdb_result *result, size_t row) {
    bool tree = result->shape == PDB_TREE;
    for (size_t column = 0; column < result->column_count; column++) {
        const char *key = tree ? result->columns[column].tree_key : result->columns[column].name;
        if (key && (!tree || pdb_result_cell(result, row, column).type != PROFDB_NULL))
            pdb_json_put_cell(json, key, pdb_result_cell(result, row, column));
    }
}

void pdb_write_json_rows(pdb_sink *sink, pdb_json_writer *json, const profdb_result *batch) {
    for (size_t row = 0; row < batch->row_count; row++) {
        pdb_json_new_line(json);
        pdb_json_begin_object(json, NULL);
        put_cells(json, batch, row);
        pdb_json_end_object(json);
        pdb_sink_drain(sink);
    }
}

static void write_tree(pdb_sink *sink, pdb_json_writer *json, const profdb_result *result) {
    size_t depth_column = (size_t)pdb_column_with_role(result, PROFDB_DEPTH), depth = 0;
    if (!result->row_count)
        pdb_json_put_cell(json, "root", PDB_NULL);
    for (size_t row = 0; row < result->row_count; row++) {
        pdb_json_begin_object(json, row ? NULL : "root");
        put_cells(json, result, row);
        size_t next_depth =
            row + 1 < result->row_count ? (size_t)pdb_result_cell(result, row + 1, depth_column).units : 0;
        if (next_depth > depth) {
            pdb_json_begin_array(json, "c");
        } else {
            pdb_json_end_object(json);
            for (; depth > next_depth; depth--) {
                pdb_json_end_array(json);
                pdb_json_end_object(json);
            }
            if (next_depth)
                pdb_json_new_line(json);
        }
        depth = next_depth;
        pdb_sink_drain(sink);
    }
}

static void write_keyed(pdb_json_writer *json, const profdb_result *result) {
    pdb_json_begin_object(json, result->name);
    for (size_t row = 0; row < result->row_count; row++)
        pdb_json_put_cell(json, pdb_result_cell(result, row, 0).text, pdb_result_cell(result, row, 1));
    pdb_json_end_object(json);
    pdb_json_new_line(json);
}

void pdb_json_put_warnings(pdb_json_writer *json, const profdb_result *result) {
    pdb_json_put_strings(json, "warnings", result->warnings.texts.items, result->warnings.texts.count);
    if (result->warnings.codes.count)
        pdb_json_put_strings(json, "warning_codes", result->warnings.codes.items, result->warnings.codes.count);
}

void pdb_write_json(pdb_sink *sink, pdb_json_writer *json, const char *key, const profdb_result *result) {
    pdb_json_begin_object(json, key);
    pdb_json_put_fields(json, &result->fields);
    pdb_json_put_warnings(json, result);
    pdb_json_new_line(json);
    if (result->shape == PDB_KEYED)
        write_keyed(json, result);
    if (result->shape == PDB_TREE) {
        write_tree(sink, json, result);
    } else {
        pdb_json_begin_array(json, "rows");
        pdb_write_json_rows(sink, json, result);
        pdb_json_end_array(json);
    }
    pdb_json_end_object(json);
}

static void put_csv_cell(pdb_buffer *out, pdb_cell cell, size_t column, bool terminal) {
    if (column)
        pdb_putc(out, ',');
    const char *text = pdb_text_of(cell);
    if (!text) {
        char digits[PDB_NUMBER_SIZE];
        pdb_puts(out, pdb_cell_digits(cell, digits));
        return;
    }
    pdb_pool *scratch = terminal ? pdb_pool_new(out->pool) : NULL;
    pdb_put_csv(out, terminal ? pdb_safe_text(scratch, text) : text);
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
