/* Finding or adding label sets.
 *
 * An absorbed stretch needs its series' labels only to know that series again. So a set that nothing else uses is
 * masked: each value is replaced by its digest. A set has one row, masked or not, and keeps its id as it changes
 * between the two. It is unmasked when its true labels are written again. */
#include "store/sample_labels.h"

#include "base/json_writer.h"

#define MASK_UNIT "profdb-digest"
/* A row's digest has 32 bits. A masked set's lies above those, so that the index finds such sets. */
#define IS_MASKED "digest > 2147483647"
static const int64_t MASKED_DIGEST_OFFSET = INT64_C(1) << 32;

static void put_label_json(pdb_buffer *out, const pdb_stored_label *labels, size_t count) {
    pdb_json_writer json = {.out = out, .minimal_escapes = true};
    pdb_json_begin_object(&json, NULL);
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && pdb_same(labels[end].key, labels[start].key);)
            end++;
        bool repeated = end - start > 1;
        if (repeated)
            pdb_json_begin_array(&json, labels[start].key);
        for (const pdb_stored_label *label = labels + start; label < labels + end; label++)
            (label->numeric ? pdb_json_put_raw : pdb_json_put_string)(&json, repeated ? NULL : label->key,
                                                                      label->value);
        if (repeated)
            pdb_json_end_array(&json);
    }
    pdb_json_end_object(&json);
}

/* Nothing, if no label has a unit. */
static void put_unit_json(pdb_buffer *out, const pdb_stored_label *labels, size_t count) {
    pdb_json_writer json = {.out = out, .minimal_escapes = true};
    const char *previous = NULL;
    for (const pdb_stored_label *label = labels; label < labels + count; label++) {
        if (!label->numeric || !label->unit || !*label->unit || (previous && pdb_same(previous, label->key)))
            continue;
        if (!previous)
            pdb_json_begin_object(&json, NULL);
        pdb_json_put_string(&json, label->key, label->unit);
        previous = label->key;
    }
    if (previous)
        pdb_json_end_object(&json);
}

typedef struct label_row {
    pdb_buffer key; /* in the writer's cache */
    const char *json, *units;
    int64_t digest;
} label_row;

static label_row plain_row(pdb_pool *pool, const pdb_stored_label *labels, size_t count) {
    pdb_buffer key = pdb_buffer_new(pool);
    pdb_putc(&key, 'L');
    put_label_json(&key, labels, count);
    pdb_putc(&key, 0);
    size_t units_start = key.size;
    put_unit_json(&key, labels, count);
    return (label_row){.key = key,
                       .json = key.data + 1,
                       .units = key.size > units_start ? key.data + units_start : NULL,
                       .digest = (int32_t)pdb_hash(key.data, key.size)};
}

const char *pdb_labels_json(pdb_pool *pool, const pdb_label_set *set) {
    return plain_row(pool, set->labels.items, set->labels.count).json;
}

static bool is_masked(const pdb_stored_label *label) {
    return label->numeric && label->unit && pdb_same(label->unit, MASK_UNIT);
}

/* Each value is masked by itself, so that relabelling can still change one label of the set. */
static label_row masked_row(pdb_pool *pool, const pdb_stored_label *labels, size_t count) {
    pdb_stored_label *masked = PDB_NEW(pool, pdb_stored_label, count);
    for (size_t at = 0; at < count; at++) {
        masked[at] = labels[at];
        if (is_masked(&labels[at]))
            continue;
        label_row alone = plain_row(pool, &labels[at], 1);
        masked[at].value = pdb_format(pool, "%lld", (long long)(pdb_hash(alone.key.data, alone.key.size) >> 1));
        masked[at].unit = MASK_UNIT;
        masked[at].numeric = true;
    }
    label_row row = plain_row(pool, masked, count);
    row.digest += MASKED_DIGEST_OFFSET;
    return row;
}

uint64_t pdb_labels_digest(pdb_pool *pool, const pdb_label_set *set) {
    pdb_buffer key = masked_row(pool, set->labels.items, set->labels.count).key;
    return pdb_hash(key.data, key.size);
}

