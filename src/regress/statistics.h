/* The few distributions and summaries that the analysis needs. */
#ifndef PDB_REGRESS_STATISTICS_H
#define PDB_REGRESS_STATISTICS_H

#include "base/pool.h"

/* Two-sided, for Student's t with so many degrees of freedom. */
double pdb_t_p_value(double t, double degrees);
/* The t that has this two-sided p-value. */
double pdb_t_critical(double p_value, double degrees);

/* The same pair for a test that may be repeated as the data grows: the chance that the p-value ever falls to some level
 * is at most that level. It is the mixture sequential probability ratio test, with a normal mixture whose variance is
 * `spread` times that of the estimate. With too few data, the critical t is infinite. */
double pdb_sequential_p_value(double t, double degrees, double spread);
double pdb_sequential_critical(double p_value, double degrees, double spread);

/* These three reorder the values, and give 0 if there are none. `n` counts from 0. */
double pdb_nth_smallest(double *values, size_t count, size_t n);
double pdb_median(double *values, size_t count);

typedef struct pdb_weighted_value {
    double value, weight;
} pdb_weighted_value;

typedef PDB_ARRAY(pdb_weighted_value) pdb_weighted_values;

double pdb_weighted_median(pdb_weighted_values *values);

/* Twice the log-likelihood that a Poisson count loses when its mean is taken to be `mean`. */
double pdb_deviance(double count, double mean);
/* The same for two counts, when the second's mean is taken to be `ratio` times the first's. */
double pdb_deviance_of_ratio(const double counts[2], double ratio);

#endif
