/* Sharing stacks between the builds of unchanged code.
 *
 * Every frame is stored as it was written. Where a new build spells a frame otherwise, as with a new release folder,
 * its stacks use the earlier frame in its place, and the profile's spelling says which frame each one stands for. The
 * two have the same name, file and line in reports, so only exports look at the spelling. If a rule or new evidence
 * parts them, the profile's stacks are written anew with its own frames. */
#include "store/identity/identity.h"
#include "store/upkeep/upkeep.h"

enum {
    MAX_CACHED_SPELLINGS = 64,
    MAX_OTHER_SPELLINGS = 2, /* a rolling deploy runs two builds at once */
};

typedef struct pdb_spelling {
    int64_t id;
    pdb_map frames; /* from the frame in the stacks to the profile's own */
} spelling;

bool pdb_has_noisy_details(pdb_writer *writer, const char *module, const char *system_name) {
    if (pdb_starts(system_name, "_R") || strstr(system_name, "17h") || strstr(system_name, ".llvm."))
        return true;
    if (!*module)
        return false;
    pdb_pool *pool = pdb_scratch();
    pdb_buffer key = pdb_buffer_new(pool);
    pdb_putc(&key, 'M');
    pdb_puts(&key, module);
    int64_t *known = pdb_cached_id(writer, &key);
    if (!*known)
        *known = pdb_is_noisy_module(pool, pdb_identity_cache_of(writer)->rules, module) ? 1 : -1;
    pdb_pool_free(pool);
    return *known > 0;
}

/* The first noisy frame that is the same to reports and stands for itself: the one chosen before if `as_before`, and
 * none of those that are `taken`. The frame's own id if there is none. */
static pdb_frame_ref find_stand_in(pdb_writer *writer, pdb_frame_ref own, bool as_before, const pdb_map *taken) {
    pdb_pool *pool = pdb_scratch();
    sqlite3_stmt *row = pdb_sql(
        writer->db,
        "SELECT b.id, g.id, g.flags & 2 OR g.file <> coalesce((SELECT path FROM frame_file WHERE id = g.file_id), ''),"
        " b_module.name, b.system_name FROM frame AS a CROSS JOIN function AS f ON f.id = a.function_id"
        " CROSS JOIN function AS g INDEXED BY function_by_digest ON g.digest = f.digest AND g.name = f.name"
        " AND g.file = f.file AND (g.symbol = f.symbol OR f.flags & g.flags & 2)"
        " CROSS JOIN frame AS b ON (b.function_id, b.line, b.address) = (g.id, a.line, a.address)"
        " AND (b.start_line, b.flags) = (a.start_line, a.flags)"
        " LEFT JOIN frame_module AS a_module ON a_module.id = a.module_id"
        " LEFT JOIN frame_module AS b_module ON b_module.id = b.module_id"
        " WHERE a.id = ? AND a_module.build_id IS b_module.build_id"
        " AND a.shared_id IS NOT a.id AND coalesce(b.shared_id, b.id) = b.id"
        " AND (NOT ? OR coalesce(a.shared_id, b.id) = b.id)",
        "ii", (int64_t)own.frame, (int64_t)as_before);
    pdb_frame_ref found = own;
    while (pdb_step(row)) {
        uint32_t id = (uint32_t)pdb_column_int(row, 0);
        if (pdb_map_get(taken, id) ||
            !(pdb_column_int(row, 2) ||
              pdb_has_noisy_details(writer, pdb_column_text(pool, row, 3), pdb_column_text(pool, row, 4))))
            continue;
        found = (pdb_frame_ref){.frame = id, .function = (uint32_t)pdb_column_int(row, 1), .line = own.line};
        break;
    }
    sqlite3_reset(row);
    pdb_run(pdb_sql(writer->db, "UPDATE frame SET shared_id = ?1 WHERE id IN (?1, ?2) AND shared_id IS NOT ?1", "ii",
                    (int64_t)found.frame, (int64_t)own.frame));
    pdb_pool_free(pool);
    return found;
}

static pdb_frame_ref *stand_in_of(pdb_writer *writer, pdb_frame_ref own) {
    pdb_identity_cache *cache = writer->identity;
    return PDB_FIND_OR_PUSH(cache->pool, cache->shared, &cache->shared_positions, own.frame,
                            find_stand_in(writer, own, true, &(pdb_map){0}));
}

pdb_frame_ref pdb_shared_frame(pdb_writer *writer, uint32_t frame_id) {
    return writer->identity->shared.items[pdb_map_get(&writer->identity->shared_positions, frame_id) - 1];
}

