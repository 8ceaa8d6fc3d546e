/* What removing, relabelling, compacting and merging share. */
#ifndef PDB_STORE_UPKEEP_UPKEEP_H
#define PDB_STORE_UPKEEP_UPKEEP_H

#include "store/identity/identity.h"

/* ---- profile_record.c ---- */

/* The measurements are sorted by their metrics' names. False if the profile is no longer there. */
bool pdb_load_record(pdb_pool *pool, pdb_catalog *catalog, int64_t id, pdb_profile_record *record);
pdb_destination pdb_write_destination(pdb_writer *writer, const char *service, const pdb_label_set *labels);
/* The remaining profiles keep their increases. With `replaced`, a period takes its place in its cumulative series. */
void pdb_delete_record(pdb_writer *writer, const pdb_profile_record *record, bool replaced);
/* The column `reason` of `former_profile`. */
typedef enum pdb_removal { PDB_UNWANTED, PDB_SHIPPED, PDB_SHIPPED_IN_PERIOD, PDB_DUPLICATE } pdb_removal;
/* As pdb_remove_profile. PDB_SHIPPED does for a period too. */
bool pdb_remove_profile_as(pdb_writer *writer, int64_t id, pdb_removal reason);
/* Whether, at that destination, the record and a compacted increase would count the same stretch of time. */
bool pdb_record_collides(pdb_writer *writer, const pdb_profile_record *record, pdb_destination destination);
/* A copy of the set without the keys, which may be NULL. It has no id and no JSON. */
pdb_label_set pdb_labels_without(pdb_pool *pool, const pdb_label_set *set, const char *const *keys);

/* ---- origins.c ---- */

/* A profile as it was ingested. */
typedef struct pdb_origin {
    int64_t source_id, part;
    uint64_t label_hash;
} pdb_origin;

typedef PDB_ARRAY(pdb_origin) pdb_origins;

/* Appends the record's own origin, or for a compacted period those of its members. */
void pdb_load_origins(pdb_pool *pool, profdb *db, const pdb_profile_record *record, pdb_origins *origins);
/* Records that they are in that period, or with 0 that they have been removed. */
void pdb_set_ingest_status(profdb *db, const pdb_origins *origins, int64_t period_id);

/* The origins of the record, with the label hashes that they would have under that service and those labels. */
pdb_origins pdb_relabelled_origins(pdb_pool *pool, profdb *db, const pdb_profile_record *record, const char *service,
                                   const pdb_label_set *labels);
/* Whether another source holds the same content under the same label hash. */
bool pdb_has_duplicate(pdb_writer *writer, const pdb_origin *origin);
/* Makes the origin's file known under its label hash too. Call it before the profile is relabelled. */
void pdb_add_alias(pdb_writer *writer, const pdb_origin *origin);

typedef enum pdb_ingest_status { PDB_UNSEEN, PDB_HELD, PDB_REMOVED, PDB_READ_OTHERWISE } pdb_ingest_status;

/* What the writer's warehouse knows of another's profile. Sets `*source_id` to its own row for that file, or 0. */
pdb_ingest_status pdb_ingest_status_of(pdb_writer *writer, profdb *other, const pdb_origin *origin, int64_t *source_id);
/* Finds or copies the other's source, with its aliases, and returns its id here. */
int64_t pdb_adopt_source(pdb_writer *writer, profdb *other, const pdb_origin *origin);

/* ---- copier.c ---- */

/* A copier must stay in place for as long as its writer lasts. */
typedef struct pdb_copier {
    pdb_writer *writer;
    pdb_catalog *from;   /* NULL for the writer's own warehouse */
    int64_t spelling_id; /* if set, the copies have that spelling's own frames */
    bool drop_lines;
    const char *const *drop_labels; /* may be NULL */
    struct pdb_copier_cache *cache; /* lasts as long as the writer's own caches */
} pdb_copier;

/* Stores rows that have the source's ids as a vector of that metric, and leaves in `rows` what it stored. Returns the
 * vector's id. */
int64_t pdb_copy_rows(pdb_copier *copier, int64_t service_id, const pdb_stored_metric *metric, int decimals,
                      pdb_rows *rows);
/* Only stores their stacks, and gives the rows those. */
void pdb_copy_stacks(pdb_copier *copier, int64_t service_id, pdb_rows *rows);
/* pdb_copy_rows for a stored vector, whose rows go into `pool`. */
int64_t pdb_copy_vector(pdb_copier *copier, int64_t service_id, int64_t vector_id, pdb_pool *pool, pdb_rows *rows);

/* Deletes the stacks, symbols, series and label sets that no profile uses (garbage.c). */
void pdb_collect_garbage(pdb_pool *pool, profdb *db);
/* Follows that, and leaves no trace of the unused names in any page in use. False if the disk is too full (erase.c). */
bool pdb_erase_names(pdb_pool *pool, profdb *db);
/* As pdb_exec, but false if the disk is too full. */
bool pdb_exec_if_room(profdb *db, const char *sql);

#endif
