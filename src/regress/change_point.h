/* Placing a change to the profile, and measuring what lies on each side of it. */
#ifndef PDB_REGRESS_PLACE_H
#define PDB_REGRESS_PLACE_H

#include "regress/search.h"

/* Values are in the metric's unit. */
typedef struct pdb_evidence {
    size_t first, end; /* points */
    double part, whole;
    double profiles, seconds, work;
} pdb_evidence;

typedef enum pdb_standing {
    PDB_CONFIRMED,
    PDB_TOO_RECENT, /* it may yet be a spike */
    PDB_DISMISSED,  /* seen profile by profile, it is a spike, or load */
} pdb_standing;

typedef struct pdb_change_point {
    pdb_standing standing;
    size_t point;            /* the first with the change */
    size_t earliest, latest; /* it is one of these, 19 times in 20 */
    bool deploy;
    pdb_evidence before, after;
} pdb_change_point;

pdb_change_point pdb_place(pdb_pool *pool, const pdb_change *change);

#endif
