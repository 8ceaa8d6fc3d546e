/* Finding or adding the nodes of the two trees, and keeping their packed blocks. */
#include "store/writer.h"

#define MADE_HERE PDB_NODE_LIMIT

/* With four bits a node, a sixth of new nodes pass the filter. It then starts afresh. */
enum { FILTER_WORDS = 1 << 18, MAX_FORGOTTEN = FILTER_WORDS * 16 };

static uint64_t filter_bits(uint64_t hash) {
    return UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63) | UINT64_C(1) << (hash >> 46 & 63);
}

static void clear_forgotten(pdb_writer *writer, pdb_forgotten_nodes *forgotten) {
    if (forgotten->words)
        pdb_resize(writer->pool, forgotten->words, 0, 0);
    *forgotten = (pdb_forgotten_nodes){0};
}

void pdb_forget_older_nodes(pdb_writer *writer, pdb_level level) {
    pdb_map *older = &writer->trees[level].older;
    pdb_forgotten_nodes *forgotten = &writer->trees[level].forgotten;
    if (older->used && !forgotten->words)
        forgotten->words =
            memset(pdb_resize(writer->pool, NULL, FILTER_WORDS, sizeof(uint64_t)), 0, FILTER_WORDS * sizeof(uint64_t));
    for (size_t at = 0; older->used && at <= older->mask; at++)
        if (older->slots[at].value >= MADE_HERE) {
            uint64_t hash = pdb_mix(older->slots[at].key);
            forgotten->words[hash % FILTER_WORDS] |= filter_bits(hash);
            forgotten->count++;
        }
    pdb_map_clear(older);
    if (forgotten->count > MAX_FORGOTTEN)
        clear_forgotten(writer, forgotten);
}

void pdb_forget_all_nodes(pdb_writer *writer, pdb_level level) {
    pdb_tree_writer *tree = &writer->trees[level];
    pdb_map_clear(&tree->recent);
    pdb_map_clear(&tree->older);
    clear_forgotten(writer, &tree->forgotten);
}

/* For a node that neither map has. */
static bool may_be_stored(const pdb_forgotten_nodes *forgotten, pdb_node node) {
    if (!forgotten->first_block || node.parent >> PDB_BLOCK_BITS < forgotten->first_block)
        return true;
    uint64_t hash = pdb_mix(pdb_pair(node.parent, node.symbol));
    return forgotten->words && (forgotten->words[hash % FILTER_WORDS] & filter_bits(hash)) == filter_bits(hash);
}

/* Nodes go into the map only before the next search, so that the waits for their slots overlap. */
static void map_new_nodes(pdb_tree_writer *tree) {
    for (; tree->mapped < tree->count; tree->mapped++) {
        pdb_node node = tree->nodes[tree->mapped];
        pdb_map_add(&tree->recent, pdb_pair(node.parent, node.symbol),
                    ((tree->block << PDB_BLOCK_BITS) + tree->mapped) | MADE_HERE);
    }
}

static void save_block(pdb_writer *writer, pdb_level level, bool open) {
    pdb_tree_writer *tree = &writer->trees[level];
    map_new_nodes(tree);
    pdb_save_block(writer->db, level, tree->block, tree->nodes, tree->count, open ? tree->service_id : 0);
    tree->changed = false;
}

static uint64_t branch_key(pdb_level level, pdb_node node) {
    return pdb_pair(node.parent, node.symbol * 2 + level);
}

static void flush_branches(pdb_writer *writer) {
    pdb_batch rows = PDB_BATCH("node_branch", "(?,?)", 2);
    pdb_entries_combine(writer->pool, &writer->branches);
    PDB_EACH (each, writer->branches)
        pdb_batch_add(writer->db, &rows, (int64_t[]){(int64_t)pdb_pair(each->node, each->line), (int64_t)each->value});
    pdb_batch_flush(writer->db, &rows);
    writer->branches.count = 0;
}

