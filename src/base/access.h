/* Who may use a file. What profdb writes from a warehouse is open to nobody to whom the warehouse is closed. */
#ifndef PDB_BASE_ACCESS_H
#define PDB_BASE_ACCESS_H

#include "base/text.h"
#include <sys/types.h>

#define PDB_OWN_USER ((uid_t)(-1))

typedef struct pdb_access {
    mode_t mode;
    uid_t owner; /* or PDB_OWN_USER, for whoever creates the file */
    gid_t group;
    pdb_slice acl; /* Linux's access control list; with one, the mode's group bits are only its mask */
} pdb_access;

#define PDB_PRIVATE ((pdb_access){.mode = 0600, .owner = PDB_OWN_USER, .group = (gid_t)(-1)})

/* False if the file is not there, which leaves `access` as it is. */
bool pdb_access_of(pdb_pool *pool, const char *path, pdb_access *access);
/* Takes away the rights of those who cannot read the file at `path`, if it is there. The result may have its group. */
void pdb_access_narrow(pdb_pool *pool, pdb_access *access, const char *path);
/* Whether somebody who cannot read the file at `source` may read the one at `path`. */
bool pdb_access_is_wider(pdb_pool *pool, const char *path, const char *source);
/* For a copy of the files at `paths`, a NULL-terminated list: the first one's, narrowed by the others. */
pdb_access pdb_access_for_copy(pdb_pool *pool, const char *const *paths);
/* Where the group cannot be set, the file's own group gets only what everybody gets. A file system that has no modes is
 * left as it is. */
void pdb_access_apply(const pdb_access *access, int descriptor);

#endif
