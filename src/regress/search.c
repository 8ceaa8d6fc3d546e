#include "regress/search.h"
#include "regress/blame.h"
#include "regress/statistics.h"
#include <math.h>

enum { MAX_ROUNDS = 400 };

typedef struct explained {
    uint32_t candidate;
    pdb_fit fit;
} explained;

typedef struct pass {
    pdb_search *search;
    const pdb_test_model *model;
    pdb_candidates *all;
    pdb_pool *pool;
    size_t count; /* of the candidates that are tested */
    pdb_fit *fits;
    bool *settled; /* [candidate * bin_count + bin] */
    PDB_ARRAY(explained) taken_out;
} pass;

const char *pdb_cause_name(pdb_cause cause) {
    static const char *const names[] = {"regression", "improvement", "moved"};
    return names[cause];
}

static bool *settled_of(const pass *p, uint32_t candidate) {
    return &p->settled[candidate * p->all->bin_count];
}

/* A function that follows the traffic mix gets a second test, as a share of its caller, where the mix cancels. */
static pdb_fit fit_candidate(const pass *p, uint32_t candidate) {
    pdb_time_series series, within;
    pdb_time_series_load(&series, p->model, p->all->remaining, candidate, PDB_WHOLE);
    pdb_fit fit = pdb_fit_series(&series, settled_of(p, candidate));
    uint32_t context = p->all->list.items[candidate].context;
    bool noisy = 2 * fit.test.excess > fit.test.bin_variance;
    if (fit.test.p_value <= PDB_ALPHA || !noisy || !context || p->model->measure != PDB_BY_SHARE)
        return fit;
    pdb_time_series_load(&within, p->model, p->all->remaining, candidate, context);
    within.budget /= 2;
    pdb_fit second = pdb_fit_series(&within, settled_of(p, candidate));
    if (!(second.test.p_value <= PDB_ALPHA) || second.growth)
        return fit;
    pdb_test plain = pdb_test_step(&series, second.test.window);
    double scale = (plain.before + plain.after) / (second.test.before + second.test.after);
    second.test.before *= scale;
    second.test.after *= scale;
    return plain.effect / second.test.effect > 0.5 ? second : fit;
}

/* After a round, only the candidates that could lead are fitted again; all are before the search ends. */
static void refit(pass *p, bool every) {
    for (uint32_t candidate = 0; candidate < p->count; candidate++) {
        if (candidate % 256 == 0)
            pdb_poll();
        if (!p->all->list.items[candidate].testable)
            p->fits[candidate].test.p_value = INFINITY;
        else if (every || p->fits[candidate].test.p_value <= PDB_SUSPECT_ALPHA)
            p->fits[candidate] = fit_candidate(p, candidate);
    }
}

/* The whole service's remaining count for a unit of exposure. */
static double whole_cost(const pass *p, size_t first, size_t end) {
    double exposure = 0;
    for (size_t bin = first; bin < end; bin++)
        exposure += p->model->exposures[bin];
    return pdb_candidate_sum(p->all, p->all->remaining, PDB_WHOLE, first, end) / exposure;
}

/* A cost as a share of the service. */
static double share_at(const pass *p, const pdb_test *test, double cost) {
    if (p->model->measure == PDB_BY_SHARE)
        return cost / (1 + cost);
    return cost / whole_cost(p, test->window.first, test->window.end);
}

static double size_of(const pass *p, const pdb_test *test) {
    return fabs(share_at(p, test, test->after) - share_at(p, test, test->before));
}

static bool is_suspicious(const pass *p, const pdb_test *test) {
    const pdb_sequence *history = p->all->history;
    bool fine = p->all->sample_weight.exact && history->fixed_split;
    double ratio = fmax(fine ? 1 : PDB_SUSPECT_RATIO, fine || history->paired ? 1 + pdb_min_change(p->model) : 1);
    return test->p_value <= PDB_SUSPECT_ALPHA && fabs(test->effect) >= log(ratio) &&
           size_of(p, test) >= (fine ? PDB_EXACT_SHARE_FLOOR : PDB_SUSPECT_SHARE);
}

