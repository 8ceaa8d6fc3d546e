/* The labels that a Java program sets around parts of its code. Pyroscope's agent puts only their ids in the events,
 * and sends the texts beside the file. */
#include "read/jfr/jfr.h"

#include "pyroscope.pb-c.h"
#include "read/protobuf.h"

enum { MAX_BYTES = 32 << 20, MAX_LABELS = 128 };

struct pdb_jfr_contexts {
    pdb_pool *pool;
    pdb_recording *recording;
    const Pyroscope__LabelsSnapshot *snapshot;
    pdb_map contexts; /* from ids, to positions plus 1 */
    pdb_map strings;  /* from ids, to the recording's */
    pdb_interner seen;
    pdb_indexes label_sets; /* by `seen` */
};

pdb_jfr_contexts *pdb_jfr_contexts_new(pdb_reading *reading) {
    pdb_slice bytes = {reading->options->jfr_labels, reading->options->jfr_labels_length};
    if (!bytes.data || !bytes.size)
        return NULL;
    pdb_pool *pool = reading->scratch;
    pdb_jfr_contexts *self = PDB_NEW(pool, pdb_jfr_contexts, 1);
    *self =
        (pdb_jfr_contexts){pool, reading->recording, .contexts.pool = pool, .strings.pool = pool, .seen.pool = pool};
    self->snapshot = pdb_protobuf_read(pool, &pyroscope__labels_snapshot__descriptor, bytes, false, MAX_BYTES,
                                       &(int64_t){PDB_MAX_UNPACKED});
    for (uint32_t at = 0; at < self->snapshot->n_contexts; at++)
        pdb_map_add(&self->contexts, (uint64_t)self->snapshot->contexts[at]->id, at + 1);
    for (size_t at = 0; at < self->snapshot->n_strings; at++) {
        const Pyroscope__StringEntry *entry = self->snapshot->strings[at];
        if (*entry->text)
            pdb_map_add(&self->strings, (uint64_t)entry->id, pdb_recording_text(self->recording, entry->text));
    }
    return self;
}

static pdb_labels_index new_labels(pdb_jfr_contexts *self, uint32_t position, pdb_string_index span,
                                   pdb_labels_index own) {
    const Pyroscope__Context *context = position ? self->snapshot->contexts[position - 1]->context : NULL;
    size_t given = context ? context->n_labels : 0, count;
    const pdb_label *known = pdb_recording_labels_at(self->recording, own, &count);
    if (count + given >= MAX_LABELS)
        pdb_fail(PROFDB_LIMIT, "a sample has more than the limit of %d labels", MAX_LABELS);
    pdb_label labels[MAX_LABELS];
    memcpy(labels, known, count * sizeof *labels);
    for (size_t at = 0; at < given; at++) {
        pdb_label label = {pdb_map_get(&self->strings, (uint64_t)context->labels[at]->key_id),
                           pdb_map_get(&self->strings, (uint64_t)context->labels[at]->value_id)};
        if (label.key && label.text)
            labels[count++] = label;
    }
    if (span)
        labels[count++] = (pdb_label){pdb_recording_text(self->recording, "span_name"), span};
    return pdb_recording_labels(self->recording, labels, count);
}

/* The id 0 means none. */
static uint32_t look_up(const pdb_map *map, pdb_jfr_value event, const char *field) {
    int64_t id = pdb_jfr_integer(pdb_jfr_get(event, field));
    return id ? pdb_map_get(map, (uint64_t)id) : 0;
}

pdb_labels_index pdb_jfr_context_labels(pdb_jfr_contexts *self, pdb_jfr_value event, pdb_labels_index own) {
    uint32_t key[] = {look_up(&self->contexts, event, "contextId"), look_up(&self->strings, event, "spanName"), own};
    uint32_t at = pdb_intern(&self->seen, key, sizeof key);
    if (at == self->label_sets.count) {
        pdb_labels_index labels = new_labels(self, key[0], key[1], own);
        PDB_PUSH(self->pool, self->label_sets, labels);
    }
    return self->label_sets.items[at];
}
