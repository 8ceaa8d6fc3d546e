#include "cli/command.h"

/* In the order of profdb_flame_format. */
static const char *const formats[] = {"html", "svg", "json", "view", NULL};
static int format;
static profdb_flame_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"format", PROFDB_KIND_CHOICE, 0, NULL,
     "a page, a picture, the page's data or one view of it; default: by the file's name", formats, .letter = 'f'},
    {0}};

static int run(cli *call) {
    if (cli_output_is_terminal(call))
        pdb_fail(PROFDB_USAGE, "name a file to write: -o flame.html or -o flame.svg");
    profdb_flame_format chosen = (profdb_flame_format)cli_choose_format(
        call, formats, format, "use .html, .svg or .json; a program such as rsvg-convert turns SVG into PNG or PDF");
    cli_check(call, profdb_flame_write(call->db, call->selection, &options, chosen, &call->output, &call->result,
                                       &call->error));
    cli_print_warnings(call->result);
    return CLI_DONE;
}

const cli_command cli_command_flame = {
    .name = "flame",
    .summary = "write a flame graph as a page or a picture",
    .description = "The page is one file that needs no network. It zooms, searches and inverts, and shows each "
                   "function's callers and callees. A name that ends in .svg gives a static picture.\n"
                   "With any --base option the graph is differential: orange grew and blue shrank.",
    .examples = CLI_LIST("profdb flame --service api --from 24h -o api.html", "# What the latest version changed",
                         "profdb flame --service api --where version=v2 --base-where version=v1 -o change.html",
                         "# A picture, coloured by a label", "profdb flame --color label:endpoint -o api.svg"),
    .group = CLI_SHARING,
    .takes = CLI_SELECTION | CLI_OUTPUT,
    .flags = {{parameters, &format}, {pdb_flame_parameters, &options}},
    .run = run,
};
