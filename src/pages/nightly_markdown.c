/* summary.md: the index in brief, for mail and chat. */
#include "pages/nightly.h"
#include "render/changes.h"

typedef struct new_rows {
    const profdb_result *found;
    pdb_indexes rows;
} new_rows;

static const char *time_text(pdb_pool *pool, int64_t time_ns) {
    return pdb_human_text(pool, pdb_time(time_ns), PROFDB_PLAIN, NULL);
}

static pdb_table_cell regression_cell(void *context, pdb_pool *pool, size_t index, size_t column) {
    const new_rows *unreported = context;
    const profdb_result *found = unreported->found;
    size_t row = unreported->rows.items[index];
    pdb_cell function = pdb_named_cell(found, row, "function"), ratio = pdb_named_cell(found, row, "ratio");
    bool leak = pdb_named_cell(found, row, "growth_per_hour").type != PROFDB_NULL;
    const char *cells[] = {
        pdb_named_cell(found, row, "service").text,
        pdb_named_cell(found, row, "metric").text,
        function.type == PROFDB_TEXT ? function.text : "(the whole service)",
        leak ? pdb_format(pool, "%s an hour", pdb_named_text(pool, found, row, "growth_per_hour"))
             : pdb_named_text(pool, found, row, "cost"),
        pdb_ratio_text(pool, pdb_cell_real(ratio)),
        pdb_named_text(pool, found, row, "time"),
        pdb_named_text(pool, found, row, "version"),
        pdb_finding_page(pool, found, row),
    };
    return (pdb_table_cell){cells[column]};
}

static void draw_regressions(pdb_printer *printer, const profdb_result *found) {
    static const pdb_table_column columns[] = {{"service"},
                                               {"metric"},
                                               {"function", .code = true},
                                               {"added", .right = true},
                                               {"ratio", .right = true},
                                               {"since"},
                                               {"version"},
                                               {"page"}};
    new_rows unreported = {found};
    for (uint32_t row = 0; row < found->row_count; row++)
        if (!pdb_named_cell(found, row, "known").units)
            PDB_PUSH(printer->pool, unreported.rows, row);
    if (unreported.rows.count) {
        pdb_puts(&printer->sink.text, "\n## New regressions\n\n");
        pdb_draw_table(printer, columns, PDB_COUNT(columns), unreported.rows.count, regression_cell, &unreported);
    }
    if (unreported.rows.count < found->row_count)
        pdb_putf(&printer->sink.text, "\nRegressions reported before and still there: %zu.\n",
                 found->row_count - unreported.rows.count);
}

static pdb_table_cell service_cell(void *context, pdb_pool *pool, size_t row, size_t column) {
    const pdb_nightly_service *service = &((const pdb_nightly_service *)context)[row];
    const char *cells[] = {
        service->name,
        service->metric,
        pdb_human_text(pool, pdb_field_cell(service->cost, "total"), PROFDB_AMOUNT,
                       pdb_text_of(pdb_field_cell(service->cost, "unit"))),
        pdb_signed_text(pool, pdb_service_change(service), PROFDB_SHARE, NULL),
        service->hottest->row_count ? pdb_named_cell(service->hottest, 0, "name").text : NULL,
    };
    return (pdb_table_cell){cells[column]};
}

static void draw_services(pdb_printer *printer, const pdb_nightly *report) {
    static const pdb_table_column columns[] = {{"service"},
                                               {"metric"},
                                               {"cost", .right = true},
                                               {"change", .right = true},
                                               {"hottest function", .code = true}};
    PDB_ARRAY(pdb_nightly_service) shown = {0};
    PDB_EACH (service, report->services)
        if (service->page)
            PDB_PUSH(printer->pool, shown, *service);
    if (!shown.count)
        return;
    pdb_puts(&printer->sink.text, "\n## Services\n\n");
    pdb_draw_table(printer, columns, PDB_COUNT(columns), shown.count, service_cell, shown.items);
}

static void draw_line(pdb_printer *printer, const char *before, const char *text, const char *after) {
    pdb_puts(&printer->sink.text, before);
    pdb_draw_text(printer, NULL, text);
    pdb_puts(&printer->sink.text, after);
}

void pdb_write_summary_markdown(const pdb_nightly *report, const profdb_output *output) {
    pdb_pool *pool = report->pool;
    pdb_printer printer = {.pool = pool, .sink = pdb_sink_new(pool, output), .options.format = PROFDB_AS_MARKDOWN};
    pdb_buffer *out = &printer.sink.text;
    const char *verdict = pdb_field_cell(report->summary, "verdict").text;
    bool regressed = pdb_same(verdict, "regression");
    pdb_cell notice = pdb_field_cell(report->summary, "notice");
    draw_line(&printer, "# ", report->options.title, "\n\n");
    pdb_putf(out, "%s to %s UTC, against %s to %s.\n\n", time_text(pool, report->window.from_ns),
             time_text(pool, report->window.to_ns), time_text(pool, report->base.from_ns),
             time_text(pool, report->base.to_ns));
    if (regressed && notice.type == PROFDB_TEXT)
        draw_line(&printer, "**No profiles in this window:** ", notice.text, ".\n\n");
    pdb_putf(out, "**%s:** ",
             regressed                 ? "Action needed"
             : pdb_same(verdict, "ok") ? "Nothing to act on"
                                       : "Cannot tell");
    draw_line(&printer, "", pdb_field_cell(report->summary, "reason").text, ".\n");
    draw_regressions(&printer, report->summary);
    draw_services(&printer, report);
    pdb_puts(out, report->silent.count ? "\n## Gone silent\n\n" : "");
    PDB_EACH (service, report->silent)
        draw_line(&printer, "- ", (*service)->name,
                  pdb_format(pool, ": last profile %s\n", time_text(pool, pdb_last_measurement(*service)->time_ns)));
    pdb_puts(out, report->summary->warnings.texts.count ? "\n## Warnings\n\n" : "");
    PDB_EACH (warning, report->summary->warnings.texts)
        draw_line(&printer, "- ", *warning, "\n");
    pdb_sink_flush(&printer.sink);
}
