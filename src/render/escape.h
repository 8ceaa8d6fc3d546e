/* Users' text, kept as text in terminals, CSV and markdown. */
#ifndef PDB_RENDER_ESCAPE_H
#define PDB_RENDER_ESCAPE_H

#include "base/buffer.h"
#include "base/text.h"

/* Spells out invalid bytes, control characters and bidirectional overrides: `\n`, `\x1b`, `\u202e`. */
void pdb_put_safe(pdb_buffer *buffer, const char *text);
/* The text itself if it is safe already. */
const char *pdb_safe_text(pdb_pool *pool, const char *text);
/* The columns that safe text takes on a terminal. */
size_t pdb_text_width(const char *safe);
/* Safe text in at most `width` columns, and returns how many. A path loses its leading folders, all else its middle. */
size_t pdb_put_shortened(pdb_buffer *buffer, const char *safe, size_t width);
void pdb_put_repeated(pdb_buffer *buffer, const char *text, size_t count);
/* A line of source with spaces for its tabs. */
const char *pdb_without_tabs(pdb_pool *pool, const char *text);

/* A CSV cell. One that a spreadsheet would take for a formula gets a leading apostrophe. */
void pdb_put_csv(pdb_buffer *buffer, const char *text);

/* Safe text that markdown shows as written, also in a table's cell. */
void pdb_put_markdown(pdb_buffer *buffer, const char *text);
/* The same as a code span, which suits names and keeps them from becoming links or mentions. */
void pdb_put_markdown_code(pdb_buffer *buffer, const char *text, bool in_table);

#endif
