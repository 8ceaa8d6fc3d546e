/* Completion scripts for bash and zsh, made from the commands' declarations. */
#include "cli/internal.h"

#include <string.h>

static bool names_file(const char *placeholder) {
    return placeholder && (strstr(placeholder, "FILE") || strstr(placeholder, "DIR") || strstr(placeholder, "PATH"));
}

static void print_choices(cli *call, const pdb_parameter *parameter) {
    for (const char *const *choice = parameter->choices; choice && *choice; choice++)
        cli_printf(call, "%s%s", *choice, **choice && choice[1] ? " " : "");
}

static void print_bash_command(cli *call, const cli_command *command) {
    cli *described = cli_new(call->pool, command);
    const pdb_parameter *parameter;
    cli_printf(call, "    %s)\n        flags='", command->name);
    for (size_t index = 0; (parameter = pdb_request_parameter(described->request, index)); index++)
        cli_printf(call, "%s--%s", index ? " " : "", parameter->name);
    cli_printf(call, "'\n        case $previous in\n");
    for (size_t index = 0; (parameter = pdb_request_parameter(described->request, index)); index++) {
        if (parameter->kind == PROFDB_KIND_FLAG)
            continue;
        cli_printf(call, "        --%s", parameter->name);
        if (parameter->letter)
            cli_printf(call, " | -%c", parameter->letter);
        cli_printf(call, ") %swords='", names_file(parameter->placeholder) ? "files=1 " : "");
        print_choices(call, parameter);
        cli_printf(call, "' ;;\n");
    }
    cli_printf(call, "        *) words=%s ;;\n        esac\n        ;;\n",
               names_file(command->usage) ? "'' files=1" : "$flags");
}

void cli_print_bash_completions(cli *call) {
    cli_printf(call, "# bash completion for profdb\n_profdb() {\n    local commands='");
    for (const cli_command *const *command = cli_commands; *command; command++)
        cli_printf(call, "%s%s", (*command)->name, command[1] ? " " : "");
    cli_printf(call, "'\n"
                     "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
                     "    local command='' flags='--db --help --version' words=$commands files='' word\n"
                     "    if [[ $current == = ]]; then\n        current=''\n"
                     "    elif [[ $previous == = ]]; then\n        previous=${COMP_WORDS[COMP_CWORD - 2]}\n    fi\n"
                     "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
                     "        [[ -z $command && \" $commands \" == *\" $word \"* ]] && command=$word\n    done\n"
                     "    case $command in\n"
                     "    '') [[ $previous == --db ]] && words='' files=1 ;;\n");
    for (const cli_command *const *command = cli_commands; *command; command++)
        print_bash_command(call, *command);
    cli_printf(call, "    esac\n"
                     "    [[ $current == -* ]] && words=$flags files=''\n"
                     "    [[ -n $files ]] && compopt -o default 2>/dev/null\n"
                     "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                     "}\ncomplete -F _profdb profdb\n");
}

/* Within single quotes, where `_arguments` gives brackets and colons a meaning. */
static void print_zsh_text(cli *call, const char *text) {
    for (; text && *text; text++)
        if (*text == '\'')
            cli_printf(call, "'\\''");
        else
            cli_printf(call, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
}

static void print_zsh_flag(cli *call, const pdb_parameter *parameter, const char *dashes, const char *name) {
    bool has_value = parameter->kind != PROFDB_KIND_FLAG;
    cli_printf(call, " \\\n            '%s%s%s%s[", cli_flag_repeats(parameter) ? "*" : "", dashes, name,
               !has_value  ? ""
               : dashes[1] ? "="
                           : "+");
    print_zsh_text(call, parameter->help);
    cli_printf(call, "]");
    if (has_value) {
        cli_printf(call, ":%s:%s", parameter->name,
                   parameter->choices                   ? "("
                   : names_file(parameter->placeholder) ? "_files"
                                                        : " ");
        print_choices(call, parameter);
    }
    cli_printf(call, "%s'", parameter->choices ? ")" : "");
}

void cli_print_zsh_completions(cli *call) {
    cli_printf(call, "#compdef profdb\nlocal context state state_descr line\nlocal -A opt_args\nlocal -a commands=(\n");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        cli_printf(call, "    '%s:", (*command)->name);
        print_zsh_text(call, (*command)->summary);
        cli_printf(call, "'\n");
    }
    cli_printf(call, ")\n_arguments '--db=[the warehouse]:file:_files' '--help[show the help]' "
                     "'--version[show the version]' \\\n"
                     "    '1:command:->command' '*::argument:->argument' && return\n"
                     "if [[ $state == command ]]; then\n    _describe command commands\n    return\nfi\n"
                     "case $words[1] in\n");
    for (const cli_command *const *command = cli_commands; *command; command++) {
        cli *described = cli_new(call->pool, *command);
        const pdb_parameter *parameter;
        cli_printf(call, "    %s)\n        _arguments -S", (*command)->name);
        for (size_t index = 0; (parameter = pdb_request_parameter(described->request, index)); index++) {
            print_zsh_flag(call, parameter, "--", parameter->name);
            if (parameter->letter)
                print_zsh_flag(call, parameter, "-", (char[]){parameter->letter, 0});
        }
        cli_printf(call, "%s\n        ;;\n", names_file((*command)->usage) ? " '*:file:_files'" : "");
    }
    cli_printf(call, "esac\n");
}
