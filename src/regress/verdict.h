/* The answer of diff and regress: a regression, "cannot tell" and why, or "ok" and what it could have missed. */
#ifndef PDB_REGRESS_VERDICT_H
#define PDB_REGRESS_VERDICT_H

#include "regress/finding.h"

typedef struct pdb_suspect {
    const char *service, *metric; /* NULL in a comparison */
    pdb_cell group;
    const char *function, *version;
    pdb_cell time;
    double ratio, size;
    double runs_needed; /* 0 if more runs may never settle it */
} pdb_suspect;

typedef struct pdb_verdict {
    pdb_pool *pool;
    profdb_result *result;
    int64_t regressions;
    const char *doubt; /* why it cannot say that all is well, or NULL */
    PDB_ARRAY(pdb_suspect) suspects;
    double could_miss[2]; /* the most of any history, in a small and in a large function; NaN if unknown */
    bool paired, settled; /* the runs were made in pairs; and the answer is sure enough to make no more */
} pdb_verdict;

pdb_verdict pdb_verdict_new(pdb_pool *pool, profdb_result *result);
/* `finding` places it in a history, and is NULL in a comparison. */
void pdb_verdict_add_suspect(pdb_verdict *verdict, const pdb_change *change, const pdb_finding *finding);
/* Notes what the model could miss. If a change worth reporting is among that, it returns the words for it; else NULL.
 */
const char *pdb_verdict_note_power(pdb_verdict *verdict, const pdb_test_model *model, double min_change);
/* Sets the result's fields. `count` words the number of regressions. */
void pdb_verdict_set(pdb_verdict *verdict, const char *count);

#endif
