/* The plain layout of a result's rows or tree, chosen from its columns' roles. */
#include "render/table.h"

#include <math.h>
#include <stdio.h>

enum { BAR_WIDTH = 10, NUMBER_WIDTH = 10, NAME_WIDTH = 36, MIN_LEVELS = 4, MAX_LEVELS = 64, CACHED_TEXTS = 4096 };

typedef struct shown_column {
    size_t source;
    bool is_bar;
    double largest;
} shown_column;

/* Sampled values repeat, and writing them for people is most of the cost of a long table. */
typedef struct cached_text {
    double value;
    size_t column; /* its position plus 1; 0 marks an empty entry */
    char text[48];
} cached_text;

typedef struct rows {
    const profdb_result *result;
    PDB_ARRAY(pdb_table_column) columns;
    PDB_ARRAY(shown_column) shown;
    cached_text *texts; /* NULL where rows have units of their own */

    int name_column, depth_column; /* -1 where there is none */
    size_t levels;                 /* how many levels of a tree are indented before the indentation starts anew */
    bool *has_next;                /* by row: a later sibling follows */
    bool *open;                    /* by depth: the same, for the ancestors of the row being drawn */
} rows;

static size_t depth_of(const rows *drawn, size_t row) {
    return (size_t)pdb_result_cell(drawn->result, row, (size_t)drawn->depth_column).units;
}

static void find_siblings(pdb_pool *pool, rows *drawn) {
    size_t count = drawn->result->row_count;
    drawn->has_next = PDB_NEW(pool, bool, count);
    drawn->open = PDB_NEW(pool, bool, count + 1);
    for (size_t row = count; row--;) {
        size_t depth = depth_of(drawn, row);
        drawn->has_next[row] = drawn->open[depth];
        drawn->open[depth] = true;
        drawn->open[depth + 1] = false;
    }
}

static const char *branches(pdb_pool *scratch, const rows *drawn, size_t row) {
    size_t depth = depth_of(drawn, row);
    drawn->open[depth] = drawn->has_next[row];
    if (!depth)
        return NULL;
    size_t skipped = (depth - 1) / drawn->levels * drawn->levels;
    pdb_buffer text = pdb_buffer_new(scratch);
    if (skipped)
        pdb_putf(&text, "+%zu ", skipped);
    for (size_t level = skipped + 1; level < depth; level++)
        pdb_puts(&text, drawn->open[level] ? "│ " : "  ");
    pdb_puts(&text, drawn->has_next[row] ? "├ " : "└ ");
    return text.data;
}

static const char *text_at(const rows *drawn, pdb_pool *scratch, size_t row, size_t source, double value) {
    if (!drawn->texts || isnan(value) || !pdb_is_quantity(drawn->result->columns[source].role))
        return pdb_cell_text(scratch, drawn->result, row, source);
    cached_text *known = &drawn->texts[(pdb_hash(&value, sizeof value) + source) % CACHED_TEXTS];
    if (known->column == source + 1 && known->value == value)
        return pdb_strdup(scratch, known->text);
    const char *text = pdb_cell_text(scratch, drawn->result, row, source);
    bool fits = snprintf(known->text, sizeof known->text, "%s", text) < (int)sizeof known->text;
    known->column = fits ? source + 1 : 0;
    known->value = value;
    return text;
}

static pdb_table_cell cell_at(void *context, pdb_pool *scratch, size_t row, size_t column) {
    const rows *drawn = context;
    const profdb_result *result = drawn->result;
    shown_column shown = drawn->shown.items[column];
    pdb_cell cell = pdb_result_cell(result, row, shown.source);
    double value = pdb_cell_real(cell), size = fabs(value);
    if (shown.is_bar)
        return (pdb_table_cell){pdb_bar_text(scratch, size / shown.largest, BAR_WIDTH), PDB_YELLOW};
    pdb_table_cell made = {text_at(drawn, scratch, row, shown.source, value)};
    if (cell.type == PROFDB_NULL || (size == 0 && pdb_is_quantity(result->columns[shown.source].role)))
        made.style = PDB_DIM;
    if (drawn->depth_column >= 0 && (int)shown.source == drawn->name_column)
        made.prefix = branches(scratch, drawn, row);
    return made;
}

