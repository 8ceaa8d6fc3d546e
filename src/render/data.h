/* Results for programs: JSON and CSV. */
#ifndef PDB_RENDER_DATA_H
#define PDB_RENDER_DATA_H

#include "model/result.h"
#include "render/sink.h"

/* The result as one object. `json` writes into the sink's buffer. */
void pdb_write_json(pdb_sink *sink, pdb_json_writer *json, const char *key, const profdb_result *result);
/* Its parts, for rows that arrive in batches. */
void pdb_write_json_rows(pdb_sink *sink, pdb_json_writer *json, const profdb_result *batch);
void pdb_json_put_warnings(pdb_json_writer *json, const profdb_result *result);

/* `terminal` spells out control characters. */
void pdb_write_csv_titles(pdb_sink *sink, const profdb_result *result, bool terminal);
void pdb_write_csv_rows(pdb_sink *sink, const profdb_result *batch, bool terminal);

#endif
