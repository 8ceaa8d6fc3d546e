#include "regress/blame.h"
#include "regress/statistics.h"
#include <math.h>

enum {
    MAX_ALIKE = 16,
    MAX_MOVES = 8, /* of the blame; rivals are compared in pairs, which could go round in a circle */
};

static void blame_on(pdb_blame *blame, uint32_t candidate) {
    blame->region = pdb_region_of(blame->pool, blame->all, candidate);
    blame->shared = pdb_region_overlaps(blame->pool, blame->all, &blame->region, blame->all->node_samples);
}

pdb_blame pdb_blame_new(pdb_pool *pool, const pdb_test_model *model, pdb_contrast window, uint32_t candidate) {
    const pdb_candidates *all = model->candidates;
    pdb_blame blame = {.pool = pool, .model = model, .all = all, .noise = PDB_DRIFT * model->prior_variance};
    pdb_time_series series;
    pdb_time_series_load(&series, model, all->remaining, candidate, PDB_WHOLE);
    pdb_drop_spikes(&series);
    for (size_t side = 0; side < 2; side++) {
        size_t first = side ? window.resume : window.first, end = side ? window.end : window.split;
        blame.noise += model->prior_variance / (double)(end - first);
        blame.nodes[side] = PDB_NEW(pool, double, all->tree->nodes.count);
        blame.sums[side] = PDB_NEW(pool, double, all->list.count);
        for (size_t bin = first; bin < end; bin++) {
            if (!(series.weights[bin] > 0) && end - first > 1)
                continue;
            blame.exposures[side] += model->exposures[bin];
            PDB_EACH (entry, all->entries[bin])
                blame.nodes[side][entry->node] += entry->count;
            for (uint32_t other = 0; other < all->list.count; other++)
                blame.sums[side][other] += pdb_candidate_row(all, all->remaining, other)[bin];
        }
    }
    blame_on(&blame, candidate);
    return blame;
}

/* Poisson deviance, discounted for the noise between runs, which outweighs sampling where counts are large. */
double pdb_blame_deviance(const pdb_blame *blame, const double counts[2], double ratio) {
    double information = (counts[0] + counts[1]) * ratio / pow(1 + ratio, 2);
    return pdb_deviance_of_ratio(counts, ratio) / (1 + blame->noise * information);
}

/* How badly the counts fit if `both` and `only` changed by one factor, and `other` changed as the load did. */
static double deviance_of(const pdb_blame *blame, const double *both, const double *only, const double *other,
                          double load) {
    double ratio = (both[1] + only[1] + 0.5) / (both[0] + only[0] + 0.5);
    return pdb_blame_deviance(blame, both, ratio) + pdb_blame_deviance(blame, only, ratio) +
           pdb_blame_deviance(blame, other, load);
}

static double penalty_of(const pdb_blame *blame, uint32_t candidate) {
    return blame->all->list.items[candidate].kind == PDB_TOTAL_OF ? 0 : PDB_NARROW_PENALTY;
}

/* How much better the rival explains the counts than the blamed candidate does. `common` is what they share. */
static double advantage_of(const pdb_blame *blame, uint32_t rival, double *const common[2]) {
    uint32_t blamed = blame->region.candidate;
    double both[2], ours[2], theirs[2], rest[2];
    for (size_t side = 0; side < 2; side++) {
        both[side] = common[side][rival];
        ours[side] = fmax(blame->sums[side][blamed] - both[side], 0);
        theirs[side] = fmax(blame->sums[side][rival] - both[side], 0);
        rest[side] = blame->sums[side][PDB_WHOLE] - both[side] - ours[side] - theirs[side];
    }
    /* Shares need enough other code to be set against. */
    bool by_share = blame->model->measure == PDB_BY_SHARE;
    if (by_share &&
        (fmin(rest[0], rest[1]) < PDB_MIN_FUNCTION_SAMPLES || rest[0] < PDB_RIVAL_FRACTION * (rest[0] + theirs[0])))
        return -INFINITY;
    double load = by_share ? rest[1] / rest[0] : blame->exposures[1] / blame->exposures[0];
    for (size_t i = 0; i < 2; i++) {
        uint32_t either = i ? rival : blamed;
        if (!((both[1] - load * both[0]) / (blame->sums[1][either] - load * blame->sums[0][either]) >=
              PDB_RIVAL_FRACTION))
            return -INFINITY;
    }
    return deviance_of(blame, both, ours, theirs, load) + penalty_of(blame, blamed) -
           deviance_of(blame, both, theirs, ours, load) - penalty_of(blame, rival);
}

static bool is_alike(const pdb_blame *blame, uint32_t other) {
    const pdb_candidate *list = blame->all->list.items;
    return blame->shared[other] >=
           PDB_ALIKE * (list[other].samples + list[blame->region.candidate].samples - blame->shared[other]);
}

