/* Where in the call tree a change lies. */
#ifndef PDB_REGRESS_BLAME_H
#define PDB_REGRESS_BLAME_H

#include "regress/judge.h"

/* Of the parts that changed together with `leader`, the one whose change alone explains the counts best. A part
 * that has several steps gets the one at the leader's time as its fit. */
uint32_t pdb_blame_part(pdb_pool *pool, const pdb_judge *judge, pdb_fit *fits, uint32_t leader);

/* The logarithm of the change in the service's whole cost at a fit's split, and its variance. */
typedef struct pdb_whole_change {
    double size, variance;
} pdb_whole_change;

pdb_whole_change pdb_change_of_whole(const pdb_judge *judge, const pdb_fit *fit);
/* Whether a share changed just as it would if its own cost had stayed while the whole's changed. */
bool pdb_is_diluted(const pdb_fit *fit, pdb_whole_change whole);

typedef struct pdb_blame {
    pdb_pool *pool;
    const pdb_judge *judge;
    pdb_fit fit;
    size_t middle; /* the split; for growth, the middle of the slope */
    pdb_region region;
    double *shared; /* each part's mass within the region */
    double *shifts; /* each node's own change in level, in the direction of the fit */
    double *below;  /* the same with its descendants', within the region */
} pdb_blame;

pdb_blame pdb_blame_new(pdb_pool *pool, const pdb_judge *judge, uint32_t part, const pdb_fit *fit);

/* The names, from the root, of the calls that carry the most of the change. */
pdb_strings pdb_blame_path(pdb_pool *pool, const pdb_blame *blame);
/* The other functions that have nearly the same samples. */
pdb_strings pdb_blame_alike(pdb_pool *pool, const pdb_blame *blame);
/* How much of what the part gained was lost by others under the same caller, or the reverse. */
double pdb_blame_moved(const pdb_blame *blame);

/* From this much, the cost only moved. */
#define PDB_MADE_UP 0.75

bool pdb_fits_coincide(const pdb_fit *a, const pdb_fit *b);

/* Whether the lower of the two levels is next to nothing. */
static inline bool pdb_fit_is_fresh(const pdb_fit *fit) {
    return fit->before < fit->after / 20 || fit->after < fit->before / 20;
}

#endif
