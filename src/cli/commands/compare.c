#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "record/record.h"
#include <math.h>

enum { BASE, HEAD, SIDES };

#define DEFAULT_BUDGET PDB_MINUTE
#define INSTRUCTIONS_BUDGET (10 * PDB_MINUTE)
/* perf takes a while to start, so a shorter command is repeated until a run has this much CPU time. */
#define RUN_CPU_NS (PDB_SECOND / 4.0)
/* Repeats must not make a command that mostly waits take longer than this. */
#define RUN_WALL_NS (1.0 * PDB_SECOND)
/* More samples in a run cost time to read, and say little beside the noise between runs. */
#define RUN_SAMPLES 10000.0
#define MIN_FREQUENCY 499.0
#define MAX_FREQUENCY 9999.0

static const char *const side_names[] = {"base", "head"};

static pdb_record_options options;
static profdb_diff_options diff_options = {.size = sizeof diff_options};
static int64_t budget_ns;

static const pdb_parameter parameters[] = {
    {"budget", PROFDB_KIND_DURATION, 0, "DURATION", "the most time to take (default 1m; with --instructions, 10m)"},
    {0}};
static const pdb_parameter diff_parameters[] = {
    {"min-change", PROFDB_KIND_POSITIVE, offsetof(profdb_diff_options, min_change), "X",
     "the smallest change to report, as a part of the function's cost; a pass must then rule it out"},
    {"min-share", PROFDB_KIND_POSITIVE, offsetof(profdb_diff_options, min_share), "X",
     "the smallest change to report, as a part of the command's cost"},
    {"limit", PROFDB_KIND_COUNT, offsetof(profdb_diff_options, limit), "N", "keep the first N functions; 0 is all",
     .table_default = "10", .letter = 'n'},
    {0}};

typedef struct comparison {
    cli *call;
    pdb_runner runner;
    const char *commands[SIDES][4];
    int64_t repeats, pairs;
    const char *label; /* selects this comparison's runs */
    pdb_warnings warnings;
} comparison;

/* A run that broke off did less work, and would pass for a faster one. False if the budget ended during it. */
static bool is_complete(const comparison *compared, int side, const pdb_run *run) {
    if (cli_stop_signal)
        pdb_fail(PROFDB_CANCELLED, "interrupted, so there is no verdict");
    if (run->timed_out)
        cli_note("profdb: the budget ended during a run of the %s command, which was killed", side_names[side]);
    else if (run->status)
        pdb_fail(PROFDB_BAD_INPUT, "the %s command, %.200s, ended with status %d%s%s", side_names[side],
                 compared->call->operands[side], run->status, *run->errors ? ": " : "", run->errors);
    return !run->timed_out;
}

/* One run of each, which is not kept, fills the caches and shows how long the commands take. */
static bool warm_up(comparison *compared) {
    double cpu_ns = 0, wall_ns = 0;
    for (int side = 0; side < SIDES; side++) {
        pdb_run run =
            pdb_run_command(compared->call->pool, &compared->runner, (pdb_program){compared->commands[side]}, 1);
        if (!is_complete(compared, side, &run))
            return false;
        cpu_ns += (double)run.cpu_ns / SIDES;
        wall_ns += (double)run.wall_ns / SIDES;
    }
    compared->repeats = options.instructions ? 1 : (int64_t)ceil(fmin(RUN_CPU_NS / cpu_ns, RUN_WALL_NS / wall_ns));
    if (!options.frequency)
        options.frequency = (int64_t)fmin(fmax(RUN_SAMPLES * PDB_SECOND / cpu_ns, MIN_FREQUENCY), MAX_FREQUENCY);
    return true;
}

/* The sides take turns to go first, which cancels a steady drift and whatever favours one place. Nothing is stored
 * before both have run, so that the two are close in time and no pair is left half made. */
static bool run_pair(comparison *compared, pdb_pool *pool) {
    cli *call = compared->call;
    const pdb_capture *captures[SIDES] = {0};
    /* A pair is sampled alike, so that what its timers miss is the same on both sides. */
    options.seed = pdb_now_ns();
    options.one_timer = pdb_index_of(PDB_UNSAMPLED_TIME, pdb_strings_list(call->pool, &compared->warnings.codes)) >= 0;
    for (int turn = 0; turn < SIDES; turn++) {
        int side = compared->pairs % 2 ? HEAD - turn : turn;
        captures[side] =
            pdb_capture_command(pool, &compared->runner, &options, compared->commands[side], compared->repeats);
        if (!is_complete(compared, side, pdb_capture_run(captures[side])))
            return false;
    }
    compared->pairs++;
    for (int side = 0; side < SIDES; side++) {
        pdb_strings labels = {0};
        pdb_add_machine_labels(pool, &labels);
        PDB_PUSH(pool, labels, compared->label);
        PDB_PUSH(pool, labels, pdb_format(pool, "side=%s", side_names[side]));
        PDB_PUSH(pool, labels, pdb_format(pool, "pair=%lld", (long long)compared->pairs));
        if (pdb_capture_store(captures[side], call->db, labels, call->pool, &compared->warnings) < 0)
            pdb_fail(PROFDB_BAD_INPUT, "the %s command left no profile", side_names[side]);
    }
    return true;
}

