/* The report's verdict, summary.json, and the index that src/web/index_page.js shows. */
#include "base/clock.h"
#include "pages/nightly.h"
#include <math.h>

enum { SUMMARY_HOTSPOTS = 5 };

double pdb_service_change(const pdb_nightly_service *service) {
    double before = service->base_cost ? pdb_cell_real(pdb_field_cell(service->base_cost, "total")) : NAN;
    return (pdb_cell_real(pdb_field_cell(service->cost, "total")) - before) / fabs(before);
}

static pdb_cell first_rows(pdb_pool *pool, const profdb_result *result, size_t limit) {
    pdb_cell list = pdb_list(pool);
    for (size_t row = 0; row < result->row_count && row < limit; row++)
        pdb_list_add(list, pdb_row_object(pool, result, row));
    return list;
}

pdb_cell pdb_service_entry(pdb_pool *pool, const pdb_nightly_service *service, bool for_page) {
    const profdb_result *cost = service->cost, *base = service->base_cost;
    pdb_cell entry = pdb_object(pool);
    pdb_object_add(entry, "service", pdb_text(service->name));
    pdb_object_add(entry, "metric", pdb_text(service->metric));
    pdb_object_add(entry, "page", pdb_text(service->page));
    pdb_object_add(entry, "unit", pdb_field_cell(cost, "unit"));
    pdb_object_add(entry, "aggregate", pdb_field_cell(cost, "aggregate"));
    pdb_object_add(entry, "cost", pdb_field_cell(cost, "total"));
    pdb_object_add(entry, "base_cost", base ? pdb_field_cell(base, "total") : PDB_NULL);
    pdb_object_add(entry, "change", pdb_real(pdb_service_change(service)));
    pdb_object_add(entry, "profiles", pdb_field_cell(cost, "profiles"));
    pdb_object_add(entry, "base_profiles", base ? pdb_field_cell(base, "profiles") : pdb_integer(0));
    pdb_object_add(entry, "last_time", pdb_time(pdb_last_measurement(service)->time_ns));
    pdb_object_add(entry, "version", pdb_text(service->version));
    pdb_object_add(entry, "categories", first_rows(pool, cost, SIZE_MAX));
    pdb_object_add(entry, "top", first_rows(pool, service->hottest, SUMMARY_HOTSPOTS));
    if (for_page) {
        pdb_object_add(entry, "trend", service->trend);
        pdb_object_add(entry, "deploys", service->deploys.list);
    }
    return entry;
}

static pdb_cell list_services(const pdb_nightly *report, bool for_page) {
    pdb_cell list = pdb_list(report->pool);
    PDB_EACH (service, report->services)
        if (service->page)
            pdb_list_add(list, pdb_service_entry(report->pool, service, for_page));
    return list;
}

static pdb_cell list_silent(const pdb_nightly *report) {
    pdb_cell list = pdb_list(report->pool);
    PDB_EACH (service, report->silent) {
        pdb_cell entry = pdb_object(report->pool);
        pdb_object_add(entry, "service", pdb_text((*service)->name));
        pdb_object_add(entry, "last_time", pdb_time(pdb_last_measurement(*service)->time_ns));
        pdb_list_add(list, entry);
    }
    return list;
}

static bool is_about(pdb_cell service, pdb_cell metric, const pdb_nightly_service *only) {
    return !only || (pdb_same(pdb_text_of(service), only->name) && pdb_same(pdb_text_of(metric), only->metric));
}

/* One of the summary's lists, for all services or for one. */
static void put_list(pdb_json_writer *json, const pdb_nightly *report, const char *name,
                     const pdb_nightly_service *only) {
    pdb_json_begin_array(json, name);
    PDB_EACH (item, pdb_field_cell(report->summary, name).compound->fields)
        if (is_about(pdb_object_field(item->value, "service"), pdb_object_field(item->value, "metric"), only))
            pdb_json_put_cell(json, NULL, item->value);
    pdb_json_end_array(json);
}

/* A list needs none of the long parts, which the finding's own page has. */
static pdb_cell listed_finding(pdb_pool *pool, const pdb_nightly *report, size_t row) {
    static const char *const unlisted[] = {"path", "alike", "command", "queries", "commits", "changed_lines", NULL};
    pdb_cell whole = pdb_finding_entry(pool, report, row), brief = pdb_object(pool);
    PDB_EACH (field, whole.compound->fields)
        if (pdb_index_of(field->name, unlisted) < 0)
            pdb_object_add(brief, field->name, field->value);
    return brief;
}

void pdb_put_page_basics(pdb_json_writer *json, const pdb_nightly *report, const pdb_nightly_service *only) {
    const profdb_result *found = report->summary;
    pdb_pool *pool = json->out->pool;
    pdb_json_put_string(json, "title", report->options.title);
    pdb_json_put_cell(json, "from", pdb_time(report->window.from_ns));
    pdb_json_put_cell(json, "to", pdb_time(report->window.to_ns));
    pdb_json_put_cell(json, "base_from", pdb_time(report->base.from_ns));
    pdb_json_put_cell(json, "base_to", pdb_time(report->base.to_ns));
    pdb_strings filters = pdb_filter_texts(pool, &report->selection);
    pdb_json_put_strings(json, "filters", filters.items, filters.count);
    pdb_json_begin_array(json, "findings");
    for (size_t row = 0; row < found->row_count; row++)
        if (is_about(pdb_named_cell(found, row, "service"), pdb_named_cell(found, row, "metric"), only))
            pdb_json_put_cell(json, NULL, listed_finding(pool, report, row));
    pdb_json_end_array(json);
    put_list(json, report, "suspects", only);
    put_list(json, report, "histories", only);
}

