/* What the spread between profiles says about a comparison: each function's uncertainty, and the causes. */
#ifndef PDB_REGRESS_COMPARISON_H
#define PDB_REGRESS_COMPARISON_H

#include "query/sides.h"
#include "regress/verdict.h"

typedef struct pdb_estimate {
    double change;     /* in the measure */
    double margin;     /* of its interval; NaN if unknown */
    double confidence; /* corrected for the number of functions */
} pdb_estimate;

typedef struct pdb_comparison {
    const char *method;         /* "spread", "sampling" or "none" */
    pdb_estimate *estimates[2]; /* of each symbol's total and self; NULL with no method */
    const char **causes;        /* of each symbol, or NULL; the root's stands for the whole */
    double *sizes;              /* of each cause's or suspect's change, to rank it */
    pdb_verdict verdict;
} pdb_comparison;

/* `totals` are the sides' whole values as shown, if it compares values; else NULL. Adds warnings to `result`. */
pdb_comparison pdb_compare(pdb_pool *pool, const pdb_merge *merge, const double *totals,
                           const profdb_diff_options *options, profdb_result *result);

#endif
