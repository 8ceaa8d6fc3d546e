/* The record of which files and anonymous functions each profile has. */
#include "store/identity/identity.h"

void pdb_sight_mark(pdb_sighting *sighting, uint32_t mark) {
    uint32_t position = (uint32_t)sighting->marks.count + 1;
    if (pdb_map_add(&sighting->seen, mark, position) == position)
        PDB_PUSH(sighting->seen.pool, sighting->marks, (pdb_entry){.node = mark, .value = 1});
}

int64_t pdb_version_digest(const pdb_label_set *labels) {
    PDB_EACH (label, labels->labels)
        if (pdb_same(label->key, "version"))
            return (int32_t)pdb_hash(label->value, strlen(label->value));
    return 0;
}

static void note_change(pdb_writer *writer, int64_t service_id) {
    PDB_EACH (known, writer->naming.services)
        if (*known == service_id)
            return;
    PDB_PUSH(writer->pool, writer->naming.services, service_id);
}

static void note_files(pdb_writer *writer, const pdb_entries *marks, int64_t service_id) {
    pdb_map *noted = &pdb_identity_cache_of(writer)->files_in_service;
    PDB_EACH (mark, *marks) {
        size_t before = noted->used;
        if (mark->node % 2 == 0 && pdb_map_add(noted, pdb_pair((uint32_t)service_id, mark->node), 1) &&
            noted->used > before)
            pdb_run(pdb_sql(writer->db,
                            "UPDATE frame_file SET service_id = iif(service_id IS NULL, ?1, 0)"
                            " WHERE id = ?2 AND coalesce(service_id NOT IN (0, ?1), 1)",
                            "ii", service_id, (int64_t)mark->node / 2));
    }
    note_change(writer, service_id);
}

void pdb_write_sighting(pdb_writer *writer, pdb_sighting *sighting, pdb_sighting_place place) {
    enum { CREDIT_A_PROFILE = 10 }; /* weighing this many old sightings costs a small part of storing a profile */
    if (!sighting->marks.count)
        return;
    pdb_pool *pool = sighting->seen.pool;
    pdb_entries_combine(pool, &sighting->marks);
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_pack(&packed, &sighting->marks, PDB_STACKS);
    pdb_run(pdb_sql(writer->db, "INSERT INTO sighting VALUES (NULL, ?, ?, ?, ?, ?)", "iiiib", place.profile_id,
                    place.service_id, place.time_ns, place.version, pdb_buffer_slice(&packed)));
    note_files(writer, &sighting->marks, place.service_id);
    writer->naming.debt -= writer->naming.debt > 0 ? CREDIT_A_PROFILE : 0;
}

typedef struct unpacking {
    pdb_pool *pool;
    pdb_entries marks;
} unpacking;

static void append_marks(void *context, const pdb_entry *entries, size_t count) {
    unpacking *into = context;
    PDB_RESERVE(into->pool, into->marks, count);
    memcpy(into->marks.items + into->marks.count, entries, count * sizeof *entries);
    into->marks.count += count;
}

pdb_entries pdb_unpack_sighting(pdb_pool *pool, pdb_slice marks) {
    unpacking into = {.pool = pool};
    pdb_entries_unpack(marks, PDB_STACKS, 1, append_marks, &into);
    return into.marks;
}

void pdb_delete_sightings(pdb_writer *writer, int64_t profile_id) {
    int64_t service_id =
        pdb_run(pdb_sql(writer->db, "SELECT service_id FROM sighting WHERE profile_id = ?", "i", profile_id));
    if (!service_id)
        return;
    note_change(writer, service_id);
    pdb_run(pdb_sql(writer->db, "DELETE FROM sighting WHERE profile_id = ?", "i", profile_id));
}

void pdb_move_sightings(pdb_writer *writer, int64_t profile_id, int64_t service_id, int64_t version) {
    pdb_pool *pool = pdb_scratch();
    for (sqlite3_stmt *row = pdb_sql(writer->db, "SELECT marks FROM sighting WHERE profile_id = ?", "i", profile_id);
         pdb_step(row);) {
        pdb_entries marks = pdb_unpack_sighting(pool, pdb_column_bytes(row, 0));
        note_files(writer, &marks, service_id);
    }
    pdb_run(pdb_sql(writer->db, "UPDATE sighting SET service_id = ?, version = ? WHERE profile_id = ?", "iii",
                    service_id, version, profile_id));
    pdb_pool_free(pool);
}

void pdb_pass_sightings(profdb *db, int64_t from_profile_id, int64_t to_profile_id) {
    pdb_run(
        pdb_sql(db, "UPDATE sighting SET profile_id = ? WHERE profile_id = ?", "ii", to_profile_id, from_profile_id));
}

pdb_raw_function pdb_load_mark(pdb_pool *pool, profdb *db, uint32_t mark) {
    static const char *const sql[] = {
        "SELECT '', path, 0, 0, 0 FROM frame_file WHERE id = ?",
        "SELECT " PDB_RAW_FUNCTION
        " FROM function CROSS JOIN frame_file ON file_id = frame_file.id WHERE function.id = ?"};
    sqlite3_stmt *row = pdb_sql(db, sql[mark % 2], "i", (int64_t)mark / 2);
    if (!pdb_step(row))
        pdb_fail_damaged("a sighting refers to a missing file or function");
    return pdb_column_raw_function(pool, row);
}

static uint32_t copy_mark(pdb_writer *writer, pdb_pool *pool, profdb *from, uint32_t mark) {
    pdb_raw_function raw = pdb_load_mark(pool, from, mark);
    return mark % 2 ? pdb_anonymous_mark(pdb_write_function(writer, &raw, 0).id)
                    : pdb_file_mark(pdb_write_file(writer, raw.file));
}

void pdb_copy_sightings(pdb_writer *writer, profdb *from, int64_t from_profile_id, pdb_sighting_place to) {
    pdb_map *ids = &pdb_identity_cache_of(writer)->copied_marks;
    sqlite3_stmt *row =
        pdb_sql(from, "SELECT marks, time_ns, version FROM sighting WHERE profile_id = ?", "i", from_profile_id);
    while (pdb_step(row)) {
        pdb_pool *pool = pdb_scratch();
        pdb_sighting copy = {.seen.pool = pool};
        pdb_entries marks = pdb_unpack_sighting(pool, pdb_column_bytes(row, 0));
        PDB_EACH (mark, marks) {
            uint32_t known = pdb_map_get(ids, mark->node);
            pdb_sight_mark(&copy,
                           known ? known : pdb_map_add(ids, mark->node, copy_mark(writer, pool, from, mark->node)));
        }
        to.time_ns = pdb_column_int(row, 1);
        to.version = pdb_column_int(row, 2);
        pdb_write_sighting(writer, &copy, to);
        pdb_pool_free(pool);
    }
}
