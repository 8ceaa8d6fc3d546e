/* The flags --check and --known. */
#include "cli/command.h"
#include <unistd.h>

enum { MAX_KNOWN_MIB = 64 };

struct cli_verdict_flags cli_verdict;

const pdb_parameter cli_check_parameters[] = {{"check", PROFDB_KIND_FLAG, offsetof(struct cli_verdict_flags, check),
                                               NULL, "exit with 3 on a regression, and with 4 when it cannot tell"},
                                              {0}};
const pdb_parameter cli_known_parameters[] = {{"known", PROFDB_KIND_TEXT, offsetof(struct cli_verdict_flags, known),
                                               "FILE", "an earlier JSON result, whose findings no longer fail --check"},
                                              {0}};

int cli_verdict_status(const profdb_result *result) {
    const char *verdict = profdb_result_field(result, "verdict").text;
    return pdb_same(verdict, "ok") ? CLI_DONE : pdb_same(verdict, "regression") ? CLI_REGRESSION : CLI_UNDECIDED;
}

const char *cli_read_known(cli *call) {
    const char *path = cli_verdict.known;
    if (!path)
        return NULL;
    const char *advice = access(path, F_OK) == 0 ? "" : " (an empty file will do at first)";
    return cli_read_text(call, path, pdb_format(call->pool, "--known %s%s", path, advice), MAX_KNOWN_MIB);
}
