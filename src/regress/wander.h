/* How much of an apparent change could be a level that wanders, as a traffic mix does. */
#ifndef PDB_REGRESS_WANDER_H
#define PDB_REGRESS_WANDER_H

#include <stddef.h>

typedef struct pdb_wander_data {
    size_t count;
    const double *counts, *exposures;
    const double *shape; /* the levels that the change predicts */
    double variance;     /* of sampling, in a unit of exposure */
    double prior;        /* the chance that such a series wanders */
} pdb_wander_data;

/* The factor, at least 1, by which the change's squared score must be divided. */
double pdb_wander_discount(pdb_wander_data data);

#endif
