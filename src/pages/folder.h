/* A folder of files that appears whole or not at all.
 *
 * The files are written in a hidden sibling, which then changes places with the folder. A list in each says which
 * files are the report's: only those are ever deleted, and any others are moved into the new folder. */
#ifndef PDB_PAGES_FOLDER_H
#define PDB_PAGES_FOLDER_H

#include "base/pool.h"
#include "profdb/output.h"

typedef struct pdb_folder pdb_folder;

/* Fails unless `path` is absent, empty or an earlier report. Freeing the pool before the commit leaves no trace. */
pdb_folder *pdb_folder_begin(pdb_pool *pool, const char *path, const char *warehouse);
/* The output lasts until the next call. */
const profdb_output *pdb_folder_file(pdb_folder *folder, const char *name);
void pdb_folder_commit(pdb_folder *folder);

/* A handle through which another thread can write files meanwhile. Its last file must be finished. */
pdb_folder *pdb_folder_share(pdb_pool *pool, const pdb_folder *folder);
void pdb_folder_finish_file(pdb_folder *folder);

#endif
