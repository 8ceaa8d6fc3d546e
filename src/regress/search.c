#include "regress/search.h"
#include "regress/blame.h"
#include <math.h>

enum { MAX_ROUNDS = 400 };
/* Below this chance a part may have moved along with another. */
#define PROMISING 1e-3

typedef struct explained {
    uint32_t part;
    pdb_fit fit;
} explained;

typedef struct pass {
    pdb_search *search;
    const pdb_judge *judge;
    pdb_candidates *candidates;
    pdb_pool *pool;
    pdb_fit *fits;
    bool *settled; /* [part * bin_count + bin] */
    bool *retired;
    PDB_ARRAY(explained) history;
} pass;

const char *pdb_cause_name(pdb_cause cause) {
    static const char *const names[] = {"regression", "improvement", "moved"};
    return names[cause];
}

static bool *settled_of(const pass *p, uint32_t part) {
    return &p->settled[part * p->candidates->bin_count];
}

/* A level as the cost that it stands for: a share is taken against the rest of the service. */
static double cost_at(const pdb_judge *judge, double level) {
    return judge->measure == PDB_BY_SHARE ? level / fmax(1 - level, 1e-9) : level;
}

static double whole_level(const pass *p, const pdb_fit *fit) {
    pdb_track whole;
    pdb_judge_recorded(p->judge, PDB_WHOLE, &whole);
    return pdb_track_level(&whole, fit->first, fit->end);
}

static bool is_large_enough(const pass *p, uint32_t part, const pdb_fit *fit) {
    double change = fabs(fit->after - fit->before);
    /* A sampled object stays in every later snapshot, so many snapshots know it no better than one. */
    if (p->candidates->history->resolved->temporality == PDB_GAUGE && p->candidates->sample_weight.varies) {
        double profiles = 0;
        PDB_EACH (bin, p->candidates->history->bins)
            profiles += bin->profiles;
        double samples = p->candidates->list.items[PDB_WHOLE].mass / profiles / whole_level(p, fit);
        if (change * samples < 4 * sqrt((fit->after + fit->before) * samples))
            return false;
    }
    return part == PDB_WHOLE ||
           change >= fmin(p->search->min_share ? p->search->min_share : 1, PDB_DEFAULT_MIN_SHARE) * whole_level(p, fit);
}

/* After a round, only the parts that could lead or be blamed are fitted again; all are before the search ends. */
static void refit(pass *p, bool all) {
    for (uint32_t part = 0; part < pdb_judge_count(p->judge); part++) {
        const pdb_candidate *item = &p->candidates->list.items[part];
        if (part % 256 == 0)
            pdb_poll();
        /* A call from the root has nobody to blame but its callee. */
        if (!item->testable || p->retired[part] || (item->kind == PDB_CALL_OF && !item->symbol))
            p->fits[part] = (pdb_fit){.p_value = 1};
        else if (all || p->fits[part].p_value <= PDB_FALSE_ALARMS)
            p->fits[part] = pdb_judge_fit_in_context(p->judge, part, settled_of(p, part));
    }
}

/* The clearest change goes first, since a part that holds several fits one of them badly. */
static uint32_t find_leader(const pass *p) {
    uint32_t leader = PDB_NONE;
    for (uint32_t part = 0; part < pdb_judge_count(p->judge); part++) {
        const pdb_fit *fit = &p->fits[part];
        if (!fit->fleeting && pdb_judge_chance(p->judge, part, fit) <= PDB_FALSE_ALARMS &&
            (leader == PDB_NONE || fabs(fit->score) > fabs(p->fits[leader].score)) && is_large_enough(p, part, fit))
            leader = part;
    }
    return leader;
}

static void settle(pass *p, uint32_t part, const pdb_fit *fit) {
    settled_of(p, part)[fit->growth ? 0 : fit->split] = true;
}

