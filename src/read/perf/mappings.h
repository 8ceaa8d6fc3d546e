/* A layer over the output of `perf script --header --show-mmap-events --show-task-events`, which makes each frame in a
 * binary ready for symbolising. Its address becomes an offset in the binary, a return address moves into its call, and
 * the build id is added to its line. */
#ifndef PDB_READ_PERF_MAPPINGS_H
#define PDB_READ_PERF_MAPPINGS_H

#include "model/recording.h"
#include "read/input.h"

/* `build_ids` is the output of `perf buildid-list`, and `recorded_ns` a time by which the recording had ended. */
pdb_input *pdb_perf_with_build_ids(pdb_input *text, pdb_slice build_ids, int64_t recorded_ns, pdb_recording *recording);

#endif
