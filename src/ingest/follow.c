/* profdb_follow: checking what to follow, and telling the caller. */
#include "ingest/follow.h"

#include "ingest/interval_writer.h"
#include "read/reader.h"
#include <sys/stat.h>

bool pdb_follower_should_stop(pdb_follower *run) {
    return run->stopping =
               run->stopping || (run->options.should_stop && run->options.should_stop(run->options.context));
}

void pdb_follower_report(pdb_follower *run, const profdb_ingest_event *event) {
    if (run->ingest.observer && !run->ingest.observer(run->ingest.context, event))
        run->stopping = true;
}

void pdb_follower_warn(pdb_follower *run, const char *source, const char *code, const char *warning) {
    pdb_follower_report(run, &(profdb_ingest_event){.source = source,
                                                    .outcome = PROFDB_SKIPPED,
                                                    .warnings = (const char *[]){warning, NULL},
                                                    .warning_codes = (const char *[]){code, NULL}});
}

static void check_stream_options(const profdb_ingest_options *options) {
    if (options->duration_ns || options->slice_ns)
        pdb_fail(PROFDB_USAGE, "a stream is cut and timed by --interval, so --duration and --slice do not apply");
    if (options->work > 0 || options->replace || options->max_bytes)
        pdb_fail(PROFDB_USAGE, "--work, --replace and --max-size are about whole files, and do not apply to a stream");
    if (pdb_wants_symbols(options))
        pdb_fail(PROFDB_USAGE, "a stream cannot be symbolised as it comes; run `profdb symbolize` afterwards");
}

/* Returns the stream, or NULL for folders. */
static const pdb_target *prepare(pdb_pool *pool, pdb_follower *run, const profdb_ingest_options *ingest,
                                 const profdb_follow_options *options) {
    pdb_copy_options(&run->ingest, sizeof run->ingest, ingest);
    pdb_copy_options(&run->options, sizeof run->options, options);
    pdb_check_ingest_options(pool, &run->ingest);
    run->options.interval_ns = pdb_checked_interval(run->options.interval_ns);
    if (run->ingest.path_labels)
        pdb_path_pattern_new(pool, run->ingest.path_labels);
    size_t count = 0, folders = 0;
    struct stat file = {0};
    for (; run->paths && run->paths[count]; count++) {
        if (pdb_same(run->paths[count], "-"))
            continue;
        if (stat(run->paths[count], &file) != 0)
            pdb_fail_errno("cannot follow %s", run->paths[count]);
        folders += S_ISDIR(file.st_mode);
    }
    if (!count || (count > 1 && folders < count))
        pdb_fail(PROFDB_USAGE, "--follow takes one stream or file, or any number of folders");
    if (folders)
        return NULL;
    check_stream_options(&run->ingest);
    pdb_target *target = pdb_find_targets(pool, run->paths, &run->ingest, pdb_warehouse_path(run->db)).items;
    if (target->skipped)
        pdb_fail(PROFDB_USAGE, "%s is the warehouse itself", target->name);
    /* Only a regular file can be read twice, to find where an earlier run left off. */
    target->is_stream = !S_ISREG(file.st_mode);
    return target;
}

static int try_follow(pdb_follower *run, const profdb_ingest_options *ingest, const profdb_follow_options *options,
                      profdb_error *error) {
    PDB_TRY(trap, error);
    const pdb_target *stream = prepare(trap.pool, run, ingest, options);
    if (run->options.check_only)
        return pdb_trap_leave(&trap);
    if (!run->ingest.dry_run && !pdb_is_writable(run->db))
        pdb_fail(PROFDB_USAGE, "following needs a warehouse that was opened for writing");
    if (stream)
        pdb_follow_stream(trap.pool, run, stream);
    else
        pdb_watch_folders(trap.pool, run);
    return pdb_trap_leave(&trap);
}

int profdb_follow(profdb *db, const char *const *paths, const profdb_ingest_options *ingest,
                  const profdb_follow_options *options, profdb_ingest_counts *counts, profdb_error *error) {
    pdb_follower run = {.db = db, .paths = paths, .counts.size = sizeof run.counts};
    int status = try_follow(&run, ingest, options, error);
    pdb_copy_counts(counts, run.counts);
    return status;
}
