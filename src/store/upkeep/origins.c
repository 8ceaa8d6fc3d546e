/* What became of each source's profiles, and the services and labels that they have had. */
#include "store/upkeep/upkeep.h"

static uint64_t label_hash_under(const pdb_profile_record *record, const char *service, const pdb_label_set *labels) {
    const char *type = NULL;
    PDB_EACH (each, record->measurements)
        type = !type || strcmp(each->metric->type, type) < 0 ? each->metric->type : type;
    return pdb_label_hash(type, service, labels);
}

static uint64_t present_label_hash(const pdb_profile_record *record) {
    return label_hash_under(record, record->row.service->name, record->row.labels);
}

void pdb_load_origins(pdb_pool *pool, profdb *db, const pdb_profile_record *record, pdb_origins *origins) {
    if (record->source_id)
        PDB_PUSH(pool, *origins, (pdb_origin){record->source_id, record->part, present_label_hash(record)});
    sqlite3_stmt *row =
        pdb_sql(db, "SELECT source_id, part, label_hash FROM former_profile WHERE period_id = ?", "i", record->row.id);
    while (pdb_step(row))
        PDB_PUSH(pool, *origins,
                 (pdb_origin){pdb_column_int(row, 0), pdb_column_int(row, 1), (uint64_t)pdb_column_int(row, 2)});
}

pdb_origins pdb_relabelled_origins(pdb_pool *pool, profdb *db, const pdb_profile_record *record, const char *service,
                                   const pdb_label_set *labels) {
    pdb_origins origins = {0};
    pdb_load_origins(pool, db, record, &origins);
    /* A member's hash also covers the labels that its period has dropped, so it changes by the difference. */
    uint64_t change = label_hash_under(record, service, labels) - present_label_hash(record);
    PDB_EACH (origin, origins)
        origin->label_hash += change;
    return origins;
}

void pdb_set_ingest_status(profdb *db, const pdb_origins *origins, int64_t period_id) {
    PDB_EACH (origin, *origins) {
        pdb_run(pdb_sql(db, "INSERT OR REPLACE INTO former_profile VALUES (?, ?, ?, ?, 0)", "iini", origin->source_id,
                        origin->part, period_id, (int64_t)origin->label_hash));
    }
    PDB_EACH (origin, *origins)
        if (origin == origins->items || origin->source_id != origin[-1].source_id)
            pdb_run(
                pdb_sql(db,
                        "UPDATE source SET compacted = ?2 > 0 OR (compacted AND EXISTS (SELECT 1 FROM former_profile"
                        " WHERE source_id = ?1 AND +period_id IS NOT NULL)) WHERE id = ?1",
                        "ii", origin->source_id, period_id));
}

static void add_alias(profdb *db, int64_t source_id, uint64_t label_hash) {
    pdb_run(pdb_sql(db, "INSERT OR IGNORE INTO source_alias VALUES (?, ?)", "ii", source_id, (int64_t)label_hash));
}

static bool has_aliases(profdb *db, int64_t source_id) {
    return pdb_run(pdb_sql(db, "SELECT 1 FROM source_alias WHERE source_id = ? LIMIT 1", "i", source_id));
}

/* A file can hold several services, and is recognised only if each of its profiles' label hashes is an alias. */
static void alias_all_parts(pdb_writer *writer, int64_t source_id) {
    profdb *db = writer->db;
    pdb_pool *pool = pdb_scratch();
    pdb_profile_record part;
    sqlite3_stmt *row = pdb_sql(db, "SELECT min(id) FROM profile WHERE source_id = ? GROUP BY service_id, label_set_id",
                                "i", source_id);
    while (pdb_step(row))
        if (pdb_load_record(pool, writer->catalog, pdb_column_int(row, 0), &part))
            add_alias(db, source_id, present_label_hash(&part));
    pdb_run(pdb_sql(
        db, "INSERT OR IGNORE INTO source_alias SELECT source_id, label_hash FROM former_profile WHERE source_id = ?",
        "i", source_id));
    pdb_pool_free(pool);
}

void pdb_add_alias(pdb_writer *writer, const pdb_origin *origin) {
    if (!has_aliases(writer->db, origin->source_id))
        alias_all_parts(writer, origin->source_id);
    add_alias(writer->db, origin->source_id, origin->label_hash);
}

