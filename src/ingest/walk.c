/* Finding the files to load. */
#include "ingest/job.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct walker {
    pdb_pool *pool;
    const profdb_ingest_options *options;
    pdb_path_pattern *pattern;
    struct stat warehouse;
    bool has_warehouse;
    pdb_targets targets;
    size_t matched, unmatched;
    const char *first_unmatched;
} walker;

static bool is_warehouse(const walker *walk, const struct stat *file) {
    return walk->has_warehouse && file->st_dev == walk->warehouse.st_dev && file->st_ino == walk->warehouse.st_ino;
}

/* Opening and closing one of these would also drop SQLite's locks on it. */
static bool belongs_to_warehouse(const walker *walk, const char *path, const struct stat *file) {
    static const char *const suffixes[] = {"-wal", "-shm", "-journal"};
    struct stat main_file;
    for (size_t at = 0; at < PDB_COUNT(suffixes); at++)
        if (pdb_slice_ends(pdb_slice_of(path), suffixes[at]) &&
            stat(pdb_strndup(walk->pool, path, strlen(path) - strlen(suffixes[at])), &main_file) == 0 &&
            is_warehouse(walk, &main_file))
            return true;
    return is_warehouse(walk, file);
}

/* `perf record --threads` writes a folder: `data`, through which perf reads them all, and `data.0`, `data.1`, ... */
static bool is_perf_part(const walker *walk, const char *path) {
    const char *name = pdb_base_name(path);
    if (fnmatch("data.[0-9]*", name, 0) != 0)
        return false;
    pdb_pool *pool = pdb_pool_new(walk->pool);
    char magic[9] = "";
    int file = pdb_defer_close(
        pool, open(pdb_format(pool, "%.*sdata", (int)(name - path), path), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    bool found = file >= 0 && pread(file, magic, 8, 0) == 8 && pdb_same(magic, "PERFILE2");
    pdb_pool_free(pool);
    return found;
}

static void add_file(walker *walk, const char *path, const char *relative, const struct stat *file, int list_error) {
    pdb_target target = {.name = pdb_strdup(walk->pool, path), .options = walk->options, .list_error = list_error};
    target.skipped = file && (belongs_to_warehouse(walk, path, file) || (relative && !S_ISREG(file->st_mode)));
    if (file && !target.skipped && walk->pattern) {
        target.skipped = !pdb_path_pattern_apply(walk->pattern, relative ? relative : path, !relative, &target);
        walk->matched += !target.skipped;
        if (target.skipped && !walk->unmatched++)
            walk->first_unmatched = pdb_strdup(walk->pool, relative ? relative : path);
    }
    PDB_PUSH(walk->pool, walk->targets, target);
}

/* Version order puts v1.9 before v1.10, so that a history loads in order of time, which is quickest. */
static int by_name(const FTSENT **a, const FTSENT **b) {
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static void close_tree(void *tree) {
    fts_close(tree);
}

static void add_folder(walker *walk, const char *path) {
    pdb_pool *pool = pdb_pool_new(walk->pool);
    char *roots[] = {pdb_strdup(pool, path), NULL};
    FTS *tree = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        pdb_fail_errno("cannot list %s", path);
    pdb_defer(pool, close_tree, tree);
    for (FTSENT *entry; (errno = 0, entry = fts_read(tree));) {
        const char *relative = entry->fts_path + (entry->fts_level ? strlen(path) : entry->fts_pathlen);
        relative += strspn(relative, "/");
        /* Hidden files are editors' and copiers' leftovers, and hidden folders such as .git hold no profiles. */
        if (entry->fts_level && entry->fts_name[0] == '.')
            fts_set(tree, entry, FTS_SKIP);
        else if (entry->fts_info == FTS_F && is_perf_part(walk, entry->fts_path))
            continue;
        else if (entry->fts_info == FTS_F || entry->fts_info == FTS_DEFAULT)
            add_file(walk, entry->fts_path, relative, entry->fts_statp, 0);
        else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP && entry->fts_info != FTS_DC)
            add_file(walk, entry->fts_path, relative, NULL, entry->fts_errno ? entry->fts_errno : ENOENT);
    }
    if (errno)
        pdb_fail_errno("cannot list %s", path);
    pdb_pool_free(pool);
}

pdb_targets pdb_find_targets(pdb_pool *pool, const char *const *paths, const profdb_ingest_options *options,
                             const char *warehouse) {
    walker walk = {.pool = pool,
                   .options = options,
                   .pattern = options->path_labels ? pdb_path_pattern_new(pool, options->path_labels) : NULL};
    walk.has_warehouse = warehouse && stat(warehouse, &walk.warehouse) == 0;
    for (const char *const *path = paths; path && *path; path++) {
        struct stat file;
        if (pdb_same(*path, "-") && pdb_index_of("-", paths) != path - paths)
            pdb_fail(PROFDB_USAGE, "standard input can be read only once");
        if (pdb_same(*path, "-"))
            add_file(&walk, *path, NULL, NULL, 0);
        else if (stat(*path, &file) != 0)
            add_file(&walk, *path, NULL, NULL, errno);
        else if (S_ISDIR(file.st_mode))
            add_folder(&walk, *path);
        else
            add_file(&walk, *path, NULL, &file, 0);
    }
    if (walk.unmatched && !walk.matched)
        pdb_fail(PROFDB_NOT_FOUND, "no file matches --path-labels '%.200s'; it is held against paths such as '%.400s'",
                 options->path_labels, walk.first_unmatched);
    return walk.targets;
}
