#include "cli/command.h"

const cli_command cli_command_timeline = {
    .name = "timeline",
    .summary = "follow totals, categories, labels or functions over time",
    .description = "Gives a value for each step of time. --by, --categories and --function or --top split it, and they "
                   "combine. A step with no profiles is missing, not zero. With no --step, the step is a round one "
                   "that gives at most 60.\n"
                   "With no split, a table shows the total and the ten top functions, and JSON and CSV the total.",
    .examples = CLI_LIST("profdb timeline --service api --from 7d", "profdb timeline --categories --share --step 1d",
                         "# One function's cores by tenant and week",
                         "profdb timeline --function json.Marshal --by tenant --rate --step 1w",
                         "# A step for each commit", "profdb timeline --service bench --repo ."),
    .group = CLI_QUERIES,
    .report = "timeline",
    .takes = CLI_REPOSITORY,
};
