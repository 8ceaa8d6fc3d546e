/* Trees whose levels are labels as well as frames: --by. */
#ifndef PDB_QUERY_LEVELS_H
#define PDB_QUERY_LEVELS_H

#include "query/merge.h"

/* Places a sample's value in the columns of its node. `values` are those of the sample's group for the extra keys. */
typedef void pdb_sample_placer(void *context, size_t resolved, const pdb_resolved_sample *sample,
                               const char *const *values, pdb_int128 *self);

typedef struct pdb_level_options {
    const char *by; /* comma-separated "service", label keys and "@stack"; NULL is "@stack" */

    /* To split the weight further, as by category or a label's value; without a placer, a column for each scope. */
    pdb_sample_placer *place;
    void *context;
    size_t columns;
    const char *const *extra_keys; /* may repeat those in `by` */
} pdb_level_options;

/* Fails unless the levels have functions among them, as --function needs. */
void pdb_levels_require_stack(pdb_pool *pool, const char *by);

/* The tree shares the merge's symbols, and adds one for each label value. It may be the merge's own. */
pdb_tree *pdb_levels_tree(pdb_pool *pool, const pdb_merge *merge, pdb_level_options options);

#endif
