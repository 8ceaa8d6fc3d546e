/* Period summaries: their tiers, and keeping them up to date. */
#ifndef PDB_STORE_ROLLUPS_H
#define PDB_STORE_ROLLUPS_H

#include "store/catalog.h"

#define PDB_TIERS 3
#define PDB_ALL_LABELS (-1)

/* Tier 0 is a day of one set of profile labels, 1 a day of the whole service, and 2 sixteen days of it. */
typedef struct pdb_rollup_key {
    int64_t service_id, metric_id, tier, start_ns, labels_id;
} pdb_rollup_key;

pdb_rollup_key pdb_rollup_of(const pdb_measurement *measurement, int tier);

/* Whether the measurement's vector belongs in summaries; another metric that shares it can then use them too. */
static inline bool pdb_is_summarised(const pdb_measurement *measurement) {
    return !measurement->first && measurement->vector_metric_id == measurement->series->metric->id;
}

/* A period's digest is the wrapping sum of these. */
static inline uint64_t pdb_vector_digest(int64_t vector_id) {
    return pdb_mix((uint64_t)vector_id);
}

/* Tell the periods of a measurement that has been added, or is about to go or change. */
void pdb_rollups_add(profdb *db, const pdb_measurement *measurement);
void pdb_rollups_remove(profdb *db, const pdb_measurement *measurement);
/* Drops its sums, and has the next commit make them anew. */
void pdb_invalidate_rollup(profdb *db, int64_t id);

/* Sums the periods in which enough has changed that it pays; with `all`, wherever it saves a query any work. */
void pdb_rollups_refresh(pdb_pool *pool, profdb *db, bool all);

#endif
