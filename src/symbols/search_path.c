#include "symbols/search_path.h"

#include "base/process.h"
#include "symbols/elf_file.h"
#include <fts.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEX_DIGITS "0123456789abcdef"

void pdb_check_search_path(pdb_pool *pool, const char *const *paths, bool debuginfod) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (debuginfod && !pdb_slice_trim(pdb_slice_of(servers)).size)
        pdb_fail(PROFDB_USAGE, "--debuginfod asks the servers in DEBUGINFOD_URLS, which names none");
    for (; pdb_has_items(paths); paths++) {
        struct stat file;
        if (stat(*paths, &file) != 0 || access(*paths, R_OK) != 0)
            pdb_fail_errno("--symbols: cannot open %.400s", *paths);
        pdb_pool *opened = pdb_pool_new(pool);
        if (!S_ISDIR(file.st_mode) && !pdb_elf_open(opened, *paths, false))
            pdb_fail(PROFDB_BAD_INPUT, "--symbols: %.400s is neither a folder nor a binary or debug file in ELF",
                     *paths);
        pdb_pool_free(opened);
    }
}

/* Older perfs pad a short build id with zeros, and some profilers write capitals. */
static const char *key_of(pdb_pool *pool, const char *build_id) {
    char *key = pdb_strdup(pool, build_id);
    size_t size = strlen(key);
    if (strspn(key, HEX_DIGITS "ABCDEF") < size)
        return key;
    for (char *digit = key; *digit; digit++)
        *digit |= 0x20;
    while (size > 16 && pdb_same(key + size - 2, "00"))
        key[size -= 2] = 0;
    return key;
}

static void add_file(pdb_search_path *self, const char *path, bool named) {
    pdb_pool *pool = pdb_pool_new(self->pool);
    const pdb_elf_file *file = pdb_elf_open(pool, path, false);
    if (file && (*file->build_id || (file->has_code && file->segments.count))) {
        char *real = *file->build_id ? NULL : realpath(path, NULL);
        if (real)
            pdb_defer(pool, free, real);
        pdb_map_reserve(&self->first_of_build, 1);
        uint32_t key = pdb_intern_text(&self->keys, real ? real : key_of(pool, file->build_id));
        PDB_PUSH(self->pool, self->files,
                 (pdb_listed_file){.path = pdb_strdup(self->pool, path),
                                   .build_id = pdb_strdup(self->pool, real ? real : file->build_id),
                                   .has_code = file->has_code,
                                   .has_dwarf = file->has_dwarf,
                                   .has_symtab = file->has_symtab,
                                   .has_segments = file->segments.count,
                                   .cut_short = file->cut_short,
                                   .named = named,
                                   .next_of_build = pdb_map_get(&self->first_of_build, key)});
        pdb_map_set(&self->first_of_build, key, (uint32_t)self->files.count);
    }
    pdb_pool_free(pool);
}

static void close_tree(void *tree) {
    fts_close(tree);
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* Hidden folders count too, such as .build-id. A link to a folder is followed only where the user names it, so that one
 * such as `root -> /` does not lead through the whole machine. */
void pdb_list_search_path(pdb_search_path *self) {
    self->keys.pool = self->first_of_build.pool = self->asked.pool = self->offered.pool = self->pool;
    for (const char *const *path = self->paths; !self->is_listed && pdb_has_items(path); path++) {
        pdb_pool *pool = pdb_pool_new(self->pool);
        FTS *tree =
            fts_open((char *[]){pdb_strdup(pool, *path), NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
        if (!tree)
            pdb_fail_errno("cannot list %s", *path);
        pdb_defer(pool, close_tree, tree);
        for (const FTSENT *entry; (entry = fts_read(tree));)
            if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
                add_file(self, entry->fts_path, entry->fts_level == FTS_ROOTLEVEL);
        pdb_pool_free(pool);
    }
    self->is_listed = true;
}

void pdb_search_path_add(pdb_search_path *self, const char *path) {
    pdb_list_search_path(self);
    size_t known = self->offered.keys.count;
    if (*path == '/' && pdb_intern_text(&self->offered, path) == known)
        add_file(self, path, false);
}

static const pdb_listed_file *first_listed(const pdb_search_path *self, const char *key) {
    uint32_t first = pdb_map_get(&self->first_of_build, pdb_interned(&self->keys, key, strlen(key)));
    return first ? &self->files.items[first - 1] : NULL;
}

/* What a server sends is listed by its own build id, like any other file. */
static void download(pdb_search_path *self, const char *kind, const char *build_id) {
    enum { MAX_PATH = 1 << 16 };
    if (self->server_failure)
        return;
    pdb_pool *pool = pdb_pool_new(self->pool);
    pdb_buffer path = pdb_buffer_new(pool);
    pdb_program finder = {.arguments = (const char *[]){"debuginfod-find", kind, build_id, NULL},
                          .environment =
                              (const char *[]){"LC_ALL=C", "DEBUGINFOD_PROGRESS", "DEBUGINFOD_VERBOSE", NULL},
                          .if_missing = "--debuginfod needs it, so install it (in Debian, debuginfod)"};
    pdb_process_end end = pdb_process_run(pool, &finder, &path, MAX_PATH);
    if (!end.status && path.size)
        add_file(self, pdb_strndup(pool, path.data, path.size - 1), false);
    else if (!strstr(end.errors, "No such file"))
        self->server_failure = pdb_strdup(self->pool, end.errors);
    pdb_pool_free(pool);
}

static bool lacks(const pdb_search_path *self, const char *key, bool dwarf) {
    const pdb_listed_file *file = first_listed(self, key);
    while (file && (file->cut_short || !(dwarf ? file->has_dwarf : file->has_segments)))
        file = pdb_next_of_build(self, file);
    return !file;
}

const pdb_listed_file *pdb_files_of_build(pdb_search_path *self, const char *build_id) {
    enum { MAX_DIGITS = 128 };
    pdb_list_search_path(self);
    pdb_pool *pool = pdb_pool_new(self->pool);
    const char *key = key_of(pool, build_id);
    size_t size = strlen(key);
    if (self->debuginfod && size % 2 == 0 && size <= MAX_DIGITS && strspn(key, HEX_DIGITS) == size &&
        pdb_interned(&self->asked, key, size) == PDB_NONE) {
        if (lacks(self, key, true))
            download(self, "debuginfo", build_id);
        if (lacks(self, key, false))
            download(self, "executable", build_id);
        pdb_intern(&self->asked, key, size);
    }
    const pdb_listed_file *first = first_listed(self, key);
    pdb_pool_free(pool);
    return first;
}
