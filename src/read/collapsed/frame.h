/* The ways in which profilers write one frame of a collapsed stack. */
#ifndef PDB_READ_COLLAPSED_FRAME_H
#define PDB_READ_COLLAPSED_FRAME_H

#include "read/reader.h"

/* The frame's index. Austin's `file:function:line` is read only in a file that says it is Austin's. */
uint32_t pdb_collapsed_frame(pdb_recording *recording, pdb_slice text, bool austin);

#endif
