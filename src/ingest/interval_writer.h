/* Stores one interval after another, for a stream or an appender. Unlike files, equal intervals are all kept. */
#ifndef PDB_INGEST_INTERVAL_WRITER_H
#define PDB_INGEST_INTERVAL_WRITER_H

#include "ingest/job.h"

/* The `reading` of a source that is one interval of a stream. */
#define PDB_FOLLOWED 0

typedef struct pdb_interval_writer {
    profdb *db; /* NULL stores nothing */
    pdb_description description;
    /* Of the next interval. For a file, `size` and `bytes_digest` cover all that has been read of it. */
    pdb_source source;
    int64_t stored_size; /* how much of the file's start an earlier run has stored */
    bool is_file;
    int64_t latest_source_id; /* of the file; a later one means that another process is loading it */
} pdb_interval_writer;

/* With `dry_run`, `db` is only read, and may be NULL. */
pdb_interval_writer *pdb_interval_writer_new(pdb_pool *pool, profdb *db, const pdb_target *target);
/* Commits a finished recording. After a failure it can be tried again. */
int pdb_interval_writer_write(pdb_interval_writer *intervals, pdb_recording *recording, int64_t time_ns,
                              profdb_error *error);

/* The first metric that is a gauge or cumulative, and so cannot be cut into intervals; else NULL. */
const pdb_metric *pdb_first_snapshot_metric(const pdb_recording *recording);
/* The default for 0; fails if it is out of range. */
int64_t pdb_checked_interval(int64_t interval_ns);

#endif
