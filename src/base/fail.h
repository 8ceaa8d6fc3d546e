/* Failure inside the library.
 *
 * Internal code does not return errors: pdb_fail unwinds to the innermost trap, which frees that trap's pool, and
 * with it everything allocated or deferred there. Each public function, thread and callback from another library
 * sets a trap, so no failure crosses foreign code:
 *
 *     int profdb_thing(..., profdb_error *error) {
 *         PDB_TRY(trap, error);           // returns the status from this function on failure
 *         work(trap.pool);
 *         return pdb_trap_leave(&trap);   // every other way out goes through here
 *     }
 */
#ifndef PDB_BASE_FAIL_H
#define PDB_BASE_FAIL_H

#include "base/options.h"
#include "base/wording.h"
#include "profdb/core.h"
#include <setjmp.h>

#define PDB_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

typedef struct pdb_pool pdb_pool;

typedef struct pdb_trap {
    jmp_buf jump;
    struct pdb_trap *outer;
    pdb_pool *pool;
    profdb_error *error;
    profdb_status status;
    int64_t deadline_ns; /* on the monotonic clock; 0 is none */
    int64_t memory_left;
    const pdb_option_name *outer_wording;
} pdb_trap;

#define PDB_TRY(trap, error)                                      \
    pdb_trap trap __attribute__((cleanup(pdb_trap_assert_left))); \
    if (setjmp((trap).jump))                                      \
        return pdb_trap_caught();                                 \
    pdb_trap_enter(&(trap), error)

void pdb_trap_enter(pdb_trap *trap, profdb_error *error);
int pdb_trap_leave(pdb_trap *trap);
int pdb_trap_caught(void);
/* Runs as a trap goes out of scope. If it were still set, the next failure would jump into a dead stack frame. */
void pdb_trap_assert_left(const pdb_trap *trap);
/* Bounds the rest of the innermost trap's work; 0 is no bound. */
void pdb_trap_limit(int64_t time_ms, int64_t memory_bytes);

_Noreturn void pdb_fail(profdb_status status, const char *format, ...) PDB_PRINTF(2, 3);
/* Fails with "WHAT: the system's reason", taking the status from errno. */
_Noreturn void pdb_fail_errno(const char *format, ...) PDB_PRINTF(1, 2);
_Noreturn void pdb_fail_memory(void);
/* Passes on the failure of a public function: pdb_check(profdb_top(..., &error), &error). */
void pdb_check(int status, const profdb_error *error);

/* A new pool under the innermost trap's, for a function that needs room only while it runs. */
pdb_pool *pdb_scratch(void);

/* Long loops call this now and then, to fail once the time limit has passed. */
void pdb_poll(void);
/* Pools report what they take and give back, to fail at the memory limit. */
void pdb_account(int64_t bytes);

#endif
