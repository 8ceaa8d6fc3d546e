/* `profdb rules`: lists the rules for categories, or those that decide one function's category. */
#include "model/category_rules.h"
#include "model/result.h"
#include "store/read.h"

static const profdb_column columns[] = {
    {"category", PROFDB_PLAIN, .help = "where matching samples go"},
    {"scope", PROFDB_PLAIN, .help = "below, leaf or fallback"},
    {"origin", PROFDB_PLAIN, .help = "user or built-in"},
    {"pattern", PROFDB_PLAIN, .help = "a stable name, in which * stands for any text"},
    {0},
};

static void add_row(profdb_result *result, const pdb_rules *rules, const pdb_rule *rule,
                    const profdb_rules_options *options) {
    const char *category = pdb_category_name(rules, rule->category);
    if ((options->own && !rule->id) || (options->category && !pdb_same(options->category, category)))
        return;
    PDB_ROW(result, pdb_text(category), pdb_text(pdb_rule_scopes[rule->scope]),
            pdb_text(rule->id ? "user" : "built-in"),
            pdb_text(pdb_strndup(result->pool, rule->pattern.data, rule->pattern.size)));
}

static void add_deciding_rows(profdb_result *result, const pdb_rules *rules, const profdb_rules_options *options) {
    uint32_t category = pdb_category_at_leaf(pdb_rules_match(rules, options->function), PDB_NONE);
    pdb_result_set(result, "function", pdb_text(options->function));
    pdb_result_set(result, "category", pdb_text(pdb_category_name(rules, category)));

    pdb_deciding_rules deciding = pdb_rules_deciding(rules, options->function);
    if (deciding.leaf && deciding.leaf != deciding.caller)
        add_row(result, rules, deciding.leaf, options);
    if (deciding.caller)
        add_row(result, rules, deciding.caller, options);
}

int profdb_rules(profdb *db, const profdb_rules_options *options, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_rules_options, wanted, options);
    if (db)
        pdb_begin_read(trap.pool, db);
    const pdb_rules *rules = pdb_rules_new(trap.pool, db ? pdb_load_rules(trap.pool, db) : (pdb_stored_rules){0});
    if (wanted.category && pdb_index_of(wanted.category, rules->categories.items) < 0)
        pdb_fail_unknown(trap.pool, PROFDB_NOT_FOUND, "category", wanted.category, rules->categories.items);

    profdb_result *made = pdb_result_new(trap.pool, "rules", PDB_ROWS, columns);
    if (wanted.function)
        add_deciding_rows(made, rules, &wanted);
    else
        PDB_EACH (rule, rules->rules)
            add_row(made, rules, rule, &wanted);
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
