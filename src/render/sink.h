/* A buffer in front of a profdb_output. Append to `text`, drain it after each row, and flush it at the end. */
#ifndef PDB_RENDER_SINK_H
#define PDB_RENDER_SINK_H

#include "base/buffer.h"
#include "profdb/output.h"

typedef struct pdb_sink {
    pdb_buffer text;
    const profdb_output *output;
} pdb_sink;

pdb_sink pdb_sink_new(pdb_pool *pool, const profdb_output *output);
void pdb_sink_flush(pdb_sink *sink);

static inline void pdb_sink_drain(pdb_sink *sink) {
    if (sink->text.size >= 65536)
        pdb_sink_flush(sink);
}

#endif
