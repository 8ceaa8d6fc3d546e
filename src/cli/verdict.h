/* --check and --known, for the commands whose result has a verdict. */
#ifndef CLI_VERDICT_H
#define CLI_VERDICT_H

#include "cli/command.h"

#define CLI_CHECK_HELP "exit with 3 on a regression, and with 4 when it cannot tell"
#define CLI_KNOWN_HELP "an earlier JSON result, whose findings no longer fail --check"

/* The exit status of --check. */
int cli_verdict_status(const profdb_result *result);
/* Runs the command's report and prints it. With `check`, its verdict gives the status. */
int cli_run_checked(cli *call, bool check);
const char *cli_read_known(cli *call, const char *path);

#endif
