/* How a report and its parameters are declared. One declaration serves flags, help, SQL arguments and URLs. */
#ifndef PDB_MODEL_REPORT_H
#define PDB_MODEL_REPORT_H

#include "base/json_writer.h"
#include "profdb/request.h"

/* What the fronts need to know of a parameter, so that none of them goes by its name. */
enum {
    PDB_IS_TIME = 1 << 0,        /* its value may move with the clock, as `7d` does */
    PDB_PICKS_PROFILES = 1 << 1, /* it keeps or drops whole profiles, so upkeep takes it too */
    PDB_ONLY_NARROWS = 1 << 2,   /* without it there are the same rows and more */
    PDB_ALTERNATIVES = 1 << 3,   /* a list of which one item need hold, not all */
    PDB_CHOOSES_SERIES = 1 << 4, /* it chooses the functions that a timeline follows */
    PDB_NOT_IN_SQL = 1 << 5,     /* it belongs to a result with other columns than the table function's */
    PDB_NOT_IN_PUSH = 1 << 6,    /* it is about a run over many files, or is the server's to set */
};

/* A list of parameters ends with a NULL name. A row gives the fields up to `help` by position, and names the rest. */
typedef struct pdb_parameter {
    const char *name; /* the flag without its dashes: "min-fraction" */
    profdb_kind kind;
    size_t offset;           /* of its field in the options struct */
    const char *placeholder; /* for help: "N", "RE", "FILE" */
    const char *help;
    const char *const *choices;
    const char *table_default; /* what to set it to, if it is not given, when the output is a table for people */
    char letter;               /* its short flag, or 0 */
    unsigned traits;
} pdb_parameter;

/* The rows for a profdb_base, in options of `type` that call it `base`. */
/* clang-format off */
#define PDB_BASE_PARAMETERS(type) PDB_BASE_PARAMETERS_WITH(type, 0)
#define PDB_BASE_PARAMETERS_WITH(type, more_traits)                                                                   \
    {"base-from", PROFDB_KIND_TEXT, offsetof(type, base.from), "TIME", "compare with the profiles from this time",    \
     .traits = PDB_IS_TIME | (more_traits)},                                                                          \
    {"base-to", PROFDB_KIND_TEXT, offsetof(type, base.to), "TIME", "compare with the profiles before this time",      \
     .traits = PDB_IS_TIME | (more_traits)},                                                                          \
    {"base-where", PROFDB_KIND_LIST, offsetof(type, base.where), "K=V",                                               \
     "compare with the profiles that have this label", .traits = (more_traits)},                                      \
    {"base-profile", PROFDB_KIND_IDS, offsetof(type, base.profiles), "ID", "compare with these profiles",             \
     .traits = (more_traits)},                                                                                        \
    {"base-service", PROFDB_KIND_LIST, offsetof(type, base.services), "NAME", "compare with this service",            \
     .traits = PDB_ALTERNATIVES | (more_traits)}
/* clang-format on */

typedef struct pdb_report {
    profdb_report about; /* first, so that the public pointer leads to the whole */
    const pdb_parameter *parameters;
    const profdb_column *columns; /* those of the table function */
    size_t options_size;
    int (*run)(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result,
               profdb_error *error);
    bool reads_clock; /* its result can change with the time of asking, even for a fixed window */
} pdb_report;

/* Defines `run` for a pdb_report. C does not allow calling the public function, whose options have a type, as that. */
#define PDB_DEFINE_RUN(function)                                                                               \
    static int run(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result, \
                   profdb_error *error) {                                                                      \
        return function(db, selection, options, result, error);                                                \
    }

/* Adds the fields of a report's result to the object that the writer has open. */
void pdb_put_result_fields(pdb_json_writer *json, const profdb_result *result);

#endif
