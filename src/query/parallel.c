#include "query/parallel.h"

#include "base/thread.h"
#include <stdatomic.h>
#include <sys/param.h>

/* Each holds a task's trees in memory. */
enum { MAX_THREADS = 4 };

typedef struct worker {
    pdb_query_threads *all;
    pdb_query_thread thread;
} worker;

struct pdb_query_threads {
    pdb_pool *pool;
    worker each[MAX_THREADS];
    size_t count;
    pdb_workers workers;

    pdb_query_task *task;
    void *context;
    size_t task_count;
    atomic_size_t next_task;
    profdb_error *outcomes;
};

pdb_query_threads *pdb_query_threads_new(pdb_pool *pool, profdb *db, size_t wanted) {
    pdb_query_threads *all = PDB_NEW(pool, pdb_query_threads, 1);
    all->pool = pool;
    pdb_workers_init(pool, &all->workers);
    wanted = MIN(MIN(wanted, MAX_THREADS), pdb_processor_count());
    for (profdb *own = db; own;) {
        all->each[all->count++] = (worker){all, {pdb_pool_new(pool), own}};
        own = all->count < wanted ? pdb_clone_reader(pool, db) : NULL;
    }
    return all;
}

static int try_task(const worker *self, size_t index) {
    PDB_TRY(trap, &self->all->outcomes[index]);
    self->all->task(trap.pool, self->thread, self->all->context, index);
    return pdb_trap_leave(&trap);
}

static void *take_tasks(void *context) {
    const worker *self = context;
    for (size_t index; (index = atomic_fetch_add(&self->all->next_task, 1)) < self->all->task_count;)
        try_task(self, index);
    return NULL;
}

const profdb_error *pdb_run_in_parallel(pdb_query_threads *threads, pdb_query_task *task, void *context, size_t count) {
    threads->task = task;
    threads->context = context;
    threads->task_count = count;
    threads->outcomes = PDB_NEW(threads->pool, profdb_error, count);
    atomic_store(&threads->next_task, 0);
    for (size_t at = 1; at < threads->count && at < count; at++)
        pdb_workers_try_start(&threads->workers, take_tasks, &threads->each[at]);
    take_tasks(threads->each);
    pdb_workers_stop(&threads->workers);
    return threads->outcomes;
}
