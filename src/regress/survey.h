/* Visiting each history in a selection: each service, each of its metrics that says something of its own, and each
 * group of labels. */
#ifndef PDB_REGRESS_SURVEY_H
#define PDB_REGRESS_SURVEY_H

#include "regress/verdict.h"

typedef struct pdb_surveyed {
    const char *service, *metric;
    pdb_cell group;
    const char *order_by; /* the label that orders it, or NULL for time */
    int64_t profiles, first_ns, last_ns;
    bool searched;     /* it had enough data to show a change worth reporting */
    const char *doubt; /* why a change could hide in it, or NULL */
    bool silent, retired;
    bool inconsistent; /* its profiles cannot be read as one history */
    double detectable; /* NaN if unknown */
} pdb_surveyed;

typedef struct pdb_survey {
    pdb_pool *pool;
    profdb *db;
    profdb_selection selection;
    profdb_regress_options options;
    profdb_result *result; /* for warnings */

    const pdb_repository *repository; /* or NULL */
    pdb_strings keys;                 /* the labels of --by */
    PDB_ARRAY(pdb_surveyed) histories;
    pdb_findings findings;
    pdb_verdict verdict;
    pdb_map restarts;                /* for pdb_find_leaks */
    const pdb_stored_metric *metric; /* if all the histories have the same */
    pdb_temporality temporality;
    pdb_int128 total; /* of their values, with PDB_MAX_DECIMALS */
    int64_t profiles; /* each counted once, whatever its metrics */
    pdb_map counted;
} pdb_survey;

/* Fills in what follows `result`. */
void pdb_survey_run(pdb_survey *survey);

#endif
