/* The rules that put samples in categories: the built-in ones, and the user's own from the warehouse. */
#ifndef PDB_MODEL_CATEGORY_RULES_H
#define PDB_MODEL_CATEGORY_RULES_H

#include "base/map.h"
#include "profdb/reports.h"

typedef struct pdb_rule {
    pdb_slice pattern;
    profdb_rule_scope scope;
    uint32_t category;
    int64_t id;      /* 0 for a built-in rule */
    size_t prefix;   /* the bytes before the first wildcard, which the trie matches */
    size_t literals; /* the bytes that are not wildcards: the more, the more specific the rule */
    uint32_t next;   /* the next rule at the same node of the trie, counted from 1 */
} pdb_rule;

typedef struct pdb_rules {
    pdb_pool *pool;
    pdb_strings categories;                /* their names, followed by a NULL */
    PDB_ARRAY(pdb_rule) rules;             /* the user's, then the built-in ones */
    PDB_ARRAY(struct pdb_trie_node) nodes; /* node 0 is the root */
    uint32_t first[256];                   /* the root's children */
    uint64_t digest;                       /* of the rules as they were made */
    uint32_t joined;                       /* the category that pdb_rules_fit_metric made one with PDB_CPU, or 0 */
} pdb_rules;

/* The user's categories follow these, sorted by name. */
enum { PDB_CPU, PDB_LOCK, PDB_IO, PDB_SLEEP, PDB_GC };

typedef struct pdb_stored_rule {
    int64_t id;
    const char *category, *scope, *pattern;
} pdb_stored_rule;

typedef PDB_ARRAY(pdb_stored_rule) pdb_stored_rules;

/* The built-in rules, and the user's `own`, which are sorted by category. */
pdb_rules *pdb_rules_new(pdb_pool *pool, pdb_stored_rules own);
/* Names the category of unmatched samples for a type of metric. It is `cpu` only where samples are of threads that may
 * be running. Bytes, spans, events and waits that no rule matches are `other`. */
void pdb_rules_fit_metric(pdb_rules *rules, const char *type);
/* The number that a category has after that call. */
static inline uint32_t pdb_fitted_category(const pdb_rules *rules, uint32_t category) {
    if (!rules->joined || category < rules->joined)
        return category;
    return category == rules->joined ? PDB_CPU : category - 1;
}
static inline size_t pdb_category_count(const pdb_rules *rules) {
    return rules->categories.count;
}
static inline const char *pdb_category_name(const pdb_rules *rules, uint32_t category) {
    return rules->categories.items[category];
}

/* Each is a category, or PDB_NONE where no rule matches. */
typedef struct pdb_category_match {
    uint32_t leaf;     /* of a sample whose leaf is this function, by a leaf or below rule */
    uint32_t below;    /* of a sample that passes through it, unless a frame nearer the leaf decides */
    uint32_t fallback; /* the same, but only if no caller has matched: a futex tells of a wait, not of its cause */
} pdb_category_match;

pdb_category_match pdb_rules_match(const pdb_rules *rules, const char *stable_name);

/* The category that a frame's callees inherit, given the one that the frame inherited: PDB_NONE at the root. */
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

/* Indexed by profdb_rule_scope. */
extern const char *const pdb_rule_scopes[];

/* The best rule for a function as a leaf, and as a caller; NULL where none matches. */
typedef struct pdb_deciding_rules {
    const pdb_rule *leaf, *caller;
} pdb_deciding_rules;

pdb_deciding_rules pdb_rules_deciding(const pdb_rules *rules, const char *stable_name);

#endif
