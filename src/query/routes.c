/* Counting the routes to each function without a call tree. Each stored path is a route, except that paths whose
 * functions have the same names are one. Few are, so they are counted first and the repeats taken off afterwards. */
#include "query/flat_merge.h"

enum { WORDS = PDB_BLOCK_SIZE / 64 };

/* Nodes are numbered by their place among the reached blocks. 0 is the root, and so stands for no child or sibling. */
typedef struct route_node {
    uint32_t child, sibling;
    uint32_t symbol; /* times 2, plus 1 if the node is counted */
} route_node;

typedef struct counter {
    pdb_pool *pool;
    const pdb_symbol_cache *cache;
    int64_t *routes;
    route_node *nodes;
    uint32_t *symbols;   /* by function: its symbol times 2, plus 1 if other functions have that too */
    pdb_indexes callers; /* of the nodes that have such a symbol */
    bool *joined;        /* by node: its children have been looked at */
    PDB_ARRAY(uint64_t) children;
    pdb_indexes waiting; /* sets of nodes that are one route, each followed by its size */
} counter;

static void count_block(counter *count, const pdb_node *stored, uint32_t block, const uint32_t *places,
                        pdb_route_bits bits) {
    const uint32_t *symbols = count->symbols, limit = count->cache->id_limit, first = places[block];
    route_node *nodes = count->nodes;
    int64_t *routes = count->routes;
    for (uint32_t at = !block; at < PDB_BLOCK_SIZE; at++) {
        uint32_t counted = bits.words[(size_t)block * WORDS + at / 64] >> at % 64 & 1;
        uint32_t symbol = symbols[stored[at].symbol < limit ? stored[at].symbol : 0];
        routes[symbol / 2] += counted;
        uint32_t callers = places[stored[at].parent >> PDB_BLOCK_BITS];
        if (!nodes)
            continue;
        nodes[first + at] = (route_node){.symbol = (symbol & ~1U) | counted};
        if (!symbol || callers == PDB_NONE)
            continue;
        uint32_t parent = callers + (stored[at].parent & (PDB_BLOCK_SIZE - 1));
        nodes[first + at].sibling = nodes[parent].child;
        nodes[parent].child = first + at;
        if (symbol & 1)
            PDB_PUSH(count->pool, count->callers, parent);
    }
}

static int compare_children(const void *left, const void *right) {
    return PDB_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Takes the last waiting set. Those of its nodes' children that have one symbol are the next sets. */
static void join_children(counter *count) {
    uint32_t size = count->waiting.items[--count->waiting.count];
    count->children.count = 0;
    for (uint32_t left = size; left; left--) {
        uint32_t parent = count->waiting.items[--count->waiting.count];
        count->joined[parent] = true;
        for (uint32_t child = count->nodes[parent].child; child; child = count->nodes[child].sibling)
            if (size > 1 || count->cache->shared.items[count->nodes[child].symbol / 2])
                PDB_PUSH(count->pool, count->children, pdb_pair(count->nodes[child].symbol / 2, child));
    }
    const uint64_t *children = count->children.items;
    PDB_SORT(count->children, compare_children);
    for (size_t start = 0, end; start < count->children.count; start = end) {
        int64_t counted = 0;
        for (end = start; end < count->children.count && children[end] >> 32 == children[start] >> 32; end++)
            counted += count->nodes[(uint32_t)children[end]].symbol & 1;
        if (end - start < 2)
            continue;
        count->routes[children[start] >> 32] -= counted ? counted - 1 : 0;
        for (size_t at = start; at < end; at++)
            PDB_PUSH(count->pool, count->waiting, (uint32_t)children[at]);
        PDB_PUSH(count->pool, count->waiting, (uint32_t)(end - start));
    }
}

int64_t *pdb_count_routes(pdb_pool *parent, profdb *db, const pdb_symbol_cache *cache, pdb_route_bits bits) {
    pdb_pool *pool = pdb_pool_new(parent);
    counter count = {.pool = pool, .cache = cache, .routes = PDB_NEW(parent, int64_t, cache->symbols->count)};
    uint32_t *places = PDB_NEW(pool, uint32_t, bits.block_count), node_count = 0;
    for (uint32_t block = 0; block < bits.block_count; block++) {
        bool is_reached = !block || memchr(bits.reached + (size_t)block * WORDS, true, WORDS);
        places[block] = is_reached ? node_count : PDB_NONE;
        node_count += is_reached * PDB_BLOCK_SIZE;
    }
    if (memchr(cache->shared.items, true, cache->shared.count)) {
        count.nodes = pdb_resize(pool, NULL, node_count, sizeof(route_node));
        count.nodes[0] = (route_node){0};
        count.joined = PDB_NEW(pool, bool, node_count);
    }
    count.symbols = pdb_alloc_sparse(pool, cache->id_limit, sizeof(uint32_t));
    for (const pdb_map_slot *slot = cache->function_positions.slots;
         slot && slot <= cache->function_positions.slots + cache->function_positions.mask; slot++)
        if (slot->value) {
            uint32_t symbol = pdb_symbol_info_of(cache, (uint32_t)slot->key)->symbol;
            count.symbols[slot->key] = symbol * 2 + cache->shared.items[symbol];
        }
    pdb_node stored[PDB_BLOCK_SIZE];
    for (uint32_t block = 0; block < bits.block_count; block++)
        if (places[block] != PDB_NONE) {
            pdb_load_block(db, PDB_PATHS, block, stored);
            count_block(&count, stored, block, places, bits);
            pdb_poll();
        }
    /* Callers come first, so a node that is part of a larger set has been dealt with by the time it is met here. */
    uint8_t *shared_children = PDB_NEW(pool, uint8_t, count.nodes ? node_count : 1);
    PDB_EACH (caller, count.callers)
        shared_children[*caller] += shared_children[*caller] < 2;
    for (const uint8_t *next = shared_children;
         count.nodes && (next = memchr(next, 2, (size_t)(shared_children + node_count - next))); next++) {
        uint32_t node = (uint32_t)(next - shared_children);
        if (count.joined[node])
            continue;
        PDB_PUSH(pool, count.waiting, node);
        PDB_PUSH(pool, count.waiting, 1);
        while (count.waiting.count)
            join_children(&count);
    }
    pdb_pool_free(pool);
    return count.routes;
}
