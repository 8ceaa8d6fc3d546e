/* When the instances of a service were alive, as far as the times of their profiles tell. docs/concepts.md publishes
 * these rules. */
#ifndef PDB_QUERY_LIVES_H
#define PDB_QUERY_LIVES_H

#include "store/read.h"

/* An instance as one profile shows it, or one of the lives in a compacted period. Times have 128 bits, so that sums of
 * them cannot overflow. */
typedef struct pdb_sighting {
    pdb_int128 first_ns, last_ns; /* of its profiles */
    pdb_int128 interval_ns;       /* the usual time between the instance's profiles */
    pdb_int128 patience_ns;       /* after so long without a profile, the instance is gone */
    const pdb_measurement *measurement;
    struct pdb_sighting *previous, *next; /* the same instance, or the one that it replaced or that replaced it */
    bool follows_period; /* its series' profiles just before it are in a period that dropped their labels */
    double instances;    /* see pdb_life */
} pdb_sighting;

typedef struct pdb_sightings {
    PDB_ARRAY(pdb_sighting) all; /* in order of `first_ns` */
    pdb_int128 reach_ns;         /* profiles further than this from the given ones would change nothing */
    bool guessed;                /* no instance has two profiles, so the interval is a guess */
    bool unlabelled;             /* a series holds several instances at once */
} pdb_sightings;

/* Takes one service's measurements of one metric, in order of time, which must outlast the result. A cumulative series'
 * first profile is no sighting of its own, unless `firsts_count`. */
pdb_sightings pdb_trace_lives(pdb_pool *pool, pdb_catalog *catalog, const pdb_measurements *measurements,
                              bool firsts_count);

#endif
