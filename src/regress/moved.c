/* Cost that only moved: a rename, a split, inlining, or a new wrapper. */
#include "regress/blame.h"
#include "regress/statistics.h"
#include <math.h>

/* A caller counts if it carries this much of the change. */
#define MAIN_CALLER 0.1
/* The score from which a neighbour's change is believed. Code that is new or gone is likelier to have moved. */
#define BELIEVED 3.5
#define BELIEVED_IF_FRESH 2.5
/* The usual drift is read from functions with at least one in so many samples, if there are enough of them. */
#define WITNESS 500
#define MIN_WITNESSES 5

/* The part as recorded, against the recorded whole less `without`. */
static pdb_fit recorded_step(const pdb_blame *blame, uint32_t part, uint32_t without) {
    const pdb_candidates *candidates = blame->judge->candidates;
    pdb_track track;
    pdb_judge_recorded(blame->judge, part, &track);
    for (size_t bin = 0; track.binomial && bin < candidates->bin_count; bin++) {
        double whole = pdb_candidate_row(candidates, candidates->recorded, PDB_WHOLE)[bin];
        whole -= without == PDB_NONE ? 0 : pdb_candidate_row(candidates, candidates->recorded, without)[bin];
        track.exposures[bin] = fmax(whole, track.counts[bin]);
    }
    pdb_track_drop_spikes(&track);
    /* The change may lie within a bin next to the split, where it would hide how wholly something vanished. */
    if (blame->middle >= blame->fit.first + 3 && blame->middle + 3 <= blame->fit.end)
        track.exposures[blame->middle - 1] = track.exposures[blame->middle] = 0;
    return pdb_fit_step(&track, blame->fit.first, blame->middle, blame->fit.end);
}

typedef struct callers {
    const pdb_blame *blame;
    double *carried;    /* for each symbol, how much of the change lies below it */
    signed char *fresh; /* for each symbol: 0 not yet known, 1 it came or went with the change, -1 it did not */
} callers;

static bool is_fresh(callers *found, uint32_t symbol) {
    uint32_t part = found->blame->judge->candidates->of_symbol[PDB_TOTAL_OF][symbol];
    if (!found->fresh[symbol]) {
        pdb_fit fit = part == PDB_NONE ? (pdb_fit){0} : recorded_step(found->blame, part, PDB_NONE);
        found->fresh[symbol] = pdb_fit_is_fresh(&fit) ? 1 : -1;
    }
    return found->fresh[symbol] > 0;
}

/* Credits the nearest function, from this node up, that is there on both sides. Returns its node. */
static uint32_t credit_caller(callers *found, uint32_t node, double shift) {
    const pdb_node *nodes = found->blame->judge->candidates->tree->nodes.items;
    while (node && is_fresh(found, nodes[node].symbol))
        node = nodes[node].parent;
    found->carried[nodes[node].symbol] += shift;
    return node;
}

static const double *find_callers(const pdb_blame *blame) {
    const pdb_candidates *candidates = blame->judge->candidates;
    const pdb_node *nodes = candidates->tree->nodes.items;
    size_t symbols = candidates->tree->symbols->count;
    callers found = {blame, PDB_NEW(blame->pool, double, symbols), PDB_NEW(blame->pool, signed char, symbols)};
    pdb_candidate_kind kind = candidates->list.items[blame->region.part].kind;
    PDB_EACH (node, blame->region.nodes) {
        if (candidates->of_node[kind][*node] != blame->region.part)
            continue;
        double shift = (kind == PDB_SELF_OF ? blame->shifts : blame->below)[*node];
        uint32_t caller = credit_caller(&found, kind == PDB_SELF_OF ? *node : nodes[*node].parent, shift);
        if (kind != PDB_TOTAL_OF && caller)
            credit_caller(&found, nodes[caller].parent, shift);
    }
    return found.carried;
}

static bool is_neighbour(const pdb_blame *blame, const double *carried, uint32_t number) {
    const pdb_candidate *blamed = &blame->judge->candidates->list.items[blame->region.part];
    const pdb_candidate *part = &blame->judge->candidates->list.items[number];
    if (part->kind == PDB_TOTAL_OF || blame->shared[number] > 0.1 * fmin(part->mass, blamed->mass))
        return false;
    return carried[part->symbol] > MAIN_CALLER * fabs(blame->below[0]) ||
           (blamed->kind == PDB_CALL_OF && part->kind == PDB_CALL_OF && part->callee == blamed->callee);
}

/* The logarithm of the ratio that most shares show, because of other changes at the same time; 0 if too few tell. */
static double usual_drift(const pdb_blame *blame) {
    const pdb_candidates *candidates = blame->judge->candidates;
    double *drifts = PDB_NEW(blame->pool, double, candidates->list.count);
    size_t count = 0;
    for (uint32_t number = 1; blame->judge->measure == PDB_BY_SHARE && number < candidates->list.count; number++) {
        const pdb_candidate *part = &candidates->list.items[number];
        if (part->kind != PDB_SELF_OF || blame->shared[number] > 0 ||
            part->mass < candidates->list.items[PDB_WHOLE].mass / WITNESS)
            continue;
        pdb_fit fit = recorded_step(blame, number, PDB_NONE);
        if (fit.before > 0 && fit.after > 0)
            drifts[count++] = log(fit.after / fit.before);
    }
    return count >= MIN_WITNESSES ? pdb_median(drifts, count) : 0;
}

double pdb_blame_moved(const pdb_blame *blame) {
    if (blame->region.part == PDB_WHOLE)
        return 0;
    pdb_fit own = recorded_step(blame, blame->region.part, PDB_NONE);
    double change = own.after - own.before;
    if (!(change * pdb_fit_sign(&blame->fit) > 0))
        return 0;
    bool fresh = pdb_fit_is_fresh(&own);
    const double *carried = find_callers(blame);
    pdb_whole_change whole = pdb_change_of_whole(blame->judge, &blame->fit);
    double drift = usual_drift(blame);
    double made_up = 0;
    for (uint32_t part = 1; part < blame->judge->candidates->list.count; part++) {
        if (!is_neighbour(blame, carried, part))
            continue;
        pdb_fit plain = recorded_step(blame, part, PDB_NONE);
        /* Every share shrinks a little when one grows, so the test is against the others alone. */
        double score = pdb_fit_is_fresh(&plain) ? plain.score : recorded_step(blame, part, blame->region.part).score;
        double offset = (plain.before - plain.after) / change;
        if (fabs(score) < (fresh ? BELIEVED_IF_FRESH : BELIEVED) || score * plain.score < 0 ||
            pdb_is_diluted(&plain, whole))
            continue;
        double own_drift = log(plain.after / plain.before);
        if (own_drift * drift > 0 && fabs(own_drift) < 2 * fabs(drift))
            continue;
        if (fresh && pdb_fit_is_fresh(&plain) && offset >= PDB_MADE_UP && offset <= 1 / PDB_MADE_UP)
            return offset;
        /* An old neighbour that grew beside new code is a change of its own. */
        made_up += offset > 0 || !fresh || pdb_fit_is_fresh(&plain) ? offset : 0;
    }
    return fmax(made_up, 0);
}
