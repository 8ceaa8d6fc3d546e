#include "base/fail.h"

#include "base/clock.h"
#include "base/pool.h"
#include "base/text.h"
#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Set only while a library call is running on this thread. */
static _Thread_local pdb_trap *innermost;

void pdb_trap_enter(pdb_trap *trap, profdb_error *error) {
    trap->outer = innermost;
    trap->pool = NULL;
    trap->error = error;
    trap->status = PROFDB_OK;
    trap->deadline_ns = innermost ? innermost->deadline_ns : 0;
    trap->memory_left = innermost ? innermost->memory_left : INT64_MAX / 2;
    trap->outer_wording = pdb_wording();
    innermost = trap;
    trap->pool = pdb_pool_new(NULL);
}

int pdb_trap_leave(pdb_trap *trap) {
    pdb_pool_free(trap->pool);
    pdb_set_wording(trap->outer_wording);
    innermost = trap->outer;
    return trap->status;
}

int pdb_trap_caught(void) {
    return pdb_trap_leave(innermost);
}

void pdb_trap_assert_left(const pdb_trap *trap) {
    (void)trap;
    assert(innermost != trap && "a function returned without pdb_trap_leave");
}

void pdb_trap_limit(int64_t time_ms, int64_t memory_bytes) {
    if (time_ms > 0 && time_ms < INT32_MAX && !innermost->deadline_ns)
        innermost->deadline_ns = pdb_monotonic_ns() + time_ms * 1000000;
    if (memory_bytes > 0 && memory_bytes < innermost->memory_left)
        innermost->memory_left = memory_bytes;
}

void pdb_fail(profdb_status status, const char *format, ...) {
    innermost->status = status;
    if (innermost->error) {
        /* The arguments may point into the error that is being written. */
        char message[sizeof innermost->error->message];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof message, PDB_REWORD(format), arguments);
        va_end(arguments);
        for (size_t at = 0, size = strlen(message), step; at < size; at += step)
            if (!(step = pdb_utf8_length(message + at, size - at)))
                message[at] = '?', step = 1;
        innermost->error->status = status;
        memcpy(innermost->error->message, message, strlen(message) + 1);
    }
    longjmp(innermost->jump, 1);
}

void pdb_fail_errno(const char *format, ...) {
    int cause = errno;
    char what[1536], reason[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, PDB_REWORD(format), arguments);
    va_end(arguments);
    profdb_status status = cause == ENOENT ? PROFDB_NOT_FOUND : cause == ENOMEM ? PROFDB_NO_MEMORY : PROFDB_IO;
    pdb_fail(status, "%s: %s", what, strerror_r(cause, reason, sizeof reason));
}

void pdb_fail_memory(void) {
    pdb_fail(PROFDB_NO_MEMORY, "out of memory");
}

void pdb_check(int status, const profdb_error *error) {
    if (status < 0)
        pdb_fail(status, "%s", error->message);
}

pdb_pool *pdb_scratch(void) {
    return pdb_pool_new(innermost->pool);
}

void pdb_poll(void) {
    if (innermost && innermost->deadline_ns && pdb_monotonic_ns() > innermost->deadline_ns)
        pdb_fail(PROFDB_LIMIT, "the query reached its time limit; narrow the selection");
}

void pdb_account(int64_t bytes) {
    if (!innermost)
        return;
    if (bytes > 0 && bytes > innermost->memory_left)
        pdb_fail(PROFDB_LIMIT, "the memory limit was reached");
    innermost->memory_left -= bytes;
}

const char *profdb_version(void) {
    return PROFDB_VERSION;
}
