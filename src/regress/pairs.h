/* Comparisons whose runs were made in pairs, as `profdb compare` makes them, and what those can rule out. */
#ifndef PDB_REGRESS_PAIRS_H
#define PDB_REGRESS_PAIRS_H

#include "regress/verdict.h"

/* Whether each bin of the base holds the partners of the runs in the same bin of the other side. */
bool pdb_sides_are_paired(const pdb_sequence *history);

/* Takes such runs out of a list, since they are of two programs and so no history. Returns whether there were any. */
bool pdb_drop_paired_runs(pdb_pool *pool, pdb_measurements *measurements);

/* Call it after the search of both models, which may be the same. It notes what could have been missed, and whether
 * more pairs are worth making. Returns why the answer cannot be "ok", or NULL. */
const char *pdb_verdict_note_pairs(pdb_verdict *verdict, const pdb_test_model *functions, const pdb_test_model *whole,
                                   const pdb_search *search);

#endif
