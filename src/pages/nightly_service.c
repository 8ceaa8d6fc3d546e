/* The page of one service and metric, which src/web/service_page.js shows. */
#include "pages/flame.h"
#include "pages/nightly.h"
#include "query/conditions.h"

enum { HOTSPOTS = 25, HOT_LINES = 40, SOURCE_CONTEXT = 2, MAX_NAME_PART = 60 };

typedef struct service_page {
    pdb_pool *pool;
    pdb_nightly *report;
    pdb_nightly_service *service;
    profdb_base base; /* empty if it has no profiles */
    pdb_flame *flame;
    const profdb_result *changes, *heat;
    pdb_cell category_trends, function_trends;
} service_page;

/* Keeps only what is safe in any file system and URL. Returns false if the text had to change. */
static bool put_name_part(pdb_buffer *name, const char *text, bool is_metric) {
    bool whole = strlen(text) <= MAX_NAME_PART;
    for (size_t at = 0; text[at] && at < MAX_NAME_PART; at++) {
        char letter = text[at], lower = (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
        bool safe = (lower >= 'a' && lower <= 'z') || pdb_is_digit(lower) || lower == '_' || (lower == '-' && at);
        bool separates = is_metric && letter == ':';
        pdb_putc(name, (char)(safe ? lower : separates ? '.' : '_'));
        whole &= (safe && lower == letter) || separates;
    }
    pdb_putc(name, '.');
    return whole;
}

const char *pdb_page_name(pdb_pool *pool, const char *first, const char *second) {
    pdb_buffer name = pdb_buffer_new(pool);
    bool whole = put_name_part(&name, first, false);
    if (!put_name_part(&name, second, true) || !whole) {
        const char *both = pdb_format(pool, "%s\n%s", first, second);
        pdb_putf(&name, "%016llx.", (unsigned long long)pdb_hash(both, strlen(both)));
    }
    pdb_puts(&name, "html");
    return name.data;
}

static pdb_window base_and_window(const pdb_nightly *report) {
    return (pdb_window){report->base.from_ns, report->window.to_ns};
}

static profdb_selection selection_in(const service_page *page, pdb_window window) {
    return pdb_nightly_selection(page->pool, page->report, page->service, window);
}

/* The window and the base differ in length, so costs are rates or, where there are no durations, means. */
static profdb_selection cost_selection(const service_page *page, pdb_window window) {
    profdb_selection selection = selection_in(page, window);
    if (selection.rate || selection.per_work || selection.aggregate != PROFDB_NATURAL)
        return selection;
    pdb_measurements measurements = pdb_service_measurements(page->service, base_and_window(page->report));
    selection.rate = pdb_last_measurement(page->service)->duration_ns > 0;
    PDB_EACH (measurement, measurements)
        selection.rate &=
            measurement->series->temporality != PDB_GAUGE && (measurement->duration_ns || measurement->first);
    selection.aggregate = selection.rate ? PROFDB_NATURAL : PROFDB_MEAN;
    return selection;
}

static const profdb_result *cost_in(const service_page *page, pdb_window window) {
    return pdb_nightly_run(page->report->pool, page->report->db, &pdb_report_categories, cost_selection(page, window),
                           NULL);
}

static const char *version_key(const pdb_nightly *report) {
    return report->options.version_label ? report->options.version_label : "version";
}

static void find_hotspots(service_page *page) {
    profdb_selection selection = selection_in(page, page->report->window);
    profdb_top_options top = PROFDB_OPTIONS(profdb_top_options, .limit = HOTSPOTS);
    profdb_diff_options diff = PROFDB_OPTIONS(profdb_diff_options, .base = page->base, .shares = true);
    page->service->hottest = pdb_nightly_run(page->report->pool, page->report->db, &pdb_report_top, selection, &top);
    selection.rate = selection.per_work = selection.all_instances = false;
    if (page->base.from)
        page->changes = pdb_nightly_run(page->pool, page->report->db, &pdb_report_diff, selection, &diff);
}

static void find_trends(service_page *page) {
    profdb *db = page->report->db;
    const profdb_result *hottest = page->service->hottest;
    profdb_selection selection = cost_selection(page, base_and_window(page->report));
    const char *order_by = pdb_set_chart_steps(page->pool, page->service, base_and_window(page->report), &selection);
    profdb_timeline_options options = PROFDB_OPTIONS(profdb_timeline_options, .order_by = order_by);
    const profdb_result *timeline = pdb_nightly_run(page->pool, db, &pdb_report_timeline, selection, &options);
    page->service->trend = pdb_chart_data(page->report->pool, timeline, "value", NULL);
    options.categories = true;
    timeline = pdb_nightly_run(page->pool, db, &pdb_report_timeline, selection, &options);
    page->category_trends = pdb_chart_data(page->pool, timeline, "share", NULL);
    pdb_strings names = {0};
    for (size_t row = 0; row < hottest->row_count; row++)
        PDB_PUSH(page->pool, names, pdb_named_cell(hottest, row, "name").text);
    if (!names.count)
        return;
    options = PROFDB_OPTIONS(profdb_timeline_options, .functions = pdb_strings_list(page->pool, &names), .self = true,
                             .order_by = order_by);
    timeline = pdb_nightly_run(page->pool, db, &pdb_report_timeline, selection, &options);
    page->function_trends = pdb_chart_data(page->pool, timeline, "share", NULL);
}

const profdb_result *pdb_nightly_heat(pdb_pool *pool, const pdb_nightly *report, const profdb_selection *selection,
                                      profdb_heatmap_options options) {
    options.size = sizeof options;
    options.limit = HOT_LINES;
    options.source = report->options.source;
    options.context = SOURCE_CONTEXT;
    options.version_label = report->options.version_label;
    profdb_result *result;
    profdb_error error;
    int status = profdb_heatmap(report->db, selection, &options, &result, &error);
    pdb_check(status == PROFDB_NOT_FOUND ? PROFDB_IO : status, &error); /* a missing --source fails the report */
    return pdb_result_adopt(pool, result);
}

/* Of the window's profiles, the one that comes last in the history's order. */
static const char *furthest_version(const service_page *page) {
    const pdb_nightly_service *service = page->service;
    profdb_selection selection = selection_in(page, page->report->window);
    profdb_timeline_options options =
        PROFDB_OPTIONS(profdb_timeline_options,
                       .order_by = pdb_set_chart_steps(page->pool, service, page->report->window, &selection));
    const profdb_result *steps =
        pdb_nightly_run(page->pool, page->report->db, &pdb_report_timeline, selection, &options);
    const char *version = NULL;
    PDB_EACH (each, service->measurements) {
        const char *rank = pdb_label_value(page->pool, each->series->labels, service->order_by);
        if (rank && steps->row_count && pdb_same(rank, pdb_named_cell(steps, steps->row_count - 1, "rank").text))
            version = pdb_label_value(page->report->pool, each->series->labels, version_key(page->report));
    }
    return version;
}

/* The version that was deployed last, unless it has not reported in the window. */
static const char *latest_version(const service_page *page) {
    const char *key = version_key(page->report), *latest = page->service->deploys.latest;
    pdb_measurements window = pdb_service_measurements(page->service, page->report->window);
    for (size_t at = window.count; latest && at-- > 0;) {
        const char *version = pdb_label_value(page->pool, window.items[at].series->labels, key);
        if (version && pdb_same(version, latest))
            return latest;
    }
    return pdb_find_deploys(page->report->pool, window, key).latest;
}

/* Lines move between versions, so only the latest is shown. */
static void find_line_heat(service_page *page) {
    const pdb_nightly *report = page->report;
    profdb_selection selection = selection_in(page, report->window);
    pdb_strings conditions = {0};
    for (const char *const *condition = selection.where; condition && *condition; condition++)
        PDB_PUSH(page->pool, conditions, *condition);
    if (page->service->version)
        PDB_PUSH(page->pool, conditions, pdb_equality(page->pool, version_key(report), page->service->version));
    selection.where = pdb_strings_list(page->pool, &conditions);
    page->heat =
        pdb_nightly_heat(page->pool, report, &selection, (profdb_heatmap_options){.sort = PROFDB_HEAT_BY_SELF});
}

static void put_hotspots(pdb_json_writer *json, const service_page *page) {
    const profdb_result *hottest = page->service->hottest;
    pdb_interner names = {.pool = page->pool};
    pdb_json_begin_array(json, "hotspots");
    for (size_t row = 0; row < hottest->row_count; row++) {
        pdb_intern_text(&names, pdb_named_cell(hottest, row, "name").text);
        pdb_json_put_cell(json, NULL, pdb_row_object(page->pool, hottest, row));
    }
    pdb_json_end_array(json);
    pdb_json_begin_array(json, "changes");
    for (size_t row = 0; page->changes && row < page->changes->row_count; row++) {
        const char *name = pdb_named_cell(page->changes, row, "name").text;
        if (pdb_interned(&names, name, strlen(name)) != PDB_NONE)
            pdb_json_put_cell(json, NULL, pdb_row_object(page->pool, page->changes, row));
    }
    pdb_json_end_array(json);
    pdb_json_put_cell(json, "change_suspects",
                      page->changes ? pdb_field_cell(page->changes, "suspects") : pdb_list(page->pool));
}

static void write_page(const service_page *page) {
    const pdb_nightly_service *service = page->service;
    const char *title =
        pdb_format(page->pool, "%s · %s · %s", service->name, service->metric, page->report->options.title);
    const profdb_output *file = pdb_folder_file(page->report->folder, service->page);
    pdb_page *html = pdb_page_begin(page->pool, file, title, "page.css,viewer.css,report.css");
    pdb_json_writer *json = &html->json;
    pdb_json_put_fields(json, &pdb_service_entry(page->pool, service, true).compound->fields);
    pdb_put_page_basics(json, page->report, service);
    pdb_json_put_cell(json, "category_trends", page->category_trends);
    pdb_json_put_cell(json, "function_trends", page->function_trends);
    put_hotspots(json, page);
    pdb_write_json(&html->data, json, "heat", page->heat);
    pdb_json_begin_object(json, "flame");
    pdb_write_flame_data(&html->data, json, page->flame, PROFDB_FLAME_DATA);
    pdb_json_end_object(json);
    pdb_page_end(html, "service_page.js");
}

void pdb_write_service_page(pdb_pool *scratch, pdb_nightly *report, pdb_nightly_service *service) {
    service_page page = {.pool = scratch, .report = report, .service = service};
    service->cost = cost_in(&page, report->window);
    if (pdb_service_measurements(service, report->base).count) {
        profdb_selection base = selection_in(&page, report->base);
        page.base = (profdb_base){.from = base.from, .to = base.to};
        service->base_cost = cost_in(&page, report->base);
    }
    service->deploys = pdb_find_deploys(report->pool, service->measurements, version_key(report));
    service->version = service->order_by ? furthest_version(&page) : latest_version(&page);
    find_hotspots(&page);
    find_trends(&page);
    find_line_heat(&page);
    profdb_selection selection = selection_in(&page, report->window);
    page.flame = pdb_flame_new(scratch, report->db, &selection, (profdb_flame_options){.base = page.base});
    if (page.changes && page.flame->by_share)
        pdb_flame_set_verdict(page.flame, page.changes);
    else if (page.changes) /* the hotspots' shares would hide a slowdown of the whole */
        pdb_flame_run_diff(page.flame, report->db, &selection);
    service->page = pdb_page_name(report->pool, service->name, service->metric);
    write_page(&page);
}
