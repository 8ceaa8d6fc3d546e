/* What the layouts of diff and regress share. */
#ifndef PDB_RENDER_CHANGES_H
#define PDB_RENDER_CHANGES_H

#include "render/table.h"

pdb_cell pdb_named_cell(const profdb_result *result, size_t row, const char *column);
/* As pdb_cell_text. */
const char *pdb_named_text(pdb_pool *pool, const profdb_result *result, size_t row, const char *column);
/* An amount or share with its sign. */
const char *pdb_signed_text(pdb_pool *pool, double value, profdb_role role, const char *unit);
/* The result's reason as a line of its own, coloured by its verdict. */
void pdb_draw_verdict(pdb_canvas *canvas, const profdb_result *result);

#endif
