/* The work into which faults are injected. It reads the fixtures, from the root of the checkout. */
#ifndef SCENARIOS_H
#define SCENARIOS_H

#include "profdb.h"
#include <limits.h>

/* `answer` takes what the work prints. */
typedef struct call {
    profdb *db;
    const char *const *words;
    profdb_output answer;
    profdb_error error;
} call;

typedef struct scenario {
    const char *name;
    int (*run)(call *work);
    profdb_access access;       /* with PROFDB_CREATE it starts with no file */
    bool with_opening;          /* faults also strike while the warehouse is opened and closed */
    const char *words[10];      /* what `run` takes */
    int (*prepare)(call *work); /* may change the warehouse with which it starts */
    const char *start;          /* a gzipped warehouse to start with, in place of fill_warehouse's */
} scenario;

/* Ends with a NULL name. */
extern const scenario scenarios[];

/* Fills the warehouse with which scenarios start, or the one that they merge into it, at `other_path`. */
int fill_warehouse(call *work, bool other);
/* Fails unless `profdb check` would pass. */
int check_warehouse(call *work);
/* Prints a line for each profile, with all its samples; and then, after an empty line, answers that use summaries. */
int describe_warehouse(call *work);

/* In the test's folder. Scenarios write `output_path`, and the test removes it. */
extern char other_path[PATH_MAX], output_path[PATH_MAX];

#endif
