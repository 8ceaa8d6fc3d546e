/* Worker threads, with the lock and the conditions that they share with their owner.
 * The workers take no signals, which belong to the caller's threads. */
#ifndef PDB_BASE_THREAD_H
#define PDB_BASE_THREAD_H

#include "base/pool.h"
#include <pthread.h>

enum { PDB_MAX_WORKERS = 16 };

typedef struct pdb_worker {
    pthread_t thread;
    void *(*work)(void *);
    void *context;
    const pdb_option_name *wording; /* that of the thread that started it */
} pdb_worker;

typedef struct pdb_workers {
    pthread_mutex_t lock;
    pthread_cond_t work_ready; /* workers wait for this */
    pthread_cond_t work_done;  /* their owner waits for this */
    bool stopping;             /* under the lock: a worker that sees it must return */
    pdb_worker threads[PDB_MAX_WORKERS];
    size_t count;
} pdb_workers;

/* How many processors this process may use. */
size_t pdb_processor_count(void);

/* Freeing the pool stops the workers. Defer the release of what they use before this call, so that it comes later. */
void pdb_workers_init(pdb_pool *pool, pdb_workers *workers);
/* Starts one more worker. If the system refuses, it sets errno and returns false. */
bool pdb_workers_try_start(pdb_workers *workers, void *(*work)(void *), void *context);
/* The same, but it fails. */
void pdb_workers_start(pdb_workers *workers, void *(*work)(void *), void *context);
/* With the lock held, waits for one of the two conditions. It returns false once `until_ns` has passed on the monotonic
 * clock; 0 is no deadline. */
bool pdb_workers_wait(pdb_workers *workers, pthread_cond_t *condition, int64_t until_ns);
/* Sets `stopping`, and waits for the workers to end. The owner may call it again. */
void pdb_workers_stop(pdb_workers *workers);

#endif
