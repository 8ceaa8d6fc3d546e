/* Function identity: which raw names make up a function, and the user's own rules. docs/identity.md explains them. */
#ifndef PROFDB_NAMES_H
#define PROFDB_NAMES_H

#include "result.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A row for each raw name and file of the functions that `function` names, with the reasons why it belongs there. */
PROFDB_API int profdb_raw_names(profdb *db, const char *function, profdb_result **result, profdb_error *error);

/* A row for each of the user's rules, in the order in which they apply. */
PROFDB_API int profdb_name_rules(profdb *db, profdb_result **result, profdb_error *error);

typedef enum profdb_name_action {
    PROFDB_NAMES_REWRITE, /* replaces the rule with the same pattern, if there is one */
    PROFDB_NAMES_KEEP,
    PROFDB_NAMES_REMOVE, /* every rule with the pattern; fails with PROFDB_NOT_FOUND if there is none */
} profdb_name_action;

typedef struct profdb_name_rule_options {
    size_t size;
    profdb_name_action action;
    const char *pattern;     /* a regular expression */
    const char *replacement; /* for PROFDB_NAMES_REWRITE; $1 is a group */
    bool paths;              /* the rule is for file paths, not for names */
    bool dry_run;            /* needs no write access */
} profdb_name_rule_options;

/* Changes the rules, and with them the whole history. The result has a row for each name or file that changes. */
PROFDB_API int profdb_change_name_rules(profdb *db, const profdb_name_rule_options *options, profdb_result **result,
                                        profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
