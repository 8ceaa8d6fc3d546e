/* Compresses what is written to an output. */
#ifndef PDB_EXPORT_GZIP_H
#define PDB_EXPORT_GZIP_H

#include "render/sink.h"

typedef struct pdb_gzip pdb_gzip;

pdb_gzip *pdb_gzip_new(pdb_pool *pool, const profdb_output *output);
/* Takes the bytes out of `plain`. The last call ends the stream. */
void pdb_gzip_write(pdb_gzip *gzip, pdb_buffer *plain, bool last);

#endif
