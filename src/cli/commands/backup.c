#include "cli/command.h"

static profdb_backup_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"replace", PROFDB_KIND_FLAG, offsetof(profdb_backup_options, replace), NULL, "overwrite the file if it exists"},
    {0}};

static int run(cli *call) {
    cli_check_ending(call, call->operands[0], "sqlite", "use .db, and compress or convert the file afterwards");
    call->keep_format = true;
    cli_open(call, PROFDB_READ);
    return cli_print(call, profdb_backup(call->db, call->operands[0], &options, &call->result, &call->error));
}

const cli_command cli_command_backup = {
    .name = "backup",
    .summary = "copy the warehouse into one file",
    .description = "Writes one consistent state into a self-contained file, while others go on reading and writing. "
                   "The file appears whole or not at all, and is a warehouse like any other.",
    .examples = CLI_LIST("profdb backup profiles-monday.db", "profdb backup --replace /mnt/backup/profiles.db"),
    .group = CLI_UPKEEP,
    .access = CLI_OPENS_ITSELF,
    .usage = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .takes = CLI_FORMAT,
    .flags = {{parameters, &options}},
    .run = run,
};
