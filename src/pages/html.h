/* Self-contained pages: data as JSON, and the scripts and styles from src/web that show it. */
#ifndef PDB_PAGES_HTML_H
#define PDB_PAGES_HTML_H

#include "profdb/query.h"
#include "render/data.h"

/* Users' text as the text of an HTML or XML element, with control characters spelt out. */
void pdb_put_markup_text(pdb_buffer *buffer, const char *text);

/* The selection's conditions, for a page's heading. */
pdb_strings pdb_filter_texts(pdb_pool *pool, const profdb_selection *selection);

typedef struct pdb_page {
    const char *title;
    const char *script;        /* the module that shows the page, which is inlined with those that it imports */
    const char *const *styles; /* NULL-terminated */
    void (*write_data)(pdb_sink *sink, void *context);
    void *context;
} pdb_page;

void pdb_write_page(pdb_pool *pool, const profdb_output *output, pdb_page page);

/* Writes `"key":`, after a comma unless it is the first of its object. The object's `{` must not have been drained. */
void pdb_put_key(pdb_buffer *buffer, const char *key);
/* A comma, unless this is the first item of its array. */
void pdb_put_comma(pdb_buffer *buffer);
void pdb_put_member(pdb_buffer *buffer, const char *key, pdb_cell value);
void pdb_put_string_array(pdb_buffer *buffer, const char *const *items, size_t count);

#endif
