#include "store/upkeep/verify.h"

#include "base/embedded.h"
#include <stdlib.h>

pdb_damage *pdb_report_damage(pdb_inspection *inspection, const char *problem, pdb_repair_function *repair,
                              pdb_fault fault) {
    size_t at = 0;
    while (at < inspection->findings.count && !pdb_same(inspection->findings.items[at].problem, problem))
        at++;
    if (at == inspection->findings.count)
        PDB_PUSH(inspection->pool, inspection->findings, (pdb_damage){pdb_strdup(inspection->pool, problem), repair});
    pdb_damage *finding = &inspection->findings.items[at];
    if (!finding->count++ || repair)
        PDB_PUSH(inspection->pool, finding->faults, fault);
    return finding;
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
    char *advice = status ? strstr(error.message, "; run `profdb check`") : NULL;
    if (advice)
        *advice = 0;
    return status ? pdb_strdup(inspection->pool, error.message) : NULL;
}

/* A table, index or view, with the statement that creates it. */
typedef struct object {
    const char *title, *sql;
} object;

typedef PDB_ARRAY(object) objects;

/* Each CREATE starts a line, with the kind of object and its name. */
static void find_missing(pdb_pool *pool, profdb *db, const char *schema, objects *missing) {
    for (const char *at = schema; (at = strstr(at, "\nCREATE "));) {
        const char *start = at, *kind = at += strlen("\nCREATE "), *name = kind + strcspn(kind, " ") + 1;
        object found = {pdb_strndup(pool, kind, (size_t)(name - kind) + strcspn(name, " "))};
        if (pdb_run(pdb_sql(db, "SELECT 1 FROM sqlite_master WHERE upper(type) || ' ' || name = ?", "s", found.title)))
            continue;
        do {
            at = strchr(at, ';') + 1;
            found.sql = pdb_strndup(pool, start, (size_t)(at - start));
        } while (!sqlite3_complete(found.sql));
        PDB_PUSH(pool, *missing, found);
    }
}

static objects missing_objects(pdb_pool *pool, profdb *db) {
    objects missing = {0};
    for (const pdb_embedded_file *file = pdb_embedded_files; file->path; file++)
        if (pdb_starts(file->path, "schema/"))
            find_missing(pool, db, file->data, &missing);
    return missing;
}

static bool is_derived(const object *missing) {
    static const char *const cache[] = {"TABLE node_block", "TABLE vector_summary", "TABLE period",
                                        "TABLE period_summary", NULL};
    return !pdb_starts(missing->title, "TABLE ") || pdb_index_of(missing->title, cache) >= 0;
}

/* All at once, since a commit needs them. */
static void mend_objects(pdb_writer *writer, int64_t id, int64_t detail) {
    (void)id, (void)detail;
    objects missing = missing_objects(writer->transaction, writer->db);
    PDB_EACH (each, missing)
        if (is_derived(each))
            pdb_exec(writer->db, each->sql);
}

static void mend_indexes(pdb_writer *writer, int64_t id, int64_t nth) {
    (void)id;
    if (!nth)
        pdb_exec(writer->db, "REINDEX");
}

static pdb_strings complaints_of_sqlite(pdb_pool *pool, profdb *db) {
    pdb_strings complaints = {0};
    for (sqlite3_stmt *row = pdb_sql(db, "PRAGMA integrity_check(10)", ""); pdb_step(row);) {
        const char *verdict = pdb_column_text(pool, row, 0), *code = strstr(verdict, "error code=");
        if (pdb_same(verdict, "ok"))
            continue;
        pdb_blame_failed_read(db->connection);
        if (code && strtol(code + strlen("error code="), NULL, 10) == SQLITE_NOMEM)
            pdb_fail_memory();
        PDB_PUSH(pool, complaints, verdict);
    }
    return complaints;
}

