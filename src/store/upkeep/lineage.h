/* What became of each source's profiles, and the names under which they have gone. */
#ifndef PDB_STORE_UPKEEP_LINEAGE_H
#define PDB_STORE_UPKEEP_LINEAGE_H

#include "store/upkeep/profile_record.h"

/* The digest of a service and labels with the profile's type (see sources.h). */
uint64_t pdb_label_hash_of(const pdb_profile_record *record, const char *service, const pdb_label_set *labels);

/* A profile as it was ingested. */
typedef struct pdb_origin {
    int64_t source_id, part;
    uint64_t label_hash;
} pdb_origin;

typedef PDB_ARRAY(pdb_origin) pdb_origins;

/* Itself, or for a compacted period its members. */
pdb_origins pdb_origins_of(pdb_pool *pool, profdb *db, const pdb_profile_record *record);
/* Records that they are in that period, or with 0 that they have been removed. */
void pdb_set_ingest_status(profdb *db, const pdb_origins *origins, int64_t period_id);
/* Deletes it, and remembers that it was removed. */
void pdb_remove_record(pdb_writer *writer, const pdb_profile_record *record);

/* Records that the profile goes from its present naming to another. */
void pdb_record_renaming(pdb_writer *writer, const pdb_profile_record *record, uint64_t label_hash);

typedef struct pdb_twins {
    size_t found, of;
} pdb_twins;

/* How many of its origins another source holds too, under what would be their naming if it took that one. */
pdb_twins pdb_count_twins(pdb_writer *writer, const pdb_profile_record *record, uint64_t label_hash);

typedef enum pdb_ingest_status { PDB_UNSEEN, PDB_HELD, PDB_REMOVED, PDB_READ_OTHERWISE } pdb_ingest_status;

/* What the writer's warehouse knows of another's profile. Sets `*source_id` to its own row for that file, or 0. */
pdb_ingest_status pdb_ingest_status_of(pdb_writer *writer, profdb *other, const pdb_origin *origin, int64_t *source_id);
/* Finds or copies the other's source, with its aliases, and returns its id here. */
int64_t pdb_adopt_source(pdb_writer *writer, profdb *other, const pdb_origin *origin);

#endif
