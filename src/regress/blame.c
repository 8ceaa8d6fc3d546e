#include "regress/blame.h"
#include "regress/statistics.h"
#include <math.h>

/* In deviance. Every function has several narrower parts, of which one will fit better by luck. */
#define NARROW_PENALTY 6.0
/* Where a rise and a fall explain the shares alike, the rise is the one that must not be missed. */
#define FALL_PENALTY 3.0
#define TIE 1.0
/* Two parts are alike if they share this much of what either has. */
#define ALIKE 0.9
enum { MAX_ALIKE = 16 };

bool pdb_fits_coincide(const pdb_fit *a, const pdb_fit *b) {
    if (!a->end || !b->end)
        return false;
    size_t reach = 1 + (a->blur > b->blur ? a->blur : b->blur);
    return a->growth || b->growth || (a->split <= b->split + reach && b->split <= a->split + reach);
}

static size_t middle_of(const pdb_fit *fit) {
    return fit->growth ? (fit->split + fit->end) / 2 : fit->split;
}

static bool are_alike(const pdb_candidates *candidates, uint32_t a, uint32_t b, double shared) {
    return shared >= ALIKE * (candidates->list.items[a].mass + candidates->list.items[b].mass - shared);
}

pdb_whole_change pdb_change_of_whole(const pdb_judge *judge, const pdb_fit *fit) {
    const pdb_candidates *candidates = judge->candidates;
    pdb_track track = {.history = candidates->history};
    for (size_t i = 0; i < candidates->bin_count; i++) {
        track.counts[i] = pdb_candidate_row(candidates, candidates->remaining, PDB_WHOLE)[i];
        track.exposures[i] = judge->exposures[i];
    }
    pdb_fit whole = pdb_fit_step(&track, fit->first, middle_of(fit), fit->end);
    if (judge->measure != PDB_BY_SHARE || !(whole.before > 0 && whole.after > 0))
        return (pdb_whole_change){0, 1};
    return (pdb_whole_change){log(whole.after / whole.before),
                              1e-4 + pow(whole.error, 2) / (whole.before * whole.after)};
}

static bool is_clear(pdb_whole_change whole) {
    return whole.size * whole.size > 4 * whole.variance;
}

bool pdb_is_diluted(const pdb_fit *fit, pdb_whole_change whole) {
    return is_clear(whole) && fabs(log(fit->after / fit->before) + whole.size) < 0.25 * fabs(whole.size);
}

/* Shares cannot tell a rise in one half of a service from a fall in the other. The whole cost can, since each
 * explanation predicts a change in it; but load moves it too, so the penalty grows slowly. */
static double surprise(const pdb_fit *fit, pdb_whole_change whole, double merit) {
    double predicted = log(fmax(1 - fit->before, 1e-3) / fmax(1 - fit->after, 1e-3));
    bool contrary = is_clear(whole) && predicted * whole.size < 0 && fit->before + fit->after > 1;
    double penalty = 4 * log1p(pow(whole.size - predicted, 2) / whole.variance) + (predicted < 0 ? FALL_PENALTY : 0);
    return penalty + (contrary || pdb_is_diluted(fit, whole) ? fabs(merit) : 0);
}

/* A part that missed significance may still be the cause, if it is plainly the same change. */
static bool is_rival(const pdb_judge *judge, const pdb_fit *fits, uint32_t leader, uint32_t part, double shared) {
    const pdb_candidate *list = judge->candidates->list.items;
    const pdb_fit *fit = &fits[part];
    if (!pdb_fits_coincide(fit, &fits[leader]) || fit->p_value > PDB_FALSE_ALARMS)
        return false;
    if (pdb_judge_chance(judge, part, fit) <= PDB_FALSE_ALARMS)
        return true;
    bool related = shared > 0.8 * list[part].mass || (shared > 0.5 * list[leader].mass && fit->p_value < 1e-4);
    return related && pdb_fit_sign(fit) == pdb_fit_sign(&fits[leader]) && fit->growth == fits[leader].growth;
}

/* Of a chain of calls with the same samples, the cost is in the innermost; but code that is new starts at the
 * outermost. */
