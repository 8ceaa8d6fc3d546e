/* Which functions a line of source lies in. Indentation tells, in nearly every language, so nothing is parsed. */
#ifndef PDB_GIT_SCOPES_H
#define PDB_GIT_SCOPES_H

#include "base/regex.h"
#include "git/patch.h"

typedef struct pdb_scope {
    uint32_t parent;      /* the line that opens the block which this one is in, or PDB_NONE */
    bool is_code;         /* neither blank nor a comment */
    const char *function; /* the bare name that the line defines, or NULL */
} pdb_scope;

/* Matches the first line of a function's definition. */
pdb_regex *pdb_definition_regex(pdb_pool *pool);
/* One for each of the patch's lines. A removed line is in the blocks of the old file, and any other in the new one's.
 */
const pdb_scope *pdb_patch_scopes(const pdb_patch *patch, pdb_regex *definition);

#endif
