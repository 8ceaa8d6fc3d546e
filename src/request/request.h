/* What the fronts need beyond the public API: the declarations behind reports, and requests that take more parameters.
 * The functions fail as base/fail.h describes. */
#ifndef PDB_REQUEST_REQUEST_H
#define PDB_REQUEST_REQUEST_H

#include "base/pool.h"
#include "model/report.h"

/* NULL after the last, or if there is none of that name. */
const pdb_report *pdb_report_at(size_t index);
const pdb_report *pdb_report_named(const char *name);

/* The parameters of a profdb_selection, and of the options structs that several fronts fill in. */
extern const pdb_parameter pdb_selection_parameters[], pdb_ingest_parameters[], pdb_flame_parameters[],
    pdb_export_parameters[];

/* A request that the pool owns. With a report, it takes the selection's parameters and the report's. */
profdb_request *pdb_request_new(pdb_pool *pool, const pdb_report *report);
/* Makes a request that has no report run this one, and take its parameters. Returns the report's options. */
void *pdb_request_add_report(profdb_request *request, const pdb_report *report);
/* Also takes `parameters`, which set fields of `options`. Both must outlive the request. One that has the name of an
 * earlier parameter takes its place. */
void pdb_request_add(profdb_request *request, const pdb_parameter *parameters, void *options);
void pdb_request_add_one(profdb_request *request, const pdb_parameter *parameter, void *options);

/* NULL after the last, or if the request takes none of that name. */
const pdb_parameter *pdb_request_parameter(const profdb_request *request, size_t index);
const pdb_parameter *pdb_request_find(const profdb_request *request, const char *name);
const char *const *pdb_request_names(pdb_pool *pool, const profdb_request *request);

/* The selection that its report runs on. */
profdb_selection *pdb_request_selection(profdb_request *request);

void pdb_request_set(profdb_request *request, const char *name, const char *value);
bool pdb_request_has(const profdb_request *request, const char *name);
/* Sets each parameter that has a `table_default` and was not given. */
void pdb_request_set_table_defaults(profdb_request *request);

/* A handle that is closed with the pool. */
profdb *pdb_open_in_pool(pdb_pool *pool, const char *path, const profdb_open_options *options);
/* A place for a public function to put its result, which is then freed with the pool. */
profdb_result **pdb_result_slot(pdb_pool *pool);

#endif
