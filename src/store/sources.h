/* The files that have been ingested. schema/001_warehouse.sql explains each field. */
#ifndef PDB_STORE_SOURCES_H
#define PDB_STORE_SOURCES_H

#include "store/writer.h"

typedef struct pdb_source {
    int64_t id;
    pdb_digest identity, fingerprint; /* a zeroed fingerprint is none */
    int64_t content, reading, place, size, bytes_digest;
    const char *name;
    bool compacted;
    int64_t profiles; /* how many of its profiles are there under their own ids */
} pdb_source;

typedef PDB_ARRAY(pdb_source) pdb_sources;

bool pdb_fingerprint_is_known(profdb *db, pdb_digest fingerprint);
/* The sources that share the given one's identity, content or place; of many, the latest few. Fingerprints are not
 * loaded. */
pdb_sources pdb_related_sources(pdb_pool *pool, profdb *db, const pdb_source *source);

/* A naming is the wrapping sum of these for a profile's service, each of its labels, and its least type. */
uint64_t pdb_label_hash_term(const char *key, const char *value);
#define PDB_SERVICE_TERM "@service"
#define PDB_TYPE_TERM "@type"

bool pdb_source_has_alias(profdb *db, int64_t source_id, uint64_t label_hash);
/* Whether relabelling has given the source's profiles the services and labels that the recording's have. */
bool pdb_source_answers_to(profdb *db, int64_t source_id, const pdb_recording *recording);

int64_t pdb_write_source(pdb_writer *writer, const pdb_source *source);
/* Deletes it with its profiles, so that the file can be loaded again. */
void pdb_delete_source(pdb_writer *writer, int64_t id);

#endif
