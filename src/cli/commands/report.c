#include "cli/command.h"

static const char *folder;
static profdb_nightly_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {{"output", PROFDB_KIND_TEXT, 0, "DIR", "the folder to write", .letter = 'o'},
                                           {0}};

#define AT(field) offsetof(profdb_nightly_options, field)
static const pdb_parameter report_parameters[] = {
    {"base-from", PROFDB_KIND_TEXT, AT(base_from), "TIME", "compare with the profiles from this time; default: 7 days"},
    {"base-to", PROFDB_KIND_TEXT, AT(base_to), "TIME", "and before this time; default: the window's start"},
    {"history", PROFDB_KIND_DURATION, AT(history_ns), "DURATION", "look this far back for regressions; default 90d"},
    {"min-change", PROFDB_KIND_POSITIVE, AT(min_change), "F",
     "the smallest regression, as a part of the function's cost"},
    {"min-share", PROFDB_KIND_POSITIVE, AT(min_share), "F", "and as a part of the service's"},
    {"version-label", PROFDB_KIND_TEXT, AT(version_label), "KEY", "the label that names a deploy; default: version"},
    {"order-by", PROFDB_KIND_TEXT, AT(order_by), "KEY", "order by this label, such as a build number, instead of time"},
    {"source", PROFDB_KIND_TEXT, AT(source), "DIR", "show line heat on the source files in this folder"},
    {"title", PROFDB_KIND_TEXT, AT(title), "TEXT", "the heading"},
    {0}};

static int run(cli *call) {
    if (!folder)
        pdb_fail(PROFDB_USAGE, "name a folder to write: -o DIR");
    cli_check_ending(call, folder, "a folder", "leave the ending out, and open index.html in the folder");
    options.known_json = cli_read_known(call);
    cli_check(call, profdb_nightly_write(call->db, call->selection, &options, folder, &call->result, &call->error));
    const profdb_result *summary = call->result;
    const char *notice = profdb_result_field(summary, "notice").text;
    const char *reason = profdb_result_field(summary, "reason").text;
    cli_print_warnings(summary);
    if (notice)
        cli_warn("%s", notice);
    if (!notice || !pdb_same(notice, reason))
        cli_note("%s", reason);
    cli_note("wrote %s%sindex.html", folder, folder[strlen(folder) - 1] == '/' ? "" : "/");
    return cli_verdict.check ? cli_verdict_status(summary) : CLI_DONE;
}

const cli_command cli_command_report = {
    .name = "report",
    .summary = "write the nightly report: regressions, trends, hotspots and flame graphs",
    .description = "Compares the last 24 hours with the 7 days before, for every service and metric, and searches 90 "
                   "days for regressions. The folder gets index.html, a page for each service and metric, "
                   "summary.json and summary.md.\n"
                   "The folder appears whole or not at all. It must be new, empty or an earlier report.",
    .examples = CLI_LIST("profdb report -o report", "# A day in the past, with the source of the hottest lines",
                         "profdb report -o report --to 2026-01-31 --source ~/src/api",
                         "# Nightly: fail only on what last night's report had not found",
                         "profdb report -o report --check --known report/summary.json"),
    .group = CLI_SHARING,
    .takes = CLI_SELECTION | CLI_REPOSITORY,
    .flags = {{parameters, &folder},
              {cli_check_parameters, &cli_verdict},
              {cli_known_parameters, &cli_verdict},
              {report_parameters, &options}},
    .run = run,
};
