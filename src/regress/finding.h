/* A change as it is reported. */
#ifndef PDB_REGRESS_FINDING_H
#define PDB_REGRESS_FINDING_H

#include "profdb/regress.h"
#include "regress/change_point.h"

/* Unknown numbers are NaN, and unknown texts NULL. */
typedef struct pdb_finding {
    const char *id;
    const char *service, *metric;
    pdb_cell group;
    const char *function, *part, *callee;
    const char *change, *measure, *unit;
    pdb_cause cause;
    int64_t time_ns, earliest_ns, latest_ns, from_ns, to_ns;
    bool by_time, deploy, known;
    const char *version, *last_good_version, *rank, *last_good_rank;
    double values[2], shares[2], costs[2], profiles[2]; /* before and after; the costs are at equal load */
    double ratio, cost, confidence, score;
    double per_hour; /* of a leak */
    double size;     /* as a part of the service, to rank it */
    pdb_strings path, alike;
    const char *command;
    pdb_cell commit_count, commits, changed_lines; /* see regress/commits.h */
    pdb_cell queries; /* the parameters of that command, and of the `heatmap` that shows its lines */
} pdb_finding;

typedef PDB_ARRAY(pdb_finding) pdb_findings;

/* Which history a finding is in. */
typedef struct pdb_history_scope {
    profdb_selection selection; /* the user's, with further conditions that pick the group */
    const char *service;
    pdb_cell group; /* the labels of --by, as an object kept in the result; null without --by */
    const char *version_label, *order_by;
} pdb_history_scope;

/* It has no id yet. All its strings are in `pool`. */
pdb_finding pdb_finding_of(pdb_pool *pool, const pdb_history_scope *scope, const pdb_change *change,
                           const pdb_change_point *placed);
/* Sets the finding's `command` and `queries`, which compare its two sides. Its other fields must be set. */
void pdb_finding_set_queries(pdb_pool *pool, pdb_finding *finding, const pdb_history_scope *scope,
                             const pdb_change *change, const pdb_change_point *placed);
/* The text as one word for a shell. */
const char *pdb_shell_word(pdb_pool *pool, const char *text);
/* The end of a window whose last point is the one before `end`. */
int64_t pdb_time_after(const pdb_sequence *history, size_t end);

typedef struct pdb_known_findings pdb_known_findings;
/* Fails unless the text is NULL, blank, or an earlier result. */
pdb_known_findings *pdb_known_read(pdb_pool *pool, profdb *db, const char *json);
/* Gives each its id. One that is known takes the id that it had. */
void pdb_findings_identify(pdb_pool *pool, pdb_findings *findings, const pdb_known_findings *known);

#endif
