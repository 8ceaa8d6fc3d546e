#include "store/id_cache.h"

enum { FIRST_SLOTS = 1024 };

static void place(pdb_known_table *table, pdb_known item) {
    size_t distance = 0;
    while (distance < PDB_KNOWN_REACH && pdb_known_slot(table, item.key, distance)->ids[0])
        distance++;
    if (distance < PDB_KNOWN_REACH)
        table->used++;
    else
        distance = item.key.high % PDB_KNOWN_REACH;
    *pdb_known_slot(table, item.key, distance) = item;
}

static void grow(pdb_known_table *table) {
    pdb_known_table old = *table;
    size_t size = old.size ? 2 * old.size : FIRST_SLOTS;
    pdb_known *slots = memset(pdb_resize(old.pool, NULL, size, sizeof *slots), 0, size * sizeof *slots);
    *table = (pdb_known_table){old.pool, slots, size};
    for (size_t at = 0; at < old.size; at++)
        if (old.slots[at].ids[0])
            place(table, old.slots[at]);
    pdb_known_clear(&old);
}

void pdb_known_add(pdb_known_table *table, size_t most_slots, pdb_known item) {
    if (table->size < most_slots && table->used * 4 >= table->size * 3)
        grow(table);
    place(table, item);
}

void pdb_known_clear(pdb_known_table *table) {
    if (table->slots)
        pdb_resize(table->pool, table->slots, 0, 0);
    *table = (pdb_known_table){table->pool};
}
