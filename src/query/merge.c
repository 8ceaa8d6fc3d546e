/* Aggregate first, expand last: values are added by stored node id in flat arrays; only then are the nodes that they
 * reach loaded, filtered, classified and copied into the query's own tree. */
#include "query/merge.h"

#include "query/reading.h"
#include "query/symbol_cache.h"
#include "store/read.h"

/* Beside the inherited PDB_FOCUSED and PDB_IGNORED. */
enum { REACHED = 1 << 3, KEPT = 1 << 4, MAY_HAVE_TWIN = 1 << 5 };

/* A stored node, and what became of it. */
typedef struct landing {
    uint32_t node;                 /* in the query's tree */
    uint32_t shown;                /* the stored symbol of the innermost frame that --hide leaves */
    int16_t category, handed_down; /* -1 is PDB_NONE */
} landing;

/* A block of the stored tree that the query reaches. */
typedef struct block {
    uint8_t states[PDB_BLOCK_SIZE];
    landing landings[PDB_BLOCK_SIZE];
    pdb_node stored[PDB_BLOCK_SIZE];
    pdb_int128 sums[]; /* [node * columns + column] */
} block;

#define WITHIN(id) ((id) & (PDB_BLOCK_SIZE - 1))

typedef struct pdb_projection {
    pdb_pool *pool;
    pdb_level level;
    size_t columns;
    uint32_t block_count;
    block **blocks; /* NULL where the query does not reach */
    char *spare;    /* room for more of them */
    size_t spare_count, reached_count;
    pdb_symbol_cache cache;
} projection;

static _Noreturn void fail_missing(const projection *project, uint32_t id) {
    pdb_fail_damaged("%s %u, or its frame, is missing", project->level == PDB_PATHS ? "path" : "stack", id);
}

static block *new_block(projection *project, uint32_t id) {
    enum { FEW = 4, MANY = 128 };
    size_t size = sizeof(block) + PDB_BLOCK_SIZE * project->columns * sizeof(pdb_int128);
    if (id >> PDB_BLOCK_BITS >= project->block_count)
        fail_missing(project, id);
    if (!project->spare_count) {
        project->spare_count = project->reached_count < FEW ? FEW : MANY;
        project->spare = pdb_resize(project->pool, NULL, project->spare_count, size);
    }
    block *fresh = (block *)project->spare;
    project->spare += size;
    project->spare_count--;
    project->reached_count++;
    memset(fresh->states, 0, sizeof fresh->states);
    memset(fresh->sums, 0, size - sizeof(block));
    return project->blocks[id >> PDB_BLOCK_BITS] = fresh;
}

static inline block *block_if_any(const projection *project, uint32_t id) {
    return id >> PDB_BLOCK_BITS < project->block_count ? project->blocks[id >> PDB_BLOCK_BITS] : NULL;
}

static inline block *reach(projection *project, uint32_t id) {
    block *found = block_if_any(project, id);
    if (!found)
        found = new_block(project, id);
    found->states[WITHIN(id)] = REACHED;
    return found;
}

typedef struct adder {
    projection *project;
    size_t column;
} adder;

static void add_entries(void *context, const pdb_entry *entries, size_t count) {
    const adder add = *(adder *)context;
    size_t columns = add.project->columns;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        pdb_int128 *sum = &reach(add.project, entry->node)->sums[WITHIN(entry->node) * columns + add.column];
        *sum = pdb_add(*sum, entry->value);
    }
}

/* The positions of the block's reached nodes, but for the root. They lie in no pattern, so this takes no branch. */
static size_t list_reached(const block *from, uint32_t number, uint16_t list[PDB_BLOCK_SIZE]) {
    size_t count = 0;
    for (uint32_t at = !number; at < PDB_BLOCK_SIZE; at++) {
        list[count] = (uint16_t)at;
        count += from->states[at] != 0;
    }
    return count;
}

/* Downwards, since a parent's id is lower than its children's. Returns how many nodes there are. */
static size_t reach_ancestors(projection *project, profdb *db) {
    pdb_symbol_cache *cache = &project->cache;
    uint16_t list[PDB_BLOCK_SIZE];
    size_t total = 0;
    for (uint32_t number = project->block_count; number-- > 0;) {
        block *own = project->blocks[number];
        if (!own)
            continue;
        pdb_load_block(db, project->level, number, own->stored);
        uint8_t elsewhere;
        for (uint32_t at = PDB_BLOCK_SIZE; at-- > 0;) {
            uint32_t parent = own->stored[at].parent;
            bool near = (parent >> PDB_BLOCK_BITS == number) & own->states[at] / REACHED;
            *(near ? &own->states[WITHIN(parent)] : &elsewhere) = REACHED;
        }
        size_t count = list_reached(own, number, list);
        for (size_t at = 0; at < count; at++) {
            pdb_node node = own->stored[list[at]];
            if (!node.symbol || node.symbol >= cache->id_limit)
                fail_missing(project, (number << PDB_BLOCK_BITS) + list[at]);
            if (!cache->positions[node.symbol])
                pdb_symbol_cache_load(cache, node.symbol);
            reach(project, node.parent);
        }
        total += count;
        pdb_poll();
    }
    return total;
}

