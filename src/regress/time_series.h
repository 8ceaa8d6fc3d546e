/* The one test behind diff and regress: a moderated t-test on the logarithm of a candidate's cost in each bin. */
#ifndef PDB_REGRESS_TIME_SERIES_H
#define PDB_REGRESS_TIME_SERIES_H

#include "regress/candidates.h"

/* What a count is divided by. */
typedef enum pdb_measure {
    PDB_BY_SHARE, /* the rest of the service, which takes out the load and the machine's speed */
    PDB_BY_LEVEL, /* a gauge's snapshots */
    PDB_BY_RATE,  /* time, at equal load */
    PDB_BY_WORK,
    PDB_BY_VALUE, /* whatever a comparison shows */
} pdb_measure;

typedef struct pdb_test_model {
    pdb_candidates *candidates;
    pdb_measure measure;
    const double *exposures; /* each bin's work, time or snapshots; by share, they serve only the whole's cost */
    double prior_variance;   /* of a typical function between bins, beyond that of sampling */
    double min_change;       /* as the user gave it, or 0 */
} pdb_test_model;

pdb_test_model pdb_test_model_of(pdb_candidates *candidates, pdb_measure measure, const double *exposures,
                                 double min_change);
/* The smallest relative change to report: the user's, or the default for this kind of data. */
double pdb_min_change(const pdb_test_model *model);

/* A cost is a count over its reference. */
typedef struct pdb_time_series {
    const pdb_test_model *model;
    size_t bins;
    double counts[PDB_MAX_BINS], references[PDB_MAX_BINS];
    double logs[PDB_MAX_BINS];
    double weights[PDB_MAX_BINS]; /* inverse variances by the prior; 0 for a spike or an empty bin */
    double prior_variance, prior_degrees;
    double budget; /* its fraction of PDB_ALPHA, which is its share of the service */
    double tolerance, drift;
} pdb_time_series;

/* From `table`, the recorded or the remaining counts. A share is taken within `context`, or else PDB_WHOLE. */
void pdb_time_series_load(pdb_time_series *series, const pdb_test_model *model, const float *table, uint32_t candidate,
                          uint32_t context);
/* The cost over some bins, or 0. */
double pdb_time_series_cost(const pdb_time_series *series, size_t first, size_t end);

/* The scatter around a fitted shape. */
typedef struct pdb_residuals {
    double squares; /* weighted */
    double degrees, autocorrelation;
} pdb_residuals;

pdb_residuals pdb_residuals_of(const pdb_time_series *series, const double *fitted_logs);
/* The variance of successive differences over that which the weights expect. Steps hardly affect it. */
double pdb_robust_dispersion(const pdb_time_series *series);

/* The bins that a test compares: from `first` to `split`, and from `resume` to `end`. */
typedef struct pdb_contrast {
    size_t first, split, resume, end;
} pdb_contrast;

typedef struct pdb_test {
    pdb_contrast window;
    double before, after; /* costs */
    double effect, error; /* the change in the logarithm, and its standard error */
    double degrees;
    double p_value; /* adjusted for the candidates and places that were tried; it may exceed 1 */
    /* What the error and the p-value are made of. */
    double variances[2], profiles[2]; /* of each side's mean, and behind it */
    double bin_variance, excess;      /* of a bin, and how much of that is not from sampling */
    double drift, tolerance, trials;
    double pairs; /* of bins; 0 unless the runs were made in pairs */
    bool early;   /* it is sure enough to end paired runs before their time is up */
    bool firm;    /* the tolerance is not for the machine's state, and so does not shrink */
} pdb_test;

pdb_test pdb_test_window(const pdb_time_series *series, pdb_contrast window, pdb_residuals residuals);
/* The same, where the only shape is that step. */
pdb_test pdb_test_step(const pdb_time_series *series, pdb_contrast window);

/* From 1 towards 0 as the profiles grow many: how much of the allowance for the machine's state applies. */
double pdb_test_allowance(const pdb_test *test);
/* How many more profiles, after the change or on each side, would prove it if it is as large as it seems; else 0. */
double pdb_test_runs_needed(const pdb_test *test, bool both_sides);
/* The relative rise, halfway through, that could go unseen in a typical function with this share. */
double pdb_could_miss(const pdb_test_model *model, double share);

#endif
