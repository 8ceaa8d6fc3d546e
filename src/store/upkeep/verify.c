/* Finding damage in the file, its schema and its rows, and running the repairs. */
#include "store/upkeep/verify.h"

#include "store/identity/identity.h"

#include <stdlib.h>

typedef struct pdb_repairs {
    pdb_repair_function *repair;
    PDB_ARRAY(pdb_fault) faults;
} pdb_repairs;

pdb_damage *pdb_report_damage(pdb_inspection *inspection, const char *problem, pdb_repair_function *repair,
                              pdb_fault fault) {
    pdb_pool *pool = inspection->pool;
    size_t at = 0;
    while (at < inspection->found.count && !pdb_same(inspection->found.items[at].problem, problem))
        at++;
    if (at == inspection->found.count)
        PDB_PUSH(pool, inspection->found,
                 (pdb_damage){.problem = pdb_strdup(pool, problem),
                              .example_id = fault.id,
                              .repairs = repair ? PDB_NEW(pool, pdb_repairs, 1) : NULL});
    pdb_damage *damage = &inspection->found.items[at];
    damage->count++;
    if (damage->repairs) {
        damage->repairs->repair = repair;
        PDB_PUSH(pool, damage->repairs->faults, fault);
    }
    return damage;
}

void pdb_report_rows(pdb_inspection *inspection, sqlite3_stmt *ids, const char *problem, pdb_repair_function *repair,
                     bool harmless) {
    while (pdb_step(ids))
        pdb_report_damage(inspection, problem, repair, (pdb_fault){.id = pdb_column_int(ids, 0)})->harmless = harmless;
}

static int try_inspecting(pdb_inspection *inspection, pdb_inspector *inspect, void *context, profdb_error *error) {
    PDB_TRY(trap, error);
    inspect(inspection, context);
    return pdb_trap_leave(&trap);
}

const char *pdb_attempt(pdb_inspection *inspection, pdb_inspector *inspect, void *context) {
    profdb_error error;
    int status = try_inspecting(inspection, inspect, context, &error);
    if (status != PROFDB_CORRUPT && status != PROFDB_LIMIT)
        pdb_check(status, &error);
    return status ? pdb_strdup(inspection->pool, error.message) : NULL;
}

/* All at once, since a commit needs the cache tables. */
static void restore_schema(pdb_writer *writer, pdb_fault fault) {
    (void)fault;
    pdb_restore_schema(writer->db, true);
}

/* `fault.detail` numbers the errors from 0. One REINDEX repairs them all. */
static void reindex(pdb_writer *writer, pdb_fault fault) {
    if (!fault.detail)
        pdb_exec(writer->db, "REINDEX");
}

/* integrity_check has no codes, only text, so this and verify_file match as little of it as they can. */
static pdb_strings integrity_errors(pdb_pool *pool, profdb *db) {
    pdb_strings errors = {0};
    for (sqlite3_stmt *row = pdb_sql(db, "PRAGMA integrity_check(10)", ""); pdb_step(row);) {
        const char *verdict = pdb_column_text(pool, row, 0), *code = strstr(verdict, "error code=");
        if (pdb_same(verdict, "ok"))
            continue;
        pdb_blame_failed_read(db->connection);
        if (code && strtol(code + strlen("error code="), NULL, 10) == SQLITE_NOMEM)
            pdb_fail_memory();
        PDB_PUSH(pool, errors, verdict);
    }
    return errors;
}

static void verify_file(pdb_inspection *inspection, void *context) {
    pdb_strings *user_objects = context;
    pdb_schema_faults faults = pdb_find_schema_faults(inspection->pool, inspection->db);
    PDB_EACH (fault, faults)
        if (fault->added && !fault->remedy)
            PDB_PUSH(inspection->pool, *user_objects, fault->problem);
        else
            pdb_report_damage(inspection, fault->problem, fault->remedy ? restore_schema : NULL, (pdb_fault){0});
    int64_t wrong_entries = 0;
    /* SQLite also reports a page for which it had no memory, and does not always say so. Real damage shows again in a
     * second run. */
    pdb_strings errors = integrity_errors(inspection->pool, inspection->db);
    if (errors.count)
        errors = integrity_errors(inspection->pool, inspection->db);
    PDB_EACH (each, errors) {
        const char *verdict = *each;
        bool of_index = strstr(verdict, " missing from index ") || pdb_starts(verdict, "wrong # of entries in index ");
        pdb_report_damage(inspection, pdb_format(inspection->pool, "SQLite: %s", verdict), of_index ? reindex : NULL,
                          (pdb_fault){.detail = of_index ? wrong_entries++ : 0});
    }
}

#define DANGLING(table, id, column, target)                                                                           \
    {                                                                                                                 \
        table " refers to a missing " target,                                                                         \
            "SELECT " id " FROM " table " WHERE " column " NOTNULL AND " column " NOT IN (SELECT id FROM " target ")" \
    }