static uint32_t break_tie(pdb_pool *pool, const pdb_judge *judge, const pdb_fit *fits, const double *merits,
                          uint32_t best) {
    const pdb_candidates *candidates = judge->candidates;
    pdb_region region = pdb_region_of(pool, candidates, best);
    const double *shared = pdb_region_overlaps(pool, candidates, &region, candidates->node_mass);
    double direction = pdb_fit_is_fresh(&fits[best]) && !fits[best].growth ? -1 : 1;
    uint32_t chosen = best;
    for (uint32_t part = 1; part < pdb_judge_count(judge); part++)
        if (merits[part] >= merits[best] - TIE && are_alike(candidates, part, best, shared[part]) &&
            direction * (candidates->list.items[part].depth - candidates->list.items[chosen].depth) > 0)
            chosen = part;
    return chosen;
}

/* Gains compare only over the same bins. */
static double gain_beside(const pdb_judge *judge, uint32_t part, const pdb_fit *leader) {
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    pdb_track_drop_spikes(&track);
    return pdb_fit_step(&track, leader->first, middle_of(leader), leader->end).gain;
}

static bool is_near(size_t a, size_t b) {
    return a <= b + 1 && b <= a + 1;
}

static void offer_same_step(const pdb_judge *judge, pdb_fit *fits, uint32_t leader, uint32_t part) {
    const pdb_fit *lead = &fits[leader];
    const pdb_fit *own = &fits[part];
    if (!own->end || own->p_value > PDB_FALSE_ALARMS || pdb_fits_coincide(own, lead))
        return;
    bool earlier = lead->split < own->split;
    if (!is_near(earlier ? own->first : own->end, lead->split) &&
        !is_near(earlier ? lead->end : lead->first, own->split))
        return;
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    pdb_track_drop_spikes(&track);
    pdb_fit fit = pdb_fit_step(&track, !earlier && own->split > lead->first ? own->split : lead->first, lead->split,
                               earlier && own->split < lead->end ? own->split : lead->end);
    if (pdb_judge_chance(judge, part, &fit) <= PDB_FALSE_ALARMS)
        fits[part] = fit;
}

uint32_t pdb_blame_part(pdb_pool *pool, const pdb_judge *judge, pdb_fit *fits, uint32_t leader) {
    const pdb_candidates *candidates = judge->candidates;
    pdb_region region = pdb_region_of(pool, candidates, leader);
    const double *shared = pdb_region_overlaps(pool, candidates, &region, candidates->node_mass);
    pdb_whole_change whole = pdb_change_of_whole(judge, &fits[leader]);
    /* Rivals differ by a few stacks, so it is the noise of a small part that decides between them. */
    double dispersion = fits[leader].dispersion;
    double *merits = PDB_NEW(pool, double, candidates->list.count);
    for (uint32_t part = 0; part < pdb_judge_count(judge); part++) {
        merits[part] = -INFINITY;
        if (shared[part] > 0.5 * candidates->list.items[leader].mass)
            offer_same_step(judge, fits, leader, part);
        if (!is_rival(judge, fits, leader, part, shared[part]))
            continue;
        dispersion = fmin(dispersion, fits[part].dispersion);
        merits[part] = gain_beside(judge, part, &fits[leader]);
    }
    uint32_t best = PDB_NONE;
    for (uint32_t part = 0; part < pdb_judge_count(judge); part++) {
        if (isinf(merits[part]))
            continue;
        merits[part] /= dispersion;
        merits[part] -= candidates->list.items[part].kind == PDB_TOTAL_OF ? 0 : NARROW_PENALTY;
        merits[part] -= judge->measure == PDB_BY_SHARE ? surprise(&fits[part], whole, merits[part]) : 0;
        best = best == PDB_NONE || merits[part] > merits[best] ? part : best;
    }
    return best == PDB_NONE ? leader : break_tie(pool, judge, fits, merits, best);
}

