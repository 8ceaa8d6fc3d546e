#include "base/options.h"

#include "base/fail.h"
#include "profdb.h"
#include <string.h>

/* A larger size means that the caller left `size` uninitialised. */
enum { MAX_OPTIONS_SIZE = 65536 };

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define DEFINE_FIRST_SIZE(type, last) \
    const size_t pdb_first_size_##type = offsetof(type, last) + sizeof((type *)0)->last;
PDB_SIZED_STRUCTS(DEFINE_FIRST_SIZE) /* NOLINT(bugprone-sizeof-expression) */

void pdb_copy_sized(void *ours, size_t size, size_t first_size, const void *theirs) {
    size_t given = theirs ? *(const size_t *)theirs : 0;
    if (theirs && !given)
        given = first_size;
    if (theirs && (given < sizeof(size_t) || given > MAX_OPTIONS_SIZE))
        pdb_fail(PROFDB_USAGE, "an options struct has the impossible size %zu; set .size to its sizeof", given);
    for (size_t at = size; at < given; at++)
        if (((const char *)theirs)[at])
            pdb_fail(PROFDB_USAGE, "an option is set that profdb " PROFDB_VERSION " does not know");
    memset(ours, 0, size);
    if (theirs)
        memcpy(ours, theirs, given < size ? given : size);
    *(size_t *)ours = size;
}
