/* The threads that answer requests. One thread reads and writes all connections, and must never wait. So it suspends a
 * connection whose request is complete, and queues the request here. Pushes have a lane of their own, so that no number
 * of them holds up a query or a health check. */
#include "serve/internal.h"
#include <pthread.h>

enum {
    PUSH_THREADS = 256,      /* they fill the next batch while one is being committed */
    SPARE_QUERY_THREADS = 8, /* beyond those that may run or wait for a reader */
};

/* A thread starts with a request, and ends when the queue is empty. */
typedef struct lane {
    serve_lanes *owner;
    serve_exchange *first, **last;
    int64_t threads, max_threads;
} lane;

struct serve_lanes {
    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    bool closed;
    lane queries, pushes;
};

static int answer(serve_exchange *exchange) {
    PDB_TRY(trap, &exchange->error);
    serve_route(exchange);
    return pdb_trap_leave(&trap);
}

static void *answer_queue(void *context) {
    lane *own = context;
    serve_lanes *lanes = own->owner;
    pthread_mutex_lock(&lanes->lock);
    for (serve_exchange *exchange; (exchange = own->first);) {
        if (!(own->first = exchange->next))
            own->last = &own->first;
        pthread_mutex_unlock(&lanes->lock);
        answer(exchange);
        exchange->answered = true;
        MHD_resume_connection(exchange->connection);
        pthread_mutex_lock(&lanes->lock);
    }
    own->threads--;
    pthread_cond_signal(&lanes->thread_ended);
    pthread_mutex_unlock(&lanes->lock);
    return NULL;
}

void serve_answer_later(serve_exchange *exchange) {
    serve_lanes *lanes = exchange->server->lanes;
    lane *own = exchange->is_push ? &lanes->pushes : &lanes->queries;
    pthread_t thread;
    pthread_mutex_lock(&lanes->lock);
    bool closed = lanes->closed;
    if (!closed && own->threads < own->max_threads && pthread_create(&thread, NULL, answer_queue, own) == 0) {
        pthread_detach(thread);
        own->threads++;
    }
    bool taken = !closed && own->threads;
    if (taken) {
        MHD_suspend_connection(exchange->connection);
        *own->last = exchange;
        own->last = &exchange->next;
    }
    pthread_mutex_unlock(&lanes->lock);
    if (!taken)
        pdb_fail(PROFDB_CANCELLED, closed ? "the server is stopping" : "the system lets the server start no thread");
}

serve_lanes *serve_lanes_new(pdb_pool *pool, const serve_settings *settings) {
    serve_lanes *lanes = PDB_NEW(pool, serve_lanes, 1);
    *lanes = (serve_lanes){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
        .queries = {.owner = lanes,
                    .last = &lanes->queries.first,
                    .max_threads = (SERVE_WAITING_PER_READER + 1) * settings->max_queries + SPARE_QUERY_THREADS},
        .pushes = {.owner = lanes, .last = &lanes->pushes.first, .max_threads = PUSH_THREADS}};
    return lanes;
}

void serve_lanes_drain(serve_lanes *lanes) {
    pthread_mutex_lock(&lanes->lock);
    lanes->closed = true;
    while (lanes->queries.threads || lanes->pushes.threads)
        pthread_cond_wait(&lanes->thread_ended, &lanes->lock);
    pthread_mutex_unlock(&lanes->lock);
}
