/* Ranges of addresses, which may overlap. Add them, sort them, then search. Zeroed is empty. */
#ifndef PDB_SYMBOLS_RANGES_H
#define PDB_SYMBOLS_RANGES_H

#include "base/pool.h"

typedef struct pdb_code_range {
    uint64_t start, end;
    uint32_t item, rank;
    uint64_t reach; /* once sorted: the highest end up to here */
} pdb_code_range;

typedef PDB_ARRAY(pdb_code_range) pdb_code_ranges;

void pdb_code_ranges_sort(pdb_code_ranges *ranges);
/* Of those that hold the address, the one with the highest rank, then the latest start, then the lowest item; or NULL.
 */
const pdb_code_range *pdb_code_ranges_find(const pdb_code_ranges *ranges, uint64_t address);

#endif
