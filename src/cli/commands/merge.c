#include "cli/command.h"

#include "base/access.h"
#include <fcntl.h>
#include <unistd.h>

static profdb_merge_options options = {.size = sizeof options};

static const pdb_parameter parameters[] = {CLI_DRY_RUN_PARAMETER(profdb_merge_options), {0}};

/* SQLite takes an empty file for a new database. If this fails, opening the warehouse says why. */
static void create_like_sources(cli *call) {
    pdb_access access = pdb_access_for_copy(call->pool, call->operands);
    /* Without O_EXCL, a link to a missing file works too. */
    int descriptor = open(call->db_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return;
    if (lseek(descriptor, 0, SEEK_END) == 0)
        pdb_access_apply(&access, descriptor);
    close(descriptor);
}

static int run(cli *call) {
    /* A dry run or a mistyped name must not leave an empty warehouse behind. */
    if (access(call->db_path, F_OK) != 0) {
        profdb_merge_options trial = options;
        trial.dry_run = true;
        int status = profdb_merge(NULL, call->operands, call->selection, &trial, &call->result, &call->error);
        if (options.dry_run)
            return cli_print(call, status);
        cli_check(call, status);
        profdb_result_free(call->result);
        call->result = NULL;
        create_like_sources(call);
    }
    cli_open(call, options.dry_run ? PROFDB_WRITE : PROFDB_CREATE);
    return cli_print(call,
                     profdb_merge(call->db, call->operands, call->selection, &options, &call->result, &call->error));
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
    .flags = {{parameters, &options}},
    .run = run,
};
