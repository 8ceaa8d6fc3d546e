/* The parts of profdb_follow. */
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

/* stream_reader.c: a chunk is what arrived in one interval, or in a part of it if that was more than one holds. */
typedef struct pdb_chunk {
    pdb_pool *pool; /* has no parent, so that it can pass between threads */
    struct pdb_chunk *next;
    pdb_buffer bytes;
    int64_t time_ns, duration_ns;
    int64_t last_byte_ns; /* when the last byte arrived, from 1970 */
    bool backlog;         /* the bytes were there at the start, so their duration is unknown */
    bool closes;          /* the stream or the file ends here; after a rotation, another follows */
    bool last;            /* no chunk follows */
} pdb_chunk;

typedef struct pdb_stream_reader pdb_stream_reader;
/* `path` is "-", a FIFO or a file. Freeing the pool stops the thread. */
pdb_stream_reader *pdb_stream_reader_open(pdb_pool *pool, const char *path, int64_t interval_ns);
/* The next chunk, which then belongs to `owner`; NULL if none comes soon. */
pdb_chunk *pdb_stream_reader_next(pdb_stream_reader *stream_reader, pdb_pool *owner);
/* Asks for the last chunk. It comes after a moment, in which the stream's writer can finish if it was stopped too. */
void pdb_stream_reader_stop(pdb_stream_reader *stream_reader);

/* coverage.c: the time that a stream's stored profiles cover so far. */
typedef struct pdb_coverage {
    bool begun, from_1970;
    int64_t from, to; /* on the samples' clock */
    int64_t shift_ns; /* from that clock to the time since 1970 */
    bool has_given_start;
    int64_t given_start_ns;
} pdb_coverage;

bool pdb_has_clocked_profiles(const pdb_recording *recording);
/* Adds the idle slices to a recording that has clocked profiles, and finishes it. The profiles' offsets then count
 * from 1970. A clock with another origin is set by `arrival_ns`, when the latest sample came. */
void pdb_coverage_place(pdb_coverage *coverage, pdb_recording *recording, int64_t arrival_ns);

/* stream.c */
void pdb_follow_stream(pdb_pool *pool, pdb_follower *run, const pdb_target *target);
/* watch.c */
void pdb_watch_folders(pdb_pool *pool, pdb_follower *run);

#endif
