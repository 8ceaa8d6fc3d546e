/* The parts that the readers of OTLP profiles in protobuf and in JSON share. */
#ifndef PDB_READ_OTLP_OTLP_H
#define PDB_READ_OTLP_OTLP_H

#include "otlp.pb-c.h"
#include "read/json/cursor.h"

/* layout.c */

/* Whether the bytes start as a message of profiles does, in any release. */
pdb_certainty pdb_otlp_detect(pdb_slice start);

/* Both give a message in the layout of 1.10, and fail on one that is too old or that could be read in two ways. */
const Otlp__Profiles *pdb_otlp_unpack(pdb_pool *pool, pdb_slice bytes);
/* The bytes are from pdb_protobuf_from_json. */
const Otlp__Profiles *pdb_otlp_unpack_json(pdb_pool *pool, pdb_slice bytes);

/* Visits a list of an unpacked message: PDB_OTLP_EACH (sample, profile, samples). */
#define PDB_OTLP_EACH(item, message, list)                        \
    for (__typeof__((message)->list + 0)(item) = (message)->list; \
         (item) && (item) < (message)->list + (message)->n_##list; (item)++)

/* dictionary.c */

/* References let one byte of a file stand for many frames or labels, so a file has a budget of them. */
typedef struct pdb_otlp_budget {
    const pdb_input *input;
    int64_t expanded; /* the bytes of messages that were compressed by themselves */
    int64_t spent;
} pdb_otlp_budget;

void pdb_otlp_charge(pdb_otlp_budget *budget, size_t items);

/* One message's tables, and what their entries have become in the recording. */
typedef struct pdb_otlp_dictionary {
    pdb_pool *pool;
    pdb_recording *recording;
    const Otlp__Dictionary *tables;
    pdb_otlp_budget *budget;
    pdb_string_index *strings;
    pdb_stack_index *stacks;
    pdb_label *attributes;
    struct pdb_otlp_mapping *mappings;
    struct pdb_otlp_location *locations;
    pdb_indexes frames;
    PDB_ARRAY(pdb_label) pending_labels; /* of the label set being made */
} pdb_otlp_dictionary;

pdb_otlp_dictionary *pdb_otlp_dictionary_new(pdb_pool *pool, pdb_recording *recording, const Otlp__Dictionary *tables,
                                             pdb_otlp_budget *budget);

pdb_string_index pdb_otlp_string(pdb_otlp_dictionary *self, int32_t index);
pdb_stack_index pdb_otlp_stack(pdb_otlp_dictionary *self, int32_t index);

/* Each gives a label with the key 0 if the attribute is empty, or is no text, number or truth value. */
pdb_label pdb_otlp_attribute(pdb_otlp_dictionary *self, int64_t index);
pdb_label pdb_otlp_resource_attribute(pdb_otlp_dictionary *self, const Otlp__KeyValue *attribute);

/* labels.c */

typedef struct pdb_otlp_resource {
    pdb_string_index service, host; /* or 0 */
    pdb_labels_index of_profiles, of_samples;
} pdb_otlp_resource;

/* `resource` may be NULL. */
pdb_otlp_resource pdb_otlp_resource_of(pdb_otlp_dictionary *self, const Otlp__Resource *resource);

/* The labels of samples: those of `outer`, and the attributes, which win over them. */
pdb_labels_index pdb_otlp_profile_labels(pdb_otlp_dictionary *self, pdb_labels_index outer,
                                         const Otlp__Profile *profile);
pdb_labels_index pdb_otlp_sample_labels(pdb_otlp_dictionary *self, pdb_labels_index outer, const Otlp__Sample *sample);

/* profiles.c */

typedef struct pdb_otlp_file pdb_otlp_file;

pdb_otlp_file *pdb_otlp_file_new(pdb_reading *reading);
/* Counts a message that was compressed by itself towards the file's limit. */
void pdb_otlp_count_expanded(pdb_otlp_file *file, size_t bytes);
/* Each adds one message. `pool` is the message's, and may be freed afterwards. */
void pdb_otlp_add(pdb_otlp_file *file, pdb_pool *pool, pdb_slice bytes);
void pdb_otlp_add_json(pdb_otlp_file *file, pdb_pool *pool, pdb_json *json);
/* Fails with PROFDB_NOT_FOUND if no message had a profile. */
void pdb_otlp_finish(pdb_otlp_file *file);

#endif
