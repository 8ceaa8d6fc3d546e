/* A history in the order of a label's values, such as build numbers or commits, instead of time. */
#ifndef PDB_QUERY_RANKING_H
#define PDB_QUERY_RANKING_H

#include "git/repository.h"
#include "query/resolved_selection.h"

typedef struct pdb_ranking {
    const char *key;
    pdb_strings values; /* in order; "" stands for the profiles without the label */
    bool by_commit;     /* some of them are in the repository */
    /* They came in this order, and most ran for hours: these are a service's deploys, not a benchmark's runs. */
    bool is_deployed;
    pdb_map of_labels; /* positions in `values`, counted from 1 */
} pdb_ranking;

/* Orders as the repository does, if there is one and it has some of the values. Otherwise, with `by_name`, it orders by
 * pdb_version_order, and without, by first profile. The measurements are in order of time. */
pdb_ranking *pdb_ranking_new(pdb_resolved_selection *resolved, const pdb_measurement *const *measurements, size_t count,
                             const char *key, bool by_name, const pdb_repository *repository);

static inline uint32_t pdb_rank_of(const pdb_ranking *ranking, const pdb_measurement *measurement) {
    return pdb_map_get(&ranking->of_labels, (uint64_t)measurement->series->labels->id) - 1;
}

/* Runs of digits compare as numbers, and `1.0-rc1` comes before `1.0`. */
int pdb_version_order(const char *a, const char *b);

/* The label that names a revision: `given`, else "commit" if every profile has that, else "version". */
const char *pdb_revision_key(const pdb_resolved_selection *resolved, const char *given);
/* The label's value, if all the profiles that count have the same; else NULL. */
const char *pdb_only_value(const pdb_resolved_selection *resolved, const char *key);

#endif
