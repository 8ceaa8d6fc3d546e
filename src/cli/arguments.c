/* The flags that commands share, and reading a command line. */
#include "cli/internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

static const pdb_parameter common_flags[] = {
    {"db", PROFDB_KIND_TEXT, offsetof(cli, db_path), "FILE",
     "the warehouse, or a cluster's URL; the default is $PROFDB, else profiles.db"},
    {"help", PROFDB_KIND_FLAG, offsetof(cli, help), NULL, "show this help", .letter = 'h'},
    {"version", PROFDB_KIND_FLAG, offsetof(cli, version), NULL, "show profdb's version"},
    {0}};
static const pdb_parameter format_flags[] = {
    {"format", PROFDB_KIND_CHOICE, offsetof(cli, render.format), NULL,
     "the default is a table, unless -o ends in .json, .csv or .md", CLI_LIST("table", "json", "csv", "markdown"),
     .letter = 'f'},
    {"width", PROFDB_KIND_COUNT, offsetof(cli, render.width), "N",
     "fit a table to so many columns; 0 never shortens a name; the default is the terminal's"},
    {"details", PROFDB_KIND_FLAG, offsetof(cli, render.details), NULL, "show all the columns in a table"},
    {"color", PROFDB_KIND_CHOICE, offsetof(cli, color), NULL, "auto colours a terminal, unless NO_COLOR is set",
     CLI_LIST("auto", "always", "never")},
    {0}};
static const pdb_parameter output_flags[] = {{"output", PROFDB_KIND_TEXT, offsetof(cli, output_path), "FILE",
                                              "write to this file, which appears whole or not at all", .letter = 'o'},
                                             {0}};

/* No URL or SQL query may name a folder to read, so this is not among the selection's parameters. */
static const pdb_parameter repository_flags[] = {{"repo", PROFDB_KIND_TEXT, offsetof(profdb_selection, repo), "DIR",
                                                  "the git repository whose commits or tags the versions are"},
                                                 {0}};

static void take_shared_flags(cli *call, unsigned takes) {
    for (const pdb_parameter *each = pdb_selection_parameters; each->name; each++)
        if (takes & CLI_SELECTION || (takes & CLI_WHOLE_PROFILES && each->traits & PDB_PICKS_PROFILES))
            pdb_request_add_one(call->request, each, call->selection);
    if (takes & CLI_REPOSITORY)
        pdb_request_add(call->request, repository_flags, call->selection);
    call->prints = takes & CLI_FORMAT;
    if (takes & CLI_FORMAT)
        pdb_request_add(call->request, format_flags, call);
    if (takes & CLI_OUTPUT)
        pdb_request_add(call->request, output_flags, call);
    pdb_request_add(call->request, common_flags, call);
}

cli *cli_new(pdb_pool *pool, const cli_command *command) {
    cli *call = PDB_NEW(pool, cli, 1);
    *call = (cli){.pool = pool,
                  .command = command,
                  .request = pdb_request_new(pool, NULL),
                  .render.size = sizeof call->render,
                  .output = {cli_write, call},
                  .file = stdout};
    call->selection = pdb_request_selection(call->request);
    const pdb_report *report = command && command->report ? pdb_report_named(command->report) : NULL;
    unsigned takes = command ? command->takes : 0;
    take_shared_flags(call,
                      report && !(takes & ~CLI_REPOSITORY) ? takes | CLI_SELECTION | CLI_FORMAT | CLI_OUTPUT : takes);
    if (report)
        call->report_options = pdb_request_add_report(call->request, report);
    for (size_t at = 0; command && at < CLI_MAX_FLAG_LISTS; at++) {
        const cli_flags *own = &command->flags[at];
        pdb_request_add(call->request, own->parameters, own->options ? own->options : call->report_options);
    }
    return call;
}

static bool is_in(const pdb_parameter *parameter, const pdb_parameter *list) {
    while (list->name && list != parameter)
        list++;
    return list->name != NULL;
}

cli_section cli_section_of(const pdb_parameter *parameter) {
    if (is_in(parameter, pdb_selection_parameters))
        return CLI_SELECTION_FLAGS;
    bool general = is_in(parameter, common_flags) || is_in(parameter, format_flags) || is_in(parameter, output_flags);
    return general ? CLI_GENERAL_FLAGS : CLI_OWN_FLAGS;
}

typedef struct flag {
    const pdb_parameter *parameter; /* NULL if unknown */
    const char *value;              /* one within the same argument */
} flag;

static bool is_flag(const char *argument) {
    return argument[0] == '-' && argument[1];
}

