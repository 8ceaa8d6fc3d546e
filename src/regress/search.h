/* The causes of a history's changes: find the largest significant change, blame the candidate that explains it best,
 * take it out of the counts, and repeat. */
#ifndef PDB_REGRESS_SEARCH_H
#define PDB_REGRESS_SEARCH_H

#include "regress/shape.h"

/* Rows of a pdb_parameter list, for options of `type`. */
#define PDB_THRESHOLD_PARAMETERS(type)                                                      \
    {"min-change", PROFDB_KIND_POSITIVE, offsetof(type, min_change), "X",                   \
     "the smallest change to report, as a part of the function's cost; default 5%"},        \
    {                                                                                       \
        "min-share", PROFDB_KIND_POSITIVE, offsetof(type, min_share), "X",                  \
            "the smallest change to report, as a part of the service's cost; default 0.02%" \
    }

typedef enum pdb_cause { PDB_REGRESSION, PDB_IMPROVEMENT, PDB_MOVED } pdb_cause;

typedef struct pdb_change {
    const pdb_test_model *model;
    uint32_t candidate;
    pdb_cause cause;
    bool suspect; /* large, but not proven */
    pdb_fit fit;
    double ratio; /* its cost after to that before, at equal load */
    double size;  /* as a share of the service */
    pdb_strings path, alike;
} pdb_change;

typedef struct pdb_search {
    pdb_pool *pool;
    double min_change, min_share; /* 0 is the default */
    PDB_ARRAY(pdb_change) changes;
    bool cut_short; /* there were too many changes to explain them all */
} pdb_search;

/* Adds the changes in what earlier searches left. By share, by level and by exact values it tests the functions; else
 * the whole. */
void pdb_search_with(pdb_search *search, const pdb_test_model *model);
const char *pdb_cause_name(pdb_cause cause);

#endif
