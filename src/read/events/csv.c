#include "read/events/csv.h"

#define NO_BREAK_SPACE "\xC2\xA0"

pdb_csv pdb_csv_new(pdb_pool *pool, pdb_input *input, char delimiter) {
    return (pdb_csv){.pool = pool, .input = input, .delimiter = delimiter, .text = pdb_buffer_new(pool)};
}

/* Reads from after an opening quote to after its closing one, which may be on a later line. */
static void read_quoted(pdb_csv *csv, pdb_slice *rest) {
    for (int64_t opened = csv->input->line;;) {
        const char *quote = memchr(rest->data, '"', rest->size);
        size_t size = quote ? (size_t)(quote - rest->data) : rest->size;
        pdb_put(&csv->text, rest->data, size);
        *rest = pdb_slice_after(*rest, size + (quote != NULL));
        if (quote && !pdb_slice_take(rest, "\""))
            return;
        if (quote) {
            pdb_putc(&csv->text, '"');
        } else if (csv->text.size <= PDB_MAX_LINE && pdb_input_line(csv->input, &csv->line)) {
            pdb_putc(&csv->text, '\n');
            *rest = csv->line;
        } else {
            csv->unclosed = opened;
            *rest = csv->line = pdb_slice_of("");
            return;
        }
    }
}

/* Appends a cell's text. Returns whether a delimiter follows it. */
static bool read_cell(pdb_csv *csv, pdb_slice *rest) {
    while (pdb_slice_take(rest, " "))
        continue;
    int64_t first_line = csv->input->line;
    /* `="007"` is how text is kept from turning into a number. */
    if (pdb_slice_take(rest, "\"") || pdb_slice_take(rest, "=\""))
        read_quoted(csv, rest);
    const char *delimiter = memchr(rest->data, csv->delimiter, rest->size);
    size_t size = delimiter ? (size_t)(delimiter - rest->data) : rest->size;
    if (csv->input->line != first_line && pdb_slice_trim((pdb_slice){rest->data, size}).size)
        csv->stray = first_line;
    pdb_put(&csv->text, rest->data, size);
    *rest = pdb_slice_after(*rest, size + (delimiter != NULL));
    return delimiter != NULL;
}

static pdb_slice trimmed(pdb_slice cell) {
    for (;;) {
        cell = pdb_slice_trim(cell);
        if (!pdb_take_suffix(&cell, NO_BREAK_SPACE) && !pdb_slice_take(&cell, NO_BREAK_SPACE))
            return cell;
    }
}

bool pdb_csv_next(pdb_csv *csv) {
    if (!pdb_input_line(csv->input, &csv->line))
        return false;
    csv->cells.count = csv->filled = 0;
    csv->stray = 0;
    pdb_buffer_set_size(&csv->text, 0);
    pdb_slice rest = pdb_without_bom(csv->line);
    for (bool more = true; more;) {
        if (csv->cells.count == PDB_CSV_MAX_CELLS)
            pdb_fail(PROFDB_LIMIT, "a row has more than %d cells", PDB_CSV_MAX_CELLS);
        size_t before = csv->text.size;
        more = read_cell(csv, &rest);
        PDB_PUSH(csv->pool, csv->cells, (pdb_slice){NULL, csv->text.size - before});
    }
    /* The text has stopped moving only now. */
    const char *start = csv->text.data;
    PDB_EACH (cell, csv->cells) {
        size_t size = cell->size;
        *cell = trimmed((pdb_slice){start, size});
        start += size;
        csv->filled = cell->size ? (size_t)(cell - csv->cells.items) + 1 : csv->filled;
    }
    return true;
}
