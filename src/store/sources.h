/* The files that have been ingested. schema/001_warehouse.sql explains each field. */
#ifndef PDB_STORE_SOURCES_H
#define PDB_STORE_SOURCES_H

#include "store/writer.h"

/* A naming is the wrapping sum of these for a profile's service, each of its labels, and its least type. */
uint64_t pdb_label_hash_term(const char *key, const char *value);
#define PDB_SERVICE_TERM "@service"
#define PDB_TYPE_TERM "@type"

bool pdb_source_has_alias(profdb *db, int64_t source_id, uint64_t label_hash);

#endif
