/* A thread that reads a stream and notes when its bytes arrive, so that a slow warehouse neither holds up the writer of
 * the stream nor moves its times. */
#ifndef PDB_INGEST_STREAM_READER_H
#define PDB_INGEST_STREAM_READER_H

#include "base/buffer.h"

/* What arrived in one interval, or in a part of it if that was more than one chunk holds. */
typedef struct pdb_chunk {
    pdb_pool *pool; /* has no parent, so that it can pass between threads */
    struct pdb_chunk *next;
    pdb_buffer bytes;
    int64_t time_ns, duration_ns;
    int64_t last_byte_ns; /* when the last byte arrived, from 1970 */
    bool backlog;         /* the bytes were there at the start, so their duration is unknown */
    bool closes;          /* the stream or the file ends here; after a rotation, another follows */
    bool last;            /* no chunk follows */
} pdb_chunk;

typedef struct pdb_stream_reader pdb_stream_reader;

/* `path` is "-", a FIFO or a file. Freeing the pool stops the thread. */
pdb_stream_reader *pdb_stream_reader_open(pdb_pool *pool, const char *path, int64_t interval_ns);
/* The next chunk, which then belongs to `owner`; NULL if none comes soon. */
pdb_chunk *pdb_stream_reader_next(pdb_stream_reader *stream_reader, pdb_pool *owner);
/* Asks for the last chunk. It comes after a moment, in which the stream's writer can finish if it was stopped too. */
void pdb_stream_reader_stop(pdb_stream_reader *stream_reader);

#endif
