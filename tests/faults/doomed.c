/* Linked with the program, this makes one that is killed at a chosen point: KILL_AT=file:N or memory:N.
 * With N = 0 it runs to its end, and writes the number of points as the last line of standard error. */
#include "injector.h"

#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each look at the clock takes a third of a second, so that even short work commits several times, at fixed points. */
// NOLINTBEGIN(bugprone-reserved-identifier): the linker's name
int64_t __wrap_pdb_monotonic_ns(void);
int64_t __wrap_pdb_monotonic_ns(void) {
    static _Atomic int64_t now_ns;
    return atomic_fetch_add(&now_ns, 333000000);
}
// NOLINTEND(bugprone-reserved-identifier)

__attribute__((constructor)) static void arm(void) {
    const char *choice = getenv("KILL_AT"), *number = choice ? strchr(choice, ':') : NULL;
    injector_install();
    if (number)
        injector_arm(choice[0] == 'f' ? FAULT_KILL_AT_FILE : FAULT_KILL_AT_MEMORY, atol(number + 1), false);
}

__attribute__((destructor)) static void tell_points(void) {
    fprintf(stderr, "%ld\n", injector_disarm());
}
