/* Drawing for people, as plain text or as markdown. */
#ifndef PDB_RENDER_TABLE_H
#define PDB_RENDER_TABLE_H

#include "model/result.h"
#include "profdb/render.h"
#include "render/escape.h"
#include "render/sink.h"

/* Where and how a layout draws. It appends to `sink.text`, passing users' text through escape.h; the caller flushes. */
typedef struct pdb_printer {
    pdb_pool *pool;
    pdb_sink sink;
    profdb_render_options options; /* for markdown, `width` is 0 and `color` is false */
} pdb_printer;

static inline bool pdb_is_markdown(const pdb_printer *printer) {
    return printer->options.format == PROFDB_AS_MARKDOWN;
}

typedef void pdb_draw_function(pdb_printer *printer, const profdb_result *result);

/* The plain layout: the heading, then the rows. */
pdb_draw_function pdb_draw_result;
/* The result's fields, then a blank line; nothing if there are none. */
pdb_draw_function pdb_draw_heading;
/* The rows or the tree, by the columns' roles. */
pdb_draw_function pdb_draw_rows;
/* The layouts that a result may ask for instead. render.c says when each applies. */
pdb_draw_function pdb_draw_diff, pdb_draw_heatmap, pdb_draw_ls, pdb_draw_regress, pdb_draw_timeline;

/* Whether people read the role's numbers rounded, in a unit or as a percentage. */
static inline bool pdb_is_quantity(profdb_role role) {
    return role != PROFDB_PLAIN && role != PROFDB_DEPTH;
}
/* A cell for people, by its column's role: `1.25 s`, `12.5%`, `2026-01-05 14:00`, `k=v k=v`. Null is "-". */
const char *pdb_cell_text(pdb_pool *pool, const profdb_result *result, size_t row, size_t column);
const char *pdb_named_text(pdb_pool *pool, const profdb_result *result, size_t row, const char *column);
const char *pdb_human_text(pdb_pool *pool, pdb_cell cell, profdb_role role, const char *unit);
/* An amount or share with its sign. */
const char *pdb_signed_text(pdb_pool *pool, double value, profdb_role role, const char *unit);
/* A bar `fraction` of `width` columns long, in eighths of a column. */
const char *pdb_bar_text(pdb_pool *pool, double fraction, size_t width);

/* A style is the parameters of an ANSI colour sequence, or NULL. */
#define PDB_BOLD "1"
#define PDB_DIM "2"
#define PDB_RED "31"
#define PDB_GREEN "32"
#define PDB_YELLOW "33"
/* The style of a heat level from 0 to 5. */
const char *pdb_heat_style(int level);
/* Users' text, made safe for the printer's format, and styled if colour is on. */
void pdb_draw_text(pdb_printer *printer, const char *style, const char *text);
/* The same, followed by a line break. */
void pdb_draw_line(pdb_printer *printer, const char *style, const char *text);
/* As pdb_draw_text, but a code span in markdown. */
void pdb_draw_name(pdb_printer *printer, const char *style, const char *name);

typedef struct pdb_table_column {
    const char *title;
    bool right;    /* aligned to the right */
    bool shrinks;  /* its cells may be shortened to fit the width */
    bool optional; /* left out where there is no room to spare, and in markdown */
    bool code;     /* markdown: its cells are code spans */
} pdb_table_column;

typedef struct pdb_table_cell {
    const char *text; /* need not be safe; NULL is empty */
    const char *style;
    const char *prefix; /* drawn dimly before the text and never shortened, as a tree's branches are; may be NULL */
} pdb_table_cell;

/* Called for each cell, row by row, in up to two passes. What is in `scratch` lasts for the row. */
typedef pdb_table_cell pdb_cell_source(void *context, pdb_pool *scratch, size_t row, size_t column);

/* Draws an aligned table that fits the width, or a markdown table, holding one row in memory. */
void pdb_draw_table(pdb_printer *printer, const pdb_table_column *columns, size_t column_count, size_t row_count,
                    pdb_cell_source *source, void *context);

#endif