/* Replaces the result with the diff of the runs so far, and returns whether that has settled. */
static bool update_diff(cli *call) {
    profdb_result_free(call->result);
    call->result = NULL;
    cli_check(call, profdb_diff(call->db, call->selection, &diff_options, &call->result, &call->error));
    return profdb_result_field(call->result, "settled").integer;
}

/* A pair is begun only if there is time for an average one. */
static void run_pairs(comparison *compared) {
    for (int64_t start_ns = pdb_monotonic_ns();;) {
        pdb_pool *pool = pdb_scratch();
        bool complete = run_pair(compared, pool);
        pdb_pool_free(pool);
        if (!complete || update_diff(compared->call))
            return;
        int64_t now_ns = pdb_monotonic_ns();
        if ((now_ns - start_ns) / compared->pairs > compared->runner.deadline_ns - now_ns)
            return;
    }
}

static void check_usage(const cli *call) {
    pdb_check_record_options(&options);
    for (const char *const *label = options.labels; pdb_has_items(label); label++)
        if (pdb_starts(*label, "comparison=") || pdb_starts(*label, "side=") || pdb_starts(*label, "pair="))
            pdb_fail(PROFDB_USAGE, "compare sets the labels comparison, side and pair itself");
    for (int side = 0; side < SIDES; side++)
        if (!pdb_slice_trim(pdb_slice_of(call->operands[side])).size)
            pdb_fail(PROFDB_USAGE, "the %s command is empty", side_names[side]);
}

/* What a later diff needs to give the same verdict. */
static const char *threshold_flags(pdb_pool *pool) {
    pdb_buffer text = pdb_buffer_new(pool);
    if (diff_options.min_change)
        pdb_putf(&text, " --min-change %g", diff_options.min_change);
    if (diff_options.min_share)
        pdb_putf(&text, " --min-share %g", diff_options.min_share);
    return text.data;
}

static int run(cli *call) {
    int64_t start_ns = pdb_monotonic_ns();
    options.service = options.service ? options.service : "compare";
    if (!budget_ns)
        budget_ns = options.instructions ? INSTRUCTIONS_BUDGET : DEFAULT_BUDGET;
    check_usage(call);
    comparison compared = {.call = call,
                           .runner = {.silent = true, .repeated = true, .stop_signal = &cli_stop_signal},
                           .commands = {{"sh", "-c", call->operands[BASE]}, {"sh", "-c", call->operands[HEAD]}},
                           .label = pdb_format(call->pool, "comparison=%llx", (unsigned long long)pdb_now_ns() / 1000)};
    if (__builtin_add_overflow(start_ns, budget_ns, &compared.runner.deadline_ns))
        compared.runner.deadline_ns = INT64_MAX;
    call->selection->where = CLI_LIST(compared.label);
    diff_options.base.where = CLI_LIST("side=base");
    cli_open(call, PROFDB_CREATE);
    cli_catch_stop_signals();
    if (warm_up(&compared))
        run_pairs(&compared);
    if (!call->result)
        update_diff(call);
    int status = cli_print(call, PROFDB_OK), verdict = cli_verdict_status(call->result);
    PDB_EACH (warning, compared.warnings.texts)
        cli_warn("%s", *warning);
    if (compared.pairs)
        cli_note("profdb: %lld pair%s of runs in %s, stored for `profdb diff --where %s --base-where side=base%s`",
                 (long long)compared.pairs, pdb_plural(compared.pairs),
                 pdb_quantity_text(call->pool, (double)(pdb_monotonic_ns() - start_ns), "nanoseconds"), compared.label,
                 threshold_flags(call->pool));
    if (verdict == CLI_UNDECIDED && !profdb_result_field(call->result, "settled").integer)
        cli_note("profdb: %s was not enough to tell; give a larger --budget%s",
                 pdb_duration_text(call->pool, budget_ns), compared.pairs > 1 ? " or --min-change" : "");
    return status == CLI_DONE && cli_verdict.check ? verdict : status;
}

const cli_command cli_command_compare = {
    .name = "compare",
    .summary = "run two commands in turn, and tell whether the second is slower",
    .usage = "'BASE COMMAND' 'HEAD COMMAND'",
    .description =
        "Profiles two shell commands in pairs of runs, so that the machine's drift cancels, until it can tell whether "
        "a function costs more in the second, or the budget ends. The verdict and the output are those of diff.\n"
        "Each command must do the same work every time, and end with status 0. Its output is thrown away. The runs "
        "are stored under the service compare.",
    .examples = CLI_LIST("profdb compare --check 'main/build/bench' 'build/bench'",
                         "# Each in its own folder, with a comment for the pull request",
                         "profdb compare --check -o comment.md 'cd base && ./bench' './bench'",
                         "# See a change of 2%, on any machine",
                         "profdb compare --instructions './old < input.txt' './new < input.txt'"),
    .group = CLI_CHANGES,
    .access = CLI_OPENS_ITSELF,
    .min_operands = SIDES,
    .max_operands = SIDES,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .flags = {{cli_check_parameters, &cli_verdict},
              {parameters, &budget_ns},
              {diff_parameters, &diff_options},
              {pdb_record_parameters, &options}},
    .run = run,
};
