/* merge: folding other warehouses into this one. */
#include "base/clock.h"
#include "store/cumulative.h"
#include "store/upkeep/copier.h"
#include "store/upkeep/lineage.h"
#include "store/upkeep/space.h"
#include "upkeep/profile_filter.h"

typedef struct tally {
    pdb_profile_range added;
    int64_t present, removed, rules, increases;
} tally;

/* Of one file. */
typedef struct merging {
    pdb_catalog *other;
    pdb_listing picked;
    pdb_pacer pacer;
    pdb_copier *copier;
    profdb_result *made;
    tally counts;
    int64_t rehearsed_version;
} merging;

static _Noreturn void refuse(pdb_pool *pool, const merging *job, const pdb_profile_record *record, const char *cause) {
    pdb_fail(PROFDB_CONFLICT, "%s: profile %lld (%s, %s) %s; leave it out by a selection, or remove one of the two",
             job->other->db->path, (long long)record->row.id, record->row.service->name,
             pdb_time_text(pool, record->row.time_ns), cause);
}

static bool is_new(pdb_pool *pool, merging *job, const pdb_profile_record *record, const pdb_origins *origins) {
    size_t fates[PDB_READ_OTHERWISE + 1] = {0};
    int64_t source_id;
    if (!origins->count)
        pdb_fail_damaged("profile %lld of %s has no source", (long long)record->row.id, job->other->db->path);
    PDB_EACH (origin, *origins)
        fates[pdb_ingest_status_of(job->pacer.writer, job->other->db, origin, &source_id)]++;
    if (fates[PDB_UNSEEN] == origins->count)
        return true;
    if (fates[PDB_UNSEEN])
        refuse(pool, job, record,
               "is a compacted period that partly overlaps what this warehouse holds or has removed");
    if (fates[PDB_READ_OTHERWISE])
        pdb_result_warn(job->made, "read_otherwise",
                        "%s read some of the same files with other options; this warehouse keeps its own",
                        job->other->db->path);
    ++*(fates[PDB_REMOVED] == origins->count ? &job->counts.removed : &job->counts.present);
    return false;
}

static void copy_vectors(pdb_pool *pool, merging *job, pdb_profile_record *record, int64_t service_id) {
    pdb_map positions = {.pool = pool};
    int64_t *copies = PDB_NEW(pool, int64_t, 2 * record->measurements.count);
    PDB_EACH (each, record->measurements) {
        int64_t *ids[] = {&each->vector_id, &each->increase_id};
        for (size_t which = 0; which < PDB_COUNT(ids) && *ids[which]; which++) {
            size_t at = pdb_map_add(&positions, (uint64_t)*ids[which], (uint32_t)positions.used + 1) - 1;
            if (!copies[at])
                copies[at] = pdb_copy_vector(job->copier, service_id, *ids[which], pool, &(pdb_rows){0});
            *ids[which] = copies[at];
        }
    }
}

/* A profile that follows an absorbed stretch has lost its base, but the other warehouse may know its increase. */
static void supply_increases(pdb_pool *pool, merging *job, const pdb_profile_record *record) {
    pdb_writer *writer = job->pacer.writer;
    PDB_EACH (each, record->measurements) {
        int64_t series_id, id = pdb_lacks_increase(writer, record, each, &series_id);
        job->counts.increases += id != 0;
        if (!id || job->pacer.rehearsing)
            continue;
        int64_t service_id = pdb_write_service(writer, record->row.service->name);
        pdb_supply_increase(
            writer, series_id, id,
            each->increase_id ? pdb_copy_vector(job->copier, service_id, each->increase_id, pool, &(pdb_rows){0}) : 0,
            each->base_time_ns);
    }
}

static void merge_one(pdb_pool *pool, merging *job, const pdb_listed *listed) {
    pdb_writer *writer = job->pacer.writer;
    pdb_profile_record record;
    pdb_load_record(pool, job->other, listed->id, &record);
    pdb_origins origins = pdb_origins_of(pool, job->other->db, &record);
    if (!is_new(pool, job, &record, &origins)) {
        supply_increases(pool, job, &record);
        return;
    }
    pdb_destination destination = pdb_write_destination(writer, record.row.service->name, record.row.labels);
    /* Asking again without need would set the file's own profiles of the same time against each other. */
    bool cleared = !job->pacer.rehearsing && pdb_outside_version(writer->db) == job->rehearsed_version;
    if (!cleared && pdb_record_collides(writer, &record, destination))
        refuse(pool, job, &record, "is cumulative, and overlaps a stretch of its series whose increases are compacted");
    pdb_profile_range_add(&job->counts.added, listed);
    if (job->pacer.rehearsing)
        return;
    PDB_EACH (origin, origins)
        origin->source_id = pdb_adopt_source(writer, job->other->db, origin);
    record.source_id = listed->is_period ? 0 : origins.items->source_id;
    copy_vectors(pool, job, &record, destination.service_id);
    int64_t id = pdb_write_record(writer, &record, destination, true);
    if (listed->is_period)
        pdb_set_ingest_status(writer->db, &origins, id);
}

