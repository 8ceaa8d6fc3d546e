/* A thread that takes no signals, with a lock and a condition for it and its owner. */
#ifndef PDB_BASE_THREAD_H
#define PDB_BASE_THREAD_H

#include "base/pool.h"
#include <pthread.h>

typedef struct pdb_worker {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    pthread_t thread;
    bool running, dismissed;
} pdb_worker;

/* Freeing the pool dismisses the worker. */
void pdb_worker_init(pdb_pool *pool, pdb_worker *worker);
void pdb_worker_start(pdb_worker *worker, void *(*work)(void *), void *context);
/* With the lock held: waits for a change, at most until that time on the monotonic clock. */
void pdb_worker_wait(pdb_worker *worker, int64_t until_ns);
/* Sets `dismissed`, and waits for the thread to end. */
void pdb_worker_dismiss(pdb_worker *worker);

#endif
