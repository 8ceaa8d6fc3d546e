#include "regress/candidates.h"
#include "model/category_rules.h"
#include <math.h>

/* The table's cells, at most: the smallest candidates are dropped to fit. */
#define MAX_CELLS (8 << 20)

/* Callers that are looked through for a context. */
#define MAX_CONTEXT_DEPTH 32

typedef struct bin_reader {
    pdb_candidates *all;
    size_t bin;
    double *sums;
    pdb_indexes touched;
} bin_reader;

static void close_bin(bin_reader *reader) {
    pdb_candidates *all = reader->all;
    pdb_node_counts *entries = &all->entries[reader->bin];
    entries->items = PDB_NEW(all->pool, pdb_node_count, reader->touched.count);
    PDB_EACH (node, reader->touched) {
        double count = reader->sums[*node] / all->sample_weight.size;
        reader->sums[*node] = 0;
        all->had_negatives |= count < 0;
        if (count > 0) {
            entries->items[entries->count++] = (pdb_node_count){*node, (float)count};
            all->node_samples[*node] += count;
        }
    }
    reader->touched.count = 0;
}

static void add_samples(void *context, size_t bin, const pdb_resolved_samples *samples, double unit) {
    bin_reader *reader = context;
    if (bin != reader->bin)
        close_bin(reader);
    reader->bin = bin;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        if (reader->sums[sample->node] == 0)
            PDB_PUSH(reader->all->pool, reader->touched, sample->node);
        reader->sums[sample->node] +=
            (pdb_fits_int64(sample->value) ? (double)(int64_t)sample->value : (double)sample->value) * unit;
    }
}

static uint32_t add_to_candidate(pdb_candidates *all, uint32_t *number, pdb_candidate candidate) {
    if (*number == PDB_NONE) {
        *number = (uint32_t)all->list.count;
        PDB_PUSH(all->pool, all->list, (pdb_candidate){candidate.kind, candidate.symbol, candidate.callee});
    }
    all->list.items[*number].samples += candidate.samples;
    all->list.items[*number].depth += candidate.samples * candidate.depth;
    return *number;
}

static uint32_t *none_for_each(pdb_pool *pool, size_t count) {
    return memset(PDB_NEW(pool, uint32_t, count), 0xFF, count * sizeof(uint32_t));
}

static void list_candidates(pdb_candidates *all, pdb_pool *scratch) {
    const pdb_node *nodes = all->tree->nodes.items;
    size_t count = all->tree->nodes.count;
    double *below = memcpy(PDB_NEW(scratch, double, count), all->node_samples, count * sizeof(double));
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node];
    const bool *outermost = pdb_tree_outermost(scratch, all->tree);
    uint32_t *depth = PDB_NEW(scratch, uint32_t, count);
    pdb_map calls = {.pool = scratch};
    all->of_node[PDB_TOTAL_OF][0] =
        add_to_candidate(all, all->of_symbol[PDB_TOTAL_OF], (pdb_candidate){.samples = below[0]});
    for (size_t node = 1; node < count; node++) {
        uint32_t symbol = nodes[node].symbol;
        uint32_t caller = nodes[nodes[node].parent].symbol;
        depth[node] = depth[nodes[node].parent] + 1;
        if (all->node_samples[node] > 0)
            all->of_node[PDB_SELF_OF][node] =
                add_to_candidate(all, &all->of_symbol[PDB_SELF_OF][symbol],
                                 (pdb_candidate){PDB_SELF_OF, symbol, .samples = all->node_samples[node], depth[node]});
        if (!outermost[node] || !(below[node] > 0))
            continue;
        all->of_node[PDB_TOTAL_OF][node] =
            add_to_candidate(all, &all->of_symbol[PDB_TOTAL_OF][symbol],
                             (pdb_candidate){PDB_TOTAL_OF, symbol, .samples = below[node], depth[node]});
        uint32_t call = pdb_map_add(&calls, pdb_pair(caller, symbol), (uint32_t)all->list.count);
        call = call == all->list.count ? PDB_NONE : call;
        all->of_node[PDB_CALL_OF][node] = add_to_candidate(
            all, &call, (pdb_candidate){PDB_CALL_OF, caller, symbol, .samples = below[node], depth[node]});
    }
}

static double min_samples(const pdb_candidates *all) {
    for (int doublings = 0;; doublings++) {
        double minimum = ldexp(PDB_MIN_FUNCTION_SAMPLES, doublings);
        size_t kept = 0;
        PDB_EACH (candidate, all->list)
            kept += candidate->samples >= minimum;
        if (kept * all->bin_count <= MAX_CELLS)
            return minimum;
    }
}

