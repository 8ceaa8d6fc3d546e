/* Storing a finished recording. */
#ifndef PDB_STORE_RECORDINGS_H
#define PDB_STORE_RECORDINGS_H

#include "store/writer.h"

/* Digests of a recording's frames and stacks by their content. They let the writer find a whole stack with one
 * look-up, and any thread can work them out. */
typedef struct pdb_content_keys {
    pdb_digest *frames, *stacks;
} pdb_content_keys;

pdb_content_keys pdb_content_keys_of(pdb_pool *pool, const pdb_recording *recording);

typedef struct pdb_placement {
    int64_t source_id;
    int64_t time_ns; /* of the recording's start */
    double work;
} pdb_placement;

/* Each of the recording's profiles has its service, labels and duration settled. */
void pdb_write_recording(pdb_writer *writer, const pdb_recording *recording, pdb_content_keys keys,
                         pdb_placement placement);
/* Whether it holds a cumulative profile that falls among those that compaction has added up. */
bool pdb_recording_splits_compacted(pdb_writer *writer, const pdb_recording *recording, int64_t time_ns);

#endif
