/* One file on its way into the warehouse: opened by the caller's thread, decoded by any, admitted by the caller's. */
#ifndef PDB_INGEST_JOB_H
#define PDB_INGEST_JOB_H

#include "profdb/ingest.h"
#include "read/input.h"
#include "store/write.h"
#include "symbols/symbols.h"

/* What to load. */
typedef struct pdb_target {
    const char *name; /* a path, "-" for standard input, or the name of `bytes` */
    pdb_slice bytes;  /* a file held in memory, if `data` is set */
    const profdb_ingest_options *options;
    const char *service;       /* from the path, or NULL */
    const char *const *labels; /* from the path: "key=value" */
    bool is_stream;            /* it can be read only once, so a job does not open it by name */
    bool skipped;
    bool replace;   /* as the option does, for this file alone */
    int list_error; /* an errno, if it could not be listed */
    /* Changes what was read, before it is stored, and finishes it again. May be NULL. */
    void (*amend)(void *context, pdb_recording *recording);
    void *amend_context;
} pdb_target;

typedef PDB_ARRAY(pdb_target) pdb_targets;

/* walk.c: the files at and below the paths, in order of name. `warehouse` may be NULL. */
pdb_targets pdb_find_targets(pdb_pool *pool, const char *const *paths, const profdb_ingest_options *options,
                             const char *warehouse);

/* path_labels.c */
typedef struct pdb_path_pattern pdb_path_pattern;
pdb_path_pattern *pdb_path_pattern_new(pdb_pool *pool, const char *pattern);
/* Sets the target's service and labels from the path, or returns false. With `by_ending`, any folders may come first.
 */
bool pdb_path_pattern_apply(pdb_path_pattern *pattern, const char *path, bool by_ending, pdb_target *target);

/* What the options and the path say of a target's profiles. Options win over the path. */
typedef struct pdb_description {
    const char *service; /* or NULL */
    pdb_strings labels;  /* "key=value", sorted, each key once */
} pdb_description;

pdb_description pdb_description_of(pdb_pool *pool, const pdb_target *target);
/* Gives the profiles their final service and labels. Given labels win over their own; an empty value removes one. */
void pdb_describe_profiles(pdb_pool *scratch, const pdb_description *given, pdb_recording *recording);

typedef struct pdb_job {
    pdb_pool *pool; /* has no parent while the job can pass between threads */
    const pdb_target *target;
    bool has_outcome;
    profdb_outcome outcome;
    profdb_error error;
    pdb_warnings warnings;

    pdb_description description;
    bool is_stream;
    int64_t time_ns; /* --time, else the file's modification or the stream's arrival, until the content tells */
    int descriptor;
    pdb_local_file local;
    pdb_symbolizer *symbols; /* or NULL */
    pdb_slice bytes;         /* the whole file, where it is small or was given so */
    pdb_source source;

    pdb_recording *recording;
    pdb_content_keys keys;
} pdb_job;

/* Fails with PROFDB_USAGE unless the options make sense, and fills in their defaults. */
void pdb_check_ingest_options(pdb_pool *pool, profdb_ingest_options *options);

static inline void pdb_job_set_outcome(pdb_job *job, profdb_outcome outcome) {
    job->has_outcome = true;
    job->outcome = outcome;
}

/* With a bad file, these two do not fail, but give the job the outcome PROFDB_REFUSED. */
pdb_job *pdb_job_open(pdb_pool *pool, const pdb_target *target);
void pdb_job_decode(pdb_job *job);
/* The source's `place`, had the job's file had that name. */
int64_t pdb_job_place(const pdb_job *job, const char *name);
/* Whether the job's file is in the same place as `older`, and starts with all the bytes that it had. */
bool pdb_job_continues(const pdb_job *job, const pdb_source *older);

/* agent_deltas.c: corrects the time and duration of a decoded job, if it is a Go delta that an agent pushed. */
void pdb_place_agent_delta(pdb_writer *writer, pdb_job *job);

/* admit.c: gives a decoded job its outcome and, unless it is a dry run, stores it. */
typedef struct pdb_admission {
    profdb *db;         /* NULL for a dry run with no warehouse */
    pdb_writer *writer; /* NULL for a dry run */
    bool replace;
    int64_t first_source_id; /* the first that this run added */
    pdb_interner identities; /* a dry run's identities */
} pdb_admission;

void pdb_admit(pdb_admission *admission, pdb_job *job);

/* ingest.c: loads the targets and adds to `counts`, which may be NULL. It does not fail for a refused file or because
 * the observer says stop, but returns that error. */
profdb_error pdb_ingest_targets(pdb_pool *pool, profdb *db, const pdb_targets *targets,
                                const profdb_ingest_options *options, pdb_writer_size writer_size,
                                profdb_ingest_counts *counts);
/* Copies as much as `sized`, a caller's struct, has room for. It may be NULL. */
void pdb_copy_counts(profdb_ingest_counts *sized, profdb_ingest_counts counts);

/* thread_pool.c: threads that decode jobs, which come back in the order that they went in. */
typedef struct pdb_thread_pool pdb_thread_pool;
/* With no threads, jobs are decoded as they are taken. Freeing the pool stops the threads and frees the jobs. */
pdb_thread_pool *pdb_thread_pool_new(pdb_pool *pool, size_t threads);
bool pdb_thread_pool_has_room(const pdb_thread_pool *thread_pool);
/* Takes over an open job. */
void pdb_thread_pool_add(pdb_thread_pool *thread_pool, pdb_job *job);
/* The oldest job, once it is ready; NULL if that takes longer than `timeout_ms`, unless that is 0. */
pdb_job *pdb_thread_pool_oldest(pdb_thread_pool *thread_pool, int64_t timeout_ms);
void pdb_thread_pool_drop_oldest(pdb_thread_pool *thread_pool);

#endif
