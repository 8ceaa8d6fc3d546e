/* symbolize: giving names and lines to stored frames that have only an address.
 *
 * Profiles are loaded, symbolised and stored in batches, so that no writer waits for DWARF to be read or downloaded.
 * Each profile changes whole or not at all, and a later run takes up those that are left. */
#include "symbols/search_path.h"
#include "symbols/symbols.h"
#include "upkeep/profile_filter.h"

static const profdb_column columns[] = {
    {"module", PROFDB_PLAIN, .help = "the binary, as the profiles name it"},
    {"build_id", PROFDB_PLAIN, .help = "its build id, where the profiles have it"},
    {"profiles", PROFDB_PLAIN, .help = "how many profiles had frames in it that lacked a name or a line"},
    {"outcome", PROFDB_PLAIN, .help = "lines, names, nothing new, refused or no file"},
    {"file", PROFDB_PLAIN, .help = "the file that was used"},
    {0},
};

static const char *const outcome_names[] = {[PDB_MODULE_NO_FILE] = "no file",
                                            [PDB_MODULE_REFUSED] = "refused",
                                            [PDB_MODULE_NOTHING_NEW] = "nothing new",
                                            [PDB_MODULE_NAMES] = "names",
                                            [PDB_MODULE_LINES] = "lines"};

typedef struct module_row {
    pdb_module_outcome outcome;
    int64_t profiles;
} module_row;

typedef struct pending_profile {
    pdb_listed_profile listed;
    pdb_draft draft;
    pdb_module_outcomes outcomes;
} pending_profile;

typedef struct symbolizing {
    pdb_pool *pool;
    profdb *db;
    pdb_writer *writer; /* NULL in a dry run */
    pdb_symbolizer *symbols;
    profdb_result *made;
    pdb_listing queue;
    size_t next;
    pdb_interner row_keys;
    PDB_ARRAY(module_row) rows;
    pdb_profile_range changed;
} symbolizing;

typedef PDB_ARRAY(pending_profile) batch;

static batch load_batch(symbolizing *job, pdb_pool *pool) {
    enum { MAX_PROFILES = 1000, MAX_STACKS = 1 << 20 };
    batch loaded = {0};
    pdb_pool *reading = pdb_pool_new(pool);
    pdb_begin_read(reading, job->db);
    pdb_trap_limit(0, 0); /* the handle's limits are for queries */
    pdb_draft_loader *loader = pdb_draft_loader_new(reading, job->db);
    for (size_t end = job->next + MAX_PROFILES, stacks = 0;
         job->next < job->queue.count && job->next < end && stacks < MAX_STACKS;) {
        pending_profile each = {.listed = job->queue.items[job->next++]};
        if (!pdb_load_draft(pool, loader, each.listed.id, &each.draft))
            continue;
        stacks += each.draft.recording->stacks.count;
        PDB_PUSH(pool, loaded, each);
    }
    pdb_pool_free(reading);
    return loaded;
}

static void count_outcome(symbolizing *job, pdb_pool *scratch, const pdb_module_outcome *outcome) {
    uint32_t index = pdb_intern_text(&job->row_keys, pdb_format(scratch, "%d %s %s/%s", outcome->status,
                                                                outcome->build_id, outcome->module, outcome->file));
    if (index == job->rows.count)
        PDB_PUSH(job->pool, job->rows,
                 (module_row){{pdb_strdup(job->pool, outcome->module), pdb_strdup(job->pool, outcome->build_id),
                               pdb_valid_copy(job->pool, pdb_slice_of(outcome->file)), outcome->status}});
    job->rows.items[index].profiles++;
}

static void store(symbolizing *job, pdb_pool *scratch, const pending_profile *profile) {
    bool gains = false;
    PDB_EACH (outcome, profile->outcomes)
        gains |= outcome->status >= PDB_MODULE_NAMES;
    if (gains && job->writer) {
        pdb_writer_yield(job->writer, false);
        if (!pdb_store_draft(job->writer, &profile->draft)) {
            PDB_PUSH(job->pool, job->queue, profile->listed);
            return;
        }
    }
    if (gains)
        pdb_profile_range_add(&job->changed, &profile->listed);
    PDB_EACH (outcome, profile->outcomes)
        count_outcome(job, scratch, outcome);
    pdb_copy_warnings(job->made->pool, &job->made->warnings, &profile->draft.recording->warnings);
}

static void run_batch(symbolizing *job) {
    pdb_pool *pool = pdb_scratch();
    batch profiles = load_batch(job, pool);
    PDB_EACH (each, profiles)
        each->outcomes =
            pdb_symbolize(each->draft.recording, &(pdb_symbolizing){.symbols = job->symbols,
                                                                    .recorded_ns = each->draft.time_ns,
                                                                    .is_cumulative = each->draft.is_cumulative});
    PDB_EACH (each, profiles)
        store(job, pool, each);
    if (job->writer)
        pdb_writer_commit(job->writer);
    pdb_pool_free(pool);
}

static int compare_rows(const void *left, const void *right) {
    const pdb_module_outcome *a = &((const module_row *)left)->outcome, *b = &((const module_row *)right)->outcome;
    return PDB_ORDER(b->status, a->status) ?: strcmp(a->module, b->module) ?: strcmp(a->build_id, b->build_id);
}

int profdb_symbolize(profdb *db, const profdb_selection *selection, const profdb_symbolize_options *given,
                     profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_symbolize_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "symbolize", options.dry_run);
    pdb_check_search_path(trap.pool, options.symbols, options.debuginfod);
    symbolizing job = {.pool = trap.pool,
                       .db = db,
                       .symbols = pdb_symbolizer_new(trap.pool, options.symbols, options.debuginfod),
                       .made = filter.made,
                       .row_keys.pool = trap.pool};
    if (!pdb_has_items(options.symbols) && !options.debuginfod)
        pdb_fail(PROFDB_USAGE, "say where the binaries or their debug files are, with --symbols or --debuginfod");
    job.writer = options.dry_run ? NULL : pdb_writer_open(trap.pool, db, PDB_BULK_WRITER);
    job.queue = pdb_filter_profiles(trap.pool, db, &filter);
    int64_t selected = (int64_t)job.queue.count;
    while (job.next < job.queue.count)
        run_batch(&job);
    if (job.writer && job.changed.profiles)
        pdb_shrink_file(trap.pool, db, false, job.made);
    pdb_result_set_columns(job.made, columns);
    PDB_SORT(job.rows, compare_rows);
    PDB_EACH (row, job.rows)
        PDB_ROW(job.made, pdb_text_if_any(row->outcome.module), pdb_text_if_any(row->outcome.build_id),
                pdb_integer(row->profiles), pdb_text(outcome_names[row->outcome.status]),
                pdb_text_if_any(row->outcome.file));
    pdb_profile_range_report(&job.changed, "symbolized", job.made);
    pdb_result_set(job.made, "unchanged", pdb_integer(selected - job.changed.profiles));
    *result = pdb_result_release(job.made);
    return pdb_trap_leave(&trap);
}
