/* Finding or adding files and functions, and turning frames into labels. */
#include "store/identity/identity.h"

pdb_identity_rules *pdb_load_identity_rules(pdb_pool *pool, profdb *db) {
    pdb_identity_rules *rules = pdb_identity_rules_new(pool);
    pdb_name_rules own = pdb_load_name_rules(pool, db);
    PDB_EACH (rule, own)
        pdb_identity_rules_add(rules, rule->kind, rule->pattern, rule->replacement);
    return rules;
}

pdb_identity_cache *pdb_identity_cache_of(pdb_writer *writer) {
    if (!writer->identity) {
        pdb_pool *pool = pdb_pool_new(writer->pool);
        pdb_identity_cache *cache = PDB_NEW(pool, pdb_identity_cache, 1);
        *cache = (pdb_identity_cache){.pool = pool, .rules = pdb_load_identity_rules(pool, writer->db)};
        cache->files_in_service.pool = cache->copied_marks.pool = pool;
        cache->joined_labels.pool = cache->shared_positions.pool = pool;
        writer->identity = cache;
    }
    return writer->identity;
}

static int64_t short_digest(const char *text) {
    return (int32_t)pdb_hash(text, strlen(text));
}

int64_t pdb_name_digest(const char *name, const char *file) {
    return (int32_t)(pdb_mix(pdb_hash(name, strlen(name))) ^ pdb_hash(file, strlen(file)));
}

int64_t pdb_path_flags(const pdb_path_identity *path) {
    return (path->kept ? PDB_FILE_KEPT : 0) | (path->rewritten ? PDB_FILE_REWRITTEN : 0) |
           (pdb_same(path->sure, path->guessed) ? 0 : PDB_FILE_WATCHED);
}

/* A sighting's marks hold twice an id. */
static uint32_t checked_id(int64_t id) {
    if (id <= 0 || id >= PDB_NODE_LIMIT / 2)
        pdb_fail(PROFDB_LIMIT, "the warehouse has reached its limit of 2^30 functions");
    return (uint32_t)id;
}

uint32_t pdb_write_file(pdb_writer *writer, const char *path) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_buffer key = pdb_buffer_new(pool);
    pdb_putc(&key, 'P');
    pdb_puts(&key, path);
    int64_t *id = pdb_cached_id(writer, &key);
    if (!*id)
        *id = pdb_run(pdb_sql(writer->db, "SELECT id FROM frame_file WHERE path = ?", "s", path));
    if (!*id) {
        pdb_path_identity stable = pdb_stable_path(pool, pdb_identity_cache_of(writer)->rules, path);
        *id = pdb_insert(pdb_sql(writer->db,
                                 "INSERT INTO frame_file VALUES (NULL, ?1, nullif(?2, ?1), nullif(?3, ?1),"
                                 " nullif(?3, ?1), ?4, NULL)",
                                 "sssi", path, stable.sure, stable.guessed, pdb_path_flags(&stable)));
    }
    pdb_pool_free(pool);
    return checked_id(*id);
}

static void watch_file(pdb_writer *writer, int64_t id, int64_t flags) {
    pdb_run(pdb_sql(writer->db, "UPDATE frame_file SET flags = flags | ?1 WHERE id = ?2 AND flags & ?1 <> ?1", "ii",
                    flags, id));
    writer->naming.urgent |= sqlite3_changes(writer->db->connection) > 0;
}

/* Only a file that has a function in common with another can turn out to be that one. */
static bool watch_namesakes(pdb_writer *writer, int64_t stem, int64_t file_id) {
    int64_t other = pdb_run(pdb_sql(writer->db, "SELECT file_id FROM function WHERE stem = ? AND file_id NOT IN (0, ?)",
                                    "ii", stem, file_id));
    if (other) {
        watch_file(writer, other, PDB_FILE_WATCHED);
        watch_file(writer, file_id, PDB_FILE_WATCHED);
    }
    return other;
}

static const char *text_or(pdb_pool *pool, sqlite3_stmt *query, const char *otherwise) {
    const char *text = pdb_step(query) ? pdb_column_text(pool, query, 0) : otherwise;
    sqlite3_reset(query);
    return text;
}

static int64_t add_function(pdb_writer *writer, pdb_pool *pool, const pdb_raw_function *raw, pdb_function_ref *ref,
                            int64_t free_id) {
    profdb *db = writer->db;
    int64_t file_id = ref->file_id;
    pdb_symbol_identity symbol = pdb_stable_symbol(pool, pdb_identity_cache_of(writer)->rules, raw);
    const char *file =
        text_or(pool, pdb_sql(db, "SELECT coalesce(shown, path) FROM frame_file WHERE id = ?", "i", file_id), "");
    const char *name =
        pdb_function_name(pool, symbol.name, symbol.carries_file ? file : "", (pdb_position){.line = raw->start_line});
    if (ref->anonymous) {
        /* Until the sightings have been weighed, it is taken for the one that last had its position. */
        name = text_or(pool,
                       pdb_sql(db,
                               "SELECT name FROM function WHERE start_line = ? AND start_line > 0 AND start_column = ?"
                               " AND file = ? ORDER BY id DESC",
                               "iis", raw->start_line, raw->column, file),
                       name);
        watch_file(writer, file_id, PDB_FILE_WATCHED | PDB_FILE_HAS_ANONYMOUS);
        writer->naming.urgent = true;
    }
    bool has_namesake = file_id && watch_namesakes(writer, short_digest(symbol.stem), file_id);
    writer->naming.new_functions++;
    writer->naming.new_namesakes += has_namesake && pdb_same(file, raw->file);
    ref->noisy = symbol.noisy || !pdb_same(file, raw->file);
    int64_t flags = (raw->unqualified ? PDB_FUNCTION_UNQUALIFIED : 0) | (symbol.noisy ? PDB_FUNCTION_NOISY : 0);
    int64_t id =
        pdb_insert(pdb_sql(db, "INSERT OR REPLACE INTO function VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                           "nssisiiiiii", free_id, name, file, pdb_name_digest(name, file), raw->symbol, file_id,
                           raw->start_line, raw->column, flags, short_digest(raw->symbol), short_digest(symbol.stem)));
    if (!writer->naming.first_function_id)
        writer->naming.first_function_id = id;
    return id;
}

