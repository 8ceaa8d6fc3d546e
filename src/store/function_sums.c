/* Sums by function. They come from the rollups' function summaries. What no summary holds is added up by path, and
 * then by function in a call tree. */
#include "store/tables.h"

#define WITHIN(id) ((id) & (PDB_BLOCK_SIZE - 1))

typedef struct path_block {
    pdb_node stored[PDB_BLOCK_SIZE];
    uint32_t nodes[PDB_BLOCK_SIZE]; /* in the current tree, or 0 */
} path_block;

typedef struct known_function {
    uint32_t id, name;
    pdb_category_match match;
    uint32_t total_at; /* 1 + its position in the current totals, or 0 */
} known_function;

/* What a node of the tree stands for. */
typedef struct node_info {
    uint32_t path, function; /* the second is a position in `functions` */
    uint32_t inherited;      /* the category that its callees inherit */
    uint32_t category;       /* of the samples that end here */
} node_info;

struct pdb_function_reader {
    pdb_pool *pool;
    profdb *db;
    const pdb_rules *rules;
    uint32_t block_count, function_limit; /* 0 until a tree is needed */
    path_block **blocks;
    uint32_t *function_positions; /* by id */
    PDB_ARRAY(known_function) functions;
    pdb_interner names;
    pdb_indexes symbols; /* by name: in the current tree, or 0 */
    pdb_indexes unplaced;
    pdb_value_reader values;
};

/* The values of one part that no summary holds. */
typedef struct remainder_sum {
    pdb_function_reader *reader;
    pdb_pool *pool;
    pdb_tree *tree;
    PDB_ARRAY(node_info) facts; /* by node */
    pdb_entry_sum *selves;      /* by category */
    bool all_positive;
} remainder_sum;

pdb_function_reader *pdb_function_reader_new(pdb_pool *pool, profdb *db) {
    pdb_function_reader *reader = PDB_NEW(pool, pdb_function_reader, 1);
    *reader = (pdb_function_reader){
        .pool = pool, .db = db, .rules = pdb_rules_new(pool, pdb_load_rules(pool, db)), .names.pool = pool};
    return reader;
}

const pdb_rules *pdb_function_reader_rules(const pdb_function_reader *reader) {
    return reader->rules;
}

static pdb_entry_sink add_paths;

static void prepare_for_trees(pdb_function_reader *reader) {
    reader->values = (pdb_value_reader){.pool = reader->pool, .db = reader->db, .level = PDB_PATHS, .sink = add_paths};
    reader->block_count = pdb_block_count(reader->db, PDB_PATHS);
    reader->blocks = PDB_NEW(reader->pool, path_block *, reader->block_count);
    reader->function_limit = pdb_symbol_limit(reader->db, PDB_PATHS);
    reader->function_positions = pdb_alloc_sparse(reader->pool, reader->function_limit, sizeof(uint32_t));
    PDB_PUSH(reader->pool, reader->functions, (known_function){0});
}

static _Noreturn void fail_missing(uint32_t path) {
    pdb_fail_damaged("path %u, or its frame, is missing", path);
}

static inline path_block *block_of(pdb_function_reader *reader, uint32_t path) {
    if (path >> PDB_BLOCK_BITS >= reader->block_count)
        fail_missing(path);
    path_block **block = &reader->blocks[path >> PDB_BLOCK_BITS];
    if (!*block) {
        *block = PDB_NEW(reader->pool, path_block, 1);
        pdb_load_block(reader->db, PDB_PATHS, path >> PDB_BLOCK_BITS, (*block)->stored);
    }
    return *block;
}

static uint32_t load_function(pdb_function_reader *reader, uint32_t id) {
    const char *name, *file;
    pdb_load_function(reader->pool, reader->db, id, &name, &file);
    known_function loaded = {id, pdb_intern_text(&reader->names, name), pdb_rules_match(reader->rules, name)};
    if (loaded.name == reader->symbols.count)
        PDB_PUSH(reader->pool, reader->symbols, 0);
    PDB_PUSH(reader->pool, reader->functions, loaded);
    return reader->function_positions[id] = (uint32_t)reader->functions.count - 1;
}

