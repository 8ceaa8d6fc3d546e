/* Some profilers send nothing for a service or a metric that had no samples, so its rate would cover only the time when
 * it was busy. Once it is back, the reports that it missed are stored as empty profiles. A gap may also be lost pushes,
 * so a report counts only if a witness has it: a series of CPU time from the same profiler. */
#ifndef PDB_STORE_IDLE_REPORTS_H
#define PDB_STORE_IDLE_REPORTS_H

#include "store/write.h"

typedef struct pdb_idle_finder pdb_idle_finder;

/* For a recording that has just been written. NULL if its profiler leaves nothing out. */
pdb_idle_finder *pdb_idle_finder_new(pdb_pool *pool, pdb_writer *writer, const pdb_recording *recording,
                                     pdb_placement placement);
/* An empty profile with the recording's metrics, or NULL at the end. Write each before asking for the next. */
const pdb_profile *pdb_next_idle_report(pdb_idle_finder *self);

#endif
