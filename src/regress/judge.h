/* One way of judging the parts of a history: what their counts are divided by, and how noisy they are then. */
#ifndef PDB_REGRESS_JUDGE_H
#define PDB_REGRESS_JUDGE_H

#include "regress/candidates.h"
#include "regress/fit.h"

/* The chance of any false finding that is accepted, for one history or comparison. */
#define PDB_FALSE_ALARMS 0.01
#define PDB_NOISE_CLASSES 12

typedef enum pdb_measure {
    PDB_BY_SHARE,
    PDB_BY_RATE, /* of the whole service only */
    PDB_BY_WORK,
    PDB_BY_LEVEL, /* a gauge's mean */
    PDB_BY_VALUE, /* whatever a comparison shows */
} pdb_measure;

typedef struct pdb_judge {
    pdb_candidates *candidates;
    pdb_measure measure;
    double exposures[PDB_MAX_BINS]; /* by share, those of the whole service's cost */
    double spent;
    const double *seconds; /* by rate: from pdb_seasonal_seconds */
    bool weekend[PDB_MAX_BINS];
    float *weekend_factors;             /* how much more each part costs in those bins; 0 if no more or less */
    pdb_noise noise[PDB_NOISE_CLASSES]; /* by the parts' share */
} pdb_judge;

/* `exposures` are the bins' for PDB_BY_VALUE, and otherwise NULL. */
pdb_judge *pdb_judge_new(pdb_pool *pool, pdb_candidates *candidates, pdb_measure measure, const double *exposures);
/* The parts from 0 to this are judged. */
size_t pdb_judge_count(const pdb_judge *judge);

/* What remains of a part, and a part as recorded. As a share, both stand against what remains of the others. */
void pdb_judge_track(const pdb_judge *judge, uint32_t part, pdb_track *track);
void pdb_judge_recorded(const pdb_judge *judge, uint32_t part, pdb_track *track);
/* The best change in what remains of the part; in a comparison, the change between the sides. */
pdb_fit pdb_judge_fit(const pdb_judge *judge, uint32_t part, const bool *settled);
/* The same; but if that is not significant, a step in its share of its caller, which the traffic mix leaves alone. */
pdb_fit pdb_judge_fit_in_context(const pdb_judge *judge, uint32_t part, const bool *settled);
/* The fit's chance, corrected for the number of parts and places that were tried; it may exceed 1. */
double pdb_judge_chance(const pdb_judge *judge, uint32_t part, const pdb_fit *fit);
/* About the smallest relative change that would be found halfway through, in a function with this share. */
double pdb_judge_detectable(const pdb_judge *judge, double share);

/* Each point's recorded time, weighed by the load that is usual at its hour. */
double *pdb_seasonal_seconds(pdb_pool *pool, const pdb_sequence *history);
/* Adds those up by bin, weighed by the load that is usual on its day. Returns the degrees of freedom that this took. */
double pdb_seasonal_exposures(const pdb_candidates *candidates, const double *seconds, double *exposures);

/* Marks the bins of Saturdays and Sundays. False unless the bins are whole days. */
bool pdb_mark_weekends(const pdb_sequence *history, bool *weekend);
/* The cost at weekends over that on the days beside them, if every weekend differs in the same way; else 0. */
double pdb_weekend_factor(const pdb_track *track, const bool *weekend);

#endif
