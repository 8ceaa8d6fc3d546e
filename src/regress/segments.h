/* A track cut at its sharp breaks, so that one step does not pass for noise in the test of another. */
#ifndef PDB_REGRESS_SEGMENTS_H
#define PDB_REGRESS_SEGMENTS_H

#include "regress/fit.h"

/* A jump of so many standard deviations is no part of the noise. */
#define PDB_BREAK 6.0

/* Its items are the bins that count. */
typedef struct pdb_segments {
    const pdb_track *track;
    size_t count;
    size_t bins[PDB_MAX_BINS];
    double x[PDB_MAX_BINS], e[PDB_MAX_BINS]; /* counts and exposures */
    double jumps[PDB_MAX_BINS];              /* from the item before, in sampling deviations */
    bool breaks[PDB_MAX_BINS];
    double model[PDB_MAX_BINS]; /* fitted levels */
    double parameters;          /* of the model */
} pdb_segments;

/* Some bins as they are, with no breaks. `left_out` may be NULL. */
void pdb_segments_load(pdb_segments *s, const pdb_track *track, size_t first, size_t end, const bool *left_out);
/* All bins but spikes and those that straddle a step, with their jumps and breaks. */
void pdb_segments_find(pdb_segments *s, const pdb_track *track);
/* Whether a change just before this item has been dealt with. */
bool pdb_segments_settled(const pdb_segments *s, size_t i);
/* The first break after this item, or the count. */
size_t pdb_next_break(const pdb_segments *s, size_t i);
/* Makes the model a level between each two breaks. */
void pdb_model_steps(pdb_segments *s);
double pdb_level_of(const double *x, const double *e, size_t first, size_t end, double *exposure);

static inline bool pdb_may_start(const pdb_segments *s, size_t i) {
    return s->track->history->bins.items[s->bins[i]].may_start;
}

static inline double pdb_sampling_variance(const pdb_track *track, double level) {
    return track->binomial ? level * (1 - level) : level;
}

#endif
