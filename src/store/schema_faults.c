/* Comparing a warehouse's tables, indexes, views and triggers with those of an empty one. */
#include "store/connection.h"

#include "base/buffer.h"

typedef struct object {
    const char *type, *name, *table, *sql, *drop;
} object;

typedef PDB_ARRAY(object) objects;

static objects objects_of(pdb_pool *pool, profdb *db) {
    objects all = {0};
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT upper(type), lower(name), lower(tbl_name), sql,"
                                " printf('DROP %s IF EXISTS main.\"%w\";', type, name) FROM main.sqlite_master"
                                " WHERE name NOT GLOB 'sqlite_*' ORDER BY type <> 'table', rowid",
                                "");
    while (pdb_step(row))
        PDB_PUSH(pool, all,
                 (object){.type = pdb_column_text(pool, row, 0),
                          .name = pdb_column_text(pool, row, 1),
                          .table = pdb_column_text(pool, row, 2),
                          .sql = pdb_column_text(pool, row, 3),
                          .drop = pdb_column_text(pool, row, 4)});
    return all;
}

/* Triggers have names of their own, which a table may have too. */
static const object *find(const objects *all, const char *name) {
    PDB_EACH (each, *all)
        if (pdb_same(each->name, name) && !pdb_same(each->type, "TRIGGER"))
            return each;
    return NULL;
}

/* Without comments, spaces and quotes around names, in which ALTER TABLE may differ between versions of SQLite. */
static const char *normalized_sql(pdb_pool *pool, const char *sql) {
    pdb_buffer kept = pdb_buffer_new(pool);
    for (bool in_string = false; *sql; sql++) {
        in_string ^= *sql == '\'';
        if (!in_string && pdb_starts(sql, "--"))
            sql += strcspn(sql, "\n") - 1;
        else if (in_string || !strchr(" \t\r\n\"", *sql))
            pdb_putc(&kept, *sql);
    }
    return kept.data;
}

/* Whether dropping it loses nothing. */
static bool is_disposable(const object *given) {
    static const char *const cache_tables[] = {"node_block",       "tally",         "node_branch",
                                               "vector_summary",   "rollup",        "rollup_summary",
                                               "function_summary", "label_summary", NULL};
    static const char *const format_1_cache_tables[] = {"period", "period_summary", NULL};
    return !pdb_same(given->type, "TABLE") || pdb_index_of(given->name, cache_tables) >= 0 ||
           pdb_index_of(given->name, format_1_cache_tables) >= 0;
}

pdb_schema_faults pdb_find_schema_faults(pdb_pool *pool, profdb *db) {
    pdb_pool *scratch = pdb_scratch();
    objects wanted = objects_of(scratch, pdb_reference_warehouse(scratch, db)), present = objects_of(scratch, db);
    pdb_schema_faults faults = {0};
    PDB_EACH (each, wanted) {
        const object *found = find(&present, each->name);
        if (found && pdb_same(normalized_sql(scratch, found->sql), normalized_sql(scratch, each->sql)))
            continue;
        bool repairable = is_disposable(each) && (!found || is_disposable(found));
        PDB_PUSH(
            pool, faults,
            (pdb_schema_fault){
                .problem = pdb_format(pool, "%s %s %s", each->type, each->name, found ? "was changed" : "is missing"),
                .remedy = repairable ? pdb_format(pool, "%s%s", found ? found->drop : "", each->sql) : NULL});
    }
    PDB_EACH (each, present) {
        if (find(&wanted, each->name) && !pdb_same(each->type, "TRIGGER"))
            continue;
        bool on_ours = find(&wanted, each->table);
        PDB_PUSH(pool, faults,
                 (pdb_schema_fault){.problem = pdb_format(pool, "%s %s was added%s%s", each->type, each->name,
                                                          on_ours ? " to " : "", on_ours ? each->table : ""),
                                    .remedy = on_ours ? pdb_strdup(pool, each->drop) : NULL,
                                    .added = true});
    }
    pdb_pool_free(scratch);
    return faults;
}

void pdb_restore_schema(profdb *db, bool drop_added) {
    /* Dropping a changed table takes its indexes with it, which a second round brings back. */
    bool changed = true;
    for (int round = 0; changed && round < 2; round++) {
        pdb_pool *pool = pdb_scratch();
        pdb_schema_faults faults = pdb_find_schema_faults(pool, db);
        changed = false;
        pdb_release_statements(db, false);
        PDB_EACH (fault, faults)
            if (fault->remedy && (drop_added || !fault->added)) {
                pdb_exec(db, fault->remedy);
                changed = true;
            }
        pdb_pool_free(pool);
    }
}
