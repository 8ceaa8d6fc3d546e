/* A command is one file, src/cli/commands/NAME.c, that defines `const cli_command cli_command_NAME`.
 * commands/top.c only runs a report; commands/export.c has options and a handler of its own.
 *
 * A command that needs another library adds it to CLI_LIBS, and other source folders to CLI_FOLDERS, in its own .mk. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/buffer.h"
#include "base/text.h"
#include "profdb.h"
#include "request/request.h"
#include <signal.h>
#include <stdio.h>

/* A NULL-terminated list of strings. */
#define CLI_LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

#define CLI_DRY_RUN_PARAMETER(type) \
    { "dry-run", PROFDB_KIND_FLAG, offsetof(type, dry_run), NULL, "say what would happen, and change nothing" }

enum { CLI_DONE, CLI_FAILED, CLI_USAGE, CLI_REGRESSION, CLI_UNDECIDED };

/* The sections of the help. */
typedef enum cli_group { CLI_LOADING, CLI_QUERIES, CLI_CHANGES, CLI_SHARING, CLI_UPKEEP, CLI_GROUP_COUNT } cli_group;

/* How the warehouse is opened before the handler runs. */
typedef enum cli_access {
    CLI_READS,
    CLI_WRITES,
    CLI_OPENS_ITSELF, /* the handler calls cli_open, or uses db_path */
} cli_access;

/* The shared flags that a command takes. */
enum {
    CLI_SELECTION = 1 << 0,      /* the whole selection */
    CLI_WHOLE_PROFILES = 1 << 1, /* only --service, --from, --to, --where and --profile */
    CLI_FORMAT = 1 << 2,         /* --format, --width, --color and --details, for cli_print */
    CLI_OUTPUT = 1 << 3,         /* -o FILE, for `output` and cli_print */
    CLI_REPOSITORY = 1 << 4,     /* --repo DIR, which sets the selection's `repo` */
};

typedef struct cli cli;

/* Parameters and the static struct that they set. Without `options`, they set the report's. */
typedef struct cli_flags {
    const pdb_parameter *parameters;
    void *options;
} cli_flags;
enum { CLI_MAX_FLAG_LISTS = 4 };

typedef struct cli_command {
    const char *name;
    const char *summary;         /* a few words, in lower case */
    const char *usage;           /* the operands, such as "PATH..."; may be NULL */
    const char *description;     /* paragraphs, one a line, which the help wraps; may be NULL */
    const char *const *examples; /* command lines; one that starts with "# " says what the next does */
    cli_group group;
    cli_access access;
    bool reads_clusters;            /* although it opens the warehouse itself */
    int min_operands, max_operands; /* -1 is any number */
    bool operands_end_flags;        /* the operands are another command, with flags of its own */

    /* The report whose parameters it takes. Without other shared flags, that brings CLI_SELECTION, CLI_FORMAT and
     * CLI_OUTPUT. */
    const char *report;
    unsigned takes;
    /* Its own flags. One with the name of a shared flag takes its place. */
    cli_flags flags[CLI_MAX_FLAG_LISTS];

    /* Returns the exit status, or fails as base/fail.h describes. NULL runs the report and prints its result. */
    int (*run)(cli *call);
} cli_command;

/* One run of a command. */
struct cli {
    pdb_pool *pool; /* lasts until the program ends */
    const cli_command *command;
    const char *const *operands; /* NULL-terminated */
    int operand_count;
    const char *db_path;
    profdb *db;
    bool keep_format;            /* for cli_open, which also keeps an older format in a dry run */
    profdb_request *request;     /* pdb_request_has tells whether a flag was given */
    profdb_selection *selection; /* the request's */
    void *report_options;        /* the report's options struct, or NULL */
    const char *output_path;     /* -o, or NULL for standard output */
    /* Standard output, or the file named by -o. The file appears whole after the handler returns, and not at all if
     * that gives CLI_FAILED or CLI_USAGE, unless `keep_output` is set. */
    profdb_output output;
    bool keep_output;
    profdb_render_options render;
    profdb_result *result; /* for a library call to set; it is freed after the handler */
    profdb_error error;    /* for calls into the library: see cli_check */

    /* The rest is not for commands. */
    bool help, version;
    int color;
    bool prints;                    /* the command takes CLI_FORMAT */
    FILE *file;                     /* behind `output` */
    const char *target, *temporary; /* of a file that is renamed into place */
    int write_errno;
};

/* Passes on the failure of a library call that was given `&call->error`. */
static inline void cli_check(cli *call, int status) {
    pdb_check(status, &call->error);
}

/* Sets `db`, which is closed after the handler. */
void cli_open(cli *call, profdb_access access);
/* All the text of a file, or of standard input if `path` is NULL. `what` names it in messages. */
const char *cli_read_text(cli *call, const char *path, const char *what, size_t max_mib);

/* Functions that return an int return an exit status, and have said what went wrong. */

/* Takes the status of a library call that was given `&call->result` and `&call->error`, and passes on its failure.
 * Otherwise it writes the result in the chosen format, and its warnings to standard error. */
int cli_print(cli *call, int library_status);
/* Runs the command's report and prints it. With --check, its verdict gives the status. */
int cli_run_report(cli *call);

bool cli_output_is_terminal(const cli *call);
/* Writes to `output` as it stands, so not for users' text: that goes through profdb_render_text. */
void cli_printf(cli *call, const char *format, ...) PDB_PRINTF(2, 3);

/* Refuses a path, which may be NULL, whose ending names another format. `advice` says what to do instead. */
void cli_check_ending(cli *call, const char *path, const char *format, const char *advice);
/* The position in `formats` of the one to write: `chosen` if --format was given or the ending of -o names none of them.
 * It checks the ending. */
int cli_choose_format(cli *call, const char *const *formats, int chosen, const char *advice);

/* Reports `call->error`. A reader that closed the pipe is no failure, and gives CLI_DONE. */
int cli_fail(cli *call);
/* A line on standard error, with control characters spelt out. */
void cli_warn(const char *format, ...) PDB_PRINTF(1, 2);
void cli_note(const char *format, ...) PDB_PRINTF(1, 2);
void cli_print_warnings(const profdb_result *result);
/* The width of a status line that is redrawn on standard error, or 0 if that is no terminal which can redraw one. */
int cli_status_width(void);

/* From now on SIGINT and SIGTERM only set cli_stop_signal; a second one ends the program at once. */
void cli_catch_stop_signals(void);
extern volatile sig_atomic_t cli_stop_signal;

/* The columns of the terminal on that file descriptor, or 0 if it is none. */
int cli_terminal_width(int descriptor);

/* verdict.c: --check and --known, for the commands whose result has a verdict. Both lists set `cli_verdict`. */
extern const pdb_parameter cli_check_parameters[], cli_known_parameters[];
extern struct cli_verdict_flags {
    bool check;
    const char *known;
} cli_verdict;
/* The exit status of --check. */
int cli_verdict_status(const profdb_result *result);
/* The text of the file named by --known, or NULL without that flag. */
const char *cli_read_known(cli *call);

/* commands/ship.c: the flags that `ship` and `serve --ship` share. They set a profdb_ship_options. */
extern const pdb_parameter cli_ship_parameters[];

#endif