/* Maps each stand-in to its frame. Two frames of one recording never get the same, or the spelling could not tell them
 * apart. */
static pdb_map assign_stand_ins(pdb_writer *writer, pdb_pool *pool, const pdb_frame_ref *frames, size_t count) {
    pdb_map taken = {.pool = pool};
    pdb_map_reserve(&taken, count);
    for (const pdb_frame_ref *own = frames; own < frames + count; own++)
        if (stand_in_of(writer, *own)->frame == own->frame)
            pdb_map_add(&taken, own->frame, own->frame);
    PDB_ARRAY(pdb_frame_ref) displaced = {0};
    for (const pdb_frame_ref *own = frames; own < frames + count; own++)
        if (pdb_map_add(&taken, stand_in_of(writer, *own)->frame, own->frame) != own->frame)
            PDB_PUSH(pool, displaced, *own);
    PDB_EACH (own, displaced) {
        pdb_frame_ref *stand_in = stand_in_of(writer, *own);
        if (pdb_map_get(&taken, stand_in->frame) != own->frame)
            *stand_in = find_stand_in(writer, *own, false, &taken);
        pdb_map_add(&taken, stand_in->frame, own->frame);
    }
    if (displaced.count)
        pdb_id_cache_clear(&writer->stacks);
    return taken;
}

void pdb_load_spelling(profdb *db, int64_t id, pdb_map *frames) {
    if (!id)
        return;
    sqlite3_stmt *row = pdb_sql(db, "SELECT frame_id, own_frame_id FROM spelling_frame WHERE spelling_id = ?", "i", id);
    while (pdb_step(row))
        if ((uint32_t)pdb_column_int(row, 1))
            pdb_map_add(frames, (uint64_t)pdb_column_int(row, 0), (uint32_t)pdb_column_int(row, 1));
}

int64_t pdb_file_spelling_of(profdb *db, int64_t profile_id) {
    return pdb_run(pdb_sql(db, "SELECT spelling_id FROM spelled_profile WHERE profile_id = ?", "i", profile_id));
}

static spelling *cached_spelling(pdb_writer *writer, int64_t id) {
    pdb_identity_cache *cache = writer->identity;
    PDB_EACH (each, cache->spellings)
        if (each->id == id)
            return each;
    if (cache->spellings.count == MAX_CACHED_SPELLINGS)
        while (cache->spellings.count)
            pdb_map_clear(&cache->spellings.items[--cache->spellings.count].frames);
    PDB_PUSH(cache->pool, cache->spellings, (spelling){.id = id, .frames.pool = cache->pool});
    spelling *loaded = &cache->spellings.items[cache->spellings.count - 1];
    pdb_load_spelling(writer->db, id, &loaded->frames);
    return loaded;
}

static bool agrees(const spelling *stored, const pdb_map *wanted) {
    for (const pdb_map_slot *slot = wanted->slots; slot <= wanted->slots + wanted->mask; slot++) {
        uint32_t own = slot->value ? pdb_map_get(&stored->frames, slot->key) : 0;
        if (own && own != slot->value)
            return false;
    }
    return true;
}

/* One spelling serves all the profiles of a build, and grows as they show more frames. */
static spelling *choose_spelling(pdb_writer *writer, const pdb_map *wanted, int64_t service_id, int64_t labels_id) {
    sqlite3_stmt *row =
        pdb_sql(writer->db, "SELECT id, label_set_id = ? FROM spelling WHERE service_id = ? ORDER BY id DESC LIMIT ?",
                "iii", labels_id, service_id, (int64_t)MAX_CACHED_SPELLINGS);
    bool tried_own = false;
    for (int seen = 0; pdb_step(row); seen++) {
        bool own = pdb_column_int(row, 1);
        if (seen >= MAX_OTHER_SPELLINGS && (!own || tried_own))
            continue;
        tried_own |= own;
        spelling *candidate = cached_spelling(writer, pdb_column_int(row, 0));
        if (agrees(candidate, wanted)) {
            sqlite3_reset(row);
            return candidate;
        }
    }
    return cached_spelling(writer, pdb_insert(pdb_sql(writer->db, "INSERT INTO spelling VALUES (NULL, ?, ?)", "ii",
                                                      service_id, labels_id)));
}

