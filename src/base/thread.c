#include "base/thread.h"

#include "base/clock.h"
#include <errno.h>
#include <signal.h>
#include <time.h>

void pdb_thread_dismiss(pdb_thread *thread) {
    pthread_mutex_lock(&thread->lock);
    thread->dismissed = true;
    pthread_cond_broadcast(&thread->changed);
    pthread_mutex_unlock(&thread->lock);
    if (thread->running)
        pthread_join(thread->thread, NULL);
    thread->running = false;
}

static void destroy(void *context) {
    pdb_thread *thread = context;
    pdb_thread_dismiss(thread);
    pthread_cond_destroy(&thread->changed);
    pthread_mutex_destroy(&thread->lock);
}

void pdb_thread_init(pdb_pool *pool, pdb_thread *thread) {
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&thread->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&thread->lock, NULL);
    pdb_defer(pool, destroy, thread);
}

void pdb_thread_start(pdb_thread *thread, void *(*work)(void *), void *context) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(&thread->thread, NULL, work, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause) {
        errno = cause;
        pdb_fail_errno("cannot start a thread");
    }
    thread->running = true;
}

void pdb_thread_wait(pdb_thread *thread, int64_t until_ns) {
    pthread_cond_timedwait(&thread->changed, &thread->lock,
                           &(struct timespec){until_ns / PDB_SECOND, until_ns % PDB_SECOND});
}
