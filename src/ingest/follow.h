/* One run of profdb_follow. */
#ifndef PDB_INGEST_FOLLOW_H
#define PDB_INGEST_FOLLOW_H

#include "ingest/job.h"
#include "profdb/live.h"

typedef struct pdb_follower {
    profdb *db;
    const char *const *paths;
    profdb_ingest_options ingest;
    profdb_follow_options options;
    profdb_ingest_counts counts;
    bool stopping;
} pdb_follower;

bool pdb_follower_should_stop(pdb_follower *run);
void pdb_follower_report(pdb_follower *run, const profdb_ingest_event *event);
void pdb_follower_warn(pdb_follower *run, const char *source, const char *code, const char *warning);

/* stream.c */
void pdb_follow_stream(pdb_pool *pool, pdb_follower *run, const pdb_target *target);
/* watch.c */
void pdb_watch_folders(pdb_pool *pool, pdb_follower *run);

#endif
