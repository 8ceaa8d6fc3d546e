/* Where results go: standard output, or a file that appears whole or not at all. */
#include "cli/internal.h"

#include "base/access.h"
#include "base/clock.h"
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

volatile sig_atomic_t cli_stop_signal;
static volatile sig_atomic_t stop_is_caught;
static const char *volatile unfinished_file;

/* `timeout` and wrappers signal both the process and its group, so a quick repeat counts as the first signal. */
static bool is_first_signal(void) {
    enum { REPEAT_MS = 250 };
    static atomic_llong first_ms;
    long long now_ms = 1 + pdb_monotonic_ns() / 1000000, known_ms = 0;
    return atomic_compare_exchange_strong(&first_ms, &known_ms, now_ms) || now_ms - known_ms < REPEAT_MS;
}

static void on_stop_signal(int number) {
    if (stop_is_caught && is_first_signal()) {
        cli_stop_signal = number;
        return;
    }
    if (unfinished_file)
        unlink(unfinished_file);
    signal(number, SIG_DFL);
    raise(number);
}

static void handle(int number, bool even_if_ignored) {
    struct sigaction action = {.sa_handler = on_stop_signal}, before;
    if (sigaction(number, NULL, &before) == 0 && (even_if_ignored || before.sa_handler != SIG_IGN))
        sigaction(number, &action, NULL);
}

void cli_handle_signals(void) {
    /* Both become errors from write, so that the work in hand is finished or undone. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    handle(SIGINT, false);
    handle(SIGTERM, false);
    handle(SIGHUP, false);
}

void cli_catch_stop_signals(void) {
    stop_is_caught = 1;
    handle(SIGINT, true);
    handle(SIGTERM, true);
}

int cli_terminal_width(int descriptor) {
    if (!isatty(descriptor))
        return 0;
    struct winsize size;
    if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col)
        return size.ws_col;
    const char *columns = getenv("COLUMNS");
    long stated = columns ? strtol(columns, NULL, 10) : 0;
    return stated > 0 && stated < 10000 ? (int)stated : 80;
}

bool cli_output_is_terminal(const cli *call) {
    return !call->output_path && isatty(STDOUT_FILENO);
}

static bool write_bytes(void *context, const void *bytes, size_t size) {
    cli_state *state = context;
    if (!state->write_errno && fwrite(bytes, 1, size, state->file ? state->file : stdout) < size)
        state->write_errno = errno ? errno : EIO;
    return !state->write_errno;
}

const profdb_output *cli_output(cli *call) {
    call->state->output = (profdb_output){write_bytes, call->state};
    return &call->state->output;
}

void cli_keep_output(cli *call) {
    call->state->keep_output = true;
}

void cli_printf(cli *call, const char *format, ...) {
    cli_state *state = call->state;
    va_list arguments;
    va_start(arguments, format);
    if (!state->write_errno && vfprintf(state->file ? state->file : stdout, format, arguments) < 0)
        state->write_errno = errno ? errno : EIO;
    va_end(arguments);
}

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static FILE *open_temporary(cli *call, const char *path) {
    char real[PATH_MAX];
    call->state->target = realpath(path, real) ? pdb_strdup(call->pool, real) : path; /* a link stays a link */
    char *name = pdb_format(call->pool, "%s.XXXXXX", call->state->target);
    int descriptor = mkstemp(name);
    if (descriptor < 0)
        return NULL;
    unfinished_file = call->state->temporary = name;
    pdb_access access = PDB_PRIVATE;
    if (!pdb_access_of(call->pool, path, &access) && pdb_access_of(call->pool, name, &access)) {
        mode_t mask = umask(0);
        umask(mask);
        access.mode = 0666 & ~mask;
        pdb_access_narrow(call->pool, &access, call->db_path);
    }
    pdb_access_apply(&access, descriptor);
    return fdopen(descriptor, "wb");
}

void cli_begin_output(cli *call) {
    const char *path = call->output_path;
    if (!path)
        return;
    struct stat file;
    bool exists = stat(path, &file) == 0;
    for (const char *const *suffix = CLI_LIST("", "-wal", "-shm"); *suffix; suffix++) {
        const char *own = pdb_format(call->pool, "%s%s", call->db_path, *suffix);
        if (pdb_same(path, own) || (exists && is_same_file(&file, own)))
            pdb_fail(PROFDB_USAGE, "-o %s would overwrite the warehouse", path);
    }
    if (exists && is_same_file(&file, "/dev/stdout"))
        return;
    /* A pipe or a device cannot be replaced. */
    bool in_place = exists && !S_ISREG(file.st_mode);
    call->state->file = in_place ? fopen(path, "wb") : open_temporary(call, path);
    if (!call->state->file)
        pdb_fail_errno("cannot write %s", path);
}

static void note_failure(cli_state *state, bool failed) {
    if (failed && !state->write_errno)
        state->write_errno = errno;
}

int cli_end_output(cli *call, int status) {
    cli_state *state = call->state;
    bool wanted = state->keep_output || (status != CLI_FAILED && status != CLI_USAGE);
    note_failure(state, fflush(stdout) != 0);
    if (state->file) {
        note_failure(state,
                     fflush(state->file) != 0 || (state->temporary && wanted && fsync(fileno(state->file)) != 0));
        note_failure(state, fclose(state->file) != 0);
    }
    if (state->temporary) {
        note_failure(state, wanted && !state->write_errno && rename(state->temporary, state->target) != 0);
        if (!wanted || state->write_errno)
            unlink(state->temporary);
    }
    unfinished_file = NULL;
    if (!state->write_errno || state->write_errno == EPIPE)
        return status;
    cli_note("profdb: cannot write %s: %s", call->output_path ? call->output_path : "the output",
             strerror(state->write_errno));
    return CLI_FAILED;
}
