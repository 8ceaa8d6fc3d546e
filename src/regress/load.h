/* Telling load from cost: the daily and weekly cycle, and the number of instances. */
#ifndef PDB_REGRESS_LOAD_H
#define PDB_REGRESS_LOAD_H

#include "regress/change_point.h"

/* Sets each point's exposure and returns each bin's. That is its work; else its recorded time, weighed by the load that
 * is usual at that hour and day; else, and for a gauge, its number of profiles. */
const double *pdb_weigh_load(pdb_sequence *history);

/* Whether a change in a rate or a level is what load or warming up would give. */
bool pdb_is_load(pdb_pool *pool, const pdb_change *change, const pdb_change_point *placed);

#endif
