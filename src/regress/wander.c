/* Residuals around a fitted change understate wandering, since the fit takes the wander's largest swing for itself.
 * So the series is modelled as independent noise plus a first-order autoregression, and the likeliest such noise is
 * chosen anew with the change and without it. */
#include "regress/wander.h"
#include "base/pool.h"
#include <math.h>

typedef struct noise_model {
    double memory;     /* the autoregression's coefficient */
    double innovation; /* its variance for one bin, over that of the independent noise */
} noise_model;

/* Minus twice the log-likelihood, less a constant. */
typedef struct misfits {
    double level, changed;
} misfits;

enum { LEVEL, SHAPE, SEEN, COLUMNS };

/* The noise's scale is the likeliest, but not below that of sampling. */
static double misfit_of(double squares, double count) {
    double scale = fmax(squares / count, 1);
    return count * log(scale) + squares / scale;
}

/* A Kalman filter whitens the series and both regressors alike, after which least squares is exact. */
static misfits fit_with(const pdb_wander_data *data, noise_model model, double exposure, double level) {
    double deviation = sqrt(data->variance / exposure);
    double states[COLUMNS] = {0};
    double products[COLUMNS][COLUMNS] = {{0}};
    double uncertainty = model.innovation / (1 - model.memory * model.memory);
    double log_spread = 0;
    for (size_t i = 0; i < data->count; i++) {
        double spread = uncertainty + exposure / data->exposures[i];
        double errors[COLUMNS] = {1 - states[LEVEL], (data->shape[i] - level) / deviation - states[SHAPE],
                                  (data->counts[i] / data->exposures[i] - level) / deviation - states[SEEN]};
        for (size_t a = 0; a < COLUMNS; a++) {
            for (size_t b = a; b < COLUMNS; b++)
                products[a][b] += errors[a] * errors[b] / spread;
            states[a] = model.memory * (states[a] + errors[a] * uncertainty / spread);
        }
        log_spread += log(spread);
        uncertainty = model.memory * model.memory * uncertainty * (1 - uncertainty / spread) + model.innovation;
    }
    double ones = products[LEVEL][LEVEL];
    double seen = products[SEEN][SEEN] - products[LEVEL][SEEN] * products[LEVEL][SEEN] / ones;
    double shape = products[SHAPE][SHAPE] - products[LEVEL][SHAPE] * products[LEVEL][SHAPE] / ones;
    double both = fmax(products[SHAPE][SEEN] - products[LEVEL][SHAPE] * products[LEVEL][SEEN] / ones, 0);
    double count = (double)data->count - 1;
    log_spread += log(ones);
    return (misfits){log_spread + misfit_of(seen, count),
                     log_spread + misfit_of(fmax(seen - both * both / shape, 0), count)};
}

double pdb_wander_discount(pdb_wander_data data) {
    static const double memories[] = {0.6, 0.85, 0.999};
    static const double innovations[] = {0.01, 0.04, 0.15, 0.6, 2.5, 10, 100};
    double count = 0;
    double exposure = 0;
    for (size_t i = 0; i < data.count; i++) {
        count += data.counts[i];
        exposure += data.exposures[i];
    }
    double level = count / exposure;
    exposure /= (double)data.count;
    misfits plain = fit_with(&data, (noise_model){0, 0}, exposure, level);
    misfits best = plain;
    for (size_t i = 0; i < PDB_COUNT(memories); i++) {
        for (size_t j = 0; j < PDB_COUNT(innovations); j++) {
            misfits found = fit_with(&data, (noise_model){memories[i], innovations[j]}, exposure, level);
            best.level = fmin(best.level, found.level - 2 * log(data.prior));
            best.changed = fmin(best.changed, found.changed - 2 * log(data.prior));
        }
    }
    /* A likelihood ratio D stands for a squared t in proportion to exp(D / n) - 1. */
    double bins = (double)data.count - 1;
    double discount = expm1((plain.level - plain.changed) / bins) / expm1((best.level - best.changed) / bins);
    return discount > 1 ? discount : 1;
}
