#include "base/map.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

void pdb_map_reserve(pdb_map *map, size_t more) {
    size_t old_size = map->slots ? map->mask + 1 : 0, size = old_size ? old_size : 16;
    if (more >= UINT32_MAX - 1 - map->used)
        pdb_fail(PROFDB_LIMIT, "more than 4 billion distinct items");
    while ((map->used + more) * 4 >= (size - 1) * 3)
        size *= 2;
    if (size == old_size)
        return;
    pdb_map_slot *old = map->slots;
    map->slots = memset(pdb_resize(map->pool, NULL, size, sizeof *old), 0, size * sizeof *old);
    map->mask = size - 1;
    for (size_t at = 0; at < old_size; at++)
        if (old[at].value)
            *pdb_map_probe(map, old[at].key) = old[at];
    if (old)
        pdb_resize(map->pool, old, 0, 0);
}

void pdb_map_clear(pdb_map *map) {
    if (map->slots)
        pdb_resize(map->pool, map->slots, 0, 0);
    *map = (pdb_map){.pool = map->pool};
}

/* Keys whose hashes collide take the following hash values. */
static uint32_t find(const pdb_interner *interner, const void *key, size_t size, uint64_t *hash) {
    *hash = pdb_hash(key, size);
    for (uint32_t found; (found = pdb_map_get(&interner->by_hash, *hash)); ++*hash)
        if (pdb_slice_equals(interner->keys.items[found - 1], (pdb_slice){key, size}))
            return found - 1;
    return PDB_NONE;
}

uint32_t pdb_interned(const pdb_interner *interner, const void *key, size_t size) {
    uint64_t hash;
    return find(interner, key, size, &hash);
}

uint32_t pdb_intern(pdb_interner *interner, const void *key, size_t size) {
    uint64_t hash;
    uint32_t number = find(interner, key, size, &hash);
    if (number != PDB_NONE)
        return number;
    PDB_PUSH(interner->pool, interner->keys, (pdb_slice){pdb_strndup(interner->pool, key, size), size});
    interner->by_hash.pool = interner->pool;
    return pdb_map_add(&interner->by_hash, hash, (uint32_t)interner->keys.count) - 1;
}

uint64_t pdb_hash(const void *bytes, size_t size) {
    return XXH3_64bits(bytes, size);
}

pdb_digest pdb_digest_of(const void *bytes, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(bytes, size);
    return (pdb_digest){hash.low64, hash.high64};
}
