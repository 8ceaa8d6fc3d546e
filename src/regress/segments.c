#include "regress/segments.h"
#include "regress/statistics.h"
#include <math.h>

/* In bins; a longer excursion is a pair of steps. */
#define MAX_SPIKE 3

double pdb_level_of(const double *x, const double *e, size_t first, size_t end, double *exposure) {
    double count = 0;
    *exposure = 0;
    for (size_t i = first; i < end; i++) {
        count += e[i] > 0 ? x[i] : 0;
        *exposure += e[i];
    }
    return *exposure > 0 ? count / *exposure : 0;
}

double pdb_track_level(const pdb_track *track, size_t first, size_t end) {
    double exposure;
    return pdb_level_of(track->counts, track->exposures, first, end, &exposure);
}

void pdb_segments_load(pdb_segments *s, const pdb_track *track, size_t first, size_t end, const bool *left_out) {
    s->track = track;
    s->count = 0;
    for (size_t bin = first; bin < end; bin++) {
        if (!(track->exposures[bin] > 0) || (left_out && left_out[bin]))
            continue;
        s->bins[s->count] = bin;
        s->breaks[s->count] = false;
        s->x[s->count] = track->counts[bin];
        s->e[s->count++] = track->exposures[bin];
    }
}

/* Returns the size from which a jump is a break. */
static double measure_jumps(pdb_segments *s) {
    double sizes[PDB_MAX_BINS];
    size_t count = 0;
    for (size_t i = 1; i < s->count; i++) {
        double variance = pdb_sampling_variance(s->track, (s->x[i - 1] + s->x[i]) / (s->e[i - 1] + s->e[i]));
        s->jumps[i] = 0;
        if (variance > 0) {
            s->jumps[i] =
                (s->x[i] / s->e[i] - s->x[i - 1] / s->e[i - 1]) / sqrt(variance * (1 / s->e[i] + 1 / s->e[i - 1]));
            sizes[count++] = fabs(s->jumps[i]);
        }
    }
    /* A function that has only just appeared has few jumps but the one in question. */
    double typical = count > 2 ? pdb_median(sizes, count) / 0.6745 : 0;
    return PDB_BREAK * fmax(typical, sqrt(fmax(s->track->noise.dispersion, 1)));
}

static bool find_spikes(const pdb_segments *s, double limit, bool *spikes) {
    bool any = false;
    for (size_t i = 1; i < s->count; i++) {
        double out = s->jumps[i];
        for (size_t j = i + 1; fabs(out) > limit / 2 && j <= i + MAX_SPIKE && j < s->count; j++) {
            double back = s->jumps[j];
            double larger = fmax(fabs(out), fabs(back));
            if (out * back < 0 && larger > limit && fmin(fabs(out), fabs(back)) > larger / 2) {
                for (any = true; i < j; i++)
                    spikes[s->bins[i]] = true;
                break;
            }
        }
    }
    return any;
}

void pdb_track_drop_spikes(pdb_track *track) {
    pdb_segments s;
    bool spikes[PDB_MAX_BINS] = {false};
    pdb_segments_load(&s, track, 0, track->history->bins.count, NULL);
    if (!track->history->fixed_split && find_spikes(&s, measure_jumps(&s), spikes))
        for (size_t bin = 0; bin < track->history->bins.count; bin++)
            track->exposures[bin] = spikes[bin] ? 0 : track->exposures[bin];
}

/* A change within a bin makes two jumps in a row, of which the larger is the break. More in a row are a slope. */
static void mark_breaks(pdb_segments *s, double limit) {
    for (size_t i = 1; i < s->count;) {
        size_t end = i;
        while (end < s->count && fabs(s->jumps[end]) > limit && s->jumps[end] * s->jumps[i] > 0)
            end++;
        if (end == i + 1 || end == i + 2)
            s->breaks[fabs(s->jumps[i]) >= fabs(s->jumps[end - 1]) ? i : end - 1] = true;
        i = end > i ? end : i + 1;
    }
}

bool pdb_segments_settled(const pdb_segments *s, size_t i) {
    for (size_t bin = s->bins[i - 1] + 1; s->track->settled && bin <= s->bins[i]; bin++)
        if (s->track->settled[bin])
            return true;
    return false;
}

size_t pdb_next_break(const pdb_segments *s, size_t i) {
    while (++i < s->count && !s->breaks[i]) {
    }
    return i;
}

void pdb_model_steps(pdb_segments *s) {
    s->parameters = 0;
    for (size_t first = 0, end; first < s->count; first = end) {
        double exposure;
        end = pdb_next_break(s, first);
        double level = pdb_level_of(s->x, s->e, first, end, &exposure);
        s->parameters += pdb_sampling_variance(s->track, level) > 0;
        for (size_t i = first; i < end; i++)
            s->model[i] = level;
    }
}

/* A bin of many profiles may hold both sides of a step: one that stands out, or one that has been dealt with. */
static bool find_straddlers(const pdb_segments *s, double limit, bool *left_out) {
    const pdb_track *track = s->track;
    bool any = false;
    for (size_t i = 1; i < s->count; i++) {
        const pdb_bin *bin = &track->history->bins.items[s->bins[i]];
        double out = i + 1 < s->count ? s->jumps[i + 1] : 0;
        bool between = s->jumps[i] * out > 0 && s->breaks[i] != (i + 1 < s->count && s->breaks[i + 1]) &&
                       fmin(fabs(s->jumps[i]), fabs(out)) > limit / 3;
        bool beside = pdb_segments_settled(s, i) || (i + 1 < s->count && pdb_segments_settled(s, i + 1));
        if (bin->end - bin->first > 1 && (between || beside))
            any = left_out[s->bins[i]] = true;
    }
    return any;
}

void pdb_segments_find(pdb_segments *s, const pdb_track *track) {
    size_t count = track->history->bins.count;
    bool left_out[PDB_MAX_BINS] = {false};
    pdb_segments_load(s, track, 0, count, NULL);
    double limit = measure_jumps(s);
    for (int stage = 0; stage < 2; stage++) {
        if ((stage ? find_straddlers : find_spikes)(s, limit, left_out)) {
            pdb_segments_load(s, track, 0, count, left_out);
            measure_jumps(s);
        }
        mark_breaks(s, limit);
    }
    for (size_t i = 1; i < s->count; i++)
        s->breaks[i] |= pdb_segments_settled(s, i);
}
