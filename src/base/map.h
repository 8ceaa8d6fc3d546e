/* Hash tables: pdb_map from integers to indexes, and pdb_interner, which numbers distinct runs of bytes. */
#ifndef PDB_BASE_MAP_H
#define PDB_BASE_MAP_H

#include "base/text.h"

typedef struct __attribute__((packed, aligned(4))) pdb_map_slot {
    uint64_t key;
    uint32_t value;
} pdb_map_slot;

/* Any 64-bit key to a non-zero 32-bit value. Start one as `{.pool = pool}`. */
typedef struct pdb_map {
    pdb_pool *pool;
    pdb_map_slot *slots;
    size_t mask, used;
} pdb_map;

static inline uint64_t pdb_pair(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static inline uint64_t pdb_mix(uint64_t key) {
    key = (key ^ key >> 32) * 0xD6E8FEB86659FD93;
    key = (key ^ key >> 32) * 0xD6E8FEB86659FD93;
    return key ^ key >> 32;
}

/* Makes room for `more` keys at once. */
void pdb_map_reserve(pdb_map *map, size_t more);
void pdb_map_clear(pdb_map *map);

static inline pdb_map_slot *pdb_map_probe(const pdb_map *map, uint64_t key) {
    size_t at = pdb_mix(key) & map->mask;
    while (map->slots[at].value && map->slots[at].key != key)
        at = (at + 1) & map->mask;
    return &map->slots[at];
}

/* Lets the wait for a key's slot overlap with other work. */
static inline void pdb_map_prefetch(const pdb_map *map, uint64_t key) {
    if (map->slots)
        __builtin_prefetch(&map->slots[pdb_mix(key) & map->mask]);
}

/* The key's value, or 0. */
static inline uint32_t pdb_map_get(const pdb_map *map, uint64_t key) {
    return map->slots ? pdb_map_probe(map, key)->value : 0;
}

/* The key's value; a key that has none gets `value`. */
static inline uint32_t pdb_map_add(pdb_map *map, uint64_t key, uint32_t value) {
    if (!map->slots || map->used * 4 >= map->mask * 3)
        pdb_map_reserve(map, 1);
    pdb_map_slot *slot = pdb_map_probe(map, key);
    if (!slot->value) {
        *slot = (pdb_map_slot){key, value};
        map->used++;
    }
    return slot->value;
}

/* For a map from keys to positions in an array of `count` items. A new key gets `count`, and the caller then appends
 * its item. */
static inline uint32_t pdb_map_index(pdb_map *map, uint64_t key, size_t count) {
    return pdb_map_add(map, key, (uint32_t)count + 1) - 1;
}

/* A pointer to the key's item in `array`, whose positions the map holds. A new key's item is the value given last. */
#define PDB_FIND_OR_PUSH(pool, array, map, key, ...)                  \
    __extension__({                                                   \
        size_t pdb_found_at = pdb_map_index(map, key, (array).count); \
        while (pdb_found_at >= (array).count)                         \
            PDB_PUSH(pool, array, __VA_ARGS__);                       \
        &(array).items[pdb_found_at];                                 \
    })

/* Gives the key that value, whether or not it has one. */
static inline void pdb_map_set(pdb_map *map, uint64_t key, uint32_t value) {
    pdb_map_add(map, key, value);
    pdb_map_probe(map, key)->value = value;
}

/* Numbers keys from 0 in order of first sight, and keeps a terminated, aligned copy of each.
 * Start one as `{.pool = pool}`. A struct used as a key must have no padding. */
typedef struct pdb_interner {
    pdb_pool *pool;
    pdb_map by_hash;
    PDB_ARRAY(pdb_slice) keys;
} pdb_interner;

#define PDB_NONE UINT32_MAX

/* The key's number. It is new if the number equals the former `keys.count`. */
uint32_t pdb_intern(pdb_interner *interner, const void *key, size_t size);
/* The key's number, or PDB_NONE. */
uint32_t pdb_interned(const pdb_interner *interner, const void *key, size_t size);

static inline uint32_t pdb_intern_text(pdb_interner *interner, const char *text) {
    return pdb_intern(interner, text, strlen(text));
}
static inline const char *pdb_interner_text(const pdb_interner *interner, uint32_t number) {
    return interner->keys.items[number].data;
}

uint64_t pdb_hash(const void *bytes, size_t size);

/* A 128-bit hash, which stands for its content. */
typedef struct pdb_digest {
    uint64_t low, high;
} pdb_digest;

pdb_digest pdb_digest_of(const void *bytes, size_t size);

#endif
