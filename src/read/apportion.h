/* Dividing a whole number in proportion to weights, so that the parts add up to it exactly. */
#ifndef PDB_READ_APPORTION_H
#define PDB_READ_APPORTION_H

#include "base/number.h"

typedef struct pdb_portion {
    int64_t key; /* the caller's name for it, such as a line number */
    pdb_int128 weight, amount, remainder;
    double carry; /* the fraction of a unit that earlier divisions rounded away; each division updates it */
} pdb_portion;

/* Divides `total` into whole amounts in proportion to positive weights, by the largest remainder method. The units left
 * over go to the largest carries, and among equals to the lowest key. Reorders `portions`. */
void pdb_apportion(pdb_int128 total, pdb_portion *portions, size_t count);

#endif