static void merge_rules(merging *job) {
    pdb_writer *writer = job->pacer.writer;
    pdb_stored_rules ours = pdb_load_rules(writer->transaction, writer->db);
    pdb_stored_rules theirs = pdb_load_rules(writer->transaction, job->other->db);
    PDB_EACH (rule, theirs) {
        const pdb_stored_rule *own = NULL;
        PDB_EACH (each, ours)
            own = pdb_same(each->scope, rule->scope) && pdb_same(each->pattern, rule->pattern) ? each : own;
        if (!own)
            pdb_store_rule(writer->db, *rule);
        else if (!pdb_same(own->category, rule->category))
            pdb_result_warn(job->made, "rule_conflict", "%s has the rule '%.200s' for %s; here it stays one for %s",
                            job->other->db->path, rule->pattern, rule->category, own->category);
        job->counts.rules += !own;
    }
}

static void merge_all(merging *job, tally before, bool rehearsing) {
    job->counts = before;
    job->pacer.rehearsing = rehearsing;
    PDB_EACH (each, job->picked) {
        pdb_pace(&job->pacer);
        pdb_pool *pool = pdb_scratch();
        merge_one(pool, job, each);
        pdb_pool_free(pool);
    }
    pdb_pace(&job->pacer);
    merge_rules(job);
    pdb_pace_end(&job->pacer);
}

static profdb *open_other(pdb_pool *pool, profdb *db, const char *path) {
    if (db && pdb_is_warehouse_file(pool, db, path))
        pdb_fail(PROFDB_USAGE, "%s is the warehouse itself; --db names the one to merge into", path);
    return pdb_open_unchanged(pool, path);
}

/* A dry run into a warehouse that does not exist yet. */
static tally count_file(const char *path, const pdb_profile_filter *filter, tally counts) {
    pdb_pool *pool = pdb_scratch();
    profdb *other = open_other(pool, NULL, path);
    pdb_begin_read(pool, other);
    pdb_listing picked = pdb_filter_profiles(pool, other, filter);
    PDB_EACH (each, picked)
        pdb_profile_range_add(&counts.added, each);
    counts.rules += (int64_t)pdb_load_rules(pool, other).count;
    pdb_pool_free(pool);
    return counts;
}

static tally merge_file(profdb *db, const char *path, const pdb_profile_filter *filter, tally before, bool dry_run) {
    pdb_pool *pool = pdb_scratch();
    profdb *other = open_other(pool, db, path);
    pdb_begin_read(pool, other);
    merging job = {pdb_catalog_new(pool, other), .pacer = {pdb_writer_open(pool, db, PDB_BULK_WRITER)},
                   .made = filter->made};
    job.picked = pdb_filter_profiles(pool, other, filter);
    job.copier = pdb_copier_new(job.pacer.writer, job.other, false, NULL);
    /* The rehearsal finds conflicts before anything of this file has gone in. */
    job.rehearsed_version = pdb_outside_version(db);
    merge_all(&job, before, true);
    if (!dry_run && (job.counts.added.profiles > before.added.profiles || job.counts.rules > before.rules ||
                     job.counts.increases > before.increases))
        merge_all(&job, before, false);
    pdb_pool_free(pool);
    return job.counts;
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
    tally counts = {0};
    for (; *paths; paths++)
        counts = db ? merge_file(db, *paths, &filter, counts, options.dry_run) : count_file(*paths, &filter, counts);
    pdb_profile_range_report(&counts.added, "added", filter.made);
    pdb_result_set(filter.made, "present", pdb_integer(counts.present));
    pdb_result_set(filter.made, "removed_before", pdb_integer(counts.removed));
    pdb_result_set(filter.made, "rules_added", pdb_integer(counts.rules));
    *result = pdb_result_release(filter.made);
    return pdb_trap_leave(&trap);
}
