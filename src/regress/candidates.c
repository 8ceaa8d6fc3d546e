#include "regress/candidates.h"
#include <math.h>

/* Fewer samples cannot be significant however they fall. */
#define MIN_SAMPLES 12
/* The table's cells, at most: the lightest parts give way. */
#define MAX_CELLS (8 << 20)

/* Callers that are looked through for a context. */
#define MAX_CLIMBED 32

typedef struct gathering {
    pdb_candidates *candidates;
    size_t bin;
    double *sums;
    pdb_indexes touched;
} gathering;

static void close_bin(gathering *gathered) {
    pdb_candidates *candidates = gathered->candidates;
    pdb_node_counts *entries = &candidates->entries[gathered->bin];
    entries->items = PDB_NEW(candidates->pool, pdb_node_count, gathered->touched.count);
    PDB_EACH (node, gathered->touched) {
        double count = gathered->sums[*node] / candidates->sample_weight.size;
        gathered->sums[*node] = 0;
        candidates->had_negatives |= count < 0;
        if (count > 0) {
            entries->items[entries->count++] = (pdb_node_count){*node, (float)count};
            candidates->node_mass[*node] += count;
        }
    }
    gathered->touched.count = 0;
}

static void gather(void *context, size_t bin, const pdb_resolved_samples *samples, double unit) {
    gathering *gathered = context;
    if (bin != gathered->bin)
        close_bin(gathered);
    gathered->bin = bin;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        if (gathered->sums[sample->node] == 0)
            PDB_PUSH(gathered->candidates->pool, gathered->touched, sample->node);
        gathered->sums[sample->node] +=
            (pdb_fits_int64(sample->value) ? (double)(int64_t)sample->value : (double)sample->value) * unit;
    }
}

static uint32_t enrol(pdb_candidates *candidates, uint32_t *number, pdb_candidate part) {
    if (*number == PDB_NONE) {
        *number = (uint32_t)candidates->list.count;
        PDB_PUSH(candidates->pool, candidates->list, (pdb_candidate){part.kind, part.symbol, part.callee});
    }
    candidates->list.items[*number].mass += part.mass;
    candidates->list.items[*number].depth += part.mass * part.depth;
    return *number;
}

static uint32_t *none_for_each(pdb_pool *pool, size_t count) {
    return memset(PDB_NEW(pool, uint32_t, count), 0xFF, count * sizeof(uint32_t));
}

static void list_parts(pdb_candidates *candidates, pdb_pool *scratch) {
    const pdb_node *nodes = candidates->tree->nodes.items;
    size_t count = candidates->tree->nodes.count;
    double *below = memcpy(PDB_NEW(scratch, double, count), candidates->node_mass, count * sizeof(double));
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node];
    const bool *outermost = pdb_tree_outermost(scratch, candidates->tree);
    uint32_t *depth = PDB_NEW(scratch, uint32_t, count);
    pdb_map calls = {.pool = scratch};
    candidates->of_node[PDB_TOTAL_OF][0] =
        enrol(candidates, candidates->of_symbol[PDB_TOTAL_OF], (pdb_candidate){.mass = below[0]});
    for (size_t node = 1; node < count; node++) {
        uint32_t symbol = nodes[node].symbol;
        uint32_t caller = nodes[nodes[node].parent].symbol;
        depth[node] = depth[nodes[node].parent] + 1;
        if (candidates->node_mass[node] > 0)
            candidates->of_node[PDB_SELF_OF][node] =
                enrol(candidates, &candidates->of_symbol[PDB_SELF_OF][symbol],
                      (pdb_candidate){PDB_SELF_OF, symbol, .mass = candidates->node_mass[node], depth[node]});
        if (!outermost[node] || !(below[node] > 0))
            continue;
        candidates->of_node[PDB_TOTAL_OF][node] =
            enrol(candidates, &candidates->of_symbol[PDB_TOTAL_OF][symbol],
                  (pdb_candidate){PDB_TOTAL_OF, symbol, .mass = below[node], depth[node]});
        uint32_t call = pdb_map_add(&calls, pdb_pair(caller, symbol), (uint32_t)candidates->list.count);
        call = call == candidates->list.count ? PDB_NONE : call;
        candidates->of_node[PDB_CALL_OF][node] =
            enrol(candidates, &call, (pdb_candidate){PDB_CALL_OF, caller, symbol, .mass = below[node], depth[node]});
    }
}

