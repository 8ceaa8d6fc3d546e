/* Making `label_summary` rows, and reading values by sample label: from those, or else from the plain rows.
 *
 * A summary is a record that has, for each value of one key: whether the samples have the key at all, the value, its
 * total, and its entries by path. A value that all of the vector's samples have has no entries of its own. */
#include "store/sample_labels.h"

/* A summary pays only if it is much quicker to read than the rows, and a vector's must not outweigh those. */
enum { MIN_ROWS = 32, MIN_ROWS_PER_VALUE = 4, MAX_SUMMARIES = 6 };

static bool has_labels(const pdb_rows *rows) {
    PDB_EACH (row, *rows)
        if (row->labels_id)
            return true;
    return false;
}

void pdb_cache_paths(pdb_value_reader *reader, const pdb_rows *rows, const pdb_entries *by_path) {
    reader->path_positions.pool = reader->pool;
    for (size_t at = 0, end = has_labels(rows) ? rows->count : 0; at < end; at++)
        if (pdb_map_index(&reader->path_positions, rows->items[at].stack, reader->paths.count) == reader->paths.count)
            PDB_PUSH(reader->pool, reader->paths, pdb_pair(by_path->items[at].node, by_path->items[at].line));
}

/* One key's values among the sets of a vector. */
typedef struct key_values {
    const char *key;
    bool is_excluded;
    pdb_interner values;
    pdb_indexes of_set; /* 1 + the value's number, or 0 if the set lacks the key; it ends at the last set that has it */
} key_values;

typedef struct key_statistics {
    pdb_pool *pool;
    size_t max_values;
    pdb_interner names;
    PDB_ARRAY(key_values) keys;
    uint32_t *set_of_row;
} key_statistics;

static void add_set(key_statistics *found, const pdb_label_set *set, uint32_t number) {
    PDB_EACH (label, set->labels) {
        uint32_t at = pdb_intern_text(&found->names, label->key);
        while (at >= found->keys.count)
            PDB_PUSH(found->pool, found->keys,
                     (key_values){.key = pdb_interner_text(&found->names, at), .values.pool = found->pool});
        key_values *own = &found->keys.items[at];
        own->is_excluded |= label->numeric || pdb_is_placeholder(label) || own->of_set.count > number;
        if (own->is_excluded)
            continue;
        while (own->of_set.count < number)
            PDB_PUSH(found->pool, own->of_set, 0);
        PDB_PUSH(found->pool, own->of_set, pdb_intern_text(&own->values, label->value) + 1);
        own->is_excluded = own->values.keys.count > found->max_values;
    }
}

static pdb_buffer summarise_key(const key_statistics *found, const key_values *key, pdb_value_reader *reader,
                                const pdb_rows *rows) {
    pdb_pool *pool = pdb_pool_new(found->pool);
    size_t count = key->values.keys.count + 1;
    pdb_entries *lists = PDB_NEW(pool, pdb_entries, count);
    for (size_t at = 0; at < rows->count; at++) {
        uint32_t set = found->set_of_row[at];
        pdb_entries *list = &lists[set < key->of_set.count ? key->of_set.items[set] : 0];
        pdb_entry entry = pdb_cached_path(reader, rows->items[at].stack);
        entry.value = rows->items[at].value;
        PDB_PUSH(pool, *list, entry);
    }
    pdb_buffer record = pdb_buffer_new(reader->pool);
    for (size_t value = 0; value < count; value++) {
        if (!lists[value].count)
            continue;
        pdb_int128 total = 0;
        PDB_EACH (entry, lists[value])
            total = pdb_add(total, entry->value);
        pdb_record_put_number(&record, value != 0);
        pdb_record_put_slice(&record, value ? key->values.keys.items[value - 1] : pdb_slice_of(""));
        pdb_record_put_number(&record, total);
        if (lists[value].count == rows->count)
            pdb_record_put_slice(&record, pdb_slice_of(""));
        else
            pdb_record_put_entries(&record, &lists[value], PDB_PATHS);
    }
    pdb_record_seal(&record);
    pdb_pool_free(pool);
    return record;
}

static int fewest_values_first(const void *left, const void *right) {
    const key_values *a = left, *b = right;
    return a->values.keys.count != b->values.keys.count ? PDB_ORDER(a->values.keys.count, b->values.keys.count)
                                                        : strcmp(a->key, b->key);
}

pdb_label_summaries pdb_summarise_labels(pdb_value_reader *reader, pdb_label_cache *sets, const pdb_rows *rows) {
    pdb_label_summaries made = {0};
    if (rows->count < MIN_ROWS || !has_labels(rows))
        return made;
    pdb_pool *pool = pdb_scratch();
    key_statistics found = {.pool = pool,
                            .max_values = rows->count / MIN_ROWS_PER_VALUE,
                            .names.pool = pool,
                            .set_of_row = PDB_NEW(pool, uint32_t, rows->count)};
    pdb_map numbers = {.pool = pool};
    for (size_t at = 0; at < rows->count; at++) {
        uint32_t id = pdb_template_of(reader->db, rows->items[at].labels_id), next = (uint32_t)numbers.used;
        if ((found.set_of_row[at] = pdb_map_index(&numbers, id, next)) < next)
            continue;
        pdb_trim_label_cache(sets);
        add_set(&found, pdb_cached_labels(sets, id), next);
    }
    PDB_SORT(found.keys, fewest_values_first);
    PDB_EACH (key, found.keys)
        if (!key->is_excluded && made.count < MAX_SUMMARIES)
            PDB_PUSH(reader->pool, made,
                     (pdb_label_summary){pdb_strdup(reader->pool, key->key), summarise_key(&found, key, reader, rows)});
    pdb_pool_free(pool);
    return made;
}

