/* Conventions of the whole API, and the warehouse handle.
 *
 * Errors: a function that can fail returns PROFDB_OK or a negative profdb_status, and describes the failure in the
 * profdb_error given last, which may be NULL. Output arguments are untouched on failure.
 *
 * Options: each options struct starts with its `size`, so that it can grow. A NULL pointer, a zeroed struct and any
 * zero field mean the default. Write `profdb_top_options top = PROFDB_OPTIONS(profdb_top_options, .limit = 10)`.
 * A struct whose `size` is 0 is read only as far as the fields that it had in release 1.0.
 * Lists are NULL-terminated arrays of strings.
 *
 * Threads: a handle serves one thread at a time, unless its header says otherwise. Open one profdb for each thread.
 * The library never prints or exits, and keeps no state between calls outside its handles. */
#ifndef PROFDB_CORE_H
#define PROFDB_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROFDB_VERSION "1.0.0"
#define PROFDB_API __attribute__((visibility("default")))
#define PROFDB_OPTIONS(type, ...) ((type){.size = sizeof(type), __VA_ARGS__})

typedef enum profdb_status {
    PROFDB_OK = 0,
    PROFDB_USAGE = -1,     /* an argument or option is malformed, or contradicts another */
    PROFDB_NOT_FOUND = -2, /* no such file, service, metric or profile */
    PROFDB_BAD_INPUT = -3, /* a profile cannot be read */
    PROFDB_LIMIT = -4,     /* a stated limit on size, time or memory was reached */
    PROFDB_IO = -5,        /* the system refused a read or a write */
    PROFDB_NO_MEMORY = -6,
    PROFDB_CORRUPT = -7,   /* the warehouse is damaged */
    PROFDB_FOREIGN = -8,   /* the file is no warehouse, or is from a later release */
    PROFDB_BUSY = -9,      /* another writer did not finish in time */
    PROFDB_CONFLICT = -10, /* the request has no sound answer on this data */
    PROFDB_CANCELLED = -11,
    PROFDB_INTERNAL = -12, /* a bug in profdb; the warehouse is sound */
} profdb_status;

typedef struct profdb_error {
    profdb_status status;
    char message[2044]; /* UTF-8, one line; may hold names from profiles, so escape it for display */
} profdb_error;

typedef struct profdb profdb;

typedef enum profdb_access {
    PROFDB_READ,   /* the file must exist */
    PROFDB_WRITE,  /* the file must exist */
    PROFDB_CREATE, /* read and write, creating the file if need be */
} profdb_access;

/* How far the migration of an older warehouse has come. The last event, after success or failure, has no step. */
typedef struct profdb_migration_event {
    const char *step;    /* in words */
    int64_t done, total; /* within the step; the total is 0 if it is unknown */
    bool in_copy;        /* the file stays as it is, and a temporary copy is migrated */
} profdb_migration_event;

typedef struct profdb_open_options {
    size_t size;
    profdb_access access;
    int64_t wait_ms;            /* how long a writer waits for its turn; default one hour */
    int64_t query_time_ms;      /* a query that takes longer fails with PROFDB_LIMIT; default no limit */
    int64_t query_memory_bytes; /* likewise for its memory */
    bool keep_format; /* a file of an older format is not migrated: a temporary copy serves queries and dry runs */
    /* It is called often, also by later calls that migrate a copy, and must not use the handle. */
    void (*migration_observer)(void *context, const profdb_migration_event *event);
    void *context;
} profdb_open_options;

/* The library's version, which may be later than the header's PROFDB_VERSION. */
PROFDB_API const char *profdb_version(void);

/* Whether the text starts with `clickhouse://` or `clickhouses://`. It may be NULL. */
PROFDB_API bool profdb_is_cluster_url(const char *path);
/* `path` names a file or, for PROFDB_READ, a cluster (see profdb/ship.h). */
PROFDB_API int profdb_open(const char *path, const profdb_open_options *options, profdb **db, profdb_error *error);
PROFDB_API void profdb_close(profdb *db);

/* The warehouse's SQLite connection, which stays the handle's. With `keep_format`, NULL if the copy cannot be made. A
 * cluster has none. */
struct sqlite3;
PROFDB_API struct sqlite3 *profdb_connection(profdb *db);
/* A handle for queries over the warehouse in the `main` schema of the caller's connection, which must outlive it.
 * It holds no prepared statement between calls. */
PROFDB_API int profdb_borrow(struct sqlite3 *connection, profdb **db, profdb_error *error);

/* A number that rises with each committed change. */
PROFDB_API int profdb_revision(profdb *db, int64_t *revision, profdb_error *error);

/* Every query reads one consistent state. Between these two calls, which nest, all queries read the same one. */
PROFDB_API int profdb_snapshot_begin(profdb *db, profdb_error *error);
PROFDB_API void profdb_snapshot_end(profdb *db);

/* Reads RFC 3339, `2026-01-05`, `2026-01-05 14:00`, `now`, `now-7d`, `7d` or epoch seconds. No zone means UTC. */
PROFDB_API int profdb_parse_time(const char *text, int64_t *time_ns, profdb_error *error);
/* Reads `90s`, `1h30m`, `1.5d`; the units are ns, us, ms, s, m, h, d and w. A bare number is seconds. */
PROFDB_API int profdb_parse_duration(const char *text, int64_t *duration_ns, profdb_error *error);
/* Reads `512`, `64k`, `10G`, `1.5GiB`; units are powers of 1024. */
PROFDB_API int profdb_parse_size(const char *text, int64_t *bytes, profdb_error *error);

#define PROFDB_TIME_SIZE 32
/* Writes RFC 3339 in UTC, with a fraction only where there is one, and returns `text`. */
PROFDB_API char *profdb_format_time(int64_t time_ns, char text[PROFDB_TIME_SIZE]);

#ifdef __cplusplus
}
#endif
#endif