/* Sets `*label_hash` unless the part is unseen. */
static pdb_ingest_status status_here(pdb_writer *writer, int64_t source_id, int64_t part, uint64_t *label_hash) {
    profdb *db = writer->db;
    sqlite3_stmt *row = pdb_sql(db, "SELECT period_id, label_hash FROM former_profile WHERE source_id = ? AND part = ?",
                                "ii", source_id, part);
    if (pdb_step(row)) {
        *label_hash = (uint64_t)pdb_column_int(row, 1);
        return pdb_column_is_null(row, 0) ? PDB_REMOVED : PDB_HELD;
    }
    int64_t id = pdb_run(pdb_sql(db, "SELECT id FROM profile WHERE source_id = ? AND part = ?", "ii", source_id, part));
    pdb_pool *pool = pdb_scratch();
    pdb_profile_record record;
    bool held = id && pdb_load_record(pool, writer->catalog, id, &record);
    if (held)
        *label_hash = present_label_hash(&record);
    pdb_pool_free(pool);
    return held ? PDB_HELD : PDB_UNSEEN;
}

bool pdb_has_duplicate(pdb_writer *writer, const pdb_origin *origin) {
    sqlite3_stmt *row = pdb_sql(writer->db,
                                "SELECT copy.id, copy.reading, own.reading FROM source AS own JOIN source AS copy"
                                " USING (content) WHERE own.id = ? AND copy.id <> own.id",
                                "i", origin->source_id);
    for (uint64_t its; pdb_step(row);)
        if (pdb_same_reading_options(pdb_column_int(row, 1), pdb_column_int(row, 2)) &&
            status_here(writer, pdb_column_int(row, 0), origin->part, &its) == PDB_HELD && its == origin->label_hash)
            return true;
    return false;
}

static sqlite3_stmt *source_row(profdb *db, int64_t id) {
    sqlite3_stmt *row = pdb_sql(
        db, "SELECT identity, content, reading, name, place, size, bytes_digest, fingerprint FROM source WHERE id = ?",
        "i", id);
    if (!pdb_step(row))
        pdb_fail_damaged("source %lld is missing", (long long)id);
    return row;
}

pdb_ingest_status pdb_ingest_status_of(pdb_writer *writer, profdb *other, const pdb_origin *origin,
                                       int64_t *source_id) {
    sqlite3_stmt *theirs = source_row(other, origin->source_id);
    bool relabelled = has_aliases(other, origin->source_id);
    sqlite3_stmt *ours =
        pdb_sql(writer->db,
                /* Another release may have found other types or times in the same file. */
                "SELECT id, identity = ?1 OR fingerprint = ?3, reading FROM source"
                " WHERE content = ?2 OR fingerprint = ?3",
                "bib", pdb_column_bytes(theirs, 0), pdb_column_int(theirs, 1), pdb_column_bytes(theirs, 7));
    pdb_ingest_status found = PDB_UNSEEN;
    for (*source_id = 0; found != PDB_HELD && pdb_step(ours);) {
        int64_t id = pdb_column_int(ours, 0);
        uint64_t label_hash = 0;
        bool same = pdb_column_int(ours, 1) || pdb_source_has_alias(writer->db, id, origin->label_hash);
        pdb_ingest_status status = same || relabelled ? status_here(writer, id, origin->part, &label_hash) : PDB_UNSEEN;
        if (!same && (!status || !pdb_source_has_alias(other, origin->source_id, label_hash)))
            continue;
        *source_id = id;
        status =
            pdb_same_reading_options(pdb_column_int(ours, 2), pdb_column_int(theirs, 2)) ? status : PDB_READ_OTHERWISE;
        found = status ? status : found;
    }
    sqlite3_reset(ours);
    return found;
}

int64_t pdb_adopt_source(pdb_writer *writer, profdb *other, const pdb_origin *origin) {
    int64_t id;
    pdb_ingest_status_of(writer, other, origin, &id);
    if (!id) {
        sqlite3_stmt *row = source_row(other, origin->source_id);
        id = pdb_insert(pdb_sql(writer->db, "INSERT INTO source VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, nullif(?, x''), 0)",
                                "biisiiib", pdb_column_bytes(row, 0), pdb_column_int(row, 1), pdb_column_int(row, 2),
                                pdb_column_text(writer->transaction, row, 3), pdb_column_int(row, 4),
                                pdb_column_int(row, 5), pdb_column_int(row, 6), pdb_column_bytes(row, 7)));
    }
    sqlite3_stmt *alias =
        pdb_sql(other, "SELECT label_hash FROM source_alias WHERE source_id = ?", "i", origin->source_id);
    while (pdb_step(alias))
        add_alias(writer->db, id, (uint64_t)pdb_column_int(alias, 0));
    return id;
}
