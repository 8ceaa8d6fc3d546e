/* What a run of text was found to mean, by its digest. Unlike pdb_interner it keeps no text, so a lookup touches one
 * cache line, and it forgets everything once it is full, so its memory is bounded. Start one as `{.pool = pool}`. */
#ifndef PDB_READ_PERF_STACK_CACHE_H
#define PDB_READ_PERF_STACK_CACHE_H

#include "base/map.h"

typedef struct pdb_memo_fact {
    uint32_t value, count; /* a count of 0 is none */
} pdb_memo_fact;

typedef struct pdb_memo_entry {
    pdb_digest digest;
    pdb_memo_fact fact;
} pdb_memo_entry;

typedef struct pdb_memo {
    pdb_pool *pool;
    pdb_memo_entry *entries;
    size_t size, used;
} pdb_memo;

static inline pdb_memo_entry *pdb_memo_probe(const pdb_memo *memo, pdb_digest digest) {
    for (size_t at = digest.low;; at++) {
        pdb_memo_entry *entry = &memo->entries[at & (memo->size - 1)];
        if (!entry->fact.count || (entry->digest.low == digest.low && entry->digest.high == digest.high))
            return entry;
    }
}

static inline pdb_memo_fact pdb_memo_get(const pdb_memo *memo, pdb_digest digest) {
    return memo->size ? pdb_memo_probe(memo, digest)->fact : (pdb_memo_fact){0};
}

void pdb_memo_put(pdb_memo *memo, pdb_digest digest, pdb_memo_fact fact);

#endif