static double least_mass(const pdb_candidates *candidates) {
    for (int doublings = 0;; doublings++) {
        double least = ldexp(MIN_SAMPLES, doublings);
        size_t kept = 0;
        PDB_EACH (part, candidates->list)
            kept += part->mass >= least;
        if (kept * candidates->bin_count <= MAX_CELLS)
            return least;
    }
}

static void renumber(uint32_t *numbers, size_t count, const uint32_t *renumbered) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = numbers[i] == PDB_NONE ? PDB_NONE : renumbered[numbers[i]];
}

static void drop_rare_parts(pdb_candidates *candidates, pdb_pool *scratch, bool every_function) {
    double least = least_mass(candidates);
    uint32_t *renumbered = none_for_each(scratch, candidates->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < candidates->list.count; i++) {
        pdb_candidate part = candidates->list.items[i];
        part.testable = part.mass >= least;
        part.depth = part.mass > 0 ? part.depth / part.mass : 0;
        candidates->testable[part.kind] += part.testable;
        if (i == PDB_WHOLE || part.testable || (every_function && part.kind != PDB_CALL_OF)) {
            renumbered[i] = (uint32_t)kept;
            candidates->list.items[kept++] = part;
        }
    }
    candidates->list.count = kept;
    for (size_t kind = 0; kind < PDB_CANDIDATE_KINDS; kind++)
        renumber(candidates->of_node[kind], candidates->tree->nodes.count, renumbered);
    for (size_t kind = 0; kind < PDB_COUNT(candidates->of_symbol); kind++)
        renumber(candidates->of_symbol[kind], candidates->tree->symbols->count, renumbered);
}

static void find_contexts(pdb_candidates *candidates, pdb_pool *scratch) {
    pdb_candidate *list = candidates->list.items;
    const uint32_t *totals = candidates->of_symbol[PDB_TOTAL_OF];
    uint32_t *holders = PDB_NEW(scratch, uint32_t, candidates->list.count);
    for (size_t i = 1; i < candidates->list.count; i++) {
        uint32_t own = totals[list[i].symbol];
        if (list[i].kind == PDB_TOTAL_OF || own == PDB_NONE)
            continue;
        holders[i] = own;
        uint32_t callee = list[i].kind == PDB_CALL_OF ? totals[list[i].callee] : PDB_NONE;
        if (callee != PDB_NONE && list[i].mass > 0.95 * list[callee].mass)
            holders[callee] = own;
    }
    for (size_t i = 1; i < candidates->list.count; i++) {
        uint32_t context = holders[i];
        for (int climbed = 0; context && list[context].mass < 2 * list[i].mass; climbed++)
            context = climbed < MAX_CLIMBED ? holders[context] : 0;
        list[i].context = list[context].mass < 0.9 * list[PDB_WHOLE].mass ? context : 0;
    }
}

/* Space for adding nodes' values up into parts. Both arrays are zero between uses. */
typedef struct folding {
    double *own, *below;
    double *sums; /* of each part */
} folding;

static folding folding_new(pdb_pool *pool, const pdb_candidates *candidates) {
    size_t count = candidates->tree->nodes.count;
    return (folding){PDB_NEW(pool, double, count), PDB_NEW(pool, double, count),
                     PDB_NEW(pool, double, candidates->list.count)};
}

static inline void credit(const pdb_candidates *candidates, folding fold, pdb_candidate_kind kind, uint32_t node,
                          double value) {
    if (candidates->of_node[kind][node] != PDB_NONE)
        fold.sums[candidates->of_node[kind][node]] += value;
}

static inline void fold_node(const pdb_candidates *candidates, folding fold, uint32_t node) {
    double own = fold.own[node];
    double total = own + fold.below[node];
    if (own == 0 && total == 0)
        return;
    credit(candidates, fold, PDB_SELF_OF, node, own);
    credit(candidates, fold, PDB_TOTAL_OF, node, total);
    credit(candidates, fold, PDB_CALL_OF, node, total);
    fold.below[candidates->tree->nodes.items[node].parent] += total;
    fold.own[node] = fold.below[node] = 0;
}

