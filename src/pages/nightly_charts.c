/* The report's series over time. */
#include "base/clock.h"
#include "pages/nightly.h"

enum { MAX_POINTS = 128 };

static int64_t time_step(pdb_pool *pool, const pdb_nightly_service *service, pdb_window window) {
    static const int64_t seconds[] = {1,   2,    5,    10,   15,    30,    60,    120,   300,   600,
                                      900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800};
    pdb_measurements measurements = pdb_service_measurements(service, window);
    pdb_ids gaps = {0};
    int64_t min_step = 0;
    for (size_t at = 1; at < measurements.count; at++) {
        int64_t gap = measurements.items[at].time_ns - measurements.items[at - 1].time_ns;
        if (gap > 0)
            PDB_PUSH(pool, gaps, gap);
        min_step += gap / MAX_POINTS;
    }
    PDB_SORT(gaps, pdb_compare_int64);
    int64_t usual = gaps.count ? gaps.items[gaps.count / 2] / 10 * 9 : 0;
    min_step = usual > min_step ? usual : min_step;
    for (size_t at = 0; at < PDB_COUNT(seconds); at++)
        if (seconds[at] * PDB_SECOND >= min_step)
            return seconds[at] * PDB_SECOND;
    return (min_step / (7 * PDB_DAY) + 1) * 7 * PDB_DAY;
}

const char *pdb_set_chart_steps(pdb_pool *pool, const pdb_nightly_service *service, pdb_window window,
                                profdb_selection *selection) {
    if (service->order_by) {
        selection->step_ns = 0;
        selection->all_instances = false;
        selection->aggregate = selection->aggregate == PROFDB_LAST ? PROFDB_NATURAL : selection->aggregate;
    } else if (!selection->step_ns) {
        selection->step_ns = time_step(pool, service, window);
    }
    return service->order_by;
}

pdb_cell pdb_chart_data(pdb_pool *pool, const profdb_result *timeline, const char *column, const char *function) {
    pdb_interner names = {.pool = pool};
    PDB_ARRAY(pdb_cell) values = {0};
    pdb_cell all_series = pdb_list(pool), chart = pdb_object(pool), ranks = pdb_list(pool);
    for (size_t row = 0; row < timeline->row_count; row++) {
        pdb_cell followed = pdb_named_cell(timeline, row, "function");
        const char *name = followed.type == PROFDB_TEXT ? followed.text : pdb_named_cell(timeline, row, "series").text;
        if (function && !pdb_same(name, function))
            continue;
        uint32_t number = pdb_intern_text(&names, name);
        if (number >= values.count) {
            pdb_cell series = pdb_object(pool);
            PDB_PUSH(pool, values, pdb_list(pool));
            pdb_object_add(series, "name", pdb_text(pdb_interner_text(&names, number)));
            pdb_object_add(series, "values", values.items[number]);
            pdb_list_add(all_series, series);
        }
        const char *rank = pdb_text_of(pdb_named_cell(timeline, row, "rank"));
        if (rank && !number)
            pdb_list_add(ranks, pdb_text(pdb_strdup(pool, rank)));
        pdb_list_add(values.items[number], pdb_real(pdb_cell_real(pdb_named_cell(timeline, row, column))));
    }
    const char *unit = pdb_same(column, "value") ? pdb_text_of(pdb_field_cell(timeline, "unit")) : "share";
    pdb_object_add(chart, "unit", pdb_text(pdb_strdup(pool, unit)));
    pdb_object_add(chart, "start", timeline->row_count ? pdb_named_cell(timeline, 0, "time") : PDB_NULL);
    pdb_object_add(chart, "step_ns", pdb_field_cell(timeline, "step_ns"));
    if (ranks.compound->fields.count)
        pdb_object_add(chart, "ranks", ranks);
    pdb_object_add(chart, "series", all_series);
    return chart;
}

static const char *text_at(const profdb_result *result, size_t row, const char *column) {
    const char *text = pdb_text_of(pdb_named_cell(result, row, column));
    return text ? text : "";
}

static bool is_of_self(const profdb_result *found, size_t row) {
    return pdb_same(text_at(found, row, "part"), "self");
}

static bool use_same_timeline(const profdb_result *found, size_t a, size_t b) {
    static const char *const columns[] = {"service", "metric", "measure"};
    for (size_t at = 0; at < PDB_COUNT(columns); at++)
        if (!pdb_same(text_at(found, a, columns[at]), text_at(found, b, columns[at])))
            return false;
    return is_of_self(found, a) == is_of_self(found, b) &&
           !*text_at(found, a, "function") == !*text_at(found, b, "function");
}

/* Charts the regression in the `first` row, and with the same query all the later ones that it can serve. */
static void chart_together(pdb_pool *scratch, pdb_nightly *report, const pdb_nightly_service *service, size_t first) {
    const profdb_result *found = report->summary;
    const char *measure = text_at(found, first, "measure");
    pdb_strings functions = {0};
    for (size_t row = first; row < found->row_count; row++)
        if (use_same_timeline(found, first, row) && *text_at(found, row, "function"))
            PDB_PUSH(scratch, functions, text_at(found, row, "function"));
    profdb_selection selection = pdb_nightly_selection(scratch, report, service, report->history);
    selection.step_ns = 0;
    selection.rate = pdb_same(measure, "rate");
    selection.per_work = pdb_same(measure, "work");
    selection.aggregate = pdb_same(measure, "level") ? PROFDB_MEAN : PROFDB_NATURAL;
    selection.all_instances = false;
    profdb_timeline_options options =
        PROFDB_OPTIONS(profdb_timeline_options, .functions = pdb_strings_list(scratch, &functions),
                       .self = functions.count && is_of_self(found, first),
                       .order_by = pdb_set_chart_steps(scratch, service, report->history, &selection));
    const profdb_result *timeline = pdb_nightly_run(scratch, report->db, &pdb_report_timeline, selection, &options);
    for (size_t row = first; row < found->row_count; row++) {
        if (!use_same_timeline(found, first, row))
            continue;
        const char *function = functions.count ? text_at(found, row, "function") : NULL;
        report->charts[row] =
            pdb_chart_data(report->pool, timeline, pdb_same(measure, "share") ? "share" : "value", function);
    }
}

void pdb_chart_regressions(pdb_pool *scratch, pdb_nightly *report, size_t index) {
    const profdb_result *found = report->summary;
    const pdb_nightly_service *service = &report->services.items[index];
    for (size_t row = 0; row < found->row_count; row++)
        if (pdb_same(service->name, text_at(found, row, "service")) &&
            pdb_same(service->metric, text_at(found, row, "metric")) && report->charts[row].type == PROFDB_NULL)
            chart_together(scratch, report, service, row);
}
