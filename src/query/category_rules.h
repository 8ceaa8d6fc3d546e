/* The rules that put samples in categories: the built-in ones, and the user's own from the warehouse. */
#ifndef PDB_QUERY_CATEGORY_RULES_H
#define PDB_QUERY_CATEGORY_RULES_H

#include "base/map.h"
#include "profdb/reports.h"

typedef struct pdb_rules pdb_rules;

/* The user's categories follow these, sorted by name. */
enum { PDB_CPU, PDB_LOCK, PDB_IO, PDB_SLEEP, PDB_GC };

/* Within a read. With no `db`, the built-in rules alone. */
pdb_rules *pdb_rules_load(pdb_pool *pool, profdb *db);
size_t pdb_category_count(const pdb_rules *rules);
const char *pdb_category_name(const pdb_rules *rules, uint32_t category);

/* Each is a category, or PDB_NONE where no rule matches. */
typedef struct pdb_category_match {
    uint32_t leaf;     /* of a sample whose leaf is this function, by a leaf or below rule */
    uint32_t below;    /* of a sample that passes through it, unless a frame nearer the leaf decides */
    uint32_t fallback; /* the same, but only if no caller has matched: a futex tells of a wait, not of its cause */
} pdb_category_match;

pdb_category_match pdb_rules_match(const pdb_rules *rules, const char *stable_name);

/* What a frame hands down to its callees, given what its caller handed down: PDB_NONE at the root. */
static inline uint32_t pdb_category_below(pdb_category_match match, uint32_t inherited) {
    if (match.below != PDB_NONE)
        return match.below;
    return inherited != PDB_NONE ? inherited : match.fallback;
}

/* The category of a sample that ends in the frame. With `inherited` PDB_NONE, that of the function's own name. */
static inline uint32_t pdb_category_at_leaf(pdb_category_match match, uint32_t inherited) {
    uint32_t category = match.leaf != PDB_NONE ? match.leaf : pdb_category_below(match, inherited);
    return category != PDB_NONE ? category : PDB_CPU;
}

typedef struct pdb_rule {
    pdb_slice pattern;
    profdb_rule_scope scope;
    uint32_t category;
    int64_t id; /* 0 for a built-in rule */
} pdb_rule;

/* Indexed by profdb_rule_scope. */
extern const char *const pdb_rule_scopes[];

/* The user's rules, then the built-in ones; NULL after the last. */
const pdb_rule *pdb_rule_at(const pdb_rules *rules, size_t index);

/* The rules behind a verdict, or NULL. */
typedef struct pdb_deciding_rules {
    const pdb_rule *leaf, *below, *fallback;
} pdb_deciding_rules;

pdb_deciding_rules pdb_rules_deciding(const pdb_rules *rules, const char *stable_name);

#endif
