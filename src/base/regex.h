/* Regular expressions, in PCRE2's syntax, which takes in the common uses of Go's. */
#ifndef PDB_BASE_REGEX_H
#define PDB_BASE_REGEX_H

#include "base/text.h"

typedef struct pdb_regex pdb_regex;

/* `whole` anchors it at both ends. A bad pattern fails with `status`, naming `what`. */
pdb_regex *pdb_regex_new(pdb_pool *pool, const char *pattern, bool whole, profdb_status status, const char *what);
bool pdb_regex_matches(pdb_regex *regex, pdb_slice text);
/* A capturing group of the last successful match, counted from 1. */
pdb_slice pdb_regex_group(const pdb_regex *regex, unsigned group);

#endif
