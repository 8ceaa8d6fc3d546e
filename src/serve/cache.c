/* The latest revision's answers, bounded in bytes and in number. The least recently used go first. */
#include "serve/internal.h"
#include <pthread.h>

/* Few enough to search one by one. */
enum { MAX_ANSWERS = 512, OVERHEAD_BYTES = 8192 };

struct serve_cache {
    pthread_mutex_t lock;
    int64_t bytes;
    serve_answer *newest;
};

static void release(void *held) {
    serve_answer *answer = held;
    if (--answer->references == 0)
        pdb_pool_free(answer->pool);
}

static void release_from(serve_answer *answer) {
    while (answer) {
        serve_answer *older = answer->older;
        release(answer);
        answer = older;
    }
}

static void empty(void *cache) {
    release_from(((serve_cache *)cache)->newest);
}

serve_cache *serve_cache_new(pdb_pool *pool, int64_t bytes) {
    serve_cache *cache = PDB_NEW(pool, serve_cache, 1);
    *cache = (serve_cache){.lock = PTHREAD_MUTEX_INITIALIZER, .bytes = bytes};
    pdb_defer(pool, empty, cache);
    return cache;
}

serve_answer *serve_answer_new(pdb_pool *pool, const char *key) {
    pdb_pool *own = pdb_pool_new(pool);
    serve_answer *answer = PDB_NEW(own, serve_answer, 1);
    *answer = (serve_answer){.pool = own, .references = 1, .key = pdb_strdup(own, key), .content = pdb_buffer_new(own)};
    pdb_pool_move(own, NULL);
    pdb_defer(pool, release, answer);
    return answer;
}

static serve_answer **place_of(serve_cache *cache, const char *key, int64_t revision) {
    serve_answer **place = &cache->newest;
    while (*place && !((*place)->revision == revision && pdb_same((*place)->key, key)))
        place = &(*place)->older;
    return place;
}

static void put_first(serve_cache *cache, serve_answer *answer) {
    answer->older = cache->newest;
    cache->newest = answer;
}

serve_answer *serve_cache_find(pdb_pool *pool, serve_cache *cache, const char *key, int64_t revision) {
    pthread_mutex_lock(&cache->lock);
    serve_answer **place = place_of(cache, key, revision), *found = *place;
    if (found) {
        *place = found->older;
        put_first(cache, found);
        found->references++;
    }
    pthread_mutex_unlock(&cache->lock);
    if (found)
        pdb_defer(pool, release, found);
    return found;
}

static int64_t size_of(const serve_answer *answer) {
    return (int64_t)(answer->content.capacity + strlen(answer->key)) + OVERHEAD_BYTES;
}

/* Unlinks and returns the answers that do not fit, and those from an older revision than the newest. */
static serve_answer *evict(serve_cache *cache) {
    serve_answer **place = &cache->newest;
    for (int64_t count = 0, room = cache->bytes; *place; place = &(*place)->older)
        if (++count > MAX_ANSWERS || (room -= size_of(*place)) < 0 || (*place)->revision != cache->newest->revision)
            break;
    serve_answer *excess = *place;
    *place = NULL;
    return excess;
}

void serve_cache_keep(serve_cache *cache, serve_answer *answer) {
    serve_answer *excess = NULL;
    pthread_mutex_lock(&cache->lock);
    bool is_stale = cache->newest && cache->newest->revision > answer->revision;
    if (!is_stale && size_of(answer) <= cache->bytes / 2 && !*place_of(cache, answer->key, answer->revision)) {
        answer->references++;
        put_first(cache, answer);
        excess = evict(cache);
    }
    pthread_mutex_unlock(&cache->lock);
    release_from(excess);
}
