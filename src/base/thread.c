#include "base/thread.h"

#include "base/clock.h"
#include <errno.h>
#include <signal.h>
#include <time.h>

void pdb_worker_dismiss(pdb_worker *worker) {
    pthread_mutex_lock(&worker->lock);
    worker->dismissed = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (worker->running)
        pthread_join(worker->thread, NULL);
    worker->running = false;
}

static void destroy(void *context) {
    pdb_worker *worker = context;
    pdb_worker_dismiss(worker);
    pthread_cond_destroy(&worker->changed);
    pthread_mutex_destroy(&worker->lock);
}

void pdb_worker_init(pdb_pool *pool, pdb_worker *worker) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&worker->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&worker->lock, NULL);
    pdb_defer(pool, destroy, worker);
}

void pdb_worker_start(pdb_worker *worker, void *(*work)(void *), void *context) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&worker->thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause) {
        errno = cause;
        pdb_fail_errno("cannot start a thread");
    }
    worker->running = true;
}

void pdb_worker_wait(pdb_worker *worker, int64_t until_ns) {
    pthread_cond_timedwait(&worker->changed, &worker->lock,
                           &(struct timespec){until_ns / PDB_SECOND, until_ns % PDB_SECOND});
}
