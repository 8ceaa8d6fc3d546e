/* One build of a program or library, put together from its files: the binary, its debug file, or both. */
#ifndef PDB_SYMBOLS_BINARY_H
#define PDB_SYMBOLS_BINARY_H

#include "symbols/elf_file.h"
#include "symbols/search_path.h"

/* ranges.c */

typedef struct pdb_code_range {
    uint64_t start, end;
    uint32_t item, rank;
    uint64_t reach; /* once sorted: the highest end up to here */
} pdb_code_range;

typedef PDB_ARRAY(pdb_code_range) pdb_code_ranges;

void pdb_code_ranges_sort(pdb_code_ranges *ranges);
/* Of those that hold the address, the one with the highest rank, then the latest start, then the lowest item; or NULL.
 */
const pdb_code_range *pdb_code_ranges_find(const pdb_code_ranges *ranges, uint64_t address);

/* dwarf_lines.c */

typedef struct pdb_source_line {
    const char *function; /* mangled, where the language does that; NULL if unknown, as is the next */
    const char *file;
    int line, start_line;
} pdb_source_line;

/* Innermost first: each but the last was inlined into the next. */
typedef PDB_ARRAY(pdb_source_line) pdb_source_lines;

typedef struct pdb_dwarf_lines pdb_dwarf_lines;

/* The file's DWARF must be open; NULL if it is damaged. What the lookups give lasts as long as it and `pool`. */
pdb_dwarf_lines *pdb_dwarf_lines_new(pdb_pool *pool, const pdb_elf_file *file);
/* Appends nothing if the DWARF does not cover the address. */
void pdb_dwarf_lines_at(pdb_dwarf_lines *self, uint64_t address, pdb_source_lines *lines);

/* binary.c */

typedef struct pdb_binary {
    pdb_pool *pool;
    pdb_search_path *search_path;
    const pdb_elf_file *layout; /* has segments, and is the binary itself if that is there; NULL if none will do */
    const char *source;         /* the file with the most detail: DWARF, else symbols, else only the layout */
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
