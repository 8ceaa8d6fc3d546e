/* The rules, functions and frames of a cluster. A read copies those that it needs into a temporary file, which then
 * derives their names just as any warehouse does (see store/identity). */
#include "store/cluster/reading.h"

/* Beyond so many, a sample of the sightings decides which paths and anonymous functions succeed each other. */
enum { MAX_SIGHTINGS = 50000 };

#define FUNCTION_COLUMNS "function_id, symbol, file, anonymous_line, anonymous_column, unqualified"

/* Where collectors disagree, the rule that was shipped last holds. */
static void store_rules(pdb_pool *pool, pdb_writer *writer, pdb_slice rows) {
    pdb_interner seen = {.pool = pool};
    pdb_name_rules for_names = {0};
    while (rows.size)
        for (pdb_slice own = pdb_take_string(&rows); own.size;) {
            const char *kind = pdb_take_text(pool, &own), *pattern = pdb_take_text(pool, &own);
            const char *outcome = pdb_take_text(pool, &own);
            size_t known = seen.keys.count;
            int name_kind = pdb_index_of(kind, pdb_identity_kinds);
            if (pdb_intern_text(&seen, pdb_format(pool, "%s %s", kind, pattern)) < known)
                continue;
            if (pdb_index_of(kind, pdb_rule_scopes) >= 0)
                pdb_store_rule(writer->db, (pdb_stored_rule){.category = outcome, .scope = kind, .pattern = pattern});
            else if (name_kind >= PDB_ID_REWRITE_NAME)
                PDB_PUSH(pool, for_names,
                         (pdb_name_rule){.kind = name_kind, .pattern = pattern, .replacement = outcome});
            else
                pdb_fail_reply();
        }
    if (for_names.count)
        pdb_store_name_rules(writer, &for_names);
}

/* Takes FUNCTION_COLUMNS, and returns the cluster's id. */
static uint64_t take_function(pdb_pool *pool, pdb_cluster_read *read, pdb_slice *rows, pdb_stored_frame *frame) {
    uint64_t id = pdb_take_number(rows, 8);
    frame->raw.symbol = pdb_take_text(pool, rows);
    frame->raw.file = pdb_take_text(pool, rows);
    frame->raw.start_line = pdb_take_int(rows);
    frame->raw.column = pdb_take_int(rows);
    frame->raw.unqualified = pdb_take_number(rows, 1);
    pdb_map *functions = &read->levels[PDB_PATHS].symbols;
    frame->function_id = pdb_map_get(functions, id);
    if (!frame->function_id)
        frame->function_id = pdb_map_add(functions, id, pdb_write_function(read->symbols, &frame->raw, 0).id);
    return id;
}

/* Returns the marks that sightings have for them, by the cluster's id. */
static pdb_map load_all_functions(pdb_pool *pool, pdb_cluster_read *read) {
    pdb_map marks = {.pool = pool};
    pdb_slice rows =
        pdb_fetch(pool, read->cluster,
                  "SELECT DISTINCT " FUNCTION_COLUMNS ", start_line, raw_name FROM %s.frames ORDER BY function_id",
                  read->cluster->database);
    while (rows.size) {
        pdb_stored_frame frame = {0};
        uint64_t id = take_function(pool, read, &rows, &frame);
        frame.start_line = pdb_take_int(&rows);
        frame.raw_name = pdb_take_text(pool, &rows);
        pdb_write_frame(read->symbols, (uint32_t)frame.function_id, &frame);
        if (*frame.raw.file)
            pdb_map_add(&marks, pdb_hash_text(frame.raw.file),
                        pdb_file_mark(pdb_write_file(read->symbols, frame.raw.file)));
        if (frame.raw.start_line)
            pdb_map_add(&marks, id, pdb_anonymous_mark((uint32_t)frame.function_id));
        pdb_poll();
    }
    return marks;
}

static void load_sightings(pdb_pool *pool, pdb_cluster_read *read, const pdb_map *marks) {
    const char *database = read->cluster->database;
    pdb_slice rows = pdb_fetch(pool, read->cluster,
                               "SELECT sum(weight) FROM %s.measurements FINAL WHERE bitAnd(flags, %d) AND NOT gone",
                               database, PDB_ROW_DEFAULT);
    int64_t stride = 1, count = rows.size ? pdb_take_int(&rows) : 0;
    while (count / stride > MAX_SIGHTINGS)
        stride *= 2;
    rows = pdb_fetch(pool, read->cluster,
                     "SELECT service, sightings FROM %s.measurements FINAL PREWHERE intHash64(id) %% %lld = 0"
                     " WHERE notEmpty(sightings) AND NOT gone",
                     database, (long long)stride);
    while (rows.size) {
        pdb_pool *scratch = pdb_scratch();
        pdb_sighting_place place = {.service_id = pdb_write_service(read->symbols, pdb_take_text(scratch, &rows))};
        for (pdb_slice own = pdb_take_string(&rows); own.size;) {
            pdb_sighting sighting = {.seen.pool = scratch};
            place.time_ns = pdb_take_int(&own);
            place.version = pdb_take_int(&own);
            for (size_t left = pdb_take_length(&own); left--;) {
                uint32_t mark = pdb_map_get(marks, pdb_take_number(&own, 8));
                if (mark)
                    pdb_sight_mark(&sighting, mark);
            }
            pdb_write_sighting(read->symbols, &sighting, place);
        }
        pdb_pool_free(scratch);
        pdb_poll();
    }
}

