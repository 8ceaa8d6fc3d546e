/* The few forms that Go's regexp accepts and PCRE2 refuses. */
#ifndef PDB_BASE_GO_REGEXP_H
#define PDB_BASE_GO_REGEXP_H

#include "base/text.h"

/* A pattern for PCRE2 that means what `pattern` does in Go. Groups keep their numbers, and lose their names. */
const char *pdb_from_go_regexp(pdb_pool *pool, const char *pattern);

#endif
