/* Counting the routes to each function without a call tree. Each stored path is a route, except that paths whose
 * functions have the same names are one. Few are, so they are counted first and the repeats taken off afterwards. */
#include "query/flat_merge.h"

enum { WORDS = PDB_BLOCK_SIZE / 64 };

/* Nodes are numbered by their place among the reached blocks. 0 is the root, and so stands for no child or sibling. */
typedef struct route_node {
    uint32_t child, sibling;
    uint32_t symbol : 31, counted : 1;
} route_node;

typedef struct counter {
    pdb_pool *pool;
    const pdb_symbol_cache *cache;
    int64_t *routes;
    route_node *nodes;
    uint8_t *namesakes; /* by node: how many children have a symbol that several functions share, up to 2 */
    PDB_ARRAY(uint64_t) children;
    pdb_indexes waiting; /* sets of nodes that are one route, each followed by its size */
} counter;

static void count_block(counter *count, const pdb_node *stored, uint32_t block, const uint32_t *places,
                        pdb_route_bits bits) {
    const pdb_symbol_cache *cache = count->cache;
    for (uint32_t at = !block; at < PDB_BLOCK_SIZE; at++) {
        size_t word = (size_t)block * WORDS + at / 64;
        uint32_t function = stored[at].symbol, callers = places[stored[at].parent >> PDB_BLOCK_BITS];
        bool counted = bits.words[word] >> at % 64 & 1;
        uint32_t symbol = function < cache->id_limit ? pdb_symbol_info_of(cache, function)->symbol : 0;
        count->routes[symbol] += counted;
        if (!count->nodes || !symbol || !bits.reached[word] || callers == PDB_NONE)
            continue;
        uint32_t node = places[block] + at, parent = callers + (stored[at].parent & (PDB_BLOCK_SIZE - 1));
        count->nodes[node] = (route_node){.sibling = count->nodes[parent].child, .symbol = symbol, .counted = counted};
        count->nodes[parent].child = node;
        count->namesakes[parent] += cache->shared.items[symbol] && count->namesakes[parent] < 2;
    }
}

static int compare_children(const void *left, const void *right, void *context) {
    (void)context;
    return PDB_ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* Takes the last waiting set. Those of its nodes' children that have one symbol are the next sets. */
static void join_children(counter *count) {
    uint32_t size = count->waiting.items[--count->waiting.count];
    count->children.count = 0;
    for (uint32_t left = size; left; left--) {
        uint32_t parent = count->waiting.items[--count->waiting.count];
        count->namesakes[parent] = 0;
        for (uint32_t child = count->nodes[parent].child; child; child = count->nodes[child].sibling)
            if (size > 1 || count->cache->shared.items[count->nodes[child].symbol])
                PDB_PUSH(count->pool, count->children, pdb_pair(count->nodes[child].symbol, child));
    }
    const uint64_t *children = count->children.items;
    pdb_sort(count->children.items, count->children.count, sizeof *children, compare_children, NULL);
    for (size_t start = 0, end; start < count->children.count; start = end) {
        int64_t counted = 0;
        for (end = start; end < count->children.count && children[end] >> 32 == children[start] >> 32; end++)
            counted += count->nodes[(uint32_t)children[end]].counted;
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
        count.nodes = PDB_NEW(pool, route_node, node_count);
        count.namesakes = PDB_NEW(pool, uint8_t, node_count);
    }
    pdb_node stored[PDB_BLOCK_SIZE];
    for (uint32_t block = 0; block < bits.block_count; block++)
        if (places[block] != PDB_NONE) {
            pdb_load_block(db, PDB_PATHS, block, stored);
            count_block(&count, stored, block, places, bits);
            pdb_poll();
        }
    /* Callers come first, so a node that is part of a larger set has been dealt with by the time it is met here. */
    for (uint32_t node = 0; count.nodes && node < node_count; node++) {
        if (count.namesakes[node] < 2)
            continue;
        PDB_PUSH(pool, count.waiting, node);
        PDB_PUSH(pool, count.waiting, 1);
        while (count.waiting.count)
            join_children(&count);
    }
    pdb_pool_free(pool);
    return count.routes;
}
