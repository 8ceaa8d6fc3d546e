/* Deciding whether a decoded file is new, known, or a new version of a known one. */
#include "ingest/interval_writer.h"

#include "read/reader.h"
#include <stdio.h>
#include <unistd.h>

static void refuse(pdb_job *job, const char *cause) {
    job->error.status = PROFDB_CONFLICT;
    snprintf(job->error.message, sizeof job->error.message, "%s", cause);
    pdb_job_set_outcome(job, PROFDB_REFUSED);
}

static bool is_same(const pdb_job *job, const pdb_source *known) {
    return known->identity.low == job->source.identity.low && known->identity.high == job->source.identity.high;
}

/* Earlier readers may have found other types in the same content, and so have given it another identity. It is the
 * same profile if it was described and read alike, unless its name gives it another type. */
static bool is_earlier_reading(const pdb_job *job, const pdb_source *known) {
    return known->content == job->source.content && known->reading != job->source.reading &&
           pdb_same_reading_options(known->reading, job->source.reading) &&
           (!job->recording->type_by_name || pdb_names_give_one_type(job->pool, known->name, job->source.name)) &&
           known->place == pdb_job_place(job, known->name);
}

static bool may_replace(const pdb_admission *admission, const pdb_job *job) {
    return admission->replace || job->target->replace;
}

static void handle_duplicate(const pdb_admission *admission, pdb_job *job, const pdb_source *known,
                             pdb_sources *outdated) {
    bool read_alike = pdb_same_reading_options(known->reading, job->source.reading);
    /* The files that give symbols may be others than before. */
    bool improved = (known->reading != job->source.reading || job->symbols) && !known->compacted;
    bool whole = known->compacted || known->profiles == (int64_t)job->recording->profiles.count;
    if (may_replace(admission, job) && (!read_alike || !whole || improved)) {
        PDB_PUSH(job->pool, *outdated, *known);
        return;
    }
    if (!read_alike && (known->profiles || known->compacted))
        pdb_warn(job->pool, &job->warnings, "read_otherwise",
                 "it is already present, but was read with other options; "
                 "`profdb ingest --replace` swaps the old for the new");
    pdb_job_set_outcome(job, PROFDB_PRESENT);
}

/* The same content under another service, type or labels. If the known source is another file that still exists, this
 * one never replaces it. */
static void handle_same_content(const pdb_admission *admission, pdb_job *job, const pdb_source *known,
                                pdb_sources *outdated) {
    if (admission->first_source_id && known->id >= admission->first_source_id)
        return;
    bool same_file = pdb_same(known->name, job->source.name) || access(known->name, F_OK) != 0;
    if (same_file && may_replace(admission, job))
        PDB_PUSH(job->pool, *outdated, *known);
    else if (!job->warnings.texts.count)
        pdb_warn(job->pool, &job->warnings, same_file ? "relabelled" : "same_content",
                 same_file
                     ? "it is already present with another service, type or labels, and now counts under both; "
                       "`profdb ingest --replace` would have swapped the old for the new"
                     : "a file with the same content and time is already present with another service, type or labels");
}

/* A followed file is stored as many intervals, which a whole file can neither add to nor replace. */
static bool was_followed(pdb_job *job, const pdb_source *known) {
    return known->reading == PDB_FOLLOWED && (known->profiles || known->compacted) && pdb_job_continues(job, known);
}

/* The known sources that this one replaces. It may give the job its outcome instead. */
static pdb_sources find_outdated(const pdb_admission *admission, pdb_job *job) {
    pdb_sources related = pdb_related_sources(job->pool, admission->db, &job->source), outdated = {0};
    PDB_EACH (known, related) {
        /* A file that has been relabelled is also known by its new labels. */
        if (is_earlier_reading(job, known) || (known->content == job->source.content &&
                                               pdb_source_matches_aliases(admission->db, known->id, job->recording)))
            known->identity = job->source.identity;
        if (was_followed(job, known))
            refuse(job, "it was loaded with `profdb ingest --follow`, which also loads the rest of it");
        else if (is_same(job, known))
            handle_duplicate(admission, job, known, &outdated);
    }
    PDB_EACH (known, related) {
        if (job->has_outcome || is_same(job, known) || !(known->profiles || known->compacted))
            continue;
        if (known->content == job->source.content)
            handle_same_content(admission, job, known, &outdated);
        else if (known->size == job->source.size || !pdb_job_continues(job, known))
            continue;
        else if (may_replace(admission, job))
            PDB_PUSH(job->pool, outdated, *known);
        else
            refuse(job, "it has grown since it was ingested, and adding it would count its first part twice; "
                        "`profdb ingest --replace` swaps the old for the new");
    }
    PDB_EACH (old, outdated)
        if (old->compacted && !job->has_outcome)
            refuse(job, "its earlier version is part of a compacted period, and so cannot be replaced");
    return outdated;
}

static void store(pdb_admission *admission, pdb_job *job, const pdb_sources *outdated) {
    pdb_writer *writer = admission->writer;
    if (pdb_recording_splits_compacted(writer, job->recording, job->time_ns)) {
        refuse(job, "it is a cumulative profile from a time that has been compacted, whose increases already count it");
        return;
    }
    PDB_EACH (old, *outdated)
        pdb_delete_source(writer, old->id);
    pdb_place_agent_delta(writer, job);
    int64_t id = pdb_write_source(writer, &job->source);
    if (!admission->first_source_id)
        admission->first_source_id = id;
    pdb_write_recording(writer, job->recording, job->keys,
                        (pdb_placement){.source_id = id,
                                        .time_ns = job->time_ns,
                                        .work = job->target->options->work,
                                        .omits_idle = job->target->options->omits_idle});
}

void pdb_admit(pdb_admission *admission, pdb_job *job) {
    pdb_sources outdated = {0};
    if (admission->writer)
        pdb_writer_begin(admission->writer);
    if (admission->db)
        outdated = find_outdated(admission, job);
    size_t known = admission->identities.keys.count;
    if (!job->has_outcome && admission->writer)
        store(admission, job, &outdated);
    else if (!job->has_outcome && pdb_intern(&admission->identities, &job->source.identity, sizeof(pdb_digest)) < known)
        pdb_job_set_outcome(job, PROFDB_PRESENT);
    if (job->has_outcome)
        return;
    pdb_job_set_outcome(job, outdated.count ? PROFDB_REPLACED : PROFDB_ADDED);
    pdb_copy_warnings(job->pool, &job->warnings, &job->recording->warnings);
}
