/* What one sample is worth, which sets the least noise that a history can have. */
#ifndef PDB_REGRESS_QUANTUM_H
#define PDB_REGRESS_QUANTUM_H

#include "regress/sequence.h"

typedef struct pdb_sample_weight {
    double size; /* in the metric's unit */
    bool known;  /* if not, `size` is a floor, and only the spread between profiles can show the noise */
    bool varies; /* samples vary in size, as a heap profile's do */
    bool exact;  /* everything was counted, and nothing sampled */
} pdb_sample_weight;

pdb_sample_weight pdb_sample_weight_of(const pdb_sequence *history);

#endif
