/* A comparison: both sides, the verdict, and for each function the change with its interval. */
#include "render/changes.h"

enum { BASE_SELF, SELF, SELF_CHANGE, BASE_TOTAL, TOTAL, TOTAL_CHANGE, MARGIN, RATIO, STATUS, NAME, COLUMNS };

static bool by_value(const profdb_result *result) {
    return pdb_same(pdb_field_cell(result, "measure").text, "value");
}

static const char *style_of(const profdb_result *result, size_t row, double change) {
    if (!pdb_named_cell(result, row, "significant").units)
        return PDB_DIM;
    return pdb_named_cell(result, row, "cause").type == PROFDB_NULL ? NULL : change > 0 ? PDB_RED : PDB_GREEN;
}

static pdb_table_cell name_cell(pdb_pool *scratch, const profdb_result *result, size_t row) {
    const char *name = pdb_named_cell(result, row, "name").text;
    if (pdb_named_cell(result, row, "line").type != PROFDB_NULL)
        name = pdb_format(scratch, "%s:%s", name, pdb_named_text(scratch, result, row, "line"));
    return (pdb_table_cell){name, pdb_named_cell(result, row, "cause").type == PROFDB_NULL ? NULL : PDB_BOLD};
}

static pdb_table_cell cell_at(void *context, pdb_pool *scratch, size_t row, size_t column) {
    static const char *const sources[] = {"base_self", "self", "self_change", "base_total", "total", "total_change"};
    const profdb_result *result = context;
    profdb_role role = by_value(result) ? PROFDB_AMOUNT : PROFDB_SHARE;
    const char *unit = pdb_field_cell(result, "unit").text;
    double change = pdb_cell_real(pdb_named_cell(result, row, column == SELF_CHANGE ? "self_change" : "total_change"));
    switch (column) {
    case NAME:
        return name_cell(scratch, result, row);
    case STATUS: {
        bool caused = pdb_named_cell(result, row, "cause").type != PROFDB_NULL;
        return (pdb_table_cell){pdb_named_text(scratch, result, row, caused ? "cause" : "status"),
                                style_of(result, row, change)};
    }
    case RATIO:
        return (pdb_table_cell){pdb_ratio_text(scratch, pdb_cell_real(pdb_named_cell(result, row, "ratio"))),
                                style_of(result, row, change)};
    case MARGIN: {
        double margin = pdb_cell_real(pdb_named_cell(result, row, "total_change_high")) - change;
        return (pdb_table_cell){pdb_human_text(scratch, pdb_real(margin), role, unit), PDB_DIM};
    }
    case SELF_CHANGE:
    case TOTAL_CHANGE:
        return (pdb_table_cell){pdb_signed_text(scratch, change, role, unit), style_of(result, row, change)};
    default:
        return (pdb_table_cell){pdb_named_text(
            scratch, result, row, pdb_format(scratch, "%s%s", sources[column], by_value(result) ? "" : "_share"))};
    }
}

static void draw_side(pdb_printer *printer, const profdb_result *result, const char *title, const char *prefix) {
    pdb_pool *pool = printer->pool;
#define FIELD(name) pdb_field_cell(result, pdb_format(pool, "%s" name, prefix))
    int64_t profiles = (int64_t)FIELD("profiles").units;
    const char *line = pdb_format(pool, "%s%lld profile%s", title, (long long)profiles, pdb_plural(profiles));
    if (profiles)
        line = pdb_format(pool, "%s · total %s · %.16s to %.16s UTC", line,
                          pdb_human_text(pool, FIELD("total"), PROFDB_AMOUNT, pdb_field_cell(result, "unit").text),
                          pdb_human_text(pool, FIELD("first_time"), PROFDB_PLAIN, NULL),
                          pdb_human_text(pool, FIELD("last_time"), PROFDB_PLAIN, NULL));
#undef FIELD
    pdb_puts(&printer->sink.text, pdb_is_markdown(printer) ? "- " : "");
    pdb_draw_line(printer, NULL, line);
}

void pdb_draw_diff(pdb_printer *printer, const profdb_result *result) {
    static const pdb_table_column columns[COLUMNS] = {{"base self", .right = true, .optional = true},
                                                      {"self", .right = true, .optional = true},
                                                      {"self change", .right = true},
                                                      {"base total", .right = true},
                                                      {"total", .right = true},
                                                      {"change", .right = true},
                                                      {"±", .right = true},
                                                      {"ratio", .right = true},
                                                      {"status"},
                                                      {"name", .shrinks = true, .code = true}};

    bool markdown = pdb_is_markdown(printer);
    const char *metric = pdb_field_cell(result, "metric").text;
    pdb_draw_verdict(printer, result);
    pdb_puts(&printer->sink.text, markdown ? "\n" : "");
    if (metric) {
        bool sampling = pdb_same(pdb_field_cell(result, "method").text, "sampling");
        pdb_draw_text(printer, NULL,
                      pdb_format(printer->pool, "%s, compared by %s%s", metric, by_value(result) ? "value" : "share",
                                 sampling ? " and sampling error alone" : ""));
        pdb_puts(&printer->sink.text, markdown ? "\n\n" : "\n");
    }
    draw_side(printer, result, "base:      ", "base_");
    draw_side(printer, result, "selection: ", "");
    pdb_draw_doubts(printer, result);
    if (!result->row_count)
        return;
    pdb_putc(&printer->sink.text, '\n');
    if (result->shape == PDB_TREE)
        pdb_draw_rows(printer, result);
    else
        pdb_draw_table(printer, columns, COLUMNS, result->row_count, cell_at, (void *)result);
}
