/* Snapshots that have no rows of their own, because each is the sum of an earlier snapshot and of its own increase. */
#include "store/writer.h"

/* Loading a snapshot reads at most this many increases. */
#define MAX_CHAIN 32

typedef struct pdb_held_vector {
    int64_t id; /* 0 once it has become a sum */
    pdb_rows rows;
} held_vector;

/* Gives its base, or 0 if it has rows. */
static int64_t parts_of(profdb *db, int64_t vector_id, int64_t *increase_id) {
    sqlite3_stmt *row = pdb_sql(db, "SELECT base_id, increase_id FROM vector_sum WHERE vector_id = ?", "i", vector_id);
    if (!pdb_step(row))
        return 0;
    int64_t base_id = pdb_column_int(row, 0);
    *increase_id = pdb_column_int(row, 1);
    sqlite3_reset(row);
    return base_id;
}

bool pdb_is_sum(profdb *db, int64_t vector_id) {
    return parts_of(db, vector_id, &(int64_t){0});
}

static void append_rows(pdb_pool *pool, const pdb_rows *from, pdb_int128 multiplier, pdb_rows *to) {
    PDB_RESERVE(pool, *to, from->count);
    PDB_EACH (row, *from)
        to->items[to->count++] =
            (pdb_row){.stack = row->stack, .labels_id = row->labels_id, .value = pdb_multiply(row->value, multiplier)};
}

void pdb_load_rows(pdb_pool *pool, profdb *db, int64_t vector_id, pdb_int128 multiplier, pdb_rows *rows) {
    int64_t increase_id = 0, base_id = parts_of(db, vector_id, &increase_id);
    if (!base_id) {
        pdb_load_own_rows(pool, db, vector_id, multiplier, rows);
        return;
    }
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_rows sum = {0};
    for (int length = 1; base_id; length++, base_id = parts_of(db, vector_id, &increase_id)) {
        if (length > MAX_CHAIN)
            pdb_fail_damaged("vector %lld is part of an endless sum", (long long)vector_id);
        pdb_load_own_rows(scratch, db, increase_id, 1, &sum);
        vector_id = base_id;
    }
    pdb_load_own_rows(scratch, db, vector_id, 1, &sum);
    pdb_rows_combine(scratch, &sum);
    append_rows(pool, &sum, multiplier, rows);
    pdb_pool_free(scratch);
}

static held_vector *find_held(pdb_writer *writer, int64_t vector_id) {
    PDB_EACH (held, writer->held)
        if (held->id == vector_id)
            return held;
    return NULL;
}

int64_t pdb_hold_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows rows) {
    int64_t id = pdb_add_vector(writer, metric_id, decimals, &rows);
    PDB_PUSH(writer->transaction, writer->held, (held_vector){id, rows});
    return id;
}

void pdb_load_snapshot(pdb_pool *pool, profdb *db, pdb_writer *writer, int64_t vector_id, pdb_int128 multiplier,
                       pdb_rows *rows) {
    const held_vector *held = writer ? find_held(writer, vector_id) : NULL;
    if (held)
        append_rows(pool, &held->rows, multiplier, rows);
    else
        pdb_load_rows(pool, db, vector_id, multiplier, rows);
}

void pdb_write_held_vectors(pdb_writer *writer) {
    PDB_EACH (held, writer->held)
        if (held->id)
            pdb_write_rows(writer, held->id, &held->rows);
    writer->held.count = 0;
}

void pdb_make_sum(pdb_writer *writer, int64_t vector_id, int64_t base_id, int64_t increase_id) {
    profdb *db = writer->db;
    int64_t length = pdb_run(pdb_sql(db,
                                     "WITH RECURSIVE later(id) AS (SELECT ? UNION ALL SELECT vector_id FROM later"
                                     " JOIN vector_sum ON base_id = id LIMIT ?) SELECT count(*) FROM later",
                                     "ii", vector_id, (int64_t)MAX_CHAIN + 1));
    for (int64_t earlier = base_id; earlier; length++, earlier = parts_of(db, earlier, &(int64_t){0}))
        if (earlier == vector_id || length > MAX_CHAIN)
            return;
    held_vector *held = find_held(writer, vector_id);
    if (held)
        held->id = 0;
    else
        pdb_delete_rows(writer, vector_id);
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO vector_sum VALUES (?, ?, ?)", "iii", vector_id, base_id, increase_id));
}

void pdb_unlink_vector(pdb_writer *writer, int64_t vector_id) {
    profdb *db = writer->db;
    for (int64_t id;
         (id = pdb_run(pdb_sql(db, "SELECT vector_id FROM vector_sum WHERE base_id = ?1 OR increase_id = ?1", "i",
                               vector_id)));) {
        pdb_pool *pool = pdb_scratch();
        pdb_rows rows = {0};
        pdb_load_rows(pool, db, id, 1, &rows);
        pdb_run(pdb_sql(db, "DELETE FROM vector_sum WHERE vector_id = ?", "i", id));
        pdb_write_rows(writer, id, &rows);
        pdb_pool_free(pool);
    }
    pdb_run(pdb_sql(db, "DELETE FROM vector_sum WHERE vector_id = ?", "i", vector_id));
}
