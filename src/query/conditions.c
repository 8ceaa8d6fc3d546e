#include "query/conditions.h"

#include "base/buffer.h"
#include "base/regex.h"
#include "query/tallies.h"

typedef struct condition {
    const char *key, *value;
    pdb_regex *regex;
    bool negated, on_samples;
} condition;

struct pdb_conditions {
    PDB_ARRAY(condition) all;
    pdb_map match_cache;
};

static condition parse_condition(pdb_pool *pool, const char *text) {
    size_t key_size = strcspn(text, "=!");
    const char *sign = text + key_size;
    pdb_slice key = pdb_slice_trim((pdb_slice){text, key_size});
    if (!key.size || !*sign || (sign[0] == '!' && sign[1] != '=' && sign[1] != '~'))
        pdb_fail(PROFDB_USAGE, "cannot read the condition '%.200s': write k=v, k!=v, k=~RE or k!~RE", text);
    bool negated = sign[0] == '!', matching = sign[1] == '~';
    pdb_slice value = pdb_slice_of(sign + (negated || matching ? 2 : 1));
    /* `k = v` and `k="v"` are how other tools write it. */
    if (key.size < key_size)
        value = pdb_slice_trim(value);
    if (value.size >= 2 && value.data[0] == '"' && value.data[value.size - 1] == '"')
        value = (pdb_slice){value.data + 1, value.size - 2};
    condition parsed = {pdb_valid_copy(pool, key), pdb_valid_copy(pool, value), .negated = negated};
    if (matching)
        parsed.regex = pdb_regex_new(pool, parsed.value, true, PROFDB_USAGE, "--where");
    return parsed;
}

const char *pdb_equality(pdb_pool *pool, const char *key, const char *value) {
    return pdb_format(pool, *value == '~' || *value == '"' ? "%s=\"%s\"" : "%s=%s", key, value);
}

pdb_conditions *pdb_conditions_new(pdb_pool *pool, const char *const *where) {
    pdb_conditions *conditions = PDB_NEW(pool, pdb_conditions, 1);
    conditions->match_cache.pool = pool;
    for (; pdb_has_items(where); where++)
        PDB_PUSH(pool, conditions->all, parse_condition(pool, *where));
    return conditions;
}

const char *pdb_condition_key(const pdb_conditions *conditions, size_t index) {
    return index < conditions->all.count ? conditions->all.items[index].key : NULL;
}

bool pdb_has_label(const pdb_label_set *set, const char *key) {
    PDB_EACH (label, set->labels)
        if (pdb_same(label->key, key))
            return true;
    return false;
}

static bool value_matches(const condition *test, const char *value) {
    return test->regex ? pdb_regex_matches(test->regex, pdb_slice_of(value)) : pdb_same(value, test->value);
}

/* A repeated key matches if any of its values does. */
static bool holds(const condition *test, const pdb_series *series, const pdb_label_set *sample_labels) {
    const pdb_label_set *set =
        sample_labels && pdb_has_label(sample_labels, test->key) ? sample_labels : series->labels;
    if (!pdb_has_label(set, test->key))
        return value_matches(test, pdb_same(test->key, "service") ? series->service->name : "") != test->negated;
    PDB_EACH (label, set->labels)
        if (pdb_same(label->key, test->key) && value_matches(test, label->value))
            return !test->negated;
    return test->negated;
}

bool pdb_conditions_hold(pdb_conditions *conditions, const pdb_series *series, const pdb_label_set *sample_labels) {
    PDB_EACH (test, conditions->all)
        if (!holds(test, series, sample_labels))
            return false;
    return true;
}

bool pdb_conditions_agree(const pdb_conditions *conditions, const pdb_series *series, const pdb_label_set *labels) {
    pdb_series other = {.service = series->service, .labels = labels};
    PDB_EACH (test, conditions->all)
        if (holds(test, series, NULL) != holds(test, &other, NULL))
            return false;
    return true;
}

static uint64_t series_and_keys(const pdb_measurement *measurement) {
    return pdb_pair((uint32_t)measurement->series->id, (uint32_t)measurement->sample_keys->id);
}

