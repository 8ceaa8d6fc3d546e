#include "read/perf/stack_cache.h"

enum { FIRST_SIZE = 1 << 8, MAX_SIZE = 1 << 21 };

static void make_room(pdb_perf_cache *cache) {
    if (cache->size == MAX_SIZE) {
        memset(cache->entries, 0, cache->size * sizeof *cache->entries);
        cache->used = 0;
        return;
    }
    pdb_perf_cache old = *cache;
    cache->size = old.size ? 2 * old.size : FIRST_SIZE;
    cache->entries = pdb_resize(cache->pool, NULL, cache->size, sizeof *cache->entries);
    memset(cache->entries, 0, cache->size * sizeof *cache->entries);
    for (size_t at = 0; at < old.size; at++)
        if (old.entries[at].cached.lines)
            *pdb_perf_cache_probe(cache, old.entries[at].digest) = old.entries[at];
    if (old.entries)
        pdb_resize(cache->pool, old.entries, 0, 0);
}

void pdb_perf_cache_put(pdb_perf_cache *cache, pdb_digest digest, pdb_perf_cached cached) {
    if (cache->used * 2 >= cache->size)
        make_room(cache);
    *pdb_perf_cache_probe(cache, digest) = (pdb_perf_cache_entry){digest, cached};
    cache->used++;
}
