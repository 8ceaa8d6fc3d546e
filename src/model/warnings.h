/* Warnings. Each has a code, which programs test, and a text, which people read and nothing parses.
 * A code is a static word such as "unreadable_lines", shared by all warnings of one kind. */
#ifndef PDB_MODEL_WARNINGS_H
#define PDB_MODEL_WARNINGS_H

#include "base/pool.h"

/* The two lists run side by side. Zeroed is empty. */
typedef struct pdb_warnings {
    pdb_strings codes, texts;
} pdb_warnings;

/* Adds a warning as valid UTF-8, unless the same text is there already. */
void pdb_warn(pdb_pool *pool, pdb_warnings *warnings, const char *code, const char *format, ...) PDB_PRINTF(4, 5);
void pdb_copy_warnings(pdb_pool *pool, pdb_warnings *into, const pdb_warnings *from);

#endif
