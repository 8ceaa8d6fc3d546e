#include "cli/command.h"

static profdb_ship_options options = {.size = sizeof options};

#define AT(field) offsetof(profdb_ship_options, field)
const pdb_parameter cli_ship_parameters[] = {
    {"cluster", PROFDB_KIND_TEXT, AT(cluster), "NAME", "spread new tables over the shards of this ClickHouse cluster"},
    {"retention", PROFDB_KIND_DURATION, AT(retention_ns), "DURATION", "have the cluster delete older profiles"},
    {"drop", PROFDB_KIND_FLAG, AT(drop), NULL, "remove from the file what has arrived and is over an hour old"},
    {"interval", PROFDB_KIND_DURATION, AT(interval_ns), "DURATION", "time between two shipments (default 5s)"},
    {0}};

static const pdb_parameter parameters[] = {
    {"follow", PROFDB_KIND_FLAG, AT(follow), NULL, "go on sending new profiles, until Ctrl-C"}, {0}};

static bool observe(void *context, const char *message) {
    (void)context;
    if (message)
        cli_warn("%s", message);
    return !cli_stop_signal;
}

static int run(cli *call) {
    if (options.interval_ns && !options.follow)
        pdb_fail(PROFDB_USAGE, "--interval goes with --follow");
    cli_open(call, options.drop ? PROFDB_WRITE : PROFDB_READ);
    if (options.follow)
        cli_catch_stop_signals();
    options.observer = observe;
    return cli_print(call, profdb_ship(call->db, call->operands[0], &options, &call->result, &call->error));
}

const cli_command cli_command_ship = {
    .name = "ship",
    .summary = "send the profiles to a ClickHouse cluster",
    .description =
        "Sends what the cluster lacks, and creates its tables if need be. Each profile counts once, however often and "
        "from however many files it is sent. The same URL then works as --db for queries.\n"
        "The URL is clickhouse://[USER@]HOST[:PORT][,HOST[:PORT]...]/DATABASE, or clickhouses:// for TLS. The password "
        "is $PROFDB_CLICKHOUSE_PASSWORD, or in the file that $PROFDB_CLICKHOUSE_PASSWORD_FILE names.",
    .examples = CLI_LIST("profdb ship clickhouse://localhost/profiles", "# Keep two shards fed, and the file small",
                         "profdb ship --cluster main --follow --drop clickhouse://ch1,ch2/profiles"),
    .group = CLI_SHARING,
    .access = CLI_OPENS_ITSELF,
    .usage = "URL",
    .min_operands = 1,
    .max_operands = 1,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}, {cli_ship_parameters, &options}},
    .run = run,
};
