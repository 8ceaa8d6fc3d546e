/* A pprof file's strings, mappings, functions and locations, made as samples need them. */
#ifndef PDB_EXPORT_PPROF_TABLES_H
#define PDB_EXPORT_PPROF_TABLES_H

#include "export/export.h"
#include "pprof.pb-c.h"

typedef struct pdb_pprof_tables pdb_pprof_tables;
typedef PDB_ARRAY(uint64_t) pdb_location_ids;

/* The tree's symbols are stored frames. */
pdb_pprof_tables *pdb_pprof_tables_new(pdb_pool *pool, profdb *db, const pdb_tree *tree);
int64_t pdb_pprof_string(pdb_pprof_tables *tables, const char *text);
/* The stacks that follow are those of profiles with this spelling. */
void pdb_pprof_use_spelling(pdb_pprof_tables *tables, int64_t spelling_id);
/* The node's stack, leaf first, valid until the next call. */
const pdb_location_ids *pdb_pprof_stack(pdb_pprof_tables *tables, uint32_t node);
/* Sets those fields of the profile, once no more will be added. */
void pdb_pprof_tables_fill(pdb_pprof_tables *tables, Pprof__Profile *profile);

#endif
