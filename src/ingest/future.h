/* The check that a profile's time does not come from a wrong clock. */
#ifndef PDB_INGEST_FUTURE_H
#define PDB_INGEST_FUTURE_H

#include "base/clock.h"
#include "base/fail.h"

/* A local time that is read as UTC can be 14 hours ahead, so only a time over a day ahead fails. */
static inline void pdb_refuse_future(int64_t time_ns, const char *remedy) {
    if (time_ns > pdb_now_ns() + PDB_DAY)
        pdb_fail(PROFDB_BAD_INPUT, "its time, %s, lies in the future; %s", pdb_time_text(pdb_scratch(), time_ns),
                 remedy);
}

#endif
