#include "query/leaves.h"

typedef struct place {
    pdb_int128 self;
    uint32_t row, file, line;
} place;

typedef struct census {
    pdb_pool *pool;
    const pdb_merge *merge;
    pdb_indexes rows; /* symbols */
    uint32_t *row_of; /* by symbol: 1 + its position in `rows`, or 0 */
    size_t categories;
    pdb_int128 *by_category; /* [row * categories + category] */
    pdb_map place_positions;
    PDB_ARRAY(place) places;
} census;

/* A function nearly always has one file, so the key leaves the file out, and the same line of another takes the next.
 */
static place *place_for(census *count, uint32_t row, const pdb_resolved_sample *sample) {
    for (uint64_t key = pdb_pair(row, sample->line);; key += pdb_pair((uint32_t)count->rows.count, 0)) {
        size_t at = pdb_map_add(&count->place_positions, key, (uint32_t)count->places.count + 1) - 1;
        if (at == count->places.count)
            PDB_PUSH(count->pool, count->places, (place){0, row, sample->file, sample->line});
        if (count->places.items[at].file == sample->file && count->places.items[at].row == row)
            return &count->places.items[at];
    }
}

static void split_self(void *context, const pdb_resolved_samples *samples) {
    census *count = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t row = count->row_of[sample->symbol];
        if (!row--)
            continue;
        pdb_int128 *sum = &count->by_category[row * count->categories + sample->category];
        *sum = pdb_add(*sum, sample->value);
        sum = &place_for(count, row, sample)->self;
        *sum = pdb_add(*sum, sample->value);
    }
}

/* A known line beats an unknown one; ties go to the first file and line. */
static bool is_hotter(const census *count, const place *a, const place *b) {
    if (!a->line != !b->line)
        return a->line;
    if (pdb_abs(a->self) != pdb_abs(b->self))
        return pdb_abs(a->self) > pdb_abs(b->self);
    int order = strcmp(count->merge->files.items[a->file], count->merge->files.items[b->file]);
    return order ? order < 0 : a->line < b->line;
}

static const place **hottest_places(const census *count) {
    const place **hottest = PDB_NEW(count->pool, const place *, count->rows.count);
    PDB_EACH (each, count->places)
        if (each->self && (!hottest[each->row] || is_hotter(count, each, hottest[each->row])))
            hottest[each->row] = each;
    return hottest;
}

static uint32_t kind_of(const census *count, size_t row, const pdb_symbol *symbol) {
    const pdb_int128 *sums = &count->by_category[row * count->categories];
    uint32_t most = 0;
    for (uint32_t category = 1; category < count->categories; category++)
        most = pdb_abs(sums[category]) > pdb_abs(sums[most]) ? category : most;
    if (!sums[most] && !symbol->is_label && count->merge->selections[0]->selection.granularity != PROFDB_BY_FILE)
        most = pdb_category_at_leaf(pdb_rules_match(count->merge->rules, symbol->name), PDB_NONE);
    return most;
}

const pdb_leaf *pdb_leaves_of(pdb_pool *parent, const pdb_merge *merge, pdb_indexes symbols) {
    pdb_leaf *leaves = PDB_NEW(parent, pdb_leaf, symbols.count);
    pdb_pool *pool = pdb_pool_new(parent);
    census count = {pool,
                    merge,
                    symbols,
                    PDB_NEW(pool, uint32_t, merge->tree->symbols->count),
                    pdb_category_count(merge->rules),
                    .place_positions = {.pool = pool}};
    count.by_category = pdb_alloc(pool, symbols.count, count.categories * sizeof(pdb_int128));
    for (uint32_t row = 0; row < symbols.count; row++)
        count.row_of[symbols.items[row]] = row + 1;
    pdb_merge_scan(merge, merge->selections[0], NULL, split_self, &count);
    const place **hottest = hottest_places(&count);
    for (size_t row = 0; row < symbols.count; row++) {
        const pdb_symbol *symbol = &merge->tree->symbols->items[symbols.items[row]];
        const place *hot = merge->selections[0]->selection.granularity == PROFDB_BY_FUNCTION ? hottest[row] : NULL;
        leaves[row] = (pdb_leaf){hot ? merge->files.items[hot->file] : symbol->file, hot ? hot->line : symbol->line,
                                 kind_of(&count, row, symbol)};
    }
    pdb_pool_free(pool);
    return leaves;
}
