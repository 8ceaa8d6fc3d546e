/* The page of one regression, which src/web/finding_page.js shows. */
#include "pages/flame.h"
#include "pages/nightly.h"

/* One of a finding's `queries`. */
typedef struct comparison {
    profdb_selection selection;
    profdb_base base;
    bool absolute;
} comparison;

static const char *text_in(pdb_cell parameters, const char *name) {
    return pdb_text_of(pdb_object_field(parameters, name));
}

/* A parameter's one value, or its several. */
static const char *const *texts_in(pdb_pool *pool, pdb_cell parameters, const char *name) {
    pdb_cell value = pdb_object_field(parameters, name);
    pdb_strings texts = {0};
    if (value.type == PROFDB_TEXT)
        PDB_PUSH(pool, texts, value.text);
    if (value.type == PROFDB_JSON)
        PDB_EACH (item, value.compound->fields)
            PDB_PUSH(pool, texts, item->value.text);
    return pdb_strings_list(pool, &texts);
}

static comparison comparison_of(pdb_pool *pool, const pdb_nightly *report, size_t row, const char *query) {
    pdb_cell given = pdb_object_field(pdb_named_cell(report->summary, row, "queries"), query);
    return (comparison){
        .selection = PROFDB_OPTIONS(
            profdb_selection, .services = texts_in(pool, given, "service"), .metric = text_in(given, "metric"),
            .from = text_in(given, "from"), .to = text_in(given, "to"), .where = texts_in(pool, given, "where"),
            .focus = text_in(given, "focus"), .ignore = text_in(given, "ignore"), .hide = text_in(given, "hide"),
            .rate = pdb_object_field(given, "rate").units != 0,
            .per_work = pdb_object_field(given, "per_work").units != 0, .repo = report->selection.repo),
        .base = {.from = text_in(given, "base_from"),
                 .to = text_in(given, "base_to"),
                 .where = texts_in(pool, given, "base_where")},
        .absolute = pdb_object_field(given, "absolute").units != 0,
    };
}

const char *pdb_finding_page(pdb_pool *pool, const profdb_result *found, size_t row) {
    return pdb_page_name(pool, "finding", pdb_named_cell(found, row, "id").text);
}

pdb_cell pdb_finding_entry(pdb_pool *pool, const pdb_nightly *report, size_t row) {
    pdb_cell finding = pdb_row_object(pool, report->summary, row);
    pdb_object_add(finding, "chart", report->charts[row]);
    pdb_object_add(finding, "page", pdb_text(pdb_finding_page(pool, report->summary, row)));
    return finding;
}

static const pdb_nightly_service *service_of(const pdb_nightly *report, pdb_cell finding) {
    PDB_EACH (service, report->services)
        if (pdb_same(service->name, text_in(finding, "service")) &&
            pdb_same(service->metric, text_in(finding, "metric")))
            return service;
    return NULL;
}

static void put_graph(pdb_pool *parent, pdb_page *html, const pdb_nightly *report, size_t row, const char *function) {
    pdb_pool *pool = pdb_pool_new(parent);
    comparison sides = comparison_of(pool, report, row, "diff");
    profdb_flame_options options = {.base = sides.base, .absolute = sides.absolute, .function = function};
    pdb_json_begin_object(&html->json, "flame");
    pdb_write_flame_data(&html->data, &html->json, pdb_flame_new(pool, report->db, &sides.selection, options),
                         PROFDB_FLAME_FUNCTION);
    pdb_json_end_object(&html->json);
    pdb_pool_free(pool);
}

static void put_lines(pdb_pool *pool, pdb_page *html, const pdb_nightly *report, size_t row, const char *function) {
    comparison sides = comparison_of(pool, report, row, "heatmap");
    profdb_heatmap_options options = {.sort = function ? PROFDB_HEAT_BY_TOTAL : PROFDB_HEAT_BY_SELF,
                                      .function = function,
                                      .base = sides.base,
                                      .absolute = sides.absolute};
    pdb_write_json(&html->data, &html->json, "heat", pdb_nightly_heat(pool, report, &sides.selection, options));
}

void pdb_write_finding_page(pdb_pool *scratch, pdb_nightly *report, size_t row) {
    pdb_cell finding = pdb_finding_entry(scratch, report, row);
    const pdb_nightly_service *service = service_of(report, finding);
    if (report->findings_begun[row] || (service && !atomic_load(&service->is_settled)))
        return;
    report->findings_begun[row] = true;
    const char *function = text_in(finding, "function");
    const char *title = pdb_format(scratch, "%.300s · %s · %s", function ? function : "The whole service",
                                   text_in(finding, "service"), report->options.title);
    const profdb_output *file = pdb_folder_file(report->folder, pdb_strdup(report->pool, text_in(finding, "page")));
    pdb_page *html = pdb_page_begin(scratch, file, title, "page.css,viewer.css,report.css");
    pdb_json_put_string(&html->json, "title", report->options.title);
    pdb_json_put_string(&html->json, "service_page", service ? service->page : NULL);
    pdb_json_put_cell(&html->json, "finding", finding);
    put_graph(scratch, html, report, row, function);
    put_lines(scratch, html, report, row, function);
    pdb_page_end(html, "finding_page.js");
}
