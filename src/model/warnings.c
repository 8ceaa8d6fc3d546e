#include "model/warnings.h"

#include "base/text.h"
#include <stdarg.h>
#include <stdio.h>

void pdb_warn(pdb_pool *pool, pdb_warnings *warnings, const char *code, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, PDB_REWORD(format), arguments);
    va_end(arguments);
    const char *valid = pdb_valid_copy(pool, pdb_slice_of(text));
    PDB_EACH (known, warnings->texts)
        if (pdb_same(*known, valid))
            return;
    /* Room comes first, so that a failure leaves the lists of one length. */
    PDB_RESERVE(pool, warnings->codes, 1);
    PDB_PUSH(pool, warnings->texts, valid);
    PDB_PUSH(pool, warnings->codes, code);
}

void pdb_copy_warnings(pdb_pool *pool, pdb_warnings *into, const pdb_warnings *from) {
    for (size_t at = 0; at < from->texts.count; at++)
        pdb_warn(pool, into, from->codes.items[at], "%s", from->texts.items[at]);
}
