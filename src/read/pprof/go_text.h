/* Parsing that Go's text profiles and goroutine dumps share: source positions and labels. */
#ifndef PDB_READ_PPROF_GO_TEXT_H
#define PDB_READ_PPROF_GO_TEXT_H

#include "read/reader.h"

/* Sets the frame's file and line from `file:12`, or returns false. */
bool pdb_go_position(pdb_recording *recording, pdb_slice text, pdb_frame *frame);

typedef PDB_ARRAY(pdb_label) pdb_go_labels;
/* Appends the pairs of `{"key":"value", …}`, which are quoted as in Go's source. */
void pdb_go_parse_labels(pdb_reading *reading, pdb_slice text, pdb_go_labels *labels);

#endif
