/* Which release of OTLP wrote a message of profiles. Its fields were renumbered under one name, with no mark of the
 * version, so only their shapes and values can tell. docs/formats/otlp.md has the rules in words. */
#ifndef PDB_READ_OTLP_LAYOUT_H
#define PDB_READ_OTLP_LAYOUT_H

#include "otlp.pb-c.h"
#include "read/reader.h"

/* Whether the bytes start as a message of profiles does, in any release. */
pdb_certainty pdb_otlp_detect(pdb_slice start);

/* Both give a message in the layout of 1.10, and fail on one that is too old or that could be read in two ways. */
const Otlp__Profiles *pdb_otlp_unpack(pdb_pool *pool, pdb_slice bytes);
/* The bytes are from pdb_protobuf_from_json. */
const Otlp__Profiles *pdb_otlp_unpack_json(pdb_pool *pool, pdb_slice bytes);

/* Visits a list of an unpacked message: PDB_OTLP_EACH (sample, profile, samples). */
#define PDB_OTLP_EACH(item, message, list)                        \
    for (__typeof__((message)->list + 0)(item) = (message)->list; \
         (item) && (item) < (message)->list + (message)->n_##list; (item)++)

#endif
