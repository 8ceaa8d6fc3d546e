/* The selection that every query takes, and the basic reports. docs/concepts.md says what the numbers mean. */
#ifndef PROFDB_QUERY_H
#define PROFDB_QUERY_H

#include "result.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum profdb_granularity { PROFDB_BY_FUNCTION, PROFDB_BY_LINE, PROFDB_BY_FILE } profdb_granularity;

/* The default is the mean for gauges, and the sum for all else. */
typedef enum profdb_aggregate { PROFDB_NATURAL, PROFDB_SUM, PROFDB_MEAN, PROFDB_LAST } profdb_aggregate;

typedef struct profdb_selection {
    size_t size;
    const char *const *services;
    const char *metric;       /* type:sample:unit, or any unambiguous part */
    const char *from, *to;    /* the window [from, to), as for profdb_parse_time */
    const char *const *where; /* "k=v", "k!=v", "k=~RE", "k!~RE"; all must hold */
    const int64_t *profiles;  /* ids, ended by 0 */
    const char *focus;        /* keep samples with a function that matches */
    const char *ignore;       /* drop those */
    const char *hide;         /* take matching frames out of the stacks */
    profdb_granularity granularity;
    profdb_aggregate aggregate;
    bool rate;            /* divide by the recorded duration */
    bool per_work;        /* divide by the work done */
    bool all_instances;   /* add the instances' means or rates, each for the time that it was alive */
    bool leaf_only;       /* categories look at the leaf alone */
    int64_t step_ns;      /* a timeline's step */
    const char *repo;     /* a git repository whose commits or tags the versions name: see docs/git.md */
    int64_t last_profile; /* leave out the profiles that were stored after the one with this id; 0 keeps all */
} profdb_selection;

/* What a selection is compared with: the same selection, but for what is given here. At least one must be.
 *
 * This struct is embedded in others, so it can never grow. Their `base_selection` says the same with a
 * profdb_selection, which can. Give one or the other. Of that selection, set only the fields that this struct has. */
typedef struct profdb_base {
    const char *from, *to;       /* replace the window; `to` defaults to the selection's `from` */
    const char *const *where;    /* replace the selection's conditions on the same keys */
    const int64_t *profiles;     /* ids, ended by 0; replace its window, conditions and ids */
    const char *const *services; /* replace its services */
} profdb_base;

typedef struct profdb_list_options {
    size_t size;
    bool profiles; /* a row for each profile, instead of each service and metric */
    int64_t limit; /* 0 is all */
} profdb_list_options;

PROFDB_API int profdb_list(profdb *db, const profdb_selection *selection, const profdb_list_options *options,
                           profdb_result **result, profdb_error *error);

typedef enum profdb_sort { PROFDB_SORT_SELF, PROFDB_SORT_TOTAL } profdb_sort;

typedef struct profdb_top_options {
    size_t size;
    int64_t limit; /* 0 is all */
    profdb_sort sort;
    const char *by; /* comma-separated "service" and label keys: a row for each value; with "@stack", and function */
    bool no_paths;  /* leave the column `paths` null, which is quicker */
} profdb_top_options;

PROFDB_API int profdb_top(profdb *db, const profdb_selection *selection, const profdb_top_options *options,
                          profdb_result **result, profdb_error *error);

typedef struct profdb_tree_options {
    size_t size;
    const char *function; /* root the tree at this function: its callees, or with `invert` its callers */
    const char *by;       /* comma-separated levels: "service", label keys and "@stack"; default "@stack" */
    const char *height;   /* a second metric to carry through the tree */
    double min_fraction;  /* drop nodes below this part of the root; 0 keeps all */
    bool invert;
} profdb_tree_options;

PROFDB_API int profdb_tree(profdb *db, const profdb_selection *selection, const profdb_tree_options *options,
                           profdb_result **result, profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
