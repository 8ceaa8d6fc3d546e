/* Chooses the writer for a format, and the layout for a result. */
#include "render/data.h"
#include "render/table.h"

/* A layout that lacks one of the two formats leaves it to pdb_draw_result. */
static const struct {
    pdb_draw_function *table, *markdown;
    bool draws_details; /* else `details` gets the plain layout */
    bool needs_rows;    /* an empty result gets the plain layout */
} layouts[] = {
    [PDB_LAYOUT_DIFF] = {.table = pdb_draw_diff, .markdown = pdb_draw_diff},
    [PDB_LAYOUT_HEATMAP] = {.table = pdb_draw_heatmap, .draws_details = true},
    [PDB_LAYOUT_LS] = {.table = pdb_draw_ls, .needs_rows = true},
    [PDB_LAYOUT_REGRESS] = {.table = pdb_draw_regress, .markdown = pdb_draw_regress},
    [PDB_LAYOUT_TIMELINE] = {.table = pdb_draw_timeline, .needs_rows = true},
};

static void draw(pdb_printer *printer, const profdb_result *result) {
    bool table = printer->options.format == PROFDB_AS_TABLE;
    pdb_draw_function *own = table ? layouts[result->layout].table : layouts[result->layout].markdown;
    bool applies = own && (!printer->options.details || layouts[result->layout].draws_details) &&
                   (result->row_count || !layouts[result->layout].needs_rows);
    (applies ? own : pdb_draw_result)(printer, result);
}

static void check_format(profdb_format format) {
    if ((unsigned)format > PROFDB_AS_MARKDOWN)
        pdb_fail(PROFDB_USAGE, "there is no format %d", (int)format);
}

int profdb_render(const profdb_result *result, const profdb_render_options *options, const profdb_output *output,
                  profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_printer printer = {.pool = trap.pool, .sink = pdb_sink_new(trap.pool, output)};
    pdb_copy_options(&printer.options, sizeof printer.options, options);
    profdb_format format = printer.options.format;
    check_format(format);
    if (format != PROFDB_AS_TABLE) {
        printer.options.width = 0;
        printer.options.color = false;
    }
    if (format == PROFDB_AS_JSON) {
        pdb_write_json(&printer.sink, &(pdb_json_writer){.out = &printer.sink.text}, NULL, result);
        pdb_putc(&printer.sink.text, '\n');
    } else if (format == PROFDB_AS_CSV) {
        pdb_write_csv_titles(&printer.sink, result, printer.options.terminal);
        pdb_write_csv_rows(&printer.sink, result, printer.options.terminal);
    } else {
        draw(&printer, result);
    }
    pdb_sink_flush(&printer.sink);
    return pdb_trap_leave(&trap);
}

static void put_json_text(pdb_buffer *out, const char *text) {
    pdb_json_put_string(&(pdb_json_writer){.out = out}, NULL, text);
}

int profdb_render_text(const char *text, profdb_format format, const profdb_output *output, profdb_error *error) {
    static void (*const writers[])(pdb_buffer *, const char *) = {[PROFDB_AS_TABLE] = pdb_put_safe,
                                                                  [PROFDB_AS_JSON] = put_json_text,
                                                                  [PROFDB_AS_CSV] = pdb_put_csv,
                                                                  [PROFDB_AS_MARKDOWN] = pdb_put_markdown};
    PDB_TRY(trap, error);
    check_format(format);
    pdb_sink sink = pdb_sink_new(trap.pool, output);
    writers[format](&sink.text, text);
    pdb_sink_flush(&sink);
    return pdb_trap_leave(&trap);
}
