/* What changed in a repository's files, line by line. */
#ifndef PDB_GIT_PATCH_H
#define PDB_GIT_PATCH_H

#include "git/repository.h"

typedef struct pdb_patch_line {
    char sign;          /* '+', '-', or ' ' for one that stayed */
    int64_t numbers[2]; /* before and after; on the side that lacks it, the number of the line that follows */
    const char *text;   /* valid UTF-8, without its end */
} pdb_patch_line;

/* All the lines of one changed file; none if it was only renamed. */
typedef struct pdb_patch {
    pdb_pool *pool; /* lasts for the visit */
    const char *commit;
    const char *paths[2]; /* before and after; the same for a file that is new or gone */
    PDB_ARRAY(pdb_patch_line) lines;
    bool lines_unknown; /* it has more than 200,000, or is binary */
} pdb_patch;

typedef void pdb_patch_visitor(void *context, const pdb_patch *patch);

/* Each line of `revisions` is a commit's hash, to compare it with its parent, or is "COMMIT BASE". A merge has no patch
 * of its own, and nor has a binary file. */
void pdb_git_patches(pdb_pool *pool, const pdb_repository *repository, const char *revisions, pdb_patch_visitor *visit,
                     void *context);

#endif
