/* Loading label sets from their JSON, and the bounded cache of samples' sets. */
#include "store/tables.h"

const pdb_label_set pdb_no_labels = {.json = "{}"};

/* Takes the text between the next two quotes, which `closer` or a comma must follow. NULL if that is not there. */
static const char *take_quoted(char **at, char closer) {
    char *text = *at + 1, *end = **at == '"' ? strchr(text, '"') : NULL;
    if (!end || (end[1] != closer && (closer != '}' || end[1] != ',')))
        return NULL;
    *end = 0;
    *at = end + 2;
    return text;
}

/* Nearly every set is an object of strings with no escapes, which takes a tenth of the time to read here as in SQL. */
static bool read_plain_labels(pdb_pool *pool, pdb_label_set *set) {
    enum { MAX_LABELS = 32 };
    pdb_stored_label labels[MAX_LABELS];
    size_t count = 0;
    if (*set->json != '{' || strchr(set->json, '\\'))
        return false;
    char *at = pdb_strdup(pool, set->json) + 1;
    for (; at[-1] != '}'; count++) {
        const char *key = take_quoted(&at, ':'), *value = key ? take_quoted(&at, '}') : NULL;
        if (!value || count == MAX_LABELS)
            return false;
        labels[count] = (pdb_stored_label){.key = key, .value = value, .unit = ""};
    }
    if (*at)
        return false;
    set->labels.items = memcpy(PDB_NEW(pool, pdb_stored_label, count), labels, count * sizeof *labels);
    set->labels.count = count;
    return true;
}

pdb_label_set *pdb_read_labels(pdb_pool *pool, profdb *db, int64_t id, sqlite3_stmt *row) {
    pdb_label_set *set = PDB_NEW(pool, pdb_label_set, 1);
    *set = (pdb_label_set){.id = id, .json = pdb_column_text(pool, row, 0)};
    if (read_plain_labels(pool, set))
        return set;
    sqlite3_stmt *label = pdb_sql(db,
                                  "SELECT label.key, coalesce(item.atom, label.atom),"
                                  " (SELECT atom FROM json_each(nullif(?2, '')) WHERE key = label.key)"
                                  " FROM json_each(?1) AS label"
                                  " LEFT JOIN json_each(CASE label.type WHEN 'array' THEN label.value END) AS item",
                                  "ss", set->json, pdb_column_text(pool, row, 1));
    while (pdb_step(label)) {
        bool numeric = sqlite3_column_type(label, 1) == SQLITE_INTEGER;
        /* Sets are small and can be very many, so they start with no spare room. */
        if (!set->labels.items)
            set->labels.items = pdb_resize(pool, NULL, set->labels.capacity = 2, sizeof *set->labels.items);
        PDB_PUSH(pool, set->labels,
                 (pdb_stored_label){.key = pdb_column_text(pool, label, 0),
                                    .value = pdb_column_text(pool, label, 1),
                                    .unit = numeric ? pdb_column_text(pool, label, 2) : "",
                                    .numeric = numeric});
    }
    return set;
}

pdb_label_set *pdb_load_labels(pdb_pool *pool, profdb *db, int64_t id) {
    return pdb_read_labels(pool, db, id,
                           pdb_row_of(db, "label set", "SELECT labels, units FROM label_set WHERE id = ?", id));
}

int pdb_compare_label_keys(const void *left, const void *right) {
    return strcmp(((const pdb_stored_label *)left)->key, ((const pdb_stored_label *)right)->key);
}

const char *pdb_label_value(pdb_pool *pool, const pdb_label_set *set, const char *key) {
    const char *first = NULL;
    pdb_buffer joined = {0};
    PDB_EACH (label, set->labels) {
        if (!pdb_same(label->key, key))
            continue;
        if (!first) {
            first = label->value;
            continue;
        }
        if (!joined.data) {
            joined = pdb_buffer_new(pool);
            pdb_puts(&joined, first);
        }
        pdb_putf(&joined, ",%s", label->value);
    }
    return joined.data ? joined.data : first;
}

const pdb_label_set *pdb_cached_labels(pdb_label_cache *cache, int64_t id) {
    if (!id)
        return &pdb_no_labels;
    if (!cache->positions.pool)
        cache->positions.pool = pdb_pool_new(cache->parent);
    uint32_t position = pdb_map_get(&cache->positions, (uint64_t)id);
    if (position)
        return cache->sets.items[position - 1];
    const pdb_label_set *set = pdb_load_labels(cache->positions.pool, cache->db, id);
    PDB_PUSH(cache->positions.pool, cache->sets, set);
    pdb_map_add(&cache->positions, (uint64_t)id, (uint32_t)cache->sets.count);
    return set;
}

void pdb_trim_label_cache(pdb_label_cache *cache) {
    enum { MAX_SETS = 50000 };
    if (cache->sets.count > MAX_SETS) {
        pdb_pool_free(cache->positions.pool);
        *cache = (pdb_label_cache){cache->parent, cache->db};
    }
}