static const struct {
    const char *problem, *sql;
} rules[] = {
    DANGLING("frame", "id", "function_id", "function"),
    DANGLING("frame", "id", "module_id", "frame_module"),
    DANGLING("function", "id", "nullif(file_id, 0)", "frame_file"),
    DANGLING("sighting", "id", "profile_id", "profile"),
    DANGLING("sighting", "id", "service_id", "service"),
    DANGLING("spelled_profile", "profile_id", "profile_id", "profile"),
    DANGLING("spelled_profile", "profile_id", "spelling_id", "spelling"),
    DANGLING("spelling_frame", "spelling_id", "frame_id", "frame"),
    DANGLING("spelling_frame", "spelling_id", "own_frame_id", "frame"),
    DANGLING("path", "id", "function_id", "function"),
    DANGLING("profile", "id", "source_id", "source"),
    DANGLING("profile", "id", "service_id", "service"),
    DANGLING("profile", "id", "label_set_id", "label_set"),
    DANGLING("former_profile", "source_id", "source_id", "source"),
    DANGLING("absorbed_stretch", "period_id", "period_id", "profile"),
    DANGLING("absorbed_stretch", "period_id", "series_id", "series"),
    DANGLING("life", "period_id", "period_id", "profile"),
    DANGLING("series", "id", "service_id", "service"),
    DANGLING("series", "id", "label_set_id", "label_set"),
    DANGLING("series", "id", "metric_id", "metric"),
    DANGLING("vector", "id", "metric_id", "metric"),
    DANGLING("vector", "id", "keys_id", "label_set"),
    DANGLING("sample_group", "id", "vector_id", "vector"),
    DANGLING("sample_group", "id", "nullif(label_set_id, -1)", "label_set"),
    {"tagged sample refers to a missing label_set",
     "SELECT group_id FROM vector_sample WHERE is_tagged AND label_set_id NOT IN (SELECT id FROM label_set WHERE id)"},
    DANGLING("sample", "id", "id >> 32", "sample_group"),
    DANGLING("sample", "id", "(id & 4294967295)", "stack"),
    DANGLING("measurement", "profile_id", "vector_id", "vector"),
    DANGLING("measurement", "profile_id", "increase_id", "vector"),
    DANGLING("vector_sum", "vector_id", "vector_id", "vector"),
    DANGLING("vector_sum", "vector_id", "base_id", "vector"),
    DANGLING("vector_sum", "vector_id", "increase_id", "vector"),
    {"vector_sum is not a snapshot with its increase",
     "SELECT vector_id FROM (SELECT vector_id, increase_id FROM vector_sum"
     " EXCEPT SELECT vector_id, increase_id FROM measurement)"},
    {"sample has no whole value",
     "SELECT id FROM sample WHERE typeof(value) <> 'integer' OR typeof(bits) <> 'integer'"},
    {"profile has no measurement, or ends before it starts",
     "SELECT id FROM profile WHERE NOT EXISTS (SELECT 1 FROM measurement WHERE profile_id = profile.id)"
     " OR last_time_ns < time_ns"},
    {"profile disagrees with the record of its members",
     "SELECT id FROM profile WHERE source_id IS NULL"
     " AND merged_count <> (SELECT count(*) FROM former_profile WHERE period_id = profile.id) UNION"
     " SELECT period_id FROM former_profile WHERE period_id IS NOT NULL AND period_id NOT IN (SELECT id FROM profile)"},
    {"measurement disagrees with its profile or series",
     "SELECT profile_id FROM measurement AS m LEFT JOIN profile AS p ON p.id = profile_id"
     " LEFT JOIN series AS s ON s.id = series_id WHERE p.id IS NULL OR scale < 1"
     " OR (m.service_id, m.service_id, m.metric_id, m.time_ns, s.label_set_id, weight)"
     " IS NOT (p.service_id, s.service_id, s.metric_id, p.time_ns, p.label_set_id, merged_count)"},
    {"path has a missing parent, a cycle or a wrong depth",
     "SELECT p.id FROM path AS p LEFT JOIN path AS up ON up.id = p.parent_id"
     " WHERE p.parent_id >= p.id OR p.depth IS NOT iif(p.parent_id = 0, 1, up.depth + 1)"},
    {"path is stored twice", "SELECT max(id) FROM path GROUP BY parent_id, function_id HAVING count(*) > 1"},
    {"stack is stored twice", "SELECT max(id) FROM stack GROUP BY parent_id, frame_id HAVING count(*) > 1"},
    {"stack has a missing parent or frame, a cycle or a wrong path",
     "SELECT s.id FROM stack AS s LEFT JOIN stack AS up ON up.id = s.parent_id LEFT JOIN path AS p ON p.id = s.path_id"
     " LEFT JOIN frame AS f ON f.id = s.frame_id WHERE s.id <> 0 AND (s.parent_id >= s.id OR p.id IS NULL"
     " OR p.parent_id IS NOT up.path_id OR p.function_id IS NOT f.function_id)"},
};

