/* relabel: moving stored profiles to another service or other labels. */
#include "base/clock.h"
#include "model/recording.h"
#include "store/upkeep/copier.h"
#include "store/upkeep/lineage.h"
#include "upkeep/profile_filter.h"

typedef struct relabelling {
    pdb_pool *pool;
    const char *service;
    pdb_strings keys; /* all that are set or dropped */
    pdb_label_set added;
    pdb_listing picked;
    pdb_map picked_ids;
    pdb_interner found_keys;
    pdb_pacer pacer;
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
    job->service = options->set_service ? pdb_valid_copy(job->pool, pdb_slice_of(options->set_service)) : NULL;
    for (const char *const *label = options->set_labels; label && *label; label++) {
        const char *sign = strchr(*label, '=');
        if (!sign)
            pdb_fail(PROFDB_USAGE, "--set-label '%.200s' must be key=value", *label);
        const char *key = pdb_valid_copy(job->pool, pdb_slice_between(*label, sign));
        pdb_check_label_key(pdb_slice_of(key), "--set-label");
        take_key(job, key);
        if (sign[1])
            PDB_PUSH(job->pool, job->added.labels,
                     (pdb_stored_label){key, pdb_valid_copy(job->pool, pdb_slice_of(sign + 1)), ""});
    }
    for (const char *const *key = options->drop_labels; key && *key; key++)
        take_key(job, *key);
    if (!job->service && !job->keys.count)
        pdb_fail(PROFDB_USAGE, "say what to change, with --set-service, --set-label or --drop-label");
}

static pdb_label_set new_labels(pdb_pool *pool, relabelling *job, const pdb_label_set *old) {
    pdb_label_set set = pdb_labels_without(pool, old, pdb_strings_list(job->pool, &job->keys));
    PDB_EACH (label, job->added.labels) {
        PDB_RESERVE(pool, set.labels, 1);
        size_t at = set.labels.count++;
        for (; at && strcmp(set.labels.items[at - 1].key, label->key) > 0; at--)
            set.labels.items[at] = set.labels.items[at - 1];
        set.labels.items[at] = *label;
    }
    return set;
}

static void relabel_one(pdb_pool *pool, relabelling *job, const pdb_listed *listed) {
    pdb_writer *writer = job->pacer.writer;
    pdb_profile_record record;
    if (!pdb_load_record(pool, writer->catalog, listed->id, &record))
        return;
    PDB_EACH (label, record.row.labels->labels)
        pdb_intern_text(&job->found_keys, label->key);
    const char *service = job->service ? job->service : record.row.service->name;
    pdb_label_set labels = new_labels(pool, job, record.row.labels);
    pdb_destination destination = pdb_write_destination(writer, service, &labels);
    if (destination.service_id == record.row.service->id && destination.labels_id == record.row.labels->id)
        return;
    PDB_EACH (stretch, record.absorbed)
        stretch->labels = new_labels(pool, job, &stretch->labels);
    uint64_t label_hash = pdb_label_hash_of(&record, service, &labels);
    pdb_twins twins = pdb_count_twins(writer, &record, label_hash);
    if (twins.found && twins.found < twins.of)
        pdb_fail(PROFDB_CONFLICT,
                 "some of the profiles in the compacted period %lld are already present under the new service and "
                 "labels, and would count twice; remove one of the two, or leave it out",
                 (long long)listed->id);
    if (!twins.found && pdb_record_collides(writer, &record, destination))
        pdb_fail(PROFDB_CONFLICT,
                 "profile %lld (%s) cannot join the other cumulative series: one of them is compacted at that time, "
                 "so their increases cannot be worked out anew",
                 (long long)listed->id, pdb_time_text(pool, listed->time_ns));
    pdb_profile_range_add(&job->moved, listed);
    job->duplicates += twins.found > 0;
    if (job->pacer.rehearsing && !job->pacer.at_once)
        return;
    pdb_record_renaming(writer, &record, label_hash);
    if (twins.found)
        pdb_remove_record(writer, &record);
    else
        pdb_move_record(writer, &record, destination, &job->picked_ids);
}

static void relabel_all(relabelling *job, bool rehearsing) {
    job->pacer.rehearsing = rehearsing;
    job->moved = (pdb_profile_range){0};
    job->duplicates = 0;
    PDB_EACH (each, job->picked) {
        pdb_pace(&job->pacer);
        pdb_pool *pool = pdb_scratch();
        relabel_one(pool, job, each);
        pdb_pool_free(pool);
    }
    pdb_pace_end(&job->pacer);
}

static void warn_of_absent_keys(const relabelling *job, const char *const *keys, profdb_result *made) {
    for (; job->picked.count && keys && *keys; keys++)
        if (pdb_interned(&job->found_keys, *keys, strlen(*keys)) == PDB_NONE)
            pdb_result_warn(made, "unknown_label", "none of these profiles has the profile label '%.200s' to drop",
                            *keys);
}

int profdb_relabel(profdb *db, const profdb_selection *selection, const profdb_relabel_options *given,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_relabel_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "relabel", options.dry_run);
    relabelling job = {trap.pool, .picked_ids = {.pool = trap.pool}, .found_keys = {.pool = trap.pool},
                       .pacer = {pdb_writer_open(trap.pool, db, PDB_BULK_WRITER)}};
    read_changes(&job, &options);
    if (filter.is_empty != options.all)
        pdb_fail(PROFDB_USAGE, options.all ? "--all relabels everything, so it does not go with a selection"
                                           : "say which profiles to relabel: a selection, or --all");
    job.picked = pdb_filter_profiles(trap.pool, db, &filter);
    PDB_EACH (each, job.picked) {
        pdb_map_add(&job.picked_ids, (uint64_t)each->id, 1);
        job.pacer.at_once |= each->is_period;
    }
    /* A rehearsal finds conflicts before anything has changed. Periods can also conflict with others that move, which
     * only moving them shows, so they take one transaction instead. */
    if (options.dry_run || !job.pacer.at_once)
        relabel_all(&job, true);
    if (!options.dry_run && (job.pacer.at_once || job.moved.profiles))
        relabel_all(&job, false);
    warn_of_absent_keys(&job, options.drop_labels, filter.made);
    pdb_profile_range_report(&job.moved, "relabelled", filter.made);
    pdb_result_set(filter.made, "unchanged", pdb_integer((int64_t)job.picked.count - job.moved.profiles));
    pdb_result_set(filter.made, "duplicates", pdb_integer(job.duplicates));
    *result = pdb_result_release(filter.made);
    return pdb_trap_leave(&trap);
}
