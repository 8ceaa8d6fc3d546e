/* Small text files that commands read whole. */
#include "cli/command.h"

#include <stdio.h>

enum { CHUNK_BYTES = 1 << 16 };

static void close_file(void *file) {
    fclose(file);
}

const char *cli_read_text(cli *call, const char *path, const char *what, size_t max_mib) {
    FILE *file = path ? fopen(path, "rb") : stdin;
    if (!file)
        pdb_fail_errno("cannot read %s", what);
    if (path)
        pdb_defer(call->pool, close_file, file);
    pdb_buffer text = pdb_buffer_new(call->pool);
    while (!feof(file)) {
        char *chunk = pdb_buffer_reserve(&text, CHUNK_BYTES);
        size_t size = fread(chunk, 1, CHUNK_BYTES, file);
        if (ferror(file))
            pdb_fail_errno("cannot read %s", what);
        if (memchr(chunk, 0, size))
            pdb_fail(PROFDB_BAD_INPUT, "cannot read %s: it is not UTF-8 text", what);
        pdb_buffer_set_size(&text, text.size + size);
        if (text.size > max_mib << 20)
            pdb_fail(PROFDB_LIMIT, "cannot read %s: it is larger than %zu MiB", what, max_mib);
    }
    return text.data;
}
