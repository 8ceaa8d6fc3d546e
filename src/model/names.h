/* Taking stable names apart. model/identity.h makes them. */
#ifndef PDB_MODEL_NAMES_H
#define PDB_MODEL_NAMES_H

#include "base/number.h"
#include "base/text.h"

/* Takes `:12` off the end of `file:12`, or returns false. A negative line is given as 0. */
bool pdb_cut_line_number(pdb_slice *text, int64_t *line);

/* A part that the name lacks is "". */
typedef struct pdb_name_parts {
    const char *package, *type, *function;
} pdb_name_parts;

pdb_name_parts pdb_split_name(pdb_pool *pool, const char *stable_name);

#endif
