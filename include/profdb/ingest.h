/* Loading profiles into a warehouse. */
#ifndef PROFDB_INGEST_H
#define PROFDB_INGEST_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum profdb_outcome {
    PROFDB_ADDED,
    PROFDB_REPLACED,
    PROFDB_PRESENT, /* already in the warehouse, or removed from it on purpose */
    PROFDB_REFUSED,
    PROFDB_SKIPPED, /* passed over: it does not match `path_labels`, or is the warehouse itself */
} profdb_outcome;

typedef struct profdb_ingest_event {
    const char *source;
    profdb_outcome outcome;
    profdb_status status;        /* why the file was refused */
    const char *message;         /* the place and cause of a refusal, else NULL */
    const char *const *warnings; /* never NULL */
    int64_t profiles;            /* how many the file gave */
    int64_t files_done, files_total;
    const char *const *warning_codes; /* one for each warning: a static word, such as "unreadable_lines" */
} profdb_ingest_event;

/* Called once a file, in order, on the caller's thread, before the commit. Returning false stops the ingest after
 * committing what has been read, with PROFDB_CANCELLED. */
typedef bool profdb_ingest_observer(void *context, const profdb_ingest_event *event);

typedef struct profdb_ingest_options {
    size_t size;

    /* What the profiles are. */
    const char *service;       /* default: from the path, else the profile's own, else "default" */
    const char *const *labels; /* "key=value" */
    const char *path_labels;   /* a pattern such as "{service}/{version}/" followed by a file glob */
    const char *time;          /* as for profdb_parse_time */
    int64_t duration_ns;
    int64_t default_duration_ns;      /* for profiles that state none */
    double work;                      /* requests or iterations done during each profile */
    const char *type;                 /* the first part of the metric's name: cpu, heap, mutex, ... */
    const char *const *temporalities; /* "SAMPLE_TYPE=delta|cumulative|gauge" */

    /* How to read them. */
    const char *input_format; /* a name from profdb_input_format; default: by content */
    bool strict;              /* refuse a file with lines that cannot be read */
    int64_t slice_ns;         /* cut a recording that has sample times into profiles of this length */
    const char *sample_type;  /* collapsed stacks: what the numbers are; default "samples" */
    const char *unit;         /* collapsed stacks: their unit; default "count" */
    double rate_hz;           /* collapsed stacks, JFR with no settings: samples a second, which gives a time */
    const char *counts;       /* collapsed stacks: "one", "before", "after", "diff" or "none"; default: by content */
    const char *cost_attr;    /* spans: the attribute that holds a span's own cost */
    const char *frames;       /* event logs: the comma-separated fields that make the stack, root first */
    const char *values;       /* event logs: comma-separated "field:unit" */
    const char *label_fields; /* event logs: the comma-separated fields kept as sample labels */
    const char *time_field;   /* event logs: "field" or "field:unit" */

    /* Limits. */
    int64_t max_bytes; /* decompressed: default 1 GiB for a format read whole, 64 GiB for one that streams */
    int64_t max_depth; /* frames in a stack; default 65,536 */
    int64_t max_name;  /* bytes in a name or label; default 1 MiB */

    /* How to load them. */
    bool replace; /* swap a known file's profiles for the new ones */
    bool dry_run; /* report what would happen, and store nothing */
    int64_t threads;
    profdb_ingest_observer *observer;
    void *context;

    const char *encoding;    /* of text with no byte order mark, as iconv names it; default UTF-8 */
    int64_t default_time_ns; /* from 1970, for profiles that state no time */

    /* Names and lines for frames that have only an address. An item's own options cannot change these. */
    const char *const *symbols; /* binaries, debug files and folders of them */
    bool debuginfod;            /* also ask the servers in $DEBUGINFOD_URLS */
    bool mapped_symbols; /* also use the binaries at the paths that the profile names; never for bytes in memory */

    /* What Pyroscope's agents say beside a profile. */
    bool drop_negative_deltas; /* the sender subtracted earlier counters, so a negative value only shows a restart */
    const void *jfr_labels;    /* the Java agent's LabelsSnapshot, which labels the samples of a JFR file */
    size_t jfr_labels_length;
    const char *unique_id; /* the same on a retry; it tells apart profiles that have the same content and time */
    bool omits_idle;       /* beside its CPU profile, the sender sends only the types that had samples */
} profdb_ingest_options;

/* Counts of files, but for `profiles`. Set `size` before the call. */
typedef struct profdb_ingest_counts {
    size_t size;
    int64_t added, replaced, present, refused, skipped;
    int64_t profiles; /* added or replaced */
    /* The ingest ran to its end, so a failure is only its first refusal. profdb_follow leaves this false. */
    bool finished;
} profdb_ingest_counts;

/* Loads files, folders (recursively) and "-" (standard input). A bad file is refused whole and the others go in; the
 * call then fails with the first refusal's status and message. `counts` may be NULL, and is filled in on failure too.
 * With `dry_run`, `db` may be NULL. */
PROFDB_API int profdb_ingest(profdb *db, const char *const *paths, const profdb_ingest_options *options,
                             profdb_ingest_counts *counts, profdb_error *error);

typedef struct profdb_ingest_item {
    size_t size;
    const char *name; /* stands for the file name; may be NULL */
    const void *data;
    size_t length;
    const profdb_ingest_options *options; /* this item's own description, reading options and limits, or NULL */
} profdb_ingest_item;

/* The same for files held in memory. `items` is NULL-terminated. They are durable when the call returns. */
PROFDB_API int profdb_ingest_memory(profdb *db, const profdb_ingest_item *const *items,
                                    const profdb_ingest_options *options, profdb_ingest_counts *counts,
                                    profdb_error *error);

/* The name of the index-th format that can be read, or NULL after the last. `summary` may be NULL. */
PROFDB_API const char *profdb_input_format(size_t index, const char **summary);

#ifdef __cplusplus
}
#endif
#endif
