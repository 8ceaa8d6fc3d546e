/* merge: folding other warehouses into this one. */
#include "base/access.h"
#include "base/clock.h"
#include "upkeep/profile_filter.h"

typedef struct merge_counts {
    pdb_profile_range added;
    int64_t present, removed, rules, increases;
} merge_counts;

/* Of one file. */
typedef struct merging {
    profdb *db, *other;
    pdb_listing selected;
    pdb_writer *writer;
    pdb_merger *merger;
    profdb_result *made;
    merge_counts counts;
} merging;

static _Noreturn void refuse(pdb_pool *pool, const merging *job, int64_t id, const char *cause) {
    pdb_stored_profile profile;
    pdb_catalog_profile(pdb_catalog_new(pool, job->other), id, &profile);
    pdb_fail(PROFDB_CONFLICT, "%s: profile %lld (%s, %s) %s; leave it out by a selection, or remove one of the two",
             pdb_warehouse_path(job->other), (long long)id, profile.service->name, pdb_time_text(pool, profile.time_ns),
             cause);
}

static void merge_one(merging *job, const pdb_listed_profile *listed, bool dry_run) {
    pdb_pool *pool = pdb_scratch();
    pdb_merge_outcome outcome = pdb_merge_profile(pool, job->merger, listed->id, dry_run, &job->counts.increases);
    if (outcome == PDB_MERGE_OVERLAPS)
        refuse(pool, job, listed->id,
               "is a compacted period that partly overlaps what this warehouse holds or has removed");
    if (outcome == PDB_MERGE_COLLIDES)
        refuse(pool, job, listed->id,
               "is cumulative, and overlaps a stretch of its series whose increases are compacted");
    if (outcome == PDB_MERGE_READ_OTHERWISE)
        pdb_result_warn(job->made, "read_otherwise",
                        "%s read some of the same files with other options; this warehouse keeps its own",
                        pdb_warehouse_path(job->other));
    if (outcome == PDB_MERGE_ADDED)
        pdb_profile_range_add(&job->counts.added, listed);
    else
        ++*(outcome == PDB_MERGE_REMOVED ? &job->counts.removed : &job->counts.present);
    pdb_pool_free(pool);
}

/* The other warehouse's rules apply after this one's. */
static void merge_name_rules(merging *job, bool dry_run) {
    pdb_pool *pool = pdb_scratch();
    pdb_name_rules ours = pdb_load_name_rules(pool, job->db), theirs = pdb_load_name_rules(pool, job->other);
    size_t count = ours.count;
    PDB_EACH (rule, theirs) {
        const pdb_name_rule *own = NULL;
        PDB_EACH (each, ours)
            own = each->kind == rule->kind && pdb_same(each->pattern, rule->pattern) ? each : own;
        if (!own)
            PDB_PUSH(pool, ours, *rule);
        else if (!pdb_same(own->replacement, rule->replacement))
            pdb_result_warn(job->made, "rule_conflict", "%s rewrites '%.200s' to '%.200s'; here it stays '%.200s'",
                            pdb_warehouse_path(job->other), rule->pattern, rule->replacement, own->replacement);
    }
    job->counts.rules += (int64_t)(ours.count - count);
    if (ours.count > count && !dry_run)
        pdb_store_name_rules(job->writer, &ours);
    pdb_pool_free(pool);
}

static void merge_rules(merging *job) {
    pdb_pool *pool = pdb_scratch();
    pdb_stored_rules ours = pdb_load_rules(pool, job->db), theirs = pdb_load_rules(pool, job->other);
    PDB_EACH (rule, theirs) {
        const pdb_stored_rule *own = NULL;
        PDB_EACH (each, ours)
            own = pdb_same(each->scope, rule->scope) && pdb_same(each->pattern, rule->pattern) ? each : own;
        if (!own)
            pdb_store_rule(job->db, *rule);
        else if (!pdb_same(own->category, rule->category))
            pdb_result_warn(job->made, "rule_conflict", "%s has the rule '%.200s' for %s; here it stays one for %s",
                            pdb_warehouse_path(job->other), rule->pattern, rule->category, own->category);
        job->counts.rules += !own;
    }
    pdb_pool_free(pool);
}

