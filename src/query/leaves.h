/* The hottest line and the main category of each function's self value, which `top` and flame pages show. */
#ifndef PDB_QUERY_LEAVES_H
#define PDB_QUERY_LEAVES_H

#include "query/merge.h"

typedef struct pdb_leaf {
    const char *file;  /* at function granularity, that of `line`; else, or with no self value, the symbol's */
    int64_t line;      /* at function granularity, the one with the most self value; else the symbol's */
    uint32_t category; /* that of most of its self value, else that of its name */
} pdb_leaf;

/* The flags that the merge needs. */
static inline unsigned pdb_leaves_flags(const pdb_resolved_selection *resolved) {
    return PDB_MERGE_CLASSIFY | (resolved->selection.granularity == PROFDB_BY_FUNCTION ? PDB_MERGE_PLACES : 0);
}

/* One for each of the given symbols, from the merge's first selection. */
const pdb_leaf *pdb_leaves_of(pdb_pool *pool, const pdb_merge *merge, pdb_indexes symbols);

#endif