static bool always(void *context, const pdb_seen_file *a, const pdb_seen_file *b) {
    (void)context, (void)a, (void)b;
    return true;
}

/* Whether there are anonymous functions, or two files that the rules guess to be one. */
static bool has_guessed_names(pdb_pool *pool, pdb_cluster_read *read, pdb_identity_rules *rules) {
    pdb_slice rows = pdb_fetch(pool, read->cluster, "SELECT file, max(anonymous_line) FROM %s.frames GROUP BY file",
                               read->cluster->database);
    pdb_map sure_paths = {.pool = pool};
    while (rows.size) {
        pdb_path_identity path = pdb_stable_path(pool, rules, pdb_take_text(pool, &rows));
        uint32_t sure = (uint32_t)pdb_hash_text(path.sure) | 1;
        if (pdb_take_int(&rows) || pdb_map_add(&sure_paths, pdb_hash_text(path.guessed), sure) != sure)
            return true;
    }
    return false;
}

/* Whether a service has a function in two files whose paths are so alike that one may have succeeded the other. */
static bool has_alike_files(pdb_pool *pool, pdb_cluster_read *read, pdb_identity_rules *rules) {
    pdb_slice rows =
        pdb_fetch(pool, read->cluster,
                  "SELECT DISTINCT arraySort(groupUniqArray(file)) AS files FROM %s.frames WHERE file != ''"
                  " GROUP BY service, stem HAVING length(files) > 1",
                  read->cluster->database);
    while (rows.size) {
        size_t count = pdb_take_length(&rows);
        pdb_seen_file *files = PDB_NEW(pool, pdb_seen_file, count);
        for (size_t at = 0; at < count; at++)
            files[at].path = pdb_stable_path(pool, rules, pdb_take_text(pool, &rows));
        if (pdb_paths_may_succeed(pool, files, count, always, NULL))
            return true;
    }
    return false;
}

static profdb *symbols_of(pdb_cluster_read *read, pdb_symbol_need need) {
    if (read->symbols && read->symbols_known >= need)
        return read->symbols->db;
    pdb_pool *pool = pdb_scratch();
    if (!read->symbols) {
        profdb *file = pdb_temporary_warehouse(read->pool);
        pdb_writer *writer = pdb_writer_open(file->pool, file, PDB_BULK_WRITER);
        pdb_writer_begin(writer);
        store_rules(pool, writer, read->rules);
        read->symbols = writer;
    }
    if (need > PDB_RULES_ONLY && read->symbols_known == PDB_RULES_ONLY) {
        pdb_identity_rules *rules = pdb_identity_cache_of(read->symbols)->rules;
        bool needs_sightings = has_guessed_names(pool, read, rules) || has_alike_files(pool, read, rules);
        if (needs_sightings) {
            pdb_map marks = load_all_functions(pool, read);
            load_sightings(pool, read, &marks);
            pdb_settle_names(read->symbols, PDB_FROM_SCRATCH);
        }
        read->symbols_known = needs_sightings ? PDB_ALL_SYMBOLS : PDB_REACHED_SYMBOLS;
    }
    if (need > read->symbols_known) {
        load_all_functions(pool, read);
        read->symbols_known = PDB_ALL_SYMBOLS;
    }
    pdb_pool_free(pool);
    return read->symbols->db;
}

profdb *pdb_cluster_symbols(profdb *db, pdb_symbol_need need) {
    return symbols_of(pdb_read_of(db), need);
}

static void take_frame(pdb_pool *pool, pdb_cluster_read *read, pdb_slice *rows, pdb_stored_frame *frame) {
    uint64_t id = pdb_take_number(rows, 8);
    frame->start_line = pdb_take_int(rows);
    frame->raw_name = pdb_take_text(pool, rows);
    frame->line = pdb_take_int(rows);
    frame->system_name = pdb_take_text(pool, rows);
    frame->module = pdb_take_text(pool, rows);
    frame->build_id = pdb_take_text(pool, rows);
    frame->address = pdb_take_number(rows, 8);
    frame->flags = (uint32_t)pdb_take_number(rows, 4);
    pdb_map_add(&read->levels[PDB_STACKS].symbols, id,
                pdb_write_frame(read->symbols, (uint32_t)frame->function_id, frame).frame);
}

void pdb_resolve_symbols(pdb_cluster_read *read, pdb_level level, const char *scope, const pdb_hashes *wanted) {
    symbols_of(read, PDB_REACHED_SYMBOLS);
    pdb_pool *pool = pdb_scratch();
    pdb_hashes unknown = {0};
    PDB_EACH (id, *wanted)
        if (!pdb_map_get(&read->levels[level].symbols, *id))
            PDB_PUSH(pool, unknown, *id);
    const char *key = level == PDB_PATHS ? "function_id" : "id";
    const char *more =
        level == PDB_PATHS ? "" : ", id, start_line, raw_name, line, system_name, module, build_id, address, flags";
    pdb_slice rows = unknown.count
                         ? pdb_fetch(pool, read->cluster,
                                     "SELECT " FUNCTION_COLUMNS "%s FROM %s.frames WHERE %s AND %s IN %s LIMIT 1 BY %s",
                                     more, read->cluster->database, scope, key, pdb_set_literal(pool, &unknown), key)
                         : pdb_slice_of("");
    while (rows.size) {
        pdb_stored_frame frame = {0};
        take_function(pool, read, &rows, &frame);
        if (level == PDB_STACKS)
            take_frame(pool, read, &rows, &frame);
    }
    pdb_pool_free(pool);
}
