#include "cli/command.h"

static profdb_remove_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {{"keep-size", PROFDB_KIND_SIZE, offsetof(profdb_remove_options, keep_bytes),
                                            "SIZE", "delete only the oldest, until the file is no larger than this"},
                                           {"all", PROFDB_KIND_FLAG, offsetof(profdb_remove_options, all), NULL,
                                            "delete everything; with --keep-size, everything if need be"},
                                           CLI_DRY_RUN_PARAMETER(profdb_remove_options),
                                           {0}};

static int run(cli *call) {
    return cli_print(call, profdb_remove(call->db, call->selection, &options, &call->result, &call->error));
}

const cli_command cli_command_rm = {
    .name = "rm",
    .summary = "delete profiles",
    .description = "Deletes the selected profiles with all their metrics, and gives the space back. Conditions are on "
                   "profile labels only.\nThe files stay known, so ingesting the same folder again does not bring them "
                   "back, unless with --replace.",
    .examples = CLI_LIST("profdb rm --to now-400d --dry-run", "profdb rm --service api --where version=1.4",
                         "profdb rm --keep-size 10G"),
    .group = CLI_UPKEEP,
    .access = CLI_WRITES,
    .takes = CLI_WHOLE_PROFILES | CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
