#include "profdb/sql.h"

#include "cli/command.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SQL = 256 << 20 };

typedef struct sql_flags {
    profdb_sql_options sql;
    const char *file;
} sql_flags;

static sql_flags flags = {.sql.size = sizeof flags.sql};

static const profdb_parameter parameters[] = {
    {"file", PROFDB_KIND_TEXT, offsetof(sql_flags, file), "FILE", "read the SQL from this file"},
    {"param", PROFDB_KIND_LIST, offsetof(sql_flags, sql.parameters), "NAME=VALUE",
     "bind :NAME, to a number if the value is written as one and has no single quotes around it", .letter = 'p'},
    {"write", PROFDB_KIND_FLAG, offsetof(sql_flags, sql.write), NULL,
     "allow statements that change the warehouse or open other files"},
    {0}};

/* Sets `*text`, which the caller frees. */
static int read_sql(cli *call, const char *path, char **text) {
    bool standard = strcmp(path, "-") == 0;
    FILE *file = standard ? stdin : fopen(path, "rb");
    if (!file)
        return cli_error(call, CLI_FAILED, "cannot read %s: %s", path, strerror(errno));
    size_t size = 0, capacity = 1 << 12;
    do {
        *text = cli_resize(*text, (capacity *= 2) + 1, 1);
        size += fread(*text + size, 1, capacity - size, file);
    } while (size == capacity && size < MAX_SQL && !memchr(*text, 0, size));
    (*text)[size] = 0;
    const char *cause = ferror(file)           ? strerror(errno)
                        : strlen(*text) < size ? "it is not UTF-8 text"
                        : size == capacity     ? "it reaches the limit of 256 MiB"
                                               : NULL;
    if (!standard)
        fclose(file);
    return cause ? cli_error(call, CLI_FAILED, "cannot read %s: %s", standard ? "standard input" : path, cause)
                 : CLI_DONE;
}

static int run_sql(cli *call, const char *sql) {
    profdb_result *summary;
    flags.sql.render = &call->render;
    if (profdb_sql(call->db, sql, &flags.sql, cli_output(call), &summary, &call->error) < 0)
        return cli_fail(call);
    fflush(stdout);
    cli_print_warnings(summary);
    profdb_value changes = profdb_result_field(summary, "changes");
    if (flags.sql.write)
        cli_note("%s row%s changed", changes.digits, changes.integer == 1 ? "" : "s");
    profdb_result_free(summary);
    return CLI_DONE;
}

static bool names_file(const char *operand) {
    const char *dot = strrchr(operand, '.');
    bool one_word = !strpbrk(operand, " \t\r\n");
    return strcmp(operand, "-") == 0 || (dot && strcmp(dot, ".sql") == 0 && (one_word || access(operand, F_OK) == 0)) ||
           (one_word && strchr(operand, '/') && access(operand, F_OK) == 0);
}

static int run(cli *call) {
    const char *operand = call->operands[0];
    if (operand && flags.file)
        return cli_error(call, CLI_USAGE, "give a query or --file, not both");
    if (!operand && !flags.file && isatty(STDIN_FILENO))
        return cli_error(call, CLI_USAGE, "sql needs a query, a file or standard input");
    const char *path = flags.file ? flags.file : !operand ? "-" : names_file(operand) ? operand : NULL;
    char *text = NULL;
    int status = cli_open(call, flags.sql.write ? PROFDB_WRITE : PROFDB_READ);
    if (status == CLI_DONE && path)
        status = read_sql(call, path, &text);
    if (status == CLI_DONE)
        status = run_sql(call, path ? text : operand);
    free(text);
    return status;
}

const cli_command cli_command_sql = {
    .name = "sql",
    .summary = "run SQL on the views and the table functions",
    .usage = "[QUERY | FILE.sql | -]",
    .description = "Runs SQL from the argument, a file or standard input. It only reads, unless --write is given.\n"
                   "The views profiles, profile_totals, samples, stacks and frames show values as stored, so never add "
                   "up gauges or cumulative snapshots there. The table functions, such as hotspots, flame and "
                   "timeline, give what the commands give, and take the selection as conditions on service, metric, "
                   "since, until, filter, focus and so on.",
    .examples =
        CLI_LIST("profdb sql \"SELECT name, self FROM hotspots WHERE service = 'api' AND since = '7d' LIMIT 5\"",
                 "profdb sql --param service=api 'SELECT count(*) FROM profiles WHERE service = :service'",
                 "profdb sql --format csv weekly.sql"),
    .group = CLI_QUERIES,
    .access = CLI_OPENS_ITSELF,
    .max_operands = 1,
    .takes = CLI_FORMAT | CLI_OUTPUT,
    .parameters = parameters,
    .options = &flags,
    .run = run,
};