pdb_function_ref pdb_write_function(pdb_writer *writer, const pdb_raw_function *given, int64_t free_id) {
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_function_ref ref = {.file_id = *given->file ? pdb_write_file(writer, given->file) : 0};
    ref.anonymous = ref.file_id && pdb_known_line(given->start_line) && pdb_same(given->symbol, PDB_ANONYMOUS);
    pdb_raw_function raw = *given;
    raw.start_line = ref.anonymous ? raw.start_line : 0;
    raw.column = ref.anonymous ? pdb_known_line(raw.column) : 0;

    pdb_buffer key = pdb_buffer_new(pool);
    uint32_t numbers[] = {ref.file_id, (uint32_t)raw.start_line, (uint32_t)raw.column, raw.unqualified};
    pdb_putc(&key, 'F');
    pdb_put(&key, numbers, sizeof numbers);
    pdb_puts(&key, raw.symbol);
    /* The cache holds the id, negated if the function is noisy. */
    int64_t *id = pdb_cached_id(writer, &key);
    if (!*id)
        *id = pdb_run(pdb_sql(writer->db,
                              "SELECT iif(flags & 2 OR file <> ?, -id, id) FROM function INDEXED BY function_by_symbol"
                              " WHERE file_id = ? AND symbol_digest = ? AND symbol = ? AND start_line = ?"
                              " AND start_column = ? AND flags & 1 = ?",
                              "siisiii", raw.file, (int64_t)ref.file_id, short_digest(raw.symbol), raw.symbol,
                              raw.start_line, raw.column, (int64_t)raw.unqualified));
    if (!*id) {
        int64_t added = add_function(writer, pool, &raw, &ref, free_id);
        *id = ref.noisy ? -added : added;
    }
    ref.noisy = *id < 0;
    ref.id = checked_id(ref.noisy ? -*id : *id);
    pdb_pool_free(pool);
    return ref;
}

pdb_raw_function pdb_column_raw_function(pdb_pool *pool, sqlite3_stmt *row) {
    return (pdb_raw_function){.symbol = pdb_column_text(pool, row, 0),
                              .file = pdb_column_text(pool, row, 1),
                              .start_line = pdb_column_int(row, 2),
                              .column = pdb_column_int(row, 3),
                              .unqualified = pdb_column_int(row, 4)};
}

/* A frame with a file is code, and so is one in a binary, unless its name leaves no doubt. */
const pdb_label_frame *pdb_labels_of_frame(pdb_writer *writer, const char *name, const char *file, const char *module) {
    pdb_identity_cache *cache = pdb_identity_cache_of(writer);
    const pdb_label_frame *frame = *file ? NULL : pdb_frame_labels(cache->pool, cache->rules, name);
    return frame && (frame->kind == PDB_ID_LABEL || !*module) ? frame : NULL;
}

static int compare_keys(const void *left, const void *right) {
    const pdb_stored_label *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    order = order ? order : b->numeric - a->numeric;
    return order || a->numeric ? order : strcmp(a->value, b->value);
}

/* `key` names the combination, so that it is worked out once. */
static uint32_t join_labels(pdb_writer *writer, uint64_t key, uint32_t outer_id, const pdb_label_frame *frame,
                            uint32_t own_id) {
    pdb_map *joined = &pdb_identity_cache_of(writer)->joined_labels;
    uint32_t known = pdb_map_get(joined, key);
    if (known)
        return known;
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_label_set all = {0};
    PDB_EACH (label, pdb_catalog_labels(writer->catalog, own_id)->labels)
        PDB_PUSH(pool, all.labels, *label);
    for (size_t at = 0; frame && at < frame->labels.count; at++)
        PDB_PUSH(
            pool, all.labels,
            (pdb_stored_label){.key = frame->labels.items[at].key, .value = frame->labels.items[at].value, .unit = ""});
    PDB_EACH (label, pdb_catalog_labels(writer->catalog, outer_id)->labels)
        if (!pdb_label_value(pool, &all, label->key))
            PDB_PUSH(pool, all.labels, *label);
    PDB_SORT(all.labels, compare_keys);
    uint32_t id = pdb_write_labels(writer, all.labels.items, all.labels.count);
    pdb_pool_free(pool);
    return pdb_map_add(joined, key, id);
}

uint32_t pdb_add_frame_labels(pdb_writer *writer, uint32_t outer_id, const pdb_label_frame *frame) {
    if (!frame->labels.count)
        return outer_id;
    return join_labels(writer, pdb_mix((uintptr_t)frame) + outer_id, outer_id, frame, 0);
}

uint32_t pdb_add_own_labels(pdb_writer *writer, uint32_t outer_id, uint32_t own_id) {
    if (!outer_id || !own_id)
        return outer_id + own_id;
    return join_labels(writer, pdb_pair(own_id, outer_id), outer_id, NULL, own_id);
}