static uint32_t add_node(remainder_sum *rest, uint32_t parent, uint32_t path) {
    pdb_function_reader *reader = rest->reader;
    path_block *block = reader->blocks[path >> PDB_BLOCK_BITS];
    uint32_t id = block->stored[WITHIN(path)].symbol;
    if (!id || id >= reader->function_limit)
        fail_missing(path);
    uint32_t position = reader->function_positions[id] ? reader->function_positions[id] : load_function(reader, id);
    const known_function *function = &reader->functions.items[position];
    uint32_t *symbol = &reader->symbols.items[function->name], inherited = rest->facts.items[parent].inherited;
    if (!*symbol) /* the tree needs to know only how many symbols there are */
        *symbol = (uint32_t)rest->tree->symbols->count++;
    PDB_PUSH(rest->pool, rest->facts,
             (node_info){path, position, pdb_category_below(function->match, inherited),
                         pdb_category_at_leaf(function->match, inherited)});
    return block->nodes[WITHIN(path)] = pdb_tree_append(rest->tree, parent, *symbol);
}

static uint32_t node_of(remainder_sum *rest, uint32_t path) {
    pdb_function_reader *reader = rest->reader;
    uint32_t node = 0;
    for (const path_block *block; path && !(node = (block = block_of(reader, path))->nodes[WITHIN(path)]);
         path = block->stored[WITHIN(path)].parent)
        PDB_PUSH(reader->pool, reader->unplaced, path);
    while (reader->unplaced.count)
        node = add_node(rest, node, reader->unplaced.items[--reader->unplaced.count]);
    return node;
}

static void add_paths(void *context, const pdb_entry *entries, size_t count) {
    remainder_sum *rest = context;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        uint32_t node = node_of(rest, entry->node);
        node_info facts = rest->facts.items[node];
        rest->tree->self[node] = pdb_add(rest->tree->self[node], entry->value);
        rest->all_positive &= entry->value >= 0;
        pdb_entry self = {entry->line, rest->reader->functions.items[facts.function].id, entry->value};
        pdb_add_to_sum(&rest->selves[facts.category], &self, 1);
    }
}

static remainder_sum new_remainder(pdb_function_reader *reader) {
    if (!reader->blocks)
        prepare_for_trees(reader);
    pdb_pool *pool = pdb_pool_new(reader->pool);
    size_t categories = pdb_category_count(reader->rules);
    pdb_symbols *symbols = PDB_NEW(pool, pdb_symbols, 1);
    symbols->count = 1;
    remainder_sum rest = {.reader = reader,
                          .pool = pool,
                          .tree = pdb_tree_new(pool, symbols, 1),
                          .selves = PDB_NEW(pool, pdb_entry_sum, categories),
                          .all_positive = true};
    for (size_t category = 0; category < categories; category++)
        rest.selves[category].pool = pool;
    PDB_PUSH(pool, rest.facts, (node_info){.inherited = PDB_NONE, .category = PDB_CPU});
    return rest;
}

static void deliver(pdb_function_visitor visitor, const pdb_term *term, uint32_t list, pdb_entries entries) {
    if (entries.count)
        visitor.begin(visitor.context, term, list);
    for (size_t at = 0; at < entries.count; at += PDB_MAX_RUN)
        visitor.sink(visitor.context, entries.items + at,
                     entries.count - at < PDB_MAX_RUN ? entries.count - at : PDB_MAX_RUN);
}

static pdb_entries list_totals(const remainder_sum *rest, const bool *outermost, const pdb_int128 *below) {
    pdb_entries totals = {0};
    PDB_RESERVE(rest->pool, totals, 1);
    for (size_t node = 0; node < rest->facts.count; node++) {
        known_function *function = &rest->reader->functions.items[rest->facts.items[node].function];
        if (!function->total_at) {
            PDB_PUSH(rest->pool, totals, (pdb_entry){.node = function->id});
            function->total_at = (uint32_t)totals.count;
        }
        pdb_entry *total = &totals.items[function->total_at - 1];
        total->value = pdb_add(total->value, outermost[node] ? below[node] : 0);
    }
    PDB_EACH (total, totals)
        rest->reader->functions.items[rest->reader->function_positions[total->node]].total_at = 0;
    return totals;
}

