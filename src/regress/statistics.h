/* The few distributions and summaries that the analysis needs. */
#ifndef PDB_REGRESS_STATISTICS_H
#define PDB_REGRESS_STATISTICS_H

#include <stdbool.h>
#include <stddef.h>

/* The chance that Student's t with `degrees` degrees is further from zero than `t`. */
double pdb_t_p_value(double t, double degrees);
/* The t whose tail is `p_value`. */
double pdb_t_critical(double p_value, double degrees);

/* Reorders the values; 0 if there are none. */
double pdb_median(double *values, size_t count);

/* Twice the log-likelihood that a count loses when its mean is taken to be `level * exposure`: binomial if the
 * exposure is the count's whole, else Poisson. */
double pdb_deviance(double count, double exposure, double level, bool binomial);

#endif
