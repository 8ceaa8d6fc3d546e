/* Looking after a warehouse. docs/upkeep.md describes each operation and its result.
 *
 * These select whole profiles, with all their metrics. Of a selection they take `services`, `from`, `to`, `profiles`
 * and conditions on profile labels; any other field fails with PROFDB_USAGE.
 *
 * Long operations commit every few seconds. After a failure the warehouse is consistent and keeps what was done, and
 * the same call finishes the job. */
#ifndef PROFDB_UPKEEP_H
#define PROFDB_UPKEEP_H

#include "request.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_compact_options {
    size_t size;
    int64_t older_than_ns; /* only periods that ended this long ago; it or the selection's `to` is required */
    int64_t step_ns;       /* a period's length; the default is a day */
    const char *const *drop_labels;
    bool drop_lines;
    bool dry_run;
} profdb_compact_options;

/* Merges old profiles of a series into one a period. */
PROFDB_API int profdb_compact(profdb *db, const profdb_selection *selection, const profdb_compact_options *options,
                              profdb_result **result, profdb_error *error);

typedef struct profdb_remove_options {
    size_t size;
    int64_t keep_bytes; /* delete only the oldest, until the file is no larger */
    bool all;           /* needed to delete with an empty selection */
    bool dry_run;
} profdb_remove_options;

PROFDB_API int profdb_remove(profdb *db, const profdb_selection *selection, const profdb_remove_options *options,
                             profdb_result **result, profdb_error *error);

typedef struct profdb_relabel_options {
    size_t size;
    const char *set_service;
    const char *const *set_labels;  /* "key=value"; an empty value takes the label away */
    const char *const *drop_labels; /* keys */
    bool all;                       /* needed with an empty selection */
    bool dry_run;
} profdb_relabel_options;

/* Leaves the profiles as if they had been ingested with the new service and labels. */
PROFDB_API int profdb_relabel(profdb *db, const profdb_selection *selection, const profdb_relabel_options *options,
                              profdb_result **result, profdb_error *error);

typedef struct profdb_symbolize_options {
    size_t size;
    const char *const *symbols; /* binaries, debug files and folders of them */
    bool debuginfod;            /* also ask the servers in $DEBUGINFOD_URLS */
    bool dry_run;
} profdb_symbolize_options;

/* Gives names and lines to stored frames that have only an address. The result has a row for each binary. */
PROFDB_API int profdb_symbolize(profdb *db, const profdb_selection *selection, const profdb_symbolize_options *options,
                                profdb_result **result, profdb_error *error);

typedef struct profdb_merge_options {
    size_t size;
    bool dry_run;
} profdb_merge_options;

/* Adds the selected profiles of the warehouses at `paths` that `db` has never had. In a dry run, a NULL `db`
 * stands for an empty warehouse. */
PROFDB_API int profdb_merge(profdb *db, const char *const *paths, const profdb_selection *selection,
                            const profdb_merge_options *options, profdb_result **result, profdb_error *error);

typedef struct profdb_backup_options {
    size_t size;
    bool replace; /* overwrite a file that exists */
} profdb_backup_options;

/* Copies one consistent state into a self-contained file, while others go on reading and writing. */
PROFDB_API int profdb_backup(profdb *db, const char *path, const profdb_backup_options *options, profdb_result **result,
                             profdb_error *error);

typedef struct profdb_check_options {
    size_t size;
    bool repair; /* rebuild what is derived from the rows; needs a handle that can write */
} profdb_check_options;

/* Damage is no failure: the result's `ok` field is false, and it has a row for each kind. */
PROFDB_API int profdb_check(profdb *db, const profdb_check_options *options, profdb_result **result,
                            profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
