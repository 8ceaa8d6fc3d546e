#include "cli/command.h"

static profdb_compact_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"older-than", PROFDB_KIND_DURATION, offsetof(profdb_compact_options, older_than_ns), "DURATION",
     "only periods that ended this long ago"},
    {"step", PROFDB_KIND_DURATION, offsetof(profdb_compact_options, step_ns), "DURATION",
     "the length of a period; the default is 1d"},
    {"drop-lines", PROFDB_KIND_FLAG, offsetof(profdb_compact_options, drop_lines), NULL,
     "keep only functions, not their lines"},
    {"drop-label", PROFDB_KIND_LIST, offsetof(profdb_compact_options, drop_labels), "KEY",
     "remove this label from profiles and samples, joining series that differ only in it"},
    CLI_DRY_RUN_PARAMETER(profdb_compact_options),
    {0}};

static int run(cli *call) {
    return cli_print(call, profdb_compact(call->db, call->selection, &options, &call->result, &call->error));
}

const cli_command cli_command_compact = {
    .name = "compact",
    .summary = "merge old profiles into one a period",
    .description = "Merges the old profiles of each series into one a period, and gives the space back. For a window "
                   "on period edges, sums, means and rates by function and by the labels kept stay the same. It cannot "
                   "be undone.\nThe files stay known, so ingesting them again changes nothing.",
    .examples = CLI_LIST("profdb compact --older-than 30d --step 1d",
                         "profdb compact --older-than 90d --step 1w --drop-lines --drop-label pod"),
    .group = CLI_UPKEEP,
    .access = CLI_WRITES,
    .takes = CLI_WHOLE_PROFILES | CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
