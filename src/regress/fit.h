/* Finding and testing the best change in one series of counts. */
#ifndef PDB_REGRESS_FIT_H
#define PDB_REGRESS_FIT_H

#include "regress/sequence.h"

/* What similar series say of this one's noise. A dispersion is a variance over that of sampling alone. */
typedef struct pdb_noise {
    double dispersion;
    double degrees;   /* what that is worth, in degrees of freedom */
    double wandering; /* the part of them whose level wanders; 0 if unknown */
} pdb_noise;

/* A level is a count over its exposure. Bins with no exposure are missing. */
typedef struct pdb_track {
    const pdb_sequence *history;
    double counts[PDB_MAX_BINS], exposures[PDB_MAX_BINS];
    bool binomial; /* the exposure is the count's whole */
    double spent;  /* degrees of freedom that went into the exposures */
    pdb_noise noise;
    const bool *settled; /* NULL, or the bins at which a change has been dealt with; the first stands for growth */
} pdb_track;

typedef struct pdb_fit {
    size_t first, split, end; /* bins: the change begins at `split`; `end` is 0 if there is no fit */
    bool growth;              /* steady from `split`, rather than a step */
    size_t blur;              /* a step may take this many bins on each side of the split, as a rollout does */
    bool sharp;               /* the step stands out from one bin to the next */
    bool fleeting;            /* it did not last */
    double before, after;     /* levels; after growth, the latest */
    double gain;              /* the deviance that the change explains */
    double own_dispersion, own_freedom, correlation;
    double dispersion; /* moderated */
    double error;      /* the standard error of after - before */
    double score;      /* Student's t, with the sign of the change */
    double degrees;    /* its degrees */
    double p_value;    /* of such a score without a change */
} pdb_fit;

/* The lasting change that is least likely to be chance. */
pdb_fit pdb_fit_search(const pdb_track *track);
/* A step at a given place. With no spread to go by, the noise is that of sampling. */
pdb_fit pdb_fit_step(const pdb_track *track, size_t first, size_t split, size_t end);

/* Makes the bins that are brief spikes or dips missing. */
void pdb_track_drop_spikes(pdb_track *track);
/* The level over some bins, or 0. */
double pdb_track_level(const pdb_track *track, size_t first, size_t end);
/* The fitted level in a bin. */
double pdb_fit_level(const pdb_fit *fit, const pdb_sequence *history, size_t bin);
/* Whether the track has stayed at the new level, and for longer than it ever did before coming back. */
bool pdb_fit_lasts(const pdb_fit *fit, const pdb_track *track);
/* Whether the step merely returns the track to a level that it had before. */
bool pdb_fit_undoes(const pdb_fit *fit, const pdb_track *track);

static inline double pdb_fit_sign(const pdb_fit *fit) {
    return fit->after > fit->before ? 1 : -1;
}

#endif