/* A rise in one share is also a fall in the others, so the whole's cost decides which of the two is likelier. */
static double explained_deviance(const pass *p, uint32_t candidate) {
    const pdb_test *test = &p->fits[candidate].test;
    pdb_contrast window = test->window;
    double counts[] = {pdb_candidate_sum(p->all, p->all->remaining, candidate, window.first, window.split),
                       pdb_candidate_sum(p->all, p->all->remaining, candidate, window.resume, window.end)};
    double wholes[] = {pdb_candidate_sum(p->all, p->all->remaining, PDB_WHOLE, window.first, window.split),
                       pdb_candidate_sum(p->all, p->all->remaining, PDB_WHOLE, window.resume, window.end)};
    double whole_change = log(whole_cost(p, window.resume, window.end) / whole_cost(p, window.first, window.split));
    if (p->model->measure != PDB_BY_SHARE)
        return pdb_deviance_of_ratio(counts, wholes[1] / wholes[0] / exp(whole_change));
    double rest[] = {wholes[0] - counts[0], wholes[1] - counts[1]};
    double deviance =
        pdb_deviance_of_ratio(counts, wholes[1] / wholes[0]) + pdb_deviance_of_ratio(rest, wholes[1] / wholes[0]);
    deviance *= test->effect > 0 ? PDB_RISE_FIRST : counts[0] > rest[0] ? PDB_UNLIKELY : 1;
    return deviance * (whole_change * copysign(1, test->effect) < -PDB_TOLERANCE ? PDB_UNLIKELY : 1);
}

static bool has_exact_values(const pdb_test_model *model) {
    return model->measure == PDB_BY_VALUE && model->candidates->sample_weight.exact;
}

/* Proven changes go before suspects. */
static uint32_t find_leader(const pass *p) {
    uint32_t leader = PDB_NONE;
    double best = 0;
    bool best_proven = false;
    for (uint32_t candidate = 0; candidate < p->count; candidate++) {
        const pdb_test *test = &p->fits[candidate].test;
        double minimum = fmin(p->search->min_share ? p->search->min_share : 1, PDB_DEFAULT_MIN_SHARE);
        /* With exact values, taking out a caller's small change could hide a larger one in a callee. */
        if (has_exact_values(p->model) && fabs(test->after / test->before - 1) < pdb_min_change(p->model))
            continue;
        bool proven = test->p_value <= PDB_ALPHA && size_of(p, test) >= minimum;
        if (!proven && (best_proven || !is_suspicious(p, test)))
            continue;
        double deviance = explained_deviance(p, candidate);
        if (leader == PDB_NONE || proven > best_proven || deviance > best) {
            leader = candidate;
            best = deviance;
            best_proven = proven;
        }
    }
    return leader;
}

/* Scales the costlier side down to the cheaper, which takes the change out of callers, callees and all other shares.
 * Scaling would erase new code altogether, so beyond its next step only its first cost is taken away. */
static void take_out(pass *p, const pdb_region *region, const pdb_fit *fit, double low, double high) {
    const pdb_bin *bins = p->all->history->bins.items;
    pdb_contrast window = fit->test.window;
    pdb_time_series series;
    pdb_time_series_load(&series, p->model, p->all->remaining, region->candidate, PDB_WHOLE);
    size_t margin = !p->all->history->fixed_split;
    double factors[PDB_MAX_BINS];
    for (size_t bin = 0; bin < series.bins; bin++) {
        double seen = pdb_time_series_cost(&series, bin, bin + 1);
        bool costly =
            pdb_fit_rises(fit) ? bin >= window.resume && bin < fit->reach : bin < window.split && bin >= fit->reach;
        bool straddles = bin + margin >= window.split && bin < window.resume + margin && bins[bin].profiles > 1;
        if (fit->growth) {
            double age = bin >= window.split ? bins[bin].position - bins[window.split - 1].position : 0;
            factors[bin] = low / fmax(fit->test.before + fit->slope * age, fmax(low, 1e-12));
        } else if ((straddles && seen < high) || (bin >= window.split && bin < window.resume))
            factors[bin] = seen > low ? low / seen : 1;
        else if (costly && pdb_is_new_or_gone(low, high) && (bin < window.first || bin >= window.end))
            factors[bin] = seen > high - low ? 1 - (high - low) / seen : 0;
        else
            factors[bin] = costly ? low / high : 1;
    }
    pdb_region_scale(p->all, region, factors);
}

