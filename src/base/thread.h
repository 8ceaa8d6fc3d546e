/* A thread that takes no signals, with a lock and a condition for it and its owner. */
#ifndef PDB_BASE_THREAD_H
#define PDB_BASE_THREAD_H

#include "base/pool.h"
#include <pthread.h>

typedef struct pdb_thread {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, dismissed;
} pdb_thread;

/* Freeing the pool dismisses the worker. */
void pdb_thread_init(pdb_pool *pool, pdb_thread *thread);
void pdb_thread_start(pdb_thread *thread, void *(*work)(void *), void *context);
/* With the lock held: waits for a change, at most until that time on the monotonic clock. */
void pdb_thread_wait(pdb_thread *thread, int64_t until_ns);
/* Sets `dismissed`, and waits for the thread to end. */
void pdb_thread_dismiss(pdb_thread *thread);

#endif
