#include "cli/command.h"

static profdb_symbolize_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {{"symbols", PROFDB_KIND_LIST, offsetof(profdb_symbolize_options, symbols),
                                            "PATH", "a binary, a debug file or a folder of them"},
                                           {"debuginfod", PROFDB_KIND_FLAG,
                                            offsetof(profdb_symbolize_options, debuginfod), NULL,
                                            "also ask the servers in $DEBUGINFOD_URLS for such files"},
                                           CLI_DRY_RUN_PARAMETER(profdb_symbolize_options),
                                           {0}};

static int run(cli *call) {
    return cli_print(call, profdb_symbolize(call->db, call->selection, &options, &call->result, &call->error));
}

const cli_command cli_command_symbolize = {
    .name = "symbolize",
    .summary = "give names and lines to stored addresses",
    .description = "Gives functions, files, lines and inlined calls to the stored frames that have only an address, as "
                   "ingest --symbols would have. Files are matched by build id, whatever their names, and every total "
                   "stays as it is.\n"
                   "It lists each binary with what became of it. If it is stopped, the same command does the rest.",
    .examples = CLI_LIST("profdb symbolize --symbols build/ --symbols /usr/lib/debug",
                         "profdb symbolize --service api --from 7d --debuginfod"),
    .group = CLI_UPKEEP,
    .access = CLI_WRITES,
    .takes = CLI_WHOLE_PROFILES | CLI_FORMAT | CLI_OUTPUT,
    .flags = {{parameters, &options}},
    .run = run,
};
