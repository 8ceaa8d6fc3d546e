#include "cli/verdict.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KNOWN_MIB = 64, CHUNK = 1 << 16 };

int cli_verdict_status(const profdb_result *result) {
    const char *verdict = profdb_result_field(result, "verdict").text;
    return strcmp(verdict, "ok") == 0 ? CLI_DONE : strcmp(verdict, "regression") == 0 ? CLI_REGRESSION : CLI_UNDECIDED;
}

int cli_run_checked(cli *call, bool check) {
    profdb_result *result;
    int status = cli_run_report(call, &result);
    if (status != CLI_DONE)
        return status;
    status = cli_print(call, result);
    if (status == CLI_DONE && check)
        status = cli_verdict_status(result);
    profdb_result_free(result);
    return status;
}

int cli_read_known(const cli *call, const char *path, char **text) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return cli_error(call, CLI_FAILED, "--known %s: %s (an empty file will do at first)", path, strerror(errno));
    char *bytes = NULL;
    size_t size = 0;
    for (size_t got = CHUNK; got == CHUNK && size >> 20 < MAX_KNOWN_MIB; size += got) {
        bytes = cli_resize(bytes, size + CHUNK + 1, 1);
        got = fread(bytes + size, 1, CHUNK, file);
    }
    bytes[size] = 0;
    const char *fault = ferror(file)           ? strerror(errno)
                        : !feof(file)          ? "larger than 64 MiB"
                        : strlen(bytes) < size ? "not UTF-8 text"
                                               : NULL;
    fclose(file);
    if (fault) {
        free(bytes);
        return cli_error(call, CLI_FAILED, "--known %s: %s", path, fault);
    }
    *text = bytes;
    return CLI_DONE;
}
