/* The help, made from the commands' declarations. */
#include "cli/internal.h"

#include <string.h>
#include <unistd.h>

enum { HELP_COLUMN = 30, MIN_WIDTH = 60, MAX_WIDTH = 110 };

static const char *const group_titles[] = {[CLI_LOADING] = "Load profiles",
                                           [CLI_QUERIES] = "Ask where it went",
                                           [CLI_CHANGES] = "Find what changed",
                                           [CLI_SHARING] = "Show and share",
                                           [CLI_UPKEEP] = "Keep the warehouse"};
static const char *const section_titles[] = {
    [CLI_OWN_FLAGS] = "Options", [CLI_SELECTION_FLAGS] = "Selection", [CLI_GENERAL_FLAGS] = "General options"};

const char *cli_flag_text(pdb_pool *pool, const pdb_parameter *parameter) {
    pdb_buffer value = pdb_buffer_new(pool);
    const char *const *words = parameter->choices ? parameter->choices : CLI_LIST(parameter->placeholder);
    for (; *words; words++)
        if (**words)
            pdb_putf(&value, "%c%s", value.size ? '|' : ' ', *words);
    return pdb_format(pool, "--%s%s", parameter->name, value.data);
}

const pdb_parameter *cli_next_flag(const cli *call, cli_section section, size_t *index) {
    const pdb_parameter *parameter;
    while ((parameter = pdb_request_parameter(call->request, (*index)++)))
        if (cli_section_of(parameter) == section)
            break;
    return parameter;
}

bool cli_flag_repeats(const pdb_parameter *parameter) {
    return parameter->kind == PROFDB_KIND_LIST || parameter->kind == PROFDB_KIND_IDS;
}

/* The line so far is `indent` columns long. */
static void print_wrapped(cli *call, const char *text, int indent) {
    int width = cli_terminal_width(STDOUT_FILENO), column = indent;
    width = !width || width > MAX_WIDTH ? MAX_WIDTH : width < MIN_WIDTH ? MIN_WIDTH : width;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > width) {
            cli_printf(call, "\n%*s", indent, "");
            column = indent;
        }
        cli_printf(call, "%s%.*s", column > indent ? " " : "", length, text);
        column += (column > indent) + length;
        text += length;
        if (*text == '\n' && text[strspn(text, " \n")]) {
            cli_printf(call, "\n\n%*s", indent, "");
            column = indent;
        }
        text += strspn(text, " \n");
    }
    cli_printf(call, "\n");
}

static void print_flag(cli *call, const pdb_parameter *parameter) {
    const char *usual = parameter->table_default;
    const char *help = pdb_format(call->pool, "%s%s%s", parameter->help ? parameter->help : "",
                                  cli_flag_repeats(parameter) ? " (may be repeated)" : "",
                                  usual ? pdb_format(call->pool, " (in a table, %s by default)", usual) : "");
    if (parameter->letter)
        cli_printf(call, "  -%c, ", parameter->letter);
    else
        cli_printf(call, "      ");
    const char *text = cli_flag_text(call->pool, parameter);
    if (strlen(text) > HELP_COLUMN - 8)
        cli_printf(call, "%s\n%*s", text, HELP_COLUMN, "");
    else
        cli_printf(call, "%-*s", HELP_COLUMN - 6, text);
    print_wrapped(call, help, HELP_COLUMN);
}

void cli_print_help(cli *call, const cli *described) {
    const cli_command *command = described->command;
    cli_printf(call, "profdb %s: %s\n\nUsage: profdb %s [OPTIONS]%s%s\n", command->name, command->summary,
               command->name, command->usage ? " " : "", command->usage ? command->usage : "");
    if (command->description) {
        cli_printf(call, "\n");
        print_wrapped(call, command->description, 0);
    }
    for (cli_section section = 0; section < CLI_SECTION_COUNT; section++) {
        const pdb_parameter *parameter;
        for (size_t index = 0, shown = 0; (parameter = cli_next_flag(described, section, &index)); shown++) {
            if (!shown)
                cli_printf(call, "\n%s:\n", section_titles[section]);
            print_flag(call, parameter);
        }
    }
    for (const char *const *example = command->examples; example && *example; example++)
        cli_printf(call, "%s  %s\n", example == command->examples ? "\nExamples:\n" : "", *example);
}

void cli_print_overview(cli *call) {
    cli_printf(call, "profdb: a warehouse for profiles, in one SQLite file\n\nUsage: profdb COMMAND [OPTIONS]\n");
    for (cli_group group = 0; group < CLI_GROUP_COUNT; group++) {
        size_t shown = 0;
        for (const cli_command *const *command = cli_commands; *command; command++) {
            if ((*command)->group != group)
                continue;
            if (!shown++)
                cli_printf(call, "\n%s:\n", group_titles[group]);
            cli_printf(call, "  %-12s", (*command)->name);
            print_wrapped(call, (*command)->summary, 14);
        }
    }
    cli_printf(call, "\nThe warehouse is --db FILE, else $PROFDB, else profiles.db.\n"
                     "'profdb COMMAND --help' gives a command's options and examples.\n\n"
                     "Examples:\n"
                     "  profdb ingest --service api profiles/\n"
                     "  profdb top --service api --from 7d\n");
}
