/* Regular expressions, in PCRE2's syntax or Go's. */
#ifndef PDB_BASE_REGEX_H
#define PDB_BASE_REGEX_H

#include "base/text.h"

typedef struct pdb_regex pdb_regex;

/* `whole` anchors it at both ends. A bad pattern fails with `status`, naming `what`. */
pdb_regex *pdb_regex_new(pdb_pool *pool, const char *pattern, bool whole, profdb_status status, const char *what);
/* A pattern for PCRE2 that means what `pattern` does in Go. Groups keep their numbers, and lose their names. */
const char *pdb_from_go_regexp(pdb_pool *pool, const char *pattern);
/* A pattern that matches the text itself. */
const char *pdb_regex_quote(pdb_pool *pool, const char *text);
bool pdb_regex_matches(pdb_regex *regex, pdb_slice text);
/* A capturing group of the last successful match, counted from 1. */
pdb_slice pdb_regex_group(const pdb_regex *regex, unsigned group);
/* The name of the expression's nth named group, and that group's number. NULL after the last. */
const char *pdb_regex_group_name(const pdb_regex *regex, unsigned nth, unsigned *group);
/* `text` with every match replaced; in `replacement`, $1 is a group and $$ a dollar. NULL if nothing matches. */
const char *pdb_regex_replace(pdb_pool *pool, pdb_regex *regex, const char *text, const char *replacement);
/* Fails with PROFDB_USAGE unless pdb_regex_replace can use the replacement. */
void pdb_regex_check_replacement(const pdb_regex *regex, const char *replacement);

#endif
