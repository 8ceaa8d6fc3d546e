/* Running the user's command, any number of times with the same input. */
#ifndef PDB_RECORD_RUNS_H
#define PDB_RECORD_RUNS_H

#include "base/process.h"
#include <signal.h>

/* What the runs of one `record` or `compare` share. */
typedef struct pdb_runner {
    bool silent;    /* the commands get a process group and no terminal, and their output is dropped */
    bool repeated;  /* there will be more than one run */
    bool user_only; /* perf has turned out not to get the kernel's stacks */
    volatile sig_atomic_t *stop_signal; /* set to a signal that asks us to stop, and was passed on to the command */
    int64_t deadline_ns;                /* on the monotonic clock, when a silent command is killed; 0 is never */
    int64_t runs;
    int64_t input_mark; /* where a file on standard input began, or how much waited in a pipe */
} pdb_runner;

typedef struct pdb_run {
    int status;         /* as a shell gives it */
    bool timed_out;     /* it was killed at the deadline */
    const char *errors; /* of a silent command: the end of its standard error */
    int64_t start_ns, wall_ns, cpu_ns, system_ns;
    int64_t repeats; /* how often the command ran within those times */
} pdb_run;

/* Runs the program `repeats` times, or until it fails or a signal says to stop. */
pdb_run pdb_run_command(pdb_pool *pool, pdb_runner *runner, pdb_program program, int64_t repeats);

#endif
