/* A pprof file, indexed but not decoded: where its strings, mappings, locations and functions lie.
 * schema/pprof.proto describes the messages. */
#ifndef PDB_READ_PPROF_MESSAGE_H
#define PDB_READ_PPROF_MESSAGE_H

#include "read/reader.h"
#include "read/wire.h"

enum {
    PDB_PPROF_SAMPLE_TYPE = 1,
    PDB_PPROF_SAMPLE,
    PDB_PPROF_MAPPING,
    PDB_PPROF_LOCATION,
    PDB_PPROF_FUNCTION,
    PDB_PPROF_STRING,
    PDB_PPROF_DROP_FRAMES,
    PDB_PPROF_KEEP_FRAMES,
    PDB_PPROF_TIME,
    PDB_PPROF_DURATION,
    PDB_PPROF_PERIOD_TYPE,
    PDB_PPROF_PERIOD,
    PDB_PPROF_COMMENT,
    PDB_PPROF_DEFAULT_TYPE,
    PDB_PPROF_FIELDS,
};

typedef PDB_ARRAY(pdb_wire) pdb_wires;

/* Messages with ids. Most writers number them 1, 2, 3, which needs no map. */
typedef struct pdb_pprof_table {
    pdb_wires messages;
    pdb_map positions; /* from 1 */
} pdb_pprof_table;

typedef struct pdb_pprof_file {
    pdb_reading *reading;
    pdb_wire whole;
    pdb_wire samples; /* from the first sample to the last, with any other fields between them */
    size_t sample_count;
    pdb_wires sample_types, strings, comments;
    pdb_pprof_table mappings, locations, functions;
    pdb_wire period_type;
    uint64_t numbers[PDB_PPROF_FIELDS]; /* the profile's own integers, by field */
} pdb_pprof_file;

pdb_certainty pdb_pprof_detect(const pdb_head *head);
pdb_pprof_file pdb_pprof_index(pdb_reading *reading);

void pdb_pprof_set_place(const pdb_pprof_file *file, const uint8_t *at) __attribute__((cold));
/* Fails, naming the byte. */
#define pdb_pprof_fail(file, at, ...) (pdb_pprof_set_place(file, at), pdb_fail(PROFDB_BAD_INPUT, __VA_ARGS__))
_Noreturn void pdb_pprof_fail_wire(const pdb_pprof_file *file, pdb_wire rest, pdb_wire_status status);

/* Like pdb_wire_next, but false at the end and failing on damage. */
static inline __attribute__((always_inline)) bool pdb_pprof_next(const pdb_pprof_file *file, pdb_wire *wire,
                                                                 pdb_wire_field *field) {
    pdb_wire_status status = pdb_wire_next(wire, field);
    if (status > PDB_WIRE_END)
        pdb_pprof_fail_wire(file, *wire, status);
    return status == PDB_WIRE_FIELD;
}

static inline void pdb_pprof_expect(const pdb_pprof_file *file, const pdb_wire_field *field, unsigned type) {
    if (field->type != type)
        pdb_pprof_fail(file, field->body.at, "field %llu has wire type %u, where pprof has %u",
                       (unsigned long long)field->number, field->type, type);
}

/* Reads a message's integer fields 1 to `count` into `numbers`, from index 0. */
void pdb_pprof_numbers(const pdb_pprof_file *file, pdb_wire message, uint64_t *numbers, size_t count);

/* The position of the message with that id, or PDB_NONE. */
static inline uint32_t pdb_pprof_find(const pdb_pprof_table *table, uint64_t id) {
    if (table->positions.slots)
        return pdb_map_get(&table->positions, id) - 1;
    return id - 1 < table->messages.count ? (uint32_t)(id - 1) : PDB_NONE;
}

#endif
