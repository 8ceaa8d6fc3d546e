/* Running a streaming reader on text that is still arriving. The caller keeps the bytes that it has not used. */
#ifndef PDB_READ_TEXT_STREAM_H
#define PDB_READ_TEXT_STREAM_H

#include "read/reader.h"

typedef struct pdb_text_stream {
    pdb_reading reading;
    int64_t slice_ns;
    char line_end;
    int64_t offset, lines; /* used so far */
    const char *first_bad_line;
    pdb_pool *pool;
} pdb_text_stream;

/* What one call has read. */
typedef struct pdb_text_batch {
    size_t size;              /* the bytes that it used */
    pdb_recording *recording; /* not finished, and perhaps with nothing but warnings */
} pdb_text_batch;

/* In these calls, `closed` says that no bytes follow. */

/* Chooses the reader and opens it in `pool`; the batch is the stream's heading. Fails with PROFDB_BAD_INPUT if these
 * bytes do not tell enough, and with PROFDB_USAGE if they show something that cannot be followed. */
pdb_text_batch pdb_text_stream_open(pdb_text_stream *stream, pdb_pool *pool, pdb_slice bytes, bool closed,
                                    const profdb_ingest_options *options, int64_t slice_ns);
/* Reads whole records into a recording in `pool`, whose slices count from the clock's zero. Bytes that are `stored`
 * already only bring the reader's state up to date, so their faults are ignored. */
pdb_text_batch pdb_text_stream_feed(pdb_text_stream *stream, pdb_pool *pool, pdb_slice bytes, bool closed, bool stored);
/* Fails if the reader would refuse the whole text as a file. */
void pdb_text_stream_finish(pdb_text_stream *stream, pdb_pool *pool);

#endif
