/* The distinct values of the profile labels of many measurements. A tally of sixteen days keeps its own, in order, so a
 * listing merges a few lists instead of loading every set of labels. */
#include "store/tallies.h"

static int label_order(const void *left, const void *right) {
    const pdb_stored_label *a = left, *b = right;
    return a->key == b->key || pdb_same(a->key, b->key) ? strverscmp(a->value, b->value) : strverscmp(a->key, b->key);
}

static pdb_label_set values_of_sets(pdb_catalog *catalog, pdb_pool *pool, pdb_indexes ids) {
    pdb_interner seen = {.pool = pool};
    pdb_buffer pair = pdb_buffer_new(pool);
    pdb_label_set values = {0};
    PDB_EACH (id, ids)
        PDB_EACH (label, pdb_catalog_labels(catalog, *id)->labels) {
            pdb_buffer_set_size(&pair, 0);
            pdb_put(&pair, label->key, strlen(label->key) + 1);
            pdb_puts(&pair, label->value);
            if (pdb_intern(&seen, pair.data, pair.size) == values.labels.count)
                PDB_PUSH(pool, values.labels, *label);
        }
    PDB_SORT(values.labels, label_order);
    return values;
}

/* Each key and each value ends with a zero byte. A key starts with '=', or is empty if it is the one before. */
pdb_slice pdb_pack_label_values(pdb_catalog *catalog, pdb_pool *pool, pdb_indexes ids) {
    pdb_label_set values = values_of_sets(catalog, pool, ids);
    pdb_buffer record = pdb_buffer_new(pool);
    PDB_EACH (label, values.labels) {
        if (label == values.labels.items || !pdb_same(label->key, label[-1].key))
            pdb_putf(&record, "=%s", label->key);
        pdb_putc(&record, 0);
        pdb_put(&record, label->value, strlen(label->value) + 1);
    }
    pdb_record_seal(&record);
    return pdb_buffer_slice(&record);
}

static pdb_label_set values_of_tally(profdb *db, pdb_pool *pool, int64_t row_id) {
    sqlite3_stmt *row = pdb_sql(db, "SELECT label_values FROM tally WHERE id = ?", "i", row_id);
    pdb_slice record = pdb_record_open(pdb_step(row) ? pdb_column_bytes(row, 0) : (pdb_slice){0});
    const char *at = pdb_strndup(pool, record.data, record.size), *end = at + record.size, *key = "";
    pdb_label_set values = {0};
    for (const char *value; at < end && (value = at + strlen(at) + 1) < end; at = value + strlen(value) + 1) {
        key = *at ? at + 1 : key;
        PDB_PUSH(pool, values.labels, (pdb_stored_label){.key = key, .value = value});
    }
    return values;
}

static pdb_label_set merged(pdb_pool *pool, const pdb_label_set *lists, size_t count) { /* NOLINT(misc-no-recursion) */
    if (count < 2)
        return count ? *lists : pdb_no_labels;
    pdb_label_set a = merged(pool, lists, count / 2), b = merged(pool, lists + count / 2, count - count / 2), all = {0};
    size_t in_b = 0;
    PDB_EACH (label, a.labels) {
        int order = 1;
        for (; in_b < b.labels.count && (order = label_order(&b.labels.items[in_b], label)) < 0; in_b++)
            PDB_PUSH(pool, all.labels, b.labels.items[in_b]);
        in_b += order == 0;
        PDB_PUSH(pool, all.labels, *label);
    }
    for (; in_b < b.labels.count; in_b++)
        PDB_PUSH(pool, all.labels, b.labels.items[in_b]);
    return all;
}

pdb_indexes pdb_distinct_label_ids(pdb_pool *pool, const pdb_measurement *measurements, size_t count) {
    if (count == 1 && measurements->tally)
        return measurements->tally->label_ids;
    pdb_map seen = {.pool = pool};
    pdb_indexes ids = {0};
    for (const pdb_measurement *each = measurements; each < measurements + count; each++) {
        uint32_t own = (uint32_t)each->series->labels->id;
        pdb_indexes held = each->tally ? each->tally->label_ids : (pdb_indexes){.items = &own, .count = 1};
        PDB_EACH (id, held)
            if (pdb_map_index(&seen, *id, ids.count) == ids.count)
                PDB_PUSH(pool, ids, *id);
    }
    return ids;
}

pdb_label_set pdb_catalog_label_values(pdb_catalog *catalog, pdb_pool *pool, const pdb_measurement *measurements,
                                       size_t count) {
    PDB_ARRAY(pdb_label_set) lists = {0};
    pdb_measurements others = {0};
    for (const pdb_measurement *each = measurements; each < measurements + count; each++)
        if (each->tally && each->tally->label_values_id)
            PDB_PUSH(pool, lists, values_of_tally(catalog->db, pool, each->tally->label_values_id));
        else
            PDB_PUSH(pool, others, *each);
    if (others.count) {
        pdb_catalog_preload_labels(catalog, &others);
        PDB_PUSH(pool, lists, values_of_sets(catalog, pool, pdb_distinct_label_ids(pool, others.items, others.count)));
    }
    return merged(pool, lists.items, lists.count);
}
