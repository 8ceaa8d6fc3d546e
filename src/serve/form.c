/* multipart/form-data bodies. libmicrohttpd's parser takes neither a parameter after the boundary, such as a charset,
 * nor a name without quotes, and .NET and Spring send those. */
#include "serve/internal.h"
#include <strings.h>

enum { MAX_PARTS = 16 };

static bool is_word(pdb_slice text, const char *word) {
    text = pdb_slice_trim(text);
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

bool serve_has_type(const serve_exchange *exchange, const char *media_type) {
    const char *header = serve_header(exchange, "Content-Type");
    return header && is_word((pdb_slice){header, strcspn(header, ";")}, media_type);
}

bool serve_has_form(const serve_exchange *exchange) {
    return serve_has_type(exchange, "multipart/form-data");
}

/* A parameter of a header such as `type; name="value"; other=value`, or NULL. Browsers and curl do not escape a
 * backslash, so it is an ordinary character. */
static const char *parameter_in(pdb_pool *pool, pdb_slice header, const char *name) {
    bool is_quoted = false;
    for (size_t start = 0, at = 0; at <= header.size; at++) {
        if (at < header.size && (header.data[at] != ';' || is_quoted)) {
            is_quoted ^= header.data[at] == '"';
            continue;
        }
        const char *first = header.data + start, *equals = memchr(first, '=', at - start);
        start = at + 1;
        if (!equals || !is_word(pdb_slice_between(first, equals), name))
            continue;
        pdb_slice value = pdb_slice_trim(pdb_slice_between(equals + 1, header.data + at));
        if (pdb_slice_take(&value, "\"") && pdb_slice_ends(value, "\""))
            value.size--;
        return pdb_strndup(pool, value.data, value.size);
    }
    return NULL;
}

/* Takes all before the separator off `rest`, and the separator too. */
static pdb_slice take_until(pdb_slice *rest, const char *separator) {
    const char *end = pdb_slice_find(*rest, separator);
    if (!end)
        pdb_fail(PROFDB_BAD_INPUT, "the form is malformed, or ends before its closing boundary");
    pdb_slice before = pdb_slice_between(rest->data, end);
    *rest = pdb_slice_after(*rest, before.size + strlen(separator));
    return before;
}

static serve_part read_part(pdb_pool *pool, pdb_slice content) {
    serve_part part = {0};
    for (pdb_slice header, name; (header = take_until(&content, "\r\n")).size;)
        if (pdb_slice_cut(&header, ':', &name) && is_word(name, "Content-Disposition")) {
            part.name = parameter_in(pool, header, "name");
            part.file_name = parameter_in(pool, header, "filename");
        }
    part.name = part.name ? part.name : "";
    part.content = content;
    return part;
}

serve_form serve_read_form(serve_exchange *exchange) {
    pdb_pool *pool = exchange->pool;
    const char *boundary = parameter_in(pool, pdb_slice_of(serve_header(exchange, "Content-Type")), "boundary");
    if (!boundary || !*boundary)
        pdb_fail(PROFDB_USAGE, "the Content-Type names no usable boundary for the form");
    const char *separator = pdb_format(pool, "\r\n--%s", boundary);
    pdb_slice rest = {exchange->body.data, exchange->body.size};
    if (!pdb_slice_take(&rest, separator + strlen("\r\n")))
        take_until(&rest, separator);
    serve_form form = {0};
    while (!pdb_slice_starts(rest, "--")) {
        if (pdb_slice_trim(take_until(&rest, "\r\n")).size)
            pdb_fail(PROFDB_BAD_INPUT, "the form is malformed: a line of a part starts with its boundary");
        serve_part part = read_part(pool, take_until(&rest, separator));
        if (serve_part_named(&form, part.name))
            pdb_fail(PROFDB_USAGE, "the form has two parts named '%.80s'; push one file at a time", part.name);
        if (form.count == MAX_PARTS)
            pdb_fail(PROFDB_USAGE, "the form has more than %d parts", MAX_PARTS);
        PDB_PUSH(pool, form, part);
    }
    return form;
}

const serve_part *serve_part_named(const serve_form *form, const char *name) {
    PDB_EACH (part, *form)
        if (pdb_same(part->name, name))
            return part;
    return NULL;
}
