/* Files from the source tree that the build puts into the library (the Makefile's EMBEDDED). */
#ifndef PDB_BASE_EMBEDDED_H
#define PDB_BASE_EMBEDDED_H

#include <stddef.h>

typedef struct pdb_embedded_file {
    const char *path; /* from the top of the tree: "schema/views.sql" */
    const char *data; /* followed by a NUL */
    size_t size;
} pdb_embedded_file;

/* Sorted by path, and ended by a NULL path. */
extern const pdb_embedded_file pdb_embedded_files[];

/* Fails if there is no such file. */
const pdb_embedded_file *pdb_embedded(const char *path);

#endif
