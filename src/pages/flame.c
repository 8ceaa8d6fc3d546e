/* profdb_flame_write: checking its options, and writing the graph in the chosen format. */
#include "pages/flame.h"
#include "pages/html.h"
#include "query/sides.h"

static void write_flame(pdb_flame *flame, profdb_flame_format format, const profdb_output *output) {
    if (format == PROFDB_FLAME_HTML) {
        const char *title = pdb_format(flame->pool, "%s · flame graph", flame->options.title);
        pdb_page *page = pdb_page_begin(flame->pool, output, title, "page.css,viewer.css");
        pdb_write_flame_data(&page->data, &page->json, flame, format);
        pdb_page_end(page, "flame_page.js");
        return;
    }
    pdb_sink sink = pdb_sink_new(flame->pool, output);
    if (format == PROFDB_FLAME_SVG) {
        pdb_write_flame_svg(&sink, flame);
    } else {
        pdb_json_writer json = {.out = &sink.text};
        pdb_json_begin_object(&json, NULL);
        pdb_write_flame_data(&sink, &json, flame, format);
        pdb_json_end_object(&json);
    }
    pdb_putc(&sink.text, '\n');
    pdb_sink_flush(&sink);
}

void pdb_flame_set_verdict(pdb_flame *flame, const profdb_result *diff) {
    pdb_result_set(flame->about, "verdict", pdb_field_cell(diff, "verdict"));
    pdb_result_set(flame->about, "reason", pdb_field_cell(diff, "reason"));
    pdb_result_set(flame->about, "measure", pdb_field_cell(diff, "measure"));
    pdb_copy_warnings(flame->about->pool, &flame->about->warnings, &diff->warnings);
}

void pdb_flame_run_diff(pdb_flame *flame, profdb *db, const profdb_selection *selection) {
    const profdb_flame_options *ours = &flame->options;
    profdb_diff_options options = PROFDB_OPTIONS(profdb_diff_options, .base = ours->base, .absolute = ours->absolute,
                                                 .shares = ours->shares, .limit = 1);
    profdb_result *diff;
    profdb_error error;
    pdb_check(profdb_diff(db, selection, &options, &diff, &error), &error);
    pdb_flame_set_verdict(flame, pdb_result_adopt(flame->pool, diff));
}

int profdb_flame_write(profdb *db, const profdb_selection *selection, const profdb_flame_options *options,
                       profdb_flame_format format, const profdb_output *output, profdb_result **about,
                       profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_flame_options, ours, options);
    pdb_resolve_base(&ours.base, ours.base_selection);
    if ((unsigned)format > PROFDB_FLAME_FUNCTION || (unsigned)ours.layout > PROFDB_ROOT_AT_BOTTOM)
        pdb_fail(PROFDB_USAGE, "unknown format or layout for a flame graph");
    if (!(ours.min_fraction >= 0 && ours.min_fraction <= 1))
        pdb_fail(PROFDB_USAGE, "--min-fraction must be from 0 to 1");
    if (ours.path && !*ours.path)
        ours.path = NULL;
    if (ours.path && format != PROFDB_FLAME_SVG && format != PROFDB_FLAME_VIEW)
        pdb_fail(PROFDB_USAGE,
                 "--path is for pictures and single views; in a page, click to zoom, or narrow it with --focus");
    pdb_flame *flame = pdb_flame_new(trap.pool, db, selection, ours);
    /* Colours are no test of significance, so a differential page also gets the verdict. A picture has no place for it.
     */
    if (pdb_base_is_given(&ours.base) && (format == PROFDB_FLAME_HTML || format == PROFDB_FLAME_DATA))
        pdb_flame_run_diff(flame, db, selection);
    write_flame(flame, format, output);
    if (about)
        *about = pdb_result_release(flame->about);
    return pdb_trap_leave(&trap);
}