static pdb_entries list_routes(const remainder_sum *rest, const bool *outermost, const pdb_int128 *below) {
    pdb_entries words = {0};
    uint32_t *positions =
        pdb_alloc_sparse(rest->pool, rest->reader->block_count, PDB_BLOCK_SIZE / 64 * sizeof(uint32_t));
    for (size_t node = 1; node < rest->facts.count; node++) {
        uint32_t path = rest->facts.items[node].path;
        if (!positions[path / 64]) {
            PDB_PUSH(rest->pool, words, (pdb_entry){.node = path / 64});
            positions[path / 64] = (uint32_t)words.count;
        }
        words.items[positions[path / 64] - 1].value |= (uint64_t)(outermost[node] && below[node]) << path % 64;
    }
    return words;
}

/* Returns whether all of its values were positive. */
static bool deliver_remainder(remainder_sum *rest, const pdb_term *term, pdb_function_visitor visitor) {
    pdb_function_reader *reader = rest->reader;
    if (visitor.totals || visitor.routes) {
        const bool *outermost = pdb_tree_outermost(rest->pool, rest->tree);
        const pdb_int128 *below = pdb_tree_totals(rest->pool, rest->tree);
        if (visitor.routes)
            deliver(visitor, term, PDB_ROUTES, list_routes(rest, outermost, below));
        if (visitor.totals)
            deliver(visitor, term, PDB_TOTALS, list_totals(rest, outermost, below));
    }
    for (uint32_t category = 0; category < pdb_category_count(reader->rules); category++)
        deliver(visitor, term, PDB_SELVES + category, rest->selves[category].entries);
    for (const node_info *facts = rest->facts.items + 1; facts < rest->facts.items + rest->facts.count; facts++) {
        reader->blocks[facts->path >> PDB_BLOCK_BITS]->nodes[WITHIN(facts->path)] = 0;
        reader->symbols.items[reader->functions.items[facts->function].name] = 0;
    }
    bool all_positive = rest->all_positive;
    pdb_pool_free(rest->pool);
    *rest = (remainder_sum){0};
    return all_positive;
}

static void add_step(remainder_sum *rest, const pdb_plan_step *step) {
    rest->reader->values.context = rest;
    pdb_read_plan_step(&rest->reader->values, step);
}

/* False if the step has no summary that follows the present rules. */
static bool deliver_summary(pdb_function_reader *reader, const pdb_plan_step *step, pdb_function_visitor visitor,
                            bool *all_positive) {
    /* A step that counts for nothing adds no routes. */
    if (!step->rollup_id || (visitor.routes && !step->multiplier))
        return false;
    sqlite3_stmt *row =
        pdb_sql(reader->db, "SELECT lists FROM function_summary WHERE rollup_id = ? AND rules_digest = ?", "ii",
                step->rollup_id, (int64_t)reader->rules->digest);
    if (!pdb_step(row))
        return false;
    pdb_slice rest = pdb_record_open(pdb_column_bytes(row, 0));
    for (uint32_t list = 0; list < PDB_SELVES + pdb_category_count(reader->rules); list++) {
        pdb_slice packed = pdb_record_take_slice(&rest);
        *all_positive &= list != PDB_ROUTES || packed.size;
        if (!packed.size || (list == PDB_ROUTES && !visitor.routes) || (list == PDB_TOTALS && !visitor.totals))
            continue;
        visitor.begin(visitor.context, &step->term, list);
        pdb_entries_unpack(packed, pdb_list_level(list), list == PDB_ROUTES ? 1 : step->multiplier, visitor.sink,
                           visitor.context);
    }
    pdb_poll();
    return true;
}

bool pdb_sum_functions(pdb_function_reader *reader, const pdb_plan_steps *steps, pdb_function_visitor visitor) {
    bool all_positive = true;
    remainder_sum rest = {0};
    PDB_EACH (step, *steps) {
        if (!deliver_summary(reader, step, visitor, &all_positive)) {
            if (!rest.reader)
                rest = new_remainder(reader);
            add_step(&rest, step);
        }
        if (rest.reader && (step + 1 == steps->items + steps->count || step[1].term.part != step->term.part))
            all_positive &= deliver_remainder(&rest, &step->term, visitor);
    }
    return all_positive;
}

bool pdb_sum_functions_from_paths(pdb_function_reader *reader, const pdb_plan_step *step,
                                  pdb_function_visitor visitor) {
    remainder_sum rest = new_remainder(reader);
    add_step(&rest, step);
    return deliver_remainder(&rest, &step->term, visitor);
}
