/* Finding the binary that a profile's module stands for. */
#ifndef PDB_SYMBOLS_MATCHING_H
#define PDB_SYMBOLS_MATCHING_H

#include "symbols/binary.h"
#include "symbols/symbols.h"

/* evidence.c */

/* How a profile's numbers stand for a binary's addresses. */
typedef struct pdb_addressing {
    enum { PDB_FROM_FILE, PDB_FROM_BASE, PDB_FROM_ZERO } origin; /* offsets, distances from its start, or addresses */
    bool after_calls; /* a caller's is the return address itself, and not the last byte of the call */
} pdb_addressing;

typedef struct pdb_seen_call {
    uint64_t caller, callee; /* the callee is 0 if it lies in another binary */
} pdb_seen_call;

typedef PDB_ARRAY(pdb_seen_call) pdb_seen_calls;

typedef struct pdb_evidence {
    size_t returns, misplaced; /* distinct return addresses, and those that follow no call */
    bool calls_lead_elsewhere;
} pdb_evidence;

/* 0 if there is no code there. */
uint64_t pdb_address_in(const pdb_binary *binary, pdb_addressing addressing, uint64_t number);
/* It finds no returns where it has no code, or does not know the processor. */
pdb_evidence pdb_check_call_sites(pdb_pool *pool, const pdb_binary *binary, pdb_addressing addressing,
                                  const pdb_seen_calls *calls, bool follow_calls);

/* matching.c */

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
