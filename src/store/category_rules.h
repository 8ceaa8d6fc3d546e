/* The user's own rules for categories, as the warehouse keeps them. */
#ifndef PDB_STORE_CATEGORY_RULES_H
#define PDB_STORE_CATEGORY_RULES_H

#include "store/store.h"

typedef struct pdb_stored_rule {
    int64_t id;
    const char *category, *scope, *pattern;
} pdb_stored_rule;

typedef PDB_ARRAY(pdb_stored_rule) pdb_stored_rules;

/* Sorted by category, then id. */
pdb_stored_rules pdb_load_rules(pdb_pool *pool, profdb *db);
/* Replaces any rule with the same scope and pattern. */
void pdb_store_rule(profdb *db, pdb_stored_rule rule);
/* Removes the pattern's rules of every scope, and tells whether there were any. */
bool pdb_delete_rules(profdb *db, const char *pattern);

#endif
