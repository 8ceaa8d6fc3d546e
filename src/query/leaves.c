#include "query/leaves.h"

typedef struct line_sum {
    pdb_int128 self;
    uint32_t row, file, line;
} line_sum;

typedef struct leaf_sums {
    pdb_pool *pool;
    const pdb_merge *merge;
    pdb_indexes rows; /* symbols */
    uint32_t *row_of; /* by symbol: 1 + its position in `rows`, or 0 */
    size_t categories;
    pdb_int128 *by_category; /* [row * categories + category] */
    pdb_map line_positions;
    PDB_ARRAY(line_sum) lines;
} leaf_sums;

/* A function nearly always has one file, so the key leaves it out. The same line of another file takes a later key. */
static line_sum *line_sum_for(leaf_sums *all, uint32_t row, const pdb_resolved_sample *sample) {
    for (uint64_t key = pdb_pair(row, sample->line);; key += pdb_pair((uint32_t)all->rows.count, 0)) {
        line_sum *sum = PDB_FIND_OR_PUSH(all->pool, all->lines, &all->line_positions, key,
                                         (line_sum){.row = row, .file = sample->file, .line = sample->line});
        if (sum->file == sample->file && sum->row == row)
            return sum;
    }
}

static void split_self(void *context, const pdb_resolved_samples *samples) {
    leaf_sums *all = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t row = all->row_of[sample->symbol];
        if (!row--)
            continue;
        pdb_int128 *sum = &all->by_category[row * all->categories + sample->category];
        *sum = pdb_add(*sum, sample->value);
        sum = &line_sum_for(all, row, sample)->self;
        *sum = pdb_add(*sum, sample->value);
    }
}

/* A known line beats an unknown one; ties go to the first file and line. */
static bool is_hotter(const leaf_sums *all, const line_sum *a, const line_sum *b) {
    if (!a->line != !b->line)
        return a->line;
    if (pdb_abs(a->self) != pdb_abs(b->self))
        return pdb_abs(a->self) > pdb_abs(b->self);
    int order = strcmp(pdb_interner_text(&all->merge->files, a->file), pdb_interner_text(&all->merge->files, b->file));
    return order ? order < 0 : a->line < b->line;
}

static const line_sum **hottest_lines(const leaf_sums *all) {
    const line_sum **hottest = PDB_NEW(all->pool, const line_sum *, all->rows.count);
    PDB_EACH (each, all->lines)
        if (each->self && (!hottest[each->row] || is_hotter(all, each, hottest[each->row])))
            hottest[each->row] = each;
    return hottest;
}

static uint32_t main_category(const leaf_sums *all, size_t row, const pdb_symbol *symbol) {
    const pdb_int128 *sums = &all->by_category[row * all->categories];
    uint32_t largest = 0;
    for (uint32_t category = 1; category < all->categories; category++)
        largest = pdb_abs(sums[category]) > pdb_abs(sums[largest]) ? category : largest;
    if (!sums[largest] && !symbol->is_label && all->merge->selections[0]->selection.granularity != PROFDB_BY_FILE)
        largest = pdb_category_at_leaf(pdb_rules_match(all->merge->rules, symbol->name), PDB_NONE);
    return largest;
}

const pdb_leaf *pdb_leaves_of(pdb_pool *parent, const pdb_merge *merge, pdb_indexes symbols) {
    pdb_leaf *leaves = PDB_NEW(parent, pdb_leaf, symbols.count);
    pdb_pool *pool = pdb_pool_new(parent);
    leaf_sums all = {.pool = pool,
                     .merge = merge,
                     .rows = symbols,
                     .row_of = PDB_NEW(pool, uint32_t, merge->tree->symbols->count),
                     .categories = pdb_category_count(merge->rules),
                     .line_positions = {.pool = pool}};
    all.by_category = pdb_alloc(pool, symbols.count, all.categories * sizeof(pdb_int128));
    for (uint32_t row = 0; row < symbols.count; row++)
        all.row_of[symbols.items[row]] = row + 1;
    if (merge->flat)
        pdb_merge_scan_sums(merge, 0, split_self, &all);
    else
        pdb_merge_scan(merge, merge->selections[0], NULL, split_self, &all);
    const line_sum **hottest = hottest_lines(&all);
    for (size_t row = 0; row < symbols.count; row++) {
        const pdb_symbol *symbol = &merge->tree->symbols->items[symbols.items[row]];
        const line_sum *hot = merge->selections[0]->selection.granularity == PROFDB_BY_FUNCTION ? hottest[row] : NULL;
        leaves[row] = (pdb_leaf){hot ? pdb_interner_text(&merge->files, hot->file) : symbol->file,
                                 hot ? hot->line : symbol->line, main_category(&all, row, symbol)};
    }
    pdb_pool_free(pool);
    return leaves;
}
