#include "base/thread.h"

#include "base/clock.h"
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

size_t pdb_processor_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (size_t)CPU_COUNT(&allowed) : 1;
}

void pdb_workers_stop(pdb_workers *workers) {
    pthread_mutex_lock(&workers->lock);
    workers->stopping = true;
    pthread_cond_broadcast(&workers->work_ready);
    pthread_mutex_unlock(&workers->lock);
    while (workers->count)
        pthread_join(workers->threads[--workers->count].thread, NULL);
}

static void destroy(void *context) {
    pdb_workers *workers = context;
    pdb_workers_stop(workers);
    pthread_cond_destroy(&workers->work_ready);
    pthread_cond_destroy(&workers->work_done);
    pthread_mutex_destroy(&workers->lock);
}

void pdb_workers_init(pdb_pool *pool, pdb_workers *workers) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&workers->work_ready, &monotonic);
    pthread_cond_init(&workers->work_done, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&workers->lock, NULL);
    pdb_defer(pool, destroy, workers);
}

static void *run_worker(void *context) {
    const pdb_worker *worker = context;
    pdb_set_wording(worker->wording);
    return worker->work(worker->context);
}

bool pdb_workers_try_start(pdb_workers *workers, void *(*work)(void *), void *context) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = EAGAIN;
    if (workers->count < PDB_MAX_WORKERS) {
        pdb_worker *worker = &workers->threads[workers->count];
        *worker = (pdb_worker){.work = work, .context = context, .wording = pdb_wording()};
        cause = pthread_create(&worker->thread, NULL, run_worker, worker);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    workers->count += !cause;
    errno = cause;
    return !cause;
}

void pdb_workers_start(pdb_workers *workers, void *(*work)(void *), void *context) {
    if (!pdb_workers_try_start(workers, work, context))
        pdb_fail_errno("cannot start a thread");
}

bool pdb_workers_wait(pdb_workers *workers, pthread_cond_t *condition, int64_t until_ns) {
    struct timespec until = {.tv_sec = until_ns / PDB_SECOND, .tv_nsec = until_ns % PDB_SECOND};
    return (until_ns ? pthread_cond_timedwait(condition, &workers->lock, &until)
                     : pthread_cond_wait(condition, &workers->lock)) == 0;
}
