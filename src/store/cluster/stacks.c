/* From the ids of a cluster's stacks and paths to the nodes of a read. */
#include "store/cluster/reading.h"

/* A query sizes its tables before it knows what its sums reach. */
enum { MAX_NODES = 1 << 26, MAX_SYMBOLS = 1 << 26, MAX_ASKED = 1 << 20 };

/* A row of `stacks`. */
typedef struct segment {
    uint64_t id, base;
    pdb_slice symbols; /* NULL until it has come */
} segment;

typedef struct resolver {
    pdb_pool *pool;
    pdb_cluster_read *read;
    pdb_node_table *table;
    PDB_ARRAY(segment) segments;
    pdb_map positions, asked_symbols;
    pdb_hashes symbols;
} resolver;

static void want(resolver *self, uint64_t id) {
    if (id && !pdb_map_get(&self->table->by_hash, id) &&
        pdb_map_add(&self->positions, id, (uint32_t)self->segments.count + 1) > self->segments.count)
        PDB_PUSH(self->pool, self->segments, (segment){.id = id});
}

static void take_segment(resolver *self, pdb_slice *rows) {
    segment own = {.id = pdb_take_number(rows, 8)};
    own.base = pdb_take_number(rows, 8);
    size_t count = pdb_take_length(rows);
    own.symbols = (pdb_slice){rows->data, count * 8};
    while (count--) {
        uint64_t symbol = pdb_take_number(rows, 8);
        if (pdb_map_add(&self->asked_symbols, symbol, (uint32_t)self->asked_symbols.used + 1) > self->symbols.count)
            PDB_PUSH(self->pool, self->symbols, symbol);
    }
    uint32_t position = pdb_map_get(&self->positions, own.id);
    if (!position || position > self->segments.count || !own.symbols.size)
        pdb_fail_reply();
    self->segments.items[position - 1] = own;
    want(self, own.base);
}

static _Noreturn void fail_missing(const char *what, uint64_t id) {
    pdb_fail(PROFDB_CORRUPT, "the cluster lacks the %s %llu; a replica may lag, or rows were deleted by hand", what,
             (unsigned long long)id);
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each bit of the stack's depth */
static uint32_t node_of(resolver *self, uint64_t id, int bits_left) {
    pdb_node_table *table = self->table;
    uint32_t node = id ? pdb_map_get(&table->by_hash, id) : 0;
    if (node || !id)
        return node;
    segment own = self->segments.items[pdb_map_get(&self->positions, id) - 1];
    if (!own.symbols.data || !bits_left)
        fail_missing("stack", id);
    node = node_of(self, own.base, bits_left - 1);
    while (own.symbols.size) {
        uint64_t hash = pdb_take_number(&own.symbols, 8);
        pdb_node next = {.parent = node, .symbol = pdb_map_get(&table->symbols, hash)};
        if (!next.symbol)
            fail_missing("frame", hash);
        if (table->nodes.count >= MAX_NODES || next.symbol >= MAX_SYMBOLS)
            pdb_fail(PROFDB_LIMIT, "the selection has more than 2^26 calls or frames; narrow it");
        PDB_RESERVE(self->read->pool, table->nodes, 1);
        node = pdb_map_add(&table->children, pdb_pair(next.parent, next.symbol), (uint32_t)table->nodes.count);
        if (node == table->nodes.count)
            table->nodes.items[table->nodes.count++] = next;
    }
    return pdb_map_add(&table->by_hash, id, node);
}

void pdb_resolve_stacks(pdb_cluster_read *read, pdb_level level, const char *scope, pdb_hashes wanted) {
    pdb_pool *pool = pdb_scratch();
    resolver self = {
        .pool = pool, .read = read, .table = &read->levels[level], .positions.pool = pool, .asked_symbols.pool = pool};
    PDB_EACH (id, wanted)
        want(&self, *id);
    /* Each round asks for the bases that the one before has named. */
    for (size_t asked = 0; asked < self.segments.count;) {
        pdb_hashes ids = {0};
        for (; asked < self.segments.count && ids.count < MAX_ASKED; asked++)
            PDB_PUSH(pool, ids, self.segments.items[asked].id);
        pdb_slice rows =
            pdb_ask(pool, read->cluster,
                    "SELECT id, base, symbols FROM %s.stacks WHERE %s AND level = %d AND id IN %s LIMIT 1 BY id",
                    read->cluster->database, scope, (int)level, pdb_set_literal(pool, &ids));
        while (rows.size)
            take_segment(&self, &rows);
    }
    pdb_resolve_symbols(read, level, scope, &self.symbols);
    PDB_EACH (each, self.segments)
        node_of(&self, each->id, 64);
    pdb_pool_free(pool);
}

uint32_t pdb_cluster_block_count(profdb *db, pdb_level level) {
    (void)db, (void)level;
    return MAX_NODES / PDB_BLOCK_SIZE;
}

uint32_t pdb_cluster_symbol_limit(profdb *db, pdb_level level) {
    (void)db, (void)level;
    return MAX_SYMBOLS;
}

void pdb_cluster_load_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    const pdb_node_table *table = &pdb_read_of(db)->levels[level];
    for (size_t at = 0, id = (size_t)block * PDB_BLOCK_SIZE; at < PDB_BLOCK_SIZE; at++, id++)
        nodes[at] = id < table->nodes.count ? table->nodes.items[id] : (pdb_node){0};
}
