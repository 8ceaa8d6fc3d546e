/* Grouping samples by the values of labels, as --by does. */
#include "base/buffer.h"
#include "query/compaction_warnings.h"
#include "query/conditions.h"
#include "query/merge.h"
#include "query/tallies.h"

typedef struct group {
    const char **values;
    const pdb_label_set *labels;
} group;

struct pdb_grouping {
    pdb_pool *pool;
    const char *const *keys;
    size_t key_count;
    pdb_map by_ids;
    pdb_interner by_values;
    pdb_buffer joined;
    PDB_ARRAY(group) groups;
};

pdb_grouping *pdb_grouping_new(pdb_pool *pool, pdb_resolved_selection **selections, size_t selection_count,
                               const char *const *keys) {
    pdb_grouping *grouping = PDB_NEW(pool, pdb_grouping, 1);
    *grouping = (pdb_grouping){.pool = pool,
                               .keys = keys,
                               .by_ids = {.pool = pool},
                               .by_values = {.pool = pool},
                               .joined = pdb_buffer_new(pool)};
    for (size_t at = 0; at < selection_count; at++)
        pdb_split_tallies_by_labels(selections[at], keys);
    pdb_interner known = {.pool = pool};
    size_t measurements = 0;
    for (size_t at = 0; keys && at < selection_count; at++) {
        pdb_collect_keys(&selections[at]->measurements, &known);
        measurements += selections[at]->measurements.count;
    }
    for (const char *key; keys && (key = keys[grouping->key_count]); grouping->key_count++) {
        if (pdb_index_of(key, keys) != (int)grouping->key_count)
            pdb_fail(PROFDB_USAGE, "the field '%.200s' is given twice", key);
        bool dropped = false;
        for (size_t at = 0; at < selection_count; at++)
            dropped |= pdb_warn_of_dropped_label(selections[at], &selections[at]->measurements, key);
        if (measurements && !dropped && pdb_interned(&known, key, strlen(key)) == PDB_NONE)
            pdb_fail_unknown(pool, PROFDB_USAGE, "field", key, pdb_sorted_texts(pool, &known));
    }
    return grouping;
}

bool pdb_grouping_splits(const pdb_grouping *grouping, const pdb_measurement *measurement) {
    for (size_t at = 0; at < grouping->key_count; at++)
        if (pdb_has_label(measurement->sample_keys, grouping->keys[at]))
            return true;
    return !grouping->keys && measurement->sample_keys->id;
}

static uint32_t group_by_values(pdb_grouping *grouping, const pdb_series *series, const pdb_label_set *labels) {
    pdb_buffer_set_size(&grouping->joined, 0);
    for (size_t at = 0; at < grouping->key_count; at++) {
        const char *key = grouping->keys[at], *value = pdb_label_value(grouping->pool, labels, key);
        if (!value && !(value = pdb_label_value(grouping->pool, series->labels, key)))
            value = pdb_same(key, "service") ? series->service->name : "";
        pdb_put(&grouping->joined, value, strlen(value) + 1);
    }
    uint32_t number = pdb_intern(&grouping->by_values, grouping->joined.data, grouping->joined.size);
    if (number < grouping->groups.count)
        return number;
    const char **values = PDB_NEW(grouping->pool, const char *, grouping->key_count + 1);
    const char *value = pdb_interner_text(&grouping->by_values, number);
    for (size_t at = 0; at < grouping->key_count; at++, value += strlen(value) + 1)
        values[at] = value;
    PDB_PUSH(grouping->pool, grouping->groups, (group){.values = values, .labels = &pdb_no_labels});
    return number;
}

static uint32_t group_by_set(pdb_grouping *grouping, const pdb_label_set *labels) {
    pdb_pool *pool = grouping->pool;
    pdb_buffer_set_size(&grouping->joined, 0);
    PDB_EACH (label, labels->labels)
        pdb_putf(&grouping->joined, "%s%c%s%c%s%c%d", label->key, 0, label->value, 0, label->unit, 0, label->numeric);
    uint32_t number = pdb_intern(&grouping->by_values, grouping->joined.data, grouping->joined.size);
    if (number < grouping->groups.count)
        return number;
    pdb_label_set *kept = PDB_NEW(pool, pdb_label_set, 1);
    kept->labels.items = PDB_NEW(pool, pdb_stored_label, labels->labels.count);
    const char *text = pdb_interner_text(&grouping->by_values, number);
    PDB_EACH (label, labels->labels) {
        const char *value = text + strlen(text) + 1, *unit = value + strlen(value) + 1;
        kept->labels.items[kept->labels.count++] =
            (pdb_stored_label){.key = text, .value = value, .unit = unit, .numeric = label->numeric};
        text = unit + strlen(unit) + 2;
    }
    PDB_PUSH(pool, grouping->groups, (group){.labels = kept});
    return number;
}

uint32_t pdb_grouping_of(pdb_grouping *grouping, const pdb_series *series, const pdb_label_set *labels) {
    uint64_t ids = pdb_pair(grouping->keys ? (uint32_t)series->id : 0, (uint32_t)labels->id);
    uint32_t known = labels->id == PDB_TRANSIENT_ID ? 0 : pdb_map_get(&grouping->by_ids, ids);
    if (known)
        return known - 1;
    uint32_t number = grouping->keys ? group_by_values(grouping, series, labels) : group_by_set(grouping, labels);
    if (labels->id != PDB_TRANSIENT_ID)
        pdb_map_add(&grouping->by_ids, ids, number + 1);
    return number;
}

const char *const *pdb_grouping_keys(const pdb_grouping *grouping) {
    return grouping->keys;
}

uint32_t pdb_grouping_of_measurement(pdb_grouping *grouping, const pdb_measurement *measurement) {
    return pdb_grouping_of(grouping, measurement->series, &pdb_no_labels);
}

const char *const *pdb_grouping_values(const pdb_grouping *grouping, uint32_t number) {
    return grouping->groups.items[number].values;
}

const pdb_label_set *pdb_grouping_labels(const pdb_grouping *grouping, uint32_t number) {
    return grouping->groups.items[number].labels;
}