pdb_blame pdb_blame_new(pdb_pool *pool, const pdb_judge *judge, uint32_t part, const pdb_fit *fit) {
    const pdb_candidates *candidates = judge->candidates;
    pdb_blame blame = {pool, judge, *fit, middle_of(fit), pdb_region_of(pool, candidates, part)};
    blame.shared = pdb_region_overlaps(pool, candidates, &blame.region, candidates->node_mass);
    blame.shifts = PDB_NEW(pool, double, candidates->tree->nodes.count);
    blame.below = PDB_NEW(pool, double, candidates->tree->nodes.count);
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    pdb_track_drop_spikes(&track);
    double exposures[2] = {0, 0};
    for (size_t bin = fit->first; bin < fit->end; bin++)
        exposures[bin >= blame.middle] += track.exposures[bin];
    for (size_t bin = fit->first; bin < fit->end; bin++) {
        double weight = pdb_fit_sign(fit) / (bin < blame.middle ? -exposures[0] : exposures[1]);
        PDB_EACH (entry, candidates->entries[bin])
            if (blame.region.inside[entry->node] && track.exposures[bin] > 0)
                blame.shifts[entry->node] += weight * entry->count;
    }
    PDB_EACH (node, blame.region.nodes) {
        blame.below[*node] += blame.shifts[*node];
        if (*node)
            blame.below[candidates->tree->nodes.items[*node].parent] += blame.below[*node];
    }
    return blame;
}

typedef struct strand {
    uint32_t node;
    double shift;
} strand;

pdb_strings pdb_blame_path(pdb_pool *pool, const pdb_blame *blame) {
    const pdb_candidates *candidates = blame->judge->candidates;
    const pdb_node *nodes = candidates->tree->nodes.items;
    pdb_candidate_kind kind = candidates->list.items[blame->region.part].kind;
    PDB_ARRAY(strand) strands = {0};
    PDB_EACH (node, blame->region.nodes)
        if (candidates->of_node[kind][*node] == blame->region.part)
            PDB_PUSH(blame->pool, strands,
                     (strand){*node, (kind == PDB_SELF_OF ? blame->shifts : blame->below)[*node]});
    double *sums = PDB_NEW(blame->pool, double, candidates->tree->symbols->count);
    pdb_strings names = {0};
    /* Upwards, following at each step the caller that has the most of the change. */
    while (strands.count) {
        PDB_EACH (one, strands)
            sums[nodes[one->node].symbol] += one->shift;
        uint32_t best = nodes[strands.items[0].node].symbol;
        PDB_EACH (one, strands)
            best = sums[nodes[one->node].symbol] > sums[best] ? nodes[one->node].symbol : best;
        size_t kept = 0;
        PDB_EACH (one, strands) {
            sums[nodes[one->node].symbol] = 0;
            if (best && nodes[one->node].symbol == best)
                strands.items[kept++] = (strand){nodes[one->node].parent, one->shift};
        }
        strands.count = kept;
        if (best)
            PDB_PUSH(pool, names, pdb_symbol_name(candidates, best));
    }
    pdb_strings path = {0};
    while (names.count)
        PDB_PUSH(pool, path, names.items[--names.count]);
    return path;
}

static int depth_order(const void *a, const void *b, void *context) {
    const pdb_candidates *candidates = context;
    const pdb_candidate *x = &candidates->list.items[*(const uint32_t *)a];
    const pdb_candidate *y = &candidates->list.items[*(const uint32_t *)b];
    return x->depth != y->depth
               ? PDB_ORDER(x->depth, y->depth)
               : strcmp(pdb_symbol_name(candidates, x->symbol), pdb_symbol_name(candidates, y->symbol));
}

pdb_strings pdb_blame_alike(pdb_pool *pool, const pdb_blame *blame) {
    pdb_candidates *candidates = blame->judge->candidates;
    uint32_t blamed = blame->region.part;
    pdb_indexes found = {0};
    for (uint32_t part = 1; blamed != PDB_WHOLE && part < candidates->list.count; part++)
        if (candidates->list.items[part].kind == PDB_TOTAL_OF &&
            are_alike(candidates, part, blamed, blame->shared[part]) &&
            candidates->list.items[part].symbol != candidates->list.items[blamed].symbol)
            PDB_PUSH(blame->pool, found, part);
    pdb_sort(found.items, found.count, sizeof(uint32_t), depth_order, candidates);
    pdb_strings names = {0};
    for (size_t i = 0; i < found.count && i < MAX_ALIKE; i++)
        PDB_PUSH(pool, names, pdb_symbol_name(candidates, candidates->list.items[found.items[i]].symbol));
    return names;
}
