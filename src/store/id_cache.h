/* A cache from the digest of a frame's or a stack's content to its stored ids. It grows to a given size, and from then
 * on a new entry takes an old one's place, so that what is often used is soon back. */
#ifndef PDB_STORE_ID_CACHE_H
#define PDB_STORE_ID_CACHE_H

#include "base/map.h"

/* The longest run of linear probing. */
enum { PDB_ID_CACHE_PROBES = 16 };

typedef struct pdb_id_cache_entry {
    pdb_digest key;
    uint32_t id; /* of the stack, or the frame's position in the identity cache; never 0 */
    union {
        uint32_t path;    /* this and the following are the rest of a pdb_stack_ref */
        uint32_t file_id; /* of a frame that is in no way special, else PDB_NONE */
    };
    uint32_t line;
    uint32_t depth : 30, new_stack : 1, new_path : 1;
} pdb_id_cache_entry;

/* Start one as `{pool}`. */
typedef struct pdb_id_cache {
    pdb_pool *pool;
    pdb_id_cache_entry *slots;
    size_t size, used;
} pdb_id_cache;

static inline pdb_id_cache_entry *pdb_id_cache_slot(const pdb_id_cache *table, pdb_digest key, size_t distance) {
    return &table->slots[(key.low + distance) & (table->size - 1)];
}

static inline void pdb_id_cache_prefetch(const pdb_id_cache *table, pdb_digest key) {
    if (table->size)
        __builtin_prefetch(pdb_id_cache_slot(table, key, 0));
}

/* NULL if it is not there. The entry lasts until the next change. */
static inline const pdb_id_cache_entry *pdb_id_cache_find(const pdb_id_cache *table, pdb_digest key) {
    for (size_t distance = 0; table->size && distance < PDB_ID_CACHE_PROBES; distance++) {
        const pdb_id_cache_entry *slot = pdb_id_cache_slot(table, key, distance);
        if (!slot->id)
            break;
        if (slot->key.low == key.low && slot->key.high == key.high)
            return slot;
    }
    return NULL;
}

/* For a key that is not there. */
void pdb_id_cache_add(pdb_id_cache *table, size_t max_slots, pdb_id_cache_entry item);
/* Clears `new_stack` and `new_path` in every entry. */
void pdb_id_cache_age(pdb_id_cache *table);
void pdb_id_cache_clear(pdb_id_cache *table);

#endif
