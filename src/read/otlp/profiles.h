/* OTLP's messages of profiles, added to a recording one at a time. */
#ifndef PDB_READ_OTLP_PROFILES_H
#define PDB_READ_OTLP_PROFILES_H

#include "read/otlp/layout.h"

typedef struct pdb_otlp_file pdb_otlp_file;

pdb_otlp_file *pdb_otlp_file_new(pdb_reading *reading);
/* Counts a message that was compressed by itself towards the file's limit. */
void pdb_otlp_count_expanded(pdb_otlp_file *file, size_t bytes);
/* Each adds one message. `pool` is the message's, and may be freed afterwards. */
void pdb_otlp_add(pdb_otlp_file *file, pdb_pool *pool, pdb_slice bytes);
struct pdb_json;
void pdb_otlp_add_json(pdb_otlp_file *file, pdb_pool *pool, struct pdb_json *json);
/* Fails with PROFDB_NOT_FOUND if no message had a profile. */
void pdb_otlp_finish(pdb_otlp_file *file);

#endif
