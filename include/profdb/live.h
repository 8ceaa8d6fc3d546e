/* Profiles that arrive by themselves: following a stream or a folder, and appending stacks from a running program.
 * Each commit adds ordinary profiles, so any other handle's queries and snapshots see them at once. */
#ifndef PROFDB_LIVE_H
#define PROFDB_LIVE_H

#include "ingest.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_follow_options {
    size_t size;
    int64_t interval_ns; /* between commits, or looks at the folders; default 1 s, at least 1 ms */
    /* Asked on the caller's thread, many times a second unless that is busy with the warehouse. NULL is never. */
    bool (*should_stop)(void *context);
    void *context;
    bool check_only; /* only check the paths and options, and read nothing; `db` may then be NULL */
} profdb_follow_options;

/* Follows one stream ("-", a FIFO or a growing file) of collapsed stacks, `perf script` text or events, or else watches
 * folders and loads each file once it is complete.
 *
 * It commits what it has read and returns PROFDB_OK when the stream ends, `should_stop` says so, or the observer
 * returns false. A refused file does not fail the call; a stream that cannot be read does. For a stream, the observer
 * and `counts` take each commit for a file, and the observer is called after it. An event that only brings a warning
 * has the outcome PROFDB_SKIPPED. `counts` may be NULL, and is filled in on failure too. With `dry_run`, `db` may be
 * NULL. */
PROFDB_API int profdb_follow(profdb *db, const char *const *paths, const profdb_ingest_options *ingest,
                             const profdb_follow_options *options, profdb_ingest_counts *counts, profdb_error *error);

/* Any number of threads may use one appender at once, but not from a signal handler, nor across a fork. */
typedef struct profdb_appender profdb_appender;

typedef struct profdb_appender_options {
    size_t size;
    /* Required: "type:sample:unit" for each value of a sample, as in "cpu:cpu:ns". The first is the default. */
    const char *const *metrics;
    const char *service;              /* default "default" */
    const char *const *labels;        /* of the profiles: "key=value" */
    const char *const *temporalities; /* as for ingest; gauges and cumulative values need `manual` */
    int64_t interval_ns;              /* between commits; default 1 s, at least 1 ms */
    bool manual;                      /* commit only on request, and start no thread */
    int64_t wait_ms;                  /* as for profdb_open */
} profdb_appender_options;

typedef struct profdb_frame {
    const char *function;
    const char *file; /* may be NULL */
    int64_t line;     /* 0 is unknown */
} profdb_frame;

typedef struct profdb_sample {
    size_t size;
    const profdb_frame *frames; /* the root first */
    size_t depth;
    const int64_t *values;     /* one for each metric, in its unit */
    const char *const *labels; /* of this sample: "key=value" */
} profdb_sample;

/* Opens the warehouse with a connection of its own, and creates it if need be. */
PROFDB_API int profdb_appender_open(const char *path, const profdb_appender_options *options,
                                    profdb_appender **appender, profdb_error *error);
/* Adds the sample in memory, whole or not at all. It waits for the warehouse only if a million distinct stack nodes,
 * samples and labels await their commit; a manual appender then fails with PROFDB_LIMIT. */
PROFDB_API int profdb_append(profdb_appender *appender, const profdb_sample *sample, profdb_error *error);
/* All that was appended before the call is durable when it succeeds. After a failure, also of a commit on the
 * interval, the samples are kept for the next commit. */
PROFDB_API int profdb_appender_commit(profdb_appender *appender, profdb_error *error);
/* Commits, and frees the appender even if that fails. No other thread may be using it. */
PROFDB_API int profdb_appender_close(profdb_appender *appender, profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
