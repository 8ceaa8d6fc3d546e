/* Which of OTLP's attributes name the service, which tell series apart, and which only label samples. */
#ifndef PDB_READ_OTLP_LABELS_H
#define PDB_READ_OTLP_LABELS_H

#include "read/otlp/dictionary.h"

/* Start one for each message, as `{pool, recording, dictionary, allowance}`. */
typedef struct pdb_otlp_labels {
    pdb_pool *pool;
    pdb_recording *recording;
    pdb_otlp_dictionary *dictionary;
    pdb_otlp_allowance *allowance;
    PDB_ARRAY(pdb_label) gathered;
} pdb_otlp_labels;

typedef struct pdb_otlp_resource {
    pdb_string_index service, host; /* or 0 */
    pdb_labels_index of_profiles, of_samples;
} pdb_otlp_resource;

/* `resource` may be NULL. */
pdb_otlp_resource pdb_otlp_resource_of(pdb_otlp_labels *self, const Otlp__Resource *resource);

/* The labels of samples: those of `outer`, and the attributes, which win over them. */
pdb_labels_index pdb_otlp_profile_labels(pdb_otlp_labels *self, pdb_labels_index outer, const Otlp__Profile *profile);
pdb_labels_index pdb_otlp_sample_labels(pdb_otlp_labels *self, pdb_labels_index outer, const Otlp__Sample *sample);

#endif
