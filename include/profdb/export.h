/* A selection's samples in other tools' formats. Exports never prune. docs/cli.md describes each format. */
#ifndef PROFDB_EXPORT_H
#define PROFDB_EXPORT_H

#include "output.h"
#include "regress.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum profdb_export_format {
    PROFDB_EXPORT_PPROF,      /* gzipped protobuf, at the stored frames' detail whatever the granularity */
    PROFDB_EXPORT_COLLAPSED,  /* "root;...;leaf value" */
    PROFDB_EXPORT_SPEEDSCOPE, /* one sampled profile */
    PROFDB_EXPORT_JSONL,      /* an object for each profile, stack and set of labels */
} profdb_export_format;

typedef struct profdb_export_options {
    size_t size;
    profdb_export_format format;

    /* With a base, pprof holds its samples negated and labelled `pprof::base`, as `pprof -diff_base` has them, and
     * collapsed stacks have two counts, the base's first. The three fields mean what they do for profdb_diff. */
    profdb_base base;
    bool absolute, shares;
    const profdb_selection *base_selection; /* in place of `base`: see profdb_base */

    bool for_pgo; /* warn of all that makes `go build -pgo` refuse the file, even if it has no Go code */
} profdb_export_options;

/* `summary`, which may be NULL, gets the fields that all reports share, and the warnings: look at those, since they
 * tell of values that the format made it round. An empty selection fails for pprof and speedscope. */
PROFDB_API int profdb_export(profdb *db, const profdb_selection *selection, const profdb_export_options *options,
                             const profdb_output *output, profdb_result **summary, profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
