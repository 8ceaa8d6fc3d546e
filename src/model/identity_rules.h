/* The rules that decide which raw names and paths are one: those of identity.rules, and the user's own. */
#ifndef PDB_MODEL_IDENTITY_RULES_H
#define PDB_MODEL_IDENTITY_RULES_H

#include "base/regex.h"

/* identity.rules explains the built-in kinds. */
typedef enum pdb_identity_kind {
    PDB_ID_LABEL,
    PDB_ID_ROOT,
    PDB_ID_NESTED,
    PDB_ID_LOCATION,
    PDB_ID_SCRIPT,
    PDB_ID_NOISE,
    PDB_ID_VARIANT,
    PDB_ID_EMBEDDED,
    PDB_ID_PATH,
    PDB_ID_GUESS,
    PDB_ID_REWRITE_NAME,
    PDB_ID_REWRITE_PATH,
    PDB_ID_KEEP_NAME,
    PDB_ID_KEEP_PATH,
} pdb_identity_kind;

/* Indexed by kind, and NULL-terminated. */
extern const char *const pdb_identity_kinds[];

typedef struct pdb_identity_rule {
    pdb_identity_kind kind;
    const char *title, *find, *put;
    const char *unless; /* may be NULL */
    pdb_strings when;
    pdb_regex *compiled_find, *compiled_unless; /* NULL until they are needed */
} pdb_identity_rule;

/* There is a rule for each `find`. The built-in ones come first. */
typedef struct pdb_identity_rules {
    pdb_pool *pool;
    PDB_ARRAY(pdb_identity_rule) all;
    size_t built_in_count;
    size_t starts[PDB_ID_KEEP_PATH + 1], ends[PDB_ID_KEEP_PATH + 1]; /* by kind: its rules lie between those */
    pdb_strings *reasons; /* if set, it gets the title of each rule that changes something */
} pdb_identity_rules;

pdb_identity_rules *pdb_identity_rules_new(pdb_pool *pool);
/* Appends a rule of the user's, and fails with PROFDB_USAGE if it is malformed. */
void pdb_identity_rules_add(pdb_identity_rules *rules, pdb_identity_kind kind, const char *find, const char *put);
/* Differs whenever the rules do. */
uint64_t pdb_identity_rules_digest(const pdb_identity_rules *rules);

/* The first rule of a kind from `first` to `last` that matches. Its compiled_find holds the groups. */
const pdb_identity_rule *pdb_identity_match(pdb_identity_rules *rules, pdb_identity_kind first, pdb_identity_kind last,
                                            const char *text);
/* Applies the rules of those kinds in turn. Gives `text` itself if none changes it. `noisy` may be NULL. */
const char *pdb_identity_rewrite(pdb_pool *pool, pdb_identity_rules *rules, pdb_identity_kind first,
                                 pdb_identity_kind last, const char *text, const char *file, bool *noisy);
void pdb_identity_give_reason(pdb_identity_rules *rules, const char *reason);

#endif
