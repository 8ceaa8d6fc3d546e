#include "ingest/interval_writer.h"

#include "base/clock.h"
#include <unistd.h>

static int64_t find_taken(pdb_job *job, profdb *db) {
    pdb_sources related = pdb_related_sources(job->pool, db, &job->source);
    int64_t taken = 0;
    PDB_EACH (known, related) {
        bool whole = known->size == job->source.size && known->bytes_digest == job->source.bytes_digest;
        if (known->place == job->source.place && known->size > taken && (whole || pdb_job_extends(job, known)))
            taken = known->size;
    }
    return taken;
}

pdb_interval_writer *pdb_interval_writer_new(pdb_pool *pool, profdb *db, const pdb_target *target) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_job *job = PDB_NEW(scratch, pdb_job, 1);
    *job = (pdb_job){.pool = scratch, .target = target};
    pdb_job_open(job);
    if (job->settled)
        pdb_fail(job->error.status, "%s: %s", target->name, job->error.message);
    pdb_interval_writer *intervals = PDB_NEW(pool, pdb_interval_writer, 1);
    *intervals = (pdb_interval_writer){
        pool, target->options->dry_run ? NULL : db, pdb_strdup(pool, job->service ? job->service : "default"),
        .source = {.name = pdb_strdup(pool, job->source.name), .place = job->source.place, .reading = PDB_FOLLOWED}};
    PDB_EACH (label, job->labels)
        if (strchr(*label, '=')[1])
            PDB_PUSH(pool, intervals->labels, pdb_strdup(pool, *label));
    if ((intervals->is_file = db && !target->bytes.data)) {
        pdb_begin_read(scratch, db);
        intervals->already_taken = find_taken(job, db);
        intervals->latest_source_id = pdb_latest_source_at(db, job->source.place);
    }
    pdb_pool_free(scratch);
    return intervals;
}

static void describe_profiles(const pdb_interval_writer *intervals, pdb_pool *pool, pdb_recording *recording) {
    pdb_label *labels = PDB_NEW(pool, pdb_label, intervals->labels.count);
    for (size_t at = 0; at < intervals->labels.count; at++) {
        const char *key = intervals->labels.items[at], *equals = strchr(key, '=');
        labels[at].key = pdb_recording_string(recording, pdb_slice_between(key, equals));
        labels[at].text = pdb_recording_text(recording, equals + 1);
    }
    pdb_labels_index index = pdb_recording_labels(recording, labels, intervals->labels.count);
    PDB_EACH (profile, recording->profiles) {
        (*profile)->service = pdb_recording_text(recording, intervals->service);
        (*profile)->labels = index;
    }
}

static int try_write(pdb_interval_writer *intervals, pdb_recording *recording, int64_t time_ns, profdb_error *error) {
    PDB_TRY(trap, error);
    describe_profiles(intervals, trap.pool, recording);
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
    pdb_write_recording(writer, recording, keys, (pdb_placement){source_id, time_ns});
    pdb_writer_commit(writer);
    intervals->latest_source_id = source_id;
    pdb_writer_close(writer);
    return pdb_trap_leave(&trap);
}

int pdb_interval_writer_write(pdb_interval_writer *intervals, pdb_recording *recording, int64_t time_ns,
                              profdb_error *error) {
    return intervals->db ? try_write(intervals, recording, time_ns, error) : PROFDB_OK;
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
