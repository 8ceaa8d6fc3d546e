/* Where the lines of a base's heat are in the selection's, which may be of another version. */
#ifndef PDB_QUERY_LINE_MOVES_H
#define PDB_QUERY_LINE_MOVES_H

#include "git/repository.h"
#include "query/heat.h"

typedef struct pdb_line_move {
    const char *file; /* the selection's name for it, which differs after a rename or a build in another folder */
    int64_t line;     /* where it is now; if it is gone, the line that follows its place */
    bool gone;
    bool estimated;
} pdb_line_move;

/* One for each of the base's lines. Git's patch between the two commits is exact. Where there is none, as when a commit
 * is NULL or the repository lacks the file, the pattern of each function's sampled lines gives an estimate, for the
 * lines in `files` alone. That gains the files to which they have moved. */
pdb_line_move *pdb_line_moves(const pdb_heat *base, const pdb_heat *heat, pdb_interner *files,
                              const pdb_repository *repository, const char *base_commit, const char *commit);

#endif
