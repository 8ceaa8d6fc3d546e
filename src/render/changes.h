/* What the layouts of diff and regress share. */
#ifndef PDB_RENDER_CHANGES_H
#define PDB_RENDER_CHANGES_H

#include "render/table.h"

/* The result's reason as a line of its own, coloured by its verdict. */
void pdb_draw_verdict(pdb_printer *printer, const profdb_result *result);

#endif
