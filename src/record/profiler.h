/* What `record` needs of a profiler. */
#ifndef PDB_RECORD_PROFILER_H
#define PDB_RECORD_PROFILER_H

#include "model/recording.h"
#include "record/record.h"

typedef struct pdb_profiler {
    /* Runs the command, and fills in the capture's `run` and its `file`, which it writes in the capture's `folder`. */
    void (*capture)(pdb_capture *capture, pdb_runner *runner, const char *const *command, int64_t repeats);
    /* Corrects what the reader made of that file. May be NULL. */
    void (*amend)(const pdb_capture *capture, pdb_recording *recording);
} pdb_profiler;

struct pdb_capture {
    pdb_pool *pool;
    const pdb_record_options *options;
    const char *folder, *file; /* `file` is NULL if the profiler left none */
    pdb_slice bytes;           /* the file, if it is held in memory */
    pdb_run run;
    int64_t timers, lost_samples; /* perf's */
};

extern const pdb_profiler pdb_perf_profiler, pdb_callgrind_profiler;

/* perf_file.c: changes the file in place, and returns how many samples it has. */
int64_t pdb_correct_perf_file(const char *path, int64_t *lost_samples);
/* cpu_time.c: makes perf's profile add up to the CPU time that the kernel measured. */
void pdb_fit_to_cpu_time(const pdb_capture *capture, pdb_recording *recording);

/* The name of our own threads while a profiler watches them. */
#define PDB_OWN_THREAD_NAME "profdb-record"

#endif