void pdb_blame_best(pdb_blame *blame) {
    const pdb_candidate *list = blame->all->list.items;
    for (int moves = 0;; moves++) {
        uint32_t blamed = blame->region.candidate, best = blamed, tied = blamed;
        double *common[2], best_advantage = PDB_TIE;
        for (size_t side = 0; side < 2; side++)
            common[side] = pdb_region_overlaps(blame->pool, blame->all, &blame->region, blame->nodes[side]);
        /* Of a chain of calls with the same samples, the cost is in the innermost; but new code starts at the
         * outermost. */
        bool is_new = pdb_is_new_or_gone(blame->sums[0][blamed] / blame->sums[0][PDB_WHOLE],
                                         blame->sums[1][blamed] / blame->sums[1][PDB_WHOLE]);
        for (uint32_t rival = 0; rival < blame->all->list.count; rival++) {
            double advantage = list[rival].testable ? advantage_of(blame, rival, common) : -INFINITY;
            if (advantage > best_advantage) {
                best_advantage = advantage;
                best = rival;
            }
            if (rival && advantage >= -PDB_TIE && is_alike(blame, rival) &&
                (is_new ? list[rival].depth < list[tied].depth : list[rival].depth > list[tied].depth))
                tied = rival;
        }
        bool done = best == blamed || moves == MAX_MOVES;
        if ((done ? tied : best) != blamed)
            blame_on(blame, done ? tied : best);
        if (done)
            return;
    }
}

const double *pdb_blame_shifts(const pdb_blame *blame) {
    const pdb_candidates *all = blame->all;
    uint32_t blamed = blame->region.candidate;
    bool by_share = blame->model->measure == PDB_BY_SHARE;
    double scales[2];
    for (size_t side = 0; side < 2; side++)
        scales[side] = by_share ? blame->sums[side][PDB_WHOLE] : blame->exposures[side];
    double change = blame->sums[1][blamed] / scales[1] - blame->sums[0][blamed] / scales[0];
    double *shifts = PDB_NEW(blame->pool, double, all->tree->nodes.count);
    PDB_EACH (node, blame->region.nodes) {
        if (blame->region.inside[*node])
            shifts[*node] += (blame->nodes[1][*node] / scales[1] - blame->nodes[0][*node] / scales[0]) / change;
        if (*node && all->list.items[blamed].kind != PDB_SELF_OF)
            shifts[all->tree->nodes.items[*node].parent] += shifts[*node];
    }
    return shifts;
}

typedef struct call_path {
    uint32_t node;
    double shift;
} call_path;

pdb_strings pdb_blame_path(pdb_pool *pool, const pdb_blame *blame) {
    const pdb_candidates *all = blame->all;
    const pdb_node *nodes = all->tree->nodes.items;
    const double *shifts = pdb_blame_shifts(blame);
    PDB_ARRAY(call_path) paths = {0};
    PDB_EACH (node, blame->region.nodes)
        if (pdb_region_starts_at(all, &blame->region, *node))
            PDB_PUSH(blame->pool, paths, (call_path){*node, shifts[*node]});
    double *sums = PDB_NEW(blame->pool, double, all->tree->symbols->count);
    pdb_strings names = {0}, path = {0};
    /* Upwards, following at each step the caller that has the most of the change. */
    while (paths.count) {
        PDB_EACH (one, paths)
            sums[nodes[one->node].symbol] += one->shift;
        uint32_t best = nodes[paths.items[0].node].symbol;
        PDB_EACH (one, paths)
            best = sums[nodes[one->node].symbol] > sums[best] ? nodes[one->node].symbol : best;
        size_t kept = 0;
        PDB_EACH (one, paths) {
            sums[nodes[one->node].symbol] = 0;
            if (best && nodes[one->node].symbol == best)
                paths.items[kept++] = (call_path){nodes[one->node].parent, one->shift};
        }
        paths.count = kept;
        if (best)
            PDB_PUSH(blame->pool, names, pdb_symbol_name(all, best));
    }
    while (names.count)
        PDB_PUSH(pool, path, names.items[--names.count]);
    return path;
}

static int depth_order(const void *a, const void *b, void *context) {
    const pdb_candidates *all = context;
    const pdb_candidate *x = &all->list.items[*(const uint32_t *)a], *y = &all->list.items[*(const uint32_t *)b];
    return x->depth != y->depth ? PDB_ORDER(x->depth, y->depth)
                                : strcmp(pdb_symbol_name(all, x->symbol), pdb_symbol_name(all, y->symbol));
}

pdb_strings pdb_blame_alike(pdb_pool *pool, const pdb_blame *blame) {
    const pdb_candidates *all = blame->all;
    uint32_t symbol = all->list.items[blame->region.candidate].symbol;
    pdb_strings names = {0};
    for (uint32_t former = 1; former < all->tree->symbols->count && names.count < MAX_ALIKE; former++)
        if (all->renames.latest[former] == symbol && former != symbol)
            PDB_PUSH(pool, names, pdb_symbol_name(all, former));
    pdb_indexes found = {0};
    for (uint32_t other = 1; symbol && other < all->list.count; other++)
        if (all->list.items[other].kind == PDB_TOTAL_OF && all->list.items[other].symbol != symbol &&
            is_alike(blame, other))
            PDB_PUSH(blame->pool, found, other);
    PDB_SORT_WITH(found, depth_order, blame->model->candidates);
    for (size_t i = 0; i < found.count && names.count < MAX_ALIKE; i++)
        PDB_PUSH(pool, names, pdb_symbol_name(all, all->list.items[found.items[i]].symbol));
    return names;
}
