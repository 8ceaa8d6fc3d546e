/* Self-contained pages: data as JSON, and the scripts and styles from src/web that show it. */
#ifndef PDB_PAGES_HTML_H
#define PDB_PAGES_HTML_H

#include "profdb/query.h"
#include "render/data.h"

/* Users' text as the text of an HTML or XML element, with control characters spelt out. */
void pdb_put_markup_text(pdb_buffer *buffer, const char *text);

/* The selection's conditions, for a page's heading. */
pdb_strings pdb_filter_texts(pdb_pool *pool, const profdb_selection *selection);
/* A colour as an element of an array: "#rrggbb". */
void pdb_json_put_color(pdb_json_writer *json, uint32_t color);

typedef struct pdb_page {
    const char *title;
    const char *script;        /* the module that shows the page, which is inlined with those that it imports */
    const char *const *styles; /* NULL-terminated */
    /* Writes the members of the page's data, which is one object. */
    void (*write_data)(pdb_sink *sink, pdb_json_writer *json, const void *context);
    const void *context;
} pdb_page;

void pdb_write_page(pdb_pool *pool, const profdb_output *output, pdb_page page);

#endif
