#include "cli/internal.h"

enum { AS_TEXT, AS_MANUAL, AS_BASH, AS_ZSH };

static int format;

static const pdb_parameter parameters[] = {{"format", PROFDB_KIND_CHOICE, 0, NULL,
                                            "write the man page, or a shell's completions, for all commands",
                                            CLI_LIST("text", "man", "bash", "zsh"), .letter = 'f'},
                                           {0}};

static int run(cli *call) {
    static void (*const printers[])(cli *) = {[AS_TEXT] = cli_print_overview,
                                              [AS_MANUAL] = cli_print_manual,
                                              [AS_BASH] = cli_print_bash_completions,
                                              [AS_ZSH] = cli_print_zsh_completions};
    if (!call->operand_count) {
        printers[format](call);
        return CLI_DONE;
    }
    if (format != AS_TEXT)
        pdb_fail(PROFDB_USAGE, "that format covers all commands, so leave out '%s'", call->operands[0]);
    const cli_command *command = cli_command_named(call->operands[0]);
    if (!command)
        cli_fail_unknown_command(call->operands[0]);
    cli_print_help(call, cli_new(call->pool, command));
    return CLI_DONE;
}

const cli_command cli_command_help = {
    .name = "help",
    .summary = "show a command's help, the man page or shell completions",
    .usage = "[COMMAND]",
    .description = "Shows the list of commands, or one command's options and examples.",
    .examples = CLI_LIST("profdb help top", "source <(profdb help --format bash)"),
    .group = CLI_SHARING,
    .access = CLI_OPENS_ITSELF,
    .reads_clusters = true,
    .max_operands = 1,
    .takes = CLI_OUTPUT,
    .flags = {{parameters, &format}},
    .run = run,
};
