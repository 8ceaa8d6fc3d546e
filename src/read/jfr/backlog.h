/* Finds allocation samples that weigh what a thread allocated before the recording began. The JDK weighs a sample by
 * all that its thread has allocated since its previous one, so a thread's first sample can put its whole past on one
 * stack. */
#ifndef PDB_READ_JFR_BACKLOG_H
#define PDB_READ_JFR_BACKLOG_H

#include "read/jfr/chunk.h"

/* Start one as `{.known_threads.pool = pool}`. */
typedef struct pdb_jfr_backlog {
    pdb_map known_threads; /* by Java id: those whose start, or an earlier sample, is in the file */
    int64_t heaviest;      /* of the samples that are not such a first one */
} pdb_jfr_backlog;

/* The positions of the chunk's events that are a thread's first sample, and far heavier than any later one. */
pdb_map pdb_jfr_find_backlog(pdb_jfr_backlog *backlog, pdb_jfr_chunk *chunk);

#endif
