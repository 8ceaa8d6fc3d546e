/* The metrics for plain numbers, whose meaning --sample-type, --unit and --rate give where the file does not. */
#ifndef PDB_READ_COUNTER_H
#define PDB_READ_COUNTER_H

#include "read/reader.h"

/* What the file says of its numbers. Any part may be left out. */
typedef struct pdb_count_meaning {
    const char *type, *sample, *unit;
    double rate_hz;
} pdb_count_meaning;

typedef struct pdb_counter {
    pdb_recording *recording;
    uint32_t metric, time_metric;
    bool samples_cpu;  /* the numbers are taken for samples of CPUs */
    int64_t period_ns; /* of a sample; 0 if there is no metric of time */
} pdb_counter;

/* With a rate, the time becomes the recording's default metric. */
pdb_counter pdb_counter_new(pdb_reading *reading, pdb_count_meaning stated);
/* Adds to the recording's one profile. */
void pdb_counter_add(const pdb_counter *counter, pdb_stack_index stack, pdb_labels_index labels, pdb_decimal count);

#endif
