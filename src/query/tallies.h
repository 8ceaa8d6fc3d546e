/* A tally stands for its profiles only as long as the query treats them all alike. These calls split the others. */
#ifndef PDB_QUERY_TALLIES_H
#define PDB_QUERY_TALLIES_H

#include "query/resolved_selection.h"

/* Whether the query can treat all the profiles of this tally as it treats the measurement itself. */
typedef bool pdb_tally_test(pdb_resolved_selection *resolved, const pdb_measurement *tally, const void *context);

/* Splits the tallies that fail the test, until all pass. Returns whether there were any; the order is then lost. */
bool pdb_split_tallies(pdb_resolved_selection *resolved, pdb_measurements *measurements, pdb_tally_test *test,
                       const void *context);
/* For --where. It loses the order too. */
void pdb_split_tallies_by_conditions(pdb_resolved_selection *resolved, pdb_measurements *measurements);

/* These split the selection's own measurements, and keep them in order. */
void pdb_split_tallies_by_labels(pdb_resolved_selection *resolved, const char *const *keys);
void pdb_split_tallies_by_steps(pdb_resolved_selection *resolved, int64_t step_ns);
/* Until the measurements show so many distinct times, or all that their profiles have. */
void pdb_split_tallies_by_times(pdb_resolved_selection *resolved, size_t times);

/* By time, then profile, then the metric's name. */
void pdb_sort_measurements(pdb_measurements *measurements);
/* The time of the latest of them, counting the profiles within tallies but not those within compacted periods. */
int64_t pdb_last_time_ns(const pdb_measurement *measurements, size_t count);

#endif
