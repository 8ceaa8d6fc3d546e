/* compact: planning which profiles go together, and putting a period in the place of each such run. */
#include "base/buffer.h"
#include "base/clock.h"
#include "store/cumulative.h"
#include "store/upkeep/space.h"
#include "upkeep/period.h"
#include "upkeep/profile_filter.h"

typedef struct planned {
    const pdb_listed *profile;
    pdb_digest kind; /* profiles of one kind and step go together */
    int64_t start_ns;
    bool loses_detail;
} planned;

typedef struct compaction {
    pdb_pool *pool;
    profdb *db;
    profdb_compact_options options;
    PDB_ARRAY(planned) plan;
    pdb_pacer pacer;
    pdb_compactor compactor;
    pdb_profile_range compacted;
    int64_t periods, left;
} compaction;

/* A cumulative series' first profile counts only in some questions, so it cannot be added to others. Where the series
 * is being dissolved, its last stays too: the next is measured from it. */
static bool must_stay(const compaction *job, const pdb_profile_record *record) {
    PDB_EACH (each, record->measurements)
        if (each->temporality == PDB_CUMULATIVE &&
            (!each->has_base || (pdb_changes_series(record, job->options.drop_labels) &&
                                 !pdb_series_neighbour(job->db, each->series_id, record->row.id, true))))
            return true;
    return !record->measurements.count;
}

static pdb_digest kind_of(const compaction *job, const pdb_profile_record *record) {
    pdb_pool *pool = pdb_scratch();
    pdb_buffer key = pdb_buffer_new(pool);
    const pdb_stored_profile *row = &record->row;
    /* A period from a longer step stays by itself. */
    bool alone =
        pdb_step_start(row->time_ns, job->options.step_ns) != pdb_step_start(row->last_time_ns, job->options.step_ns);
    pdb_putf(&key, "%lld %lld", (long long)row->service->id, (long long)(alone ? row->id : 0));
    pdb_label_set kept = pdb_labels_without(pool, row->labels, job->options.drop_labels);
    PDB_EACH (label, kept.labels)
        pdb_putf(&key, "%c%s%c%s%c%s%d", 0, label->key, 0, label->value, 0, label->unit, label->numeric);
    bool dissolves = pdb_changes_series(record, job->options.drop_labels);
    PDB_EACH (each, record->measurements)
        pdb_putf(&key, " %lld %d %d %d", (long long)each->metric->id, (int)each->temporality, each->is_default,
                 dissolves && each->temporality == PDB_CUMULATIVE);
    pdb_digest kind = pdb_digest_of(key.data, key.size);
    pdb_pool_free(pool);
    return kind;
}

static int compare_runs(const planned *a, const planned *b) {
    return a->start_ns != b->start_ns ? PDB_ORDER(a->start_ns, b->start_ns)
                                      : memcmp(&a->kind, &b->kind, sizeof a->kind);
}

static int compare_planned(const void *left, const void *right, void *context) {
    const planned *a = left, *b = right;
    (void)context;
    return compare_runs(a, b) ? compare_runs(a, b) : PDB_ORDER(a->profile, b->profile);
}

static void make_plan(compaction *job, const pdb_listing *picked, profdb_result *made) {
    const profdb_compact_options *options = &job->options;
    int64_t end_ns =
        options->older_than_ns ? pdb_step_start(pdb_now_ns() - options->older_than_ns, options->step_ns) : INT64_MAX;
    pdb_pool *reading = pdb_pool_new(job->pool);
    pdb_begin_read(reading, job->db);
    pdb_trap_limit(0, 0);
    pdb_catalog *catalog = pdb_catalog_new(reading, job->db);
    pdb_interner keys = {.pool = reading};
    PDB_EACH (each, *picked) {
        pdb_pool *pool = pdb_scratch();
        pdb_profile_record record;
        if (each->last_time_ns < end_ns && pdb_load_record(pool, catalog, each->id, &record)) {
            bool loses = pdb_find_dropped_keys(catalog, &record, options->drop_labels, &keys) ||
                         (options->drop_lines && !record.row.lines_dropped);
            PDB_EACH (key, record.row.labels_dropped)
                pdb_intern_text(&keys, *key);
            if (must_stay(job, &record))
                job->left++;
            else
                PDB_PUSH(
                    job->pool, job->plan,
                    (planned){each, kind_of(job, &record), pdb_step_start(each->time_ns, options->step_ns), loses});
        }
        pdb_pool_free(pool);
    }
    for (const char *const *key = options->drop_labels; job->plan.count && key && *key; key++)
        if (pdb_interned(&keys, *key, strlen(*key)) == PDB_NONE)
            pdb_result_warn(made, "unknown_label", "none of these profiles has the label '%.200s' to drop", *key);
    pdb_pool_free(reading);
    pdb_sort(job->plan.items, job->plan.count, sizeof(planned), compare_planned, NULL);
}

