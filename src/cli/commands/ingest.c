#include "cli/progress.h"

#include <unistd.h>

enum { AS_LINE, AS_JSON };

static profdb_ingest_options options = {.size = sizeof options};
static struct flags {
    bool follow;
    int64_t interval_ns;
    int format;
    const char *known;
} flags;

static const pdb_parameter parameters[] = {
    {"follow", PROFDB_KIND_FLAG, offsetof(struct flags, follow), NULL,
     "keep reading a stream or a growing file, or watch folders, until stopped"},
    {"interval", PROFDB_KIND_DURATION, offsetof(struct flags, interval_ns), "DURATION",
     "with --follow: how often to commit, or to look at the folders (default 1s)"},
    {"format", PROFDB_KIND_CHOICE, offsetof(struct flags, format), NULL,
     "the closing line, or JSON with every refusal and warning", CLI_LIST("table", "json"), .letter = 'f'},
    {"known", PROFDB_KIND_TEXT, offsetof(struct flags, known), "FILE",
     "an earlier run's JSON: name, and fail for, just the refused or skipped files that are new since then"},
    {0}};

static bool any_path_exists(const cli *call) {
    for (const char *const *path = call->operands; *path; path++)
        if (pdb_same(*path, "-") || access(*path, F_OK) == 0)
            return true;
    return false;
}

/* An ingest of nothing checks the options, so that a mistyped one leaves no empty warehouse behind. */
static void check_usage(cli *call) {
    profdb_ingest_options trial = options;
    trial.dry_run = true;
    profdb_follow_options check =
        PROFDB_OPTIONS(profdb_follow_options, .interval_ns = flags.interval_ns, .check_only = true);
    if (flags.follow && flags.known)
        pdb_fail(PROFDB_USAGE, "--known does not go with --follow, which reports each refused file once");
    if (flags.follow)
        cli_check(call, profdb_follow(NULL, call->operands, &options, &check, NULL, &call->error));
    else if (flags.interval_ns)
        pdb_fail(PROFDB_USAGE, "--interval goes with --follow; to cut a finished recording, use --slice");
    else
        cli_check(call, profdb_ingest(NULL, (const char *[]){NULL}, &trial, NULL, &call->error));
}

static bool was_signalled(void *context) {
    (void)context;
    return cli_stop_signal;
}

static int run(cli *call) {
    bool dry_run = options.dry_run;
    /* If no path exists, all will be refused, which must not create a warehouse. */
    options.dry_run |= !any_path_exists(call);
    check_usage(call);
    options.context = cli_progress_new(call->pool, flags.format == AS_JSON, flags.follow);
    if (flags.known)
        cli_progress_read_known(call, options.context, flags.known);
    if (flags.follow)
        cli_catch_stop_signals();
    if (!options.dry_run || access(call->db_path, F_OK) == 0)
        cli_open(call, options.dry_run ? PROFDB_READ : PROFDB_CREATE);
    profdb_ingest_counts counts = {.size = sizeof counts};
    options.observer = cli_progress_observe;
    cli_catch_stop_signals();
    profdb_follow_options following =
        PROFDB_OPTIONS(profdb_follow_options, .interval_ns = flags.interval_ns, .should_stop = was_signalled);
    int status = flags.follow ? profdb_follow(call->db, call->operands, &options, &following, &counts, &call->error)
                              : profdb_ingest(call->db, call->operands, &options, &counts, &call->error);
    bool began = status >= 0 || counts.added || counts.replaced || counts.present || counts.refused;
    cli_progress_finish(call, options.context, began ? &counts : NULL, dry_run);
    if (status == PROFDB_CANCELLED)
        pdb_fail(status, "interrupted; what was read is kept, and the same command loads the rest");
    /* The error of a finished ingest is its first refusal, which the observer has handled. */
    if (status < 0 && !counts.finished)
        return cli_fail(call);
    return (flags.known ? cli_progress_left_out_new(options.context) : status < 0) ? CLI_FAILED : CLI_DONE;
}

const cli_command cli_command_ingest = {
    .name = "ingest",
    .summary = "load files, folders or standard input",
    .usage = "PATH...",
    .description =
        "Loads profiles from files, from folders and all below them, or from standard input (-), and creates "
        "the warehouse if need be. Formats and compression are told by content.\n"
        "Loading a file again changes nothing. A bad file is refused whole, the others still go in, and "
        "the exit status is 1.\n"
        "With --follow it reads an endless stream of collapsed stacks, perf script text or events and commits every "
        "--interval, or watches folders and takes each file once it is complete. On SIGINT or SIGTERM it commits "
        "what it has read, and the exit status is 0.",
    .examples = CLI_LIST(
        "profdb ingest --service api --label version=1.4 cpu.pb.gz",
        "profdb ingest --path-labels '{service}/{version}/*.pb.gz' profiles/",
        "curl -s localhost:6060/debug/pprof/profile | profdb ingest --service api -",
        "# Collapsed stacks sampled 99 times a second", "profdb ingest --type cpu --rate 99 --duration 30s out.folded",
        "# Load each new file as it appears", "profdb ingest --follow --path-labels '{service}/*' profiles/"),
    .group = CLI_LOADING,
    .access = CLI_OPENS_ITSELF,
    .min_operands = 1,
    .max_operands = -1,
    .flags = {{pdb_ingest_parameters, &options}, {parameters, &flags}},
    .run = run,
};
