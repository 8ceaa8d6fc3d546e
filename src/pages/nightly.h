/* The nightly report while it is being made. Its numbers all come from the public reports. */
#ifndef PDB_PAGES_NIGHTLY_H
#define PDB_PAGES_NIGHTLY_H

#include "model/report.h"
#include "pages/folder.h"
#include "pages/html.h"
#include "profdb/pages.h"
#include "profdb/reports.h"
#include "query/deploys.h"
#include "query/resolved_selection.h"
#include "render/table.h"
#include <stdatomic.h>

typedef struct pdb_window {
    int64_t from_ns, to_ns;
} pdb_window;

/* One metric of one service, which gets a page if it has profiles in the window. */
typedef struct pdb_nightly_service {
    const char *name, *metric;
    pdb_measurements measurements; /* of the whole history */
    const char *order_by;          /* the label that orders that history, or NULL for time */
    const char *page;              /* the file's name; NULL until that is written */
    atomic_bool is_settled;        /* `page` will not change */

    /* Filled in while its page is written, for the index and the summaries. */
    const profdb_result *cost, *base_cost; /* from profdb_categories; the second is NULL without a base */
    const profdb_result *hottest;          /* from profdb_top */
    pdb_cell trend;
    pdb_deploys deploys;
    const char *version; /* the latest in the window, or NULL */
} pdb_nightly_service;

typedef struct pdb_nightly {
    pdb_pool *pool;
    profdb *db;
    struct pdb_query_threads *threads;
    profdb_selection selection;
    profdb_nightly_options options;
    pdb_window window, base, history;
    pdb_folder *folder;
    PDB_ARRAY(pdb_nightly_service) services; /* by service and metric */
    /* For each service with no profiles in the window, its latest metric. */
    PDB_ARRAY(const pdb_nightly_service *) silent;
    profdb_result *summary; /* a row for each regression */
    pdb_cell *charts;       /* for each of those rows */
    bool *findings_begun;   /* likewise: whether a thread has taken on its page */
} pdb_nightly;

static inline const pdb_measurement *pdb_last_measurement(const pdb_nightly_service *service) {
    return &service->measurements.items[service->measurements.count - 1];
}

/* The report's selection in another window, narrowed to the service and its metric unless that is NULL. */
profdb_selection pdb_nightly_selection(pdb_pool *pool, const pdb_nightly *report, const pdb_nightly_service *service,
                                       pdb_window window);
extern const pdb_report pdb_report_categories, pdb_report_diff, pdb_report_regress, pdb_report_timeline, pdb_report_top;
/* Runs one of those, and puts its result under `pool`. */
profdb_result *pdb_nightly_run(pdb_pool *pool, profdb *db, const pdb_report *query, profdb_selection selection,
                               const void *options);
/* The service's measurements in the window. */
pdb_measurements pdb_service_measurements(const pdb_nightly_service *service, pdb_window window);

/* Sets the steps of a chart of the window: the service's versions if those order it, else a round time that gives
 * enough points, but no more than it has profiles for. Returns the timeline's `order_by`. */
const char *pdb_set_chart_steps(pdb_pool *pool, const pdb_nightly_service *service, pdb_window window,
                                profdb_selection *selection);
/* A chart's data: a list of `column` for each of the timeline's series, or for that of `function` unless it is NULL. */
pdb_cell pdb_chart_data(pdb_pool *pool, const profdb_result *timeline, const char *column, const char *function);

/* One part of the work, such as a page. `report` is its thread's copy, whose pool lasts as long as the report's. */
typedef void pdb_nightly_task(pdb_pool *scratch, pdb_nightly *report, size_t index);

/* Fills in the `charts` of the service at that index. */
pdb_nightly_task pdb_chart_regressions;

/* Writes the service's page, and fills in its costs, hotspots, trend and deploys. */
void pdb_write_service_page(pdb_pool *scratch, pdb_nightly *report, pdb_nightly_service *service);

/* A file's name, made safe: `first`.`second`.html. Colons in `second` become dots. */
const char *pdb_page_name(pdb_pool *pool, const char *first, const char *second);
/* Line heat for a page, on the report's source if it has some. */
const profdb_result *pdb_nightly_heat(pdb_pool *pool, const pdb_nightly *report, const profdb_selection *selection,
                                      profdb_heatmap_options options);
/* The name of the file for the regression in that row. */
const char *pdb_finding_page(pdb_pool *pool, const profdb_result *found, size_t row);
/* A regression's row, with its chart and the name of its page. */
pdb_cell pdb_finding_entry(pdb_pool *pool, const pdb_nightly *report, size_t row);
/* Writes the page in that row, unless it is begun, or the service's page that it may link to is not settled yet. */
pdb_nightly_task pdb_write_finding_page;

/* The cost's change from the base, as a part of that; NaN if unknown. */
double pdb_service_change(const pdb_nightly_service *service);

/* The data that the index and the other pages share: the windows, and the regressions with their charts. */
void pdb_put_page_basics(pdb_json_writer *json, const pdb_nightly *report, const pdb_nightly_service *only);
/* The service's entry among the summary's `services`. Pages have its trend and deploys too. */
pdb_cell pdb_service_entry(pdb_pool *pool, const pdb_nightly_service *service, bool for_page);
/* Completes `summary`, and writes the index and both summaries. */
void pdb_write_summaries(pdb_nightly *report);
void pdb_write_summary_markdown(const pdb_nightly *report, const profdb_output *output);

#endif
