/* A message's dictionary as the recording's strings, stacks and labels. Each entry is converted once, when it is first
 * needed. Any index may be given: one that is beyond its table fails. */
#ifndef PDB_READ_OTLP_DICTIONARY_H
#define PDB_READ_OTLP_DICTIONARY_H

#include "read/otlp/layout.h"

/* References let one byte of a file stand for many frames or labels, so a file has an allowance of them. */
typedef struct pdb_otlp_allowance {
    const pdb_input *input;
    int64_t expanded; /* the bytes of messages that were compressed by themselves */
    int64_t spent;
} pdb_otlp_allowance;

void pdb_otlp_spend(pdb_otlp_allowance *allowance, size_t items);

typedef struct pdb_otlp_dictionary pdb_otlp_dictionary;

pdb_otlp_dictionary *pdb_otlp_dictionary_new(pdb_pool *pool, pdb_recording *recording, const Otlp__Dictionary *tables,
                                             pdb_otlp_allowance *allowance);

pdb_string_index pdb_otlp_string(pdb_otlp_dictionary *self, int32_t index);
pdb_stack_index pdb_otlp_stack(pdb_otlp_dictionary *self, int32_t index);

/* Each gives a label with the key 0 if the attribute is empty, or is no text, number or truth value. */
pdb_label pdb_otlp_attribute(pdb_otlp_dictionary *self, int64_t index);
pdb_label pdb_otlp_resource_attribute(pdb_otlp_dictionary *self, const Otlp__KeyValue *attribute);

#endif
