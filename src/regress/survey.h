/* Visiting each history in a selection: each service, each of its metrics that says something of its own, and each
 * group of labels. */
#ifndef PDB_REGRESS_SURVEY_H
#define PDB_REGRESS_SURVEY_H

#include "regress/finding.h"

typedef struct pdb_surveyed {
    const char *service, *metric;
    pdb_cell group;
    int64_t profiles, first_ns, last_ns;
    int64_t usual_gap_ns; /* few gaps between its profiles are longer */
    bool searched;        /* it had enough data */
    bool silent;
    double detectable; /* NaN if unknown */
} pdb_surveyed;

typedef struct pdb_survey {
    pdb_pool *pool;
    profdb *db;
    profdb_selection selection;
    profdb_regress_options options;
    profdb_result *result; /* for warnings */

    PDB_ARRAY(pdb_surveyed) histories;
    pdb_findings findings;
    const pdb_stored_metric *metric; /* if all the histories have the same */
    pdb_temporality temporality;
    pdb_int128 total; /* of their values, with PDB_MAX_DECIMALS */
    int64_t profiles; /* each counted once, whatever its metrics */
    pdb_map counted;
} pdb_survey;

/* The share of the function for which `detectable` is given. */
#define PDB_TYPICAL_SHARE 0.01
#define PDB_MIN_BINS 5

/* Fills in what follows `result`. */
void pdb_survey_run(pdb_survey *survey);

#endif
