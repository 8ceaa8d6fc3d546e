/* perf's frame lines as the recording's frames. A line that has been seen before costs one lookup. */
#ifndef PDB_READ_PERF_FRAMES_H
#define PDB_READ_PERF_FRAMES_H

#include "base/buffer.h"
#include "read/perf/lines.h"
#include "read/perf/stack_cache.h"
#include "read/samples.h"

typedef struct pdb_perf_frames {
    pdb_recording *recording;
    pdb_pool *pool;
    pdb_perf_cache lines; /* those that give one frame; a JIT's map may name several */
    pdb_indexes chain;    /* of the sample being read, leaf first */
    pdb_buffer name;
    bool for_symbolizing; /* a frame that has a symbol keeps its address even without a build id */
} pdb_perf_frames;

static inline pdb_perf_frames pdb_perf_frames_new(pdb_recording *recording, pdb_pool *pool) {
    recording->keeps_addresses = true;
    return (pdb_perf_frames){
        .recording = recording, .pool = pool, .lines = {.pool = pool}, .name = pdb_buffer_new(pool)};
}

/* Appends the line's frames to the chain. False if it is no frame line. */
bool pdb_perf_frames_add(pdb_perf_frames *frames, pdb_slice line);
/* Places the chain's frame at `position` in its source file. */
void pdb_perf_frames_locate(pdb_perf_frames *frames, size_t position, const pdb_perf_source *source);
/* Older perfs print C++ parameters. Newer ones and pprof do not, and their names should match. */
pdb_slice pdb_perf_without_parameters(pdb_slice symbol);

#endif
