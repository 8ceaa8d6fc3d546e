/* Growth of a gauge within each process's life, by the seasonal Mann-Kendall test with a season for each life. */
#ifndef PDB_REGRESS_LEAKS_H
#define PDB_REGRESS_LEAKS_H

#include "regress/change_point.h"

typedef struct pdb_leak {
    pdb_change change;
    pdb_change_point placed; /* in the first life that leaked; the figures are of all that did */
    double per_hour;         /* in one process, in the metric's unit */
} pdb_leak;

typedef PDB_ARRAY(pdb_leak) pdb_leaks;

/* What a counter in the same profile, such as the bytes allocated, says of the process. */
enum { PDB_STILL_RUNNING = 1, PDB_RESTARTED };

/* `restarts` maps profile ids to those. The leaks' stacks are taken out of `levels`, so that they are reported once. */
pdb_leaks pdb_find_leaks(const pdb_search *search, pdb_candidates *levels, const pdb_map *restarts);

#endif
