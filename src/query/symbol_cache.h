/* What each stored function or frame means to one query: its symbol, its category rules, and whether the filters match
 * it. Each is worked out once, however many nodes have it. */
#ifndef PDB_QUERY_SYMBOL_CACHE_H
#define PDB_QUERY_SYMBOL_CACHE_H

#include "base/regex.h"
#include "query/merge.h"
#include "store/packed.h"

enum { PDB_FOCUSED = 1 << 0, PDB_IGNORED = 1 << 1, PDB_HIDDEN = 1 << 2 };

typedef struct pdb_meaning {
    uint32_t symbol; /* 0 if it is hidden */
    uint32_t file, line;
    uint8_t matches;
    pdb_verdict verdict;
} pdb_meaning;

typedef struct pdb_known_function {
    uint32_t name;
    pdb_meaning meaning;
} pdb_known_function;

typedef struct pdb_meanings {
    pdb_merge *merge;
    pdb_level level;
    bool by_frame;
    pdb_regex *filters[3]; /* in the order of the bits above */
    pdb_symbols *symbols;
    PDB_ARRAY(bool) shared; /* by symbol: several stored ids have it */

    uint32_t id_limit;
    uint32_t *positions; /* by stored id, in `all`; 0 until it is known */
    PDB_ARRAY(pdb_meaning) all;

    pdb_interner names, files, symbol_keys;
    pdb_map function_positions;
    PDB_ARRAY(pdb_known_function) functions;
} pdb_meanings;

void pdb_meanings_start(pdb_meanings *meanings, pdb_merge *merge, pdb_level level, bool by_frame);
void pdb_meanings_learn(pdb_meanings *meanings, uint32_t id);

/* For an id that has been learnt, or 0 for the root. */
static inline const pdb_meaning *pdb_meaning_of(const pdb_meanings *meanings, uint32_t id) {
    return &meanings->all.items[meanings->positions[id]];
}

#endif
