/* Reading the stored trees, a block at a time. */
#ifndef PDB_STORE_NODE_BLOCKS_H
#define PDB_STORE_NODE_BLOCKS_H

#include "store/packed.h"
#include "store/store.h"

/* How many blocks the tree's ids reach into: at least one. */
uint32_t pdb_node_blocks_blocks(profdb *db, pdb_level level);
/* One more than the highest function id (for paths) or frame id (for stacks). */
uint32_t pdb_node_blocks_symbols(profdb *db, pdb_level level);

/* Fills in all of a block's nodes: from its packed form, else from the rows. A parent's id is below its child's. */
void pdb_node_blocks_load(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);
/* The same from the rows alone. Returns how many ids there are up to the last one in use. */
size_t pdb_node_blocks_load_rows(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);

static inline int64_t pdb_block_id(pdb_level level, uint32_t block) {
    return (int64_t)block * 2 + level;
}

#endif
