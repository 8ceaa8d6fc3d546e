/* The answer of diff and regress: a regression, "cannot tell" and why, or "ok" and what it could have missed. */
#ifndef PDB_REGRESS_VERDICT_H
#define PDB_REGRESS_VERDICT_H

#include "regress/finding.h"

typedef struct pdb_verdict {
    pdb_pool *pool;
    profdb_result *result;
    int64_t regressions;
    const char *doubt;            /* why it cannot say that all is well, or NULL */
    PDB_ARRAY(pdb_cell) suspects; /* large rises that are not proven, as the objects that the result lists */
    double could_miss[2];         /* the most of any history, in a small and in a large function; NaN if unknown */
    bool paired, settled;         /* the runs were made in pairs; and the answer is sure enough to make no more */
} pdb_verdict;

pdb_verdict pdb_verdict_new(pdb_pool *pool, profdb_result *result);
/* `finding` places it in a history, and is NULL in a comparison. */
void pdb_verdict_add_suspect(pdb_verdict *verdict, const pdb_change *change, const pdb_finding *finding);
/* Updates `could_miss`. Returns a reason for doubt if a change worth reporting could be missed; else NULL. */
const char *pdb_verdict_note_power(pdb_verdict *verdict, const pdb_test_model *model);
/* Adds the suspects and `could_miss` of a part of the search. */
void pdb_verdict_add(pdb_verdict *verdict, const pdb_verdict *part);
/* Sets the result's fields. `count` is the number of regressions, as a phrase. */
void pdb_verdict_set(pdb_verdict *verdict, const char *count);

#endif