static bool coincide(const pdb_fit *a, const pdb_fit *b) {
    return a->test.window.split <= b->test.window.resume + 1 && b->test.window.split <= a->test.window.resume + 1;
}

/* Whether it is what was left of an earlier change, which was not spread evenly over that one's stacks. */
static bool is_remainder(const pass *p, const pdb_blame *blame, const pdb_fit *fit) {
    PDB_EACH (earlier, p->taken_out) {
        if (coincide(&earlier->fit, fit) && earlier->candidate != PDB_WHOLE && (earlier->fit.growth || !fit->growth) &&
            2 * blame->shared[earlier->candidate] > p->all->list.items[blame->region.candidate].samples)
            return true;
    }
    return false;
}

/* Some of an inlined function's instructions are charged to its caller, which so gets a little of its change. */
static bool is_spill(const pass *p, const pdb_change *change) {
    const pdb_candidate *blamed = &p->all->list.items[change->candidate];
    PDB_EACH (source, p->search->changes)
        if (blamed->kind == PDB_SELF_OF && source->cause == change->cause && source->path.count >= 2 &&
            pdb_same(source->path.items[source->path.count - 2], pdb_symbol_name(p->all, blamed->symbol)) &&
            coincide(&source->fit, &change->fit) && change->size < (1 - PDB_MOVED_FRACTION) * source->size)
            return true;
    return false;
}

/* Taking out one change can seem to make another, so each must also show in the counts as recorded. */
static bool is_recorded(const pass *p, uint32_t candidate, const pdb_test *test) {
    pdb_time_series series;
    pdb_time_series_load(&series, p->model, p->all->recorded, candidate, PDB_WHOLE);
    pdb_drop_spikes(&series);
    pdb_test seen = pdb_test_step(&series, test->window);
    return (seen.after - seen.before) / (test->after - test->before) > 0.5;
}

/* Whether the change is more than a shift in the machine's state could make, and than the user cares for. */
static bool is_large_enough(const pass *p, const pdb_change *change) {
    const pdb_test *test = &change->fit.test;
    const pdb_search *search = p->search;
    if (!(fabs(change->ratio - 1) >= pdb_min_change(p->model)))
        return false;
    if (p->model->measure == PDB_BY_LEVEL) {
        double exposure = 0, snapshots = 0;
        for (size_t bin = test->window.resume; bin < test->window.end; bin++) {
            exposure += p->model->exposures[bin];
            snapshots += p->all->history->bins.items[bin].profiles;
        }
        return change->size >= search->min_share &&
               pdb_gauge_really_differs(p->all, test->before * exposure / snapshots,
                                        test->after * exposure / snapshots);
    }
    if (search->min_share || change->candidate == PDB_WHOLE)
        return change->size >= search->min_share;
    if (p->all->sample_weight.exact)
        return change->size >= PDB_EXACT_SHARE_FLOOR;
    double allowance = pdb_test_allowance(test);
    double high = share_at(p, test, fmax(test->before, test->after));
    if (p->all->list.items[change->candidate].owner != PDB_PROGRAM &&
        high - change->size / 2 < PDB_RUNTIME_FLOOR * allowance)
        return false;
    /* What lies outside a function that holds most of the service is mostly the runtime. */
    return change->size >= (high - change->size > 0.5 ? PDB_RUNTIME_FLOOR : PDB_SHARE_FLOOR) * allowance;
}