/* Moved cost stays in the counts, where its later changes can be seen. The parts that it moved with step over it. */
static void step_over(pass *p, const pdb_blame *blame) {
    const double *within = pdb_region_overlaps(blame->pool, p->candidates, &blame->region, blame->shifts);
    for (uint32_t part = 0; part < pdb_judge_count(p->judge); part++) {
        const pdb_fit *fit = &p->fits[part];
        double carried = within[part] * pdb_fit_sign(&blame->fit) / (fit->after - fit->before);
        bool same = fit->p_value < PROMISING && pdb_fits_coincide(fit, &blame->fit) && carried > 0.4 && carried < 2;
        if (same || part == blame->region.part) {
            settle(p, part, fit);
            p->retired[part] |= fit->growth;
        }
    }
}

/* Scales the costlier side down to the other. A step that ended an excursion is undone only as far as its start.
 * Scaling would erase new code altogether, so beyond its next step only its first cost is taken away. */
static void take_out(pass *p, const pdb_region *region, const pdb_fit *fit, bool excursion) {
    const pdb_judge *judge = p->judge;
    pdb_track track;
    pdb_judge_track(judge, region->part, &track);
    double low = cost_at(judge, fmin(fit->before, fit->after));
    double high = cost_at(judge, fmax(fit->before, fit->after));
    double factors[PDB_MAX_BINS];
    for (size_t bin = 0; bin < p->candidates->bin_count; bin++) {
        double seen = cost_at(judge, pdb_track_level(&track, bin, bin + 1));
        double fitted = cost_at(judge, pdb_fit_level(fit, p->candidates->history, bin));
        bool within = bin >= fit->first && bin < fit->end;
        bool straddles = !fit->growth && !p->candidates->history->fixed_split && bin <= fit->split + fit->blur &&
                         bin + 1 + fit->blur >= fit->split;
        if (straddles && seen > low && seen < high)
            factors[bin] = low / seen;
        else if (fitted <= low || (excursion && !within))
            factors[bin] = 1;
        else
            factors[bin] = within || !pdb_fit_is_fresh(fit) ? low / fitted
                           : seen > high - low              ? 1 - (high - low) / seen
                                                            : 0;
    }
    pdb_region_scale(p->candidates, region, factors);
    settle(p, region->part, fit);
}

/* The change less what moved: the cheaper side is credited with that. */
static pdb_fit net_of(pdb_fit fit, double moved) {
    *(fit.before < fit.after ? &fit.before : &fit.after) += moved * fabs(fit.after - fit.before);
    return fit;
}

/* Whether it is what was left of an earlier change, which was not spread evenly over that one's stacks. */
static bool is_remainder(const pass *p, const pdb_blame *blame) {
    const pdb_candidate *list = p->candidates->list.items;
    PDB_EACH (earlier, p->history) {
        bool whole = list[earlier->part].mass > 0.9 * list[PDB_WHOLE].mass && earlier->part != blame->region.part &&
                     pdb_fit_sign(&earlier->fit) == pdb_fit_sign(&blame->fit);
        bool same_time = pdb_fits_coincide(&earlier->fit, &blame->fit) &&
                         (earlier->fit.growth == blame->fit.growth || earlier->part == blame->region.part);
        if (!whole && same_time && blame->shared[earlier->part] > 0.5 * list[blame->region.part].mass)
            return true;
    }
    return false;
}

/* Taking out one change can seem to make another, so each must also show in the counts as recorded. */
static bool is_recorded(const pdb_blame *blame, const pdb_track *recorded) {
    const pdb_fit *fit = &blame->fit;
    pdb_track calm = *recorded;
    pdb_track_drop_spikes(&calm);
    pdb_fit seen = pdb_fit_step(&calm, fit->first, blame->middle, fit->end);
    if (!((seen.after - seen.before) / (fit->after - fit->before) > (fit->growth ? 0.2 : 0.5)))
        return false;
    seen.dispersion = fit->dispersion;
    return fit->growth || pdb_fit_lasts(&seen, recorded);
}

