/* The part of Python's `marshal` format that pstats uses. */
#ifndef PDB_READ_CALLGRAPH_MARSHAL_H
#define PDB_READ_CALLGRAPH_MARSHAL_H

#include "read/reader.h"

typedef enum pdb_marshal_kind {
    PDB_MARSHAL_NUMBER = 1,
    PDB_MARSHAL_STRING,
    PDB_MARSHAL_TUPLE,
    PDB_MARSHAL_DICT,
} pdb_marshal_kind;

typedef struct pdb_marshal_value {
    pdb_marshal_kind kind;
    uint32_t count; /* of `items` */
    union {
        double number;
        pdb_string_index text;
        const struct pdb_marshal_value *items; /* of a dict: key, value, key, value */
    };
} pdb_marshal_value;

/* Reads all of the input as one value. Its strings go into the recording. */
pdb_marshal_value pdb_marshal_load(pdb_reading *reading);

#endif
