#include "cli/command.h"

/* This reads the user's files, so the report does not offer it to SQL and HTTP. */
static const pdb_parameter parameters[] = {
    {"source", PROFDB_KIND_TEXT, offsetof(profdb_heatmap_options, source), "DIR",
     "show the lines' text, from the files under DIR"},
    {0},
};

const cli_command cli_command_heatmap = {
    .name = "heatmap",
    .summary = "show the heat of each source line",
    .description = "Gives each source line its self, its total and two levels from 0 to 5, which rank it by total "
                   "among the lines of its file and among all lines. Look-ups choose rows and never change a level. "
                   "Lines move between versions, so select one, and perhaps another as the base.",
    .examples = CLI_LIST("profdb heatmap --service api --where version=1.4 --sort self", "profdb heatmap --list files",
                         "profdb heatmap --file decode.go --line 100-180", "# A function's annotated source",
                         "profdb heatmap --function Decoder.Decode --source ~/src/api",
                         "# Which lines a release changed, and their heat before and after",
                         "profdb heatmap --where version=1.5 --base-where version=1.4 --repo ~/src/api"),
    .group = CLI_QUERIES,
    .report = "heatmap",
    .takes = CLI_REPOSITORY,
    .flags = {{parameters}},
};