/* `self_share` reads as `self %`, and `duration_ns` as `duration`. */
static const char *title_of(pdb_pool *pool, const profdb_column *column) {
    pdb_slice name = pdb_slice_of(column->name);
    if (column->role == PROFDB_SHARE && pdb_slice_ends(name, "_share"))
        return pdb_format(pool, "%.*s %%", (int)name.size - 6, name.data);
    if (column->role == PROFDB_DURATION && pdb_slice_ends(name, "_ns"))
        return pdb_strndup(pool, name.data, name.size - 3);
    return column->name;
}

static void add_column(pdb_pool *pool, rows *drawn, size_t source, bool *wants_bar) {
    const profdb_result *result = drawn->result;
    const profdb_column *column = &result->columns[source];
    bool filled = false, textual = false, timed = false;
    double largest = 0;
    for (size_t row = 0; row < result->row_count && !textual; row++) {
        pdb_cell cell = pdb_result_cell(result, row, source);
        filled |= cell.type != PROFDB_NULL;
        timed |= cell.type == PROFDB_TIME;
        textual = cell.type == PROFDB_TEXT || cell.type == PROFDB_JSON;
        if (column->role == PROFDB_SHARE)
            largest = fmax(largest, fabs(pdb_cell_real(cell)));
    }
    /* A report's column that is null throughout is left out. A column of SQL, which has no help, always stays. */
    if (!filled && column->help)
        return;
    PDB_PUSH(
        pool, drawn->columns,
        (pdb_table_column){title_of(pool, column), .right = !textual && !timed, .shrinks = textual, .code = textual});
    PDB_PUSH(pool, drawn->shown, (shown_column){.source = source});
    if (*wants_bar && largest > 0) {
        PDB_PUSH(pool, drawn->columns, (pdb_table_column){"", .optional = true});
        PDB_PUSH(pool, drawn->shown, (shown_column){.source = source, .is_bar = true, .largest = largest});
        *wants_bar = false;
    }
}

static size_t levels_for(int64_t width, size_t column_count) {
    int64_t levels = (width - (int64_t)(column_count - 1) * NUMBER_WIDTH - NAME_WIDTH) / 2;
    return width <= 0 || levels > MAX_LEVELS ? MAX_LEVELS : levels < MIN_LEVELS ? MIN_LEVELS : (size_t)levels;
}

static void draw_aligned(pdb_printer *printer, const profdb_result *result) {
    bool wants_bar = result->shape != PDB_TREE && printer->options.width > 0;
    rows drawn = {.result = result,
                  .name_column = pdb_column_with_role(result, PROFDB_NAME),
                  .depth_column = pdb_column_with_role(result, PROFDB_DEPTH)};
    for (size_t source = 0; source < result->column_count; source++)
        if ((int)source != drawn.name_column && (!result->columns[source].detail || printer->options.details))
            add_column(printer->pool, &drawn, source, &wants_bar);
    /* Names vary most in length, so they go last, where they need no padding. */
    if (drawn.name_column >= 0)
        add_column(printer->pool, &drawn, (size_t)drawn.name_column, &wants_bar);
    if (pdb_column_with_role(result, PROFDB_UNIT) < 0)
        drawn.texts = PDB_NEW(printer->pool, cached_text, CACHED_TEXTS);
    if (drawn.depth_column >= 0) {
        drawn.levels = levels_for(printer->options.width, drawn.columns.count);
        find_siblings(printer->pool, &drawn);
    }
    pdb_draw_table(printer, drawn.columns.items, drawn.columns.count, result->row_count, cell_at, &drawn);
}

void pdb_draw_rows(pdb_printer *printer, const profdb_result *result) {
    /* Markdown's tables cannot indent, so a tree is a block of code. No name can end the block, as lines start with
     * numbers. */
    bool fenced = result->shape == PDB_TREE && pdb_is_markdown(printer) && result->row_count;
    if (!fenced) {
        draw_aligned(printer, result);
        return;
    }
    pdb_puts(&printer->sink.text, "```\n");
    printer->options.format = PROFDB_AS_TABLE;
    draw_aligned(printer, result);
    printer->options.format = PROFDB_AS_MARKDOWN;
    pdb_puts(&printer->sink.text, "```\n");
}

void pdb_draw_result(pdb_printer *printer, const profdb_result *result) {
    pdb_draw_heading(printer, result);
    pdb_draw_rows(printer, result);
}
