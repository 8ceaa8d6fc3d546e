#include "ingest/interval_writer.h"

#include "base/clock.h"
#include <unistd.h>

pdb_interval_writer *pdb_interval_writer_new(pdb_pool *pool, profdb *db, const pdb_target *target) {
    pdb_job *job = pdb_job_open(pool, target);
    if (job->has_outcome)
        pdb_fail(job->error.status, "%s: %s", target->name, job->error.message);
    pdb_interval_writer *intervals = PDB_NEW(pool, pdb_interval_writer, 1);
    *intervals = (pdb_interval_writer){
        .db = target->options->dry_run ? NULL : db,
        .description = pdb_description_of(pool, target),
        .source = {.name = pdb_strdup(pool, job->source.name), .place = job->source.place, .reading = PDB_FOLLOWED},
        .is_file = db && !job->is_stream};
    if (intervals->is_file) {
        pdb_begin_read(job->pool, db);
        pdb_sources related = pdb_related_sources(job->pool, db, &job->source);
        PDB_EACH (known, related)
            if (known->size > intervals->stored_size && pdb_job_continues(job, known))
                intervals->stored_size = known->size;
        intervals->latest_source_id = pdb_latest_source_at(db, job->source.place);
    }
    pdb_pool_free(job->pool);
    return intervals;
}

int pdb_interval_writer_write(pdb_interval_writer *intervals, pdb_recording *recording, int64_t time_ns,
                              profdb_error *error) {
    if (!intervals->db)
        return PROFDB_OK;
    PDB_TRY(trap, error);
    pdb_describe_profiles(trap.pool, &intervals->description, recording);
    pdb_content_keys keys = pdb_content_keys_of(trap.pool, recording);
    if (getentropy(&intervals->source.identity, sizeof intervals->source.identity) != 0)
        pdb_fail_errno("cannot make an id for the interval");
    intervals->source.content = (int64_t)intervals->source.identity.low;
    pdb_writer *writer = pdb_writer_open(trap.pool, intervals->db, PDB_SMALL_WRITER);
    pdb_writer_begin(writer);
    if (intervals->is_file &&
        pdb_latest_source_at(intervals->db, intervals->source.place) > intervals->latest_source_id)
        pdb_fail(PROFDB_CONFLICT, "another process is loading it too, so this one stops before anything counts twice");
    int64_t source_id = pdb_write_source(writer, &intervals->source);
    if (pdb_recording_splits_compacted(writer, recording, time_ns))
        pdb_fail(PROFDB_CONFLICT, "cumulative values cannot be added to a time that has been compacted");
    pdb_write_recording(writer, recording, keys, (pdb_placement){.source_id = source_id, .time_ns = time_ns});
    pdb_writer_commit(writer);
    intervals->latest_source_id = source_id;
    pdb_writer_close(writer);
    return pdb_trap_leave(&trap);
}

const pdb_metric *pdb_first_snapshot_metric(const pdb_recording *recording) {
    PDB_EACH (metric, recording->metrics)
        if (metric->temporality != PDB_DELTA)
            return metric;
    return NULL;
}

int64_t pdb_checked_interval(int64_t interval_ns) {
    if (interval_ns && (interval_ns < PDB_SECOND / 1000 || interval_ns > PDB_DAY))
        pdb_fail(PROFDB_USAGE, "the interval must be from 1ms to 1d");
    return interval_ns ? interval_ns : PDB_SECOND;
}
