/* The public ingest calls: many threads decode, and one writes in batches. */
#include "base/clock.h"
#include "base/thread.h"
#include "ingest/job.h"
#include "read/reader.h"

/* A transaction holds up other writers, so it is committed after BATCH_NS, or after IDLE_MS with nothing to write. */
#define BATCH_NS (2 * PDB_SECOND)
#define IDLE_MS 250

typedef struct run {
    const profdb_ingest_options *options;
    pdb_admission admission;
    pdb_symbolizer *symbols;
    profdb_ingest_counts *counts; /* the caller's, as far as it reaches */
    profdb_ingest_counts committed, now;
    int64_t batch_start_ns;
    profdb_error first_refusal;
} run;

static size_t decoder_count(const profdb_ingest_options *options, size_t files) {
    int64_t threads = options->threads;
    if (threads <= 0)
        threads = (int64_t)pdb_processor_count();
    threads = threads > PDB_MAX_WORKERS ? PDB_MAX_WORKERS : threads;
    return threads == 1 || files < 2 ? 0 : files < (size_t)threads ? files : (size_t)threads;
}

/* A struct whose `size` is 0 may be from any release, so it is taken to end where it did in the first. */
static size_t size_of(const profdb_ingest_counts *sized) {
    if (!sized->size)
        return offsetof(profdb_ingest_counts, profiles) + sizeof sized->profiles;
    return sized->size < sizeof *sized ? sized->size : sizeof *sized;
}

void pdb_copy_counts(profdb_ingest_counts *sized, profdb_ingest_counts counts) {
    if (!sized)
        return;
    counts.size = sized->size;
    memcpy(sized, &counts, size_of(sized));
}

/* The caller's counts never claim what a failure could still roll back. */
static void publish_counts(run *ingest) {
    profdb_ingest_counts shown = ingest->now;
    shown.added = ingest->committed.added;
    shown.replaced = ingest->committed.replaced;
    shown.profiles = ingest->committed.profiles;
    pdb_copy_counts(ingest->counts, shown);
}

static void commit(run *ingest) {
    pdb_writer *writer = ingest->admission.writer;
    if (writer && ingest->now.profiles > ingest->committed.profiles)
        pdb_writer_commit(writer);
    else if (writer)
        pdb_writer_rollback(writer);
    ingest->committed = ingest->now;
    ingest->batch_start_ns = pdb_monotonic_ns();
    publish_counts(ingest);
}

/* Returns whether to go on. */
static bool report(run *ingest, pdb_job *job, size_t done, size_t total) {
    profdb_ingest_counts *now = &ingest->now;
    int64_t *counters[] = {&now->added, &now->replaced, &now->present, &now->refused, &now->skipped};
    bool refused = job->outcome == PROFDB_REFUSED, stored = job->outcome <= PROFDB_REPLACED;
    profdb_ingest_event event = {
        .source = job->target->name,
        .outcome = job->outcome,
        .status = refused ? job->error.status : PROFDB_OK,
        .message = refused ? job->error.message : NULL,
        .warnings = pdb_strings_list(job->pool, &job->warnings.texts),
        .warning_codes = pdb_strings_list(job->pool, &job->warnings.codes),
        .profiles = stored ? (int64_t)job->recording->profiles.count : 0,
        .files_done = (int64_t)done,
        .files_total = (int64_t)total,
    };
    if (refused && !ingest->first_refusal.status) {
        ingest->first_refusal.status = event.status;
        strncpy(ingest->first_refusal.message, pdb_format(job->pool, "%s: %s", event.source, event.message),
                sizeof ingest->first_refusal.message - 1);
    }
    ++*counters[job->outcome];
    now->profiles += event.profiles;
    publish_counts(ingest);
    return !ingest->options->observer || ingest->options->observer(ingest->options->context, &event);
}

static pdb_job *open_job(pdb_pool *pool, const run *ingest, const pdb_target *target) {
    pdb_job *job = pdb_job_open(pool, target);
    job->symbols = ingest->symbols;
    profdb *db = ingest->admission.db;
    if (!job->has_outcome && !job->is_stream && db && !ingest->options->replace && !target->replace &&
        pdb_fingerprint_is_known(db, job->source.fingerprint))
        pdb_job_set_outcome(job, PROFDB_PRESENT);
    return job;
}

static void erase_replaced(pdb_pool *pool, profdb *db, const profdb_ingest_options *options) {
    const char *shortfall = pdb_reclaim_space(pool, db, false);
    if (shortfall && options->observer)
        options->observer(options->context,
                          &(profdb_ingest_event){.source = pdb_warehouse_path(db),
                                                 .outcome = PROFDB_PRESENT,
                                                 .warnings = (const char *[]){shortfall, NULL},
                                                 .warning_codes = (const char *[]){"space_held", NULL}});
}

