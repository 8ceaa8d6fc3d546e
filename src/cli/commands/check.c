#include "cli/command.h"

static profdb_check_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {{"repair", PROFDB_KIND_FLAG, offsetof(profdb_check_options, repair), NULL,
                                            "rebuild totals, increases, summaries, indexes and views from the rows"},
                                           {0}};

static int run(cli *call) {
    call->keep_format = !options.repair;
    cli_open(call, options.repair ? PROFDB_WRITE : PROFDB_READ);
    cli_check(call, profdb_check(call->db, &options, &call->result, &call->error));
    call->keep_output = true;
    int status = cli_print(call, PROFDB_OK);
    return profdb_result_field(call->result, "ok").integer ? status : CLI_FAILED;
}

const cli_command cli_command_check = {
    .name = "check",
    .summary = "verify the warehouse, and repair what is derived",
    .description = "Verifies the file's integrity, its references, its totals and increases, and every summary against "
                   "the rows. It exits with 1 if damage remains.\nIt only reads, unless --repair is given, which "
                   "rebuilds what can be derived from the rows.",
    .examples = CLI_LIST("profdb check", "profdb check --repair"),
    .group = CLI_UPKEEP,
    .access = CLI_OPENS_ITSELF,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
