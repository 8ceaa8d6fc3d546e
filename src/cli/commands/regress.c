#include "cli/verdict.h"

static struct flags {
    bool check;
    const char *known;
} flags;

static const pdb_parameter parameters[] = {
    {"check", PROFDB_KIND_FLAG, offsetof(struct flags, check), NULL, CLI_CHECK_HELP},
    {"known", PROFDB_KIND_TEXT, offsetof(struct flags, known), "FILE", CLI_KNOWN_HELP},
    {0}};

static int run(cli *call) {
    profdb_regress_options *options = call->report_options;
    if (flags.known && options->known_json)
        pdb_fail(PROFDB_USAGE, "give --known or --known-json, not both");
    if (flags.known)
        options->known_json = cli_read_known(call, flags.known);
    return cli_run_checked(call, flags.check);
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
    .flags = {{parameters, &flags}},
    .run = run,
};
