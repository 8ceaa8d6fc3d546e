/* Results for programs: JSON and CSV. */
#ifndef PDB_RENDER_DATA_H
#define PDB_RENDER_DATA_H

#include "model/result.h"
#include "render/sink.h"

void pdb_put_json_cell(pdb_buffer *buffer, pdb_cell cell);
/* One object, with no line end after it. */
void pdb_write_json(pdb_sink *sink, const profdb_result *result);
/* `terminal` spells out control characters. */
void pdb_write_csv(pdb_sink *sink, const profdb_result *result, bool terminal);

/* The parts, for rows that arrive in batches. `first` is the position of the batch's first row. */
void pdb_write_json_rows(pdb_sink *sink, const profdb_result *batch, size_t first);
void pdb_write_json_warnings(pdb_sink *sink, const profdb_result *result);
void pdb_write_csv_titles(pdb_sink *sink, const profdb_result *result, bool terminal);
void pdb_write_csv_rows(pdb_sink *sink, const profdb_result *batch, bool terminal);

#endif
