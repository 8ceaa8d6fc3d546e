/* The listing of services and metrics. Labels are too long to go beside them, so they get a table of their own. */
#include "render/table.h"

static pdb_table_cell metric_cell(void *result, pdb_pool *scratch, size_t row, size_t column) {
    static const char *const names[] = {"service", "metric", "temporality", "profiles", "first_time", "last_time"};
    const char *text = pdb_named_text(scratch, result, row, names[column]);
    bool is_time = pdb_named_cell(result, row, names[column]).type == PROFDB_TIME;
    return (pdb_table_cell){is_time ? pdb_format(scratch, "%.16s", text) : text};
}

static pdb_table_cell label_cell(void *texts, pdb_pool *scratch, size_t row, size_t column) {
    (void)scratch;
    return (pdb_table_cell){((const char **)texts)[row * 3 + column]};
}

/* Three texts for each row of the second table. A service's metrics mostly share their labels, which appear once. */
static pdb_strings label_texts(pdb_pool *pool, const profdb_result *result) {
    static const char *const kinds[][2] = {{"labels", "profiles"}, {"sample_labels", "samples"}};
    pdb_interner seen = {.pool = pool};
    pdb_strings texts = {0};
    for (size_t row = 0; row < result->row_count; row++)
        for (size_t kind = 0; kind < PDB_COUNT(kinds); kind++) {
            const char *service = pdb_named_text(pool, result, row, "service");
            const char *labels = pdb_named_text(pool, result, row, kinds[kind][0]);
            size_t known = seen.keys.count;
            if (!*labels || pdb_intern_text(&seen, pdb_format(pool, "%zu %s\n%s", kind, service, labels)) < known)
                continue;
            PDB_PUSH(pool, texts, service);
            PDB_PUSH(pool, texts, kinds[kind][1]);
            PDB_PUSH(pool, texts, labels);
        }
    return texts;
}

void pdb_draw_ls(pdb_printer *printer, const profdb_result *result) {
    static const pdb_table_column metric_columns[] = {{"service", .shrinks = true},
                                                      {"metric", .shrinks = true},
                                                      {"kind", .optional = true},
                                                      {"profiles", .right = true},
                                                      {"first"},
                                                      {"last (UTC)"}};
    static const pdb_table_column label_columns[] = {{"service", .shrinks = true}, {"on"}, {"labels", .shrinks = true}};
    pdb_draw_table(printer, metric_columns, PDB_COUNT(metric_columns), result->row_count, metric_cell, (void *)result);
    pdb_strings labels = label_texts(printer->pool, result);
    if (labels.count) {
        pdb_putc(&printer->sink.text, '\n');
        pdb_draw_table(printer, label_columns, PDB_COUNT(label_columns), labels.count / 3, label_cell, labels.items);
    }
}
