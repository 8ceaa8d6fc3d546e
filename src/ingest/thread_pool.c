/* The threads that decode files while the caller's thread writes. */
#include "ingest/job.h"

#include "base/clock.h"
#include <pthread.h>
#include <signal.h>
#include <time.h>

/* Decoded files wait in memory, so there is a bound on their number and on their size on disk. */
enum { MOST_JOBS = 32, MOST_BYTES = 2 << 20 };

struct pdb_crew {
    pdb_pool *pool;
    pthread_mutex_t lock;
    pthread_cond_t work_waits, job_done;
    pthread_t *threads;
    size_t thread_count;
    pdb_job *jobs[MOST_JOBS]; /* a ring */
    bool done[MOST_JOBS];
    size_t oldest, added; /* only the caller's thread changes these */
    size_t taken, started;
    int64_t bytes;
    bool stopping;
};

static void *work(void *context) {
    pdb_crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    while (!crew->stopping) {
        if (crew->taken == crew->started) {
            pthread_cond_wait(&crew->work_waits, &crew->lock);
            continue;
        }
        size_t at = crew->taken++;
        pthread_mutex_unlock(&crew->lock);
        pdb_job_decode(crew->jobs[at % MOST_JOBS]);
        pthread_mutex_lock(&crew->lock);
        crew->done[at % MOST_JOBS] = true;
        pthread_cond_signal(&crew->job_done);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static void disband(void *context) {
    pdb_crew *crew = context;
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->work_waits);
    pthread_mutex_unlock(&crew->lock);
    for (size_t at = 0; at < crew->thread_count; at++)
        pthread_join(crew->threads[at], NULL);
    while (crew->oldest < crew->added)
        pdb_crew_drop_oldest(crew);
    pthread_cond_destroy(&crew->job_done);
    pthread_cond_destroy(&crew->work_waits);
    pthread_mutex_destroy(&crew->lock);
}

pdb_crew *pdb_crew_new(pdb_pool *pool, size_t threads) {
    pdb_crew *crew = PDB_NEW(pool, pdb_crew, 1);
    crew->pool = pool;
    crew->threads = PDB_NEW(pool, pthread_t, threads);
    pthread_mutex_init(&crew->lock, NULL);
    pthread_cond_init(&crew->work_waits, NULL);
    pthread_cond_init(&crew->job_done, NULL);
    pdb_defer(pool, disband, crew);
    /* Signals belong to the caller's threads. If the system grants fewer threads, those will do. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (crew->thread_count < threads && pthread_create(&crew->threads[crew->thread_count], NULL, work, crew) == 0)
        crew->thread_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return crew;
}

bool pdb_crew_has_room(const pdb_crew *crew) {
    size_t count = crew->added - crew->oldest;
    if (!crew->thread_count || count == MOST_JOBS)
        return !count;
    return count < 2 || crew->bytes < MOST_BYTES * (int64_t)(count < crew->thread_count ? 8 : 1);
}

pdb_job *pdb_crew_add(pdb_crew *crew, const pdb_target *target) {
    pdb_pool *pool = pdb_pool_new(crew->pool);
    pdb_job *job = PDB_NEW(pool, pdb_job, 1);
    *job = (pdb_job){.pool = pool, .target = target};
    pdb_pool_move(job->pool, NULL);
    crew->jobs[crew->added++ % MOST_JOBS] = job;
    pdb_job_open(job);
    crew->bytes += job->source.size;
    return job;
}

void pdb_crew_start(pdb_crew *crew) {
    pthread_mutex_lock(&crew->lock);
    for (; crew->started < crew->added; crew->started++)
        crew->done[crew->started % MOST_JOBS] = false;
    pthread_cond_signal(&crew->work_waits);
    pthread_mutex_unlock(&crew->lock);
}

pdb_job *pdb_crew_oldest(pdb_crew *crew, int64_t patience_ms) {
    pdb_job *job = crew->jobs[crew->oldest % MOST_JOBS];
    if (!crew->thread_count) {
        if (patience_ms && !job->settled && (job->is_stream || job->source.size > MOST_BYTES))
            return NULL;
        pdb_job_decode(job);
        return job;
    }
    int64_t until_ns = pdb_now_ns() + patience_ms * 1000000;
    struct timespec until = {until_ns / PDB_SECOND, until_ns % PDB_SECOND};
    bool *done = &crew->done[crew->oldest % MOST_JOBS];
    pthread_mutex_lock(&crew->lock);
    for (int late = 0; !*done && !late;)
        late = patience_ms ? pthread_cond_timedwait(&crew->job_done, &crew->lock, &until)
                           : pthread_cond_wait(&crew->job_done, &crew->lock);
    job = *done ? job : NULL;
    pthread_mutex_unlock(&crew->lock);
    return job;
}

void pdb_crew_drop_oldest(pdb_crew *crew) {
    pdb_job *job = crew->jobs[crew->oldest++ % MOST_JOBS];
    crew->bytes -= job->source.size;
    pdb_pool_free(job->pool);
}
