/* Where in the call tree a change lies. */
#ifndef PDB_REGRESS_BLAME_H
#define PDB_REGRESS_BLAME_H

#include "regress/shape.h"

/* Pairs of arrays are for the window's two sides, and hold remaining counts. */
typedef struct pdb_blame {
    pdb_pool *pool;
    const pdb_test_model *model;
    const pdb_candidates *all;
    double exposures[2];
    double *nodes[2];  /* each node's own */
    double *sums[2];   /* each candidate's */
    double noise;      /* the variance of a typical function's change, beyond that of sampling */
    pdb_region region; /* of the blamed candidate */
    double *shared;    /* each candidate's recorded count within the region, in all bins */
} pdb_blame;

/* It starts by blaming `candidate`. */
pdb_blame pdb_blame_new(pdb_pool *pool, const pdb_test_model *model, pdb_contrast window, uint32_t candidate);
/* Passes the blame on to the overlapping candidate whose change alone explains the counts best. */
void pdb_blame_best(pdb_blame *blame);

/* The chi-squared of some stacks' two counts, against the hypothesis that their ratio is `ratio`. */
double pdb_blame_deviance(const pdb_blame *blame, const double counts[2], double ratio);
/* For each node, how much of the change lies in it, with its descendants unless the blame is on a function's self. */
const double *pdb_blame_shifts(const pdb_blame *blame);

/* The names, from the root, of the calls that carry the most of the change. */
pdb_strings pdb_blame_path(pdb_pool *pool, const pdb_blame *blame);
/* The function's former names, and the other functions that have nearly the same samples. */
pdb_strings pdb_blame_alike(pdb_pool *pool, const pdb_blame *blame);
/* The fraction of what the candidate gained that others under the same caller lost, or the reverse. */
double pdb_blame_moved(const pdb_blame *blame);

#endif
