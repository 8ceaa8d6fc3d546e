/* Erasing the names that no profile has any longer, so that they cannot be read from the file's bytes.
 *
 * Writers overwrite whatever they delete (secure_delete). But when SQLite moves rows between pages, it can leave copies
 * in their unused parts. The VFS clears those from tables, which covers tags and sums by label, but not from indexes.
 * So the tables that hold names, which are a small part of the file, are written anew. The exception is `source`, which
 * has a row for each file: new rows go at its end and none grows, so they move only when one is deleted. */
#include "store/upkeep/upkeep.h"

static const char *const name_tables[] = {"service", "metric",       "label_set", "function",
                                          "frame",   "frame_module", "frame_file"};

/* A service that is gone keeps its row, with a blob for a name: this digest, and then its id. */
static pdb_slice former_name(pdb_pool *pool, const char *name) {
    return pdb_slice_of(pdb_format(pool, "%016llx", (unsigned long long)pdb_hash(name, strlen(name))));
}

bool pdb_was_service(pdb_pool *pool, profdb *db, const char *name) {
    return pdb_run(pdb_sql(db, "SELECT 1 FROM service WHERE substr(name, 1, 16) = ?", "b", former_name(pool, name)));
}

static void forget_names(pdb_pool *pool, profdb *db) {
    pdb_strings unused = {0};
    sqlite3_stmt *row = pdb_sql(
        db, "SELECT name FROM service WHERE typeof(name) = 'text' AND id NOT IN (SELECT service_id FROM series)", "");
    while (pdb_step(row))
        PDB_PUSH(pool, unused, pdb_column_text(pool, row, 0));
    PDB_EACH (name, unused)
        pdb_run(pdb_sql(db, "UPDATE service SET name = CAST(? || id AS BLOB) WHERE name = ?", "bs",
                        former_name(pool, *name), *name));
    pdb_exec(db, "DELETE FROM metric WHERE id NOT IN (SELECT metric_id FROM series)"
                 " AND NOT EXISTS (SELECT 1 FROM vector WHERE metric_id = metric.id)");
}

static void forget_paths(pdb_writer *writer) {
    const int64_t stride = 4096, last = pdb_run(pdb_sql(writer->db, "SELECT max(id) FROM source", ""));
    for (int64_t first = 0; first < last;) {
        pdb_writer_yield(writer, false);
        int64_t end =
            pdb_run(pdb_sql(writer->db, "SELECT coalesce((SELECT id FROM source WHERE id > ? LIMIT 1 OFFSET ?), ?)",
                            "iii", first, stride, last));
        pdb_run(pdb_sql(writer->db,
                        "UPDATE source SET name = '' WHERE id > ? AND id <= ? AND name <> ''"
                        " AND NOT EXISTS (SELECT 1 FROM profile WHERE source_id = source.id)",
                        "ii", first, end));
        first = end;
    }
}

bool pdb_exec_if_room(profdb *db, const char *sql) {
    int outcome = sqlite3_exec(db->connection, sql, NULL, NULL, NULL) & 0xFF;
    if (outcome != SQLITE_OK && outcome != SQLITE_FULL && outcome != SQLITE_CANTOPEN)
        pdb_fail_sqlite(db->connection);
    return outcome == SQLITE_OK;
}

static bool rewrite_table(pdb_pool *pool, profdb *db, const char *table) {
    return pdb_exec_if_room(db, pdb_format(pool,
                                           "CREATE TEMP TABLE kept_rows AS SELECT * FROM main.%s;"
                                           "DELETE FROM main.%s; INSERT INTO main.%s SELECT * FROM kept_rows;"
                                           "DROP TABLE temp.kept_rows",
                                           table, table, table));
}

bool pdb_erase_names(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    forget_paths(writer);
    pdb_writer_yield(writer, false);
    pdb_writer_forget(writer);
    forget_names(pool, db);
    bool has_room = true;
    for (size_t at = 0; has_room && at < PDB_COUNT(name_tables); at++) {
        pdb_writer_yield(writer, false);
        has_room = rewrite_table(pool, db, name_tables[at]);
    }
    if (has_room && pdb_has_replaced_files(db) && (has_room = rewrite_table(pool, db, "source")))
        pdb_exec(db, "DELETE FROM chore WHERE name = 'erase'");
    if (has_room)
        pdb_commit(db);
    pdb_pool_free(pool);
    return has_room;
}
