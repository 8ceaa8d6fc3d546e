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

bool cli_write(void *context, const void *bytes, size_t size) {
    cli *call = context;
    if (!call->write_errno && fwrite(bytes, 1, size, call->file) < size)
        call->write_errno = errno ? errno : EIO;
    return !call->write_errno;
}

void cli_printf(cli *call, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!call->write_errno && vfprintf(call->file, format, arguments) < 0)
        call->write_errno = errno ? errno : EIO;
    va_end(arguments);
}

static bool is_same_file(const struct stat *file, const char *path) {
    struct stat other;
    return stat(path, &other) == 0 && other.st_dev == file->st_dev && other.st_ino == file->st_ino;
}

static FILE *open_temporary(cli *call, const char *path) {
    char real[PATH_MAX];
    call->target = realpath(path, real) ? pdb_strdup(call->pool, real) : path; /* a link stays a link */
    char *name = pdb_format(call->pool, "%s.XXXXXX", call->target);
    int descriptor = mkstemp(name);
    if (descriptor < 0)
        return NULL;
    cli_unfinished_file = call->temporary = name;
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
    FILE *opened = in_place ? fopen(path, "wb") : open_temporary(call, path);
    if (!opened)
        pdb_fail_errno("cannot write %s", path);
    call->file = opened;
}

static void note_failure(cli *call, bool failed) {
    if (failed && !call->write_errno)
        call->write_errno = errno;
}

int cli_end_output(cli *call, int status) {
    bool wanted = call->keep_output || (status != CLI_FAILED && status != CLI_USAGE);
    note_failure(call, fflush(stdout) != 0);
    if (call->file != stdout) {
        note_failure(call, fflush(call->file) != 0 || (call->temporary && wanted && fsync(fileno(call->file)) != 0));
        note_failure(call, fclose(call->file) != 0);
    }
    if (call->temporary) {
        note_failure(call, wanted && !call->write_errno && rename(call->temporary, call->target) != 0);
        if (!wanted || call->write_errno)
            unlink(call->temporary);
    }
    cli_unfinished_file = NULL;
    if (!call->write_errno || call->write_errno == EPIPE)
        return status;
    cli_note("profdb: cannot write %s: %s", call->output_path ? call->output_path : "the output",
             strerror(call->write_errno));
    return CLI_FAILED;
}
