/* Keeping the tallies; store/read.h has the calls that read them. */
#ifndef PDB_STORE_TALLIES_H
#define PDB_STORE_TALLIES_H

#include "store/tables.h"

/* A stretch of time with fewer measurements has no tally, and no rollup that is shorter than a day. */
#define PDB_MIN_TALLIED 16

/* The vectors that a measurement stands for. Its `vector_id` is the lowest. */
typedef struct pdb_vector_set {
    int64_t count, last_id;
    uint64_t digest; /* the wrapping sum of pdb_vector_digest */
} pdb_vector_set;

pdb_vector_set pdb_vectors_of(const pdb_measurement *measurement);

/* Call this for a measurement that has just been added or changed, and with `adding` false before it changes or goes.
 */
void pdb_tallies_note(pdb_catalog *catalog, const pdb_measurement *measurement, bool adding);
/* Applies what has been noted. No transaction may commit without this. */
void pdb_tallies_update(pdb_catalog *catalog);
void pdb_tallies_rebuild(pdb_catalog *catalog, int64_t service_id);
void pdb_migrate_tallies(pdb_pool *pool, profdb *db);

/* For the column `label_values`. */
pdb_slice pdb_pack_label_values(pdb_catalog *catalog, pdb_pool *pool, pdb_indexes label_set_ids);

typedef struct pdb_tally_audit {
    int64_t right, absent; /* any further row of the service and metric is wrong */
} pdb_tally_audit;

/* Takes all the measurements of one service and metric, in order of time. */
pdb_tally_audit pdb_audit_tallies(pdb_catalog *catalog, const pdb_measurements *all);

#endif