/* json_valid also says no when memory runs out, so json_type, which tells the two apart, confirms it. */
static bool is_json(profdb *db, pdb_slice text) {
    sqlite3_stmt *parse = pdb_sql(db, "SELECT json_type(CAST(? AS TEXT))", "b", text);
    sqlite3_step(parse);
    int outcome = sqlite3_reset(parse);
    if (outcome != SQLITE_OK && outcome != SQLITE_ERROR)
        pdb_fail_sqlite(db->connection);
    return outcome == SQLITE_OK;
}

static void verify_json(pdb_inspection *inspection) {
    sqlite3_stmt *row =
        pdb_sql(inspection->db,
                "SELECT * FROM (SELECT 0, id, labels AS json FROM label_set"
                " UNION ALL SELECT 0, id, units FROM label_set UNION ALL SELECT 1, id, dropped FROM profile)"
                " WHERE json NOTNULL AND NOT json_valid(json)",
                "");
    while (pdb_step(row))
        if (!is_json(inspection->db, pdb_column_bytes(row, 2)))
            pdb_report_damage(inspection,
                              pdb_column_int(row, 0) ? "profile's dropped labels are no JSON" : "label_set is no JSON",
                              NULL, (pdb_fault){.id = pdb_column_int(row, 1)});
}

static void repair_names(pdb_writer *writer, pdb_fault fault) {
    (void)fault;
    pdb_settle_names(writer, PDB_FROM_SCRATCH);
    pdb_unshare_renamed(writer, 1);
    pdb_writer_forget(writer);
}

/* Names may lag behind a new release's rules, or behind the sightings, until the next write. */
static void verify_names(pdb_inspection *inspection) {
    profdb *db = inspection->db;
    pdb_pool *pool = pdb_scratch();
    pdb_identity_rules *current = pdb_load_identity_rules(pool, db);
    pdb_renaming renaming = pdb_find_renaming(pool, db, current, true);
    if (renaming.functions.count && pdb_run(pdb_sql(db, "SELECT rules_digest = ? AND NOT pending FROM name_state", "i",
                                                    (int64_t)pdb_identity_rules_digest(current))))
        pdb_report_damage(inspection, "function's name is not what the rules give", repair_names,
                          (pdb_fault){.id = renaming.functions.items->id})
            ->count = (int64_t)renaming.functions.count;
    int64_t parted = pdb_run(pdb_sql(db, "SELECT spelling_id" PDB_PARTED_FRAMES " LIMIT 1", ""));
    if (parted)
        pdb_report_damage(inspection, "spelling lets a frame stand for another function's", repair_names,
                          (pdb_fault){.id = parted});
    pdb_pool_free(pool);
}

static void verify_rows(pdb_inspection *inspection, void *context) {
    (void)context;
    pdb_begin_read(pdb_scratch(), inspection->db);
    verify_json(inspection);
    for (size_t at = 0; at < PDB_COUNT(rules); at++)
        pdb_report_rows(inspection, pdb_sql(inspection->db, rules[at].sql, ""), rules[at].problem, NULL, false);
    if (inspection->found.count)
        return;
    pdb_verify_derived(inspection);
    verify_names(inspection);
}

pdb_damages pdb_verify(pdb_pool *pool, profdb *db) {
    pdb_pool *scratch = pdb_scratch();
    pdb_suspend_diagnosis(scratch);
    pdb_inspection inspection = {.pool = pool, .db = db};
    pdb_strings user_objects = {0};
    const char *cause = pdb_attempt(&inspection, verify_file, &user_objects);
    bool may_write = !cause;
    PDB_EACH (damage, inspection.found)
        may_write &= damage->repairs != NULL;
    /* Writing to a broken file could make it worse. */
    PDB_EACH (damage, inspection.found)
        damage->repairs = may_write ? damage->repairs : NULL;
    if (!cause && !inspection.found.count)
        cause = pdb_attempt(&inspection, verify_rows, NULL);
    if (cause)
        pdb_report_damage(&inspection, cause, NULL, (pdb_fault){0});
    PDB_EACH (addition, user_objects)
        pdb_report_damage(&inspection, *addition, NULL, (pdb_fault){0})->harmless = true;
    pdb_pool_free(scratch);
    return inspection.found;
}

bool pdb_repair(profdb *db, const pdb_damages *damages) {
    pdb_pool *pool = pdb_scratch();
    pdb_writer *writer = pdb_writer_open(pool, db, PDB_BULK_WRITER);
    PDB_EACH (damage, *damages)
        for (size_t at = 0; damage->repairs && at < damage->repairs->faults.count; at++) {
            pdb_writer_yield(writer, false);
            damage->repairs->repair(writer, damage->repairs->faults.items[at]);
        }
    bool repaired = writer->transaction;
    pdb_writer_commit(writer);
    pdb_pool_free(pool);
    return repaired;
}
