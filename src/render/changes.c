#include "render/changes.h"
#include <math.h>

enum { MAX_SUSPECTS = 5 };

void pdb_draw_verdict(pdb_printer *printer, const profdb_result *result) {
    const char *verdict = pdb_field_cell(result, "verdict").text;
    const char *reason = pdb_field_cell(result, "reason").text;
    bool unknown = pdb_same(verdict, "unknown");
    bool markdown = pdb_is_markdown(printer);
    pdb_puts(&printer->sink.text, markdown ? "**" : "");
    pdb_draw_text(printer,
                  unknown                   ? PDB_YELLOW
                  : pdb_same(verdict, "ok") ? PDB_GREEN
                                            : PDB_RED,
                  pdb_format(printer->pool, "%s%s", unknown ? "cannot tell: " : "", reason));
    pdb_puts(&printer->sink.text, markdown ? "**\n" : "\n");
}

const char *pdb_ratio_text(pdb_pool *pool, double ratio) {
    if (!isfinite(ratio) || ratio == 0)
        return ratio == 0 ? "gone" : "new";
    return pdb_format(pool, ratio >= 100 ? "×%.0f" : ratio >= 1 ? "×%.3g" : "×%.2g", ratio);
}

static void begin_line(pdb_printer *printer, const char *words) {
    pdb_puts(&printer->sink.text, pdb_is_markdown(printer) ? "- " : "");
    pdb_draw_text(printer, PDB_DIM, words);
}

static void draw_suspect(pdb_printer *printer, pdb_cell suspect) {
    pdb_pool *pool = printer->pool;
    const char *service = pdb_text_of(pdb_object_field(suspect, "service")),
               *name = pdb_text_of(pdb_object_field(suspect, "function"));
    const char *version = pdb_text_of(pdb_object_field(suspect, "version"));
    const char *metric = pdb_text_of(pdb_object_field(suspect, "metric"));
    pdb_cell runs = pdb_object_field(suspect, "runs_needed");
    begin_line(printer, "suspect: ");
    name = pdb_format(pool, "%s%s%s", service ? service : "", service ? ": " : "", name ? name : "the whole");
    pdb_draw_name(printer, PDB_BOLD, name);
    pdb_draw_line(printer, NULL,
                  pdb_format(pool, " adds %s%s%s (%s)%s%s; %s",
                             pdb_human_text(pool, pdb_object_field(suspect, "share_change"), PROFDB_SHARE, NULL),
                             metric ? " of " : "", metric ? metric : "",
                             pdb_ratio_text(pool, pdb_cell_real(pdb_object_field(suspect, "ratio"))),
                             version ? " in " : "", version ? version : "",
                             runs.type == PROFDB_NULL
                                 ? "more runs like these may not settle it"
                                 : pdb_format(pool, "about %lld more run%s would settle it", (long long)runs.units,
                                              pdb_plural((int64_t)runs.units))));
}

void pdb_draw_doubts(pdb_printer *printer, const profdb_result *result) {
    const pdb_fields *suspects = &pdb_field_cell(result, "suspects").compound->fields;
    for (size_t i = 0; i < suspects->count && i < MAX_SUSPECTS; i++)
        draw_suspect(printer, suspects->items[i].value);
    double small = pdb_cell_real(pdb_field_cell(result, "detectable")),
           large = pdb_cell_real(pdb_field_cell(result, "detectable_large"));
    if (isnan(large))
        return;
    begin_line(printer, pdb_format(printer->pool,
                                   "could have missed: %s in a function with 10%% of the cost, %s in one with 1%%",
                                   pdb_ratio_text(printer->pool, 1 + large), pdb_ratio_text(printer->pool, 1 + small)));
    pdb_putc(&printer->sink.text, '\n');
}
