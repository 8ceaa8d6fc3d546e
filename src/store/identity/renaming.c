/* Deriving the names and files that reports show from the rules and the sightings. */
#include "store/identity/identity.h"

#define FILE_COLUMNS "id, path, coalesce(sure, path), coalesce(guessed, path), flags, coalesce(shown, path)"

/* Weighing up to so many files and sightings takes milliseconds. Where there are more, an ingest must earn each time by
 * storing profiles. A load of files catches up at its end, and a lasting writer when something new appears. */
enum { MAX_FREE_COST = 5000 };

typedef struct survey {
    pdb_pool *pool;
    profdb *db;
    pdb_identity_rules *rules;
    PDB_ARRAY(pdb_seen_file) files, stored;
    pdb_seen_functions *functions; /* by file; see functions_of */
    PDB_ARRAY(pdb_seen_anonymous) anonymous;
    pdb_map positions; /* by mark, in `files` or `anonymous`, from 1 */
    pdb_renaming found;
} survey;

static pdb_seen_file column_file(pdb_pool *pool, sqlite3_stmt *row) {
    return (pdb_seen_file){.id = pdb_column_int(row, 0),
                           .raw = pdb_column_text(pool, row, 1),
                           .path = {.sure = pdb_column_text(pool, row, 2),
                                    .guessed = pdb_column_text(pool, row, 3),
                                    .kept = pdb_column_int(row, 4) & PDB_FILE_KEPT,
                                    .rewritten = pdb_column_int(row, 4) & PDB_FILE_REWRITTEN},
                           .shown = pdb_column_text(pool, row, 5)};
}

static const pdb_seen_file *file_with(const survey *self, int64_t id) {
    uint32_t position = pdb_map_get(&self->positions, pdb_file_mark((uint32_t)id));
    if (!position)
        pdb_fail_damaged("file %lld is missing", (long long)id);
    return &self->files.items[position - 1];
}

static void load_subjects(survey *self, bool rules_changed) {
    for (sqlite3_stmt *row = pdb_sql(self->db, "SELECT " FILE_COLUMNS " FROM frame_file", ""); pdb_step(row);) {
        pdb_seen_file file = column_file(self->pool, row);
        PDB_PUSH(self->pool, self->stored, file);
        if (rules_changed)
            file.path = pdb_stable_path(self->pool, self->rules, file.raw);
        PDB_PUSH(self->pool, self->files, file);
        pdb_map_add(&self->positions, pdb_file_mark((uint32_t)file.id), (uint32_t)self->files.count);
    }
    self->functions = PDB_NEW(self->pool, pdb_seen_functions, self->files.count);
    sqlite3_stmt *row =
        pdb_sql(self->db, "SELECT id, file_id, start_line, start_column FROM function WHERE start_line > 0", "");
    while (pdb_step(row)) {
        pdb_seen_anonymous function = {.id = pdb_column_int(row, 0),
                                       .file = file_with(self, pdb_column_int(row, 1)),
                                       .line = pdb_column_int(row, 2),
                                       .column = pdb_column_int(row, 3)};
        PDB_PUSH(self->pool, self->anonymous, function);
        pdb_map_add(&self->positions, pdb_anonymous_mark((uint32_t)function.id), (uint32_t)self->anonymous.count);
    }
}

static const pdb_seen_functions *functions_of(void *context, const pdb_seen_file *file) {
    survey *self = context;
    pdb_seen_functions *functions = &self->functions[file - self->files.items];
    if (functions->count)
        return functions;
    sqlite3_stmt *row = pdb_sql(self->db,
                                "SELECT DISTINCT stem, iif(function.start_line, 0, frame.start_line) FROM function"
                                " CROSS JOIN frame ON function_id = function.id WHERE file_id = ?1"
                                " UNION SELECT stem, 0 FROM function WHERE file_id = ?1",
                                "i", file->id);
    while (pdb_step(row))
        PDB_PUSH(self->pool, *functions,
                 (pdb_seen_function){pdb_mix((uint64_t)pdb_column_int(row, 0)), pdb_column_int(row, 1)});
    return functions;
}

typedef struct sighting {
    const char *service;
    int64_t time_ns, version;
    uint64_t content;     /* orders those of one moment without recourse to an id */
    pdb_indexes subjects; /* twice the position in `files`, or that in `anonymous` plus 1 */
} sighting;

static int compare_moments(const sighting *a, const sighting *b) {
    int order = strcmp(a->service, b->service);
    order = order ? order : PDB_ORDER(a->time_ns, b->time_ns);
    return order ? order : PDB_ORDER(a->version, b->version);
}

