/* cJSON documents that belong to a pool. */
#ifndef PDB_BASE_CJSON_H
#define PDB_BASE_CJSON_H

#include "base/pool.h"
#include <cJSON.h>

static inline void pdb_delete_json(void *document) {
    cJSON_Delete(document);
}

/* Deletes the document when the pool is freed, and returns it. A failed parse's NULL passes through. */
static inline cJSON *pdb_defer_json(pdb_pool *pool, cJSON *document) {
    pdb_defer(pool, pdb_delete_json, document);
    return document;
}

#endif