/* Siblings are twins where two stored symbols are one to the query, as for one name in two files. Only their subtrees
 * need a search for each node's place. */
static void mark_twins(projection *project) {
    const pdb_symbol_cache *cache = &project->cache;
    if (!memchr(cache->shared.items, true, cache->shared.count))
        return;
    pdb_map first = {.pool = project->pool};
    uint16_t list[PDB_BLOCK_SIZE];
    for (uint32_t number = 0; number < project->block_count; number++) {
        block *own = project->blocks[number];
        for (size_t at = 0, count = own ? list_reached(own, number, list) : 0; at < count; at++) {
            uint32_t symbol = pdb_symbol_info_of(cache, own->stored[list[at]].symbol)->symbol;
            if (!cache->shared.items[symbol])
                continue;
            uint32_t id = (number << PDB_BLOCK_BITS) + list[at];
            uint32_t twin = pdb_map_add(&first, pdb_pair(own->stored[list[at]].parent, symbol), id);
            if (twin != id) {
                own->states[list[at]] |= MAY_HAVE_TWIN;
                project->blocks[twin >> PDB_BLOCK_BITS]->states[WITHIN(twin)] |= MAY_HAVE_TWIN;
            }
        }
    }
    pdb_map_clear(&first);
}

static inline void add_sums(pdb_tree *tree, const block *from, uint32_t at) {
    pdb_int128 *self = pdb_tree_self(tree, from->landings[at].node);
    for (size_t column = 0; column < tree->columns && (from->states[at] & KEPT); column++)
        self[column] = pdb_add(self[column], from->sums[at * tree->columns + column]);
}

static void land_block(pdb_merge *merge, uint32_t number) {
    const projection *project = merge->projection;
    block *own = project->blocks[number];
    pdb_tree *tree = merge->tree;
    uint32_t never_handed = merge->selections[0]->selection.leaf_only ? PDB_NONE : 0;
    uint16_t list[PDB_BLOCK_SIZE];
    for (size_t index = 0, count = list_reached(own, number, list); index < count; index++) {
        uint32_t at = list[index];
        if (index + PDB_LOOK_AHEAD < count) {
            uint32_t coming = own->stored[list[index + PDB_LOOK_AHEAD]].parent;
            __builtin_prefetch(&project->blocks[coming >> PDB_BLOCK_BITS]->states[WITHIN(coming)]);
            __builtin_prefetch(&project->blocks[coming >> PDB_BLOCK_BITS]->landings[WITHIN(coming)]);
        }
        pdb_node stored = own->stored[at];
        const block *callers = project->blocks[stored.parent >> PDB_BLOCK_BITS];
        const pdb_symbol_info *info = pdb_symbol_info_of(&project->cache, stored.symbol);
        uint8_t state = own->states[at] | (callers->states[WITHIN(stored.parent)] & ~KEPT) | info->matches;
        own->states[at] = state | ((state & (PDB_FOCUSED | PDB_IGNORED)) == PDB_FOCUSED ? KEPT : 0);
        landing here = callers->landings[WITHIN(stored.parent)];
        if (merge->rules) {
            uint32_t handed = (uint32_t)here.handed_down | never_handed;
            here.category = (int16_t)pdb_category_at_leaf(info->match, handed);
            here.handed_down = (int16_t)pdb_category_below(info->match, handed);
        }
        if (info->symbol && !(state & PDB_IGNORED)) {
            here.shown = stored.symbol;
            here.node = state & MAY_HAVE_TWIN ? pdb_tree_child(tree, here.node, info->symbol)
                                              : pdb_tree_append(tree, here.node, info->symbol);
        }
        own->landings[at] = here;
        add_sums(tree, own, at);
    }
}

static void build_tree(pdb_merge *merge, bool loose) {
    projection *project = merge->projection;
    bool focusing = project->cache.filters[0], hiding = project->cache.filters[2];
    if (!loose && !hiding)
        mark_twins(project);
    block *first = reach(project, 0);
    first->states[0] |= (focusing ? 0 : PDB_FOCUSED | KEPT) | (hiding && !loose ? MAY_HAVE_TWIN : 0);
    first->landings[0] = (landing){0, 0, PDB_CPU, -1};
    add_sums(merge->tree, first, 0);
    for (uint32_t number = 0; number < project->block_count; number++)
        if (project->blocks[number]) {
            land_block(merge, number);
            pdb_poll();
        }
}

