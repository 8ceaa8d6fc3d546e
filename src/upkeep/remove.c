/* rm: deleting a selection, or its oldest profiles until the file fits. */
#include "base/units.h"
#include "upkeep/profile_filter.h"

enum { MIN_KEPT = 1 << 20 };

typedef struct removal {
    pdb_pool *pool;
    profdb *db;
    profdb_remove_options options;
    profdb_result *made;
    pdb_listing selected;
    size_t done;
    pdb_profile_range removed;
} removal;

static int by_service_and_time(const void *left, const void *right) {
    const pdb_listed_profile *a = left, *b = right;
    return a->service_id != b->service_id ? PDB_ORDER(a->service_id, b->service_id)
           : a->time_ns != b->time_ns     ? PDB_ORDER(a->time_ns, b->time_ns)
                                          : PDB_ORDER(a->id, b->id);
}

/* A commit costs much for each service that it touches, and a little for each page. The rows of profiles that are close
 * in time share their pages, so each stretch of those is taken one service after another. */
static void group_by_service(pdb_listed_profile *profiles, size_t count) {
    enum { STRETCH = 16384 };
    for (size_t start = 0; start < count; start += STRETCH)
        pdb_sort(profiles + start, count - start < STRETCH ? count - start : STRETCH, sizeof *profiles,
                 by_service_and_time);
}

static void remove_until(removal *job, size_t end) {
    if (job->done < end)
        group_by_service(job->selected.items + job->done, end - job->done);
    pdb_pool *pool = pdb_pool_new(job->pool);
    pdb_writer *writer = pdb_writer_open(pool, job->db, PDB_BULK_WRITER);
    for (; job->done < end; job->done++) {
        const pdb_listed_profile *each = &job->selected.items[job->done];
        if (!job->options.dry_run)
            pdb_writer_yield(writer, false);
        if (job->options.dry_run || pdb_remove_profile(writer, each->id))
            pdb_profile_range_add(&job->removed, each);
    }
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
}

/* In proportion to the room that it takes, roughly. */
static double size_estimate(const pdb_listed_profile *profile) {
    enum { ROWS_FOR_BOOKKEEPING = 20 };
    return (double)profile->sample_count + ROWS_FOR_BOOKKEEPING;
}

/* How far into the selection to delete, to shrink the warehouse by that fraction; SIZE_MAX if it is too small. */
static size_t end_for(const removal *job, double fraction) {
    pdb_pool *pool = pdb_scratch();
    pdb_listing all = pdb_list_profiles(pool, job->db, NULL, INT64_MIN, INT64_MAX);
    double wanted = 0;
    PDB_EACH (each, all)
        wanted += size_estimate(each) * fraction;
    pdb_pool_free(pool);
    for (size_t at = job->done; at < job->selected.count; at++)
        if ((wanted -= size_estimate(&job->selected.items[at])) <= 0)
            return at + 1;
    return SIZE_MAX;
}

/* Profiles share their stacks, so only deleting shows what it frees. Each round takes most of the estimate. */
static int64_t shrink(removal *job, int64_t bytes) {
    const double share_per_round = 0.75, min_fraction = 0.005;
    int64_t limit = job->options.keep_bytes;
    size_t last = job->selected.count - (job->selected.count && !job->options.all);
    if (!job->options.dry_run)
        bytes = pdb_shrink_file(job->pool, job->db, bytes > limit, job->made);
    int64_t fixed_bytes = bytes > limit && !job->options.all ? pdb_fixed_bytes(job->db) : 0;
    if (fixed_bytes > limit)
        pdb_fail(PROFDB_CONFLICT,
                 "the empty tables and the record of known files alone take %s, so nothing was deleted; "
                 "`profdb merge --from` extracts the recent profiles into a new warehouse",
                 pdb_quantity_text(job->pool, (double)fixed_bytes, "bytes"));
    if (bytes > limit && !job->options.all && end_for(job, 1 - (double)limit / (double)bytes) == SIZE_MAX)
        pdb_fail(PROFDB_CONFLICT, "the file would not fit even without all the selected profiles, so none was deleted");
    while (bytes > limit && job->done < last) {
        double excess = 1 - (double)limit / (double)bytes;
        size_t end = end_for(job, job->options.dry_run ? excess : excess * share_per_round + min_fraction);
        remove_until(job, end < last ? end : last);
        if (job->options.dry_run) {
            pdb_result_warn(job->made, "size_estimated",
                            "this is an estimate: profiles share their stacks, so more may have to go");
            return bytes;
        }
        bytes = pdb_shrink_file(job->pool, job->db, true, job->made);
    }
    if (bytes > limit)
        pdb_result_warn(job->made, "size_not_reached", "the file still takes %s%s",
                        pdb_quantity_text(job->pool, (double)bytes, "bytes"),
                        last < job->selected.count ? "; the newest profile goes only with --all" : "");
    return bytes;
}

int profdb_remove(profdb *db, const profdb_selection *selection, const profdb_remove_options *given,
                  profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_remove_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "rm", options.dry_run);
    pdb_refuse_minutes(&filter);
    if (options.keep_bytes && options.keep_bytes < MIN_KEPT)
        pdb_fail(PROFDB_USAGE, "--keep-size must be at least 1M, which is about what an empty warehouse takes");
    if (!options.keep_bytes && filter.is_empty != options.all)
        pdb_fail(PROFDB_USAGE, options.all ? "--all deletes everything, so it does not go with a selection"
                                           : "say what to delete: a selection, --keep-size or --all");
    /* A routine `rm --to` nearly always cuts a period, and a later run removes it. */
    filter.quiet_edge = !filter.selection.from && !(filter.selection.profiles && *filter.selection.profiles);
    removal job = {.pool = trap.pool,
                   .db = db,
                   .options = options,
                   .made = filter.made,
                   .selected = pdb_filter_profiles(trap.pool, db, &filter)};
    int64_t before = pdb_file_bytes(db), after = 0;
    if (options.keep_bytes) {
        after = shrink(&job, before);
    } else {
        remove_until(&job, job.selected.count);
        after = options.dry_run ? 0 : pdb_shrink_file(trap.pool, db, false, job.made);
    }
    pdb_profile_range_report(&job.removed, "removed", job.made);
    pdb_result_set_quantity(job.made, "bytes_before", PROFDB_SIZE, pdb_integer(before));
    pdb_result_set_quantity(job.made, "bytes_after", PROFDB_SIZE, options.dry_run ? PDB_NULL : pdb_integer(after));
    *result = pdb_result_release(job.made);
    return pdb_trap_leave(&trap);
}
