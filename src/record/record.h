/* Running a command under a profiler, and storing the profile. The functions fail as base/fail.h describes. */
#ifndef PDB_RECORD_RECORD_H
#define PDB_RECORD_RECORD_H

#include "model/report.h"
#include "model/warnings.h"
#include "profdb/ingest.h"
#include "record/runs.h"

enum { PDB_BY_DWARF, PDB_BY_FRAME_POINTERS };

typedef struct pdb_record_options {
    const char *service;
    const char *const *labels;
    double work; /* of one run of the command */
    bool instructions;
    int64_t frequency;
    int call_graph;
    const char *const *symbols;
    bool with_lines; /* also take lines and inlined calls from the binaries that ran */
    bool one_timer;  /* which sees shorter threads than several do, but is noisier */
    int64_t seed;    /* of the timers' periods; 0 is a new one for each run */
} pdb_record_options;

/* The code of the warning that perf has missed some of a run. */
#define PDB_UNSAMPLED_TIME "unsampled_time"

/* The flags that `record` and `compare` share. */
extern const pdb_parameter pdb_record_parameters[];

/* Fails with PROFDB_USAGE unless the options make sense. Call it before the command has run for an hour. */
void pdb_check_record_options(const pdb_record_options *options);

/* One run's profile, in a temporary folder that goes with the pool. */
typedef struct pdb_capture pdb_capture;

pdb_capture *pdb_capture_command(pdb_pool *pool, pdb_runner *runner, const pdb_record_options *options,
                                 const char *const *command, int64_t repeats);
const pdb_run *pdb_capture_run(const pdb_capture *capture);

/* Stores it as one profile, whose total it returns; -1 if the profiler left none. `labels` give way to those of the
 * options. A warning is added unless there is one of its kind. */
int64_t pdb_capture_store(const pdb_capture *capture, profdb *db, pdb_strings labels, pdb_pool *warnings_pool,
                          pdb_warnings *warnings);

/* labels.c: these add "key=value" for this machine, and for the commit in the current folder. The second returns why
 * git could not tell, or NULL if it could or the folder is in no repository. */
void pdb_add_machine_labels(pdb_pool *pool, pdb_strings *labels);
const char *pdb_add_commit_labels(pdb_pool *pool, pdb_strings *labels);

#endif
