/* The handles that queries run on, one for each query that may run at once. */
#include "base/clock.h"
#include "serve/internal.h"
#include <pthread.h>

enum { LOCK_WAIT_MS = 5000 };

typedef struct reader {
    serve_readers *owner;
    profdb *db;
    struct reader *next_idle;
} reader;

struct serve_readers {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    reader *idle;
    int64_t waiting;

    pthread_mutex_t watcher_lock;
    profdb *watcher; /* only reads the revision, so that cached answers and polls never wait for a query */
};

serve_readers *serve_readers_new(pdb_pool *pool, const serve_settings *settings) {
    profdb_open_options options = PROFDB_OPTIONS(profdb_open_options, .wait_ms = LOCK_WAIT_MS);
    serve_readers *readers = PDB_NEW(pool, serve_readers, 1);
    *readers = (serve_readers){.lock = PTHREAD_MUTEX_INITIALIZER,
                               .returned = PTHREAD_COND_INITIALIZER,
                               .watcher_lock = PTHREAD_MUTEX_INITIALIZER,
                               .watcher = pdb_open_in_pool(pool, settings->db_path, &options)};
    options.query_time_ms = (settings->query_time_ns + 999999) / 1000000;
    options.query_memory_bytes = settings->query_memory;
    for (int64_t count = 0; count < settings->max_queries; count++) {
        reader *made = PDB_NEW(pool, reader, 1);
        *made = (reader){
            .owner = readers, .db = pdb_open_in_pool(pool, settings->db_path, &options), .next_idle = readers->idle};
        readers->idle = made;
    }
    return readers;
}

int64_t serve_revision(serve_readers *readers) {
    int64_t revision = 0;
    profdb_error error;
    pthread_mutex_lock(&readers->watcher_lock);
    int status = profdb_revision(readers->watcher, &revision, &error);
    pthread_mutex_unlock(&readers->watcher_lock);
    pdb_check(status, &error);
    return revision;
}

static void return_reader(void *borrowed) {
    reader *done = borrowed;
    serve_readers *readers = done->owner;
    profdb_snapshot_end(done->db);
    pthread_mutex_lock(&readers->lock);
    done->next_idle = readers->idle;
    readers->idle = done;
    pthread_cond_signal(&readers->returned);
    pthread_mutex_unlock(&readers->lock);
}

/* NULL if the queue is full, or none comes back within a query's time. */
static reader *wait_for_reader(serve_readers *readers, const serve_settings *settings) {
    int64_t until_ns = pdb_now_ns() + (settings->query_time_ns < PDB_HOUR ? settings->query_time_ns : PDB_HOUR);
    struct timespec until = {until_ns / PDB_SECOND, until_ns % PDB_SECOND};
    pthread_mutex_lock(&readers->lock);
    bool may_wait = readers->waiting++ < SERVE_WAITING_PER_READER * settings->max_queries;
    while (!readers->idle && may_wait)
        may_wait = pthread_cond_timedwait(&readers->returned, &readers->lock, &until) == 0;
    reader *taken = readers->idle;
    if (taken)
        readers->idle = taken->next_idle;
    readers->waiting--;
    pthread_mutex_unlock(&readers->lock);
    return taken;
}

profdb *serve_borrow_reader(pdb_pool *pool, serve_exchange *exchange) {
    reader *taken = wait_for_reader(exchange->server->readers, &exchange->server->settings);
    if (!taken)
        SERVE_REFUSE(exchange, 429, "too many queries are running and waiting (--max-queries); try again shortly");
    pdb_defer(pool, return_reader, taken);
    profdb_error error;
    pdb_check(profdb_snapshot_begin(taken->db, &error), &error);
    return taken->db;
}
