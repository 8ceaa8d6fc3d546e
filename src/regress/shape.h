/* The most significant change in a time series whose time is not known: a step, or steady growth. */
#ifndef PDB_REGRESS_SHAPE_H
#define PDB_REGRESS_SHAPE_H

#include "regress/time_series.h"

typedef struct pdb_fit {
    pdb_test test;
    bool growth;  /* it begins after the window's `split`, and the window's second side is its last sixth */
    double slope; /* of growth: cost for a unit of the bins' position */
    size_t reach; /* where the costlier side's level ends, after a rise, or began, before a fall */
    bool lasts;   /* the series has stayed on the new side */
    bool recurs;  /* it has been at the new level before, for as long, and came back */
    bool returns; /* it began at the new level */
} pdb_fit;

/* `settled` marks the bins at which a step has been dealt with; its first stands for growth. Drops the spikes. */
pdb_fit pdb_fit_series(pdb_time_series *series, const bool *settled);
/* Another series' change, tested in this one. */
pdb_fit pdb_fit_like(pdb_time_series *series, const pdb_fit *other);
/* Hampel's filter. It takes spikes and dips of one or two bins, but leaves steps and the last bin. */
void pdb_drop_spikes(pdb_time_series *series);

static inline bool pdb_fit_rises(const pdb_fit *fit) {
    return fit->test.effect > 0;
}
/* Whether the cheaper side is next to nothing. */
static inline bool pdb_is_new_or_gone(double before, double after) {
    return before * PDB_NEW_CODE_RATIO < after || after * PDB_NEW_CODE_RATIO < before;
}

#endif