static int compare_sightings(const void *left, const void *right) {
    const sighting *a = left, *b = right;
    int order = compare_moments(a, b);
    return order ? order : PDB_ORDER(a->content, b->content);
}

static sighting column_sighting(survey *self, sqlite3_stmt *row, const uint64_t *file_hashes) {
    sighting one = {.service = pdb_column_text(self->pool, row, 0),
                    .version = pdb_column_int(row, 1),
                    .time_ns = pdb_column_int(row, 2)};
    pdb_entries marks = pdb_unpack_sighting(self->pool, pdb_column_bytes(row, 3));
    one.subjects.items = PDB_NEW(self->pool, uint32_t, marks.count);
    PDB_EACH (mark, marks) {
        uint32_t position = pdb_map_get(&self->positions, mark->node) - 1;
        if (position == PDB_NONE)
            pdb_fail_damaged("a sighting refers to a missing file or function");
        const pdb_seen_anonymous *function = mark->node % 2 ? &self->anonymous.items[position] : NULL;
        one.content +=
            function ? pdb_mix(pdb_pair((uint32_t)function->line, (uint32_t)function->column)) : file_hashes[position];
        one.subjects.items[one.subjects.count++] = position * 2 + mark->node % 2;
    }
    pdb_resize(self->pool, marks.items, 0, 0);
    return one;
}

/* Numbers the sightings, and gives each file and anonymous function the list of those that have it. */
static pdb_moment *load_sightings(survey *self) {
    uint64_t *file_hashes = PDB_NEW(self->pool, uint64_t, self->files.count);
    PDB_EACH (file, self->files)
        file_hashes[file - self->files.items] = pdb_hash(file->raw, strlen(file->raw));
    PDB_ARRAY(sighting) all = {0};
    sqlite3_stmt *row =
        pdb_sql(self->db,
                "SELECT name, version, time_ns, marks FROM sighting CROSS JOIN service ON service.id = service_id", "");
    while (pdb_step(row))
        PDB_PUSH(self->pool, all, column_sighting(self, row, file_hashes));
    PDB_SORT(all, compare_sightings);
    pdb_moment *moments = PDB_NEW(self->pool, pdb_moment, all.count);
    pdb_map versions = {.pool = self->pool};
    for (uint32_t at = 0, start = 0, end = 0; at < all.count; at++) {
        if (at == end)
            for (start = at; end < all.count && pdb_same(all.items[end].service, all.items[start].service);)
                end++;
        bool simultaneous = at && !compare_moments(&all.items[at - 1], &all.items[at]);
        int64_t version = all.items[at].version;
        bool is_new = pdb_map_add(&versions, pdb_pair(start, (uint32_t)version), at + 1) == at + 1;
        moments[at] = (pdb_moment){.service_start = start,
                                   .service_end = end,
                                   .moment = simultaneous ? moments[at - 1].moment : at,
                                   .starts_release = is_new && at + 1 < end && all.items[at + 1].version == version};
        PDB_EACH (subject, all.items[at].subjects) {
            pdb_indexes *profiles = *subject % 2 ? &self->anonymous.items[*subject / 2].profiles
                                                 : &self->files.items[*subject / 2].profiles;
            /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a subject is a position in one of the two */
            PDB_PUSH(self->pool, *profiles, at);
        }
    }
    self->found.cost = all.count + self->files.count + self->anonymous.count;
    return moments;
}

/* The user's rules may be written for a path as reports show it, with the star that the sightings gave it. */
static void apply_own_rules(survey *self, pdb_seen_file *file) {
    if (file->path.rewritten || pdb_same(file->shown, file->path.guessed))
        return;
    if (pdb_identity_match(self->rules, PDB_ID_KEEP_PATH, PDB_ID_KEEP_PATH, file->shown))
        file->shown = file->raw;
    file->shown =
        pdb_identity_rewrite(self->pool, self->rules, PDB_ID_REWRITE_PATH, PDB_ID_REWRITE_PATH, file->shown, "", NULL);
}

#define FUNCTIONS                                                                                      \
    "SELECT " PDB_RAW_FUNCTION ", function.id, file_id, name, function.file, function.flags & 2, stem" \
    " FROM function LEFT JOIN frame_file ON frame_file.id = file_id"

