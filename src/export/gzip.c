/* Streaming gzip compression, for pprof files. */
#include "export/export.h"

#include <zlib.h>

enum { CHUNK = 65536, GZIP_WINDOW = 16 + MAX_WBITS, MEMORY_LEVEL = 8 };

struct pdb_gzip {
    z_stream stream;
    pdb_sink sink;
};

static void end_stream(void *stream) {
    deflateEnd(stream);
}

pdb_gzip *pdb_gzip_new(pdb_pool *pool, const profdb_output *output) {
    pdb_gzip *gzip = PDB_NEW(pool, pdb_gzip, 1);
    gzip->sink = pdb_sink_new(pool, output);
    if (deflateInit2(&gzip->stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
        pdb_fail_memory();
    pdb_defer(pool, end_stream, &gzip->stream);
    return gzip;
}

void pdb_gzip_write(pdb_gzip *gzip, pdb_buffer *plain, bool last) {
    z_stream *stream = &gzip->stream;
    pdb_buffer *packed = &gzip->sink.text;
    size_t left = plain->size;
    do {
        stream->next_in = (Bytef *)plain->data + plain->size - left;
        stream->avail_in = left < CHUNK ? (uInt)left : CHUNK;
        left -= stream->avail_in;
        do {
            stream->next_out = (Bytef *)pdb_buffer_reserve(packed, CHUNK);
            stream->avail_out = CHUNK;
            deflate(stream, last && !left ? Z_FINISH : Z_NO_FLUSH);
            pdb_buffer_set_size(packed, packed->size + CHUNK - stream->avail_out);
            pdb_sink_drain(&gzip->sink);
        } while (!stream->avail_out);
    } while (left);
    pdb_buffer_set_size(plain, 0);
    if (last)
        pdb_sink_flush(&gzip->sink);
}
