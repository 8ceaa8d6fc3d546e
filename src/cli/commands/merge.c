#include "cli/command.h"
#include "profdb/upkeep.h"
#include <unistd.h>

static profdb_merge_options options = {.size = sizeof options};

static void declare(cli *call) {
    cli_take(call, profdb_merge_parameters(), &options);
}

static int run(cli *call) {
    profdb_result *result = NULL;
    /* A dry run or a mistyped name must not leave an empty warehouse behind. */
    if (access(call->db_path, F_OK) != 0) {
        int status = profdb_merge(NULL, call->operands, &call->selection,
                                  &PROFDB_OPTIONS(profdb_merge_options, .dry_run = true), &result, &call->error);
        if (status < 0 || options.dry_run)
            return cli_show(call, status, result);
        profdb_result_free(result);
        result = NULL;
    }
    int opened = cli_open(call, options.dry_run ? PROFDB_WRITE : PROFDB_CREATE);
    if (opened != CLI_DONE)
        return opened;
    int status = profdb_merge(call->db, call->operands, &call->selection, &options, &result, &call->error);
    return cli_show(call, status, result);
}

const cli_command cli_command_merge = {
    .name = "merge",
    .summary = "fold in other warehouses",
    .description =
        "Adds the profiles and category rules of other warehouses, and creates this one if need be. What it already "
        "holds, or has removed, is passed over. The selection applies to the other files, so it can extract a part.",
    .examples = CLI_LIST("profdb merge ci-1.db ci-2.db", "# Extract one service's last week",
                         "profdb merge --db api.db --service api --from 7d profiles.db"),
    .group = CLI_UPKEEP,
    .access = CLI_OPENS_ITSELF,
    .usage = "FILE...",
    .min_operands = 1,
    .max_operands = -1,
    .takes = CLI_WHOLE_PROFILES | CLI_FORMAT | CLI_OUTPUT,
    .declare = declare,
    .run = run,
};