void pdb_verify_file(pdb_inspection *inspection, void *context) {
    (void)context;
    objects missing = missing_objects(inspection->pool, inspection->db);
    PDB_EACH (each, missing)
        pdb_report_damage(inspection, pdb_format(inspection->pool, "%s is missing", each->title),
                          is_derived(each) ? mend_objects : NULL, (pdb_fault){0});
    int64_t wrong_entries = 0;
    /* SQLite also complains of a page for which it had no memory, and does not always say so. Damage is there twice. */
    pdb_strings complaints = complaints_of_sqlite(inspection->pool, inspection->db);
    if (complaints.count)
        complaints = complaints_of_sqlite(inspection->pool, inspection->db);
    PDB_EACH (each, complaints) {
        const char *verdict = *each;
        bool of_index = strstr(verdict, " missing from index ") || pdb_starts(verdict, "wrong # of entries in index ");
        pdb_report_damage(inspection, pdb_format(inspection->pool, "SQLite: %s", verdict),
                          of_index ? mend_indexes : NULL, (pdb_fault){0, of_index ? wrong_entries++ : 0});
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
    DANGLING("path", "id", "function_id", "function"),
    DANGLING("profile", "id", "source_id", "source"),
    DANGLING("profile", "id", "service_id", "service"),
    DANGLING("profile", "id", "label_set_id", "label_set"),
    DANGLING("former_profile", "source_id", "source_id", "source"),
    DANGLING("absorbed_stretch", "period_id", "period_id", "profile"),
    DANGLING("absorbed_stretch", "period_id", "series_id", "series"),
    DANGLING("series", "id", "service_id", "service"),
    DANGLING("series", "id", "label_set_id", "label_set"),
    DANGLING("series", "id", "metric_id", "metric"),
    DANGLING("vector", "id", "metric_id", "metric"),
    DANGLING("vector", "id", "keys_id", "label_set"),
    DANGLING("sample_group", "id", "vector_id", "vector"),
    DANGLING("sample_group", "id", "label_set_id", "label_set"),
    DANGLING("sample", "id", "id >> 32", "sample_group"),
    DANGLING("sample", "id", "(id & 4294967295)", "stack"),
    DANGLING("measurement", "profile_id", "vector_id", "vector"),
    DANGLING("measurement", "profile_id", "increase_id", "vector"),
    {"sample has no whole value", "SELECT id FROM sample WHERE typeof(value) <> 'integer'"},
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
    {"stack has a missing parent or frame, a cycle or a wrong path",
     "SELECT s.id FROM stack AS s LEFT JOIN stack AS up ON up.id = s.parent_id LEFT JOIN path AS p ON p.id = s.path_id"
     " LEFT JOIN frame AS f ON f.id = s.frame_id WHERE s.id <> 0 AND (s.parent_id >= s.id OR p.id IS NULL"
     " OR p.parent_id IS NOT up.path_id OR p.function_id IS NOT f.function_id)"},
};

static void parse_json(pdb_inspection *inspection, void *row) {
    pdb_run(pdb_sql(inspection->db, "SELECT json_type(?)", "s", pdb_column_text(inspection->pool, row, 2)));
}

/* json_valid also says no when memory runs out, so a function that fails properly has the last word. */
static void verify_json(pdb_inspection *inspection) {
    sqlite3_stmt *row =
        pdb_sql(inspection->db,
                "SELECT * FROM (SELECT 0, id, labels AS json FROM label_set"
                " UNION ALL SELECT 0, id, units FROM label_set UNION ALL SELECT 1, id, dropped FROM profile)"
                " WHERE json NOTNULL AND NOT json_valid(json)",
                "");
    while (pdb_step(row))
        if (pdb_attempt(inspection, parse_json, row))
            pdb_report_damage(inspection,
                              pdb_column_int(row, 0) ? "profile's dropped labels are no JSON" : "label_set is no JSON",
                              NULL, (pdb_fault){pdb_column_int(row, 1)});
}

void pdb_verify_references(pdb_inspection *inspection, void *context) {
    (void)context;
    verify_json(inspection);
    for (size_t at = 0; at < PDB_COUNT(rules); at++)
        for (sqlite3_stmt *row = pdb_sql(inspection->db, rules[at].sql, ""); pdb_step(row);)
            pdb_report_damage(inspection, rules[at].problem, NULL, (pdb_fault){pdb_column_int(row, 0)});
}
