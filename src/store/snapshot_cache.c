/* Loading the functions, frames and blocks of nodes that every query needs. A snapshot may serve many queries, and its
 * rows cannot change, so it keeps them. */
#include "store/tables.h"

enum { PATH_BLOCKS = PDB_PATHS, STACK_BLOCKS = PDB_STACKS, FUNCTIONS, FRAMES, KINDS };

typedef struct function_names {
    const char *name, *file;
} function_names;

typedef union cache_entry {
    const function_names *function;
    struct {
        uint32_t function_id, line;
    } frame;
    struct {
        pdb_node *nodes;
        bool loaded_before;
    } block;
} cache_entry;

struct pdb_snapshot_cache {
    cache_entry *items[KINDS]; /* by id */
    uint32_t limits[KINDS];
};

/* A new entry is zeroed. NULL outside a snapshot, or for an id that is out of range. */
static cache_entry *cache_entry_for(profdb *db, int kind, int64_t id) {
    if (!db->snapshot_depth)
        return NULL;
    if (!db->snapshot_cache)
        db->snapshot_cache = PDB_NEW(db->snapshot, struct pdb_snapshot_cache, 1);
    struct pdb_snapshot_cache *cache = db->snapshot_cache;
    if (!cache->items[kind]) {
        cache->limits[kind] = kind < FUNCTIONS ? pdb_block_count(db, (pdb_level)kind)
                                               : pdb_symbol_limit(db, kind == FUNCTIONS ? PDB_PATHS : PDB_STACKS);
        cache->items[kind] = pdb_alloc_sparse(db->snapshot, cache->limits[kind], sizeof(cache_entry));
    }
    return (uint64_t)id < cache->limits[kind] ? &cache->items[kind][id] : NULL;
}

void pdb_load_function(pdb_pool *pool, profdb *db, int64_t id, const char **name, const char **file) {
    db = db->engine->symbols(db, PDB_REACHED_SYMBOLS);
    cache_entry uncached = {0}, *item = cache_entry_for(db, FUNCTIONS, id);
    pool = item ? db->snapshot : pool;
    item = item ? item : &uncached;
    if (!item->function) {
        sqlite3_stmt *row = pdb_row_of(db, "function", "SELECT name, file FROM function WHERE id = ?", id);
        function_names *names = PDB_NEW(pool, function_names, 1);
        *names = (function_names){pdb_column_text(pool, row, 0), pdb_column_text(pool, row, 1)};
        item->function = names;
    }
    *name = item->function->name;
    *file = item->function->file;
}

void pdb_load_frame_location(profdb *db, int64_t id, int64_t *function_id, int64_t *line) {
    db = db->engine->symbols(db, PDB_REACHED_SYMBOLS);
    cache_entry uncached = {0}, *item = cache_entry_for(db, FRAMES, id);
    item = item ? item : &uncached;
    if (!item->frame.function_id) {
        sqlite3_stmt *row = pdb_row_of(db, "frame", "SELECT function_id, line FROM frame WHERE id = ?", id);
        if ((uint64_t)pdb_column_int(row, 0) >= PDB_NODE_LIMIT)
            pdb_fail_damaged("the function of frame %lld is missing", (long long)id);
        item->frame.function_id = (uint32_t)pdb_column_int(row, 0);
        item->frame.line = (uint32_t)pdb_column_int(row, 1);
    }
    *function_id = item->frame.function_id;
    *line = item->frame.line;
}

/* Blocks are large, so only those that are loaded a second time are kept. */
void pdb_file_load_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    const size_t size = PDB_BLOCK_SIZE * sizeof *nodes;
    cache_entry *item = cache_entry_for(db, level, block);
    if (item && item->block.nodes) {
        memcpy(nodes, item->block.nodes, size);
        return;
    }
    pdb_load_stored_block(db, level, block, nodes);
    if (item && item->block.loaded_before)
        item->block.nodes = memcpy(pdb_resize(db->snapshot, NULL, size, 1), nodes, size);
    else if (item)
        item->block.loaded_before = true;
}
