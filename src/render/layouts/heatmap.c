/* A heat map as a table for each file, with the source where there is some. */
#include "render/table.h"

enum { LINE, SELF, TOTAL, SHARE, LEVEL, GLOBAL_LEVEL, FUNCTION, FILE_NAME, SOURCE, COLUMN_COUNT };
enum { TAB_WIDTH = 4 };

static const char *const column_names[COLUMN_COUNT] = {"line",         "self",     "total", "total_share", "level",
                                                       "global_level", "function", "file",  "source"};

typedef struct listing {
    const profdb_result *result;
    size_t columns[COLUMN_COUNT];
    PDB_ARRAY(size_t) rows; /* SIZE_MAX marks lines left out */
    bool with_source;
} listing;

static pdb_cell cell_in(const listing *drawn, size_t row, int column) {
    return pdb_result_cell(drawn->result, row, drawn->columns[column]);
}

static const char *text_in(const listing *drawn, size_t row, int column) {
    return pdb_text_of(cell_in(drawn, row, column));
}

static const char *without_tabs(pdb_pool *pool, const char *text) {
    pdb_buffer spaced = pdb_buffer_new(pool);
    for (; *text; text++) {
        if (*text == '\t')
            pdb_put_repeated(&spaced, " ", TAB_WIDTH - spaced.size % TAB_WIDTH);
        else
            pdb_putc(&spaced, *text);
    }
    return spaced.data;
}

static pdb_table_cell cell_at(void *context, pdb_pool *scratch, size_t position, size_t column) {
    static const char *const marks[] = {"·····", "■····", "■■···", "■■■··", "■■■■·", "■■■■■"};
    const listing *drawn = context;
    size_t row = drawn->rows.items[position];
    if (row == SIZE_MAX)
        return (pdb_table_cell){column == LINE ? "…" : NULL, PDB_DIM};
    if (column == FUNCTION && drawn->with_source && text_in(drawn, row, SOURCE))
        return (pdb_table_cell){without_tabs(scratch, text_in(drawn, row, SOURCE)),
                                pdb_heat_style((int)cell_in(drawn, row, LEVEL).units)};
    if (column != LINE && column <= FUNCTION && !text_in(drawn, row, FUNCTION))
        return (pdb_table_cell){0};
    if (column == LEVEL || column == GLOBAL_LEVEL) {
        int level = (int)cell_in(drawn, row, (int)column).units;
        return (pdb_table_cell){marks[level], level ? pdb_heat_style(level) : PDB_DIM};
    }
    return (pdb_table_cell){pdb_cell_text(scratch, drawn->result, row, drawn->columns[column]),
                            column == LINE ? PDB_DIM : NULL};
}

static void draw_rows(pdb_printer *printer, listing *drawn, bool with_files) {
    const pdb_table_column columns[] = {
        {"line", .right = true},
        {"self", .right = true},
        {"total", .right = true},
        {"total %", .right = true, .optional = true},
        {"level"},
        {"global", .optional = drawn->with_source},
        {drawn->with_source ? "source" : "function", .shrinks = true},
        {"file", .shrinks = true},
    };
    pdb_draw_table(printer, columns, PDB_COUNT(columns) - !with_files, drawn->rows.count, cell_at, drawn);
    drawn->rows.count = 0;
}

/* The heading of a row's table: its file, or its function if the file is unknown. */
static const char *title_of(const listing *drawn, size_t row) {
    return text_in(drawn, row, text_in(drawn, row, FILE_NAME) ? FILE_NAME : FUNCTION);
}

static void draw_sources(pdb_printer *printer, listing *drawn) {
    for (size_t start = 0, row = 0; start < drawn->result->row_count; start = row) {
        for (; row < drawn->result->row_count && pdb_same(title_of(drawn, row), title_of(drawn, start)); row++) {
            if (row > start && cell_in(drawn, row, LINE).units > cell_in(drawn, row - 1, LINE).units + 1)
                PDB_PUSH(printer->pool, drawn->rows, SIZE_MAX);
            PDB_PUSH(printer->pool, drawn->rows, row);
        }
        pdb_puts(&printer->sink.text, start ? "\n" : "");
        pdb_draw_text(printer, PDB_BOLD, title_of(drawn, start));
        pdb_putc(&printer->sink.text, '\n');
        draw_rows(printer, drawn, false);
    }
}

static void draw_lines(pdb_printer *printer, const profdb_result *result) {
    listing drawn = {.result = result};
    for (int column = 0; column < COLUMN_COUNT; column++)
        drawn.columns[column] = (size_t)profdb_result_column(result, column_names[column]);
    for (size_t row = 0; row < result->row_count; row++)
        drawn.with_source |= text_in(&drawn, row, SOURCE) != NULL;
    if (drawn.with_source) {
        draw_sources(printer, &drawn);
        return;
    }
    for (size_t row = 0; row < result->row_count; row++)
        PDB_PUSH(printer->pool, drawn.rows, row);
    draw_rows(printer, &drawn, true);
}

void pdb_draw_heatmap(pdb_printer *printer, const profdb_result *result) {
    const char *list = pdb_field_cell(result, "list").text;
    pdb_draw_heading(printer, result);
    if (printer->options.details || !result->row_count || !pdb_same(list, "lines"))
        pdb_draw_rows(printer, result);
    else
        draw_lines(printer, result);
    long long shown = (long long)pdb_field_cell(result, "shown").units;
    long long matched = (long long)pdb_field_cell(result, "matched").units;
    if (shown < matched) {
        pdb_putc(&printer->sink.text, '\n');
        pdb_draw_text(printer, PDB_DIM,
                      pdb_format(printer->pool, PDB_REWORD("the hottest %lld of %lld %s; --limit 0 shows all"), shown,
                                 matched, list));
        pdb_putc(&printer->sink.text, '\n');
    }
}
