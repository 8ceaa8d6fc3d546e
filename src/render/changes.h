/* What the layouts of diff and regress share. */
#ifndef PDB_RENDER_CHANGES_H
#define PDB_RENDER_CHANGES_H

#include "render/table.h"

/* The result's reason as a line of its own, coloured by its verdict. */
void pdb_draw_verdict(pdb_printer *printer, const profdb_result *result);

/* The suspects, and what the answer could have missed. */
void pdb_draw_doubts(pdb_printer *printer, const profdb_result *result);
/* A ratio of costs as it is written everywhere: `×1.5`, `×0.25`, `new` for NaN, and `gone`. */
const char *pdb_ratio_text(pdb_pool *pool, double ratio);

#endif
