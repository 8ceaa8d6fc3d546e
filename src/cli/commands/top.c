#include "cli/command.h"

const cli_command cli_command_top = {
    .name = "top",
    .summary = "list the functions that cost the most",
    .description = "Lists the hotspots of the selected profiles. Self is what a function used itself. Total adds what "
                   "it called, and counts a sample once however deep the recursion.",
    .examples =
        CLI_LIST("profdb top --service api --from 7d", "profdb top --metric alloc_space --sort total --limit 50",
                 "# Cores used by one version, in samples that pass through the JSON package",
                 "profdb top --where version=1.4 --focus encoding/json --rate",
                 "# The endpoints that cost the most, and then their hotspots", "profdb top --by endpoint",
                 "profdb top --by endpoint,@stack"),
    .group = CLI_QUERIES,
    .report = "top",
};
