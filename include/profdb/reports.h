/* Categories and their rules, heat by source line, and timelines. docs/reports.md describes the results. */
#ifndef PROFDB_REPORTS_H
#define PROFDB_REPORTS_H

#include "query.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_categories_options {
    size_t size;
    profdb_base base; /* these three as for profdb_diff */
    bool absolute;
    const profdb_selection *base_selection;
} profdb_categories_options;

/* A row for each category. Every sample is in exactly one. With a base, the rows also have its values. */
PROFDB_API int profdb_categories(profdb *db, const profdb_selection *selection,
                                 const profdb_categories_options *options, profdb_result **result, profdb_error *error);

typedef enum profdb_rule_scope {
    PROFDB_RULE_BELOW,    /* samples that pass through the function, unless a frame nearer the leaf decides */
    PROFDB_RULE_LEAF,     /* samples that end in it */
    PROFDB_RULE_FALLBACK, /* as PROFDB_RULE_BELOW, but only where no caller has matched a rule */
} profdb_rule_scope;

typedef struct profdb_rules_options {
    size_t size;
    const char *function; /* only the rules that decide for the function with this stable name */
    const char *category; /* only this category's */
    bool own;             /* leave out the built-in rules */
} profdb_rules_options;

/* A row for each rule. With a NULL `db` there are only the built-in ones. */
PROFDB_API int profdb_rules(profdb *db, const profdb_rules_options *options, profdb_result **result,
                            profdb_error *error);
/* In `pattern`, `*` stands for any text. A new category name makes a new category. A rule with the same scope and
 * pattern is replaced. */
PROFDB_API int profdb_rule_add(profdb *db, const char *category, profdb_rule_scope scope, const char *pattern,
                               profdb_error *error);
/* Removes the user's rules with exactly this pattern, or fails with PROFDB_NOT_FOUND. */
PROFDB_API int profdb_rule_remove(profdb *db, const char *pattern, profdb_error *error);

typedef enum profdb_heat_rows { PROFDB_HEAT_LINES, PROFDB_HEAT_FUNCTIONS, PROFDB_HEAT_FILES } profdb_heat_rows;
typedef enum profdb_heat_order { PROFDB_HEAT_BY_PLACE, PROFDB_HEAT_BY_SELF, PROFDB_HEAT_BY_TOTAL } profdb_heat_order;

typedef struct profdb_heatmap_options {
    size_t size;
    double threshold; /* the part of the lines that gets a level above 0, in (0, 1]; default 0.5 */
    profdb_heat_rows list;
    profdb_heat_order sort;
    int64_t limit; /* keep the hottest rows: by total, or by self if sorted so; 0 is all */

    /* Look-ups, which choose rows and never change a level. A name may be whole, or an ending of one. */
    const char *file;
    const char *line; /* "120" or "100-140" */
    const char *function, *package, *type;

    const char *source; /* a folder of source files, from which each line gets its text */
    int64_t context;    /* with `source`: so many more lines on each side of those chosen */

    profdb_base base;                       /* compare each row with this */
    const profdb_selection *base_selection; /* in place of `base`: see profdb_base */
    bool absolute, shares;                  /* as for profdb_diff */
    const char *version_label;              /* default: "commit", else "version" */
} profdb_heatmap_options;

PROFDB_API int profdb_heatmap(profdb *db, const profdb_selection *selection, const profdb_heatmap_options *options,
                              profdb_result **result, profdb_error *error);

/* The ways to split the total combine; with none, there is one series. The step and rates are the selection's. */
typedef struct profdb_timeline_options {
    size_t size;
    const char *by; /* comma-separated "service" and label keys */
    bool categories;
    const char *const *functions;
    int64_t top;          /* also the functions with the most self value, so many */
    bool overview;        /* if nothing else splits the total: the total, and the ten top functions */
    bool self;            /* a function's value is its self, not its total */
    bool share;           /* a table for people shows shares, not values */
    int64_t limit;        /* keep so many of the largest groups of `by`; 0 is all */
    const char *order_by; /* a step for each value of this label, instead of steps of time */
    bool deploys;         /* also give the field `deploys` */
    bool by_time;         /* steps of time, even with the selection's `repo` and no step */
} profdb_timeline_options;

/* A row for each step and series, in order of time. Beyond these limits it fails with PROFDB_LIMIT. */
#define PROFDB_TIMELINE_MAX_STEPS 50000
#define PROFDB_TIMELINE_MAX_ROWS 1000000
PROFDB_API int profdb_timeline(profdb *db, const profdb_selection *selection, const profdb_timeline_options *options,
                               profdb_result **result, profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
