/* The files that have been ingested. */
#include "store/writer.h"

typedef struct digest_bytes {
    char bytes[16];
} digest_bytes;

/* Big-endian, so that a warehouse means the same on any machine. */
static pdb_slice blob_of(pdb_digest digest, digest_bytes *room) {
    for (int at = 0; at < 8; at++) {
        room->bytes[at] = (char)(digest.high >> (56 - 8 * at));
        room->bytes[8 + at] = (char)(digest.low >> (56 - 8 * at));
    }
    return (pdb_slice){room->bytes, sizeof room->bytes};
}

bool pdb_fingerprint_is_known(profdb *db, pdb_digest fingerprint) {
    digest_bytes room;
    return pdb_run(pdb_sql(db, "SELECT 1 FROM source WHERE fingerprint = ? LIMIT 1", "b", blob_of(fingerprint, &room)));
}

pdb_sources pdb_related_sources(pdb_pool *pool, profdb *db, const pdb_source *source) {
    pdb_sources related = {0};
    digest_bytes room, fingerprint;
    /* Most files have none, and the list below takes a temporary table. */
    if (!pdb_run(pdb_sql(
            db,
            "SELECT EXISTS (SELECT 1 FROM source WHERE identity = ?) OR EXISTS (SELECT 1 FROM source WHERE content = ?)"
            " OR EXISTS (SELECT 1 FROM source WHERE place = ?) OR EXISTS (SELECT 1 FROM source WHERE fingerprint = ?)",
            "biib", blob_of(source->identity, &room), source->content, source->place,
            blob_of(source->fingerprint, &fingerprint))))
        return related;
    sqlite3_stmt *row = pdb_sql(
        db,
        "SELECT id, identity = ?1 OR fingerprint = ?4, content, reading, place, size, bytes_digest, name,"
        " compacted OR EXISTS (SELECT 1 FROM former_profile WHERE source_id = source.id AND reason = 2),"
        " (SELECT count(*) FROM profile WHERE source_id = source.id)"
        " + (SELECT count(*) FROM former_profile WHERE source_id = source.id AND reason = 1) FROM source WHERE id IN ("
        " SELECT id FROM source WHERE identity = ?1 UNION ALL"
        " SELECT id FROM source WHERE fingerprint = ?4 UNION ALL"
        " SELECT * FROM (SELECT id FROM source WHERE content = ?2 ORDER BY id DESC LIMIT 64) UNION ALL"
        " SELECT * FROM (SELECT id FROM source WHERE place = ?3 ORDER BY id DESC LIMIT 4))",
        "biib", blob_of(source->identity, &room), source->content, source->place,
        blob_of(source->fingerprint, &fingerprint));
    while (pdb_step(row))
        PDB_PUSH(pool, related,
                 (pdb_source){
                     .id = pdb_column_int(row, 0),
                     .identity = pdb_column_int(row, 1) ? source->identity : (pdb_digest){0},
                     .content = pdb_column_int(row, 2),
                     .reading = pdb_column_int(row, 3),
                     .place = pdb_column_int(row, 4),
                     .size = pdb_column_int(row, 5),
                     .bytes_digest = pdb_column_int(row, 6),
                     .name = pdb_column_text(pool, row, 7),
                     .compacted = pdb_column_int(row, 8),
                     .profiles = pdb_column_int(row, 9),
                 });
    return related;
}

int64_t pdb_latest_source_at(profdb *db, int64_t place) {
    return pdb_run(pdb_sql(db, "SELECT max(id) FROM source WHERE place = ?", "i", place));
}

static uint64_t hash_pair(const char *key, const char *value) {
    return pdb_mix(pdb_mix(pdb_hash(key, strlen(key))) + pdb_hash(value, strlen(value)));
}

uint64_t pdb_label_hash(const char *type, const char *service, const pdb_label_set *labels) {
    uint64_t hash = hash_pair("@type", type) + hash_pair("@service", service);
    PDB_EACH (label, labels->labels)
        hash += hash_pair(label->key, label->value);
    return hash;
}

bool pdb_source_has_alias(profdb *db, int64_t source_id, uint64_t label_hash) {
    return pdb_run(pdb_sql(db, "SELECT 1 FROM source_alias WHERE source_id = ? AND label_hash = ?", "ii", source_id,
                           (int64_t)label_hash));
}

static bool has_aliases_of_type(profdb *db, int64_t source_id, const pdb_recording *recording, const char *type) {
    PDB_EACH (profile, recording->profiles) {
        pdb_pool *pool = pdb_scratch();
        pdb_label_set labels = pdb_stored_labels(pool, recording, (*profile)->labels);
        uint64_t label_hash = pdb_label_hash(type, pdb_recording_string_at(recording, (*profile)->service), &labels);
        pdb_pool_free(pool);
        if (!pdb_source_has_alias(db, source_id, label_hash))
            return false;
    }
    return recording->profiles.count > 0;
}

/* An alias holds the first of its profiles' types, and earlier readers may have found fewer. */
bool pdb_source_matches_aliases(profdb *db, int64_t source_id, const pdb_recording *recording) {
    PDB_EACH (metric, recording->metrics)
        if (has_aliases_of_type(db, source_id, recording, metric->type))
            return true;
    return false;
}

int64_t pdb_write_source(pdb_writer *writer, const pdb_source *source) {
    digest_bytes identity, fingerprint;
    return pdb_insert(
        pdb_sql(writer->db, "INSERT INTO source VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, nullif(?, zeroblob(16)), 0)",
                "biisiiib", blob_of(source->identity, &identity), source->content, source->reading, source->name,
                source->place, source->size, source->bytes_digest, blob_of(source->fingerprint, &fingerprint)));
}

void pdb_note_replaced(profdb *db, int64_t source_id, int64_t first_ns, int64_t last_ns) {
    pdb_run(
        pdb_sql(db,
                "INSERT INTO replaced_source SELECT identity, ?2, ?3, 1 FROM source WHERE id = ?1 ON CONFLICT DO UPDATE"
                " SET first_ns = min(first_ns, ?2), last_ns = max(last_ns, ?3), changes = changes + 1",
                "iii", source_id, first_ns, last_ns));
}

void pdb_delete_source(pdb_writer *writer, int64_t id) {
    sqlite3_stmt *times =
        pdb_sql(writer->db,
                "SELECT min(time_ns), max(time_ns), EXISTS (SELECT 1 FROM former_profile WHERE source_id = ?1)"
                " FROM profile WHERE source_id = ?1",
                "i", id);
    pdb_step(times);
    bool any_gone = pdb_column_int(times, 2); /* and their times are unknown */
    pdb_note_replaced(writer->db, id, any_gone ? -INT64_MAX : pdb_column_int(times, 0),
                      any_gone ? INT64_MAX : pdb_column_int(times, 1));
    for (int64_t profile;
         (profile = pdb_run(pdb_sql(writer->db, "SELECT id FROM profile WHERE source_id = ? LIMIT 1", "i", id)));)
        pdb_delete_profile(writer, profile);
    pdb_run(pdb_sql(writer->db, "DELETE FROM former_profile WHERE source_id = ?", "i", id));
    pdb_run(pdb_sql(writer->db, "DELETE FROM source_alias WHERE source_id = ?", "i", id));
    pdb_run(pdb_sql(writer->db, "DELETE FROM source WHERE id = ?", "i", id));
    pdb_run(pdb_sql(writer->db, "INSERT OR IGNORE INTO chore VALUES ('erase')", ""));
}