/* Where the work done is known, a share that grew while its cost for each unit of work did not is no regression. */
static bool holds_per_work(const pdb_blame *blame) {
    const pdb_candidates *candidates = blame->judge->candidates;
    if (blame->judge->measure != PDB_BY_SHARE || !candidates->history->has_work)
        return true;
    pdb_track track;
    pdb_judge_recorded(blame->judge, blame->region.part, &track);
    memcpy(track.exposures, blame->judge->exposures, sizeof track.exposures);
    double before = pdb_track_level(&track, blame->fit.first, blame->middle);
    double after = pdb_track_level(&track, blame->middle, blame->fit.end);
    return pdb_fit_sign(&blame->fit) * (after - before) > PDB_DEFAULT_MIN_CHANGE * before;
}

static bool is_worth_reporting(const pass *p, const pdb_change *change) {
    double least = p->judge->measure == PDB_BY_RATE ? PDB_DEFAULT_MIN_RATE_CHANGE : PDB_DEFAULT_MIN_CHANGE;
    return fabs(change->ratio - 1) >= (p->search->min_change ? p->search->min_change : least) &&
           fabs(change->fit.after - change->fit.before) >= p->search->min_share * whole_level(p, &change->fit);
}

/* The leader may have seen other steps that the blamed part's own fit ran across. */
static pdb_fit narrow(const pdb_judge *judge, uint32_t part, pdb_fit fit, const pdb_fit *leader) {
    if (fit.growth || fit.blur || leader->growth || fit.split <= leader->first || fit.split >= leader->end)
        return fit;
    pdb_track track;
    pdb_judge_track(judge, part, &track);
    pdb_track_drop_spikes(&track);
    size_t first = leader->first > fit.first ? leader->first : fit.first;
    pdb_fit narrowed = pdb_fit_step(&track, first, fit.split, leader->end < fit.end ? leader->end : fit.end);
    bool narrower = narrowed.first > fit.first || narrowed.end < fit.end;
    if (narrowed.end && narrower && pdb_fit_sign(&narrowed) == pdb_fit_sign(&fit)) {
        fit.first = narrowed.first;
        fit.end = narrowed.end;
        fit.before = narrowed.before;
        fit.after = narrowed.after;
    }
    return fit;
}

double pdb_change_size(const pdb_change *change) {
    return change->judge->candidates->list.items[change->part].mass * (1 - fmin(change->ratio, 1 / change->ratio));
}

/* Some of an inlined function's instructions are charged to its caller, which so gets a little of its change. */
static bool is_spill(const pass *p, const pdb_change *change, const pdb_change *source) {
    const pdb_candidate *part = &p->candidates->list.items[change->part];
    return part->kind == PDB_SELF_OF && source->cause == change->cause && source->path.count >= 2 &&
           pdb_same(source->path.items[source->path.count - 2], pdb_symbol_name(p->candidates, part->symbol)) &&
           source->fit.growth == change->fit.growth && pdb_fits_coincide(&source->fit, &change->fit) &&
           pdb_change_size(change) < pdb_change_size(source) / 4;
}

/* A change may turn out to be a piece of a wider one at the same time. That replaces it, unless it adds little. */
static void report(pass *p, const pdb_blame *blame, pdb_change change, const pdb_track *recorded) {
    const pdb_candidate *list = p->candidates->list.items;
    pdb_search *search = p->search;
    change.path = pdb_blame_path(search->pool, blame);
    change.alike = pdb_blame_alike(search->pool, blame);
    PDB_EACH (earlier, search->changes) {
        if (is_spill(p, &change, earlier))
            return;
        bool piece = earlier->cause == change.cause && change.cause != PDB_MOVED && !earlier->fit.growth &&
                     !change.fit.growth && pdb_fits_coincide(&earlier->fit, &change.fit) &&
                     list[change.part].mass < 0.9 * list[PDB_WHOLE].mass &&
                     blame->shared[earlier->part] > 0.8 * list[earlier->part].mass &&
                     list[earlier->part].mass > 0.2 * list[change.part].mass;
        if (!piece)
            continue;
        if (pdb_change_size(&change) > pdb_change_size(earlier) / 2) {
            change.ratio = cost_at(p->judge, pdb_track_level(recorded, change.fit.split, change.fit.end)) /
                           cost_at(p->judge, pdb_track_level(recorded, change.fit.first, change.fit.split));
            *earlier = change;
        }
        return;
    }
    PDB_PUSH(search->pool, search->changes, change);
}