static int64_t find_row(profdb *db, label_row row) {
    return pdb_run(pdb_sql(db, "SELECT id FROM label_set WHERE labels = ? AND units IS ? AND digest = ?", "ssi",
                           row.json, row.units, row.digest));
}

/* Replaces the row with that id, or with 0 adds one. Returns its id. */
static int64_t store_row(profdb *db, int64_t id, label_row row) {
    return pdb_insert(pdb_sql(db, "INSERT OR REPLACE INTO label_set VALUES (?, ?, ?, ?)", "nssi", id, row.json,
                              row.units, row.digest));
}

uint32_t pdb_write_labels(pdb_writer *writer, const pdb_stored_label *labels, size_t count) {
    if (!count)
        return 0;
    profdb *db = writer->db;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    label_row row = plain_row(pool, labels, count);
    int64_t *id = pdb_cached_id(writer, &row.key);
    if (!*id)
        *id = find_row(db, row);
    if (!*id) {
        bool any_masked = pdb_run(pdb_sql(db, "SELECT 1 FROM label_set WHERE " IS_MASKED " LIMIT 1", ""));
        *id = store_row(db, any_masked ? find_row(db, masked_row(pool, labels, count)) : 0, row);
    }
    if (*id >= PDB_FIRST_TAGGED_ID)
        pdb_fail(PROFDB_LIMIT, "the warehouse has reached its limit of 2^31 label sets");
    pdb_pool_free(pool);
    return (uint32_t)*id;
}

/* Puts every set into the writer's cache under its masked form, since no index leads from that to the true labels. */
static void cache_masked_forms(pdb_pool *pool, pdb_writer *writer) {
    pdb_buffer last_cached = pdb_buffer_new(pool);
    pdb_puts(&last_cached, "L:last masked");
    sqlite3_stmt *ids = pdb_sql(writer->db, "SELECT id FROM label_set WHERE id > ? ORDER BY id", "i",
                                *pdb_cached_id(writer, &last_cached));
    while (pdb_step(ids)) {
        pdb_pool *scratch = pdb_pool_new(pool);
        const pdb_label_set *set = pdb_load_labels(scratch, writer->db, pdb_column_int(ids, 0));
        label_row row = masked_row(scratch, set->labels.items, set->labels.count);
        *pdb_cached_id(writer, &row.key) = set->id;
        *pdb_cached_id(writer, &last_cached) = set->id;
        pdb_pool_free(scratch);
    }
}

int64_t pdb_write_absorbed_labels(pdb_writer *writer, const pdb_label_set *set) {
    bool any_masked = false;
    PDB_EACH (label, set->labels)
        any_masked |= is_masked(label);
    if (!any_masked)
        return pdb_write_labels(writer, set->labels.items, set->labels.count);
    pdb_pool *pool = pdb_pool_new(writer->pool);
    label_row row = masked_row(pool, set->labels.items, set->labels.count);
    int64_t id = find_row(writer->db, row);
    if (!id) {
        cache_masked_forms(pool, writer);
        id = *pdb_cached_id(writer, &row.key);
    }
    id = id ? id : store_row(writer->db, 0, row);
    pdb_pool_free(pool);
    return id;
}

void pdb_mask_absorbed_labels(pdb_pool *pool, profdb *db) {
    if (!pdb_run(pdb_sql(db, "SELECT 1 FROM absorbed_stretch LIMIT 1", "")))
        return;
    sqlite3_stmt *row = pdb_sql(db,
                                "SELECT id FROM label_set WHERE id <> 0 AND NOT " IS_MASKED
                                " AND id IN (SELECT label_set_id FROM series EXCEPT SELECT label_set_id FROM series"
                                " WHERE EXISTS (SELECT 1 FROM measurement WHERE series_id = series.id)"
                                " EXCEPT SELECT label_set_id FROM sample_group WHERE label_set_id"
                                " EXCEPT SELECT keys_id FROM vector WHERE keys_id) AND NOT " PDB_MAY_BE_TEMPLATE,
                                "");
    pdb_ids ids = pdb_collect_ids(pool, row);
    PDB_EACH (id, ids) {
        const pdb_label_set *set = pdb_load_labels(pool, db, *id);
        store_row(db, *id, masked_row(pool, set->labels.items, set->labels.count));
    }
}
