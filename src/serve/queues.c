/* The threads that answer requests. One thread reads and writes all connections, and must never wait. So it suspends a
 * connection whose request is complete, and queues the request here. Pushes have a queue of their own, so that no
 * number of them holds up a query or a health check. */
#include "serve/internal.h"
#include <pthread.h>

enum {
    PUSH_THREADS = 256,      /* they fill the next batch while one is being committed */
    SPARE_QUERY_THREADS = 8, /* beyond those that may run or wait for a reader */
};

/* A thread starts with a request, and ends when the queue is empty. */
typedef struct queue {
    serve_queues *owner;
    serve_exchange *first, **last;
    int64_t threads, max_threads;
} queue;

struct serve_queues {
    pthread_mutex_t lock;
    pthread_cond_t thread_ended;
    bool closed;
    queue queries, pushes;
};

static void *run_queue(void *context) {
    queue *own = context;
    serve_queues *queues = own->owner;
    pthread_mutex_lock(&queues->lock);
    for (serve_exchange *exchange; (exchange = own->first);) {
        if (!(own->first = exchange->next))
            own->last = &own->first;
        pthread_mutex_unlock(&queues->lock);
        serve_run_route(exchange);
        exchange->answered = true;
        MHD_resume_connection(exchange->connection);
        pthread_mutex_lock(&queues->lock);
    }
    own->threads--;
    pthread_cond_signal(&queues->thread_ended);
    pthread_mutex_unlock(&queues->lock);
    return NULL;
}

int serve_enqueue(serve_exchange *exchange) {
    PDB_TRY(trap, &exchange->error);
    serve_queues *queues = exchange->server->queues;
    queue *own = exchange->is_push ? &queues->pushes : &queues->queries;
    pthread_t thread;
    pthread_mutex_lock(&queues->lock);
    bool closed = queues->closed;
    if (!closed && own->threads < own->max_threads && pthread_create(&thread, NULL, run_queue, own) == 0) {
        pthread_detach(thread);
        own->threads++;
    }
    bool taken = !closed && own->threads;
    if (taken) {
        MHD_suspend_connection(exchange->connection);
        *own->last = exchange;
        own->last = &exchange->next;
    }
    pthread_mutex_unlock(&queues->lock);
    if (!taken)
        pdb_fail(PROFDB_CANCELLED, closed ? "the server is stopping" : "the system lets the server start no thread");
    return pdb_trap_leave(&trap);
}

serve_queues *serve_queues_new(pdb_pool *pool, const serve_settings *settings) {
    serve_queues *queues = PDB_NEW(pool, serve_queues, 1);
    *queues = (serve_queues){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .thread_ended = PTHREAD_COND_INITIALIZER,
        .queries = {.owner = queues,
                    .last = &queues->queries.first,
                    .max_threads = (SERVE_WAITING_PER_READER + 1) * settings->max_queries + SPARE_QUERY_THREADS},
        .pushes = {.owner = queues, .last = &queues->pushes.first, .max_threads = PUSH_THREADS}};
    return queues;
}

void serve_queues_drain(serve_queues *queues) {
    pthread_mutex_lock(&queues->lock);
    queues->closed = true;
    while (queues->queries.threads || queues->pushes.threads)
        pthread_cond_wait(&queues->thread_ended, &queues->lock);
    pthread_mutex_unlock(&queues->lock);
}
