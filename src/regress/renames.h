/* Functions that changed their names, found by their place in the call tree. */
#ifndef PDB_REGRESS_RENAMES_H
#define PDB_REGRESS_RENAMES_H

#include "base/map.h"

typedef struct pdb_renames {
    uint32_t *latest;  /* for each symbol, the one that took its place in the end, or itself */
    const char *doubt; /* why a regression could hide among those that could not be paired, and what to do; or NULL */
} pdb_renames;

struct pdb_candidates;
/* It needs only the tree, the entries and the nodes' masses. */
pdb_renames pdb_find_renames(const struct pdb_candidates *all);

#endif
