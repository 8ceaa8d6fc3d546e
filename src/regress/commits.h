/* From a finding to its commit: those between its last good and its first bad version, the likeliest first, and the
 * lines that they changed. */
#ifndef PDB_REGRESS_COMMITS_H
#define PDB_REGRESS_COMMITS_H

#include "git/repository.h"
#include "query/heat.h"
#include "regress/finding.h"

/* Sets the finding's `commit_count`, `commits` and `changed_lines`, which are kept in the result. They stay null if
 * `repository` is, or the finding came with no version. */
void pdb_find_commits(profdb_result *result, pdb_finding *finding, const pdb_history_scope *scope, profdb *db,
                      const pdb_repository *repository);

/* ---- involved.c ---- */

/* How near a change is to a finding, the nearest last. */
typedef enum pdb_proximity { PDB_ELSEWHERE, PDB_IN_FILE, PDB_IN_PATH, PDB_IN_CALLEE, PDB_IN_FUNCTION } pdb_proximity;

typedef struct pdb_involved {
    const char *name;
    const char *files[2]; /* as the profiles name it, before and after; NULL if they don't */
    pdb_proximity proximity;
} pdb_involved;

typedef struct pdb_involvement {
    const pdb_heat *heats[2];
    PDB_ARRAY(pdb_involved) functions; /* the nearest first */
} pdb_involvement;

pdb_involvement pdb_involvement_of(pdb_pool *pool, profdb *db, const pdb_finding *finding,
                                   const pdb_history_scope *scope);

#endif
