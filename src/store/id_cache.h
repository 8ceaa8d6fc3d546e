/* A cache from the digest of a frame's or a stack's content to its stored ids. It grows to a given size, and from then
 * on a new entry takes an old one's place, so that what is often used is soon back. */
#ifndef PDB_STORE_ID_CACHE_H
#define PDB_STORE_ID_CACHE_H

#include "base/map.h"

/* An entry lies within so many slots from its key's own. */
enum { PDB_KNOWN_REACH = 16 };

typedef struct pdb_known {
    pdb_digest key;
    uint32_t ids[3]; /* the first is never 0 */
} pdb_known;

/* Start one as `{pool}`. */
typedef struct pdb_known_table {
    pdb_pool *pool;
    pdb_known *slots;
    size_t size, used;
} pdb_known_table;

static inline pdb_known *pdb_known_slot(const pdb_known_table *table, pdb_digest key, size_t distance) {
    return &table->slots[(key.low + distance) & (table->size - 1)];
}

static inline void pdb_known_prefetch(const pdb_known_table *table, pdb_digest key) {
    if (table->size)
        __builtin_prefetch(pdb_known_slot(table, key, 0));
}

/* NULL if it is not there. The entry lasts until the next change. */
static inline const pdb_known *pdb_known_find(const pdb_known_table *table, pdb_digest key) {
    for (size_t distance = 0; table->size && distance < PDB_KNOWN_REACH; distance++) {
        const pdb_known *slot = pdb_known_slot(table, key, distance);
        if (!slot->ids[0])
            break;
        if (slot->key.low == key.low && slot->key.high == key.high)
            return slot;
    }
    return NULL;
}

/* For a key that is not there. */
void pdb_known_add(pdb_known_table *table, size_t most_slots, pdb_known item);
void pdb_known_clear(pdb_known_table *table);

#endif
