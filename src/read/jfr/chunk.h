/* One chunk of a Java Flight Recorder file. A chunk stands alone: it has a header, metadata that describes its types,
 * pools of constants, and events. Values are not unpacked: each is a type and a position, and is decoded on demand.
 *
 * Every read is checked against the chunk's end, and all work on a chunk is bounded by a multiple of its size. */
#ifndef PDB_READ_JFR_CHUNK_H
#define PDB_READ_JFR_CHUNK_H

#include "base/buffer.h"
#include "base/map.h"
#include "base/number.h"

#define PDB_JFR_MAGIC "FLR"
#define PDB_JFR_HEADER_SIZE 68

typedef struct pdb_jfr_header {
    int64_t size, metadata_at;
    int64_t start_ns, duration_ns, start_ticks, ticks_per_second;
    bool varints;
} pdb_jfr_header;

typedef enum pdb_jfr_encoding { PDB_JFR_STRUCT, PDB_JFR_INTEGER, PDB_JFR_FIXED, PDB_JFR_STRING } pdb_jfr_encoding;

typedef struct pdb_jfr_field {
    const char *name;
    int64_t type_id;
    const struct pdb_jfr_type *type;
    bool pooled, array;
    int64_t unit_ns; /* of a span of time; 0 is ticks */
} pdb_jfr_field;

typedef struct pdb_jfr_type {
    const char *name;
    int64_t id;
    pdb_jfr_encoding encoding;
    unsigned width; /* of a number, in bytes */
    PDB_ARRAY(pdb_jfr_field) fields;
    pdb_map constants; /* their positions, by key */
} pdb_jfr_type;

typedef struct pdb_jfr_chunk {
    pdb_pool *pool;
    pdb_jfr_header header;
    const unsigned char *bytes;
    size_t size;
    int64_t work_left;
    PDB_ARRAY(pdb_jfr_type) types;
    pdb_map type_positions;
} pdb_jfr_chunk;

typedef struct pdb_jfr_cursor {
    pdb_jfr_chunk *chunk;
    size_t at, end;
} pdb_jfr_cursor;

/* A value with no type is missing: a field that the metadata lacks, or a null reference. Its fields are missing too. */
typedef struct pdb_jfr_value {
    const pdb_jfr_type *type;
    const pdb_jfr_field *field; /* that it came from, if any */
    pdb_jfr_cursor cursor;
} pdb_jfr_value;

/* Fails on a version that cannot be read. Nothing else is checked, since the writer may not have finished. */
pdb_jfr_header pdb_jfr_read_header(const char bytes[PDB_JFR_HEADER_SIZE]);
/* Reads the metadata and indexes the constants. `bytes` holds the whole chunk, and must outlive it. */
pdb_jfr_chunk *pdb_jfr_open(pdb_pool *pool, const char *bytes, pdb_jfr_header header);
/* NULL if there is none. */
pdb_jfr_type *pdb_jfr_type_with_id(const pdb_jfr_chunk *chunk, int64_t id);

/* Steps through the events of known types. Start with `*position` at 0. */
bool pdb_jfr_next_event(pdb_jfr_chunk *chunk, size_t *position, pdb_jfr_value *event);

/* A field of a struct; a reference to a constant is followed. */
pdb_jfr_value pdb_jfr_get(pdb_jfr_value owner, const char *name);
/* Takes an array's length off its front; pdb_jfr_take then takes each element. */
size_t pdb_jfr_take_length(pdb_jfr_value *array);
pdb_jfr_value pdb_jfr_take(pdb_jfr_value *array);

/* 0 unless it is an integer or a boolean. */
int64_t pdb_jfr_integer(pdb_jfr_value value);
/* Appends a string, or a struct that wraps one (a symbol, a thread's state), as UTF-8. */
void pdb_jfr_put_text(pdb_buffer *buffer, pdb_jfr_value value);
/* To the nearest nanosecond. */
pdb_int128 pdb_jfr_ticks_to_ns(const pdb_jfr_chunk *chunk, pdb_int128 ticks);

/* For metadata.c. */
_Noreturn void pdb_jfr_fail(const pdb_jfr_cursor *cursor, const char *cause);
int64_t pdb_jfr_read_integer(pdb_jfr_cursor *cursor, unsigned width);
/* A count of things that each take at least a byte. */
size_t pdb_jfr_read_count(pdb_jfr_cursor *cursor);
/* Appends a string that is written in place; a NULL buffer skips it. Returns false, having read only its tag, if it is
 * a reference. */
bool pdb_jfr_read_string(pdb_jfr_cursor *cursor, pdb_buffer *buffer);
/* `cursor` is inside the metadata event, after its type. */
void pdb_jfr_read_metadata(pdb_jfr_cursor *cursor);

#endif
