#include "regress/parts.h"
#include <math.h>

/* Fewer samples cannot be significant however they fall. */
#define MIN_SAMPLES 12
/* The table's cells, at most: the lightest parts give way. */
#define MAX_CELLS (8 << 20)

/* Callers that are looked through for a context. */
#define MAX_CLIMBED 32

typedef struct gathering {
    pdb_parts *parts;
    size_t bin;
    double *sums;
    pdb_indexes touched;
} gathering;

static void close_bin(gathering *gathered) {
    pdb_parts *parts = gathered->parts;
    pdb_part_samples *entries = &parts->entries[gathered->bin];
    entries->items = PDB_NEW(parts->pool, pdb_part_sample, gathered->touched.count);
    PDB_EACH (node, gathered->touched) {
        double count = gathered->sums[*node] / parts->quantum.size;
        gathered->sums[*node] = 0;
        parts->had_negatives |= count < 0;
        if (count > 0) {
            entries->items[entries->count++] = (pdb_part_sample){*node, (float)count};
            parts->node_mass[*node] += count;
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
            PDB_PUSH(gathered->parts->pool, gathered->touched, sample->node);
        gathered->sums[sample->node] +=
            (pdb_fits_int64(sample->value) ? (double)(int64_t)sample->value : (double)sample->value) * unit;
    }
}

static uint32_t enrol(pdb_parts *parts, uint32_t *number, pdb_part part) {
    if (*number == PDB_NONE) {
        *number = (uint32_t)parts->list.count;
        PDB_PUSH(parts->pool, parts->list, (pdb_part){part.kind, part.symbol, part.callee});
    }
    parts->list.items[*number].mass += part.mass;
    parts->list.items[*number].depth += part.mass * part.depth;
    return *number;
}

static uint32_t *none_for_each(pdb_pool *pool, size_t count) {
    return memset(PDB_NEW(pool, uint32_t, count), 0xFF, count * sizeof(uint32_t));
}

static void list_parts(pdb_parts *parts, pdb_pool *scratch) {
    const pdb_node *nodes = parts->tree->nodes.items;
    size_t count = parts->tree->nodes.count;
    double *below = memcpy(PDB_NEW(scratch, double, count), parts->node_mass, count * sizeof(double));
    for (size_t node = count - 1; node > 0; node--)
        below[nodes[node].parent] += below[node];
    const bool *outermost = pdb_tree_outermost(scratch, parts->tree);
    uint32_t *depth = PDB_NEW(scratch, uint32_t, count);
    pdb_map calls = {.pool = scratch};
    parts->of_node[PDB_PART_TOTAL][0] = enrol(parts, parts->of_symbol[PDB_PART_TOTAL], (pdb_part){.mass = below[0]});
    for (size_t node = 1; node < count; node++) {
        uint32_t symbol = nodes[node].symbol;
        uint32_t caller = nodes[nodes[node].parent].symbol;
        depth[node] = depth[nodes[node].parent] + 1;
        if (parts->node_mass[node] > 0)
            parts->of_node[PDB_PART_SELF][node] =
                enrol(parts, &parts->of_symbol[PDB_PART_SELF][symbol],
                      (pdb_part){PDB_PART_SELF, symbol, .mass = parts->node_mass[node], depth[node]});
        if (!outermost[node] || !(below[node] > 0))
            continue;
        parts->of_node[PDB_PART_TOTAL][node] =
            enrol(parts, &parts->of_symbol[PDB_PART_TOTAL][symbol],
                  (pdb_part){PDB_PART_TOTAL, symbol, .mass = below[node], depth[node]});
        uint32_t call = pdb_map_add(&calls, pdb_pair(caller, symbol), (uint32_t)parts->list.count);
        call = call == parts->list.count ? PDB_NONE : call;
        parts->of_node[PDB_PART_CALL][node] =
            enrol(parts, &call, (pdb_part){PDB_PART_CALL, caller, symbol, .mass = below[node], depth[node]});
    }
}

static double least_mass(const pdb_parts *parts) {
    for (int doublings = 0;; doublings++) {
        double least = ldexp(MIN_SAMPLES, doublings);
        size_t kept = 0;
        PDB_EACH (part, parts->list)
            kept += part->mass >= least;
        if (kept * parts->bin_count <= MAX_CELLS)
            return least;
    }
}

static void renumber(uint32_t *numbers, size_t count, const uint32_t *renumbered) {
    for (size_t i = 0; i < count; i++)
        numbers[i] = numbers[i] == PDB_NONE ? PDB_NONE : renumbered[numbers[i]];
}

static void drop_rare_parts(pdb_parts *parts, pdb_pool *scratch, bool every_function) {
    double least = least_mass(parts);
    uint32_t *renumbered = none_for_each(scratch, parts->list.count);
    size_t kept = 0;
    for (size_t i = 0; i < parts->list.count; i++) {
        pdb_part part = parts->list.items[i];
        part.testable = part.mass >= least;
        part.depth = part.mass > 0 ? part.depth / part.mass : 0;
        parts->testable[part.kind] += part.testable;
        if (i == PDB_WHOLE || part.testable || (every_function && part.kind != PDB_PART_CALL)) {
            renumbered[i] = (uint32_t)kept;
            parts->list.items[kept++] = part;
        }
    }
    parts->list.count = kept;
    for (size_t kind = 0; kind < PDB_PART_KINDS; kind++)
        renumber(parts->of_node[kind], parts->tree->nodes.count, renumbered);
    for (size_t kind = 0; kind < PDB_COUNT(parts->of_symbol); kind++)
        renumber(parts->of_symbol[kind], parts->tree->symbols->count, renumbered);
}

static void find_contexts(pdb_parts *parts, pdb_pool *scratch) {
    pdb_part *list = parts->list.items;
    const uint32_t *totals = parts->of_symbol[PDB_PART_TOTAL];
    uint32_t *holders = PDB_NEW(scratch, uint32_t, parts->list.count);
    for (size_t i = 1; i < parts->list.count; i++) {
        uint32_t own = totals[list[i].symbol];
        if (list[i].kind == PDB_PART_TOTAL || own == PDB_NONE)
            continue;
        holders[i] = own;
        uint32_t callee = list[i].kind == PDB_PART_CALL ? totals[list[i].callee] : PDB_NONE;
        if (callee != PDB_NONE && list[i].mass > 0.95 * list[callee].mass)
            holders[callee] = own;
    }
    for (size_t i = 1; i < parts->list.count; i++) {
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

static folding folding_new(pdb_pool *pool, const pdb_parts *parts) {
    size_t count = parts->tree->nodes.count;
    return (folding){PDB_NEW(pool, double, count), PDB_NEW(pool, double, count),
                     PDB_NEW(pool, double, parts->list.count)};
}

static inline void credit(const pdb_parts *parts, folding fold, pdb_part_kind kind, uint32_t node, double value) {
    if (parts->of_node[kind][node] != PDB_NONE)
        fold.sums[parts->of_node[kind][node]] += value;
}

static inline void fold_node(const pdb_parts *parts, folding fold, uint32_t node) {
    double own = fold.own[node];
    double total = own + fold.below[node];
    if (own == 0 && total == 0)
        return;
    credit(parts, fold, PDB_PART_SELF, node, own);
    credit(parts, fold, PDB_PART_TOTAL, node, total);
    credit(parts, fold, PDB_PART_CALL, node, total);
    fold.below[parts->tree->nodes.items[node].parent] += total;
    fold.own[node] = fold.below[node] = 0;
}

static void fill_table(pdb_parts *parts, pdb_pool *scratch) {
    size_t cells = parts->list.count * parts->bin_count;
    parts->recorded = PDB_NEW(parts->pool, float, cells);
    folding fold = folding_new(scratch, parts);
    for (size_t bin = 0; bin < parts->bin_count; bin++) {
        pdb_poll();
        PDB_EACH (entry, parts->entries[bin])
            fold.own[entry->node] += entry->count;
        for (size_t node = parts->tree->nodes.count; node-- > 0;)
            fold_node(parts, fold, (uint32_t)node);
        for (uint32_t part = 0; part < parts->list.count; part++) {
            pdb_part_row(parts, parts->recorded, part)[bin] = (float)fold.sums[part];
            fold.sums[part] = 0;
        }
    }
    parts->remaining = memcpy(PDB_NEW(parts->pool, float, cells), parts->recorded, cells * sizeof(float));
}

pdb_parts *pdb_parts_new(pdb_pool *pool, const pdb_sequence *history, bool every_function) {
    const pdb_tree *tree = history->merge->tree;
    pdb_parts *parts = PDB_NEW(pool, pdb_parts, 1);
    *parts = (pdb_parts){pool, history, tree, pdb_quantum_of(history), .bin_count = history->bins.count};
    parts->node_mass = PDB_NEW(pool, double, tree->nodes.count);
    parts->entries = PDB_NEW(pool, pdb_part_samples, parts->bin_count);
    for (size_t kind = 0; kind < PDB_PART_KINDS; kind++)
        parts->of_node[kind] = none_for_each(pool, tree->nodes.count);
    for (size_t kind = 0; kind < PDB_COUNT(parts->of_symbol); kind++)
        parts->of_symbol[kind] = none_for_each(pool, tree->symbols->count);

    pdb_pool *scratch = pdb_pool_new(pool);
    gathering gathered = {.parts = parts, .sums = PDB_NEW(scratch, double, tree->nodes.count)};
    pdb_sequence_scan_bins(history, gather, &gathered);
    close_bin(&gathered);
    list_parts(parts, scratch);
    drop_rare_parts(parts, scratch, every_function);
    find_contexts(parts, scratch);
    fill_table(parts, scratch);
    pdb_pool_free(scratch);
    return parts;
}

pdb_region pdb_region_of(pdb_pool *pool, const pdb_parts *parts, uint32_t part) {
    const pdb_node *nodes = parts->tree->nodes.items;
    size_t count = parts->tree->nodes.count;
    pdb_part_kind kind = parts->list.items[part].kind;
    pdb_region region = {part, PDB_NEW(pool, bool, count)};
    for (size_t node = 0; node < count; node++)
        region.inside[node] =
            parts->of_node[kind][node] == part || (kind != PDB_PART_SELF && region.inside[nodes[node].parent]);
    bool *above = PDB_NEW(pool, bool, count);
    for (size_t node = count; node-- > 0;) {
        if (region.inside[node] || above[node]) {
            PDB_PUSH(pool, region.nodes, (uint32_t)node);
            above[nodes[node].parent] = true;
        }
    }
    return region;
}

double *pdb_region_overlaps(pdb_pool *pool, const pdb_parts *parts, const pdb_region *region,
                            const double *node_values) {
    folding fold = folding_new(pool, parts);
    PDB_EACH (node, region->nodes) {
        fold.own[*node] = region->inside[*node] ? node_values[*node] : 0;
        fold_node(parts, fold, *node);
    }
    return fold.sums;
}

void pdb_region_scale(pdb_parts *parts, const pdb_region *region, const double *factors) {
    pdb_pool *scratch = pdb_pool_new(parts->pool);
    folding fold = folding_new(scratch, parts);
    for (size_t bin = 0; bin < parts->bin_count; bin++) {
        if (factors[bin] == 1)
            continue;
        PDB_EACH (entry, parts->entries[bin]) {
            if (region->inside[entry->node]) {
                fold.own[entry->node] += entry->count * (1 - factors[bin]);
                entry->count = (float)(entry->count * factors[bin]);
            }
        }
        PDB_EACH (node, region->nodes)
            fold_node(parts, fold, *node);
        for (uint32_t part = 0; part < parts->list.count; part++) {
            if (fold.sums[part] == 0)
                continue;
            float *cell = &pdb_part_row(parts, parts->remaining, part)[bin];
            double left = *cell - fold.sums[part];
            *cell = left > *cell * 1e-5 ? (float)left : 0; /* anything less is rounding */
            fold.sums[part] = 0;
        }
    }
    pdb_pool_free(scratch);
}
