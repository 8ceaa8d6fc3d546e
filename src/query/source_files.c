/* Finding source files by the paths in a profile. Such a path is never opened: it is only matched against the files
 * that a walk of the folder has found. */
#include "query/source_files.h"
#include "base/buffer.h"
#include "base/map.h"
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FILES = 2000000, MAX_SOURCE_BYTES = 32 << 20 };

typedef struct listed_file {
    const char *path; /* below the root */
    uint32_t next;    /* with the same base name, counted from 1 */
} listed_file;

struct pdb_source_tree {
    const char *root;                 /* absolute, free of links, and ending in a slash */
    const pdb_repository *repository; /* with `commit`, if the files are those of a commit */
    const char *commit;
    pdb_interner base_names;
    pdb_indexes first; /* for each base name, counted from 1 */
    PDB_ARRAY(listed_file) files;
};

static void list_file(pdb_pool *pool, pdb_source_tree *sources, const char *path) {
    if (sources->files.count == MAX_FILES)
        pdb_fail(PROFDB_LIMIT, "%s holds more than %d files: name a narrower folder", sources->root, MAX_FILES);
    uint32_t name = pdb_intern_text(&sources->base_names, pdb_base_name(path));
    if (name == sources->first.count)
        PDB_PUSH(pool, sources->first, 0);
    PDB_PUSH(pool, sources->files, (listed_file){pdb_strdup(pool, path), sources->first.items[name]});
    sources->first.items[name] = (uint32_t)sources->files.count;
}

static void close_walk(void *walk) {
    fts_close(walk);
}

