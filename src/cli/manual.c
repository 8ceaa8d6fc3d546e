/* The man page, made from the commands' declarations. */
#include "cli/internal.h"

static void print_roff(cli *call, const char *text) {
    cli_printf(call, "\\&");
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                             : *text == '^'  ? "\\(ha"
                             : *text == '\n' ? "\n.PP\n\\&"
                                             : NULL;
        cli_printf(call, "%s", escape ? escape : (char[]){*text, 0});
    }
}

static void print_flags(cli *call, const cli *described, cli_section section) {
    const pdb_parameter *parameter;
    for (size_t index = 0; (parameter = cli_next_flag(described, section, &index));) {
        cli_printf(call, ".TP\n\\fB");
        if (parameter->letter)
            cli_printf(call, "\\-%c, ", parameter->letter);
        print_roff(call, cli_flag_text(call->pool, parameter));
        cli_printf(call, "\\fR\n");
        print_roff(call, parameter->help ? parameter->help : "");
        cli_printf(call, "%s\n", cli_flag_repeats(parameter) ? " (may be repeated)" : "");
    }
}

/* Shared flags are described once, and only named under each command. */
static void print_shared_names(cli *call, const cli *described) {
    const char *separator = ".PP\nAlso takes ";
    for (cli_section section = CLI_SELECTION_FLAGS; section < CLI_SECTION_COUNT; section++) {
        const pdb_parameter *parameter;
        for (size_t index = 0; (parameter = cli_next_flag(described, section, &index)); separator = ",\n") {
            cli_printf(call, "%s\\-\\-", separator);
            print_roff(call, parameter->name);
        }
    }
    cli_printf(call, ".\n");
}

static void print_command(cli *call, const cli_command *command) {
    cli *described = cli_new(call->pool, command);
    cli_printf(call, ".SS \"profdb %s ", command->name);
    print_roff(call, command->usage ? command->usage : "");
    cli_printf(call, "\"\n");
    print_roff(call, command->description ? command->description : command->summary);
    cli_printf(call, "\n");
    print_flags(call, described, CLI_OWN_FLAGS);
    print_shared_names(call, described);
    cli_printf(call, ".PP\n.EX\n");
    for (const char *const *example = command->examples; example && *example; example++) {
        print_roff(call, *example);
        cli_printf(call, "\n");
    }
    cli_printf(call, ".EE\n");
}

void cli_print_manual(cli *call) {
    cli_printf(call,
               ".TH PROFDB 1 \"\" \"profdb %s\" \"User Commands\"\n.nh\n.ad l\n"
               ".SH NAME\nprofdb \\- a warehouse for profiles, in one SQLite file\n"
               ".SH SYNOPSIS\n.B profdb\n.I COMMAND\n.RI [ OPTIONS ]\n"
               ".SH DESCRIPTION\nprofdb loads performance profiles into one SQLite file, and says where the time or\n"
               "memory went for any service and window, and what changed.\n"
               "Results go to standard output; progress, warnings and errors go to standard error.\n"
               ".SH COMMANDS\n",
               profdb_version());
    for (cli_group group = 0; group < CLI_GROUP_COUNT; group++)
        for (const cli_command *const *command = cli_commands; *command; command++)
            if ((*command)->group == group)
                print_command(call, *command);
    cli *shared = cli_new(call->pool, &(cli_command){.takes = CLI_SELECTION | CLI_FORMAT | CLI_OUTPUT});
    cli_printf(call, ".SH SELECTION\n");
    print_flags(call, shared, CLI_SELECTION_FLAGS);
    cli_printf(call, ".SH GENERAL OPTIONS\n");
    print_flags(call, shared, CLI_GENERAL_FLAGS);
    cli_printf(call, ".SH EXIT STATUS\n.TP\n0\nDone.\n.TP\n1\nFailed, or some files were refused.\n"
                     ".TP\n2\nWrong usage.\n.TP\n3\n\\-\\-check found a regression.\n"
                     ".TP\n4\n\\-\\-check could not tell.\n"
                     ".SH ENVIRONMENT\n.TP\n.B PROFDB\nThe warehouse, unless \\-\\-db is given.\n"
                     ".TP\n.B NO_COLOR\nTurns colour off, unless \\-\\-color always is given.\n"
                     ".SH SEE ALSO\n.BR sqlite3 (1)\n");
}
