#include "cli/command.h"

static profdb_export_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"format", PROFDB_KIND_CHOICE, offsetof(profdb_export_options, format), NULL,
     "the default is pprof, unless -o ends in .folded, .collapsed, .txt, .json or .jsonl",
     CLI_LIST("pprof", "collapsed", "speedscope", "jsonl"), .letter = 'f'},
    {0}};

static int run(cli *call) {
    if (!pdb_request_has(call->request, "format") && call->output_path &&
        pdb_slice_ends(pdb_slice_of(call->output_path), ".txt"))
        options.format = PROFDB_EXPORT_COLLAPSED;
    options.format = (profdb_export_format)cli_choose_format(
        call, parameters[0].choices, (int)options.format,
        "use .pb.gz for pprof, .folded for collapsed stacks, .json for speedscope, or .jsonl for rows, which DuckDB "
        "and pandas can convert");
    if (options.format == PROFDB_EXPORT_PPROF && cli_output_is_terminal(call))
        pdb_fail(PROFDB_USAGE, "pprof is binary: give -o FILE, use a pipe, or choose another --format");
    options.for_pgo = call->output_path && pdb_slice_ends(pdb_slice_of(call->output_path), ".pgo");
    cli_check(call, profdb_export(call->db, call->selection, &options, &call->output, &call->result, &call->error));
    cli_print_warnings(call->result);
    return CLI_DONE;
}

const cli_command cli_command_export = {
    .name = "export",
    .summary = "write the selection as pprof, collapsed stacks, speedscope or JSON lines",
    .description = "Writes the selected samples of one metric for another tool, with nothing pruned. pprof, collapsed "
                   "and speedscope hold the merged profile; jsonl has a row for each profile and stack.\n"
                   "With a base, pprof holds a diff as pprof's -diff_base makes it, and collapsed stacks have two "
                   "counts.",
    .examples = CLI_LIST("# A week of production, for go build -pgo",
                         "profdb export --service api --metric cpu --from 7d -o default.pgo",
                         "profdb export --format collapsed | flamegraph.pl > flame.svg",
                         "profdb export --where version=1.5 --base-where version=1.4 -o diff.pb.gz",
                         "profdb export --from 1d -o rows.jsonl"),
    .group = CLI_SHARING,
    .takes = CLI_SELECTION | CLI_OUTPUT,
    .flags = {{parameters, &options}, {pdb_export_parameters, &options}},
    .run = run,
};
