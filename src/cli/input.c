/* Small text files that commands read whole. */
#include "cli/command.h"

#include <fcntl.h>
#include <unistd.h>

const char *cli_read_text(cli *call, const char *path, const char *what, size_t max_mib) {
    pdb_buffer text = pdb_buffer_new(call->pool);
    int descriptor = path ? pdb_defer_close(call->pool, open(path, O_RDONLY | O_CLOEXEC)) : STDIN_FILENO;
    if (descriptor < 0 || !pdb_put_file(&text, descriptor, max_mib << 20))
        pdb_fail_errno("cannot read %s", what);
    if (strlen(text.data) < text.size)
        pdb_fail(PROFDB_BAD_INPUT, "cannot read %s: it is not UTF-8 text", what);
    if (text.size > max_mib << 20)
        pdb_fail(PROFDB_LIMIT, "cannot read %s: it is larger than %zu MiB", what, max_mib);
    return text.data;
}