static void renumber(uint32_t *numbers, size_t count, const uint32_t *renumbered) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = numbers[i] == PDB_NONE ? PDB_NONE : renumbered[numbers[i]];
}

static void drop_rare_candidates(pdb_candidates *all, pdb_pool *scratch, bool every_function) {
    double minimum = min_samples(all);
    uint32_t *renumbered = none_for_each(scratch, all->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < all->list.count; i++) {
        pdb_candidate candidate = all->list.items[i];
        candidate.testable = candidate.samples >= minimum;
        candidate.depth = candidate.samples > 0 ? candidate.depth / candidate.samples : 0;

        if (i == PDB_WHOLE || candidate.testable || (every_function && candidate.kind != PDB_CALL_OF)) {
            renumbered[i] = (uint32_t)kept;
            all->list.items[kept++] = candidate;
        }
    }
    all->list.count = kept;
    for (size_t kind = 0; kind < PDB_CANDIDATE_KINDS; kind++)
        renumber(all->of_node[kind], all->tree->nodes.count, renumbered);
    for (size_t kind = 0; kind < PDB_COUNT(all->of_symbol); kind++)
        renumber(all->of_symbol[kind], all->tree->symbols->count, renumbered);
}

/* A self or a call with nearly the samples of a total says nothing new. A call from the root has only its callee to
 * blame. */
static void skip_copies(pdb_candidates *all) {
    PDB_EACH (one, all->list) {
        uint32_t total = all->of_symbol[PDB_TOTAL_OF][one->kind == PDB_CALL_OF ? one->callee : one->symbol];
        if (one->kind != PDB_TOTAL_OF &&
            (!one->symbol || (total != PDB_NONE && one->samples >= PDB_ALIKE * all->list.items[total].samples)))
            one->testable = false;
    }
}

/* The categories know the collectors and the waits. The prefixes are Linux's entries and Go's write barrier. */
static pdb_owner owner_of(const pdb_rules *rules, const char *name) {
    static const char *const prefixes[] = {"entry_SYSCALL",          "asm_exc_", "asm_sysvec_",
                                           "asm_common_interrupt",   "el0t_64_", "gcWriteBarrier",
                                           "runtime.gcWriteBarrier", "[kernel]"};
    uint32_t category = pdb_category_below(pdb_rules_match(rules, name), PDB_NONE);
    bool system = category != PDB_NONE && category != PDB_CPU;
    for (size_t i = 0; i < PDB_COUNT(prefixes); i++)
        system |= pdb_starts(name, prefixes[i]);
    return system ? PDB_SYSTEM : pdb_starts(name, "runtime.") ? PDB_RUNTIME : PDB_PROGRAM;
}

static void find_owners(pdb_candidates *all, pdb_pool *scratch) {
    const pdb_rules *rules = pdb_rules_new(scratch, (pdb_stored_rules){0});
    const pdb_node *nodes = all->tree->nodes.items;
    pdb_owner *of_symbol = PDB_NEW(scratch, pdb_owner, all->tree->symbols->count);
    for (uint32_t symbol = 1; symbol < all->tree->symbols->count; symbol++)
        of_symbol[symbol] = owner_of(rules, pdb_symbol_name(all, symbol));
    bool *in_system = PDB_NEW(scratch, bool, all->tree->nodes.count);
    double *votes = PDB_NEW(scratch, double, all->tree->symbols->count);
    for (size_t node = 1; node < all->tree->nodes.count; node++) {
        in_system[node] = in_system[nodes[node].parent] || of_symbol[nodes[node].symbol] == PDB_SYSTEM;
        votes[nodes[node].symbol] += (in_system[node] ? 1 : -1) * (1 + all->node_samples[node]);
    }
    PDB_EACH (one, all->list)
        one->owner = votes[one->symbol] > 0 ? PDB_SYSTEM : of_symbol[one->symbol];
}

static void join_renamed(pdb_candidates *all) {
    all->renames = pdb_find_renames(all);
    bool any = false;
    for (uint32_t symbol = 0; symbol < all->tree->symbols->count; symbol++)
        any |= all->renames.latest[symbol] != symbol;
    if (!any)
        return;
    pdb_tree *joined = PDB_NEW(all->pool, pdb_tree, 1);
    *joined = *all->tree;
    joined->nodes.items = PDB_NEW(all->pool, pdb_node, joined->nodes.count);
    for (size_t node = 0; node < joined->nodes.count; node++) {
        pdb_node old = all->tree->nodes.items[node];
        joined->nodes.items[node] = (pdb_node){.parent = old.parent, .symbol = all->renames.latest[old.symbol]};
    }
    all->tree = joined;
}

