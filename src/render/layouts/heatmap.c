/* A heat map as a table for each file, with the source where there is some. */
#include "render/table.h"

enum {
    BASE_LINE,
    LINE,
    BASE_TOTAL,
    SELF,
    TOTAL,
    BASE_SHARE,
    SHARE,
    CHANGE,
    LEVEL,
    GLOBAL_LEVEL,
    FUNCTION,
    FILE_NAME,
    SOURCE,
    LINES,
    COLUMN_COUNT
};

static const char *const column_names[COLUMN_COUNT] = {
    "base_line", "line",  "base_total",   "self",     "total", "base_total_share", "total_share",
    "change",    "level", "global_level", "function", "file",  "source",           "lines"};

typedef struct listing {
    const profdb_result *result;
    size_t columns[COLUMN_COUNT];
    PDB_ARRAY(size_t) rows; /* SIZE_MAX marks lines left out */
    bool with_source, with_base, by_value;
    size_t shown[COLUMN_COUNT]; /* the table's columns */
} listing;

static pdb_cell cell_in(const listing *drawn, size_t row, int column) {
    return pdb_result_cell(drawn->result, row, drawn->columns[column]);
}

static const char *text_in(const listing *drawn, size_t row, int column) {
    return pdb_text_of(cell_in(drawn, row, column));
}

static pdb_table_cell cell_at(void *context, pdb_pool *scratch, size_t position, size_t column) {
    static const char *const marks[] = {"·····", "■····", "■■···", "■■■··", "■■■■·", "■■■■■"};
    const listing *drawn = context;
    size_t row = drawn->rows.items[position];
    column = drawn->shown[column];
    if (row == SIZE_MAX)
        return (pdb_table_cell){column == LINE ? "…" : NULL, PDB_DIM};
    if (column == FUNCTION && drawn->with_source && text_in(drawn, row, SOURCE))
        return (pdb_table_cell){pdb_without_tabs(scratch, text_in(drawn, row, SOURCE)),
                                pdb_heat_style((int)cell_in(drawn, row, LEVEL).units)};
    if (column > LINE && column <= FUNCTION && !text_in(drawn, row, FUNCTION) && !cell_in(drawn, row, LINES).units)
        return (pdb_table_cell){0};
    if ((column <= LINE || column == CHANGE) && cell_in(drawn, row, (int)column).type == PROFDB_NULL)
        return (pdb_table_cell){0};
    if (column == CHANGE) {
        double change = pdb_cell_real(cell_in(drawn, row, CHANGE));
        return (pdb_table_cell){pdb_signed_text(scratch, change, drawn->by_value ? PROFDB_AMOUNT : PROFDB_SHARE,
                                                pdb_text_of(pdb_field_cell(drawn->result, "unit"))),
                                change > 0   ? PDB_RED
                                : change < 0 ? PDB_GREEN
                                             : NULL};
    }
    if (column == LEVEL || column == GLOBAL_LEVEL) {
        int level = (int)cell_in(drawn, row, (int)column).units;
        return (pdb_table_cell){marks[level], level ? pdb_heat_style(level) : PDB_DIM};
    }
    return (pdb_table_cell){pdb_cell_text(scratch, drawn->result, row, drawn->columns[column]),
                            column <= LINE ? PDB_DIM : NULL};
}

static void draw_rows(pdb_printer *printer, listing *drawn, bool with_files) {
    bool base = drawn->with_base, lines = pdb_same(pdb_field_cell(drawn->result, "list").text, "lines");
    const struct {
        bool shown;
        pdb_table_column column;
    } all[] = {
        [BASE_LINE] = {base && lines, {"was", .right = true}},
        [LINE] = {true, {"line", .right = true}},
        [BASE_TOTAL] = {base && drawn->by_value, {"base", .right = true}},
        [SELF] = {!base, {"self", .right = true}},
        [TOTAL] = {!base || drawn->by_value, {"total", .right = true}},
        [BASE_SHARE] = {base && !drawn->by_value, {"base %", .right = true}},
        [SHARE] = {!drawn->by_value, {"total %", .right = true, .optional = !base}},
        [CHANGE] = {base, {"change", .right = true}},
        [LEVEL] = {true, {"level", .optional = base}},
        [GLOBAL_LEVEL] = {!base, {"global", .optional = drawn->with_source}},
        [FUNCTION] = {true, {drawn->with_source ? "source" : "function", .shrinks = true}},
        [FILE_NAME] = {with_files, {"file", .shrinks = true}},
    };
    pdb_table_column columns[PDB_COUNT(all)];
    size_t count = 0;
    for (size_t at = 0; at < PDB_COUNT(all); at++)
        if (all[at].shown) {
            columns[count] = all[at].column;
            drawn->shown[count++] = at;
        }
    pdb_draw_table(printer, columns, count, drawn->rows.count, cell_at, drawn);
    drawn->rows.count = 0;
}

/* The heading of a row's table: its file, or its function if the file is unknown. */
static const char *title_of(const listing *drawn, size_t row) {
    return text_in(drawn, row, text_in(drawn, row, FILE_NAME) ? FILE_NAME : FUNCTION);
}

static void draw_sources(pdb_printer *printer, listing *drawn) {
    for (size_t start = 0, row = 0; start < drawn->result->row_count; start = row) {
        pdb_int128 last = 0; /* a line that is gone has no number */
        for (; row < drawn->result->row_count && pdb_same(title_of(drawn, row), title_of(drawn, start)); row++) {
            pdb_int128 line = cell_in(drawn, row, LINE).units;
            if (last && line > last + 1)
                PDB_PUSH(printer->pool, drawn->rows, SIZE_MAX);
            last = line ? line : last;
            PDB_PUSH(printer->pool, drawn->rows, row);
        }
        pdb_puts(&printer->sink.text, start ? "\n" : "");
        pdb_draw_line(printer, PDB_BOLD, title_of(drawn, start));
        draw_rows(printer, drawn, false);
    }
}

static void draw_lines(pdb_printer *printer, const profdb_result *result) {
    const char *measure = pdb_text_of(pdb_field_cell(result, "measure"));
    listing drawn = {.result = result, .with_base = measure, .by_value = measure && pdb_same(measure, "value")};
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
    if (printer->options.details || !result->row_count ||
        (!pdb_same(list, "lines") && !pdb_text_of(pdb_field_cell(result, "measure"))))
        pdb_draw_rows(printer, result);
    else
        draw_lines(printer, result);
    long long shown = (long long)pdb_field_cell(result, "shown").units;
    long long matched = (long long)pdb_field_cell(result, "matched").units;
    if (shown < matched) {
        pdb_putc(&printer->sink.text, '\n');
        pdb_draw_line(printer, PDB_DIM,
                      pdb_format(printer->pool, PDB_REWORD("the %s %lld of %lld %s; --limit 0 shows all"),
                                 pdb_text_of(pdb_field_cell(result, "measure")) ? "most changed" : "hottest", shown,
                                 matched, list));
    }
}