static void explain(pass *p, uint32_t leader) {
    const pdb_judge *judge = p->judge;
    pdb_pool *scratch = pdb_pool_new(p->pool);
    uint32_t part = pdb_blame_part(scratch, judge, p->fits, leader);
    pdb_fit narrowed = narrow(judge, part, p->fits[part], &p->fits[leader]);
    pdb_blame blame = pdb_blame_new(scratch, judge, part, &narrowed);
    const pdb_fit *fit = &blame.fit;
    pdb_change change = {judge, part, pdb_fit_sign(fit) > 0 ? PDB_REGRESSION : PDB_IMPROVEMENT, *fit};
    change.ratio = cost_at(judge, fit->after) / cost_at(judge, fit->before);
    change.p_value = pdb_judge_chance(judge, part, fit);
    change.p_value =
        change.p_value <= PDB_FALSE_ALARMS ? change.p_value : pdb_judge_chance(judge, leader, &p->fits[leader]);

    pdb_track recorded;
    pdb_judge_recorded(judge, part, &recorded);
    /* Load comes back after a holiday; but code that was faster for a while and is slow again has regressed. */
    bool excursion =
        (change.cause == PDB_IMPROVEMENT || judge->measure == PDB_BY_RATE) && pdb_fit_undoes(fit, &recorded);
    excursion |= fit->fleeting;
    bool real = !excursion && is_recorded(&blame, &recorded) && !is_remainder(p, &blame) && holds_per_work(&blame);
    double moved = pdb_blame_moved(&blame);
    if (moved > 0)
        step_over(p, &blame);
    if (moved >= PDB_MADE_UP) {
        change.cause = PDB_MOVED;
    } else {
        pdb_fit net = net_of(*fit, moved);
        take_out(p, &blame.region, &net, excursion);
        PDB_PUSH(p->pool, p->history, (explained){part, *fit});
        /* Code that took another's place is measured against that. */
        if (pdb_fit_is_fresh(fit))
            change.ratio = cost_at(judge, net.after) / cost_at(judge, net.before);
    }
    if (real && is_worth_reporting(p, &change))
        report(p, &blame, change, &recorded);
    pdb_pool_free(scratch);
}

void pdb_search_with(pdb_search *search, const pdb_judge *judge) {
    pass p = {search, judge, judge->candidates, pdb_pool_new(search->pool)};
    size_t count = pdb_judge_count(judge);
    p.fits = PDB_NEW(p.pool, pdb_fit, count);
    p.settled = PDB_NEW(p.pool, bool, count *p.candidates->bin_count);
    p.retired = PDB_NEW(p.pool, bool, count);
    PDB_EACH (change, search->changes)
        if (change->cause != PDB_MOVED && judge->measure != PDB_BY_RATE)
            PDB_PUSH(p.pool, p.history, (explained){change->part, change->fit});
    size_t rounds = 0;
    for (bool all = true; rounds < MAX_ROUNDS;) {
        refit(&p, all);
        uint32_t leader = find_leader(&p);
        if (leader == PDB_NONE && all)
            break;
        all = leader == PDB_NONE;
        if (leader != PDB_NONE) {
            explain(&p, leader);
            rounds++;
        }
    }
    search->cut_short |= rounds == MAX_ROUNDS;
    pdb_pool_free(p.pool);
}
