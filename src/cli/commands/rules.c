#include "cli/command.h"
#include <unistd.h>

typedef struct rules_flags {
    profdb_rules_options listing;
    profdb_rule_scope scope;
} rules_flags;

static rules_flags flags = {.listing.size = sizeof(profdb_rules_options)};

static const pdb_parameter parameters[] = {
    {"scope", PROFDB_KIND_CHOICE, offsetof(rules_flags, scope), NULL,
     "add: which samples the rule takes; default below", CLI_LIST("below", "leaf", "fallback")},
    {"category", PROFDB_KIND_TEXT, offsetof(rules_flags, listing.category), "NAME", "list: only this category's rules"},
    {"own", PROFDB_KIND_FLAG, offsetof(rules_flags, listing.own), NULL, "list: leave out the built-in rules"},
    {0},
};

static int list(cli *call) {
    /* The built-in rules need no warehouse, but one that was named must be there. */
    if (pdb_request_has(call->request, "db") || profdb_is_cluster_url(call->db_path) ||
        access(call->db_path, F_OK) == 0)
        cli_open(call, PROFDB_READ);
    else
        cli_warn("there is no %s, so these are only the built-in rules", call->db_path);
    return cli_print(call, profdb_rules(call->db, &flags.listing, &call->result, &call->error));
}

static int match(cli *call) {
    flags.listing.function = call->operands[1];
    return list(call);
}

static int add(cli *call) {
    const char *category = call->operands[1], *pattern = call->operands[2];
    cli_open(call, PROFDB_WRITE);
    cli_check(call, profdb_rule_add(call->db, category, flags.scope, pattern, &call->error));
    cli_note("added the rule for %s: %s", category, pattern);
    return CLI_DONE;
}

static int remove_rule(cli *call) {
    cli_open(call, PROFDB_WRITE);
    cli_check(call, profdb_rule_remove(call->db, call->operands[1], &call->error));
    cli_note("removed the rule: %s", call->operands[1]);
    return CLI_DONE;
}

static const struct action {
    const char *name, *operands;
    int operand_count;
    int (*run)(cli *call);
} actions[] = {
    {"list", "no operands", 0, list},
    {"match", "a function's name", 1, match},
    {"add", "a category and a pattern", 2, add},
    {"remove", "a pattern", 1, remove_rule},
};

static int run(cli *call) {
    const char *name = call->operand_count ? call->operands[0] : "list";
    for (const struct action *action = actions; action < actions + PDB_COUNT(actions); action++) {
        if (!pdb_same(name, action->name))
            continue;
        if (call->operand_count && call->operand_count != action->operand_count + 1)
            pdb_fail(PROFDB_USAGE, "'rules %s' takes %s", name, action->operands);
        if (action->run != add && pdb_request_has(call->request, "scope"))
            pdb_fail(PROFDB_USAGE, "--scope goes only with 'rules add'");
        if (action->run != list && (flags.listing.category || flags.listing.own))
            pdb_fail(PROFDB_USAGE, "--category and --own go only with 'rules list'");
        return action->run(call);
    }
    pdb_fail(PROFDB_USAGE, "unknown action '%s': use list, match, add or remove", name);
}

const cli_command cli_command_rules = {
    .name = "rules",
    .summary = "list, add and remove the rules for categories",
    .usage = "[list | match FUNCTION | add CATEGORY PATTERN | remove PATTERN]",
    .description = "A rule puts samples in a category by a function's stable name; in a pattern, * stands for any "
                   "text. Your own rules are kept in the warehouse, win over the built-in ones for the same function, "
                   "and apply at once to all profiles. A new name makes a new category.\n"
                   "A 'below' rule takes the samples that pass through the function, unless a frame nearer the leaf "
                   "decides. A 'leaf' rule takes those that end in it. A 'fallback' rule is like 'below', but holds "
                   "only where no caller has matched.",
    .examples = CLI_LIST("profdb rules --category gc", "profdb rules match runtime.gopark",
                         "profdb rules add json 'encoding/json.*'", "profdb rules add lock main.spin --scope leaf",
                         "profdb rules remove 'encoding/json.*'"),
    .group = CLI_QUERIES,
    .access = CLI_OPENS_ITSELF,
    .reads_clusters = true,
    .max_operands = 3,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &flags}},
    .run = run,
};
