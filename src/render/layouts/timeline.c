/* A timeline as a grid: a line for each series and a cell for each step. Cells hold numbers where those fit. */
#include "base/clock.h"
#include "render/table.h"
#include <math.h>

enum { DEFAULT_WIDTH = 120, NAME_WIDTH = 44, MIN_NAME_WIDTH = 16, PEAK_WIDTH = 13, MAX_CELL_WIDTH = 3, MIN_CELLS = 12 };

typedef struct grid {
    pdb_printer *printer;
    const profdb_result *result;
    size_t steps, series;
    size_t time_column, name_column, value_column, profiles_column;
    int64_t step_ns;
    size_t *peaks; /* for each series, the row of its greatest magnitude */
    size_t name_width, cell_width;
} grid;

static pdb_cell cell_at(const grid *drawn, size_t step, size_t series, size_t column) {
    return pdb_result_cell(drawn->result, step * drawn->series + series, column);
}

static double value_in(const grid *drawn, size_t row) {
    return pdb_cell_real(pdb_result_cell(drawn->result, row, drawn->value_column));
}

/* The magnitude as a part of the series' peak, or NaN. */
static double heat_at(const grid *drawn, size_t step, size_t series) {
    double value = value_in(drawn, step * drawn->series + series);
    return value == 0 ? 0 : fabs(value / value_in(drawn, drawn->peaks[series]));
}

static const char *style_of(double heat) {
    return heat > 0 ? pdb_heat_style((int)ceil(heat * 5)) : PDB_DIM;
}

static void find_peaks(grid *drawn) {
    drawn->peaks = PDB_NEW(drawn->printer->pool, size_t, drawn->series);
    for (size_t row = 0; row < drawn->result->row_count; row++) {
        size_t *peak = &drawn->peaks[row % drawn->series];
        if (row < drawn->series || isnan(value_in(drawn, *peak)) ||
            fabs(value_in(drawn, row)) > fabs(value_in(drawn, *peak)))
            *peak = row;
    }
}

/* As much of `2026-01-05 14:00:00` as tells the steps apart. */
static const char *step_title(const grid *drawn, size_t step, bool with_year) {
    pdb_pool *pool = drawn->printer->pool;
    const char *rank = pdb_text_of(pdb_named_cell(drawn->result, step * drawn->series, "rank"));
    if (rank) /* a hash needs only its start */
        return pdb_safe_text(pool, strspn(rank, "0123456789abcdef") >= 40 ? pdb_strndup(pool, rank, 12)
                                   : *rank                                ? rank
                                                                          : "(none)");
    const char *time = pdb_time_text(pool, (int64_t)cell_at(drawn, step, 0, drawn->time_column).units);
    char *title = pdb_strndup(pool, time, drawn->step_ns % PDB_DAY == 0 ? 10 : drawn->step_ns % PDB_MINUTE ? 19 : 16);
    if (title[10])
        title[10] = ' ';
    return with_year ? title : title + 5;
}

static pdb_table_cell number_at(void *context, pdb_pool *scratch, size_t series, size_t column) {
    const grid *drawn = context;
    if (!column)
        return (pdb_table_cell){cell_at(drawn, 0, series, drawn->name_column).text};
    size_t step = column - 1;
    return (pdb_table_cell){pdb_cell_text(scratch, drawn->result, step * drawn->series + series, drawn->value_column),
                            style_of(heat_at(drawn, step, series))};
}

/* Draws nothing, and returns false, if the numbers need more than `room` columns. */
static bool draw_numbers(grid *drawn, size_t room) {
    pdb_pool *pool = drawn->printer->pool;
    pdb_table_column *columns = PDB_NEW(pool, pdb_table_column, drawn->steps + 1);
    columns[0] = (pdb_table_column){"", .shrinks = true};
    for (size_t step = 0, used = 0; step < drawn->steps; step++) {
        columns[step + 1] = (pdb_table_column){step_title(drawn, step, false), .right = true};
        size_t widest = strlen(columns[step + 1].title);
        for (size_t series = 0; series < drawn->series; series++) {
            size_t width = pdb_text_width(pdb_safe_text(pool, number_at(drawn, pool, series, step + 1).text));
            widest = width > widest ? width : widest;
        }
        used += widest + 2;
        if (used > room)
            return false;
    }
    pdb_draw_table(drawn->printer, columns, drawn->steps + 1, drawn->series, number_at, drawn);
    return true;
}

static void draw_axis(const grid *drawn, size_t first, size_t end) {
    pdb_buffer axis = pdb_buffer_new(drawn->printer->pool);
    size_t width = (end - first) * drawn->cell_width;
    for (size_t step = first; step < end; step++) {
        size_t at = (step - first) * drawn->cell_width;
        if (step > first && at < axis.size + 2)
            continue;
        const char *title = step_title(drawn, step, false);
        if (step > first && at + 1 + strlen(title) > width)
            break;
        pdb_putf(&axis, "%*s|%s", (int)(at - axis.size), "", title);
    }
    pdb_put_repeated(&drawn->printer->sink.text, " ", drawn->name_width + 2);
    pdb_putf(&axis, "%*s", (int)(width + PEAK_WIDTH > axis.size ? width + PEAK_WIDTH - axis.size : 0), "peak");
    pdb_draw_line(drawn->printer, PDB_DIM, axis.data);
}

