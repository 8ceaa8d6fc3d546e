/* Adding up profiles into one compacted period. */
#ifndef PDB_UPKEEP_PERIOD_H
#define PDB_UPKEEP_PERIOD_H

#include "store/upkeep/copier.h"
#include "store/upkeep/lineage.h"

/* The copiers that write what queries count, with less detail, and cumulative snapshots, with all of it. */
typedef struct pdb_compactor {
    pdb_copier *counted, *exact;
} pdb_compactor;

/* It lives within one transaction. Start one as `{pool, compactor}`. */
typedef struct pdb_period {
    pdb_pool *pool;
    pdb_compactor compactor;
    PDB_ARRAY(pdb_profile_record) members;
    struct pdb_running_sum *sums; /* one for each measurement */
    pdb_interner dropped_keys;
    size_t rows_read; /* after the first member */
} pdb_period;

/* Whether dropping labels takes the profile out of its series. Its increases then become plain deltas, since one
 * snapshot cannot stand for several processes. */
bool pdb_changes_series(const pdb_profile_record *record, const char *const *drop_labels);
/* Adds to `keys` those of `drop_labels` that the profile or its samples have, and tells whether there were any. */
bool pdb_find_dropped_keys(pdb_catalog *catalog, const pdb_profile_record *record, const char *const *drop_labels,
                           pdb_interner *keys);

/* The profile must have the members' metrics, and be no older than they. False if it does not directly follow them in
 * a cumulative series, or if a sum would pass 64 bits. */
bool pdb_period_add(pdb_period *period, const pdb_profile_record *record);
/* Puts the period in its members' place, and returns its id. */
int64_t pdb_period_write(pdb_period *period);

#endif
