#include "store/connection.h"

pdb_stored_rules pdb_load_rules(pdb_pool *pool, profdb *db) {
    pdb_stored_rules rules = {0};
    sqlite3_stmt *row = pdb_sql(db, "SELECT id, category, scope, pattern FROM category_rule ORDER BY category, id", "");
    while (pdb_step(row))
        PDB_PUSH(pool, rules,
                 (pdb_stored_rule){.id = pdb_column_int(row, 0),
                                   .category = pdb_column_text(pool, row, 1),
                                   .scope = pdb_column_text(pool, row, 2),
                                   .pattern = pdb_column_text(pool, row, 3)});
    return rules;
}

void pdb_store_rule(profdb *db, pdb_stored_rule rule) {
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO category_rule (category, scope, pattern) VALUES (?, ?, ?)", "sss",
                    rule.category, rule.scope, rule.pattern));
}

bool pdb_delete_rules(profdb *db, const char *pattern) {
    return pdb_run(pdb_sql(db, "DELETE FROM category_rule WHERE pattern = ? RETURNING 1", "s", pattern));
}
