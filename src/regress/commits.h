/* From a finding to its commit: those between its last good and its first bad version, the likeliest first, and the
 * lines that they changed. */
#ifndef PDB_REGRESS_COMMITS_H
#define PDB_REGRESS_COMMITS_H

#include "git/repository.h"
#include "regress/finding.h"

/* Sets the finding's `commit_count`, `commits` and `changed_lines`, which are kept in the result. They stay null if
 * `repository` is, or the finding came with no version. */
void pdb_find_commits(profdb_result *result, pdb_finding *finding, const pdb_setting *setting, profdb *db,
                      const char *version_label, const pdb_repository *repository);

#endif
