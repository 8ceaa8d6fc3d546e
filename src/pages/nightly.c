/* The nightly report: its windows, its services, and the order of the work. */
#include "pages/nightly.h"
#include "base/clock.h"
#include "base/map.h"
#include "query/compaction_warnings.h"
#include "query/parallel.h"

static int64_t earlier(int64_t time_ns, int64_t by_ns) {
    return time_ns > INT64_MIN + by_ns + PDB_DAY ? time_ns - by_ns : time_ns;
}

static int64_t time_or(const char *text, const char *what, int64_t otherwise) {
    return text ? pdb_time_from(text, what) : otherwise;
}

static void resolve_windows(pdb_nightly *report) {
    const profdb_nightly_options *options = &report->options;
    pdb_window *window = &report->window, *base = &report->base;
    window->to_ns = time_or(report->selection.to, "--to", pdb_step_start(pdb_now_ns(), PDB_MINUTE) + PDB_MINUTE);
    window->from_ns = time_or(report->selection.from, "--from", earlier(window->to_ns, PDB_DAY));
    base->to_ns = time_or(options->base_to, "--base-to", window->from_ns);
    base->from_ns = time_or(options->base_from, "--base-from", earlier(base->to_ns, 7 * PDB_DAY));
    if (window->from_ns >= window->to_ns || base->from_ns >= base->to_ns)
        pdb_fail(PROFDB_USAGE, "the %s must start before it ends",
                 window->from_ns >= window->to_ns ? "window" : "base");
    if (base->to_ns > window->from_ns)
        pdb_fail(PROFDB_USAGE, "the base must end by the window's start, %s",
                 pdb_time_text(report->pool, window->from_ns));
    int64_t start_ns = earlier(window->to_ns, options->history_ns > 0 ? options->history_ns : 90 * PDB_DAY);
    report->history = (pdb_window){start_ns < base->from_ns ? start_ns : base->from_ns, window->to_ns};
}

profdb_selection pdb_nightly_selection(pdb_pool *pool, const pdb_nightly *report, const pdb_nightly_service *service,
                                       pdb_window window) {
    profdb_selection selection = report->selection;
    selection.size = sizeof selection;
    selection.from = window.from_ns == INT64_MIN ? NULL : pdb_time_text(pool, window.from_ns);
    selection.to = pdb_time_text(pool, window.to_ns);
    if (service) {
        const char **names = PDB_NEW(pool, const char *, 2);
        names[0] = service->name;
        selection.services = names;
        selection.metric = service->metric;
        if (pdb_last_measurement(service)->series->temporality == PDB_GAUGE) /* a gauge has no rate */
            selection.rate = selection.per_work = false;
    }
    return selection;
}

profdb_result *pdb_nightly_run(pdb_pool *pool, profdb *db, const pdb_report *query, profdb_selection selection,
                               const void *options) {
    profdb_result *result;
    profdb_error error;
    pdb_check(query->run(db, &selection, options, &result, &error), &error);
    return pdb_result_adopt(pool, result);
}

pdb_measurements pdb_service_measurements(const pdb_nightly_service *service, pdb_window window) {
    pdb_measurements part = {service->measurements.items, service->measurements.count};
    for (; part.count && part.items->time_ns < window.from_ns; part.count--)
        part.items++;
    while (part.count && part.items[part.count - 1].time_ns >= window.to_ns)
        part.count--;
    return part;
}

static int by_names(const void *left, const void *right) {
    const pdb_nightly_service *a = left, *b = right;
    return pdb_same(a->name, b->name) ? strcmp(a->metric, b->metric) : strcmp(a->name, b->name);
}

static void find_services(pdb_nightly *report, pdb_window window) {
    profdb_selection selection = pdb_nightly_selection(report->pool, report, NULL, window);
    const pdb_resolved_selection *resolved = pdb_resolve_all_metrics(report->pool, report->db, &selection);
    pdb_map positions = {.pool = report->pool};
    PDB_EACH (measurement, resolved->measurements) {
        const pdb_series *series = measurement->series;
        uint64_t key = pdb_pair((uint32_t)series->service->id, (uint32_t)series->metric->id);
        pdb_nightly_service *service =
            PDB_FIND_OR_PUSH(report->pool, report->services, &positions, key,
                             (pdb_nightly_service){.name = series->service->name, .metric = series->metric->name});
        PDB_PUSH(report->pool, service->measurements, *measurement);
    }
    PDB_SORT(report->services, by_names);
}

