/* Telling a change that stayed from one that went away, or that comes and goes. */
#include "regress/fit.h"
#include <math.h>

/* 0 at the level before the change, and 1 at the level after it. */
static double progress(const pdb_fit *fit, double level) {
    return (level - fit->before) / (fit->after - fit->before);
}

/* The most bins in a row, from `first` to `end`, that are near the level after the change, or near that before. */
static size_t longest_stay(const pdb_fit *fit, const pdb_track *track, size_t first, size_t end, bool after) {
    size_t longest = 0;
    size_t run = 0;
    for (size_t bin = first; bin < end; bin++) {
        if (!(track->exposures[bin] > 0))
            continue;
        double made = progress(fit, track->counts[bin] / track->exposures[bin]);
        run = (after ? made > 0.75 : made < 0.25) ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    return longest;
}

/* Whether some latest stretch is mostly back where it was, by more than noise. */
static bool went_away(const pdb_fit *fit, const pdb_track *track) {
    double variance = fit->dispersion * fmax(fit->before, fit->after);
    double count = 0;
    double exposure = 0;
    for (size_t bin = track->history->bins.count - 1; bin > fit->split; bin--) {
        count += track->counts[bin];
        exposure += track->exposures[bin];
        if (exposure > 0 && progress(fit, count / exposure) < 1.0 / 3 &&
            fabs(count / exposure - fit->after) > 3 * sqrt(variance / exposure))
            return true;
    }
    return false;
}

/* A few high bins can lift a mean, but most bins must show a step. Sparse counts are often 0 at any level. */
static bool shows_in_most_bins(const pdb_fit *fit, const pdb_track *track) {
    bool rise = fit->after > fit->before;
    double votes = 0;
    for (size_t bin = rise ? fit->split : fit->first; bin < (rise ? fit->end : fit->split); bin++)
        if (track->exposures[bin] * fmax(fit->before, fit->after) >= 3)
            votes += (progress(fit, track->counts[bin] / track->exposures[bin]) > 0.5) == rise ? 1 : -1;
    return votes >= 0;
}

bool pdb_fit_lasts(const pdb_fit *fit, const pdb_track *track) {
    if (fit->growth || track->history->fixed_split)
        return true;
    size_t end = track->history->bins.count;
    /* How long the history's opening level had held is unknown, so it is no precedent. */
    size_t start = 0;
    while (start < fit->split && longest_stay(fit, track, start, start + 1, true))
        start++;
    return !went_away(fit, track) && shows_in_most_bins(fit, track) &&
           2 * (end - fit->split) > 3 * longest_stay(fit, track, start, fit->split, true) &&
           2 * (fit->split - fit->first) > 3 * longest_stay(fit, track, fit->split, end, false);
}

bool pdb_fit_undoes(const pdb_fit *fit, const pdb_track *track) {
    return !fit->growth && fit->first >= 2 && progress(fit, pdb_track_level(track, 0, fit->first)) > 0.6;
}
