#include "query/heat.h"
#include <math.h>
#include <stdlib.h>

enum { TOP_LEVEL = 5 };

/* Self and total values by symbol, where a sample counts towards a total only in the outermost frame of each class.
 * `class_of` maps a symbol to a number below the count of symbols. A class's total is then the sum of its symbols'. */
static pdb_symbol_sums sums_within_classes(const pdb_heat *heat, const uint32_t *class_of) {
    const pdb_tree *tree = heat->tree;
    pdb_symbol_sums sums = {PDB_NEW(heat->pool, pdb_int128, tree->symbols->count),
                            PDB_NEW(heat->pool, pdb_int128, tree->symbols->count)};
    pdb_pool *scratch = pdb_pool_new(heat->pool);
    pdb_tree classes = *tree;
    classes.nodes.items = pdb_resize(scratch, NULL, tree->nodes.count, sizeof(pdb_node));
    for (size_t i = 0; i < tree->nodes.count; i++)
        classes.nodes.items[i] = (pdb_node){tree->nodes.items[i].parent, class_of[tree->nodes.items[i].symbol]};
    const bool *outermost = pdb_tree_outermost(scratch, &classes);

    for (size_t i = 0; i < tree->nodes.count; i++) {
        uint32_t symbol = tree->nodes.items[i].symbol;
        sums.self[symbol] = pdb_add(sums.self[symbol], tree->self[i]);
        if (outermost[i])
            sums.total[symbol] = pdb_add(sums.total[symbol], heat->totals[i]);
    }
    pdb_pool_free(scratch);
    return sums;
}

/* By file, where a function with no file is a file by itself. */
static int file_order(const pdb_symbol *a, const pdb_symbol *b) {
    if (*a->file && a->file == b->file)
        return 0;
    return *a->file || *b->file ? strcmp(a->file, b->file) : strcmp(a->name, b->name);
}

static int line_order(const pdb_symbol *a, const pdb_symbol *b) {
    int order = file_order(a, b);
    return order ? order : PDB_ORDER(a->line, b->line);
}

static int compare_symbols(const void *left, const void *right, void *context) {
    const pdb_symbol *symbols = context, *a = symbols + *(const uint32_t *)left,
                     *b = symbols + *(const uint32_t *)right;
    int order = line_order(a, b);
    return order ? order : strcmp(a->name, b->name);
}

/* The symbols that have a line and samples, by file, line and name. */
static pdb_indexes symbols_with_lines(const pdb_heat *heat) {
    const pdb_tree *tree = heat->tree;
    bool *sampled = PDB_NEW(heat->pool, bool, tree->symbols->count);
    for (size_t i = 1; i < tree->nodes.count; i++)
        sampled[tree->nodes.items[i].symbol] |= heat->totals[i] || tree->self[i];
    pdb_indexes sorted = {0};
    for (uint32_t symbol = 1; symbol < tree->symbols->count; symbol++)
        if (sampled[symbol] && tree->symbols->items[symbol].line > 0)
            PDB_PUSH(heat->pool, sorted, symbol);
    PDB_SORT_WITH(sorted, compare_symbols, tree->symbols->items);
    return sorted;
}

/* Adds the line that `count` symbols share, unless its values cancel out. */
static void add_line(pdb_heat *heat, const uint32_t *sharing, size_t count, pdb_symbol_sums sums) {
    pdb_heat_spot spot = {.lines = 1};
    uint32_t heaviest = sharing[0];
    for (const uint32_t *symbol = sharing; symbol < sharing + count; symbol++) {
        spot.self = pdb_add(spot.self, sums.self[*symbol]);
        spot.total = pdb_add(spot.total, sums.total[*symbol]);
        if (pdb_abs(sums.total[*symbol]) > pdb_abs(sums.total[heaviest]))
            heaviest = *symbol;
    }
    if (!spot.self && !spot.total)
        return;
    const pdb_symbol *symbol = &heat->tree->symbols->items[heaviest];
    spot.file = symbol->file;
    spot.function = symbol->name;
    spot.line = symbol->line;
    if (heat->lines.count) {
        const pdb_heat_spot *before = &heat->lines.items[heat->lines.count - 1];
        spot.file_index =
            before->file_index + !!file_order(symbol, &(pdb_symbol){.name = before->function, .file = before->file});
    }
    for (size_t i = 0; i < count; i++)
        heat->line_of[sharing[i]] = (uint32_t)heat->lines.count;
    heat->unplaced = pdb_add(heat->unplaced, -spot.self);
    PDB_PUSH(heat->pool, heat->lines, spot);
}

static void find_lines(pdb_heat *heat) {
    const pdb_symbol *symbols = heat->tree->symbols->items;
    pdb_indexes sorted = symbols_with_lines(heat);
    uint32_t *class_of = PDB_NEW(heat->pool, uint32_t, heat->tree->symbols->count);
    for (size_t i = 0; i < sorted.count; i++) {
        uint32_t symbol = sorted.items[i], before = i ? sorted.items[i - 1] : 0;
        class_of[symbol] = before && !line_order(&symbols[before], &symbols[symbol]) ? class_of[before] : symbol;
    }
    pdb_symbol_sums sums = sums_within_classes(heat, class_of);
    for (size_t start = 0, end = 0; start < sorted.count; start = end) {
        while (end < sorted.count && class_of[sorted.items[end]] == sorted.items[start])
            end++;
        add_line(heat, sorted.items + start, end - start, sums);
    }
}