/* Whether the metric only repeats another, as Go's `samples` repeats `cpu`. The store gives such metrics one vector. */
static bool repeats_another(const pdb_nightly *report, const pdb_nightly_service *service) {
    PDB_EACH (other, report->services) {
        const pdb_stored_metric *ours = service->measurements.items->series->metric,
                                *theirs = other->measurements.items->series->metric;
        bool same = pdb_same(ours->sample, "samples") && other != service && pdb_same(ours->type, theirs->type) &&
                    other->measurements.count == service->measurements.count;
        for (size_t at = 0; same && at < service->measurements.count; at++) {
            const pdb_measurement *a = &service->measurements.items[at], *b = &other->measurements.items[at];
            same = a->profile_id == b->profile_id && (!a->total || a->vector_metric_id == b->vector_metric_id);
        }
        if (same && !pdb_same(theirs->sample, "samples"))
            return true;
    }
    return false;
}

static void find_silent_services(pdb_nightly *report) {
    const pdb_nightly_service *latest = NULL;
    PDB_EACH (service, report->services) {
        if (!latest || pdb_last_measurement(service)->time_ns > pdb_last_measurement(latest)->time_ns)
            latest = service;
        bool is_last = service == &report->services.items[report->services.count - 1];
        if (!is_last && pdb_same(service->name, service[1].name))
            continue;
        if (pdb_last_measurement(latest)->time_ns < report->window.from_ns)
            PDB_PUSH(report->pool, report->silent, latest);
        latest = NULL;
    }
}

static void find_regressions(pdb_nightly *report) {
    const profdb_nightly_options *ours = &report->options;
    profdb_regress_options options = PROFDB_OPTIONS(profdb_regress_options, .min_change = ours->min_change,
                                                    .min_share = ours->min_share, .version_label = ours->version_label,
                                                    .known_json = ours->known_json, .order_by = ours->order_by);
    profdb_selection selection = pdb_nightly_selection(report->pool, report, NULL, report->history);
    /* These options only say how pages show costs. regress chooses its own measure. */
    selection.aggregate = PROFDB_NATURAL;
    selection.rate = selection.all_instances = false;
    selection.step_ns = 0;
    report->summary = pdb_nightly_run(report->pool, report->db, &pdb_report_regress, selection, &options);
    PDB_EACH (history, pdb_field_cell(report->summary, "histories").compound->fields)
        PDB_EACH (service, report->services)
            if (pdb_same(service->name, pdb_object_field(history->value, "service").text))
                service->order_by =
                    service->order_by ? service->order_by : pdb_text_of(pdb_object_field(history->value, "order_by"));
}

static void warn_of_rounded_windows(pdb_nightly *report) {
    profdb_selection selection = pdb_nightly_selection(report->pool, report, NULL, report->window);
    pdb_resolved_selection *resolved = pdb_resolve_all_metrics(report->pool, report->db, &selection);
    resolved->warnings = (pdb_warnings){0}; /* the report has its own words for an empty window */
    const int64_t edges[] = {report->window.from_ns, report->window.to_ns, report->base.from_ns, report->base.to_ns};
    for (size_t at = 0; at < PDB_COUNT(edges); at++)
        pdb_warn_of_rounded_edge(resolved, edges[at]);
    pdb_selection_pass_warnings(resolved, report->summary);
}

static void warn_of_unequal_sums(pdb_nightly *report) {
    const profdb_selection *selection = &report->selection;
    uint64_t length = (uint64_t)report->window.to_ns - (uint64_t)report->window.from_ns;
    if (selection->aggregate == PROFDB_SUM && !selection->rate && !selection->per_work &&
        length != (uint64_t)report->base.to_ns - (uint64_t)report->base.from_ns)
        pdb_result_warn(report->summary, "unequal_windows",
                        "the window and the base differ in length, which alone makes their sums "
                        "differ; without --aggregate sum, costs are rates or means");
}

