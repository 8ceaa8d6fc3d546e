/* Finding the binary that a profile's module stands for. */
#ifndef PDB_SYMBOLS_MATCHING_H
#define PDB_SYMBOLS_MATCHING_H

#include "symbols/evidence.h"
#include "symbols/symbols.h"

typedef struct pdb_module {
    const char *path, *build_id; /* as the profile has them */
    uint64_t inode;              /* 0 if unknown */
    PDB_ARRAY(uint64_t) numbers; /* its frames' offsets or addresses */
    pdb_seen_calls calls;
    bool from_base;         /* its frames have PDB_FRAME_FROM_BASE */
    bool has_inlined_calls; /* the profiler has read its DWARF already */

    /* What matching finds. */
    const char *found_id; /* the build id of the mapped file, or NULL */
    pdb_binary *binary;   /* or NULL */
    pdb_addressing addressing;
    pdb_module_status status;
} pdb_module;

/* Gives this thread the use of the binaries, until `pool` is freed. */
void pdb_symbolizer_lock(pdb_pool *pool, pdb_symbolizer *symbols);
/* Warnings go to the recording. */
void pdb_match_module(pdb_pool *pool, pdb_module *module, const pdb_symbolizing *how, pdb_recording *recording);

#endif