static void add_branch(pdb_writer *writer, uint64_t key, uint32_t id) {
    enum { MAX_WAITING = 1 << 18 };
    if (writer->branches.count == MAX_WAITING)
        flush_branches(writer);
    PDB_PUSH(writer->pool, writer->branches,
             (pdb_entry){.node = (uint32_t)(key >> 32), .line = (uint32_t)key, .value = id});
}

void pdb_delete_branch(profdb *db, pdb_level level, uint32_t id, pdb_node node) {
    if (node.parent + 1 != id)
        pdb_run(pdb_sql(db, "DELETE FROM node_branch WHERE key = ? AND id = ?", "ii", (int64_t)branch_key(level, node),
                        (int64_t)id));
}

#define ALL_BRANCHES                                                                          \
    "SELECT parent_id << 32 | function_id * 2 AS key, id FROM path WHERE parent_id + 1 <> id" \
    " UNION ALL SELECT parent_id << 32 | frame_id * 2 + 1, id FROM stack WHERE parent_id + 1 <> id AND id"

bool pdb_branches_are_right(profdb *db) {
    return pdb_run(pdb_sql(db,
                           "WITH due(key, id) AS (" ALL_BRANCHES
                           ") SELECT count(*) = (SELECT count(*) FROM node_branch)"
                           " AND count(*) = count(node_branch.id) FROM due LEFT JOIN node_branch USING (key, id)",
                           ""));
}

void pdb_rebuild_branches(profdb *db) {
    pdb_exec(db, "DELETE FROM node_branch; INSERT OR IGNORE INTO node_branch " ALL_BRANCHES " ORDER BY 1, 2");
}

void pdb_writer_flush(pdb_writer *writer) {
    flush_branches(writer);
    for (pdb_level level = PDB_PATHS; level <= PDB_STACKS; level++) {
        pdb_batch_flush(writer->db, &writer->trees[level].rows);
        if (writer->trees[level].changed)
            save_block(writer, level, true);
    }
}

static void start_block(pdb_writer *writer, pdb_level level) {
    pdb_tree_writer *tree = &writer->trees[level];
    if (!tree->next_block) {
        pdb_batch_flush(writer->db, &tree->rows);
        tree->next_block = pdb_block_count(writer->db, level);
    }
    if (tree->next_block >= PDB_NODE_LIMIT >> PDB_BLOCK_BITS)
        pdb_fail(PROFDB_LIMIT, "the warehouse has reached its limit of 2^31 stacks");
    tree->block = tree->next_block++;
    tree->count = tree->mapped = 0;
    if (!tree->forgotten.first_block)
        tree->forgotten.first_block = tree->block;
}

static void open_block(pdb_writer *writer, pdb_level level, int64_t service_id) {
    pdb_tree_writer *tree = &writer->trees[level];
    if (tree->changed)
        save_block(writer, level, true);
    tree->service_id = service_id;
    sqlite3_stmt *row = pdb_sql(writer->db, "SELECT id / 2, nodes FROM node_block WHERE service_id = ? AND id % 2 = ?",
                                "ii", service_id, (int64_t)level);
    if (!pdb_step(row)) {
        start_block(writer, level);
        return;
    }
    tree->block = (uint32_t)pdb_column_int(row, 0);
    tree->count = tree->mapped = (uint32_t)pdb_block_unpack(pdb_column_bytes(row, 1), tree->block, tree->nodes);
    sqlite3_reset(row);
}