static void check_all(const profdb_error *outcomes, size_t count) {
    for (size_t at = 0; at < count; at++)
        pdb_check(outcomes[at].status, &outcomes[at]);
}

typedef struct report_step {
    const pdb_nightly *report;
    pdb_nightly_task *task;
} report_step;

static void run_task(pdb_pool *scratch, pdb_query_thread thread, void *context, size_t index) {
    const report_step *step = context;
    pdb_nightly own = *step->report;
    own.pool = thread.pool;
    own.db = thread.db;
    own.folder = pdb_folder_share(scratch, own.folder);
    step->task(scratch, &own, index);
    pdb_folder_finish_file(own.folder);
}

static const profdb_error *try_all(pdb_nightly *report, pdb_nightly_task *task, size_t count) {
    return pdb_run_in_parallel(report->threads, run_task, &(report_step){report, task}, count);
}

static void run_all(pdb_nightly *report, pdb_nightly_task *task, size_t count) {
    check_all(try_all(report, task, count), count);
}

/* The findings follow the services in one list, so that no thread is idle while a large service's page is made. */
static void write_page(pdb_pool *scratch, pdb_nightly *report, size_t index) {
    if (index >= report->services.count) {
        pdb_write_finding_page(scratch, report, index - report->services.count);
        return;
    }
    pdb_nightly_service *service = &report->services.items[index];
    if (pdb_service_measurements(service, report->window).count && !repeats_another(report, service))
        pdb_write_service_page(scratch, report, service);
    atomic_store(&service->is_settled, true);
}

/* If one service's data is inconsistent, the report warns of it and still has the other services' pages. */
static void write_pages(pdb_nightly *report) {
    size_t findings = report->summary->row_count;
    report->findings_begun = PDB_NEW(report->pool, bool, findings);
    const profdb_error *outcomes = try_all(report, write_page, report->services.count + findings);
    PDB_EACH (service, report->services) {
        const profdb_error *error = &outcomes[service - report->services.items];
        if (error->status == PROFDB_CONFLICT || error->status == PROFDB_NOT_FOUND)
            pdb_result_warn(report->summary, "page_failed", "%s has no page for %s: %s", service->name, service->metric,
                            error->message);
        else
            pdb_check(error->status, error);
        atomic_store(&service->is_settled, true);
    }
    check_all(outcomes + report->services.count, findings);
    run_all(report, pdb_write_finding_page, findings);
}

static void end_snapshot(void *db) {
    profdb_snapshot_end(db);
}

int profdb_nightly_write(profdb *db, const profdb_selection *selection, const profdb_nightly_options *options,
                         const char *folder, profdb_result **summary, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_nightly *report = PDB_NEW(trap.pool, pdb_nightly, 1);
    *report = (pdb_nightly){.pool = trap.pool, .db = db};
    pdb_copy_options(&report->selection, sizeof report->selection, selection);
    pdb_copy_options(&report->options, sizeof report->options, options);
    if (report->selection.granularity != PROFDB_BY_FUNCTION || report->selection.profiles)
        pdb_fail(PROFDB_USAGE, "a report follows functions over time, and takes neither --granularity nor --profile");
    if (!report->options.title)
        report->options.title = "Profile report";
    resolve_windows(report);
    report->folder = pdb_folder_begin(trap.pool, folder, db ? pdb_warehouse_path(db) : "");
    profdb_error failure;
    pdb_check(profdb_snapshot_begin(db, &failure), &failure);
    pdb_defer(trap.pool, end_snapshot, db);
    report->threads = pdb_query_threads_new(trap.pool, db, SIZE_MAX);

    find_services(report, report->history);
    if (!report->services.count)
        find_services(report, (pdb_window){INT64_MIN, report->window.to_ns});
    find_silent_services(report);
    find_regressions(report);
    warn_of_rounded_windows(report);
    warn_of_unequal_sums(report);
    report->charts = PDB_NEW(trap.pool, pdb_cell, report->summary->row_count);
    run_all(report, pdb_chart_regressions, report->services.count);
    write_pages(report);
    pdb_write_summaries(report);
    pdb_folder_commit(report->folder);
    if (summary)
        *summary = pdb_result_release(report->summary);
    return pdb_trap_leave(&trap);
}
