/* From an address to its source line and the calls inlined there, through libdw. */
#ifndef PDB_SYMBOLS_DWARF_LINES_H
#define PDB_SYMBOLS_DWARF_LINES_H

#include "symbols/elf_file.h"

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

#endif
