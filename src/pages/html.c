#include "pages/html.h"
#include "base/embedded.h"
#include "base/map.h"
#include "profdb/pages.h"
#include "render/escape.h"

#define WEB_FOLDER "src/web/"

profdb_web_file profdb_web_file_named(const char *name) {
    static const char *const types[][2] = {{".js", "text/javascript; charset=utf-8"},
                                           {".css", "text/css; charset=utf-8"},
                                           {".html", "text/html; charset=utf-8"},
                                           {".svg", "image/svg+xml"}};
    for (const pdb_embedded_file *file = pdb_embedded_files; name && file->path; file++) {
        if (!pdb_starts(file->path, WEB_FOLDER) || !pdb_same(file->path + strlen(WEB_FOLDER), name))
            continue;
        for (size_t type = 0; type < PDB_COUNT(types); type++)
            if (pdb_slice_ends(pdb_slice_of(name), types[type][0]))
                return (profdb_web_file){types[type][1], file->data, file->size};
    }
    return (profdb_web_file){0};
}

void pdb_put_markup_text(pdb_buffer *buffer, const char *text) {
    for (const char *at = pdb_safe_text(buffer->pool, text); *at; at++) {
        if (strchr("<>&\"", *at)) {
            pdb_putf(buffer, "&#%d;", *at);
        } else if (pdb_starts(at, "\xEF\xBF\xBE") || pdb_starts(at, "\xEF\xBF\xBF")) { /* XML forbids these two */
            pdb_puts(buffer, at[2] == '\xBE' ? "\\ufffe" : "\\uffff");
            at += 2;
        } else {
            pdb_putc(buffer, *at);
        }
    }
}

pdb_strings pdb_filter_texts(pdb_pool *pool, const profdb_selection *selection) {
    pdb_strings filters = {0};
    for (const char *const *condition = selection->where; condition && *condition; condition++)
        PDB_PUSH(pool, filters, *condition);
    const char *const patterns[][2] = {
        {"focus", selection->focus}, {"ignore", selection->ignore}, {"hide", selection->hide}};
    for (size_t at = 0; at < PDB_COUNT(patterns); at++)
        if (patterns[at][1])
            PDB_PUSH(pool, filters, pdb_format(pool, "%s %s", patterns[at][0], patterns[at][1]));
    return filters;
}

static const char *web_text(pdb_pool *pool, const char *name) {
    return pdb_embedded(pdb_format(pool, WEB_FOLDER "%s", name))->data;
}

/* Whether the line, without its indentation, holds a comment and nothing else. */
static bool is_comment(pdb_slice line) {
    const char *end = pdb_slice_find(line, "*/");
    bool in_block = pdb_slice_starts(line, "/**") || pdb_slice_starts(line, "*");
    return pdb_slice_starts(line, "//") || (in_block && (!end || end + 2 == pdb_end_of(line)));
}

/* Joins modules into one, each after those that it imports. So in src/web an import is one line that names a sibling
 * file and renames nothing, and no two modules of a page declare the same name. Comments and
 * indentation are left out, so no string may span lines. */
static void put_module(pdb_buffer *out, pdb_interner *done, const char *name) { /* NOLINT(misc-no-recursion) */
    size_t known = done->keys.count;
    if (pdb_intern_text(done, name) < known)
        return;
    pdb_buffer body = pdb_buffer_new(out->pool);
    pdb_slice rest = pdb_slice_of(web_text(out->pool, name)), line;
    while (pdb_slice_cut(&rest, '\n', &line)) {
        line = pdb_slice_trim(line);
        if (pdb_slice_starts(line, "import ")) {
            const char *file = strstr(line.data, "\"./") + 3;
            put_module(out, done, pdb_strndup(out->pool, file, strcspn(file, "\"")));
        } else if (line.size && !is_comment(line)) {
            pdb_slice_take(&line, "export ");
            pdb_put(&body, line.data, line.size);
            pdb_putc(&body, '\n');
        }
    }
    pdb_put(out, body.data, body.size);
}

/* In JSON a `<` can only be within a string, where its escape keeps `</script>` and `<!--` from being markup. */
static bool write_script_data(void *context, const void *bytes, size_t size) {
    pdb_sink *page = context;
    pdb_slice rest = {bytes, size}, piece;
    for (bool first = true; pdb_slice_cut(&rest, '<', &piece); first = false) {
        pdb_puts(&page->text, first ? "" : "\\u003c");
        pdb_put(&page->text, piece.data, piece.size);
    }
    pdb_sink_drain(page);
    return true;
}

pdb_page *pdb_page_begin(pdb_pool *pool, const profdb_output *output, const char *title, const char *styles) {
    pdb_page *page = PDB_NEW(pool, pdb_page, 1);
    page->html = pdb_sink_new(pool, output);
    pdb_buffer *out = &page->html.text;
    pdb_puts(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<meta name=\"generator\" content=\"profdb " PROFDB_VERSION "\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n<title>");
    pdb_put_markup_text(out, title);
    pdb_puts(out, "</title>\n<style>\n");
    pdb_strings sheets = pdb_split(pool, styles, ',');
    PDB_EACH (style, sheets)
        pdb_puts(out, web_text(pool, *style));
    pdb_puts(out, "</style>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n"
                  "<script type=\"application/json\" id=\"data\">");
    page->escaper = (profdb_output){.write = write_script_data, .context = &page->html};
    page->data = pdb_sink_new(pool, &page->escaper);
    page->json.out = &page->data.text;
    pdb_json_begin_object(&page->json, NULL);
    return page;
}

void pdb_page_end(pdb_page *page, const char *script) {
    pdb_buffer *out = &page->html.text;
    pdb_json_end_object(&page->json);
    pdb_sink_flush(&page->data);
    pdb_puts(out, "</script>\n<script type=\"module\">\n");
    put_module(out, &(pdb_interner){.pool = out->pool}, script);
    pdb_puts(out, "</script>\n</html>\n");
    pdb_sink_flush(&page->html);
}