static void compare_functions(survey *self, sqlite3_stmt *row) {
    while (pdb_step(row)) {
        pdb_pool *pool = pdb_pool_new(self->pool);
        pdb_raw_function raw = pdb_column_raw_function(pool, row);
        pdb_symbol_identity symbol = pdb_stable_symbol(pool, self->rules, &raw);
        int64_t id = pdb_column_int(row, 5), stem = (int32_t)pdb_hash(symbol.stem, strlen(symbol.stem));
        const char *file = pdb_column_int(row, 6) ? file_with(self, pdb_column_int(row, 6))->shown : "";
        uint32_t anonymous = pdb_map_get(&self->positions, pdb_anonymous_mark((uint32_t)id));
        pdb_position position = {.line = raw.start_line, .column = raw.column};
        if (anonymous && !symbol.kept)
            position = self->anonymous.items[anonymous - 1].shown;
        /* A rule that gives an anonymous function a name gives it one that needs no position. */
        if (!symbol.kept && !pdb_same(symbol.name, PDB_ANONYMOUS))
            position = (pdb_position){0};
        const char *name = pdb_function_name(pool, symbol.name, symbol.carries_file ? file : "", position);
        if (!pdb_slice_is(pdb_column_bytes(row, 7), name) || !pdb_slice_is(pdb_column_bytes(row, 8), file) ||
            (pdb_column_int(row, 9) != 0) != symbol.noisy || pdb_column_int(row, 10) != stem)
            PDB_PUSH(self->pool, self->found.functions,
                     (pdb_renamed_function){.id = id,
                                            .old_name = pdb_column_text(self->pool, row, 7),
                                            .old_file = pdb_column_text(self->pool, row, 8),
                                            .name = pdb_strdup(self->pool, name),
                                            .file = file,
                                            .stem = stem,
                                            .noisy = symbol.noisy});
        pdb_pool_free(pool);
    }
}

static bool is_unchanged(const pdb_seen_file *a, const pdb_seen_file *b) {
    return pdb_same(a->shown, b->shown) && pdb_same(a->path.sure, b->path.sure) &&
           pdb_same(a->path.guessed, b->path.guessed) && pdb_path_flags(&a->path) == pdb_path_flags(&b->path);
}

pdb_renaming pdb_find_renaming(pdb_pool *pool, profdb *db, pdb_identity_rules *rules, bool rules_changed) {
    survey self = {.pool = pool, .db = db, .rules = rules, .positions.pool = pool};
    load_subjects(&self, rules_changed);
    pdb_evidence evidence = {
        .pool = pool, .moments = load_sightings(&self), .functions_of = functions_of, .context = &self};
    pdb_follow_paths(&evidence, self.files.items, self.files.count);
    PDB_EACH (file, self.files)
        apply_own_rules(&self, file);
    pdb_follow_anonymous(&evidence, self.anonymous.items, self.anonymous.count);
    PDB_EACH (file, self.files)
        if (!is_unchanged(file, &self.stored.items[file - self.files.items]))
            PDB_PUSH(pool, self.found.files, *file);
    if (rules_changed) {
        compare_functions(&self, pdb_sql(db, FUNCTIONS, ""));
        return self.found;
    }
    PDB_EACH (file, self.found.files)
        compare_functions(&self, pdb_sql(db, FUNCTIONS " WHERE file_id = ? AND start_line = 0", "i", file->id));
    compare_functions(&self, pdb_sql(db, FUNCTIONS " WHERE start_line > 0", ""));
    return self.found;
}

static bool share_a_function(void *db, const pdb_seen_file *a, const pdb_seen_file *b) {
    return pdb_run(pdb_sql(db,
                           "SELECT 1 FROM function AS a CROSS JOIN function AS b ON b.stem = a.stem AND b.file_id = ?"
                           " WHERE a.file_id = ? LIMIT 1",
                           "ii", b->id, a->id));
}

/* Most services have no two files that could be one, and so never pay for weighing their sightings. */
static bool needs_sightings(pdb_pool *pool, profdb *db, int64_t service_id) {
    PDB_ARRAY(pdb_seen_file) watched = {0};
    bool needed = false;
    sqlite3_stmt *row = pdb_sql(db, "SELECT " FILE_COLUMNS " FROM frame_file WHERE flags & 1 AND service_id IN (0, ?)",
                                "i", service_id);
    while (!needed && pdb_step(row)) {
        pdb_seen_file file = column_file(pool, row);
        needed = (pdb_column_int(row, 4) & PDB_FILE_HAS_ANONYMOUS) || !pdb_same(file.shown, file.path.guessed);
        PDB_PUSH(pool, watched, file);
    }
    sqlite3_reset(row);
    return needed || pdb_paths_may_succeed(pool, watched.items, watched.count, share_a_function, db);
}

