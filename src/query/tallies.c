#include "query/tallies.h"

#include "base/clock.h"
#include "query/conditions.h"

bool pdb_split_tallies(pdb_resolved_selection *resolved, pdb_measurements *measurements, pdb_tally_test *test,
                       const void *context) {
    bool any = false;
    for (size_t at = 0; at < measurements->count;) {
        if (!measurements->items[at].tally || test(resolved, &measurements->items[at], context)) {
            at++;
            continue;
        }
        pdb_measurement whole = measurements->items[at];
        measurements->items[at] = measurements->items[--measurements->count];
        pdb_catalog_split(resolved->catalog, &whole, resolved->pool, measurements);
        any = true;
    }
    return any;
}

/* Messages list the keys that a selection has, so a tally must not hide any. */
static bool has_same_keys(const pdb_label_set *a, const pdb_label_set *b) {
    for (size_t at = 0; at < a->labels.count && at < b->labels.count; at++)
        if (!pdb_same(a->labels.items[at].key, b->labels.items[at].key))
            return false;
    return a->labels.count == b->labels.count;
}

static bool meets_conditions_alike(pdb_resolved_selection *resolved, const pdb_measurement *tally,
                                   const void *context) {
    const char *key;
    (void)context;
    if (tally->tally->uniform)
        return true;
    for (size_t at = 0; (key = pdb_condition_key(resolved->conditions, at)); at++)
        if (pdb_has_label(tally->sample_keys, key))
            return false;
    PDB_EACH (id, tally->tally->label_ids) {
        const pdb_label_set *labels = pdb_catalog_labels(resolved->catalog, *id);
        if (!has_same_keys(labels, tally->series->labels) ||
            !pdb_conditions_agree(resolved->conditions, tally->series, labels))
            return false;
    }
    return true;
}

void pdb_split_tallies_by_conditions(pdb_resolved_selection *resolved, pdb_measurements *measurements) {
    if (!pdb_condition_key(resolved->conditions, 0))
        return;
    pdb_catalog_preload_labels(resolved->catalog, measurements);
    pdb_split_tallies(resolved, measurements, meets_conditions_alike, NULL);
}

static bool is_one_group(pdb_resolved_selection *resolved, const pdb_measurement *tally, const void *keys) {
    const pdb_label_set *own = tally->series->labels;
    if (tally->tally->uniform)
        return true;
    for (const char *const *key = keys; key && *key; key++)
        if (pdb_has_label(tally->sample_keys, *key))
            return false;
    if (!keys)
        return !tally->sample_keys->id;
    PDB_EACH (id, tally->tally->label_ids) {
        const pdb_label_set *labels = pdb_catalog_labels(resolved->catalog, *id);
        if (!has_same_keys(labels, own))
            return false;
        for (size_t at = 0; at < own->labels.count; at++)
            if (pdb_index_of(own->labels.items[at].key, keys) >= 0 &&
                !pdb_same(own->labels.items[at].value, labels->labels.items[at].value))
                return false;
    }
    return true;
}

void pdb_split_tallies_by_labels(pdb_resolved_selection *resolved, const char *const *keys) {
    pdb_catalog_preload_labels(resolved->catalog, &resolved->measurements);
    if (pdb_split_tallies(resolved, &resolved->measurements, is_one_group, keys))
        pdb_sort_measurements(&resolved->measurements);
}

static bool is_in_one_step(pdb_resolved_selection *resolved, const pdb_measurement *tally, const void *step_ns) {
    (void)resolved;
    return pdb_step_start(tally->time_ns, *(const int64_t *)step_ns) ==
           pdb_step_start(tally->tally->last_ns, *(const int64_t *)step_ns);
}

void pdb_split_tallies_by_steps(pdb_resolved_selection *resolved, int64_t step_ns) {
    if (pdb_split_tallies(resolved, &resolved->measurements, is_in_one_step, &step_ns))
        pdb_sort_measurements(&resolved->measurements);
}

void pdb_split_tallies_by_times(pdb_resolved_selection *resolved, size_t times) {
    static const int64_t steps[] = {PDB_DAY, PDB_HOUR, PDB_MINUTE, 1};
    const pdb_measurements *all = &resolved->measurements;
    for (size_t round = 0; round < PDB_COUNT(steps); round++) {
        size_t distinct = 0;
        for (size_t at = 0; at < all->count; at++)
            distinct += !at || all->items[at].time_ns != all->items[at - 1].time_ns;
        if (distinct >= times)
            return;
        pdb_split_tallies_by_steps(resolved, steps[round]);
    }
}

static int compare_measurements(const void *left, const void *right) {
    const pdb_measurement *a = left, *b = right;
    int order = pdb_profile_order(a, b);
    return order ? order : strcmp(a->series->metric->name, b->series->metric->name);
}

void pdb_sort_measurements(pdb_measurements *measurements) {
    for (size_t at = 1; at < measurements->count; at++)
        if (compare_measurements(&measurements->items[at - 1], &measurements->items[at]) > 0) {
            PDB_SORT(*measurements, compare_measurements);
            return;
        }
}

int64_t pdb_last_time_ns(const pdb_measurement *measurements, size_t count) {
    int64_t last_ns = measurements[count - 1].time_ns;
    for (size_t at = 0; at < count; at++)
        if (measurements[at].tally && measurements[at].tally->last_ns > last_ns)
            last_ns = measurements[at].tally->last_ns;
    return last_ns;
}
