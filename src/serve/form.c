/* multipart/form-data bodies. */
#include "serve/internal.h"
#include <strings.h>

enum { MAX_PARTS = 16, WINDOW_BYTES = 64 << 10 };

typedef struct form_reader {
    pdb_pool *pool;
    serve_form form;
    profdb_error error;
} form_reader;

/* A part's first chunk may be empty, and then its second starts at 0 too. */
static bool continues(const serve_form *form, const char *name, uint64_t offset) {
    if (!form->count)
        return false;
    const serve_part *last = &form->items[form->count - 1];
    return pdb_same(last->name, name) && (offset || !last->content.size);
}

static int append(form_reader *self, const char *name, const char *file_name, uint64_t offset, pdb_slice bytes) {
    PDB_TRY(trap, &self->error);
    if (!continues(&self->form, name, offset)) {
        if (serve_part_named(&self->form, name))
            pdb_fail(PROFDB_USAGE, "the form has two parts named '%.80s'; push one file at a time", name);
        if (self->form.count == MAX_PARTS)
            pdb_fail(PROFDB_USAGE, "the form has more than %d parts", MAX_PARTS);
        serve_part part = {.name = pdb_strdup(self->pool, name),
                           .file_name = pdb_strdup(self->pool, file_name),
                           .content = pdb_buffer_new(self->pool)};
        PDB_PUSH(self->pool, self->form, part); // NOLINT(clang-analyzer-core.NullDereference): no items, no capacity
    }
    if (bytes.size)
        pdb_put(&self->form.items[self->form.count - 1].content, bytes.data, bytes.size);
    return pdb_trap_leave(&trap);
}

static enum MHD_Result take_chunk(void *context, enum MHD_ValueKind kind, const char *name, const char *file_name,
                                  const char *content_type, const char *encoding, const char *bytes, uint64_t offset,
                                  size_t size) {
    (void)kind, (void)content_type, (void)encoding;
    return append(context, name ? name : "", file_name, offset, (pdb_slice){bytes, size}) < 0 ? MHD_NO : MHD_YES;
}

bool serve_has_form(const serve_exchange *exchange) {
    static const char form[] = "multipart/form-data";
    const char *type = serve_header(exchange, "Content-Type");
    return type && strncasecmp(type, form, strlen(form)) == 0;
}

serve_form serve_read_form(serve_exchange *exchange) {
    form_reader self = {.pool = exchange->pool};
    if (!serve_has_form(exchange))
        return self.form;
    struct MHD_PostProcessor *parser = MHD_create_post_processor(exchange->connection, WINDOW_BYTES, take_chunk, &self);
    if (!parser)
        pdb_fail(PROFDB_USAGE, "the Content-Type names no usable boundary for the form");
    bool is_read = MHD_post_process(parser, exchange->body.data, exchange->body.size) == MHD_YES;
    bool is_whole = MHD_destroy_post_processor(parser) == MHD_YES;
    pdb_check(self.error.status, &self.error);
    if (!is_read || !is_whole)
        pdb_fail(PROFDB_BAD_INPUT, "the form is malformed, or ends before its closing boundary");
    return self.form;
}

const serve_part *serve_part_named(const serve_form *form, const char *name) {
    PDB_EACH (part, *form)
        if (pdb_same(part->name, name))
            return part;
    return NULL;
}