profdb_error pdb_ingest_targets(pdb_pool *pool, profdb *db, const pdb_targets *targets,
                                const profdb_ingest_options *options, pdb_writer_size writer_size,
                                profdb_ingest_counts *counts) {
    run ingest = {
        .options = options,
        .admission = {.db = db, .replace = options->replace, .identities = {.pool = pool}},
        .symbols = pdb_wants_symbols(options) ? pdb_symbolizer_new(pool, options->symbols, options->debuginfod) : NULL,
        .counts = counts};
    if (counts)
        memcpy(&ingest.now, counts, size_of(counts));
    ingest.committed = ingest.now;
    if (!options->dry_run && !db)
        pdb_fail(PROFDB_USAGE, "no warehouse was given");
    if (!options->dry_run)
        ingest.admission.writer = pdb_writer_open(pool, db, writer_size);
    else if (db)
        pdb_begin_read(pool, db);
    commit(&ingest);
    pdb_thread_pool *thread_pool = pdb_thread_pool_new(pdb_pool_new(pool), decoder_count(options, targets->count));
    bool going = true;
    for (size_t done = 0, queued = 0; going && done < targets->count;) {
        while (queued < targets->count && pdb_thread_pool_has_room(thread_pool))
            pdb_thread_pool_add(thread_pool, open_job(pool, &ingest, &targets->items[queued++]));
        bool writing = ingest.admission.writer && pdb_writer_in_transaction(ingest.admission.writer);
        pdb_job *job = pdb_thread_pool_oldest(thread_pool, writing ? IDLE_MS : 0);
        if (job) {
            if (!job->has_outcome)
                pdb_admit(&ingest.admission, job);
            going = report(&ingest, job, ++done, targets->count);
            pdb_thread_pool_drop_oldest(thread_pool);
        }
        if (!job || pdb_monotonic_ns() - ingest.batch_start_ns > BATCH_NS)
            commit(&ingest);
    }
    commit(&ingest);
    if (ingest.admission.writer)
        pdb_writer_close(ingest.admission.writer);
    if (going && options->replace && !options->dry_run && pdb_has_replaced_files(db))
        erase_replaced(pool, db, options);
    return going ? ingest.first_refusal
                 : (profdb_error){.status = PROFDB_CANCELLED, .message = "stopped; running it again loads the rest"};
}

static const profdb_ingest_options *checked_options(pdb_pool *pool, const profdb_ingest_options *given) {
    profdb_ingest_options *options = PDB_NEW(pool, profdb_ingest_options, 1);
    pdb_copy_options(options, sizeof *options, given);
    pdb_check_ingest_options(pool, options);
    return options;
}

/* Fails with the first refusal, if there is one. */
static void ingest_all(pdb_pool *pool, profdb *db, const pdb_targets *targets, const profdb_ingest_options *options,
                       pdb_writer_size writer_size, profdb_ingest_counts *counts) {
    profdb_error result = pdb_ingest_targets(pool, db, targets, options, writer_size, counts);
    if (counts && size_of(counts) > offsetof(profdb_ingest_counts, finished))
        counts->finished = result.status != PROFDB_CANCELLED;
    pdb_check(result.status, &result);
}

int profdb_ingest(profdb *db, const char *const *paths, const profdb_ingest_options *given,
                  profdb_ingest_counts *counts, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_copy_counts(counts, (profdb_ingest_counts){0});
    const profdb_ingest_options *options = checked_options(trap.pool, given);
    pdb_targets targets = pdb_find_targets(trap.pool, paths, options, pdb_warehouse_path(db));
    ingest_all(trap.pool, db, &targets, options, PDB_BULK_WRITER, counts);
    return pdb_trap_leave(&trap);
}

int profdb_ingest_memory(profdb *db, const profdb_ingest_item *const *items, const profdb_ingest_options *given,
                         profdb_ingest_counts *counts, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_copy_counts(counts, (profdb_ingest_counts){0});
    const profdb_ingest_options *options = checked_options(trap.pool, given);
    pdb_targets targets = {0};
    for (; items && *items; items++) {
        PDB_OPTIONS(profdb_ingest_item, item, *items);
        PDB_PUSH(trap.pool, targets,
                 (pdb_target){.name = item.name ? item.name : "-",
                              .bytes = {item.data ? item.data : "", item.data ? item.length : 0},
                              .options = item.options ? checked_options(trap.pool, item.options) : options});
    }
    ingest_all(trap.pool, db, &targets, options, PDB_SMALL_WRITER, counts);
    return pdb_trap_leave(&trap);
}
