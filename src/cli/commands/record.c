#include "record/record.h"
#include "base/units.h"
#include "cli/command.h"

/* At 8 KiB a sample, this is 8 MB of temporary file for each second of CPU time. */
enum { DEFAULT_FREQUENCY = 999 };

static pdb_record_options options = {.with_lines = true};
static int64_t runs = 1;

static const pdb_parameter parameters[] = {
    {"runs", PROFDB_KIND_COUNT, 0, "N", "run it so many times, and store a profile of each", .letter = 'n'}, {0}};

static void describe(cli *call, const pdb_run *run, int64_t number, int64_t total) {
    pdb_pool *pool = call->pool;
    const char *which = runs > 1 ? pdb_format(pool, " (run %lld of %lld)", (long long)number, (long long)runs) : "";
    const char *cost = options.instructions
                           ? pdb_format(pool, "%s instructions", pdb_quantity_text(pool, (double)total, "count"))
                           : pdb_format(pool, "%s of CPU", pdb_quantity_text(pool, (double)total, "nanoseconds"));
    cli_note("profdb: recorded %s%s: %s in %s", options.service, which, cost,
             pdb_quantity_text(pool, (double)run->wall_ns, "nanoseconds"));
}

/* Returns the command's exit status. */
static int record_once(cli *call, pdb_runner *runner, pdb_strings labels, int64_t number, pdb_warnings *warnings) {
    pdb_pool *pool = pdb_scratch();
    const pdb_capture *capture = pdb_capture_command(pool, runner, &options, call->operands, 1);
    const pdb_run *run = pdb_capture_run(capture);
    int status = run->status;
    if (status)
        PDB_PUSH(call->pool, labels, pdb_format(pool, "exit_status=%d", status));
    size_t warned = warnings->texts.count;
    int64_t total = pdb_capture_store(capture, call->db, labels, call->pool, warnings);
    for (; warned < warnings->texts.count; warned++)
        cli_warn("%s", warnings->texts.items[warned]);
    if (*run->errors)
        cli_warn("%s", run->errors);
    if (total < 0)
        cli_note("profdb: the command ended with status %d and left no profile", status);
    else
        describe(call, run, number, total);
    if (status && total >= 0)
        cli_warn("the command ended with status %d, so this profile has the label exit_status=%d", status, status);
    pdb_pool_free(pool);
    return status || total >= 0 ? status : CLI_FAILED;
}

static int run(cli *call) {
    if (runs < 1)
        pdb_fail(PROFDB_USAGE, "--runs must be at least 1");
    if (!*pdb_base_name(call->operands[0]))
        pdb_fail(PROFDB_USAGE, "'%s' names no program", call->operands[0]);
    options.service = options.service ? options.service : pdb_base_name(call->operands[0]);
    pdb_check_record_options(&options);
    options.frequency = options.frequency ? options.frequency : DEFAULT_FREQUENCY;
    pdb_strings labels = {0};
    pdb_add_machine_labels(call->pool, &labels);
    const char *obstacle = pdb_add_commit_labels(call->pool, &labels);
    if (obstacle)
        cli_warn("the runs get no label for their commit: %s", obstacle);
    cli_open(call, PROFDB_CREATE);
    cli_catch_stop_signals();
    pdb_runner runner = {.repeated = runs > 1, .stop_signal = &cli_stop_signal};
    pdb_warnings warnings = {0};
    for (int64_t number = 1; number <= runs; number++) {
        if (cli_stop_signal)
            pdb_fail(PROFDB_CANCELLED, "interrupted after %lld of %lld runs", (long long)number - 1, (long long)runs);
        int status = record_once(call, &runner, labels, number, &warnings);
        if (status)
            return status;
    }
    return CLI_DONE;
}

const cli_command cli_command_record = {
    .name = "record",
    .summary = "run a command under a profiler, and store the profile",
    .usage = "-- COMMAND...",
    .description =
        "Runs the command under perf, 999 samples a second, and stores a profile of it and of all that it starts. The "
        "profile's total is the measured CPU time, and its duration the wall time. Its service is the program's name, "
        "and its labels give the commit, the branch and the machine.\n"
        "The command keeps its input and output, and its exit status becomes profdb's. A run that fails or is "
        "interrupted is stored with the label exit_status, and is the last.",
    .examples =
        CLI_LIST("profdb record -- ./server --requests 10000", "profdb record --runs 5 --service parser -- make bench",
                 "# Exact counts, also where perf is not allowed", "profdb record --instructions -- ./parse big.json"),
    .group = CLI_LOADING,
    .access = CLI_OPENS_ITSELF,
    .min_operands = 1,
    .max_operands = -1,
    .operands_end_flags = true,
    .flags = {{parameters, &runs}, {pdb_record_parameters, &options}},
    .run = run,
};