static uint32_t add_node(pdb_writer *writer, pdb_level level, int64_t service_id, pdb_node node, int64_t last_column) {
    pdb_tree_writer *tree = &writer->trees[level];
    if (tree->service_id != service_id)
        open_block(writer, level, service_id);
    /* The parent may be from another service's later block, and a child's id must be higher. */
    if (tree->count == PDB_BLOCK_SIZE || node.parent >> PDB_BLOCK_BITS > tree->block) {
        save_block(writer, level, false);
        start_block(writer, level);
    }
    uint32_t id = (tree->block << PDB_BLOCK_BITS) + tree->count;
    tree->nodes[tree->count++] = node;
    tree->changed = true;
    tree->added++;
    pdb_batch_add(writer->db, &tree->rows, (int64_t[]){id, node.parent, node.symbol, last_column});
    if (node.parent + 1 != id)
        add_branch(writer, branch_key(level, node), id);
    return id;
}

/* A branch that leads to another node gives -1, since its samples would else be stored under that one for good. */
#define CHILD_SQL(table, symbol)                                                                           \
    "SELECT coalesce((SELECT id FROM " table " WHERE id = ?1 + 1 AND parent_id = ?1 AND " symbol " = ?2)," \
    " (SELECT iif(parent_id = ?1 AND " symbol " = ?2, id, -1) FROM node_branch LEFT JOIN " table           \
    " USING (id) WHERE key = ?3))"

static uint32_t stored_node(profdb *db, pdb_level level, pdb_node node) {
    static const char *const sql[] = {CHILD_SQL("path", "function_id"), CHILD_SQL("stack", "frame_id")};
    int64_t id = pdb_run(
        pdb_sql(db, sql[level], "iii", (int64_t)node.parent, (int64_t)node.symbol, (int64_t)branch_key(level, node)));
    if (id && (id <= node.parent || id >= PDB_NODE_LIMIT))
        pdb_fail_damaged("node %u has an impossible child", node.parent);
    return (uint32_t)id;
}

/* Gives the id, with MADE_HERE set if this writer added the node since the last trim. */
static uint32_t write_node(pdb_writer *writer, pdb_level level, int64_t service_id, pdb_node node, bool parent_is_new,
                           int64_t last_column) {
    pdb_tree_writer *tree = &writer->trees[level];
    uint64_t key = pdb_pair(node.parent, node.symbol);
    /* The latest node has no children yet. */
    if (tree->mapped < tree->count && node.parent == (tree->block << PDB_BLOCK_BITS) + tree->count - 1) {
        pdb_map_prefetch(&tree->recent, key);
        return add_node(writer, level, service_id, node, last_column) | MADE_HERE;
    }
    map_new_nodes(tree);
    uint32_t id = pdb_map_get(&tree->recent, key);
    if (id)
        return id;
    if (!parent_is_new && !(id = pdb_map_get(&tree->older, key) & ~MADE_HERE) && may_be_stored(&tree->forgotten, node))
        id = stored_node(writer->db, level, node);
    return id ? pdb_map_add(&tree->recent, key, id)
              : add_node(writer, level, service_id, node, last_column) | MADE_HERE;
}

pdb_stack_ref pdb_write_call(pdb_writer *writer, int64_t service_id, pdb_stack_ref parent, pdb_frame_ref frame) {
    pdb_map_prefetch(&writer->trees[PDB_PATHS].older, pdb_pair(parent.path, frame.function));
    pdb_map_prefetch(&writer->trees[PDB_STACKS].recent, pdb_pair(parent.stack, frame.frame));
    pdb_map_prefetch(&writer->trees[PDB_STACKS].older, pdb_pair(parent.stack, frame.frame));
    uint32_t path = write_node(writer, PDB_PATHS, service_id, (pdb_node){parent.path, frame.function}, parent.new_path,
                               (int64_t)parent.depth + 1);
    uint32_t stack = write_node(writer, PDB_STACKS, service_id, (pdb_node){parent.stack, frame.frame}, parent.new_stack,
                                path & ~MADE_HERE);
    return (pdb_stack_ref){.stack = stack & ~MADE_HERE,
                           .path = path & ~MADE_HERE,
                           .line = frame.line,
                           .depth = parent.depth + 1,
                           .new_stack = stack >= MADE_HERE,
                           .new_path = path >= MADE_HERE};
}
