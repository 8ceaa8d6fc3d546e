#include "read/apportion.h"

static int compare_carries(const void *left, const void *right) {
    const pdb_portion *a = left, *b = right;
    if (!a->remainder != !b->remainder)
        return a->remainder ? -1 : 1;
    if (a->carry != b->carry)
        return PDB_ORDER(b->carry, a->carry);
    return a->remainder != b->remainder ? PDB_ORDER(b->remainder, a->remainder) : PDB_ORDER(a->key, b->key);
}

void pdb_apportion(pdb_int128 total, pdb_portion *portions, size_t count) {
    pdb_int128 weight = 0, left = pdb_abs(total);
    for (size_t index = 0; index < count; index++)
        weight = pdb_add(weight, portions[index].weight);
    for (size_t index = 0; index < count; index++) {
        pdb_int128 product = pdb_multiply(pdb_abs(total), portions[index].weight);
        portions[index].amount = product / weight;
        portions[index].remainder = product % weight;
        portions[index].carry += (double)portions[index].remainder / (double)weight;
        left -= portions[index].amount;
    }
    pdb_sort(portions, count, sizeof *portions, compare_carries);
    for (size_t index = 0; index < count; index++) {
        bool more = left > (pdb_int128)index;
        portions[index].amount = (portions[index].amount + more) * (total < 0 ? -1 : 1);
        portions[index].carry -= more;
    }
}
