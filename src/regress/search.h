/* The causes of a history's changes: find the strongest change, blame the part that explains it best, take it out of
 * the counts, and repeat. */
#ifndef PDB_REGRESS_SEARCH_H
#define PDB_REGRESS_SEARCH_H

#include "regress/judge.h"

#define PDB_DEFAULT_MIN_CHANGE 0.05
/* Traffic alone moves a whole service's rate by a few percent. */
#define PDB_DEFAULT_MIN_RATE_CHANGE 0.15
#define PDB_DEFAULT_MIN_SHARE 0.0002

/* With fewer, "no regression" would mean nothing. */
#define PDB_MIN_SAMPLES 200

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
    const pdb_judge *judge;
    uint32_t part;
    pdb_cause cause;
    pdb_fit fit;
    double ratio;   /* its cost after to that before; as a share, against the rest of the service */
    double p_value; /* corrected */
    pdb_strings path, alike;
} pdb_change;

typedef struct pdb_search {
    pdb_pool *pool;
    double min_change, min_share; /* 0 is the default */
    PDB_ARRAY(pdb_change) changes;
    bool cut_short; /* there were too many changes to explain them all */
} pdb_search;

/* Adds the changes that this judge sees in what earlier ones left. */
void pdb_search_with(pdb_search *search, const pdb_judge *judge);

/* About how many samples it accounts for, to compare it with others in its history. */
double pdb_change_size(const pdb_change *change);
const char *pdb_cause_name(pdb_cause cause);

#endif
