/* The threads that decode files while the caller's thread writes. */
#include "ingest/job.h"

#include "base/clock.h"
#include <pthread.h>
#include <signal.h>
#include <time.h>

/* Decoded files wait in memory, so there is a bound on their number and on their size on disk. */
enum { MAX_JOBS = 32, MAX_BYTES = 2 << 20 };

struct pdb_thread_pool {
    pdb_pool *pool;
    pthread_mutex_t lock;
    pthread_cond_t work_waits, job_done;
    pthread_t *threads;
    size_t thread_count;
    pdb_job *jobs[MAX_JOBS]; /* a ring */
    bool done[MAX_JOBS];
    size_t oldest, added; /* only the caller's thread changes these */
    size_t taken, started;
    int64_t bytes;
    bool stopping;
};

static void *work(void *context) {
    pdb_thread_pool *thread_pool = context;
    pthread_mutex_lock(&thread_pool->lock);
    while (!thread_pool->stopping) {
        if (thread_pool->taken == thread_pool->started) {
            pthread_cond_wait(&thread_pool->work_waits, &thread_pool->lock);
            continue;
        }
        size_t at = thread_pool->taken++;
        pthread_mutex_unlock(&thread_pool->lock);
        pdb_job_decode(thread_pool->jobs[at % MAX_JOBS]);
        pthread_mutex_lock(&thread_pool->lock);
        thread_pool->done[at % MAX_JOBS] = true;
        pthread_cond_signal(&thread_pool->job_done);
    }
    pthread_mutex_unlock(&thread_pool->lock);
    return NULL;
}

static void disband(void *context) {
    pdb_thread_pool *thread_pool = context;
    pthread_mutex_lock(&thread_pool->lock);
    thread_pool->stopping = true;
    pthread_cond_broadcast(&thread_pool->work_waits);
    pthread_mutex_unlock(&thread_pool->lock);
    for (size_t at = 0; at < thread_pool->thread_count; at++)
        pthread_join(thread_pool->threads[at], NULL);
    while (thread_pool->oldest < thread_pool->added)
        pdb_thread_pool_drop_oldest(thread_pool);
    pthread_cond_destroy(&thread_pool->job_done);
    pthread_cond_destroy(&thread_pool->work_waits);
    pthread_mutex_destroy(&thread_pool->lock);
}

pdb_thread_pool *pdb_thread_pool_new(pdb_pool *pool, size_t threads) {
    pdb_thread_pool *thread_pool = PDB_NEW(pool, pdb_thread_pool, 1);
    thread_pool->pool = pool;
    thread_pool->threads = PDB_NEW(pool, pthread_t, threads);
    pthread_mutex_init(&thread_pool->lock, NULL);
    pthread_cond_init(&thread_pool->work_waits, NULL);
    pthread_cond_init(&thread_pool->job_done, NULL);
    pdb_defer(pool, disband, thread_pool);
    /* Signals belong to the caller's threads. If the system grants fewer threads, those will do. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (thread_pool->thread_count < threads &&
           pthread_create(&thread_pool->threads[thread_pool->thread_count], NULL, work, thread_pool) == 0)
        thread_pool->thread_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread_pool;
}

bool pdb_thread_pool_has_room(const pdb_thread_pool *thread_pool) {
    size_t count = thread_pool->added - thread_pool->oldest;
    if (!thread_pool->thread_count || count == MAX_JOBS)
        return !count;
    return count < 2 || thread_pool->bytes < MAX_BYTES * (int64_t)(count < thread_pool->thread_count ? 8 : 1);
}

pdb_job *pdb_thread_pool_add(pdb_thread_pool *thread_pool, const pdb_target *target) {
    pdb_pool *pool = pdb_pool_new(thread_pool->pool);
    pdb_job *job = PDB_NEW(pool, pdb_job, 1);
    *job = (pdb_job){.pool = pool, .target = target};
    pdb_pool_move(job->pool, NULL);
    thread_pool->jobs[thread_pool->added++ % MAX_JOBS] = job;
    pdb_job_open(job);
    thread_pool->bytes += job->source.size;
    return job;
}

void pdb_thread_pool_start(pdb_thread_pool *thread_pool) {
    pthread_mutex_lock(&thread_pool->lock);
    for (; thread_pool->started < thread_pool->added; thread_pool->started++)
        thread_pool->done[thread_pool->started % MAX_JOBS] = false;
    pthread_cond_signal(&thread_pool->work_waits);
    pthread_mutex_unlock(&thread_pool->lock);
}

pdb_job *pdb_thread_pool_oldest(pdb_thread_pool *thread_pool, int64_t patience_ms) {
    pdb_job *job = thread_pool->jobs[thread_pool->oldest % MAX_JOBS];
    if (!thread_pool->thread_count) {
        if (patience_ms && !job->settled && (job->is_stream || job->source.size > MAX_BYTES))
            return NULL;
        pdb_job_decode(job);
        return job;
    }
    int64_t until_ns = pdb_now_ns() + patience_ms * 1000000;
    struct timespec until = {until_ns / PDB_SECOND, until_ns % PDB_SECOND};
    bool *done = &thread_pool->done[thread_pool->oldest % MAX_JOBS];
    pthread_mutex_lock(&thread_pool->lock);
    for (int late = 0; !*done && !late;)
        late = patience_ms ? pthread_cond_timedwait(&thread_pool->job_done, &thread_pool->lock, &until)
                           : pthread_cond_wait(&thread_pool->job_done, &thread_pool->lock);
    job = *done ? job : NULL;
    pthread_mutex_unlock(&thread_pool->lock);
    return job;
}

void pdb_thread_pool_drop_oldest(pdb_thread_pool *thread_pool) {
    pdb_job *job = thread_pool->jobs[thread_pool->oldest++ % MAX_JOBS];
    thread_pool->bytes -= job->source.size;
    pdb_pool_free(job->pool);
}
