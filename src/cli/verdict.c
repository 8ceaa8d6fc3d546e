#include "cli/verdict.h"
#include <unistd.h>

enum { MAX_KNOWN_MIB = 64 };

int cli_verdict_status(const profdb_result *result) {
    const char *verdict = profdb_result_field(result, "verdict").text;
    return pdb_same(verdict, "ok") ? CLI_DONE : pdb_same(verdict, "regression") ? CLI_REGRESSION : CLI_UNDECIDED;
}

int cli_run_checked(cli *call, bool check) {
    const profdb_result *result = cli_run_report(call);
    int status = cli_print(call, result);
    return status == CLI_DONE && check ? cli_verdict_status(result) : status;
}

const char *cli_read_known(cli *call, const char *path) {
    const char *advice = access(path, F_OK) == 0 ? "" : " (an empty file will do at first)";
    return cli_read_text(call, path, pdb_format(call->pool, "--known %s%s", path, advice), MAX_KNOWN_MIB);
}
