#include "cli/command.h"

static int run(cli *call) {
    profdb_regress_options *options = call->report_options;
    if (cli_verdict.known && options->known_json)
        pdb_fail(PROFDB_USAGE, "give --known or --known-json, not both");
    if (!options->known_json)
        options->known_json = cli_read_known(call);
    return cli_run_report(call);
}

const cli_command cli_command_regress = {
    .name = "regress",
    .summary = "find the functions that got slower, when, and in which version",
    .description =
        "Searches the history of each selected service and metric for lasting changes, and names one "
        "function for each. A finding is a step, steady growth, a leak, or a rise of the whole service. Load, "
        "spikes that went away and cost that only moved are not reported.\n"
        "Where profiles have their work (ingest --work), it judges the cost of a unit of work.",
    .examples = CLI_LIST("profdb regress", "profdb regress --service api --from 30d --min-change 20%",
                         "# Nightly: fail only on what last night's run had not found",
                         "profdb regress --to now --check --known last.json --format json -o last.json",
                         "# A few runs of each commit, from CI: name the commit that did it",
                         "profdb regress --repo . --by benchmark,runner --format markdown"),
    .group = CLI_CHANGES,
    .report = "regress",
    .takes = CLI_REPOSITORY,
    .flags = {{cli_check_parameters, &cli_verdict}, {cli_known_parameters, &cli_verdict}},
    .run = run,
};