static void find_contexts(pdb_candidates *all, pdb_pool *scratch) {
    pdb_candidate *list = all->list.items;
    const uint32_t *totals = all->of_symbol[PDB_TOTAL_OF];
    uint32_t *holders = PDB_NEW(scratch, uint32_t, all->list.count);
    for (size_t i = 1; i < all->list.count; i++) {
        uint32_t own = totals[list[i].symbol];
        if (list[i].kind == PDB_TOTAL_OF || own == PDB_NONE)
            continue;
        holders[i] = own;
        uint32_t callee = list[i].kind == PDB_CALL_OF ? totals[list[i].callee] : PDB_NONE;
        if (callee != PDB_NONE && list[i].samples > PDB_ALIKE * list[callee].samples)
            holders[callee] = own;
    }
    for (size_t i = 1; i < all->list.count; i++) {
        uint32_t context = holders[i];
        for (int climbed = 0; context && list[context].samples < 2 * list[i].samples; climbed++)
            context = climbed < MAX_CONTEXT_DEPTH ? holders[context] : 0;
        list[i].context = list[context].samples < PDB_ALIKE * list[PDB_WHOLE].samples ? context : 0;
    }
}

/* Space for adding nodes' values up into candidates. Both arrays are zero between uses. */
typedef struct accumulator {
    double *own, *below;
    double *sums; /* of each candidate */
} accumulator;

static accumulator accumulator_new(pdb_pool *pool, const pdb_candidates *all) {
    size_t count = all->tree->nodes.count;
    return (accumulator){PDB_NEW(pool, double, count), PDB_NEW(pool, double, count),
                         PDB_NEW(pool, double, all->list.count)};
}

static inline void credit(const pdb_candidates *all, accumulator work, pdb_candidate_kind kind, uint32_t node,
                          double value) {
    if (all->of_node[kind][node] != PDB_NONE)
        work.sums[all->of_node[kind][node]] += value;
}

static inline void accumulate_node(const pdb_candidates *all, accumulator work, uint32_t node) {
    double own = work.own[node];
    double total = own + work.below[node];
    if (own == 0 && total == 0)
        return;
    credit(all, work, PDB_SELF_OF, node, own);
    credit(all, work, PDB_TOTAL_OF, node, total);
    credit(all, work, PDB_CALL_OF, node, total);
    work.below[all->tree->nodes.items[node].parent] += total;
    work.own[node] = work.below[node] = 0;
}

/* Folds the nodes whose bits are set, and their ancestors, children first. A bin reaches few of the tree's nodes. */
static void accumulate_waiting(const pdb_candidates *all, accumulator work, uint64_t *waiting) {
    for (size_t word = all->tree->nodes.count / 64 + 1; word-- > 0;)
        while (waiting[word]) {
            uint32_t node = (uint32_t)word * 64 + 63 - (uint32_t)__builtin_clzll(waiting[word]);
            uint32_t parent = all->tree->nodes.items[node].parent;
            waiting[parent / 64] |= UINT64_C(1) << parent % 64;
            waiting[word] &= ~(UINT64_C(1) << node % 64);
            accumulate_node(all, work, node);
        }
}

static void fill_table(pdb_candidates *all, pdb_pool *scratch) {
    size_t cells = all->list.count * all->bin_count;
    all->recorded = PDB_NEW(all->pool, float, cells);
    accumulator work = accumulator_new(scratch, all);
    uint64_t *waiting = PDB_NEW(scratch, uint64_t, all->tree->nodes.count / 64 + 1);
    for (size_t bin = 0; bin < all->bin_count; bin++) {
        pdb_poll();
        PDB_EACH (entry, all->entries[bin]) {
            work.own[entry->node] += entry->count;
            waiting[entry->node / 64] |= UINT64_C(1) << entry->node % 64;
        }
        accumulate_waiting(all, work, waiting);
        for (uint32_t candidate = 0; candidate < all->list.count; candidate++) {
            all->recorded[candidate * all->bin_count + bin] = (float)work.sums[candidate];
            work.sums[candidate] = 0;
        }
    }
    all->remaining = memcpy(PDB_NEW(all->pool, float, cells), all->recorded, cells * sizeof(float));
}

