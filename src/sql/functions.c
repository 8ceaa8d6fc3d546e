/* Registers the table functions, and keeps their warnings for profdb_warnings(). */
#include "sql/functions.h"

#include "base/json_writer.h"
#include "profdb/sql.h"
#include <stdarg.h>

enum { MAX_WARNINGS = 1000 };

int pdb_sql_error(sqlite3_vtab *table, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_vmprintf(format, arguments);
    va_end(arguments);
    return SQLITE_ERROR;
}

void pdb_sql_warn(pdb_sql_log *log, const char *warning) {
    if (!log->warnings.pool)
        log->warnings.pool = pdb_pool_new(log->pool);
    pdb_intern_text(&log->warnings, log->warnings.keys.count < MAX_WARNINGS ? warning : "there were more warnings");
}

static int return_warnings(sqlite3_context *context, pdb_sql_log *log) {
    PDB_TRY(trap, NULL);
    pdb_json_writer json = pdb_json_writer_new(trap.pool);
    pdb_json_begin_array(&json, NULL);
    PDB_EACH (warning, log->warnings.keys)
        pdb_json_put_string(&json, NULL, warning->data);
    pdb_json_end_array(&json);
    sqlite3_result_text(context, json.out->data, -1, SQLITE_TRANSIENT);
    pdb_pool_free(log->warnings.pool);
    log->warnings = (pdb_interner){0};
    return pdb_trap_leave(&trap);
}

static void warnings_function(sqlite3_context *context, int count, sqlite3_value **values) {
    (void)count, (void)values;
    if (return_warnings(context, sqlite3_user_data(context)) < 0)
        sqlite3_result_error_nomem(context);
}

static int compare_bytes(void *context, int a_size, const void *a, int b_size, const void *b) {
    (void)context;
    int order = a_size && b_size ? memcmp(a, b, (size_t)(a_size < b_size ? a_size : b_size)) : 0;
    return order ? order : a_size - b_size;
}

static void release_log(void *resource) {
    pdb_sql_log *log = resource;
    if (!--log->references)
        pdb_pool_free(log->pool);
}

static void release_report(void *resource) {
    release_log(((pdb_sql_report *)resource)->log);
}

static void check(sqlite3 *connection, int code) {
    if (code != SQLITE_OK)
        pdb_fail(code == SQLITE_NOMEM ? PROFDB_NO_MEMORY : PROFDB_CONFLICT, "cannot add profdb's SQL functions: %s",
                 sqlite3_errmsg(connection));
}

pdb_sql_log *pdb_sql_register(pdb_pool *pool, sqlite3 *connection) {
    pdb_pool *own = pdb_pool_new(pool);
    pdb_sql_log *log = PDB_NEW(own, pdb_sql_log, 1);
    *log = (pdb_sql_log){.pool = own, .references = 1};
    pdb_pool_move(own, NULL);
    pdb_defer(pool, release_log, log);

    check(connection, sqlite3_create_collation(connection, PDB_ARGUMENT_COLLATION, SQLITE_UTF8, NULL, compare_bytes));
    /* SQLite releases the reference that it is given even if it fails. */
    const pdb_report *report;
    for (size_t index = 0; (report = pdb_report_at(index)); index++) {
        if (!report->about.table_function)
            continue;
        pdb_sql_report *data = PDB_NEW(own, pdb_sql_report, 1);
        *data = (pdb_sql_report){.report = report, .log = log};
        log->references++;
        check(connection, sqlite3_create_module_v2(connection, report->about.table_function, &pdb_report_module, data,
                                                   release_report));
    }
    check(connection, sqlite3_create_module(connection, "stack_frames", &pdb_frames_module, NULL));
    log->references++;
    check(connection, sqlite3_create_function_v2(connection, "profdb_warnings", 0, SQLITE_UTF8, log, warnings_function,
                                                 NULL, NULL, release_log));
    return log;
}

int profdb_register_functions(struct sqlite3 *connection, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_sql_register(trap.pool, connection);
    return pdb_trap_leave(&trap);
}
