/* The flags that commands share, and reading a command line. */
#include "cli/internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

static const profdb_parameter database_flags[] = {
    {"db", PROFDB_KIND_TEXT, offsetof(cli, db_path), "FILE", "the warehouse; the default is $PROFDB, else profiles.db"},
    {0}};
static const profdb_parameter help_flags[] = {
    {"help", PROFDB_KIND_FLAG, offsetof(cli_state, help), NULL, "show this help", .letter = 'h'},
    {"version", PROFDB_KIND_FLAG, offsetof(cli_state, version), NULL, "show profdb's version"},
    {0}};
static const profdb_parameter format_flags[] = {
    {"format", PROFDB_KIND_CHOICE, offsetof(cli, render.format), NULL,
     "the default is a table, unless -o ends in .json, .csv or .md", CLI_LIST("table", "json", "csv", "markdown"),
     .letter = 'f'},
    {"width", PROFDB_KIND_COUNT, offsetof(cli, render.width), "N",
     "fit a table to so many columns; 0 never shortens a name; the default is the terminal's"},
    {"details", PROFDB_KIND_FLAG, offsetof(cli, render.details), NULL, "show all the columns in a table"},
    {0}};
static const profdb_parameter color_flags[] = {{"color", PROFDB_KIND_CHOICE, offsetof(cli_state, color), NULL,
                                                "auto colours a terminal, unless NO_COLOR is set",
                                                CLI_LIST("auto", "always", "never")},
                                               {0}};
static const profdb_parameter output_flags[] = {{"output", PROFDB_KIND_TEXT, offsetof(cli, output_path), "FILE",
                                                 "write to this file, which appears whole or not at all",
                                                 .letter = 'o'},
                                                {0}};

static void *zeroed(size_t size) {
    return memset(cli_resize(NULL, 1, size), 0, size);
}

void cli_take(cli *call, const profdb_parameter *parameters, void *options) {
    if (profdb_request_add(call->request, parameters, options, &call->error) < 0)
        exit(cli_fail(call));
}

static bool is_among(const char *word, const char *const *list) {
    while (*list && strcmp(*list, word) != 0)
        list++;
    return *list != NULL;
}

static void take_shared_flags(cli *call, unsigned takes) {
    if (takes & CLI_SELECTION)
        cli_take(call, profdb_selection_parameters(), &call->selection);
    if (takes & CLI_WHOLE_PROFILES) {
        profdb_parameter *kept = call->state->whole_profiles;
        for (const profdb_parameter *flag = profdb_selection_parameters(); flag->name; flag++)
            if (is_among(flag->name, CLI_LIST("service", "from", "to", "where", "profile")))
                *kept++ = *flag;
        cli_take(call, call->state->whole_profiles, &call->selection);
    }
    call->state->prints = takes & CLI_FORMAT;
    if (takes & CLI_FORMAT) {
        cli_take(call, format_flags, call);
        cli_take(call, color_flags, call->state);
    }
    if (takes & CLI_OUTPUT)
        cli_take(call, output_flags, call);
    cli_take(call, database_flags, call);
    cli_take(call, help_flags, call->state);
}

cli *cli_new(const cli_command *command) {
    cli *call = zeroed(sizeof *call);
    *call = (cli){command, .selection.size = sizeof call->selection, .render.size = sizeof call->render,
                  .state = zeroed(sizeof *call->state)};
    if (profdb_request_new(NULL, &call->request, &call->error) < 0)
        exit(cli_fail(call));
    const profdb_report *report = command && command->report ? profdb_report_named(command->report) : NULL;
    unsigned takes = command ? command->takes : 0;
    take_shared_flags(call, report && !takes ? CLI_SELECTION | CLI_FORMAT | CLI_OUTPUT : takes);
    if (report && report->options_size) {
        call->report_options = zeroed(report->options_size);
        *(size_t *)call->report_options = report->options_size;
        cli_take(call, report->parameters, call->report_options);
    }
    if (command)
        cli_take(call, command->parameters, command->options);
    if (command && command->declare)
        command->declare(call);
    return call;
}

void cli_free(cli *call) {
    profdb_close(call->db);
    profdb_request_free(call->request);
    free(call->report_options);
    free((void *)call->state->operands);
    free(call->state);
    free(call);
}

static bool is_in(const profdb_parameter *parameter, const profdb_parameter *list) {
    while (list->name && list != parameter)
        list++;
    return list->name != NULL;
}

cli_section cli_section_of(const cli *call, const profdb_parameter *parameter) {
    if (is_in(parameter, profdb_selection_parameters()) || is_in(parameter, call->state->whole_profiles))
        return CLI_SELECTION_FLAGS;
    bool general = is_in(parameter, database_flags) || is_in(parameter, help_flags) || is_in(parameter, format_flags) ||
                   is_in(parameter, color_flags) || is_in(parameter, output_flags);
    return general ? CLI_GENERAL_FLAGS : CLI_OWN_FLAGS;
}

typedef struct flag {
    const profdb_parameter *parameter; /* NULL if unknown */
    const char *value;                 /* one within the same argument */
} flag;

static bool is_flag(const char *argument) {
    return argument[0] == '-' && argument[1];
}

