/* A user's git repository, read through the git program. Only its plumbing is used, which ignores the settings that
 * change output or run other programs. Users' text reaches git only on its standard input, and only once checked. */
#ifndef PDB_GIT_REPOSITORY_H
#define PDB_GIT_REPOSITORY_H

#include "base/process.h"
#include "base/text.h"

typedef struct pdb_repository {
    const char *folder; /* as the user gave it */
    bool shallow;
} pdb_repository;

/* NULL gives NULL. Fails if the folder is not in a repository. */
const pdb_repository *pdb_repository_open(pdb_pool *pool, const char *folder);
/* NULL instead of that failure, and also where there is no git. */
const pdb_repository *pdb_repository_if_any(pdb_pool *pool, const char *folder);

/* For each version, the full hash of its commit, or NULL. A version is a tag, a tag without its `v`, or holds a hash,
 * as `git describe` and Go's pseudo-versions do. A branch is none, since it has moved since. */
const char **pdb_git_resolve(pdb_pool *pool, const pdb_repository *repository, pdb_strings versions);
const char *pdb_git_commit_of(pdb_pool *pool, const pdb_repository *repository, const char *version);
/* Whether the version says that the files differed from its commit's. */
bool pdb_version_is_dirty(const char *version);
/* What to try when a version is not found. */
const char *pdb_git_advice(const pdb_repository *repository);

/* The same commits, once each, with ancestors first. `tips` gets those that are no ancestor of another. */
pdb_strings pdb_git_order(pdb_pool *pool, const pdb_repository *repository, pdb_strings commits, pdb_strings *tips);

typedef struct pdb_commit {
    const char *hash, *subject;
} pdb_commit;

typedef PDB_ARRAY(pdb_commit) pdb_commits;

/* The commits that `last` has and `base` lacks, the latest first. */
pdb_commits pdb_git_range(pdb_pool *pool, const pdb_repository *repository, const char *base, const char *last);
/* Whether a shallow clone lacks some of those. Its oldest commit then seems to have written every file. */
bool pdb_git_range_is_cut(pdb_pool *pool, const pdb_repository *repository, const char *base, const char *last);

/* The commit's regular files, by their paths from the repository's top: all, or those below its folder. */
pdb_strings pdb_git_files(pdb_pool *pool, const pdb_repository *repository, const char *commit, bool all);
/* Stops once `text` is larger than `limit`. */
void pdb_git_read(const pdb_repository *repository, const char *commit, const char *path, pdb_buffer *text,
                  size_t limit);

/* Starts git in the repository. The second call waits for it, and fails if it did. */
pdb_process *pdb_git_start(pdb_pool *pool, const pdb_repository *repository, const char *const *arguments,
                           const char *input);
void pdb_git_finish(const pdb_repository *repository, pdb_process *process);

#endif