pdb_source_tree *pdb_source_tree_open(pdb_pool *pool, const char *folder) {
    char real[PATH_MAX];
    if (!realpath(pdb_format(pool, "%s/", *folder ? folder : "."), real) || access(real, R_OK | X_OK))
        pdb_fail_errno("the source folder %s", folder);
    pdb_source_tree *sources = PDB_NEW(pool, pdb_source_tree, 1);
    *sources = (pdb_source_tree){.root = pdb_format(pool, "%s%s", real, real[1] ? "/" : ""), .base_names.pool = pool};

    pdb_pool *scratch = pdb_pool_new(pool);
    FTS *walk = fts_open((char *[]){real, NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (!walk)
        pdb_fail_errno("the source folder %s", folder);
    pdb_defer(scratch, close_walk, walk);
    for (FTSENT *entry; (entry = fts_read(walk));) {
        int kind = entry->fts_info;
        if (kind == FTS_D && entry->fts_level && pdb_same(entry->fts_name, ".git"))
            fts_set(walk, entry, FTS_SKIP);
        else if (kind == FTS_F || kind == FTS_SL || kind == FTS_NSOK)
            list_file(pool, sources, entry->fts_path + strlen(sources->root));
        pdb_poll();
    }
    pdb_pool_free(scratch);
    return sources;
}

pdb_source_tree *pdb_source_tree_at(pdb_pool *pool, const pdb_repository *repository, const char *commit, bool all) {
    pdb_source_tree *sources = PDB_NEW(pool, pdb_source_tree, 1);
    *sources = (pdb_source_tree){
        .root = repository->folder, .repository = repository, .commit = commit, .base_names.pool = pool};
    pdb_strings files = pdb_git_files(pool, repository, commit, all);
    PDB_EACH (file, files)
        list_file(pool, sources, *file);
    return sources;
}

static bool is_separator(char byte) {
    return byte == '/' || byte == '\\';
}

size_t pdb_shared_ending(const char *a, const char *b) {
    size_t parts = 0;
    for (size_t i = strlen(a), j = strlen(b);; i--, j--) {
        bool a_starts = !i || is_separator(a[i - 1]), b_starts = !j || is_separator(b[j - 1]);
        if (a_starts && b_starts)
            parts++;
        if (!i || !j || (a[i - 1] != b[j - 1] && !(a_starts && b_starts)))
            return parts;
    }
}

/* Among equally long endings, a file that the ending names in full beats one that lies in other folders. */
static size_t match_score(const char *listed, const char *wanted) {
    size_t shared = pdb_shared_ending(listed, wanted);
    return shared * 2 + (shared == pdb_shared_ending(listed, listed));
}

pdb_source_file pdb_source_file_find(pdb_pool *pool, const pdb_source_tree *sources, const char *path) {
    const char *base = pdb_base_name(path), *best = NULL, *tied = NULL;
    uint32_t exact = pdb_interned(&sources->base_names, base, strlen(base));
    /* A stable path has a star in place of a bundle's hash. */
    bool starred = exact == PDB_NONE && strchr(base, '*');
    size_t best_score = 0;
    for (uint32_t name = starred ? 0 : exact; name < sources->first.count && (starred || name == exact); name++) {
        const char *found = pdb_interner_text(&sources->base_names, name);
        if (starred && fnmatch(base, found, 0) != 0)
            continue;
        const char *wanted = pdb_format(pool, "%.*s%s", (int)(base - path), path, found);
        for (uint32_t next = sources->first.items[name]; next; next = sources->files.items[next - 1].next) {
            const char *listed = sources->files.items[next - 1].path;
            size_t score = match_score(listed, wanted);
            if (score >= best_score) {
                tied = score == best_score ? best : NULL;
                best = listed;
                best_score = score;
            }
        }
    }
    if (tied)
        return (pdb_source_file){.problem = pdb_format(pool, "%s and %s match it equally", best, tied)};
    return (pdb_source_file){.path = best};
}

/* Goes down part by part, so that a link put in the way after the path was resolved is refused too. */
static int open_below(pdb_pool *pool, const char *root, const char *path) {
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int descriptor = pdb_defer_close(pool, open(root, flags | O_DIRECTORY));
    for (pdb_slice rest = pdb_slice_of(path), part; descriptor >= 0 && pdb_slice_cut(&rest, '/', &part);)
        descriptor = pdb_defer_close(pool, openat(descriptor, pdb_strndup(pool, part.data, part.size), flags));
    return descriptor;
}

/* Returns the problem, or NULL. */
static const char *read_file(const pdb_source_tree *sources, const char *path, pdb_buffer *text) {
    char real[PATH_MAX];
    if (!realpath(pdb_format(text->pool, "%s%s", sources->root, path), real))
        return "cannot be opened";
    if (!pdb_starts(real, sources->root))
        return "is a link that leads out of the folder";
    int descriptor = open_below(text->pool, sources->root, real + strlen(sources->root));
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return "cannot be opened";
    if (!S_ISREG(status.st_mode))
        return "is not a regular file";
    return pdb_put_file(text, descriptor, MAX_SOURCE_BYTES) ? NULL : "cannot be read";
}

static pdb_strings split_lines(pdb_pool *pool, pdb_slice text) {
    pdb_strings lines = {0};
    pdb_slice_take(&text, "\xEF\xBB\xBF");
    for (pdb_slice line; text.size && pdb_slice_cut(&text, '\n', &line);) {
        line.size -= pdb_slice_ends(line, "\r");
        PDB_PUSH(pool, lines, pdb_valid_copy(pool, line));
    }
    return lines;
}

pdb_source_file pdb_source_file_read(pdb_pool *pool, const pdb_source_tree *sources, const char *path) {
    pdb_source_file source = pdb_source_file_find(pool, sources, path);
    if (!source.path)
        return source;
    pdb_buffer text = pdb_buffer_new(pdb_pool_new(pool));
    if (sources->commit)
        pdb_git_read(sources->repository, sources->commit, source.path, &text, MAX_SOURCE_BYTES);
    const char *problem = sources->commit ? NULL : read_file(sources, source.path, &text);
    if (text.size > MAX_SOURCE_BYTES)
        problem = "is larger than 32 MiB";
    if (problem)
        source = (pdb_source_file){.problem = pdb_format(pool, "%s %s", source.path, problem)};
    else
        source.lines = split_lines(pool, pdb_buffer_slice(&text));
    pdb_pool_free(text.pool);
    return source;
}