static void fill_table(pdb_candidates *candidates, pdb_pool *scratch) {
    size_t cells = candidates->list.count * candidates->bin_count;
    candidates->recorded = PDB_NEW(candidates->pool, float, cells);
    folding fold = folding_new(scratch, candidates);
    for (size_t bin = 0; bin < candidates->bin_count; bin++) {
        pdb_poll();
        PDB_EACH (entry, candidates->entries[bin])
            fold.own[entry->node] += entry->count;
        for (size_t node = candidates->tree->nodes.count; node-- > 0;)
            fold_node(candidates, fold, (uint32_t)node);
        for (uint32_t part = 0; part < candidates->list.count; part++) {
            pdb_candidate_row(candidates, candidates->recorded, part)[bin] = (float)fold.sums[part];
            fold.sums[part] = 0;
        }
    }
    candidates->remaining =
        memcpy(PDB_NEW(candidates->pool, float, cells), candidates->recorded, cells * sizeof(float));
}

pdb_candidates *pdb_candidates_new(pdb_pool *pool, const pdb_sequence *history, bool every_function) {
    const pdb_tree *tree = history->merge->tree;
    pdb_candidates *candidates = PDB_NEW(pool, pdb_candidates, 1);
    *candidates =
        (pdb_candidates){pool, history, tree, pdb_sample_weight_of(history), .bin_count = history->bins.count};
    candidates->node_mass = PDB_NEW(pool, double, tree->nodes.count);
    candidates->entries = PDB_NEW(pool, pdb_node_counts, candidates->bin_count);
    for (size_t kind = 0; kind < PDB_CANDIDATE_KINDS; kind++)
        candidates->of_node[kind] = none_for_each(pool, tree->nodes.count);
    for (size_t kind = 0; kind < PDB_COUNT(candidates->of_symbol); kind++)
        candidates->of_symbol[kind] = none_for_each(pool, tree->symbols->count);

    pdb_pool *scratch = pdb_pool_new(pool);
    gathering gathered = {.candidates = candidates, .sums = PDB_NEW(scratch, double, tree->nodes.count)};
    pdb_sequence_scan_bins(history, gather, &gathered);
    close_bin(&gathered);
    list_parts(candidates, scratch);
    drop_rare_parts(candidates, scratch, every_function);
    find_contexts(candidates, scratch);
    fill_table(candidates, scratch);
    pdb_pool_free(scratch);
    return candidates;
}

pdb_region pdb_region_of(pdb_pool *pool, const pdb_candidates *candidates, uint32_t part) {
    const pdb_node *nodes = candidates->tree->nodes.items;
    size_t count = candidates->tree->nodes.count;
    pdb_candidate_kind kind = candidates->list.items[part].kind;
    pdb_region region = {part, PDB_NEW(pool, bool, count)};
    for (size_t node = 0; node < count; node++)
        region.inside[node] =
            candidates->of_node[kind][node] == part || (kind != PDB_SELF_OF && region.inside[nodes[node].parent]);
    bool *above = PDB_NEW(pool, bool, count);
    for (size_t node = count; node-- > 0;) {
        if (region.inside[node] || above[node]) {
            PDB_PUSH(pool, region.nodes, (uint32_t)node);
            above[nodes[node].parent] = true;
        }
    }
    return region;
}

double *pdb_region_overlaps(pdb_pool *pool, const pdb_candidates *candidates, const pdb_region *region,
                            const double *node_values) {
    folding fold = folding_new(pool, candidates);
    PDB_EACH (node, region->nodes) {
        fold.own[*node] = region->inside[*node] ? node_values[*node] : 0;
        fold_node(candidates, fold, *node);
    }
    return fold.sums;
}

void pdb_region_scale(pdb_candidates *candidates, const pdb_region *region, const double *factors) {
    pdb_pool *scratch = pdb_pool_new(candidates->pool);
    folding fold = folding_new(scratch, candidates);
    for (size_t bin = 0; bin < candidates->bin_count; bin++) {
        if (factors[bin] == 1)
            continue;
        PDB_EACH (entry, candidates->entries[bin]) {
            if (region->inside[entry->node]) {
                fold.own[entry->node] += entry->count * (1 - factors[bin]);
                entry->count = (float)(entry->count * factors[bin]);
            }
        }
        PDB_EACH (node, region->nodes)
            fold_node(candidates, fold, *node);
        for (uint32_t part = 0; part < candidates->list.count; part++) {
            if (fold.sums[part] == 0)
                continue;
            float *cell = &pdb_candidate_row(candidates, candidates->remaining, part)[bin];
            double left = *cell - fold.sums[part];
            *cell = left > *cell * 1e-5 ? (float)left : 0; /* anything less is rounding */
            fold.sums[part] = 0;
        }
    }
    pdb_pool_free(scratch);
}
