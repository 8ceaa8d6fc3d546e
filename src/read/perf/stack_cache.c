#include "read/perf/stack_cache.h"

enum { FIRST_SIZE = 1 << 8, MAX_SIZE = 1 << 21 };

static void make_room(pdb_memo *memo) {
    if (memo->size == MAX_SIZE) {
        memset(memo->entries, 0, memo->size * sizeof *memo->entries);
        memo->used = 0;
        return;
    }
    pdb_memo old = *memo;
    memo->size = old.size ? 2 * old.size : FIRST_SIZE;
    memo->entries = pdb_resize(memo->pool, NULL, memo->size, sizeof *memo->entries);
    memset(memo->entries, 0, memo->size * sizeof *memo->entries);
    for (size_t at = 0; at < old.size; at++)
        if (old.entries[at].fact.count)
            *pdb_memo_probe(memo, old.entries[at].digest) = old.entries[at];
    if (old.entries)
        pdb_resize(memo->pool, old.entries, 0, 0);
}

void pdb_memo_put(pdb_memo *memo, pdb_digest digest, pdb_memo_fact fact) {
    if (memo->used * 2 >= memo->size)
        make_room(memo);
    *pdb_memo_probe(memo, digest) = (pdb_memo_entry){digest, fact};
    memo->used++;
}
