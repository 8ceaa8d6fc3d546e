/* From the ids of a cluster's stacks and paths to the nodes of a read. */
#include "store/cluster/reading.h"

/* A query sizes its tables before it knows what its sums reach. */
enum { MAX_NODES = 1 << 26, MAX_SYMBOLS = 1 << 26, MAX_IDS = 1 << 20 };

/* A row of `stacks`. */
typedef struct segment {
    uint64_t id, base;
    pdb_slice symbols; /* NULL until it has come */
} segment;

typedef struct call {
    uint64_t id, symbol;
} call;

typedef struct resolver {
    pdb_pool *pool;
    pdb_cluster_read *read;
    pdb_node_table *table;
    PDB_ARRAY(segment) segments;
    pdb_map positions, asked_symbols;
    pdb_hashes symbols;
    PDB_ARRAY(call) calls; /* leaf first */
} resolver;

static void want(resolver *self, uint64_t id) {
    if (id && !pdb_map_get(&self->table->by_hash, id) &&
        pdb_map_index(&self->positions, id, self->segments.count) == self->segments.count)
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
    want(self, own.id);
    uint32_t position = pdb_map_get(&self->positions, own.id);
    if (!own.symbols.size)
        pdb_fail_reply();
    if (position)
        self->segments.items[position - 1] = own;
    want(self, own.base);
}

static _Noreturn void fail_missing(const char *what, uint64_t id) {
    pdb_fail(PROFDB_CORRUPT, "the cluster lacks the %s %llu; a replica may lag, or rows were deleted by hand", what,
             (unsigned long long)id);
}

/* Lists the calls from the stack's leaf up to the first that is a node already, and returns that node. */
static uint32_t list_new_calls(resolver *self, uint64_t id) {
    uint32_t node = 0;
    while (id && !(node = pdb_map_get(&self->table->by_hash, id))) {
        segment own = self->segments.items[pdb_map_get(&self->positions, id) - 1];
        size_t count = own.symbols.size / sizeof(uint64_t);
        PDB_RESERVE(self->pool, self->calls, count + 1);
        call *calls = self->calls.items + self->calls.count;
        uint64_t hash = own.base;
        for (size_t at = count; at--;) {
            calls[at].symbol = pdb_take_number(&own.symbols, 8);
            calls[at].id = hash = pdb_hash_pair(hash, calls[at].symbol);
            pdb_map_prefetch(&self->table->by_hash, hash);
        }
        if (hash != id)
            fail_missing("stack", id);
        for (size_t at = 0; at < count; at++, self->calls.count++)
            if ((node = pdb_map_get(&self->table->by_hash, calls[at].id)))
                return node;
        id = own.base;
    }
    return node;
}

static void add_nodes(resolver *self, uint64_t id) {
    pdb_node_table *table = self->table;
    for (uint32_t parent = list_new_calls(self, id); self->calls.count;) {
        call own = self->calls.items[--self->calls.count];
        pdb_node node = {.parent = parent, .symbol = pdb_map_get(&table->symbols, own.symbol)};
        if (!node.symbol)
            fail_missing("frame", own.symbol);
        if (table->nodes.count >= MAX_NODES || node.symbol >= MAX_SYMBOLS)
            pdb_fail(PROFDB_LIMIT, "the selection has more than 2^26 calls or frames; narrow it");
        PDB_PUSH(self->read->pool, table->nodes, node);
        parent = pdb_map_add(&table->by_hash, own.id, (uint32_t)table->nodes.count - 1);
    }
}

static void fetch(resolver *self, const char *scope, const char *condition) {
    pdb_slice rows =
        pdb_fetch(self->pool, self->read->cluster, "SELECT id, base, symbols FROM %s.stacks WHERE %s%s LIMIT 1 BY id",
                  self->read->cluster->database, scope, condition);
    while (rows.size)
        take_segment(self, &rows);
}

/* Whether fetching all rows is cheaper. Asking for a stack by id costs several times as much as reading its row. */
static bool wants_most(const resolver *self, const char *scope) {
    enum { MIN_WANTED = 5000, ROWS_PER_LOOKUP = 6 };
    if (self->segments.count < MIN_WANTED)
        return false;
    pdb_slice row = pdb_fetch(self->pool, self->read->cluster, "SELECT uniq(id) FROM %s.stacks WHERE %s",
                              self->read->cluster->database, scope);
    return row.size && pdb_take_number(&row, 8) < self->segments.count * ROWS_PER_LOOKUP;
}

void pdb_resolve_stacks(pdb_cluster_read *read, pdb_level level, const char *scope, pdb_hashes wanted) {
    pdb_pool *pool = pdb_scratch();
    resolver self = {
        .pool = pool, .read = read, .table = &read->levels[level], .positions.pool = pool, .asked_symbols.pool = pool};
    const char *of_level = pdb_format(pool, "%s AND level = %d", scope, (int)level);
    pdb_map_reserve(&self.positions, wanted.count < MAX_IDS ? wanted.count : MAX_IDS);
    PDB_EACH (id, wanted)
        want(&self, *id);
    size_t wanted_count = self.segments.count;
    if (wants_most(&self, of_level))
        fetch(&self, of_level, "");
    /* Each round asks for the bases that the one before has named. */
    for (size_t asked = 0; asked < self.segments.count;) {
        pdb_hashes ids = {0};
        for (; asked < self.segments.count && ids.count < MAX_IDS; asked++)
            if (!self.segments.items[asked].symbols.data)
                PDB_PUSH(pool, ids, self.segments.items[asked].id);
        if (ids.count)
            fetch(&self, of_level, pdb_format(pool, " AND id IN %s", pdb_set_literal(pool, &ids)));
    }
    pdb_resolve_symbols(read, level, scope, &self.symbols);
    pdb_map_reserve(&self.table->by_hash, self.segments.count * 2);
    for (size_t at = 0; at < wanted_count; at++)
        add_nodes(&self, self.segments.items[at].id);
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
