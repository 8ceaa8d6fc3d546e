/* The labels that a Java program sets around parts of its code. Pyroscope's agent puts only their ids in the events,
 * and sends the texts beside the file. */
#ifndef PDB_READ_JFR_CONTEXTS_H
#define PDB_READ_JFR_CONTEXTS_H

#include "read/jfr/chunk.h"
#include "read/reader.h"

typedef struct pdb_jfr_contexts pdb_jfr_contexts;

/* NULL if the options have no `jfr_labels`. */
pdb_jfr_contexts *pdb_jfr_contexts_new(pdb_reading *reading);
/* `own`, with the labels of the event's context and the name of its span. */
pdb_labels_index pdb_jfr_context_labels(pdb_jfr_contexts *self, pdb_jfr_value event, pdb_labels_index own);

#endif
