/* Lays out cells in aligned columns, or as a markdown table. */
#include "render/table.h"

enum { GAP = 2, MIN_WIDTH = 8, COMFORTABLE_WIDTH = 44, ROWS_PER_SCRATCH = 64 };

/* Cells wider than this don't pad the other rows, which would multiply one huge name by the number of rows. */
enum { MAX_PADDED = 256 };

typedef struct table {
    pdb_printer *printer;
    const pdb_table_column *columns;
    size_t column_count;
    pdb_cell_source *source;
    void *context;
    pdb_pool *scratch;
    size_t *widths, *min_widths;
    bool *left_out;
    pdb_table_cell *cells;
} table;

static void set_style(pdb_printer *printer, const char *style, bool on) {
    if (style && printer->options.color)
        pdb_putf(&printer->sink.text, "\x1b[%sm", on ? style : "0");
}

const char *pdb_heat_style(int level) {
    static const char *const styles[] = {NULL, "38;5;143", "38;5;178", "38;5;208", "38;5;202", "38;5;196"};
    return styles[level];
}

void pdb_draw_text(pdb_printer *printer, const char *style, const char *text) {
    set_style(printer, style, true);
    (pdb_is_markdown(printer) ? pdb_put_markdown : pdb_put_safe)(&printer->sink.text, text);
    set_style(printer, style, false);
}

void pdb_draw_line(pdb_printer *printer, const char *style, const char *text) {
    pdb_draw_text(printer, style, text);
    pdb_putc(&printer->sink.text, '\n');
}

void pdb_draw_name(pdb_printer *printer, const char *style, const char *name) {
    if (pdb_is_markdown(printer))
        pdb_put_markdown_code(&printer->sink.text, name, false);
    else
        pdb_draw_text(printer, style, name);
}

/* Fills `cells`. Line 0 has the titles, and line n has row n - 1. */
static void load_line(table *drawn, size_t line) {
    if (line % ROWS_PER_SCRATCH == 0) {
        pdb_pool_free(drawn->scratch);
        drawn->scratch = pdb_pool_new(drawn->printer->pool);
    }
    for (size_t column = 0; column < drawn->column_count; column++) {
        pdb_table_cell cell = line ? drawn->source(drawn->context, drawn->scratch, line - 1, column)
                                   : (pdb_table_cell){drawn->columns[column].title, PDB_BOLD};
        cell.text = pdb_safe_text(drawn->scratch, cell.text ? cell.text : "");
        cell.prefix = cell.prefix ? cell.prefix : "";
        drawn->cells[column] = cell;
    }
}

static void raise_to(size_t *width, size_t min) {
    *width = *width < min ? min : *width;
}

static void measure_line(table *drawn) {
    for (size_t column = 0; column < drawn->column_count; column++) {
        size_t prefix = pdb_text_width(drawn->cells[column].prefix), text = pdb_text_width(drawn->cells[column].text);
        bool shrinks = drawn->columns[column].shrinks && text > MIN_WIDTH;
        raise_to(&drawn->widths[column], prefix + text);
        raise_to(&drawn->min_widths[column], prefix + (shrinks ? MIN_WIDTH : text));
    }
}

/* The column's width, limited to `cap` as far as it can shrink. */
static size_t capped(const table *drawn, size_t column, size_t cap) {
    raise_to(&cap, drawn->min_widths[column]);
    return drawn->widths[column] < cap ? drawn->widths[column] : cap;
}

static size_t line_width(const table *drawn, size_t cap) {
    size_t sum = 0;
    for (size_t column = 0; column < drawn->column_count; column++)
        sum += drawn->left_out[column] ? 0 : capped(drawn, column, cap) + GAP;
    return sum ? sum - GAP : 0;
}

