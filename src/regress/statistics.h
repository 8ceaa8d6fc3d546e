/* The few distributions and summaries that the analysis needs. */
#ifndef PDB_REGRESS_STATISTICS_H
#define PDB_REGRESS_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>

/* The chance that Student's t with `freedom` degrees is further from zero than `t`. */
double pdb_t_tail(double t, double freedom);
/* The t whose tail is `chance`. */
double pdb_t_bound(double chance, double freedom);

/* Reorders the values; 0 if there are none. */
double pdb_median(double *values, size_t count);

/* Twice the log-likelihood that a count loses when its mean is taken to be `level * exposure`: binomial if the
 * exposure is the count's whole, else Poisson. */
double pdb_deviance(double count, double exposure, double level, bool binomial);

#endif
