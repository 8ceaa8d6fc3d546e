#include "cli/command.h"

static profdb_name_rule_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"paths", PROFDB_KIND_FLAG, offsetof(profdb_name_rule_options, paths), NULL,
     "rewrite, keep: the rule is for file paths, not for names"},
    CLI_DRY_RUN_PARAMETER(profdb_name_rule_options),
    {0},
};

static const struct action {
    const char *name, *operands;
    int operand_count;
    bool changes;
    profdb_name_action change;
} actions[] = {
    {.name = "list", .operands = "no operands"},
    {.name = "show", .operands = "a function's name", .operand_count = 1},
    {"rewrite", "an expression and its replacement", 2, .changes = true, .change = PROFDB_NAMES_REWRITE},
    {"keep", "an expression", 1, .changes = true, .change = PROFDB_NAMES_KEEP},
    {"remove", "a rule's expression", 1, .changes = true, .change = PROFDB_NAMES_REMOVE},
};

static int run(cli *call) {
    const char *name = call->operand_count ? call->operands[0] : "list";
    const struct action *action = actions;
    while (action < actions + PDB_COUNT(actions) && !pdb_same(name, action->name))
        action++;
    if (action == actions + PDB_COUNT(actions))
        pdb_fail(PROFDB_USAGE, "unknown action '%s': use list, show, rewrite, keep or remove", name);
    if (call->operand_count && call->operand_count != action->operand_count + 1)
        pdb_fail(PROFDB_USAGE, "'names %s' takes %s", name, action->operands);
    if (!action->changes && (options.paths || options.dry_run))
        pdb_fail(PROFDB_USAGE, "--paths and --dry-run go only with rewrite, keep and remove");
    cli_open(call, action->changes && !options.dry_run ? PROFDB_WRITE : PROFDB_READ);
    if (action->changes) {
        options.action = action->change;
        options.pattern = call->operands[1];
        options.replacement = call->operands[2];
        return cli_print(call, profdb_change_name_rules(call->db, &options, &call->result, &call->error));
    }
    if (action->operand_count)
        return cli_print(call, profdb_raw_names(call->db, call->operands[1], &call->result, &call->error));
    return cli_print(call, profdb_name_rules(call->db, &call->result, &call->error));
}

const cli_command cli_command_names = {
    .name = "names",
    .summary = "show a function's raw names, and join or part functions by rules",
    .usage = "[list | show FUNCTION | rewrite EXPRESSION REPLACEMENT | keep EXPRESSION | remove EXPRESSION]",
    .description =
        "A function keeps one name across builds and deploys. 'show' lists the raw names that make it up, and "
        "why each belongs there.\n"
        "Where that goes wrong, add a rule. 'rewrite' replaces each match of a regular expression in the names "
        "that reports show, and so joins functions; in the replacement, $1 is a group. 'keep' leaves the "
        "matching raw names as they were written, and so parts them. A rule sees a name without its file; "
        "with --paths it sees the file.\n"
        "Rules are kept in the warehouse and apply at once to all profiles. 'remove' undoes one.",
    .examples = CLI_LIST("profdb names show price", "profdb names rewrite '^handler_\\d+$' handler --dry-run",
                         "profdb names rewrite --paths '^/srv/[^/]+/' /srv/", "profdb names keep '\\.constprop\\.'",
                         "profdb names remove '\\.constprop\\.'"),
    .group = CLI_UPKEEP,
    .access = CLI_OPENS_ITSELF,
    .reads_clusters = true,
    .max_operands = 3,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