/* Drops optional columns from the right, then shrinks the widest, until a line fits in `room`. */
static void fit(table *drawn, size_t room) {
    for (size_t column = drawn->column_count; column-- && line_width(drawn, COMFORTABLE_WIDTH) > room;)
        drawn->left_out[column] = drawn->columns[column].optional;
    /* A table that cannot fit has to wrap anyway, and so may as well stay readable. */
    size_t cap = line_width(drawn, 0) > room ? COMFORTABLE_WIDTH : 0;
    for (size_t step = (size_t)1 << 30; step; step /= 2)
        if (line_width(drawn, cap + step) <= room)
            cap += step;
    for (size_t column = 0; column < drawn->column_count; column++)
        drawn->widths[column] = capped(drawn, column, cap);
}

static void draw_aligned_line(const table *drawn) {
    pdb_printer *printer = drawn->printer;
    pdb_buffer *out = &printer->sink.text;
    size_t pending_spaces = 0; /* spaces are written only once something follows them */
    for (size_t column = 0; column < drawn->column_count; column++) {
        if (drawn->left_out[column])
            continue;
        pdb_table_cell cell = drawn->cells[column];
        size_t width = drawn->widths[column], used = pdb_text_width(cell.prefix);
        size_t padded = width < MAX_PADDED ? width : MAX_PADDED, text = pdb_text_width(cell.text);
        if (drawn->columns[column].right && used + text < padded) {
            pending_spaces += padded - used - text;
            used = padded - text;
        }
        if (*cell.text || *cell.prefix) {
            pdb_put_repeated(out, " ", pending_spaces);
            pending_spaces = 0;
            if (*cell.prefix)
                pdb_draw_text(printer, PDB_DIM, cell.prefix);
            set_style(printer, cell.style, true);
            used += pdb_put_shortened(out, cell.text, width - used);
            set_style(printer, cell.style, false);
        }
        pending_spaces += (used < padded ? padded - used : 0) + GAP;
    }
    pdb_putc(out, '\n');
}

static void draw_markdown_line(const table *drawn, bool titles) {
    pdb_buffer *out = &drawn->printer->sink.text;
    for (size_t column = 0; column < drawn->column_count; column++) {
        if (drawn->columns[column].optional)
            continue;
        pdb_puts(out, "| ");
        pdb_put_markdown(out, drawn->cells[column].prefix);
        if (drawn->columns[column].code && !titles)
            pdb_put_markdown_code(out, drawn->cells[column].text, true);
        else
            pdb_put_markdown(out, drawn->cells[column].text);
        pdb_putc(out, ' ');
    }
    pdb_puts(out, "|\n");
    for (size_t column = 0; titles && column < drawn->column_count; column++)
        if (!drawn->columns[column].optional)
            pdb_puts(out, drawn->columns[column].right ? "|--:" : "|---");
    pdb_puts(out, titles ? "|\n" : "");
}

void pdb_draw_table(pdb_printer *printer, const pdb_table_column *columns, size_t column_count, size_t row_count,
                    pdb_cell_source *source, void *context) {
    table drawn = {
        .printer = printer, .columns = columns, .column_count = column_count, .source = source, .context = context};
    drawn.widths = PDB_NEW(printer->pool, size_t, column_count);
    drawn.min_widths = PDB_NEW(printer->pool, size_t, column_count);
    drawn.left_out = PDB_NEW(printer->pool, bool, column_count);
    drawn.cells = PDB_NEW(printer->pool, pdb_table_cell, column_count);
    bool markdown = pdb_is_markdown(printer);
    for (size_t line = 0; !markdown && line <= row_count; line++) {
        load_line(&drawn, line);
        measure_line(&drawn);
    }
    if (printer->options.width > 0)
        fit(&drawn, (size_t)printer->options.width);
    for (size_t line = 0; column_count && line <= row_count; line++) {
        load_line(&drawn, line);
        if (markdown)
            draw_markdown_line(&drawn, line == 0);
        else
            draw_aligned_line(&drawn);
        pdb_sink_drain(&printer->sink);
    }
    pdb_pool_free(drawn.scratch);
}