static void merge_all(merging *job, bool dry_run) {
    PDB_EACH (each, job->selected) {
        pdb_writer_yield(job->writer, dry_run);
        merge_one(job, each, dry_run);
    }
    pdb_writer_yield(job->writer, dry_run);
    merge_rules(job);
    merge_name_rules(job, dry_run);
    (dry_run ? pdb_writer_rollback : pdb_writer_commit)(job->writer);
}

static profdb *open_other(pdb_pool *pool, profdb *db, const char *path) {
    if (db && pdb_is_warehouse_file(pool, db, path))
        pdb_fail(PROFDB_USAGE, "%s is the warehouse itself; --db names the one to merge into", path);
    return pdb_open_unchanged(pool, path);
}

/* A dry run into a warehouse that does not exist yet. */
static void count_all(pdb_pool *pool, merging *job) {
    PDB_EACH (each, job->selected)
        pdb_profile_range_add(&job->counts.added, each);
    job->counts.rules +=
        (int64_t)(pdb_load_rules(pool, job->other).count + pdb_load_name_rules(pool, job->other).count);
}

static void merge_checked(pdb_pool *pool, merging *job, bool dry_run) {
    merge_counts before = job->counts;
    job->writer = pdb_writer_open(pool, job->db, PDB_BULK_WRITER);
    job->merger = pdb_merger_new(job->writer, job->other);
    /* The dry run finds conflicts before anything of this file has gone in. */
    merge_all(job, true);
    bool changes = job->counts.added.profiles > before.added.profiles || job->counts.rules > before.rules ||
                   job->counts.increases > before.increases;
    if (changes && !dry_run) {
        job->counts = before;
        merge_all(job, false);
    }
}

static merge_counts merge_file(profdb *db, const char *path, const pdb_profile_filter *filter, merge_counts before,
                               bool dry_run) {
    pdb_pool *pool = pdb_scratch();
    merging job = {.db = db, .other = open_other(pool, db, path), .made = filter->made, .counts = before};
    pdb_begin_read(pool, job.other);
    job.selected = pdb_filter_profiles(pool, job.other, filter);
    if (db)
        merge_checked(pool, &job, dry_run);
    else
        count_all(pool, &job);
    pdb_pool_free(pool);
    return job.counts;
}

/* Narrowing the warehouse's permissions would lock out its readers, so the user must choose which file to change. */
static void refuse_wider_access(pdb_pool *pool, profdb *db, const char *path) {
    if (!pdb_access_is_wider(pool, pdb_warehouse_path(db), path))
        return;
    open_other(pool, db, path); /* a file that is no warehouse has a better message */
    pdb_fail(PROFDB_CONFLICT,
             "%s is open to users who cannot read %s; give both the same readers with chmod or chgrp, and merge again",
             pdb_warehouse_path(db), path);
}

int profdb_merge(profdb *db, const char *const *paths, const profdb_selection *selection,
                 const profdb_merge_options *given, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_merge_options, options, given);
    pdb_profile_filter filter = pdb_profile_filter_new(trap.pool, selection, "merge", options.dry_run);
    if ((!db && !options.dry_run) || !paths || !*paths)
        pdb_fail(PROFDB_USAGE, "merging needs a warehouse, and at least one other");
    filter.lenient = paths[1];
    if (paths[1] && filter.selection.profiles && *filter.selection.profiles)
        pdb_fail(PROFDB_USAGE, "each warehouse has its own profile ids, so --profile goes with only one");
    for (const char *const *path = paths; db && *path; path++)
        refuse_wider_access(trap.pool, db, *path);
    merge_counts counts = {0};
    for (; *paths; paths++)
        counts = merge_file(db, *paths, &filter, counts, options.dry_run);
    pdb_profile_range_report(&counts.added, "added", filter.made);
    pdb_result_set(filter.made, "present", pdb_integer(counts.present));
    pdb_result_set(filter.made, "removed_before", pdb_integer(counts.removed));
    pdb_result_set(filter.made, "rules_added", pdb_integer(counts.rules));
    *result = pdb_result_release(filter.made);
    return pdb_trap_leave(&trap);
}
