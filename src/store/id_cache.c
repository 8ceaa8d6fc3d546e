#include "store/id_cache.h"

enum { FIRST_SLOTS = 1024 };

static void place(pdb_id_cache *table, pdb_id_cache_entry item) {
    size_t distance = 0;
    while (distance < PDB_ID_CACHE_PROBES && pdb_id_cache_slot(table, item.key, distance)->id)
        distance++;
    if (distance < PDB_ID_CACHE_PROBES)
        table->used++;
    else
        distance = item.key.high % PDB_ID_CACHE_PROBES;
    *pdb_id_cache_slot(table, item.key, distance) = item;
}

static void grow(pdb_id_cache *table) {
    pdb_id_cache old = *table;
    size_t size = old.size ? 2 * old.size : FIRST_SLOTS;
    pdb_id_cache_entry *slots = memset(pdb_resize(old.pool, NULL, size, sizeof *slots), 0, size * sizeof *slots);
    *table = (pdb_id_cache){.pool = old.pool, .slots = slots, .size = size};
    for (size_t at = 0; at < old.size; at++)
        if (old.slots[at].id)
            place(table, old.slots[at]);
    pdb_id_cache_clear(&old);
}

void pdb_id_cache_add(pdb_id_cache *table, size_t max_slots, pdb_id_cache_entry item) {
    if (table->size < max_slots && table->used * 4 >= table->size * 3)
        grow(table);
    place(table, item);
}

void pdb_id_cache_age(pdb_id_cache *table) {
    for (size_t at = 0; at < table->size; at++)
        table->slots[at].new_stack = table->slots[at].new_path = false;
}

void pdb_id_cache_clear(pdb_id_cache *table) {
    if (table->slots)
        pdb_resize(table->pool, table->slots, 0, 0);
    *table = (pdb_id_cache){table->pool};
}
