/* When each version of a service was deployed, inferred from its profiles. docs/reports.md gives the rules. */
#ifndef PDB_QUERY_DEPLOYS_H
#define PDB_QUERY_DEPLOYS_H

#include "model/cell.h"
#include "store/read.h"

typedef struct pdb_deploys {
    pdb_cell list;      /* of {time, version, rollback}, in order of time */
    const char *latest; /* the version that was deployed last; NULL if no profile has the label */
} pdb_deploys;

/* `measurements` are of one service and metric, in order of time. `key` is the label that names a version. */
pdb_deploys pdb_find_deploys(pdb_pool *pool, pdb_measurements measurements, const char *key);

#endif