static void store_renaming(profdb *db, const pdb_renaming *renaming) {
    PDB_EACH (file, renaming->files)
        pdb_run(
            pdb_sql(db,
                    "UPDATE frame_file SET sure = nullif(?, path), guessed = nullif(?, path), shown = nullif(?, path),"
                    " flags = flags & 3 | ? WHERE id = ?",
                    "sssii", file->path.sure, file->path.guessed, file->shown, pdb_path_flags(&file->path), file->id));
    PDB_EACH (each, renaming->functions)
        pdb_run(pdb_sql(
            db, "UPDATE function SET name = ?, file = ?, digest = ?, flags = flags & 1 | ?, stem = ? WHERE id = ?",
            "ssiiii", each->name, each->file, pdb_name_digest(each->name, each->file),
            (int64_t)(each->noisy ? PDB_FUNCTION_NOISY : 0), each->stem, each->id));
}

/* A function that this transaction added can only be in the spellings that it wrote. */
static int64_t first_spelling_at_risk(const pdb_writer *writer, const pdb_renaming *renaming) {
    int64_t first_new = writer->naming.first_function_id;
    PDB_EACH (each, renaming->functions)
        if (!first_new || each->id < first_new)
            return 1;
    return renaming->functions.count ? writer->naming.first_spelling_id : 0;
}

/* Sums by function go by names. None has a function that this transaction added. */
static void drop_renamed_sums(pdb_pool *pool, const pdb_writer *writer, const pdb_renaming *renaming) {
    pdb_map renamed = {.pool = pool};
    int64_t first_new = writer->naming.first_function_id;
    PDB_EACH (each, renaming->functions)
        if ((!first_new || each->id < first_new) && !pdb_same(each->name, each->old_name))
            pdb_map_add(&renamed, (uint64_t)each->id, 1);
    if (renamed.used)
        pdb_drop_function_summaries(writer->db, &renamed);
}

static bool can_wait(const pdb_writer *writer, pdb_occasion occasion) {
    bool is_pressed = occasion == PDB_AT_COMMIT && writer->bounds == &pdb_small_bounds && writer->naming.urgent;
    return writer->naming.debt > 0 && writer->naming.ingesting && occasion != PDB_FROM_SCRATCH && !is_pressed;
}

static void set_pending(pdb_writer *writer, bool pending) {
    writer->naming.deferred = pending;
    pdb_run(pdb_sql(writer->db, "UPDATE name_state SET pending = ?1 WHERE pending <> ?1", "i", (int64_t)pending));
}

bool pdb_settle_names(pdb_writer *writer, pdb_occasion occasion) {
    profdb *db = writer->db;
    if (occasion != PDB_FROM_SCRATCH && !writer->naming.services.count)
        return false;
    if (can_wait(writer, occasion)) {
        set_pending(writer, true);
        return false;
    }
    pdb_pool *pool = pdb_pool_new(writer->pool);
    pdb_identity_rules *rules = pdb_identity_cache_of(writer)->rules;
    int64_t digest = (int64_t)pdb_identity_rules_digest(rules);
    bool rules_changed =
        occasion == PDB_FROM_SCRATCH || digest != pdb_run(pdb_sql(db, "SELECT rules_digest FROM name_state", ""));
    bool needed = rules_changed || pdb_run(pdb_sql(db, "SELECT pending FROM name_state", ""));
    PDB_EACH (service_id, writer->naming.services)
        needed = needed || needs_sightings(pool, db, *service_id);
    pdb_renaming renaming = needed ? pdb_find_renaming(pool, db, rules, rules_changed) : (pdb_renaming){0};
    store_renaming(db, &renaming);
    drop_renamed_sums(pool, writer, &renaming);
    set_pending(writer, false);
    writer->naming.debt = renaming.cost > MAX_FREE_COST ? (int64_t)renaming.cost : 0;
    if (occasion != PDB_EARLY) {
        writer->naming.services.count = 0;
        writer->naming.urgent = false;
    }
    if (rules_changed)
        pdb_run(pdb_sql(db, "UPDATE name_state SET rules_digest = ?", "i", digest));
    /* Other frames are noisy now, and a spelling that lacks them must take no more profiles. */
    bool forget = occasion == PDB_FROM_SCRATCH || (rules_changed && renaming.functions.count) || renaming.files.count;
    if (forget || rules_changed)
        pdb_exec(db, "UPDATE spelling SET service_id = NULL WHERE service_id IS NOT NULL");
    int64_t first_spelling_id = first_spelling_at_risk(writer, &renaming);
    pdb_pool_free(pool);
    forget |= first_spelling_id && pdb_unshare_renamed(writer, first_spelling_id);
    if (forget)
        pdb_writer_forget(writer);
    return forget;
}
