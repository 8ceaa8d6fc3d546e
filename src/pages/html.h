/* Self-contained pages: data as JSON, and the scripts and styles from src/web that show it. */
#ifndef PDB_PAGES_HTML_H
#define PDB_PAGES_HTML_H

#include "profdb/query.h"
#include "render/data.h"

/* Users' text as the text of an HTML or XML element, with control characters spelt out. */
void pdb_put_markup_text(pdb_buffer *buffer, const char *text);

/* The selection's conditions, for a page's heading. */
pdb_strings pdb_filter_texts(pdb_pool *pool, const profdb_selection *selection);

/* A page that is being written. Its data is one object, which `json` has open; drain `data` as that grows. */
typedef struct pdb_page {
    pdb_json_writer json;
    pdb_sink data, html;
    profdb_output escaper; /* from `data` to `html` */
} pdb_page;

/* `styles` names the style sheets, with commas between them. */
pdb_page *pdb_page_begin(pdb_pool *pool, const profdb_output *output, const char *title, const char *styles);
/* `script` is the module that shows the page, which is inlined with those that it imports. */
void pdb_page_end(pdb_page *page, const char *script);

#endif
