/* Times that come from a wrong clock. */
#ifndef PDB_BASE_FUTURE_H
#define PDB_BASE_FUTURE_H

#include "base/clock.h"
#include "base/fail.h"

/* The latest time that a profile can have now. A local time that is read as UTC can be 14 hours ahead. */
static inline int64_t pdb_latest_credible_ns(void) {
    return pdb_now_ns() + PDB_DAY;
}

static inline void pdb_refuse_future(int64_t time_ns, const char *remedy) {
    if (time_ns > pdb_latest_credible_ns())
        pdb_fail(PROFDB_BAD_INPUT, "the time %s lies in the future; %s", pdb_time_text(pdb_scratch(), time_ns), remedy);
}

#endif
