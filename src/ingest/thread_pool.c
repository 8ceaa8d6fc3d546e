/* The threads that decode files while the caller's thread writes. */
#include "ingest/job.h"

#include "base/clock.h"
#include "base/thread.h"

/* Decoded files wait in memory, so there is a bound on their number and on their size on disk. While some threads
 * have no job, the bound on size is IDLE_FACTOR times as large. */
enum { MAX_JOBS = 128, MAX_BYTES = 4 << 20, IDLE_FACTOR = 4 };

struct pdb_thread_pool {
    pdb_workers workers;
    size_t oldest; /* only the caller's thread uses these two */
    int64_t bytes;

    /* These change under the workers' lock. */
    pdb_job *jobs[MAX_JOBS]; /* a ring */
    bool done[MAX_JOBS];
    size_t added, taken, running;
    bool is_awaited; /* the caller had to wait for its latest job */
};

static void *work(void *context) {
    pdb_thread_pool *self = context;
    pdb_workers *workers = &self->workers;
    size_t processors = pdb_processor_count();
    pthread_mutex_lock(&workers->lock);
    while (!workers->stopping) {
        /* While the writing thread is the slower side, it keeps a processor to itself. */
        bool is_spare = !self->is_awaited && self->running && self->running + 1 >= processors;
        if (self->taken == self->added || is_spare) {
            pdb_workers_wait(workers, &workers->work_ready, 0);
            continue;
        }
        size_t at = self->taken++ % MAX_JOBS;
        self->running++;
        pthread_mutex_unlock(&workers->lock);
        pdb_job_decode(self->jobs[at]);
        pthread_mutex_lock(&workers->lock);
        self->running--;
        self->done[at] = true;
        pthread_cond_signal(&workers->work_done);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void drop_jobs(void *context) {
    pdb_thread_pool *self = context;
    while (self->oldest < self->added)
        pdb_thread_pool_drop_oldest(self);
}

pdb_thread_pool *pdb_thread_pool_new(pdb_pool *pool, size_t threads) {
    pdb_thread_pool *self = PDB_NEW(pool, pdb_thread_pool, 1);
    pdb_defer(pool, drop_jobs, self);
    pdb_workers_init(pool, &self->workers);
    /* If the system grants fewer threads, those will do. */
    while (self->workers.count < threads && pdb_workers_try_start(&self->workers, work, self))
        continue;
    return self;
}

bool pdb_thread_pool_has_room(const pdb_thread_pool *self) {
    size_t count = self->added - self->oldest;
    if (!self->workers.count || count == MAX_JOBS)
        return !count;
    return count < 2 || self->bytes < MAX_BYTES * (int64_t)(count < self->workers.count ? IDLE_FACTOR : 1);
}

void pdb_thread_pool_add(pdb_thread_pool *self, pdb_job *job) {
    pdb_pool_move(job->pool, NULL);
    self->bytes += job->source.size;
    pthread_mutex_lock(&self->workers.lock);
    self->done[self->added % MAX_JOBS] = false;
    self->jobs[self->added++ % MAX_JOBS] = job;
    pthread_cond_signal(&self->workers.work_ready);
    pthread_mutex_unlock(&self->workers.lock);
}

pdb_job *pdb_thread_pool_oldest(pdb_thread_pool *self, int64_t timeout_ms) {
    size_t at = self->oldest % MAX_JOBS;
    pdb_job *job = self->jobs[at];
    pdb_workers *workers = &self->workers;
    if (!workers->count) {
        if (timeout_ms && !job->has_outcome && (job->is_stream || job->source.size > MAX_BYTES))
            return NULL;
        pdb_job_decode(job);
        return job;
    }
    int64_t until_ns = timeout_ms ? pdb_monotonic_ns() + timeout_ms * (PDB_SECOND / 1000) : 0;
    pthread_mutex_lock(&workers->lock);
    self->is_awaited = !self->done[at];
    if (self->is_awaited)
        pthread_cond_broadcast(&workers->work_ready);
    while (!self->done[at] && pdb_workers_wait(workers, &workers->work_done, until_ns))
        continue;
    job = self->done[at] ? job : NULL;
    pthread_mutex_unlock(&workers->lock);
    return job;
}

void pdb_thread_pool_drop_oldest(pdb_thread_pool *self) {
    pdb_job *job = self->jobs[self->oldest++ % MAX_JOBS];
    self->bytes -= job->source.size;
    pdb_pool_free(job->pool);
}
