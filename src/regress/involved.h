/* The functions that a finding involves, and their lines' heat in the versions before and after it. */
#ifndef PDB_REGRESS_INVOLVED_H
#define PDB_REGRESS_INVOLVED_H

#include "query/heat.h"
#include "regress/finding.h"

/* How near a change is to a finding, the nearest last. */
typedef enum pdb_nearness { PDB_ELSEWHERE, PDB_IN_FILE, PDB_IN_PATH, PDB_IN_CALLEE, PDB_IN_FUNCTION } pdb_nearness;

typedef struct pdb_involved {
    const char *name;
    const char *files[2]; /* as the profiles name it, before and after; NULL if they don't */
    pdb_nearness nearness;
} pdb_involved;

typedef struct pdb_involvement {
    const pdb_heat *heats[2];
    PDB_ARRAY(pdb_involved) functions; /* the nearest first */
} pdb_involvement;

pdb_involvement pdb_involvement_of(pdb_pool *pool, profdb *db, const pdb_finding *finding, const pdb_setting *setting,
                                   const char *version_label);

#endif
