/* Handles and results of the public API that a pool owns, so that a failure in a front frees them. */
#include "request/request.h"

static void close_warehouse(void *db) {
    profdb_close(db);
}

profdb *pdb_open_in_pool(pdb_pool *pool, const char *path, const profdb_open_options *options) {
    profdb *db;
    profdb_error error;
    pdb_check(profdb_open(path, options, &db, &error), &error);
    pdb_defer(pool, close_warehouse, db);
    return db;
}

static void free_result(void *slot) {
    profdb_result_free(*(profdb_result **)slot);
}

profdb_result **pdb_result_slot(pdb_pool *pool) {
    profdb_result **slot = PDB_NEW(pool, profdb_result *, 1);
    pdb_defer(pool, free_result, (void *)slot);
    return slot;
}
