/* The mark of stacks that were estimated from pairs of caller and callee. It is a sample label, so it goes wherever the
 * samples go: into compacted periods, other warehouses and pprof files. */
#ifndef PDB_MODEL_ESTIMATES_H
#define PDB_MODEL_ESTIMATES_H

#include "model/recording.h"

/* The label's key, and the code of the warning. */
#define PDB_ESTIMATED_KEY "estimated_paths"
/* How an export in a format without labels says so. */
#define PDB_ESTIMATED_NOTE "call paths are estimates"

static inline pdb_labels_index pdb_estimated_labels(pdb_recording *recording) {
    pdb_label mark = {pdb_recording_text(recording, PDB_ESTIMATED_KEY), pdb_recording_text(recording, "true")};
    return pdb_recording_labels(recording, &mark, 1);
}

#endif
