/* The packed forms in the cache tables: lists of entries, records, and blocks of tree nodes. Each is varints followed
 * by a checksum. The decoders fail on any damage. */
#ifndef PDB_STORE_PACKED_H
#define PDB_STORE_PACKED_H

#include "base/buffer.h"
#include "store/read.h"

typedef PDB_ARRAY(pdb_entry) pdb_entries;

/* A row of `sample`. Its value may pass 64 bits until it is stored. */
typedef struct __attribute__((packed, aligned(8))) pdb_row {
    uint32_t stack, labels_id;
    pdb_int128 value;
} pdb_row;

typedef PDB_ARRAY(pdb_row) pdb_rows;

/* Sorts by node and line, and adds up equal ones. */
void pdb_entries_combine(pdb_pool *pool, pdb_entries *entries);
/* Sorts by label set and stack, adds up equal ones, and drops zeros. */
void pdb_rows_combine(pdb_pool *pool, pdb_rows *rows);
/* Replaces the buffer's content. The entries are combined. */
void pdb_entries_pack(pdb_buffer *buffer, const pdb_entries *entries, pdb_level level);

/* Delivers the entries in order, with their values multiplied. */
void pdb_entries_unpack(pdb_slice packed, pdb_level level, pdb_int128 multiplier, pdb_entry_sink *sink, void *context);

/* Adds up entries that come in any order. Start one as `{.pool = pool}`, and combine its entries to sort them. */
typedef struct pdb_entry_sum {
    pdb_pool *pool;
    pdb_entries entries;
    pdb_map positions;
} pdb_entry_sum;

pdb_entry_sink pdb_add_to_sum;

/* A record is any sequence of slices, numbers and lists of entries, and is sealed at its end. */
void pdb_record_put_slice(pdb_buffer *record, pdb_slice bytes);
void pdb_record_put_number(pdb_buffer *record, pdb_int128 number);
/* Combines the entries first. They are taken back as a slice for pdb_entries_unpack. */
void pdb_record_put_entries(pdb_buffer *record, pdb_entries *entries, pdb_level level);
void pdb_record_seal(pdb_buffer *record);
/* Gives the content, from which the next two take. */
pdb_slice pdb_record_open(pdb_slice record);
pdb_slice pdb_record_take_slice(pdb_slice *rest);
pdb_int128 pdb_record_take_number(pdb_slice *rest);

/* Node ids stay below this. */
#define PDB_NODE_LIMIT (UINT32_C(1) << 31)

/* A node's symbol is its function or frame id; 0 marks an unused id. */
void pdb_block_pack(pdb_buffer *buffer, uint32_t block, const pdb_node *nodes, size_t count);
/* Returns how many of the block's nodes it set. */
size_t pdb_block_unpack(pdb_slice packed, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);

#endif
