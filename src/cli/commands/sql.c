#include "cli/command.h"
#include <stdio.h>
#include <unistd.h>

enum { MAX_SQL_MIB = 256 };

typedef struct sql_flags {
    profdb_sql_options sql;
    const char *file;
} sql_flags;

static sql_flags flags = {.sql.size = sizeof flags.sql};

static const pdb_parameter parameters[] = {
    {"file", PROFDB_KIND_TEXT, offsetof(sql_flags, file), "FILE", "read the SQL from this file"},
    {"param", PROFDB_KIND_LIST, offsetof(sql_flags, sql.parameters), "NAME=VALUE",
     "bind :NAME, to a number if the value is written as one and has no single quotes around it", .letter = 'p'},
    {"write", PROFDB_KIND_FLAG, offsetof(sql_flags, sql.write), NULL,
     "allow statements that change the warehouse or open other files"},
    {0}};

static bool names_file(const char *operand) {
    const char *dot = strrchr(operand, '.');
    bool one_word = !strpbrk(operand, " \t\r\n");
    return pdb_same(operand, "-") || (dot && pdb_same(dot, ".sql") && (one_word || access(operand, F_OK) == 0)) ||
           (one_word && strchr(operand, '/') && access(operand, F_OK) == 0);
}

static int run(cli *call) {
    const char *operand = call->operands[0];
    if (operand && flags.file)
        pdb_fail(PROFDB_USAGE, "give a query or --file, not both");
    if (!operand && !flags.file && isatty(STDIN_FILENO))
        pdb_fail(PROFDB_USAGE, "sql needs a query, a file or standard input");
    const char *path = flags.file ? flags.file : !operand ? "-" : names_file(operand) ? operand : NULL;
    cli_open(call, flags.sql.write ? PROFDB_WRITE : PROFDB_READ);
    const char *sql = !path                 ? operand
                      : pdb_same(path, "-") ? cli_read_text(call, NULL, "standard input", MAX_SQL_MIB)
                                            : cli_read_text(call, path, path, MAX_SQL_MIB);
    flags.sql.render = &call->render;
    cli_check(call, profdb_sql(call->db, sql, &flags.sql, &call->output, &call->result, &call->error));
    fflush(stdout);
    cli_print_warnings(call->result);
    profdb_value changes = profdb_result_field(call->result, "changes");
    if (flags.sql.write)
        cli_note("%s row%s changed", changes.digits, pdb_plural(changes.integer));
    return CLI_DONE;
}

const cli_command cli_command_sql = {
    .name = "sql",
    .summary = "run SQL on the views and the table functions",
    .usage = "[QUERY | FILE.sql | -]",
    .description =
        "Runs SQL from the argument, a file or standard input. It only reads, unless --write is given.\n"
        "The views profiles, profile_totals, samples, stacks and frames hold the values that the commands "
        "count: add them up within one metric, but average a gauge. The table functions, such as hotspots, flame and "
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
    .flags = {{parameters, &flags}},
    .run = run,
};