int64_t pdb_share_frames(pdb_writer *writer, const pdb_frame_ref *frames, size_t count, int64_t service_id,
                         int64_t labels_id) {
    pdb_pool *pool = pdb_scratch();
    pdb_map wanted = assign_stand_ins(writer, pool, frames, count);
    bool shares = false;
    for (const pdb_frame_ref *own = frames; own < frames + count && !shares; own++)
        shares = pdb_map_get(&wanted, own->frame) != own->frame;
    spelling *chosen = shares ? choose_spelling(writer, &wanted, service_id, labels_id) : NULL;
    for (const pdb_map_slot *slot = wanted.slots; chosen && slot <= wanted.slots + wanted.mask; slot++)
        if (slot->value && !pdb_map_get(&chosen->frames, slot->key)) {
            pdb_map_add(&chosen->frames, slot->key, slot->value);
            pdb_run(pdb_sql(writer->db, "INSERT INTO spelling_frame VALUES (?, ?, ?)", "iii", chosen->id,
                            (int64_t)slot->key, (int64_t)slot->value));
        }
    pdb_pool_free(pool);
    if (chosen && (!writer->naming.first_spelling_id || chosen->id < writer->naming.first_spelling_id))
        writer->naming.first_spelling_id = chosen->id;
    return chosen ? chosen->id : 0;
}

void pdb_rewrite_vectors(pdb_writer *writer, int64_t profile_id, pdb_vector_rewriter *rewrite, void *context) {
    profdb *db = writer->db;
    pdb_pool *pool = pdb_scratch();
    int64_t service_id = pdb_run(pdb_sql(db, "SELECT service_id FROM profile WHERE id = ?", "i", profile_id));
    pdb_ids vectors =
        pdb_collect_ids(pool, pdb_sql(db,
                                      "SELECT vector_id FROM measurement WHERE profile_id = ?1 UNION SELECT"
                                      " increase_id FROM measurement WHERE profile_id = ?1 AND increase_id",
                                      "i", profile_id));
    PDB_EACH (old, vectors) {
        int64_t id = rewrite(context, service_id, *old);
        if (id == *old)
            continue;
        pdb_rollups_remove(writer->catalog, profile_id, 0);
        pdb_run(pdb_sql(db,
                        "UPDATE measurement SET vector_id = iif(vector_id = ?1, ?2, vector_id),"
                        " increase_id = iif(increase_id = ?1, ?2, increase_id) WHERE profile_id = ?3",
                        "iii", *old, id, profile_id));
        pdb_rollups_add(writer->catalog, profile_id, 0);
        pdb_release_vector(writer, profile_id, *old);
    }
    pdb_pool_free(pool);
}

static int64_t copy_vector(void *copier, int64_t service_id, int64_t vector_id) {
    pdb_pool *pool = pdb_scratch();
    int64_t id = pdb_copy_vector(copier, service_id, vector_id, pool, &(pdb_rows){0});
    pdb_pool_free(pool);
    return id;
}

void pdb_unshare_profile(pdb_writer *writer, int64_t profile_id) {
    if (!writer->unsharer) {
        writer->unsharer = PDB_NEW(writer->pool, pdb_copier, 1);
        writer->unsharer->writer = writer;
    }
    pdb_writer_flush(writer);
    writer->unsharer->spelling_id = pdb_spelling_of(writer->db, profile_id);
    pdb_rewrite_vectors(writer, profile_id, copy_vector, writer->unsharer);
    pdb_run(pdb_sql(writer->db, "DELETE FROM spelled_profile WHERE profile_id = ?", "i", profile_id));
}

bool pdb_unshare_renamed(pdb_writer *writer, int64_t first_spelling_id) {
    profdb *db = writer->db;
    pdb_pool *pool = pdb_scratch();
    pdb_ids broken =
        pdb_collect_ids(pool, pdb_sql(db, "SELECT DISTINCT spelling_id" PDB_PARTED_FRAMES " AND spelling_id >= ?", "i",
                                      first_spelling_id));
    PDB_EACH (id, broken) {
        pdb_ids profiles = pdb_collect_ids(
            pool, pdb_sql(db, "SELECT profile_id FROM spelled_profile WHERE spelling_id = ?", "i", *id));
        PDB_EACH (profile_id, profiles)
            pdb_unshare_profile(writer, *profile_id);
        pdb_run(pdb_sql(db, "DELETE FROM spelling_frame WHERE spelling_id = ?", "i", *id));
        pdb_run(pdb_sql(db, "DELETE FROM spelling WHERE id = ?", "i", *id));
    }
    pdb_pool_free(pool);
    return broken.count;
}
