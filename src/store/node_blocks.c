/* Loading and saving the two trees, a block at a time. */
#include "store/tables.h"

static uint32_t highest_id(profdb *db, const char *sql) {
    int64_t id = pdb_run(pdb_sql(db, sql, ""));
    if (id < 0 || id >= PDB_NODE_LIMIT)
        pdb_fail_damaged("the id %lld is out of range", (long long)id);
    return (uint32_t)id;
}

uint32_t pdb_file_block_count(profdb *db, pdb_level level) {
    return (highest_id(db, level == PDB_PATHS ? "SELECT max(id) FROM path" : "SELECT max(id) FROM stack") >>
            PDB_BLOCK_BITS) +
           1;
}

uint32_t pdb_file_symbol_limit(profdb *db, pdb_level level) {
    return highest_id(db, level == PDB_PATHS ? "SELECT max(id) FROM function" : "SELECT max(id) FROM frame") + 1;
}

size_t pdb_load_block_rows(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    static const char *const sql[] = {"SELECT id, parent_id, function_id FROM path WHERE id BETWEEN max(?, 1) AND ?",
                                      "SELECT id, parent_id, frame_id FROM stack WHERE id BETWEEN max(?, 1) AND ?"};
    int64_t first = (int64_t)block << PDB_BLOCK_BITS;
    size_t count = 0;
    memset(nodes, 0, PDB_BLOCK_SIZE * sizeof *nodes);
    for (sqlite3_stmt *row = pdb_sql(db, sql[level], "ii", first, first + PDB_BLOCK_SIZE - 1); pdb_step(row);) {
        int64_t id = pdb_column_int(row, 0), parent = pdb_column_int(row, 1), symbol = pdb_column_int(row, 2);
        if (id < first || id >= first + PDB_BLOCK_SIZE || parent < 0 || parent >= id || symbol <= 0 ||
            symbol >= PDB_NODE_LIMIT)
            pdb_fail_damaged("%s %lld has an impossible parent or frame", level == PDB_PATHS ? "path" : "stack",
                             (long long)id);
        count = (size_t)(id - first) + 1;
        nodes[count - 1] = (pdb_node){(uint32_t)parent, (uint32_t)symbol};
    }
    return count;
}

void pdb_load_stored_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    sqlite3_stmt *row = pdb_sql(db, "SELECT nodes FROM node_block WHERE id = ?", "i", pdb_block_id(level, block));
    if (!pdb_step(row)) {
        pdb_load_block_rows(db, level, block, nodes);
        return;
    }
    size_t count = pdb_block_unpack(pdb_column_bytes(row, 0), block, nodes);
    memset(nodes + count, 0, (PDB_BLOCK_SIZE - count) * sizeof *nodes);
}

void pdb_save_block(profdb *db, pdb_level level, uint32_t block, const pdb_node *nodes, size_t count,
                    int64_t service_id) {
    while (count && !nodes[count - 1].symbol)
        count--;
    if (!count) {
        pdb_run(pdb_sql(db, "DELETE FROM node_block WHERE id = ?", "i", pdb_block_id(level, block)));
        return;
    }
    pdb_pool *pool = pdb_scratch();
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_block_pack(&packed, block, nodes, count);
    pdb_run(pdb_sql(db,
                    "INSERT OR REPLACE INTO node_block"
                    " VALUES (?1, iif(?2 < 0, (SELECT service_id FROM node_block WHERE id = ?1), ?2), ?3)",
                    "inb", pdb_block_id(level, block), service_id, pdb_buffer_slice(&packed)));
    pdb_pool_free(pool);
}