/* --name, --name=value, -n or -nvalue. A command's own letter comes before a shared flag's. */
static flag flag_in(const cli *call, const char *argument) {
    bool is_long = argument[1] == '-';
    size_t length = strcspn(argument + 2, "=");
    flag found = {0};
    const pdb_parameter *known;
    for (size_t index = 0; (known = pdb_request_parameter(call->request, index)); index++) {
        if (is_long && strlen(known->name) == length && memcmp(known->name, argument + 2, length) == 0)
            found = (flag){known, argument[2 + length] ? argument + 3 + length : NULL};
        else if (!is_long && known->letter == argument[1] && !(argument[2] && known->kind == PROFDB_KIND_FLAG))
            found = (flag){known, argument[2] ? argument + 2 + (argument[2] == '=') : NULL};
    }
    /* `-focus` is a long flag that lacks a dash, not `-f ocus`. */
    for (size_t index = 0; !is_long && (known = pdb_request_parameter(call->request, index)); index++)
        if (argument[2] && strlen(known->name) == length + 1 && memcmp(known->name, argument + 1, length + 1) == 0)
            return (flag){0};
    return found;
}

static bool takes_next(flag found) {
    return found.parameter && found.parameter->kind != PROFDB_KIND_FLAG && !found.value;
}

int cli_first_operand(const cli *call, char **arguments, int count) {
    int at = 0;
    while (at < count && is_flag(arguments[at])) {
        if (pdb_same(arguments[at], "--"))
            return at + 1;
        at += 1 + takes_next(flag_in(call, arguments[at]));
    }
    return at < count ? at : count;
}

_Noreturn static void fail_unknown_flag(const cli *call, const char *argument) {
    const char *bare = argument + strspn(argument, "-");
    const char *likely =
        pdb_suggest(pdb_strndup(call->pool, bare, strcspn(bare, "=")), pdb_request_names(call->pool, call->request));
    pdb_fail(PROFDB_USAGE, "unknown flag '%.*s'%s", (int)strcspn(argument, "="), argument,
             likely ? pdb_format(call->pool, " (did you mean '--%s'?)", likely) : "");
}

void cli_parse(cli *call, char **arguments, int count, int skipped) {
    const char **operands = PDB_NEW(call->pool, const char *, (size_t)count + 1);
    call->operands = operands;
    bool only_operands = false;
    for (int at = 0; at < count; at++) {
        const char *argument = arguments[at];
        /* SQL that starts with a comment is no flag. */
        bool operand = only_operands || !is_flag(argument) || pdb_starts(argument, "-- ");
        if (at == skipped)
            continue;
        if (operand) {
            operands[call->operand_count++] = argument;
            only_operands |= call->command && call->command->operands_end_flags;
        } else if (pdb_same(argument, "--")) {
            only_operands = true;
        } else {
            flag found = flag_in(call, argument);
            if (!found.parameter)
                fail_unknown_flag(call, argument);
            if (takes_next(found) && at + 1 < count)
                found.value = arguments[++at];
            pdb_request_set(call->request, found.parameter->name, found.value);
        }
    }
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void choose_format(cli *call) {
    profdb_render_options *render = &call->render;
    render->terminal = cli_output_is_terminal(call);
    render->format = (profdb_format)cli_choose_format(
        call, format_flags[0].choices, (int)render->format,
        "use .txt for a table, .json, .csv or .md; `profdb flame` draws pictures, and `profdb export` writes profiles");
    if (!pdb_request_has(call->request, "width") && render->terminal)
        render->width = cli_terminal_width(STDOUT_FILENO);
    bool dumb = pdb_slice_is(pdb_slice_of(getenv("TERM")), "dumb");
    render->color = call->color == COLOR_ALWAYS ||
                    (call->color == COLOR_AUTO && render->terminal && !dumb && !variable("NO_COLOR"));
    if (render->format == PROFDB_AS_TABLE || render->format == PROFDB_AS_MARKDOWN)
        pdb_request_set_table_defaults(call->request);
}

void cli_apply_defaults(cli *call) {
    const cli_command *command = call->command;
    if (call->operand_count < command->min_operands)
        pdb_fail(PROFDB_USAGE, "%s needs %s", command->name, command->usage);
    if (command->max_operands >= 0 && call->operand_count > command->max_operands)
        pdb_fail(PROFDB_USAGE, "unexpected argument '%s'", call->operands[command->max_operands]);
    if (!call->db_path)
        call->db_path = variable("PROFDB") ? variable("PROFDB") : "profiles.db";
    if (!*call->db_path || (call->output_path && !*call->output_path))
        pdb_fail(PROFDB_USAGE, "%s needs a file's name", *call->db_path ? "-o" : "--db");
    if (call->output_path && pdb_same(call->output_path, "-"))
        call->output_path = NULL;
    if (call->prints)
        choose_format(call);
}
