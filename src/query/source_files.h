/* The user's source files, found by the paths that profiles give. Nothing outside the folder is ever read. */
#ifndef PDB_QUERY_SOURCE_FILES_H
#define PDB_QUERY_SOURCE_FILES_H

#include "git/repository.h"

typedef struct pdb_source_tree pdb_source_tree;

/* Lists the files under `folder`, without following links to other folders. Fails if it cannot be read. */
pdb_source_tree *pdb_source_tree_open(pdb_pool *pool, const char *folder);
/* The files of a commit instead: all, or those below the repository's folder. */
pdb_source_tree *pdb_source_tree_at(pdb_pool *pool, const pdb_repository *repository, const char *commit, bool all);

typedef struct pdb_source_file {
    const char *path;    /* below the folder; NULL if there is no such file, or with a `problem` */
    const char *problem; /* why a file of that name cannot be shown, or NULL */
    pdb_strings lines;   /* valid UTF-8, without their ends; line 1 is the first */
} pdb_source_file;

/* The file whose path ends in the most of the same parts as `path` does. Only the second call reads its lines. */
pdb_source_file pdb_source_file_find(pdb_pool *pool, const pdb_source_tree *sources, const char *path);
pdb_source_file pdb_source_file_read(pdb_pool *pool, const pdb_source_tree *sources, const char *path);

/* How many whole parts, between slashes or backslashes, two paths share at their ends. */
size_t pdb_shared_ending(const char *a, const char *b);

#endif
