/* One build of a program or library, put together from its files: the binary, its debug file, or both. */
#ifndef PDB_SYMBOLS_BINARY_H
#define PDB_SYMBOLS_BINARY_H

#include "symbols/dwarf_lines.h"
#include "symbols/ranges.h"
#include "symbols/search_path.h"

typedef struct pdb_binary {
    pdb_pool *pool;
    pdb_search_path *search_path;
    const pdb_elf_file *layout; /* has segments, and is the binary itself if that is there; NULL if none will do */
    const char *source;         /* the file that tells the most */
    const char *problem;        /* why a file of this build is of no use, or NULL */

    const pdb_elf_file *symbol_file, *debug_file;
    pdb_code_ranges functions; /* by the layout's addresses */
    pdb_strings function_names;
    pdb_strings debug_paths; /* those that have yet to be tried */
    pdb_dwarf_lines *dwarf;
    pdb_map positions; /* from an address to its place in `answers`, from 1 */
    PDB_ARRAY(pdb_source_lines) answers;
} pdb_binary;

/* `other` is a binary of that build from elsewhere, or NULL. `search_path` may then be NULL. */
pdb_binary *pdb_binary_open(pdb_pool *pool, pdb_search_path *search_path, const char *build_id, const char *other);
/* The function that the symbol table has at an address of the layout, or NULL. */
static inline const pdb_code_range *pdb_binary_function(const pdb_binary *binary, uint64_t address) {
    return pdb_code_ranges_find(&binary->functions, address);
}
/* What is known of the address. Each line has a function, and without DWARF there is one line with only that. */
pdb_source_lines pdb_binary_lines(pdb_binary *binary, uint64_t address);

#endif
