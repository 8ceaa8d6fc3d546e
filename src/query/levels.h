/* `tree --by` and `flame --by`: call trees with levels for labels above or below the stack. */
#ifndef PDB_QUERY_LEVELS_H
#define PDB_QUERY_LEVELS_H

#include "query/merge.h"

#define PDB_STACK_LEVEL "@stack"

/* Adds a sample's value to `self`, the columns of its node. `values` are its labels' values for `extra_keys`. */
typedef void pdb_value_splitter(void *context, size_t selection, const pdb_resolved_sample *sample,
                                const char *const *values, pdb_int128 *self);

/* Which profiles each value of a profile label stands for. A cohort is the profiles that agree in all such labels. */
typedef struct pdb_cohorts pdb_cohorts;

typedef struct pdb_level_options {
    const char *by;        /* comma-separated "service", label keys and "@stack"; NULL is "@stack" */
    pdb_cohorts **cohorts; /* receives them, if the values are means or rates; for pdb_levels_factors */

    /* To split the values further, as by category or a label's value. Without `split`, each selection has a column. */
    pdb_value_splitter *split;
    void *context;
    size_t columns;
    const char *const *extra_keys; /* may repeat those in `by` */
} pdb_level_options;

/* Fails unless the levels have functions among them, as --function needs. */
void pdb_levels_require_stack(pdb_pool *pool, const char *by);

/* The tree shares the merge's symbols, and adds one for each label value. It may be the merge's own. */
pdb_tree *pdb_levels_tree(pdb_pool *pool, const pdb_merge *merge, pdb_level_options options);

/* A merge divides all values by all selected profiles. These factors, one for each node of the view, leave a node
 * divided only by the profiles that have the labels on its path. `cohorts` may be NULL. */
const double *pdb_levels_factors(pdb_pool *pool, const pdb_cohorts *cohorts, const pdb_view *view, size_t selection);

#endif
