/* The room that a warehouse takes. None of these may be called inside a transaction. */
#ifndef PDB_STORE_UPKEEP_SPACE_H
#define PDB_STORE_UPKEEP_SPACE_H

#include "store/upkeep/profile_record.h"

/* Deletes the stacks, symbols, series and label sets that no profile uses (collect.c). */
void pdb_collect_unused(pdb_pool *pool, profdb *db);
/* Packs a block anew from its rows, within a write. */
void pdb_rebuild_block(profdb *db, pdb_level level, uint32_t block);

/* The file's size once its log has been written back. */
int64_t pdb_file_bytes(profdb *db);
/* At least how much of it is the record of known files, which no deletion frees. */
int64_t pdb_lasting_bytes(profdb *db);
/* Shrinks the file. Returns why some of the space has not come back yet, or NULL. */
const char *pdb_give_back_space(pdb_pool *pool, profdb *db);

/* Writes one consistent state to a new file that needs no log, and returns its size (backup.c). */
int64_t pdb_write_backup(pdb_pool *pool, profdb *db, const char *path, bool replace);
bool pdb_is_warehouse_file(pdb_pool *pool, profdb *db, const char *path);

#endif
