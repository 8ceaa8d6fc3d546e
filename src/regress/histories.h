/* Searching each history in a selection: there is one for each service, metric and group of --by. Metrics that only
 * repeat another are left out. */
#ifndef PDB_REGRESS_HISTORIES_H
#define PDB_REGRESS_HISTORIES_H

#include "regress/verdict.h"

typedef struct pdb_history_info {
    const char *service, *metric;
    pdb_cell group;
    const char *order_by; /* the label that orders it, or NULL for time */
    int64_t profiles, first_ns, last_ns;
    bool searched;     /* it had enough data to show a change worth reporting */
    const char *doubt; /* why a change could hide in it, or NULL */
    bool silent, retired;
    bool inconsistent; /* its profiles cannot be read as one history */
    double detectable; /* NaN if unknown */
} pdb_history_info;

typedef struct pdb_regress_job {
    pdb_pool *pool;
    profdb *db;
    profdb_selection selection;
    profdb_regress_options options;
    profdb_result *result; /* for warnings */

    const pdb_repository *repository; /* or NULL */
    pdb_strings keys;                 /* the labels of --by */
    PDB_ARRAY(pdb_history_info) histories;
    pdb_findings findings;
    pdb_verdict verdict;
    pdb_map restarts;                /* for pdb_find_leaks */
    const pdb_stored_metric *metric; /* if all the histories have the same */
    pdb_temporality temporality;
    pdb_int128 total; /* of their values, with PDB_MAX_DECIMALS */
    int64_t profiles; /* each counted once, whatever its metrics */
    pdb_map counted;  /* their weights, by id */
} pdb_regress_job;

/* Fills in what follows `result`. */
void pdb_search_histories(pdb_regress_job *job);

#endif
