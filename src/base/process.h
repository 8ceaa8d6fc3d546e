/* Running another program. Its arguments never pass through a shell. */
#ifndef PDB_BASE_PROCESS_H
#define PDB_BASE_PROCESS_H

#include "base/buffer.h"

typedef struct pdb_program {
    const char *const *arguments;   /* the first names the program, which is looked for on PATH */
    const char *const *environment; /* changes to ours: NAME=VALUE sets a variable, and NAME removes it */
    const char *input;              /* what it reads; NULL is nothing */
    bool attached;                  /* it shares our standard input, output and error instead */
    bool shares_input;              /* it shares only our standard input */
    bool discards_output;           /* its standard output goes nowhere */
    bool own_group;                 /* the terminal's signals, such as Ctrl-C, do not reach it */
    const char *if_missing;         /* ends the message when there is no such program, such as "install git" */
} pdb_program;

typedef struct pdb_process pdb_process;

typedef struct pdb_process_end {
    int status;         /* as a shell gives it: 128 + N after signal N */
    int64_t cpu_ns;     /* user and system time, with that of the children that it waited for */
    int64_t system_ns;  /* the system time in that */
    const char *errors; /* the end of its standard error, as one line of valid UTF-8 */
} pdb_process_end;

/* Fails with PROFDB_NOT_FOUND if there is no such program. Freeing the pool kills a process that still runs. */
pdb_process *pdb_process_start(pdb_pool *pool, const pdb_program *program);
/* The pipe from its standard output, which stays the process's. Read it to its end before waiting. */
int pdb_process_output(const pdb_process *process);
int pdb_process_id(const pdb_process *process);
pdb_process_end pdb_process_wait(pdb_process *process);

/* Runs a program that is not attached to its end, and appends its standard output. Fails if that passes `limit`. */
pdb_process_end pdb_process_run(pdb_pool *pool, const pdb_program *program, pdb_buffer *output, size_t limit);

#endif
