#include "cli/command.h"
#include <string.h>
#include <strings.h>

/* In the order of profdb_flame_format, after the place that means "not given". */
static const char *const formats[] = {"", "html", "svg", "json", "view", NULL};
static int format;
static profdb_flame_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {
    {"format", PROFDB_KIND_CHOICE, 0, NULL,
     "a page, a picture, the page's data or one view of it; default: by the file's name", formats, .letter = 'f'},
    {0}};

static int format_by_name(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    for (int at = 1; dot && formats[at]; at++)
        if (strcasecmp(dot + 1, formats[at]) == 0)
            return at;
    return 1;
}

static int run(cli *call) {
    if (cli_output_is_terminal(call))
        pdb_fail(PROFDB_USAGE, "name a file to write: -o flame.html or -o flame.svg");
    profdb_flame_format chosen = (profdb_flame_format)((format ? format : format_by_name(call->output_path)) - 1);
    profdb_result **about = pdb_result_slot(call->pool);
    cli_check(call,
              profdb_flame_write(call->db, &call->selection, &options, chosen, cli_output(call), about, &call->error));
    cli_print_warnings(*about);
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
