/* Reading the stored trees, a block at a time. */
#ifndef PDB_STORE_NODE_BLOCKS_H
#define PDB_STORE_NODE_BLOCKS_H

#include "store/connection.h"
#include "store/packed.h"

/* The same from the rows alone. Returns how many ids there are up to the last one in use. */
size_t pdb_load_block_rows(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);

static inline int64_t pdb_block_id(pdb_level level, uint32_t block) {
    return (int64_t)block * 2 + level;
}

#endif
