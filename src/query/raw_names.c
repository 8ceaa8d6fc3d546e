/* Explaining identity: a function's raw names, and the user's rules. */
#include "model/result.h"
#include "profdb/names.h"
#include "store/read.h"

static const profdb_column name_columns[] = {
    {"function", PROFDB_PLAIN, .help = "the stable name"},
    {"raw_name", PROFDB_PLAIN, .help = "as the profiler wrote it"},
    {"raw_file", PROFDB_PLAIN, .help = "the same; for an anonymous function, with its line and column"},
    {"why", PROFDB_PLAIN, .help = "the rules and the evidence that lead from the one to the other"},
    {0},
};

static const profdb_column rule_columns[] = {
    {"action", PROFDB_PLAIN, .help = "rewrite or keep"},
    {"applies_to", PROFDB_PLAIN, .help = "names or paths"},
    {"pattern", PROFDB_PLAIN, .help = "a regular expression"},
    {"replacement", PROFDB_PLAIN, .help = "null for keep"},
    {0},
};

static pdb_cell raw_place(pdb_pool *pool, const pdb_raw_function *raw) {
    const char *text = raw->start_line ? pdb_format(pool, "%s:%lld", raw->file, (long long)raw->start_line) : raw->file;
    return *text ? pdb_text(raw->column ? pdb_format(pool, "%s:%lld", text, (long long)raw->column) : text) : PDB_NULL;
}

int profdb_raw_names(profdb *db, const char *function, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    if (!function || !*function)
        pdb_fail(PROFDB_USAGE, "name a function");
    pdb_begin_read(trap.pool, db);
    pdb_raw_names names = pdb_load_raw_names(trap.pool, db, function);
    if (!names.count)
        pdb_fail(PROFDB_NOT_FOUND, "no function has '%.200s' in its name", function);
    profdb_result *made = pdb_result_new(trap.pool, "names", PDB_ROWS, name_columns);
    PDB_EACH (name, names) {
        const char *why = name->reasons.count ? name->reasons.items[0] : "as written";
        for (size_t at = 1; at < name->reasons.count; at++)
            why = pdb_format(trap.pool, "%s; %s", why, name->reasons.items[at]);
        PDB_ROW(made, pdb_text(name->function), pdb_text(name->raw_name), raw_place(trap.pool, &name->raw),
                pdb_text(why));
    }
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}

int profdb_name_rules(profdb *db, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_begin_read(trap.pool, db);
    pdb_name_rules rules = pdb_load_name_rules(trap.pool, db);
    profdb_result *made = pdb_result_new(trap.pool, "name_rules", PDB_ROWS, rule_columns);
    PDB_EACH (rule, rules) {
        bool keeps = rule->kind >= PDB_ID_KEEP_NAME;
        bool paths = rule->kind == PDB_ID_REWRITE_PATH || rule->kind == PDB_ID_KEEP_PATH;
        PDB_ROW(made, pdb_text(keeps ? "keep" : "rewrite"), pdb_text(paths ? "paths" : "names"),
                pdb_text(rule->pattern), keeps ? PDB_NULL : pdb_text(rule->replacement));
    }
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
