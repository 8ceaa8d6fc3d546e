/* Judging whether a binary is the one that was profiled, where the profile has no build id. In the right binary, each
 * return address follows a call, and that call leads to the function below it in the stack. */
#ifndef PDB_SYMBOLS_EVIDENCE_H
#define PDB_SYMBOLS_EVIDENCE_H

#include "symbols/binary.h"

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
pdb_evidence pdb_weigh_calls(pdb_pool *pool, const pdb_binary *binary, pdb_addressing addressing,
                             const pdb_seen_calls *calls, bool follow_calls);

#endif
