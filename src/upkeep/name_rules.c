/* Adding and removing the user's own rules for names and paths. */
#include "model/result.h"
#include "profdb/names.h"
#include "store/write.h"

static const profdb_column columns[] = {
    {"before", PROFDB_PLAIN, .help = "a function's name, or a file's path where the names do not show it"},
    {"after", PROFDB_PLAIN, .help = "what it becomes"},
    {0},
};

static pdb_name_rules changed_rules(pdb_pool *pool, profdb *db, const profdb_name_rule_options *options) {
    pdb_name_rule wanted = {.pattern = options->pattern, .replacement = ""};
    if (options->action == PROFDB_NAMES_REWRITE) {
        wanted.kind = options->paths ? PDB_ID_REWRITE_PATH : PDB_ID_REWRITE_NAME;
        wanted.replacement = options->replacement;
    } else {
        wanted.kind = options->paths ? PDB_ID_KEEP_PATH : PDB_ID_KEEP_NAME;
    }
    pdb_name_rules old = pdb_load_name_rules(pool, db), rules = {0};
    bool removing = options->action == PROFDB_NAMES_REMOVE, found = false;
    PDB_EACH (rule, old) {
        bool same = pdb_same(rule->pattern, wanted.pattern) && (removing || rule->kind == wanted.kind);
        found |= same;
        if (!same || !removing)
            PDB_PUSH(pool, rules, same ? wanted : *rule);
    }
    if (removing && !found)
        pdb_fail(PROFDB_NOT_FOUND, "no rule of your own has the expression '%.200s'; `profdb names` lists them",
                 wanted.pattern);
    if (!found)
        PDB_PUSH(pool, rules, wanted);
    return rules;
}

typedef struct change {
    const char *before, *after;
} change;

static int compare_changes(const void *left, const void *right) {
    const change *a = left, *b = right;
    int order = strcmp(a->after, b->after);
    return order ? order : strcmp(a->before, b->before);
}

static void add_rows(pdb_pool *pool, profdb_result *made, const pdb_renamed_functions *renamed) {
    PDB_ARRAY(change) changes = {0};
    PDB_EACH (each, *renamed)
        if (!pdb_same(each->old_name, each->name))
            PDB_PUSH(pool, changes, (change){.before = each->old_name, .after = each->name});
        else if (!pdb_same(each->old_file, each->file))
            PDB_PUSH(pool, changes, (change){.before = each->old_file, .after = each->file});
    PDB_SORT(changes, compare_changes);
    PDB_EACH (each, changes)
        if (each == changes.items || compare_changes(each - 1, each))
            PDB_ROW(made, pdb_text(each->before), pdb_text(each->after));
}

int profdb_change_name_rules(profdb *db, const profdb_name_rule_options *given, profdb_result **result,
                             profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_name_rule_options, options, given);
    if ((unsigned)options.action > PROFDB_NAMES_REMOVE || !options.pattern ||
        (options.action == PROFDB_NAMES_REWRITE && !options.replacement))
        pdb_fail(PROFDB_USAGE, "a rule needs an action and an expression, and a rewrite also a replacement");
    pdb_writer *writer = options.dry_run ? NULL : pdb_writer_open(trap.pool, db, PDB_BULK_WRITER);
    if (writer)
        pdb_writer_begin(writer);
    else
        pdb_begin_read(trap.pool, db);
    pdb_name_rules rules = changed_rules(trap.pool, db, &options);
    pdb_renamed_functions renamed = pdb_preview_name_rules(trap.pool, db, &rules);
    profdb_result *made = pdb_result_new(trap.pool, "renamed", PDB_ROWS, columns);
    pdb_result_set(made, "dry_run", pdb_boolean(options.dry_run));
    add_rows(trap.pool, made, &renamed);
    if (!made->row_count && options.action != PROFDB_NAMES_REMOVE)
        pdb_result_warn(made, "rule_without_effect", "the rule changes nothing that the warehouse holds so far%s",
                        options.paths ? "" : "; it sees a name without its file, for which there is `--paths`");
    if (writer) {
        pdb_store_name_rules(writer, &rules);
        pdb_writer_commit(writer);
    }
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
