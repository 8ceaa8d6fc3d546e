/* The times and durations of profiles whose samples carry a clock. Batch by batch, they cover the time from the
 * earliest sample to the latest exactly once, so a rate is the same as for the whole recording in one file. */
#ifndef PDB_INGEST_COVERAGE_H
#define PDB_INGEST_COVERAGE_H

#include "model/recording.h"

typedef struct pdb_coverage {
    bool begun, from_1970;
    int64_t from, to; /* on the samples' clock */
    int64_t shift_ns; /* from that clock to the time since 1970 */
    bool has_given_start;
    int64_t given_start_ns;
} pdb_coverage;

bool pdb_has_clocked_profiles(const pdb_recording *recording);
/* Adds the idle slices to a recording that has clocked profiles, and finishes it. The profiles' offsets then count
 * from 1970. A clock with another origin is set by `arrival_ns`, when the latest sample came. */
void pdb_coverage_place(pdb_coverage *coverage, pdb_recording *recording, int64_t arrival_ns);

#endif