static const char *mark_at(const grid *drawn, size_t step, size_t series) {
    static const char *const bars[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double heat = heat_at(drawn, step, series);
    if (isnan(heat))
        return cell_at(drawn, step, series, drawn->profiles_column).units ? "?" : " ";
    return value_in(drawn, step * drawn->series + series) < 0 ? "-" : bars[(int)ceil(heat * 8)];
}

static void draw_series(const grid *drawn, size_t series, size_t first, size_t end) {
    pdb_printer *printer = drawn->printer;
    pdb_buffer *out = &printer->sink.text;
    const char *name = pdb_safe_text(printer->pool, cell_at(drawn, 0, series, drawn->name_column).text);
    pdb_put_repeated(out, " ", drawn->name_width + 2 - pdb_put_shortened(out, name, drawn->name_width));
    for (size_t step = first; step < end; step++)
        for (size_t i = 0; i < drawn->cell_width; i++)
            pdb_draw_text(printer, style_of(heat_at(drawn, step, series)), mark_at(drawn, step, series));
    const char *peak = pdb_cell_text(printer->pool, drawn->result, drawn->peaks[series], drawn->value_column);
    size_t width = pdb_text_width(pdb_safe_text(printer->pool, peak));
    pdb_put_repeated(out, " ", width < PEAK_WIDTH ? PEAK_WIDTH - width : 1);
    pdb_draw_line(printer, NULL, peak);
    pdb_sink_drain(&printer->sink);
}

/* Steps that do not fit the width continue in another block below, so that none is dropped or blended with another. */
static void draw_bars(grid *drawn, size_t width) {
    size_t wanted = drawn->steps + 2 + PEAK_WIDTH, spare = width > wanted ? width - wanted : 0;
    size_t min_width = width / 4 > MIN_NAME_WIDTH ? width / 4 : MIN_NAME_WIDTH;
    if (drawn->name_width > spare && drawn->name_width > min_width)
        drawn->name_width = spare > min_width ? spare : min_width;
    size_t taken = drawn->name_width + 2 + PEAK_WIDTH;
    size_t room = width > taken + MIN_CELLS ? width - taken : MIN_CELLS;
    drawn->cell_width = room < drawn->steps                    ? 1
                        : room / drawn->steps < MAX_CELL_WIDTH ? room / drawn->steps
                                                               : MAX_CELL_WIDTH;
    for (size_t first = 0; first < drawn->steps; first += room) {
        size_t end = first + room < drawn->steps ? first + room : drawn->steps;
        draw_axis(drawn, first, end);
        for (size_t series = 0; series < drawn->series; series++)
            draw_series(drawn, series, first, end);
        pdb_putc(&drawn->printer->sink.text, '\n');
    }
    const char *step = drawn->step_ns ? pdb_duration_text(drawn->printer->pool, drawn->step_ns) : "of one version";
    pdb_draw_line(
        drawn->printer, PDB_DIM,
        pdb_format(drawn->printer->pool, "step %s; █ is the line's peak, · is zero, blank is no profiles", step));
}

static pdb_table_cell step_at(void *context, pdb_pool *scratch, size_t step, size_t column) {
    const grid *drawn = context;
    if (column == 0)
        return (pdb_table_cell){step_title(drawn, step, true)};
    if (column == 1)
        return (pdb_table_cell){pdb_cell_text(scratch, drawn->result, step, drawn->profiles_column), PDB_DIM};
    if (column == 2)
        return (pdb_table_cell){pdb_cell_text(scratch, drawn->result, step, drawn->value_column)};
    return (pdb_table_cell){pdb_bar_text(scratch, heat_at(drawn, step, 0), 30), style_of(heat_at(drawn, step, 0))};
}

/* A single series is drawn with a line for each step, which leaves room for its numbers. */
static void draw_list(grid *drawn) {
    const pdb_table_column columns[] = {
        {drawn->step_ns ? "time" : "version"},
        {"profiles", .right = true},
        {cell_at(drawn, 0, 0, drawn->name_column).text, .right = true, .shrinks = true},
        {"", .optional = true},
    };
    pdb_draw_table(drawn->printer, columns, PDB_COUNT(columns), drawn->steps, step_at, drawn);
}

void pdb_draw_timeline(pdb_printer *printer, const profdb_result *result) {
    grid drawn = {
        .printer = printer,
        .result = result,
        .steps = (size_t)pdb_field_cell(result, "steps").units,
        .time_column = (size_t)profdb_result_column(result, "time"),
        .name_column = (size_t)profdb_result_column(result, "series"),
        .value_column = (size_t)profdb_result_column(result, pdb_field_cell(result, "show").text),
        .profiles_column = (size_t)profdb_result_column(result, "profiles"),
        .step_ns = (int64_t)pdb_field_cell(result, "step_ns").units,
    };
    drawn.series = result->row_count / drawn.steps;
    find_peaks(&drawn);
    for (size_t series = 0; series < drawn.series; series++) {
        size_t width = pdb_text_width(pdb_safe_text(printer->pool, cell_at(&drawn, 0, series, drawn.name_column).text));
        drawn.name_width = width > drawn.name_width ? width : drawn.name_width;
    }
    size_t width = printer->options.width > 0 ? (size_t)printer->options.width : DEFAULT_WIDTH;
    size_t names = drawn.name_width < NAME_WIDTH ? drawn.name_width : NAME_WIDTH;

    pdb_draw_heading(printer, result);
    if (drawn.series == 1)
        draw_list(&drawn);
    else if (!draw_numbers(&drawn, width > names ? width - names : 0))
        draw_bars(&drawn, printer->options.width > 0 ? width : width + drawn.name_width - names);
}
