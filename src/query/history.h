/* The sums behind a timeline: a merge's samples by time step, label group, category and function, in one scan. A mean
 * or a rate divides by the profiles that could have held a sample. For a label of profiles, such as `version`, those
 * are the profiles that have its value; a label of samples, such as `tenant`, narrows nothing. So the profiles fall
 * into cohorts by their own labels, and each cohort has a bucket in each step where it has profiles. */
#ifndef PDB_QUERY_HISTORY_H
#define PDB_QUERY_HISTORY_H

#include "query/merge.h"
#include "query/steps.h"

typedef struct pdb_history_options {
    pdb_steps steps;
    const char *const *keys;       /* never NULL */
    bool categories;               /* the merge must classify */
    const pdb_interner *functions; /* the names to follow; never NULL */
    bool self;                     /* follow their self values, not their totals */
} pdb_history_options;

typedef struct pdb_history_group {
    const char *const *values; /* one for each key */
    uint32_t number, cohort;
    double weight; /* its size over all steps, to rank it */
} pdb_history_group;

typedef PDB_ARRAY(pdb_history_group) pdb_history_groups;
typedef struct pdb_history pdb_history;

/* The flags of the quickest merge that will do. It reads `follows` in place of the options' `functions`. */
unsigned pdb_history_merge_flags(const pdb_resolved_selection *resolved, pdb_history_options options, bool follows);

/* Gives the merge's first selection new buckets. */
pdb_history *pdb_history_new(const pdb_merge *merge, pdb_history_options options);

/* The groups that have samples. Where all keys are labels of profiles, all groups that have profiles. */
pdb_history_groups pdb_history_list_groups(const pdb_history *history);

typedef struct pdb_history_point {
    const pdb_bucket *bucket; /* NULL where there are no profiles, and the cells are then null too */
    pdb_cell value;
    pdb_cell of_group, of_step, of_unfiltered; /* its share of its group, of its step, and of that before filters */
} pdb_history_point;

/* `category` and `function` may each be PDB_NONE, for all samples. */
pdb_history_point pdb_history_at(const pdb_history *history, size_t step, const pdb_history_group *group,
                                 uint32_t category, uint32_t function);

#endif