/* Another process may have changed it since the plan was made. */
static bool load_as_planned(compaction *job, pdb_pool *pool, int64_t id, const planned *plan,
                            pdb_profile_record *record) {
    if (!pdb_load_record(pool, job->pacer.writer->catalog, id, record) || must_stay(job, record))
        return false;
    pdb_digest kind = kind_of(job, record);
    return !memcmp(&kind, &plan->kind, sizeof kind);
}

/* Makes one period from the run's start, and returns where it stopped. A run too long for one transaction is written
 * as far as it got, and `*unfinished` is then the period to go on from. */
static const planned *fill_period(compaction *job, const planned *next, const planned *end, int64_t *unfinished) {
    enum { MAX_ROWS = 3000000, MAX_MEMBERS = 10000 };
    pdb_pace(&job->pacer);
    pdb_period period = {pdb_pool_new(job->pool), job->compactor};
    pdb_profile_record record;
    bool resumed = *unfinished && load_as_planned(job, period.pool, *unfinished, next, &record) &&
                   pdb_period_add(&period, &record);
    bool is_full = false, loses_detail = false;
    pdb_profile_range compacted = job->compacted;
    for (; next < end && !is_full; next++) {
        if (!load_as_planned(job, period.pool, next->profile->id, next, &record))
            continue;
        if (!pdb_period_add(&period, &record))
            break;
        pdb_profile_range_add(&compacted, next->profile);
        loses_detail |= next->loses_detail;
        is_full = period.rows_read > MAX_ROWS || period.members.count >= MAX_MEMBERS;
    }
    *unfinished = 0;
    if (period.members.count > 1 || loses_detail) {
        int64_t id = pdb_period_write(&period);
        *unfinished = is_full ? id : 0;
        job->compacted = compacted;
        job->periods += !resumed;
    }
    pdb_pool_free(period.pool);
    return next;
}

static void compact_run(compaction *job, const planned *next, const planned *end) {
    if (end - next == 1 && !next->loses_detail)
        return;
    for (int64_t unfinished = 0; !job->options.dry_run && next < end;)
        next = fill_period(job, next, end, &unfinished);
    for (job->periods += job->options.dry_run; next < end; next++)
        pdb_profile_range_add(&job->compacted, next->profile);
}

static void carry_out(compaction *job) {
    pdb_pool *pool = pdb_pool_new(job->pool);
    pdb_writer *writer = job->pacer.writer = pdb_writer_open(pool, job->db, PDB_BULK_WRITER);
    job->compactor = (pdb_compactor){pdb_copier_new(writer, NULL, job->options.drop_lines, job->options.drop_labels),
                                     pdb_copier_new(writer, NULL, false, NULL)};
    const planned *plan = job->plan.items;
    for (size_t start = 0, end; start < job->plan.count; start = end) {
        for (end = start + 1; end < job->plan.count && !compare_runs(&plan[start], &plan[end]);)
            end++;
        compact_run(job, plan + start, plan + end);
    }
    pdb_pace_end(&job->pacer);
    pdb_pool_free(pool);
}

int profdb_compact(profdb *db, const profdb_selection *selection, const profdb_compact_options *given,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_compact_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "compact", options.dry_run);
    if (options.older_than_ns < 0 || options.step_ns < 0)
        pdb_fail(PROFDB_USAGE, "--older-than and --step cannot be negative");
    if (!options.older_than_ns && !filter.selection.to)
        pdb_fail(PROFDB_USAGE, "say which profiles are old enough, with --older-than or --to");
    if (options.drop_labels && pdb_index_of("service", options.drop_labels) >= 0)
        pdb_fail(PROFDB_USAGE, "the service is no label, and cannot be dropped; `profdb relabel` changes it");
    options.step_ns = options.step_ns ? options.step_ns : PDB_DAY;
    pdb_refuse_minutes(&filter);
    if (options.older_than_ns && options.older_than_ns < PDB_HOUR && options.older_than_ns < options.step_ns)
        pdb_fail(PROFDB_USAGE,
                 "--older-than %s is shorter than a step (a bare number is seconds, and m is minutes); write days as "
                 "30d, or compact everything with --to now",
                 pdb_duration_text(trap.pool, options.older_than_ns));
    compaction job = {trap.pool, db, options};
    pdb_listing picked = pdb_filter_profiles(trap.pool, db, &filter);
    int64_t before = pdb_file_bytes(db);
    make_plan(&job, &picked, filter.made);
    carry_out(&job);
    profdb_result *made = filter.made;
    pdb_profile_range_report(&job.compacted, "compacted", made);
    pdb_result_set(made, "periods", pdb_integer(job.periods));
    pdb_result_set(made, "snapshots_kept", pdb_integer(job.left));
    pdb_result_set_quantity(made, "bytes_before", PROFDB_SIZE, pdb_integer(before));
    pdb_result_set_quantity(made, "bytes_after", PROFDB_SIZE,
                            options.dry_run ? PDB_NULL : pdb_integer(pdb_tidy(trap.pool, db, made)));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
