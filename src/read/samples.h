/* The steps in making a sample that several readers share: its frames, its labels and the metric for idle time. */
#ifndef PDB_READ_SAMPLES_H
#define PDB_READ_SAMPLES_H

#include "model/recording.h"

/* Appends to the frames of a stack that is being read, and fails as soon as they pass the limit on depth. */
static inline void pdb_push_frame(const pdb_recording *recording, pdb_pool *pool, pdb_indexes *frames, uint32_t frame) {
    if (frames->count >= (size_t)recording->limits.depth)
        pdb_recording_fail_depth(recording);
    PDB_PUSH(pool, *frames, frame);
}

static inline const char *pdb_leaf_name(const pdb_recording *recording, pdb_stack_index stack) {
    return pdb_recording_string_at(recording, pdb_recording_leaf(recording, stack)->name);
}

enum { PDB_MAX_TEXT_LABELS = 4 };

typedef struct pdb_text_label {
    const char *key;
    pdb_string_index text;
} pdb_text_label;

/* The set of those labels whose text is not empty: PDB_TEXT_LABELS(recording, {"pid", pid}, {"tid", tid}). */
#define PDB_TEXT_LABELS(recording, ...) pdb_text_labels(recording, (pdb_text_label[PDB_MAX_TEXT_LABELS]){__VA_ARGS__})
static inline pdb_labels_index pdb_text_labels(pdb_recording *recording, const pdb_text_label *given) {
    pdb_label labels[PDB_MAX_TEXT_LABELS];
    size_t count = 0;
    for (size_t at = 0; at < PDB_MAX_TEXT_LABELS; at++)
        if (given[at].text)
            labels[count++] = (pdb_label){pdb_recording_text(recording, given[at].key), given[at].text};
    return pdb_recording_labels(recording, labels, count);
}

/* The metric for time in which a sampled thread had nothing to do, which is never part of its CPU time. */
static inline uint32_t pdb_idle_metric(pdb_recording *recording) {
    return pdb_recording_metric(recording, "idle", "idle", "nanoseconds");
}

#endif
