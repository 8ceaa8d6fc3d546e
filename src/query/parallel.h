/* Running the independent parts of one query on several threads. Each has its own connection to the same state. */
#ifndef PDB_QUERY_PARALLEL_H
#define PDB_QUERY_PARALLEL_H

#include "store/read.h"

typedef struct pdb_query_thread {
    pdb_pool *pool; /* for what must outlast a task */
    profdb *db;
} pdb_query_thread;

typedef void pdb_query_task(pdb_pool *scratch, pdb_query_thread thread, void *context, size_t index);

/* Call it early in a read. It gives up to `wanted` threads, and only the caller's if the warehouse allows no more. */
typedef struct pdb_query_threads pdb_query_threads;
pdb_query_threads *pdb_query_threads_new(pdb_pool *pool, profdb *db, size_t wanted);
/* Runs the tasks from 0 to `count`, which start in that order, and gives each one's outcome. */
const profdb_error *pdb_run_in_parallel(pdb_query_threads *threads, pdb_query_task *task, void *context, size_t count);

#endif
