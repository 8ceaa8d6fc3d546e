/* What the parts of the command line share, beyond what commands see. */
#ifndef CLI_INTERNAL_H
#define CLI_INTERNAL_H

#include "cli/command.h"

/* Sorted by name, and NULL-terminated. */
extern const cli_command *const cli_commands[];
const cli_command *cli_command_named(const char *name);
_Noreturn void cli_fail_unknown_command(const char *word);

/* A call that knows the command's flags; with NULL, only those that every command has. */
cli *cli_new(pdb_pool *pool, const cli_command *command);

typedef enum cli_section { CLI_OWN_FLAGS, CLI_SELECTION_FLAGS, CLI_GENERAL_FLAGS, CLI_SECTION_COUNT } cli_section;
cli_section cli_section_of(const pdb_parameter *parameter);

/* The position of the first argument that is neither a flag nor a flag's value, or `count`. */
int cli_first_operand(const cli *call, char **arguments, int count);
/* Sets the flags and the operands, passing over the argument at `skipped`. */
void cli_parse(cli *call, char **arguments, int count, int skipped);
/* Checks the operands, and fills in what was not given. */
void cli_apply_defaults(cli *call);

/* The function behind `output`, whose context is the call. */
bool cli_write(void *context, const void *bytes, size_t size);
/* Checks and opens the file named by -o. */
void cli_begin_output(cli *call);
/* Puts the file in place or discards it, and returns the final exit status. */
int cli_end_output(cli *call, int status);
void cli_handle_signals(void);
/* A signal that ends the program first deletes this file, unless it is NULL. */
extern const char *volatile cli_unfinished_file;

void cli_print_overview(cli *call);
/* The help on `described`, written to the output of `call`. */
void cli_print_help(cli *call, const cli *described);
void cli_print_manual(cli *call);
void cli_print_bash_completions(cli *call);
void cli_print_zsh_completions(cli *call);
/* `--flag VALUE` */
const char *cli_flag_text(pdb_pool *pool, const pdb_parameter *parameter);
/* The next flag of the section, starting from `*index`, or NULL. */
const pdb_parameter *cli_next_flag(const cli *call, cli_section section, size_t *index);
bool cli_flag_repeats(const pdb_parameter *parameter);

/* Sets the options so that a long migration shows its progress on standard error. */
void cli_show_migration(cli *call, profdb_open_options *options);

#endif
