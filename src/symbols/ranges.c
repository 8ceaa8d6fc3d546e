/* Ranges of addresses, which may overlap. Add them, sort them, then search. Zeroed is empty. */
#include "symbols/binary.h"

static int compare_ranges(const void *left, const void *right) {
    const pdb_code_range *a = left, *b = right;
    return a->start != b->start ? PDB_ORDER(a->start, b->start) : PDB_ORDER(b->item, a->item);
}

void pdb_code_ranges_sort(pdb_code_ranges *ranges) {
    PDB_SORT(*ranges, compare_ranges);
    uint64_t reach = 0;
    PDB_EACH (range, *ranges)
        range->reach = reach = range->end > reach ? range->end : reach;
}

const pdb_code_range *pdb_code_ranges_find(const pdb_code_ranges *ranges, uint64_t address) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const pdb_code_range *best = NULL;
    while (low-- && ranges->items[low].reach > address)
        if (ranges->items[low].end > address && (!best || ranges->items[low].rank > best->rank))
            best = &ranges->items[low];
    return best;
}
