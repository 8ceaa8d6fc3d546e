/* relabel: moving stored profiles to another service or other labels. */
#include "base/clock.h"
#include "model/recording.h"
#include "upkeep/profile_filter.h"

typedef struct relabelling {
    pdb_pool *pool;
    pdb_relabelling change;
    pdb_strings keys; /* all that are set or dropped */
    pdb_listing selected;
    bool one_transaction;
    pdb_writer *writer;
    pdb_profile_range moved;
    int64_t duplicates;
} relabelling;

static void take_key(relabelling *job, const char *key) {
    if (pdb_same(key, "service"))
        pdb_fail(PROFDB_USAGE, "the service is no label; change it with --set-service");
    if (pdb_index_of(key, pdb_strings_list(job->pool, &job->keys)) >= 0)
        pdb_fail(PROFDB_USAGE, "the label '%.200s' is given twice", key);
    PDB_PUSH(job->pool, job->keys, key);
}

static void read_changes(relabelling *job, const profdb_relabel_options *options) {
    if (options->set_service && !*options->set_service)
        pdb_fail(PROFDB_USAGE, "--set-service is empty");
    job->change.service = options->set_service ? pdb_valid_copy(job->pool, pdb_slice_of(options->set_service)) : NULL;
    for (const char *const *label = options->set_labels; label && *label; label++) {
        const char *sign = strchr(*label, '=');
        if (!sign)
            pdb_fail(PROFDB_USAGE, "--set-label '%.200s' must be key=value", *label);
        const char *key = pdb_valid_copy(job->pool, pdb_slice_between(*label, sign));
        pdb_check_label_key(pdb_slice_of(key), "--set-label");
        take_key(job, key);
        if (sign[1])
            PDB_PUSH(
                job->pool, job->change.added.labels,
                (pdb_stored_label){.key = key, .value = pdb_valid_copy(job->pool, pdb_slice_of(sign + 1)), .unit = ""});
    }
    for (const char *const *key = options->drop_labels; key && *key; key++)
        take_key(job, *key);
    if (!job->change.service && !job->keys.count)
        pdb_fail(PROFDB_USAGE, "say what to change, with --set-service, --set-label or --drop-label");
    job->change.keys = pdb_strings_list(job->pool, &job->keys);
}

static void relabel_one(relabelling *job, const pdb_listed_profile *listed, bool dry_run) {
    pdb_pool *pool = pdb_scratch();
    pdb_relabel_outcome outcome = pdb_relabel_profile(pool, job->writer, listed->id, &job->change, dry_run);
    if (outcome == PDB_RELABEL_OVERLAPS)
        pdb_fail(PROFDB_CONFLICT,
                 "some of the profiles in the compacted period %lld are already present under the new service and "
                 "labels, and would count twice; remove one of the two, or leave it out",
                 (long long)listed->id);
    if (outcome == PDB_RELABEL_COLLIDES)
        pdb_fail(PROFDB_CONFLICT,
                 "profile %lld (%s) cannot join the other cumulative series: one of them is compacted at that time, "
                 "so their increases cannot be worked out anew",
                 (long long)listed->id, pdb_time_text(pool, listed->time_ns));
    if (outcome != PDB_RELABEL_UNCHANGED)
        pdb_profile_range_add(&job->moved, listed);
    job->duplicates += outcome == PDB_RELABEL_DUPLICATE;
    pdb_pool_free(pool);
}

static void relabel_all(relabelling *job, bool dry_run) {
    job->moved = (pdb_profile_range){0};
    job->duplicates = 0;
    PDB_EACH (each, job->selected) {
        if (job->one_transaction)
            pdb_writer_begin(job->writer);
        else
            pdb_writer_yield(job->writer, dry_run);
        relabel_one(job, each, dry_run && !job->one_transaction);
    }
    (dry_run ? pdb_writer_rollback : pdb_writer_commit)(job->writer);
}

static void warn_of_absent_keys(const relabelling *job, const char *const *keys, profdb_result *made) {
    for (; job->selected.count && keys && *keys; keys++)
        if (pdb_interned(job->change.seen_keys, *keys, strlen(*keys)) == PDB_NONE)
            pdb_result_warn(made, "unknown_label", "none of these profiles has the profile label '%.200s' to drop",
                            *keys);
}

int profdb_relabel(profdb *db, const profdb_selection *selection, const profdb_relabel_options *given,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_relabel_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "relabel", options.dry_run);
    pdb_map ids = {.pool = trap.pool};
    pdb_interner seen_keys = {.pool = trap.pool};
    relabelling job = {.pool = trap.pool,
                       .change = {.profile_ids = &ids, .seen_keys = &seen_keys},
                       .writer = pdb_writer_open(trap.pool, db, PDB_BULK_WRITER)};
    read_changes(&job, &options);
    if (filter.is_empty != options.all)
        pdb_fail(PROFDB_USAGE, options.all ? "--all relabels everything, so it does not go with a selection"
                                           : "say which profiles to relabel: a selection, or --all");
    job.selected = pdb_filter_profiles(trap.pool, db, &filter);
    PDB_EACH (each, job.selected) {
        pdb_map_add(&ids, (uint64_t)each->id, 1);
        job.one_transaction |= each->is_period;
    }
    /* A dry run finds conflicts before anything has changed. Periods can also conflict with others that move, which
     * only moving them shows, so they take one transaction instead. */
    if (options.dry_run || !job.one_transaction)
        relabel_all(&job, true);
    if (!options.dry_run && (job.one_transaction || job.moved.profiles))
        relabel_all(&job, false);
    if (!options.dry_run)
        pdb_shrink_file(trap.pool, db, false, filter.made);
    warn_of_absent_keys(&job, options.drop_labels, filter.made);
    pdb_profile_range_report(&job.moved, "relabelled", filter.made);
    pdb_result_set(filter.made, "unchanged", pdb_integer((int64_t)job.selected.count - job.moved.profiles));
    pdb_result_set(filter.made, "duplicates", pdb_integer(job.duplicates));
    *result = pdb_result_release(filter.made);
    return pdb_trap_leave(&trap);
}