/* Rejects changes that were undone, or that only repeat an earlier level. It may demote one to a suspect. */
static bool is_lasting_change(const pass *p, pdb_change *change) {
    const pdb_fit *fit = &change->fit;
    const pdb_sequence *history = p->all->history;
    pdb_contrast window = fit->test.window;
    bool rise = change->cause == PDB_REGRESSION;
    /* Load comes back after a holiday; but code that was faster for a while and is slow again has regressed. */
    if (!fit->lasts || (fit->returns && (!rise || p->model->measure == PDB_BY_RATE)))
        return false;
    if (fit->recurs) {
        bool deployed = false;
        for (size_t point = history->bins.items[window.split].first; point < history->bins.items[window.resume].end;
             point++)
            deployed |= history->points.items[point].deploy;
        if (!deployed)
            return false;
        change->suspect = true;
    }
    if (!change->suspect)
        return true;
    bool provable = window.end == history->bins.count && pdb_test_runs_needed(&fit->test, history->fixed_split);
    bool old = !history->fixed_split && history->bins.count - window.split >= PDB_MAX_SUSPECT_BINS;
    bool drift = !history->paired && !provable && (old || fit->test.p_value > PDB_UNPROVABLE_ALPHA);
    return rise && !drift && is_suspicious(p, &fit->test);
}

/* The blamed candidate's own test of the leader's change. If nearly significant, it takes the leader's p-value. */
static pdb_fit fit_of_blamed(const pass *p, uint32_t leader, uint32_t blamed) {
    const pdb_fit *lead = &p->fits[leader], *own = &p->fits[blamed];
    pdb_fit fit = *own;
    bool same = own->test.p_value <= PDB_ALPHA && own->test.effect * lead->test.effect > 0 && coincide(own, lead);
    if (blamed != leader && !same) {
        pdb_time_series series;
        pdb_time_series_load(&series, p->model, p->all->remaining, blamed, PDB_WHOLE);
        fit = pdb_fit_like(&series, lead);
    }
    if (fit.test.p_value > PDB_ALPHA && fit.test.p_value <= PDB_SUSPECT_ALPHA)
        fit.test.p_value = fmin(fit.test.p_value, lead->test.p_value);
    return fit;
}

/* The leader's window, up to the nearest clear steps of other functions, which would confuse the blame. */
static pdb_contrast window_for_blame(const pass *p, uint32_t leader) {
    pdb_contrast window = p->fits[leader].test.window;
    for (const pdb_fit *other = p->fits; other < p->fits + p->count && !p->fits[leader].growth; other++) {
        pdb_contrast theirs = other->test.window;
        if (other->growth || !(other->test.p_value <= PDB_CLEAR_ALPHA))
            continue;
        if (theirs.resume > window.first && theirs.resume + PDB_MIN_BINS <= window.split)
            window.first = theirs.resume;
        if (theirs.split < window.end && window.resume + PDB_MIN_BINS <= theirs.split)
            window.end = theirs.split;
    }
    return window;
}

/* Exact counts show what is left once the moved cost is set aside, as when a function is inlined and made slower. */
static bool outgrew_move(const pass *p, const pdb_change *change, double moved) {
    if (!p->all->sample_weight.exact || change->cause != PDB_REGRESSION)
        return false;
    pdb_contrast window = change->fit.test.window;
    double whole_rise = 1 - whole_cost(p, window.first, window.split) / whole_cost(p, window.resume, window.end);
    double left = fmin((1 - moved) * change->size, whole_rise);
    return left >= fmax(pdb_min_change(p->model) * change->size, fmax(p->search->min_share, PDB_EXACT_SHARE_FLOOR));
}

