#include "cli/command.h"

static profdb_relabel_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"set-service", PROFDB_KIND_TEXT, offsetof(profdb_relabel_options, set_service), "NAME", "the new service"},
    {"set-label", PROFDB_KIND_LIST, offsetof(profdb_relabel_options, set_labels), "KEY=VALUE",
     "add or change a profile label"},
    {"drop-label", PROFDB_KIND_LIST, offsetof(profdb_relabel_options, drop_labels), "KEY", "take a profile label away"},
    {"all", PROFDB_KIND_FLAG, offsetof(profdb_relabel_options, all), NULL, "relabel every profile"},
    CLI_DRY_RUN_PARAMETER(profdb_relabel_options),
    {0}};

static int run(cli *call) {
    return cli_print(call, profdb_relabel(call->db, call->selection, &options, &call->result, &call->error));
}

const cli_command cli_command_relabel = {
    .name = "relabel",
    .summary = "correct the service or labels of profiles",
    .description = "Leaves the selected profiles as if they had been ingested with the new service and labels. Their "
                   "files stay known under both the old and the new.",
    .examples = CLI_LIST("profdb relabel --service default --set-service api",
                         "profdb relabel --where version=latest --set-label version=1.4",
                         "profdb relabel --all --drop-label build"),
    .group = CLI_UPKEEP,
    .access = CLI_WRITES,
    .takes = CLI_WHOLE_PROFILES | CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
