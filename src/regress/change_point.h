/* Placing a change to the profile, and measuring what lies on each side of it. */
#ifndef PDB_REGRESS_CHANGE_POINT_H
#define PDB_REGRESS_CHANGE_POINT_H

#include "regress/search.h"

typedef struct pdb_side_sums {
    size_t first, end; /* points */
    double own, whole; /* the candidate's and the service's, in the metric's unit */
    double profiles, seconds, work;
} pdb_side_sums;

typedef struct pdb_change_point {
    size_t point;            /* the first with the change */
    size_t earliest, latest; /* it is one of these, 19 times in 20 */
    bool deploy;
    bool too_recent; /* it may yet be a spike */
    bool spike;      /* seen profile by profile, it is over */
    double ratio;    /* the cost after to that before, at equal load */
    pdb_side_sums before, after;
} pdb_change_point;

pdb_change_point pdb_change_point_of(pdb_pool *pool, const pdb_change *change);
void pdb_side_add_bin(pdb_side_sums *side, const pdb_candidates *all, uint32_t candidate, size_t bin);

#endif