static void write_index(const pdb_nightly *report) {
    static const char *const fields[] = {"verdict", "reason", "notice", "silent"};
    const profdb_output *file = pdb_folder_file(report->folder, "index.html");
    pdb_page *page = pdb_page_begin(report->pool, file, report->options.title, "page.css,report.css");
    pdb_json_writer *json = &page->json;
    pdb_put_page_basics(json, report, NULL);
    for (size_t at = 0; at < PDB_COUNT(fields); at++)
        pdb_json_put_cell(json, fields[at], pdb_field_cell(report->summary, fields[at]));
    pdb_json_put_warnings(json, report->summary);
    pdb_json_put_cell(json, "services", list_services(report, true));
    pdb_page_end(page, "index_page.js");
}

/* Sets `suggested_to`. Returns the notice for a window with no profiles, or else NULL. */
static const char *note_end_of_data(const pdb_nightly *report) {
    int64_t last_ns = INT64_MIN;
    PDB_EACH (service, report->services)
        last_ns = pdb_last_measurement(service)->time_ns > last_ns ? pdb_last_measurement(service)->time_ns : last_ns;
    pdb_result_set(report->summary, "suggested_to", PDB_NULL);
    if (last_ns >= report->window.from_ns)
        return NULL;
    if (last_ns == INT64_MIN)
        return pdb_format(report->pool, "there are no profiles before %s",
                          pdb_time_text(report->pool, report->window.to_ns));
    int64_t reaching_ns = pdb_step_start(last_ns, PDB_HOUR) + PDB_HOUR;
    pdb_result_set(report->summary, "suggested_to", pdb_time(reaching_ns));
    return pdb_format(report->pool, "the data ends at %s, before this report's window; to reach it, give --to %s",
                      pdb_time_text(report->pool, last_ns), pdb_time_text(report->pool, reaching_ns));
}

/* An empty window or a silent service makes the verdict "unknown", unless a regression was found. */
static void resolve_verdict(const pdb_nightly *report, const char *notice) {
    const char *verdict = pdb_field_cell(report->summary, "verdict").text, *doubt = notice;
    if (!doubt && report->silent.count) {
        pdb_strings names = {0};
        pdb_buffer text = pdb_buffer_new(report->pool);
        PDB_EACH (service, report->silent)
            PDB_PUSH(report->pool, names, (*service)->name);
        pdb_puts(&text, "the window has no profiles from ");
        pdb_put_choices(&text, pdb_strings_list(report->pool, &names), 5);
        doubt = text.data;
    }
    if (doubt && !pdb_same(verdict, "regression")) {
        pdb_result_set(report->summary, "verdict", pdb_text("unknown"));
        pdb_result_set(report->summary, "reason", pdb_text(doubt));
    }
}

static void complete_summary(const pdb_nightly *report) {
    profdb_result *summary = report->summary;
    pdb_result_set(summary, "from", pdb_time(report->window.from_ns));
    pdb_result_set(summary, "to", pdb_time(report->window.to_ns));
    pdb_result_set(summary, "base_from", pdb_time(report->base.from_ns));
    pdb_result_set(summary, "base_to", pdb_time(report->base.to_ns));
    pdb_result_set(summary, "history_from", pdb_time(report->history.from_ns));
    const char *notice = note_end_of_data(report);
    pdb_result_set(summary, "notice", pdb_text(notice));
    resolve_verdict(report, notice);
    pdb_result_set(summary, "services", list_services(report, false));
    pdb_result_set(summary, "silent", list_silent(report));
}

/* A service is not silent once the search for regressions finds all its metrics long gone. */
static void leave_out_retired(pdb_nightly *report) {
    size_t kept = 0;
    PDB_EACH (service, report->silent) {
        size_t histories = 0, retired = 0;
        PDB_EACH (history, pdb_field_cell(report->summary, "histories").compound->fields) {
            bool own = pdb_same(pdb_text_of(pdb_object_field(history->value, "service")), (*service)->name);
            histories += own;
            retired += own && pdb_same(pdb_text_of(pdb_object_field(history->value, "status")), "retired");
        }
        if (!histories || retired < histories)
            report->silent.items[kept++] = *service;
    }
    report->silent.count = kept;
}

void pdb_write_summaries(pdb_nightly *report) {
    leave_out_retired(report);
    complete_summary(report);
    write_index(report);
    profdb_render_options as_json = PROFDB_OPTIONS(profdb_render_options, .format = PROFDB_AS_JSON);
    profdb_error error;
    pdb_check(profdb_render(report->summary, &as_json, pdb_folder_file(report->folder, "summary.json"), &error),
              &error);
    pdb_write_summary_markdown(report, pdb_folder_file(report->folder, "summary.md"));
}