static void explain(pass *p, uint32_t leader) {
    pdb_pool *scratch = pdb_pool_new(p->pool);
    pdb_blame blame = pdb_blame_new(scratch, p->model, window_for_blame(p, leader), leader);
    if (p->count > 1)
        pdb_blame_best(&blame);
    uint32_t blamed = blame.region.candidate;
    pdb_fit fit = fit_of_blamed(p, leader, blamed);
    const pdb_test *test = &fit.test;
    /* A wider candidate must not dilute a change until it is insignificant. */
    bool fine = p->all->history->paired || p->all->sample_weight.exact;
    bool diluted = (test->p_value > PDB_ALPHA && !is_suspicious(p, test)) ||
                   (fine && fabs(test->after / test->before - 1) < pdb_min_change(p->model));
    if (p->all->list.items[blamed].samples > p->all->list.items[leader].samples && diluted) {
        blame = pdb_blame_new(scratch, p->model, window_for_blame(p, leader), blamed = leader);
        fit = p->fits[leader];
    }
    settled_of(p, leader)[p->fits[leader].growth ? 0 : p->fits[leader].test.window.split] = true;
    settled_of(p, blamed)[fit.growth ? 0 : test->window.split] = true;

    pdb_change change = {.model = p->model, .candidate = blamed, .fit = fit, .size = size_of(p, test)};
    change.cause = pdb_fit_rises(&fit) ? PDB_REGRESSION : PDB_IMPROVEMENT;
    change.suspect = !(test->p_value <= PDB_ALPHA);
    change.ratio = test->after / test->before;
    bool real = test->p_value <= PDB_SUSPECT_ALPHA && is_recorded(p, blamed, test) && !is_remainder(p, &blame, &fit);
    double moved = pdb_blame_moved(&blame);
    if (moved >= PDB_MOVED_FRACTION && !outgrew_move(p, &change, moved)) {
        change.cause = PDB_MOVED;
    } else if (p->count > 1 && test->p_value <= PDB_SUSPECT_ALPHA) {
        /* Moved cost stays in the counts, where its later changes can be seen. */
        double high = fmax(test->before, test->after);
        double low = high - (1 - moved) * fabs(test->after - test->before);
        take_out(p, &blame.region, &fit, low, high);
        PDB_PUSH(p->pool, p->taken_out, (explained){blamed, fit});
        /* Code that took another's place is measured against that. */
        if (pdb_is_new_or_gone(test->before, test->after))
            change.ratio = pdb_fit_rises(&fit) ? high / low : low / high;
    }
    if (real && is_lasting_change(p, &change) && is_large_enough(p, &change)) {
        change.path = pdb_blame_path(p->search->pool, &blame);
        change.alike = pdb_blame_alike(p->search->pool, &blame);
        if (!is_spill(p, &change))
            PDB_PUSH(p->search->pool, p->search->changes, change);
    }
    pdb_pool_free(scratch);
}

void pdb_search_with(pdb_search *search, const pdb_test_model *model) {
    pass p = {.search = search, .model = model, .all = model->candidates, .pool = pdb_pool_new(search->pool)};
    p.count = model->measure == PDB_BY_SHARE || model->measure == PDB_BY_LEVEL || has_exact_values(model)
                  ? p.all->list.count
                  : 1;
    p.fits = PDB_NEW(p.pool, pdb_fit, p.count);
    p.settled = PDB_NEW(p.pool, bool, p.count *p.all->bin_count);
    size_t rounds = 0;
    for (bool every = true; rounds < MAX_ROUNDS;) {
        refit(&p, every);
        uint32_t leader = find_leader(&p);
        if (leader == PDB_NONE && every)
            break;
        every = leader == PDB_NONE;
        if (leader != PDB_NONE) {
            explain(&p, leader);
            rounds++;
        }
    }
    search->cut_short |= rounds == MAX_ROUNDS;
    pdb_pool_free(p.pool);
}
