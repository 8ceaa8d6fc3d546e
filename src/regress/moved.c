/* Cost that only moved: a split, inlining, a new wrapper, or a rename that could not be paired. */
#include "regress/blame.h"
#include "regress/statistics.h"
#include <math.h>

/* The ratio of the two sides' counts in code that did not change: the median over the other functions. The exposure
 * has a vote too, which decides where functions are few. */
static double load_of(const pdb_blame *blame) {
    double by_exposure = blame->exposures[1] / blame->exposures[0];
    if (blame->model->measure != PDB_BY_SHARE)
        return by_exposure;
    pdb_weighted_values ratios = {0};
    PDB_PUSH(blame->pool, ratios,
             (pdb_weighted_value){.value = by_exposure, .weight = sqrt(blame->sums[0][PDB_WHOLE]) / 2});
    for (uint32_t other = 1; other < blame->all->list.count; other++) {
        double before = blame->sums[0][other], after = blame->sums[1][other];
        if (blame->all->list.items[other].kind == PDB_SELF_OF && !(blame->shared[other] > 0) &&
            fmin(before, after) >= PDB_MIN_FUNCTION_SAMPLES)
            PDB_PUSH(blame->pool, ratios,
                     (pdb_weighted_value){.value = after / before, .weight = sqrt(fmin(before, after))});
    }
    return pdb_weighted_median(&ratios);
}

static bool is_new_or_gone(const pdb_blame *blame, uint32_t candidate, double load) {
    return candidate == PDB_NONE || pdb_is_new_or_gone(load * blame->sums[0][candidate], blame->sums[1][candidate]);
}

/* For each symbol, how much of the change lies in or just below it. Callers that came or went are passed over. */
static const double *find_callers(const pdb_blame *blame, double load) {
    const pdb_candidates *all = blame->all;
    const pdb_node *nodes = all->tree->nodes.items;
    const double *shifts = pdb_blame_shifts(blame);
    double *carried = PDB_NEW(blame->pool, double, all->tree->symbols->count);
    pdb_candidate_kind kind = all->list.items[blame->region.candidate].kind;
    PDB_EACH (start, blame->region.nodes) {
        if (!pdb_region_starts_at(all, &blame->region, *start))
            continue;
        uint32_t node = kind == PDB_SELF_OF ? *start : nodes[*start].parent;
        for (int callers = kind == PDB_TOTAL_OF ? 1 : 2; callers > 0; node = nodes[node].parent) {
            carried[nodes[node].symbol] += shifts[*start];
            callers -= !is_new_or_gone(blame, all->of_symbol[PDB_TOTAL_OF][nodes[node].symbol], load);
            if (!node)
                break;
        }
    }
    return carried;
}

static bool is_neighbour(const pdb_blame *blame, const double *carried, uint32_t number) {
    const pdb_candidate *blamed = &blame->all->list.items[blame->region.candidate];
    const pdb_candidate *other = &blame->all->list.items[number];
    if (other->kind == PDB_TOTAL_OF || blame->shared[number] > (1 - PDB_ALIKE) * fmin(other->samples, blamed->samples))
        return false;
    return carried[other->symbol] > PDB_MAIN_CALLER ||
           (blamed->kind == PDB_CALL_OF && other->kind == PDB_CALL_OF && other->callee == blamed->callee);
}

double pdb_blame_moved(const pdb_blame *blame) {
    uint32_t blamed = blame->region.candidate;
    if (blamed == PDB_WHOLE)
        return 0;
    double load = load_of(blame);
    double change = blame->sums[1][blamed] - load * blame->sums[0][blamed];
    bool is_new = is_new_or_gone(blame, blamed, load);
    const double *carried = find_callers(blame, load);
    bool like_new =
        is_new || fabs(log(blame->sums[1][blamed] / (load * blame->sums[0][blamed]))) >= log(PDB_INLINING_RATIO);
    double made_up = 0, together[] = {blame->sums[0][blamed], blame->sums[1][blamed]};
    for (uint32_t other = 1; other < blame->all->list.count; other++) {
        double counts[] = {blame->sums[0][other], blame->sums[1][other]};
        if (!is_neighbour(blame, carried, other) ||
            pdb_blame_deviance(blame, counts, load) <
                (is_new ? PDB_NEW_CODE_NEIGHBOUR_EVIDENCE : PDB_NEIGHBOUR_EVIDENCE))
            continue;
        if (!like_new && fabs(log(counts[1] / (load * counts[0]))) < log(PDB_NEIGHBOUR_RATIO))
            continue;
        double offset = (load * counts[0] - counts[1]) / change;
        /* An old neighbour that grew beside new code is a change of its own. */
        if (offset < 0 && is_new && !is_new_or_gone(blame, other, load))
            continue;
        made_up += offset;
        together[0] += counts[0];
        together[1] += counts[1];
    }
    /* What is left over must stand out from the neighbours' noise too. */
    bool unproven = like_new && made_up > 1 - PDB_MOVED_FRACTION &&
                    pdb_blame_deviance(blame, together, load) < PDB_NEIGHBOUR_EVIDENCE;
    return fmax(made_up, unproven);
}