/* The samples that have one value of the key. */
typedef struct section {
    bool has_key;
    pdb_slice value, entries;
    pdb_int128 total;
} section;

static section take_section(pdb_slice *rest) {
    section taken = {.has_key = pdb_record_take_number(rest)};
    taken.value = pdb_record_take_slice(rest);
    taken.total = pdb_record_take_number(rest);
    taken.entries = pdb_record_take_slice(rest);
    return taken;
}

static void digest_entries(void *digest, const pdb_entry *entries, size_t count) {
    for (size_t at = 0; at < count; at++)
        *(uint64_t *)digest = pdb_mix(*(uint64_t *)digest + pdb_hash(&entries[at], sizeof *entries));
}

uint64_t pdb_label_summary_digest(pdb_slice record) {
    uint64_t sum = 0;
    for (pdb_slice rest = pdb_record_open(record); rest.size;) {
        section each = take_section(&rest);
        uint64_t digest = pdb_hash(each.value.data, each.value.size) + pdb_mix((uint64_t)each.total) + each.has_key;
        if (each.entries.size)
            pdb_entries_unpack(each.entries, PDB_PATHS, 1, digest_entries, &digest);
        sum += pdb_mix(digest);
    }
    return sum;
}

/* The one key of the samples' that the visitor looks at, or NULL. */
static const char *only_key(const pdb_measurement *measurement, const char *const *wanted) {
    const char *found = NULL;
    PDB_EACH (label, measurement->sample_keys->labels)
        if (!wanted || pdb_index_of(label->key, wanted) >= 0) {
            if (found)
                return NULL;
            found = label->key;
        }
    return found;
}

/* False if the vector has no summary that will do. */
static bool read_summary(pdb_value_reader *reader, const pdb_plan_step *step, pdb_sum_visitor visitor) {
    const char *key = reader->level == PDB_STACKS ? NULL : only_key(step->term.measurement, visitor.keys);
    sqlite3_stmt *row = key ? pdb_sql(reader->db, "SELECT sections FROM label_summary WHERE vector_id = ? AND key = ?",
                                      "is", step->term.measurement->vector_id, key)
                            : NULL;
    if (!row || !pdb_step(row))
        return false;
    pdb_pool *pool = pdb_scratch();
    pdb_buffer value = pdb_buffer_new(pool);
    for (pdb_slice rest = pdb_record_open(pdb_column_bytes(row, 0)); rest.size;) {
        section each = take_section(&rest);
        pdb_buffer_set_size(&value, 0);
        pdb_put(&value, each.value.data, each.value.size);
        pdb_stored_label label = {.key = key, .value = value.data, .unit = ""};
        pdb_label_set set = {.id = PDB_TRANSIENT_ID, .labels = {&label, each.has_key}};
        if (!visitor.begin(visitor.context, &step->term, &set))
            continue;
        if (reader->level == PDB_ROOT)
            reader->sink(reader->context, &(pdb_entry){.value = pdb_multiply(each.total, step->multiplier)}, 1);
        else if (each.entries.size)
            pdb_entries_unpack(each.entries, PDB_PATHS, step->multiplier, reader->sink, reader->context);
        else
            pdb_read_plan_step(reader, step);
    }
    pdb_pool_free(pool);
    return true;
}

typedef struct tagged_reader {
    pdb_pool *pool;
    pdb_value_reader *values;
    pdb_label_cache *sets;
    const pdb_term *term;
    pdb_sum_visitor visitor;
    pdb_label_set whole;
} tagged_reader;

static bool wants_tags(const pdb_label_set *template, const char *const *wanted) {
    PDB_EACH (label, template->labels)
        if (pdb_is_placeholder(label) && (!wanted || pdb_index_of(label->key, wanted) >= 0))
            return true;
    return false;
}

static void deliver_tagged(void *context, pdb_entry entry, pdb_slice text) {
    tagged_reader *reader = context;
    pdb_tagged_set tagged;
    pdb_parse_tagged_set(text, &tagged);
    const pdb_label_set *set = pdb_cached_labels(reader->sets, tagged.template_id);
    if (wants_tags(set, reader->visitor.keys)) {
        pdb_fill_template(reader->pool, set, &tagged, &reader->whole);
        set = &reader->whole;
    }
    if (reader->visitor.begin(reader->visitor.context, reader->term, set))
        pdb_deliver_samples(reader->values, &entry, 1);
}

void pdb_read_by_labels(pdb_value_reader *reader, pdb_label_cache *sets, const pdb_plan_step *step,
                        pdb_sum_visitor visitor) {
    pdb_poll();
    if (read_summary(reader, step, visitor))
        return;
    tagged_reader tagged = {
        .pool = pdb_scratch(), .values = reader, .sets = sets, .term = &step->term, .visitor = visitor};
    for (sqlite3_stmt *group = pdb_groups_of(reader->db, step->term.measurement->vector_id); pdb_step(group);) {
        int64_t id = pdb_column_int(group, 0), labels_id = pdb_column_int(group, 1);
        pdb_trim_label_cache(sets);
        if (labels_id == PDB_TAGGED_GROUP)
            pdb_read_tagged_samples(reader->db, id, step->multiplier, deliver_tagged, &tagged);
        else if (visitor.begin(visitor.context, &step->term, pdb_cached_labels(sets, labels_id)))
            pdb_read_samples(reader->db, id, step->multiplier, pdb_deliver_samples, reader);
    }
    pdb_pool_free(tagged.pool);
}