/* --name, --name=value, -n or -nvalue. A command's own letter comes before a shared flag's. */
static flag flag_in(const cli *call, const char *argument) {
    bool is_long = argument[1] == '-';
    size_t length = strcspn(argument + 2, "=");
    flag found = {0};
    const profdb_parameter *known;
    for (size_t index = 0; (known = profdb_request_parameter(call->request, index)); index++) {
        if (is_long && strlen(known->name) == length && memcmp(known->name, argument + 2, length) == 0)
            found = (flag){known, argument[2 + length] ? argument + 3 + length : NULL};
        else if (!is_long && known->letter == argument[1] && !(argument[2] && known->kind == PROFDB_KIND_FLAG))
            found = (flag){known, argument[2] ? argument + 2 + (argument[2] == '=') : NULL};
    }
    /* `-focus` is a long flag that lacks a dash, not `-f ocus`. */
    for (size_t index = 0; !is_long && (known = profdb_request_parameter(call->request, index)); index++)
        if (argument[2] && strlen(known->name) == length + 1 && memcmp(known->name, argument + 1, length + 1) == 0)
            return (flag){0};
    return found;
}

static bool takes_next(flag found) {
    return found.parameter && found.parameter->kind != PROFDB_KIND_FLAG && !found.value;
}

int cli_first_operand(const cli *call, char **arguments, int count) {
    int at = 0;
    while (at < count && is_flag(arguments[at])) {
        if (strcmp(arguments[at], "--") == 0)
            return at + 1;
        at += 1 + takes_next(flag_in(call, arguments[at]));
    }
    return at < count ? at : count;
}

static int unknown_flag(const cli *call, const char *argument) {
    size_t count = 0;
    while (profdb_request_parameter(call->request, count))
        count++;
    const char **names = zeroed((count + 1) * sizeof *names);
    for (size_t index = 0; index < count; index++)
        names[index] = profdb_request_parameter(call->request, index)->name;
    char word[128];
    const char *bare = argument + strspn(argument, "-");
    snprintf(word, sizeof word, "%.*s", (int)strcspn(bare, "="), bare);
    const char *likely = profdb_suggest(word, names);
    free((void *)names);
    return cli_error(call, CLI_USAGE, "unknown flag '%.*s'%s%s%s", (int)strcspn(argument, "="), argument,
                     likely ? " (did you mean '--" : "", likely ? likely : "", likely ? "'?)" : "");
}

int cli_parse(cli *call, char **arguments, int count, int skipped) {
    const char **operands = zeroed(((size_t)count + 1) * sizeof *operands);
    call->operands = call->state->operands = operands;
    bool only_operands = false;
    for (int at = 0; at < count; at++) {
        const char *argument = arguments[at];
        /* SQL that starts with a comment is no flag. */
        bool operand = only_operands || !is_flag(argument) || strncmp(argument, "-- ", 3) == 0;
        if (at == skipped)
            continue;
        if (operand) {
            operands[call->operand_count++] = argument;
        } else if (strcmp(argument, "--") == 0) {
            only_operands = true;
        } else {
            flag found = flag_in(call, argument);
            if (!found.parameter)
                return unknown_flag(call, argument);
            if (takes_next(found) && at + 1 < count)
                found.value = arguments[++at];
            if (profdb_request_set(call->request, found.parameter->name, found.value, &call->error) < 0)
                return cli_fail(call);
        }
    }
    return CLI_DONE;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static profdb_format format_of(const char *path) {
    const char *dot = path ? strrchr(path, '.') : NULL, *extension = dot ? dot : "";
    return strcmp(extension, ".json") == 0  ? PROFDB_AS_JSON
           : strcmp(extension, ".csv") == 0 ? PROFDB_AS_CSV
           : strcmp(extension, ".md") == 0  ? PROFDB_AS_MARKDOWN
                                            : PROFDB_AS_TABLE;
}

static int settle_format(cli *call) {
    profdb_render_options *render = &call->render;
    render->terminal = cli_output_is_terminal(call);
    if (!profdb_request_has(call->request, "format"))
        render->format = format_of(call->output_path);
    if (!profdb_request_has(call->request, "width") && render->terminal)
        render->width = cli_terminal_width(STDOUT_FILENO);
    bool dumb = variable("TERM") && strcmp(variable("TERM"), "dumb") == 0;
    render->color = call->state->color == COLOR_ALWAYS ||
                    (call->state->color == COLOR_AUTO && render->terminal && !dumb && !variable("NO_COLOR"));
    if (render->format != PROFDB_AS_TABLE && render->format != PROFDB_AS_MARKDOWN)
        return CLI_DONE;
    const profdb_parameter *known;
    for (size_t index = 0; (known = profdb_request_parameter(call->request, index)); index++)
        if (known->table_default && !profdb_request_has(call->request, known->name) &&
            profdb_request_set(call->request, known->name, known->table_default, &call->error) < 0)
            return cli_fail(call);
    return CLI_DONE;
}

int cli_settle(cli *call) {
    const cli_command *command = call->command;
    if (call->operand_count < command->min_operands)
        return cli_error(call, CLI_USAGE, "%s needs %s", command->name, command->usage);
    if (command->max_operands >= 0 && call->operand_count > command->max_operands)
        return cli_error(call, CLI_USAGE, "unexpected argument '%s'", call->operands[command->max_operands]);
    if (!call->db_path)
        call->db_path = variable("PROFDB") ? variable("PROFDB") : "profiles.db";
    if (!*call->db_path || (call->output_path && !*call->output_path))
        return cli_error(call, CLI_USAGE, "%s needs a file's name", *call->db_path ? "-o" : "--db");
    if (call->output_path && strcmp(call->output_path, "-") == 0)
        call->output_path = NULL;
    return call->state->prints ? settle_format(call) : CLI_DONE;
}
