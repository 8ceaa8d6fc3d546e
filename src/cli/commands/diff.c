#include "cli/command.h"

const cli_command cli_command_diff = {
    .name = "diff",
    .summary = "compare two windows, versions or labels, function by function",
    .description =
        "Compares the selection with a base, which is the same but for the --base flags. It compares shares, "
        "so that unequal windows are fair; or the cost of a unit of work, if every profile has its work.\n"
        "The spread between profiles gives each change an interval and tells it from noise. The functions "
        "that explain the changes come first. For a diff that pprof reads, give the same flags to export.",
    .examples = CLI_LIST("profdb diff --service api --where version=1.5 --base-where version=1.4",
                         "# Today against the week before, in cores", "profdb diff --from 1d --base-from 8d --rate",
                         "# In a pull request",
                         "profdb diff --where branch=fix --base-where branch=main --check --format markdown",
                         "profdb diff --base-to 2026-01-05 --tree"),
    .group = CLI_CHANGES,
    .report = "diff",
    .flags = {{cli_check_parameters, &cli_verdict}},
};
