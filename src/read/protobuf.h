/* Unpacking messages with protobuf-c, from the binary or the JSON encoding, within a limit on memory. */
#ifndef PDB_READ_PROTOBUF_H
#define PDB_READ_PROTOBUF_H

#include "base/text.h"
#include <protobuf-c/protobuf-c.h>

#define PDB_MAX_UNPACKED (INT64_C(1) << 30)

struct pdb_json;

/* The message, which lasts as long as the pool and does not refer to `bytes`. It may take `*budget` bytes of memory,
 * and no more than real messages of its size do. What it takes comes off the budget. */
void *pdb_protobuf_unpack(pdb_pool *pool, const ProtobufCMessageDescriptor *type, pdb_slice bytes, int64_t *budget);

/* The cursor's next value, a message in JSON, in the binary encoding. Unknown keys are skipped. */
pdb_slice pdb_protobuf_from_json(pdb_pool *pool, const ProtobufCMessageDescriptor *type, struct pdb_json *json);

/* Unpacks a whole body in either encoding. It may be compressed, from up to `max_bytes`. */
void *pdb_protobuf_read(pdb_pool *pool, const ProtobufCMessageDescriptor *type, pdb_slice body, bool is_json,
                        int64_t max_bytes, int64_t *budget);

#endif
