/* A walk over protobuf's wire format, in place. Unpacking whole messages with protobuf-c costs more than all the rest
 * of reading a profile, and cannot say where a file is damaged. */
#ifndef PDB_READ_WIRE_H
#define PDB_READ_WIRE_H

#include "base/text.h"

/* The unread part of a message. */
typedef struct pdb_wire {
    const uint8_t *at, *end;
} pdb_wire;

enum { PDB_WIRE_VARINT = 0, PDB_WIRE_FIXED64 = 1, PDB_WIRE_BYTES = 2, PDB_WIRE_FIXED32 = 5 };

typedef struct pdb_wire_field {
    uint64_t number;
    unsigned type;
    uint64_t value; /* of a varint */
    pdb_wire body;  /* the encoded value, without its length: packed and lone integers read alike */
} pdb_wire_field;

typedef enum pdb_wire_status { PDB_WIRE_FIELD, PDB_WIRE_END, PDB_WIRE_CUT, PDB_WIRE_INVALID } pdb_wire_status;

static inline pdb_wire pdb_wire_of(pdb_slice bytes) {
    return (pdb_wire){(const uint8_t *)bytes.data, (const uint8_t *)bytes.data + bytes.size};
}

static inline pdb_slice pdb_wire_slice(pdb_wire wire) {
    return pdb_slice_between((const char *)wire.at, (const char *)wire.end);
}

static inline __attribute__((always_inline)) pdb_wire_status pdb_wire_varint(pdb_wire *wire, uint64_t *value) {
    /* Most take one or two bytes, in no order that a branch could predict. */
    if (wire->end - wire->at >= 2 && (wire->at[0] & wire->at[1]) < 0x80) {
        unsigned longer = wire->at[0] >> 7;
        *value = (wire->at[0] & 0x7F) | (wire->at[1] & -longer) << 7;
        wire->at += 1 + longer;
        return PDB_WIRE_FIELD;
    }
    *value = 0;
    for (unsigned shift = 0; wire->at < wire->end; shift += 7) {
        uint8_t byte = *wire->at++;
        *value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return PDB_WIRE_FIELD;
        if (shift == 63)
            return PDB_WIRE_INVALID;
    }
    return PDB_WIRE_CUT;
}

/* Advances only over a whole field. Of one that is cut short, `body` is the part that is there. */
static inline __attribute__((always_inline)) pdb_wire_status pdb_wire_next(pdb_wire *wire, pdb_wire_field *field) {
    pdb_wire rest = *wire;
    uint64_t tag, size = 0;
    if (rest.at == rest.end)
        return PDB_WIRE_END;
    pdb_wire_status status = PDB_WIRE_FIELD;
    if (*rest.at < 0x80)
        tag = *rest.at++;
    else
        status = pdb_wire_varint(&rest, &tag);
    *field = (pdb_wire_field){.number = tag >> 3, .type = tag & 7, .body = rest};
    if (status != PDB_WIRE_FIELD)
        return status;
    if (field->type == PDB_WIRE_VARINT) {
        status = pdb_wire_varint(&rest, &field->value);
    } else if (field->type == PDB_WIRE_BYTES) {
        status = pdb_wire_varint(&rest, &size);
        field->body.at = rest.at;
    } else if (field->type == PDB_WIRE_FIXED64 || field->type == PDB_WIRE_FIXED32) {
        size = field->type == PDB_WIRE_FIXED64 ? 8 : 4;
    } else {
        return PDB_WIRE_INVALID;
    }
    if (!field->number)
        return PDB_WIRE_INVALID;
    if (status != PDB_WIRE_FIELD)
        return status;
    if (size > (uint64_t)(rest.end - rest.at))
        return PDB_WIRE_CUT;
    wire->at = field->body.end = rest.at + size;
    return PDB_WIRE_FIELD;
}

/* Steps over the next length-delimited field with that number. For detection: its `body` may be cut short. */
static inline bool pdb_wire_find(pdb_wire *rest, uint64_t number, pdb_wire *body) {
    for (pdb_wire_field field;;) {
        pdb_wire_status status = pdb_wire_next(rest, &field);
        if (status == PDB_WIRE_END || status == PDB_WIRE_INVALID)
            return false;
        if (status == PDB_WIRE_CUT)
            rest->at = rest->end;
        if (field.number == number && field.type == PDB_WIRE_BYTES) {
            *body = field.body;
            return true;
        }
    }
}

#endif