static int hottest_first(const void *left, const void *right) {
    return PDB_ORDER((*(pdb_heat_spot *const *)right)->total, (*(pdb_heat_spot *const *)left)->total);
}

static void rank_lines(pdb_heat_spot **lines, size_t count, double threshold, bool global) {
    pdb_sort(lines, count, sizeof *lines, hottest_first);
    /* The small factor keeps 100 × 0.29, which is just under 29 in binary, from rounding down to 28. */
    size_t ranked_count = (size_t)fmax(1, floor((double)count * threshold * (1 + 1e-12)));
    for (size_t i = 0, greater = 0; i < count; i++) {
        if (lines[i]->total != lines[greater]->total)
            greater = i;
        int level = greater < ranked_count ? TOP_LEVEL - (int)(TOP_LEVEL * greater / ranked_count) : 0;
        *(global ? &lines[i]->global_level : &lines[i]->level) = level;
    }
}

static void set_levels(pdb_heat *heat, double threshold) {
    size_t count = heat->lines.count;
    pdb_heat_spot **ranked = PDB_NEW(heat->pool, pdb_heat_spot *, count);
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && heat->lines.items[end].file_index == heat->lines.items[start].file_index; end++)
            ranked[end] = &heat->lines.items[end];
        rank_lines(ranked + start, end - start, threshold, false);
    }
    rank_lines(ranked, count, threshold, true);
}

pdb_heat *pdb_heat_new(pdb_pool *pool, const pdb_tree *tree, double threshold) {
    pdb_heat *heat = PDB_NEW(pool, pdb_heat, 1);
    *heat = (pdb_heat){.pool = pool, .tree = tree, .totals = pdb_tree_totals(pool, tree)};
    heat->unplaced = heat->totals[0];
    heat->line_of = PDB_NEW(pool, uint32_t, tree->symbols->count);
    memset(heat->line_of, 0xFF, tree->symbols->count * sizeof *heat->line_of);
    find_lines(heat);
    set_levels(heat, threshold);
    return heat;
}

static int compare_lines(const void *left, const void *right) {
    const pdb_heat_spot *a = left, *b = right;
    return pdb_same(a->file, b->file) ? PDB_ORDER(a->line, b->line) : strcmp(a->file, b->file);
}

const pdb_heat_spot *pdb_heat_at(const pdb_heat *heat, const char *file, int64_t line) {
    pdb_heat_spot wanted = {.file = file, .line = line};
    return heat->lines.count ? bsearch(&wanted, heat->lines.items, heat->lines.count, sizeof wanted, compare_lines)
                             : NULL;
}

typedef struct summary {
    pdb_heat_spots spots;
    pdb_indexes hottest; /* each spot's position in the heat's lines */
    pdb_map positions, counted;
    pdb_interner names;
} summary;

/* Counts the symbol's line into its function or file, and returns that spot's position from 1. */
static uint32_t add_to_summary(const pdb_heat *heat, summary *all, uint32_t symbol, bool by_function) {
    uint32_t at = heat->line_of[symbol];
    const pdb_heat_spot *line = &heat->lines.items[at];
    const char *name = by_function || !*line->file ? heat->tree->symbols->items[symbol].name : "";
    uint64_t key = pdb_pair(line->file_index, pdb_intern_text(&all->names, name));
    uint32_t position = pdb_map_add(&all->positions, key, (uint32_t)all->spots.count + 1);
    if (position > all->spots.count) {
        PDB_PUSH(heat->pool, all->spots,
                 (pdb_heat_spot){.file = line->file, .function = name, .file_index = line->file_index});
        PDB_PUSH(heat->pool, all->hottest, at);
    }
    pdb_heat_spot *spot = &all->spots.items[position - 1];
    uint32_t *hottest = &all->hottest.items[position - 1];
    pdb_int128 best = heat->lines.items[*hottest].total;
    if (line->total > best || (line->total == best && at < *hottest))
        *hottest = at;
    spot->line = heat->lines.items[*hottest].line;
    spot->level = heat->lines.items[*hottest].level;
    spot->global_level = heat->lines.items[*hottest].global_level;
    spot->lines += pdb_map_add(&all->counted, pdb_pair(position, at), symbol) == symbol;
    return position;
}

pdb_heat_spots pdb_heat_summarize(const pdb_heat *heat, const bool *matching, bool by_function) {
    pdb_pool *pool = heat->pool;
    size_t symbol_count = heat->tree->symbols->count;
    summary all = {.positions.pool = pool, .counted.pool = pool, .names.pool = pool};
    uint32_t *position_of = PDB_NEW(pool, uint32_t, symbol_count);
    for (uint32_t symbol = 1; symbol < symbol_count; symbol++)
        if (matching[symbol] && heat->line_of[symbol] != PDB_NONE)
            position_of[symbol] = add_to_summary(heat, &all, symbol, by_function);

    pdb_symbol_sums sums = sums_within_classes(heat, position_of);
    for (uint32_t symbol = 1; symbol < symbol_count && all.spots.count; symbol++) {
        if (!position_of[symbol])
            continue;
        pdb_heat_spot *spot = &all.spots.items[position_of[symbol] - 1];
        spot->self = pdb_add(spot->self, sums.self[symbol]);
        spot->total = pdb_add(spot->total, sums.total[symbol]);
    }
    return all.spots;
}