pdb_merge *pdb_merge_new(pdb_pool *pool, pdb_resolved_selection **selections, size_t selection_count, unsigned flags) {
    const profdb_selection *selection = &selections[0]->selection;
    profdb *db = selections[0]->db;
    pdb_merge *merge = PDB_NEW(pool, pdb_merge, 1);
    projection *project = PDB_NEW(pool, projection, 1);
    *merge = (pdb_merge){pool, PDB_NEW(pool, pdb_resolved_selection *, selection_count), selection_count,
                         .projection = project};
    memcpy(merge->selections, selections, selection_count * sizeof *selections);
    if ((flags & PDB_MERGE_CLASSIFY) && pdb_category_count(merge->rules = pdb_rules_load(pool, db)) > INT16_MAX)
        pdb_fail(PROFDB_LIMIT, "there are more than %d categories", INT16_MAX);

    /* Paths know only their leaf's line, and hiding a leaf makes a caller's line the one to show. */
    bool moves_places = (flags & PDB_MERGE_PLACES) && selection->hide;
    bool needs_lines = selection->granularity == PROFDB_BY_LINE || (flags & PDB_MERGE_FRAMES) || moves_places;
    *project = (projection){pool, needs_lines ? PDB_STACKS : PDB_PATHS, selection_count};
    project->block_count = pdb_block_count(db, project->level);
    project->blocks = PDB_NEW(pool, block *, project->block_count);
    pdb_symbol_cache_init(&project->cache, merge, project->level, flags & PDB_MERGE_FRAMES);

    for (size_t column = 0; column < selection_count; column++) {
        adder add = {project, column};
        pdb_read_selection(pool,
                           &(pdb_selection_reader){selections[column], project->level, NULL, true, add_entries, &add});
    }
    size_t count = reach_ancestors(project, db);
    merge->tree = pdb_tree_new(pool, project->cache.symbols, selection_count);
    pdb_tree_reserve(merge->tree, count);
    build_tree(merge, flags & PDB_MERGE_LOOSE);
    return merge;
}

typedef struct scan {
    const projection *project;
    pdb_selection_reader reader;
    pdb_sample_visitor *visit;
    void *context;
} scan;

static void deliver_samples(void *context, const pdb_entry *entries, size_t count) {
    const scan *scanning = context;
    const projection *project = scanning->project;
    pdb_resolved_sample samples[PDB_MAX_RUN];
    size_t kept = 0;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        const block *own = block_if_any(project, entry->node);
        uint8_t state = own ? own->states[WITHIN(entry->node)] : 0;
        if (!state)
            pdb_fail_damaged("its summaries disagree with its samples");
        landing landed = own->landings[WITHIN(entry->node)];
        const pdb_symbol_info *place = pdb_symbol_info_of(&project->cache, landed.shown);
        samples[kept] = (pdb_resolved_sample){entry->value,  landed.node,
                                              place->symbol, (uint32_t)landed.category,
                                              place->file,   project->level == PDB_PATHS ? entry->line : place->line};
        kept += (state & KEPT) != 0;
    }
    if (kept)
        scanning->visit(scanning->context,
                        &(pdb_resolved_samples){scanning->reader.bucket, scanning->reader.group, samples, kept});
}

void pdb_merge_scan(const pdb_merge *merge, pdb_resolved_selection *resolved, pdb_grouping *grouping,
                    pdb_sample_visitor *visit, void *context) {
    scan scanning = {merge->projection,
                     {resolved, merge->projection->level, grouping, false, deliver_samples, &scanning},
                     visit,
                     context};
    pdb_read_selection(merge->pool, &scanning.reader);
}

void pdb_merge_scan_sums(const pdb_merge *merge, size_t position, pdb_sample_visitor *visit, void *context) {
    const projection *project = merge->projection;
    pdb_resolved_sample samples[PDB_BLOCK_SIZE];
    for (uint32_t number = 0; number < project->block_count; number++) {
        const block *own = project->blocks[number];
        uint16_t list[PDB_BLOCK_SIZE];
        size_t count = 0;
        for (uint32_t at = 0; own && at < PDB_BLOCK_SIZE; at++) {
            list[count] = (uint16_t)at;
            count += (own->states[at] / KEPT & 1) & (own->sums[at * project->columns + position] != 0);
        }
        for (size_t at = 0; at < count; at++) {
            landing landed = own->landings[list[at]];
            samples[at] =
                (pdb_resolved_sample){own->sums[list[at] * project->columns + position], landed.node,
                                      merge->tree->nodes.items[landed.node].symbol, (uint32_t)landed.category};
        }
        if (count)
            visit(context, &(pdb_resolved_samples){0, 0, samples, count});
    }
}
