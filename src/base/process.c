#include "base/process.h"
#include "base/text.h"
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_ERROR_BYTES 1000

struct pdb_process {
    pdb_pool *pool;
    const char *name;
    pid_t id; /* 0 once it has been waited for */
    int output, errors;
};

static void stop(void *resource) {
    const pdb_process *process = resource;
    if (process->id && !kill(process->id, SIGKILL))
        TEMP_FAILURE_RETRY(waitpid(process->id, NULL, 0));
}

static char *const *changed_environment(pdb_pool *pool, const char *const *changes) {
    pdb_strings variables = {0};
    for (char **variable = environ; *variable; variable++) {
        size_t length = strcspn(*variable, "=");
        bool changed = false;
        for (const char *const *change = changes; change && *change; change++)
            changed |= strcspn(*change, "=") == length && !strncmp(*change, *variable, length);
        if (!changed)
            PDB_PUSH(pool, variables, *variable);
    }
    for (const char *const *change = changes; change && *change; change++)
        if (strchr(*change, '='))
            PDB_PUSH(pool, variables, *change);
    return (char *const *)pdb_strings_list(pool, &variables);
}

/* Unlike a pipe, a file cannot fill up and block the process while we read its output. */
static int memory_file(pdb_pool *pool, const char *text) {
    int file = pdb_defer_close(pool, memfd_create("profdb", MFD_CLOEXEC));
    if (file < 0 || pwrite(file, text, strlen(text), 0) != (ssize_t)strlen(text))
        pdb_fail_errno("cannot make a temporary file");
    return file;
}

pdb_process *pdb_process_start(pdb_pool *pool, const pdb_program *program) {
    pdb_process *process = PDB_NEW(pool, pdb_process, 1);
    *process = (pdb_process){.pool = pool, .name = program->arguments[0], .output = -1, .errors = -1};
    pdb_defer(pool, stop, process);
    pdb_pool *starting = pdb_pool_new(pool);
    char *const *environment = changed_environment(starting, program->environment);
    int streams[3] = {-1, -1, -1};
    if (!program->attached) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC))
            pdb_fail_errno("cannot run %s", process->name);
        streams[STDOUT_FILENO] = pdb_defer_close(starting, ends[1]);
        process->output = pdb_defer_close(pool, ends[0]);
        if (!program->shares_input)
            streams[STDIN_FILENO] = memory_file(starting, program->input ? program->input : "");
        streams[STDERR_FILENO] = process->errors = memory_file(pool, "");
    }

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < 3; stream++)
        if (streams[stream] >= 0)
            posix_spawn_file_actions_adddup2(&actions, streams[stream], stream);
    if (program->discards_output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* The program must not inherit our signal mask, or the signals that we ignore for our own writes. */
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (program->own_group ? POSIX_SPAWN_SETPGROUP : 0));
    pid_t id;
    int error = posix_spawnp(&id, process->name, &actions, &attributes, (char *const *)program->arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    pdb_pool_free(starting);
    if (error == ENOENT && program->if_missing)
        pdb_fail(PROFDB_NOT_FOUND, "there is no program %s on PATH: %s", process->name, program->if_missing);
    errno = error;
    if (error)
        pdb_fail_errno("cannot run %s", process->name);
    process->id = id;
    return process;
}

int pdb_process_output(const pdb_process *process) {
    return process->output;
}

int pdb_process_id(const pdb_process *process) {
    return process->id;
}

static const char *last_errors(const pdb_process *process) {
    char bytes[MAX_ERROR_BYTES];
    off_t size = process->errors < 0 ? 0 : lseek(process->errors, 0, SEEK_END);
    ssize_t count = pread(process->errors, bytes, sizeof bytes, size > MAX_ERROR_BYTES ? size - MAX_ERROR_BYTES : 0);
    for (ssize_t i = 0; i < count; i++)
        if (bytes[i] == '\n' || bytes[i] == '\t' || bytes[i] == '\r')
            bytes[i] = ' ';
    while (count > 0 && bytes[count - 1] == ' ')
        count--;
    return pdb_valid_copy(process->pool, (pdb_slice){bytes, count > 0 ? (size_t)count : 0});
}

static int64_t nanoseconds(struct timeval time) {
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

pdb_process_end pdb_process_wait(pdb_process *process) {
    int status;
    struct rusage usage;
    pid_t ended = (pid_t)TEMP_FAILURE_RETRY(wait4(process->id, &status, 0, &usage));
    process->id = 0;
    if (ended < 0)
        pdb_fail_errno("cannot wait for %s", process->name);
    return (pdb_process_end){.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                             .cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime),
                             .system_ns = nanoseconds(usage.ru_stime),
                             .errors = last_errors(process)};
}

pdb_process_end pdb_process_run(pdb_pool *pool, const pdb_program *program, pdb_buffer *output, size_t limit) {
    pdb_pool *running = pdb_pool_new(pool);
    pdb_process *process = pdb_process_start(running, program);
    if (!pdb_put_file(output, process->output, limit))
        pdb_fail_errno("cannot read from %s", process->name);
    if (output->size > limit)
        pdb_fail(PROFDB_LIMIT, "%s wrote more than the limit of %zu bytes", process->name, limit);
    pdb_process_end end = pdb_process_wait(process);
    end.errors = pdb_strdup(pool, end.errors);
    pdb_pool_free(running);
    return end;
}
