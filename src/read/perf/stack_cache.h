/* Caches the stack, frame or labels that a run of text gave, by its digest. Unlike pdb_interner it keeps no text, so a
 * lookup touches one cache line, and it forgets everything once it is full, so its memory is bounded. Start one as
 * `{.pool = pool}`. */
#ifndef PDB_READ_PERF_STACK_CACHE_H
#define PDB_READ_PERF_STACK_CACHE_H

#include "base/map.h"

typedef struct pdb_perf_cached {
    uint32_t value, lines; /* an index in the recording, and the lines that the text takes; 0 lines is a miss */
} pdb_perf_cached;

typedef struct pdb_perf_cache_entry {
    pdb_digest digest;
    pdb_perf_cached cached;
} pdb_perf_cache_entry;

typedef struct pdb_perf_cache {
    pdb_pool *pool;
    pdb_perf_cache_entry *entries;
    size_t size, used;
} pdb_perf_cache;

static inline pdb_perf_cache_entry *pdb_perf_cache_probe(const pdb_perf_cache *cache, pdb_digest digest) {
    for (size_t at = digest.low;; at++) {
        pdb_perf_cache_entry *entry = &cache->entries[at & (cache->size - 1)];
        if (!entry->cached.lines || (entry->digest.low == digest.low && entry->digest.high == digest.high))
            return entry;
    }
}

static inline pdb_perf_cached pdb_perf_cache_get(const pdb_perf_cache *cache, pdb_digest digest) {
    return cache->size ? pdb_perf_cache_probe(cache, digest)->cached : (pdb_perf_cached){0};
}

void pdb_perf_cache_put(pdb_perf_cache *cache, pdb_digest digest, pdb_perf_cached cached);

#endif
