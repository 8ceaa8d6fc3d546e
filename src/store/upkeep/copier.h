/* Writing stored rows anew: into another warehouse, or into the same one with less detail. */
#ifndef PDB_STORE_UPKEEP_COPIER_H
#define PDB_STORE_UPKEEP_COPIER_H

#include "store/writer.h"

typedef struct pdb_copier {
    pdb_writer *writer;
    pdb_catalog *from; /* NULL for the writer's own warehouse */
    bool drop_lines;
    const char *const *drop_labels; /* may be NULL */
    struct pdb_copier_cache *cache; /* lasts as long as the writer's own caches */
} pdb_copier;

/* It lasts as long as the writer. */
pdb_copier *pdb_copier_new(pdb_writer *writer, pdb_catalog *from, bool drop_lines, const char *const *drop_labels);

/* A copy of the set without the keys, of which there may be NULL. It has no id and no JSON. */
pdb_label_set pdb_labels_without(pdb_pool *pool, const pdb_label_set *set, const char *const *keys);

typedef struct pdb_vector_head {
    int64_t metric_id;
    int decimals;
} pdb_vector_head;

pdb_vector_head pdb_load_vector_head(profdb *db, int64_t vector_id);

/* Stores rows that have the source's ids, and leaves in `rows` what it stored. Returns the vector's id. */
int64_t pdb_copy_rows(pdb_copier *copier, int64_t service_id, pdb_vector_head head, pdb_rows *rows);
/* The same for a stored vector, whose rows go into `pool`. */
int64_t pdb_copy_vector(pdb_copier *copier, int64_t service_id, int64_t vector_id, pdb_pool *pool, pdb_rows *rows);

#endif
