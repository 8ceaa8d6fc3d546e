/* Loading and storing the user's rules for categories. */
#include "store/tables.h"

pdb_stored_rules pdb_load_rules(pdb_pool *pool, profdb *db) {
    db = db->engine->symbols(db, PDB_RULES_ONLY);
    pdb_stored_rules rules = {0};
    sqlite3_stmt *row = pdb_sql(db, "SELECT id, category, scope, pattern FROM category_rule ORDER BY category, id", "");
    while (pdb_step(row))
        PDB_PUSH(pool, rules,
                 (pdb_stored_rule){.id = pdb_column_int(row, 0),
                                   .category = pdb_column_text(pool, row, 1),
                                   .scope = pdb_column_text(pool, row, 2),
                                   .pattern = pdb_column_text(pool, row, 3)});
    PDB_EACH (rule, rules)
        if (pdb_index_of(rule->scope, pdb_rule_scopes) < 0)
            pdb_fail_damaged("the rule for '%s' has the unknown scope '%s'", rule->pattern, rule->scope);
    return rules;
}

void pdb_store_rule(profdb *db, pdb_stored_rule rule) {
    pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO category_rule (category, scope, pattern) VALUES (?, ?, ?)", "sss",
                    rule.category, rule.scope, rule.pattern));
    pdb_redo_function_summaries(db);
}

bool pdb_delete_rules(profdb *db, const char *pattern) {
    pdb_redo_function_summaries(db);
    return pdb_run(pdb_sql(db, "DELETE FROM category_rule WHERE pattern = ? RETURNING 1", "s", pattern));
}
