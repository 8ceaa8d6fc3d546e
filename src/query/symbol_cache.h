/* A query's cache of each stored function or frame: its symbol at the query's granularity, its category rules, and
 * whether --focus, --ignore and --hide match it. Each is worked out once, however many nodes have it. */
#ifndef PDB_QUERY_SYMBOL_CACHE_H
#define PDB_QUERY_SYMBOL_CACHE_H

#include "base/regex.h"
#include "query/merge.h"
#include "store/read.h"

enum { PDB_FOCUSED = 1 << 0, PDB_IGNORED = 1 << 1, PDB_HIDDEN = 1 << 2 };

typedef struct pdb_symbol_info {
    uint32_t symbol; /* 0 if it is hidden */
    uint32_t file, line;
    uint8_t matches;
    pdb_category_match match;
} pdb_symbol_info;

typedef struct pdb_cached_function {
    uint32_t name;
    pdb_symbol_info info;
} pdb_cached_function;

typedef struct pdb_symbol_cache {
    pdb_merge *merge;
    pdb_level level;
    bool by_frame;
    pdb_regex *filters[3]; /* in the order of the bits above */
    pdb_symbols *symbols;
    PDB_ARRAY(bool) shared; /* by symbol: several stored ids have it */

    uint32_t id_limit;
    uint32_t *positions; /* by stored id, in `all`; 0 until it is known */
    PDB_ARRAY(pdb_symbol_info) all;

    pdb_interner names, symbol_keys;
    pdb_map function_positions;
    PDB_ARRAY(pdb_cached_function) functions;
} pdb_symbol_cache;

void pdb_symbol_cache_init(pdb_symbol_cache *cache, pdb_merge *merge, pdb_level level, bool by_frame);
void pdb_symbol_cache_load(pdb_symbol_cache *cache, uint32_t id);

/* For an id that has been loaded, or 0 for the root. */
static inline const pdb_symbol_info *pdb_symbol_info_of(const pdb_symbol_cache *cache, uint32_t id) {
    return &cache->all.items[cache->positions[id]];
}

#endif
