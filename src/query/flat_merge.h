/* A merge without stacks, from the store's sums by function. Its tree has a node below the root for each symbol, with
 * the symbol's number. Only merge.c uses this. */
#ifndef PDB_QUERY_FLAT_MERGE_H
#define PDB_QUERY_FLAT_MERGE_H

#include "query/symbol_cache.h"

/* Sets the merge's `tree` and `flat`. False if the store declines, which leaves the cache of no use. */
bool pdb_flat_merge(pdb_merge *merge, pdb_symbol_cache *cache, const pdb_terms *terms, unsigned flags);
/* A term's part is its bucket and its group. */
void pdb_flat_scan(const pdb_merge *merge, const pdb_terms *terms, pdb_sample_visitor *visit, void *context);
void pdb_flat_scan_sums(const pdb_merge *merge, pdb_sample_visitor *visit, void *context);

/* ---- routes.c ---- */

/* The entries of PDB_ROUTES, joined: a bit for each path, and for each word of them whether the sums reach it. */
typedef struct pdb_route_bits {
    uint32_t block_count;
    uint64_t *words;
    bool *reached;
} pdb_route_bits;

/* By symbol, how many distinct routes the bits stand for. The cache has all functions that the sums reach. */
int64_t *pdb_count_routes(pdb_pool *pool, profdb *db, const pdb_symbol_cache *cache, pdb_route_bits bits);

#endif
