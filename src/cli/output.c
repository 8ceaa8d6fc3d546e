/* Where results go: standard output, or a file that appears whole or not at all. */
#include "cli/internal.h"

#include "base/access.h"
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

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
    cli_unfinished_file = call->state->temporary = name;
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
    cli_unfinished_file = NULL;
    if (!state->write_errno || state->write_errno == EPIPE)
        return status;
    cli_note("profdb: cannot write %s: %s", call->output_path ? call->output_path : "the output",
             strerror(state->write_errno));
    return CLI_FAILED;
}
