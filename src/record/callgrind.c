/* Counting instructions under Valgrind's Callgrind. */
#include "record/profiler.h"
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

enum { MAX_LOG_BYTES = 600 };

/* Appends the files in the folder whose names have that prefix. */
static void put_files(pdb_buffer *text, const char *folder, const char *prefix) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        pdb_fail_errno("cannot read %s", folder);
    pdb_defer(text->pool, free, entries);
    for (int i = 0; i < count; i++)
        pdb_defer(text->pool, free, entries[i]);
    for (int i = 0; i < count; i++) {
        if (!pdb_starts(entries[i]->d_name, prefix))
            continue;
        pdb_pool *reading = pdb_pool_new(text->pool);
        const char *path = pdb_format(reading, "%s/%s", folder, entries[i]->d_name);
        if (!pdb_put_file(text, pdb_defer_close(reading, open(path, O_RDONLY | O_CLOEXEC)), SIZE_MAX / 2))
            pdb_fail_errno("cannot read %s", path);
        pdb_pool_free(reading);
    }
}

/* Valgrind expands % in the names of its files. */
static const char *file_option(pdb_pool *pool, const char *option, const char *folder, const char *name) {
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_putf(&text, "%s=", option);
    for (const char *at = folder; *at; at++)
        pdb_put(&text, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
    pdb_putf(&text, "/%s", name);
    return text.data;
}

static void count_instructions(pdb_capture *capture, pdb_runner *runner, const char *const *command, int64_t repeats) {
    /* A child inherits its parent's counts, and exec drops them, so they are written out before either. */
    static const char *const fixed[] = {"valgrind",
                                        "--tool=callgrind",
                                        "--command-line-only=yes",
                                        "--quiet",
                                        "--vgdb=no",
                                        "--separate-callers=1000",
                                        "--trace-children=yes",
                                        "--dump-before=fork",
                                        "--dump-before=vfork",
                                        "--dump-before=posix_spawn*",
                                        "--dump-before=execve"};
    pdb_pool *pool = capture->pool;
    pdb_strings arguments = {0};
    for (size_t i = 0; i < PDB_COUNT(fixed); i++)
        PDB_PUSH(pool, arguments, fixed[i]);
    PDB_PUSH(pool, arguments, file_option(pool, "--callgrind-out-file", capture->folder, "part.%p"));
    PDB_PUSH(pool, arguments, file_option(pool, "--log-file", capture->folder, "log.%p"));
    PDB_PUSH(pool, arguments, "--");
    for (; *command; command++)
        PDB_PUSH(pool, arguments, *command);
    pdb_program program = {pdb_strings_list(pool, &arguments),
                           .if_missing = "--instructions needs the package valgrind"};
    capture->run = pdb_run_command(pool, runner, program, repeats);

    pdb_buffer parts = pdb_buffer_new(pool), log = pdb_buffer_new(pool);
    put_files(&parts, capture->folder, "part.");
    put_files(&log, capture->folder, "log.");
    if (capture->run.status && log.size) {
        pdb_replace_byte(log.data, '\n', ' ');
        capture->run.errors = pdb_format(pool, "Valgrind says: %s",
                                         pdb_valid_copy(pool, (pdb_slice){log.data, strnlen(log.data, MAX_LOG_BYTES)}));
    }
    if (parts.size)
        capture->bytes = pdb_buffer_slice(&parts);
    capture->file = parts.size ? "callgrind.out" : NULL;
}

const pdb_profiler pdb_callgrind_profiler = {count_instructions};
