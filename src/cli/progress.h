/* Reports on an ingest as it runs: a progress bar, refusals and warnings, and at the end the counts. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include "cli/command.h"

typedef struct cli_progress cli_progress;

/* With `json`, it also keeps each refusal and warning for the closing document. An `endless` run keeps only
 * so many, and shows a kind of warning again after a while. */
cli_progress *cli_progress_new(pdb_pool *pool, bool json, bool endless);
/* Reads an earlier run's JSON. From then on, the refused and the skipped files are shown unless it has them. */
void cli_progress_read_known(cli *call, cli_progress *progress, const char *path);
/* Whether a refused or skipped file has been shown. */
bool cli_progress_left_out_new(const cli_progress *progress);
/* Its context is a cli_progress. It stops the ingest once cli_stop_signal is set. */
profdb_ingest_observer cli_progress_observe;
/* Writes the closing line or document, unless `counts` is NULL. */
void cli_progress_finish(cli *call, cli_progress *progress, const profdb_ingest_counts *counts, bool dry_run);

#endif
