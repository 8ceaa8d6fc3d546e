/* What the formats from before pprof's protobuf share: stacks of addresses, then a map of the process's memory that
 * says what the addresses are. Samples therefore wait until the whole file has been read. */
#ifndef PDB_READ_PPROF_LEGACY_H
#define PDB_READ_PPROF_LEGACY_H

#include "read/reader.h"

enum { PDB_LEGACY_METRICS = 4 };

typedef struct pdb_legacy_sample {
    int64_t values[PDB_LEGACY_METRICS];
    size_t first, count;   /* in `addresses`, leaf first */
    pdb_stack_index stack; /* if the file names the frames, which makes the addresses needless */
    pdb_labels_index labels;
} pdb_legacy_sample;

typedef struct pdb_legacy_mapping {
    uint64_t start, limit, offset;
    pdb_string_index path, build_id;
} pdb_legacy_mapping;

/* Start one with pdb_legacy_new. */
typedef struct pdb_legacy {
    pdb_reading *reading;
    PDB_ARRAY(pdb_legacy_sample) samples;
    PDB_ARRAY(uint64_t) addresses;
    PDB_ARRAY(pdb_legacy_mapping) mappings;
    pdb_map frames; /* from an address to its frame + 1; a reader may add those that it has names for */
} pdb_legacy;

pdb_legacy pdb_legacy_new(pdb_reading *reading);

/* A new sample, valid until the next. The addresses added from now on are its stack. */
pdb_legacy_sample *pdb_legacy_begin(pdb_legacy *legacy);
static inline pdb_legacy_sample *pdb_legacy_last(pdb_legacy *legacy) {
    return &legacy->samples.items[legacy->samples.count - 1];
}
void pdb_legacy_add_address(pdb_legacy *legacy, uint64_t address);
/* Adds each `0x…` in the text, less `back`: 1 turns a return address into one within its call. */
void pdb_legacy_add_addresses(pdb_legacy *legacy, pdb_slice text, uint64_t back);
/* Removes the leaf's caller. */
void pdb_legacy_drop_caller(pdb_legacy *legacy, pdb_legacy_sample *sample);
/* Removes the second copy of the leaf, which a signal handler's unwinder can add. */
void pdb_legacy_drop_repeated_leaves(pdb_legacy *legacy);

/* Sets a heap sample's objects and bytes, from `values[first]`, to the estimates for a mean of `rate` bytes between
 * samples. */
void pdb_legacy_set_heap_values(pdb_legacy *legacy, size_t first, int64_t objects, int64_t bytes, int64_t rate);

/* Reads the whole numbers that stand for the `#` in `pattern` off the start of `text`. White space never matters. */
bool pdb_legacy_scan(pdb_slice *text, const char *pattern, int64_t *numbers);

bool pdb_legacy_starts_map(pdb_slice line);
/* Takes the rest of the input as the memory map. */
void pdb_legacy_read_map(pdb_legacy *legacy);
pdb_frame pdb_legacy_frame_at(const pdb_legacy *legacy, uint64_t address);
/* Reads the map, unless that has been done, and adds the samples to the recording. */
void pdb_legacy_finish(pdb_legacy *legacy);

#endif
