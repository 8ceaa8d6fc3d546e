/* The ELF files that the user has offered, by build id and by name, and those that debuginfod servers have. */
#ifndef PDB_SYMBOLS_SEARCH_PATH_H
#define PDB_SYMBOLS_SEARCH_PATH_H

#include "base/map.h"

typedef struct pdb_listed_file {
    const char *path;
    const char *build_id; /* its real path if it has none */
    bool has_code, has_dwarf, has_symtab, has_segments, cut_short;
    bool named;             /* the user named the file itself */
    uint32_t next_of_build; /* from 1 */
} pdb_listed_file;

/* Start one with the first three fields. */
typedef struct pdb_search_path {
    pdb_pool *pool;
    const char *const *paths;
    bool debuginfod;

    bool is_listed;
    PDB_ARRAY(pdb_listed_file) files;
    pdb_interner keys, asked, offered;
    pdb_map first_of_build;     /* from a key's number to a position in `files`, from 1 */
    const char *server_failure; /* after one, no server is asked again */
} pdb_search_path;

/* Fails unless each path is an ELF file or a folder, and there are servers to ask if that is wanted. */
void pdb_check_search_path(pdb_pool *pool, const char *const *paths, bool debuginfod);
/* Fills in `files`, the first time. */
void pdb_list_search_path(pdb_search_path *self);
/* Adds a file, once, if it is ELF. */
void pdb_search_path_add(pdb_search_path *self, const char *path);
/* The first file of a build, or NULL. It asks the servers for what the files lack. Pointers last until the next call.
 */
const pdb_listed_file *pdb_files_of_build(pdb_search_path *self, const char *build_id);
static inline const pdb_listed_file *pdb_next_of_build(const pdb_search_path *self, const pdb_listed_file *file) {
    return file->next_of_build ? &self->files.items[file->next_of_build - 1] : NULL;
}

#endif