pdb_candidates *pdb_candidates_new(pdb_pool *pool, const pdb_sequence *history, bool every_function) {
    const pdb_tree *tree = history->merge->tree;
    pdb_candidates *all = PDB_NEW(pool, pdb_candidates, 1);
    *all = (pdb_candidates){.pool = pool, .history = history, .tree = tree, .bin_count = history->bins.count};
    all->sample_weight = pdb_sample_weight_of(history);
    all->node_samples = PDB_NEW(pool, double, tree->nodes.count);
    all->entries = PDB_NEW(pool, pdb_node_counts, all->bin_count);
    for (size_t kind = 0; kind < PDB_CANDIDATE_KINDS; kind++)
        all->of_node[kind] = none_for_each(pool, tree->nodes.count);
    for (size_t kind = 0; kind < PDB_COUNT(all->of_symbol); kind++)
        all->of_symbol[kind] = none_for_each(pool, tree->symbols->count);

    pdb_pool *scratch = pdb_pool_new(pool);
    bin_reader reader = {.all = all, .sums = PDB_NEW(scratch, double, tree->nodes.count)};
    pdb_sequence_scan_bins(history, add_samples, &reader);
    close_bin(&reader);
    join_renamed(all);
    list_candidates(all, scratch);
    drop_rare_candidates(all, scratch, every_function);
    skip_copies(all);
    find_owners(all, scratch);
    find_contexts(all, scratch);
    fill_table(all, scratch);
    pdb_pool_free(scratch);
    return all;
}

double pdb_candidate_sum(const pdb_candidates *all, const float *table, uint32_t candidate, size_t first, size_t end) {
    double sum = 0;
    for (size_t bin = first; bin < end; bin++)
        sum += pdb_candidate_row(all, table, candidate)[bin];
    return sum;
}

bool pdb_gauge_really_differs(const pdb_candidates *all, double before, double after) {
    double change = fabs(after - before);
    bool bytes = pdb_same(all->history->resolved->metric->unit, "bytes");
    return change * all->sample_weight.size >= (bytes ? PDB_MIN_LEAK_BYTES : PDB_MIN_LEAK_COUNT) &&
           (!all->sample_weight.varies || change >= PDB_LEAK_SIGMAS * sqrt(fmax(before, after)));
}

pdb_region pdb_region_of(pdb_pool *pool, const pdb_candidates *all, uint32_t candidate) {
    const pdb_node *nodes = all->tree->nodes.items;
    size_t count = all->tree->nodes.count;
    pdb_candidate_kind kind = all->list.items[candidate].kind;
    pdb_region region = {candidate, PDB_NEW(pool, bool, count)};
    for (size_t node = 0; node < count; node++)
        region.inside[node] =
            all->of_node[kind][node] == candidate || (kind != PDB_SELF_OF && region.inside[nodes[node].parent]);
    bool *above = PDB_NEW(pool, bool, count);
    for (size_t node = count; node-- > 0;) {
        if (region.inside[node] || above[node]) {
            PDB_PUSH(pool, region.nodes, (uint32_t)node);
            above[nodes[node].parent] = true;
        }
    }
    return region;
}

double *pdb_region_overlaps(pdb_pool *pool, const pdb_candidates *all, const pdb_region *region,
                            const double *node_values) {
    accumulator work = accumulator_new(pool, all);
    PDB_EACH (node, region->nodes) {
        work.own[*node] = region->inside[*node] ? node_values[*node] : 0;
        accumulate_node(all, work, *node);
    }
    return work.sums;
}

void pdb_region_scale(pdb_candidates *all, const pdb_region *region, const double *factors) {
    pdb_pool *scratch = pdb_pool_new(all->pool);
    accumulator work = accumulator_new(scratch, all);
    for (size_t bin = 0; bin < all->bin_count; bin++) {
        if (factors[bin] == 1)
            continue;
        PDB_EACH (entry, all->entries[bin]) {
            if (region->inside[entry->node]) {
                work.own[entry->node] += entry->count * (1 - factors[bin]);
                entry->count = (float)(entry->count * factors[bin]);
            }
        }
        PDB_EACH (node, region->nodes)
            accumulate_node(all, work, *node);
        for (uint32_t candidate = 0; candidate < all->list.count; candidate++) {
            if (work.sums[candidate] == 0)
                continue;
            float *cell = &all->remaining[candidate * all->bin_count + bin];
            double left = *cell - work.sums[candidate];
            *cell = left > *cell * 1e-5 ? (float)left : 0; /* anything less is rounding */
            work.sums[candidate] = 0;
        }
    }
    pdb_pool_free(scratch);
}