pdb_sample_match pdb_conditions_match(pdb_conditions *conditions, const pdb_measurement *measurement) {
    if (!conditions->all.count)
        return PDB_MATCH_ALL;
    uint32_t known = pdb_map_get(&conditions->match_cache, series_and_keys(measurement));
    if (known)
        return known - 1;
    pdb_sample_match match = PDB_MATCH_ALL;
    PDB_EACH (test, conditions->all)
        if (pdb_has_label(measurement->sample_keys, test->key))
            match = match == PDB_MATCH_NONE ? PDB_MATCH_NONE : PDB_MATCH_SOME;
        else if (!holds(test, measurement->series, NULL))
            match = PDB_MATCH_NONE;
    pdb_map_add(&conditions->match_cache, series_and_keys(measurement), match + 1);
    return match;
}

static bool is_ruled_out(const pdb_conditions *conditions, const pdb_measurement *measurement) {
    PDB_EACH (test, conditions->all) {
        bool about_profile = !test->on_samples || pdb_has_label(measurement->series->labels, test->key) ||
                             pdb_same(test->key, "service");
        if (about_profile && !pdb_has_label(measurement->sample_keys, test->key) &&
            !holds(test, measurement->series, NULL))
            return true;
    }
    return false;
}

bool pdb_conditions_keep(pdb_conditions *conditions, const pdb_measurement *measurement) {
    return pdb_conditions_match(conditions, measurement) != PDB_MATCH_NONE || !is_ruled_out(conditions, measurement);
}

void pdb_conditions_select(pdb_conditions *conditions, pdb_measurements *measurements) {
    PDB_EACH (test, conditions->all) {
        test->on_samples = false;
        PDB_EACH (measurement, *measurements)
            test->on_samples |= pdb_has_label(measurement->sample_keys, test->key);
    }
    size_t kept = 0;
    PDB_EACH (measurement, *measurements)
        if (pdb_conditions_keep(conditions, measurement))
            measurements->items[kept++] = *measurement;
    measurements->count = kept;
}

const char *pdb_explain_unmet(const pdb_resolved_selection *resolved, const pdb_measurements *measurements) {
    pdb_pool *pool = resolved->pool;
    PDB_EACH (test, resolved->conditions->all) {
        bool met = test->regex || test->negated;
        for (size_t at = 0; !met && at < measurements->count; at++)
            met = holds(test, measurements->items[at].series, NULL) ||
                  pdb_has_label(measurements->items[at].sample_keys, test->key);
        if (met)
            continue;
        pdb_interner values = {.pool = pool};
        pdb_indexes ids = pdb_distinct_label_ids(pool, measurements->items, measurements->count);
        PDB_EACH (id, ids)
            PDB_EACH (label, pdb_catalog_labels(resolved->catalog, *id)->labels)
                if (pdb_same(label->key, test->key))
                    pdb_intern_text(&values, label->value);
        if (!values.keys.count)
            continue;
        const char *const *sorted = pdb_sorted_texts(pool, &values);
        const char *likely = pdb_suggest(test->value, sorted);
        pdb_buffer text = pdb_buffer_new(pool);
        pdb_putf(&text, "none in this window has %.100s=%.200s", test->key, test->value);
        if (likely)
            pdb_putf(&text, " (did you mean '%.200s'?)", likely);
        pdb_puts(&text, "; there are: ");
        pdb_put_choices(&text, sorted, 20);
        return text.data;
    }
    return NULL;
}

bool pdb_samples_have_label(const pdb_resolved_selection *resolved, const char *key) {
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->sample_keys && pdb_has_label(measurement->sample_keys, key))
            return true;
    return false;
}

const char *const *pdb_profile_keys(const pdb_resolved_selection *resolved, const char *const *keys) {
    pdb_strings own = {0};
    for (; *keys; keys++)
        if (!pdb_samples_have_label(resolved, *keys))
            PDB_PUSH(resolved->pool, own, *keys);
    return pdb_strings_list(resolved->pool, &own);
}

void pdb_collect_keys(const pdb_measurements *measurements, pdb_interner *keys) {
    pdb_intern_text(keys, "service");
    PDB_EACH (measurement, *measurements) {
        if (measurement > measurements->items && series_and_keys(measurement) == series_and_keys(measurement - 1))
            continue;
        PDB_EACH (label, measurement->series->labels->labels)
            pdb_intern_text(keys, label->key);
        PDB_EACH (label, measurement->sample_keys->labels)
            pdb_intern_text(keys, label->key);
    }
}

static int compare_texts(const void *left, const void *right) {
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

const char *const *pdb_sorted_texts(pdb_pool *pool, const pdb_interner *texts) {
    pdb_strings sorted = {0};
    PDB_EACH (text, texts->keys)
        PDB_PUSH(pool, sorted, text->data);
    PDB_SORT(sorted, compare_texts);
    return pdb_strings_list(pool, &sorted);
}
