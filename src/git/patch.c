#include "git/patch.h"
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_LINES = 200000, MAX_LINE_BYTES = 1000 };

typedef struct reader {
    pdb_pool *pool;
    FILE *file;
    char *line;
    size_t capacity;
    pdb_patch patch;
    int64_t next[2]; /* the lines' numbers; 0 while the file's header lasts */
    pdb_patch_visitor *visit;
    void *context;
} reader;

static void close_reader(void *resource) {
    reader *self = resource;
    fclose(self->file);
    free(self->line);
}

/* Git ends a path with a tab if it has a space, and quotes it if it has a quote or a backslash. */
static const char *path_in(pdb_pool *pool, pdb_slice text, const char *prefix) {
    text.size -= pdb_slice_ends(text, "\t");
    bool quoted = pdb_slice_take(&text, "\"");
    if (!pdb_slice_take(&text, prefix))
        return NULL;
    pdb_buffer path = pdb_buffer_new(pool);
    for (size_t at = 0; at + quoted < text.size; at++)
        pdb_putc(&path, text.data[at += quoted && text.data[at] == '\\']);
    return path.data;
}

static void end_file(reader *self) {
    pdb_patch *patch = &self->patch;
    for (size_t side = 0; side < 2; side++)
        patch->paths[side] = patch->paths[side] ? patch->paths[side] : patch->paths[!side];
    patch->lines_unknown |= patch->lines.count > MAX_LINES;
    if (patch->lines_unknown)
        patch->lines.count = 0;
    if (patch->paths[0])
        self->visit(self->context, patch);
    pdb_pool_free(patch->pool);
    *patch = (pdb_patch){.pool = pdb_pool_new(self->pool), .commit = patch->commit};
    self->next[0] = self->next[1] = 0;
    pdb_poll();
}

static void add_line(reader *self, char sign, pdb_slice text) {
    self->patch.lines_unknown |= memchr(text.data, 0, text.size) != NULL;
    text.size -= pdb_slice_ends(text, "\r");
    text.size = text.size > MAX_LINE_BYTES ? pdb_utf8_prefix(text.data, MAX_LINE_BYTES) : text.size;
    if (self->patch.lines.count <= MAX_LINES && !self->patch.lines_unknown)
        PDB_PUSH(self->patch.pool, self->patch.lines,
                 (pdb_patch_line){sign, {self->next[0], self->next[1]}, pdb_valid_copy(self->patch.pool, text)});
    self->next[0] += sign != '+';
    self->next[1] += sign != '-';
}

static void take_line(reader *self, pdb_slice line) {
    if (self->next[0] && strchr("+- ", *line.data)) {
        add_line(self, *line.data, pdb_slice_after(line, 1));
    } else if (pdb_slice_starts(line, "@@ ")) {
        self->next[0] = self->next[1] = 1;
    } else if (pdb_slice_take(&line, "--- ")) {
        self->patch.paths[0] = path_in(self->patch.pool, line, "a/");
    } else if (pdb_slice_take(&line, "+++ ")) {
        self->patch.paths[1] = path_in(self->patch.pool, line, "b/");
    } else if (pdb_slice_take(&line, "rename from ")) {
        self->patch.paths[0] = path_in(self->patch.pool, line, "");
    } else if (pdb_slice_take(&line, "rename to ")) {
        self->patch.paths[1] = path_in(self->patch.pool, line, "");
    } else if (pdb_slice_starts(line, "diff ")) {
        end_file(self);
    } else if (strspn(line.data, "0123456789abcdef") == line.size) {
        end_file(self);
        self->patch.commit = pdb_strndup(self->pool, line.data, line.size);
    }
}

void pdb_git_patches(pdb_pool *pool, const pdb_repository *repository, const char *revisions, pdb_patch_visitor *visit,
                     void *context) {
    /* So much context makes each file one hunk. Without --text, .gitattributes could hide the lines of a source file.
     */
    static const char *const arguments[] = {"diff-tree", "--stdin", "-r",        "-p", "-M",
                                            "--root",    "--text",  "-U1000000", NULL};
    pool = pdb_pool_new(pool);
    pdb_process *process = pdb_git_start(pool, repository, arguments, revisions);
    reader *self = PDB_NEW(pool, reader, 1);
    *self = (reader){.pool = pool, .patch.pool = pdb_pool_new(pool), .visit = visit, .context = context};
    self->file = fdopen(fcntl(pdb_process_output(process), F_DUPFD_CLOEXEC, 0), "r");
    if (!self->file)
        pdb_fail_errno("cannot read from git");
    pdb_defer(pool, close_reader, self);
    for (ssize_t size; (size = getline(&self->line, &self->capacity, self->file)) > 0;)
        if (size > 1)
            take_line(self, (pdb_slice){self->line, (size_t)size - 1});
    end_file(self);
    pdb_git_finish(repository, process);
    pdb_pool_free(pool);
}
