/* Runs a user's SQL and renders its rows. */
#include "base/regex.h"
#include "profdb/sql.h"
#include "render/data.h"
#include "sql/functions.h"
#include "store/write.h"

enum { BATCH_ROWS = 2048 };

typedef struct script {
    pdb_pool *pool;
    profdb *db;
    sqlite3 *connection;
    const char *text;
    profdb_sql_options options;
    profdb_render_options render;
    pdb_sink sink;
    pdb_sql_log *log;
    profdb_result *summary;
    bool *used; /* by parameter */
    bool was_in_transaction;
    int64_t rows, results;
} script;

_Noreturn static void fail_at(const script *self, const char *place, const char *cause) {
    size_t line = 1;
    for (const char *at = self->text; at < place; at++)
        line += *at == '\n';
    if (line == 1 && !strchr(pdb_slice_trim(pdb_slice_of(self->text)).data, '\n'))
        pdb_fail(PROFDB_BAD_INPUT, "%s", cause);
    pdb_fail(PROFDB_BAD_INPUT, "line %zu: %s", line, cause);
}

_Noreturn static void fail_read_only(const script *self, const char *place) {
    fail_at(self, place, "the statement would change a database or open another file; --write allows that");
}

_Noreturn static void fail_statement(const script *self, const char *place) {
    int code = sqlite3_errcode(self->connection) & 0xFF;
    if (code == SQLITE_AUTH)
        fail_read_only(self, place);
    if (code != SQLITE_ERROR && code != SQLITE_CONSTRAINT && code != SQLITE_MISMATCH && code != SQLITE_TOOBIG)
        pdb_fail_connection(self->db);
#if SQLITE_VERSION_NUMBER >= 3038000
    int offset = sqlite3_error_offset(self->connection);
    place += offset > 0 ? strnlen(place, (size_t)offset) : 0;
#endif
    fail_at(self, place, sqlite3_errmsg(self->connection));
}

/* sqlite3_stmt_readonly catches all else, but ATTACH can create a file, and PRAGMA optimize runs ANALYZE. */
static int allow_reading(void *context, int action, const char *first, const char *second, const char *schema,
                         const char *trigger) {
    (void)context, (void)first, (void)second, (void)schema, (void)trigger;
    return action == SQLITE_ATTACH || action == SQLITE_ANALYZE ? SQLITE_DENY : SQLITE_OK;
}

static void restore_connection(void *resource) {
    const script *self = resource;
    if (!self->options.write)
        sqlite3_set_authorizer(self->connection, NULL, NULL);
    if (!self->was_in_transaction && !sqlite3_get_autocommit(self->connection))
        sqlite3_exec(self->connection, "ROLLBACK", NULL, NULL, NULL);
}

/* `007` and `1.10` would not come back the same from a number, so they stay text. */
static int bind_text_or_number(sqlite3_stmt *statement, int index, const char *value) {
    pdb_slice text = pdb_slice_of(value);
    char digits[PDB_NUMBER_SIZE];
    int64_t integer;
    double real;
    if (pdb_parse_int(text, &integer) && pdb_same(pdb_format_decimal(integer, 0, digits), value))
        return sqlite3_bind_int64(statement, index, integer);
    if (pdb_parse_double(text, &real) && pdb_same(pdb_format_double(real, digits), value))
        return sqlite3_bind_double(statement, index, real);
    if (text.size >= 2 && *value == '\'' && pdb_slice_ends(text, "'"))
        text = (pdb_slice){value + 1, text.size - 2};
    return sqlite3_bind_text64(statement, index, text.data, text.size, SQLITE_STATIC, SQLITE_UTF8);
}

static pdb_slice name_of(const char *parameter) {
    parameter += *parameter && strchr(":@$?", *parameter);
    return (pdb_slice){parameter, strcspn(parameter, "=")};
}

/* The position of the first parameter of that name, or -1. */
static int find_parameter(const script *self, const char *name) {
    for (int index = 0; self->options.parameters && self->options.parameters[index]; index++)
        if (pdb_slice_is(name_of(self->options.parameters[index]), name))
            return index;
    return -1;
}

static size_t check_parameters(const script *self) {
    int count = 0;
    for (const char *parameter; self->options.parameters && (parameter = self->options.parameters[count]); count++) {
        pdb_slice name = name_of(parameter);
        if (!name.size || name.data[name.size] != '=')
            pdb_fail(PROFDB_USAGE, "--param takes NAME=VALUE, not '%.80s'", parameter);
        if (find_parameter(self, pdb_strndup(self->pool, name.data, name.size)) != count)
            pdb_fail(PROFDB_USAGE, "--param %.*s is given twice", PDB_SHOW(name));
    }
    return (size_t)count;
}

static void bind_parameters(const script *self, sqlite3_stmt *statement) {
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); index++) {
        const char *written = sqlite3_bind_parameter_name(statement, index);
        const char *name = written ? written + 1 : pdb_format(self->pool, "%d", index);
        int found = find_parameter(self, name);
        if (found < 0)
            pdb_fail(PROFDB_USAGE, "the SQL needs --param %s=VALUE", name);
        self->used[found] = true;
        if (bind_text_or_number(statement, index, strchr(self->options.parameters[found], '=') + 1) != SQLITE_OK)
            pdb_fail_connection(self->db);
    }
}

/* JSON needs distinct keys, so a second `name` is `name:2`. */
static const profdb_column *columns_of(pdb_pool *pool, sqlite3_stmt *statement) {
    int count = sqlite3_column_count(statement);
    profdb_column *columns = PDB_NEW(pool, profdb_column, count + 1);
    pdb_interner names = {.pool = pool};
    for (int column = 0; column < count; column++) {
        const char *name = pdb_valid_copy(pool, pdb_slice_of(sqlite3_column_name(statement, column)));
        columns[column].name = name;
        for (int suffix = 2; pdb_intern_text(&names, columns[column].name) != (uint32_t)column; suffix++)
            columns[column].name = pdb_format(pool, "%s:%d", name, suffix);
    }
    return columns;
}

static pdb_cell cell_of(pdb_pool *pool, sqlite3_stmt *statement, int column) {
    int type = sqlite3_column_type(statement, column);
    if (type == SQLITE_INTEGER)
        return pdb_integer(sqlite3_column_int64(statement, column));
    if (type == SQLITE_FLOAT)
        return pdb_real(sqlite3_column_double(statement, column));
    if (type == SQLITE_NULL)
        return PDB_NULL;
    const char *data = sqlite3_column_blob(statement, column);
    if (!data && sqlite3_errcode(sqlite3_db_handle(statement)) == SQLITE_NOMEM)
        pdb_fail_memory();
    pdb_slice bytes = {data ? data : "", (size_t)sqlite3_column_bytes(statement, column)};
    if (type == SQLITE_TEXT)
        return pdb_text(pdb_valid_copy(pool, bytes));
    pdb_buffer hex = pdb_buffer_new(pool);
    for (size_t at = 0; at < bytes.size; at++)
        pdb_putf(&hex, "%02x", (unsigned char)bytes.data[at]);
    return pdb_text(hex.data);
}

static bool step(const script *self, sqlite3_stmt *statement, const char *place) {
    int code = sqlite3_step(statement);
    if (code != SQLITE_ROW && code != SQLITE_DONE)
        fail_statement(self, place);
    return code == SQLITE_ROW;
}

/* Returns whether there may be more. */
static bool read_rows(const script *self, sqlite3_stmt *statement, const char *place, profdb_result *batch) {
    pdb_pool *scratch = pdb_pool_new(batch->pool);
    pdb_cell *cells = PDB_NEW(scratch, pdb_cell, batch->column_count);
    size_t count = 0;
    for (; count < BATCH_ROWS && step(self, statement, place); count++) {
        for (size_t column = 0; column < batch->column_count; column++)
            cells[column] = cell_of(scratch, statement, (int)column);
        pdb_result_add(batch, cells, batch->column_count);
    }
    pdb_pool_free(scratch);
    return count == BATCH_ROWS;
}

static void collect_warnings(const script *self) {
    PDB_EACH (warning, self->log->warnings.keys)
        pdb_result_warn(self->summary, "table_function", "%s", warning->data);
}

static void begin_json(pdb_json_writer *json, const profdb_column *columns) {
    pdb_json_begin_object(json, NULL);
    pdb_json_begin_array(json, "columns");
    for (const profdb_column *column = columns; column->name; column++)
        pdb_json_put_string(json, NULL, column->name);
    pdb_json_end_array(json);
    pdb_json_begin_array(json, "rows");
}

static void end_json(const script *self, pdb_json_writer *json) {
    collect_warnings(self);
    pdb_json_end_array(json);
    pdb_json_new_line(json);
    pdb_json_put_warnings(json, self->summary);
    pdb_json_end_object(json);
    pdb_putc(json->out, '\n');
}

static void stream_rows(script *self, sqlite3_stmt *statement, const char *place, const profdb_column *columns) {
    bool json = self->render.format == PROFDB_AS_JSON;
    pdb_json_writer writer = {.out = &self->sink.text};
    size_t written = 0;
    for (bool more = true; more;) {
        profdb_result *batch = pdb_result_new(self->pool, "sql", PDB_ROWS, columns);
        more = read_rows(self, statement, place, batch);
        if (!written && json)
            begin_json(&writer, columns);
        else if (!written)
            pdb_write_csv_titles(&self->sink, batch, self->render.terminal);
        if (json)
            pdb_write_json_rows(&self->sink, &writer, batch);
        else
            pdb_write_csv_rows(&self->sink, batch, self->render.terminal);
        written += batch->row_count;
        profdb_result_free(batch);
    }
    if (json)
        end_json(self, &writer);
    self->rows += (int64_t)written;
}

/* A table's widths depend on all its rows. */
static void draw_rows(script *self, sqlite3_stmt *statement, const char *place, const profdb_column *columns) {
    profdb_result *all = pdb_result_new(self->pool, "sql", PDB_ROWS, columns);
    while (read_rows(self, statement, place, all))
        continue;
    pdb_sink_flush(&self->sink);
    profdb_error error;
    pdb_check(profdb_render(all, &self->render, self->sink.output, &error), &error);
    self->rows += (int64_t)all->row_count;
    profdb_result_free(all);
}

static void run_statement(script *self, pdb_pool *pool, sqlite3_stmt *statement, const char *place) {
    if (!self->options.write && !sqlite3_stmt_readonly(statement))
        fail_read_only(self, place);
    bind_parameters(self, statement);
    if (!sqlite3_column_count(statement)) {
        while (step(self, statement, place))
            continue;
        return;
    }
    profdb_format format = self->render.format;
    if (self->results++ && format != PROFDB_AS_JSON)
        pdb_putc(&self->sink.text, '\n');
    (format == PROFDB_AS_JSON || format == PROFDB_AS_CSV ? stream_rows : draw_rows)(self, statement, place,
                                                                                    columns_of(pool, statement));
    pdb_sink_flush(&self->sink);
}

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static void run_script(script *self) {
    bool any = false;
    for (const char *rest = self->text; *(rest += strspn(rest, " \t\r\n"));) {
        const char *place = rest;
        sqlite3_stmt *statement;
        pdb_pool *pool = pdb_pool_new(self->pool);
        if (sqlite3_prepare_v2(self->connection, place, -1, &statement, &rest) != SQLITE_OK)
            fail_statement(self, place);
        pdb_defer(pool, finalize, statement);
        if (statement)
            run_statement(self, pool, statement, place);
        any |= statement != NULL;
        pdb_pool_free(pool);
        collect_warnings(self);
    }
    if (!any)
        pdb_fail(PROFDB_USAGE, "there is no SQL statement to run");
    if (self->options.write && !self->was_in_transaction && !sqlite3_get_autocommit(self->connection))
        pdb_fail(PROFDB_BAD_INPUT, "the SQL began a transaction and did not commit it, so that was rolled back");
    if (!self->results && self->render.format == PROFDB_AS_JSON) {
        pdb_json_writer writer = {.out = &self->sink.text};
        begin_json(&writer, &(profdb_column){0});
        end_json(self, &writer);
        pdb_sink_flush(&self->sink);
    }
}

/* Such a comparison is one of text, in which any time of a day comes before that day's `T`. */
static void warn_of_foreign_times(const script *self) {
    pdb_regex *comparison = pdb_regex_new(self->pool, "(?i)\\btime\"?\\s*(?:[<>=!]+|between)\\s*'\\d{4}-\\d\\d-\\d\\dT",
                                          false, PROFDB_INTERNAL, "a pattern");
    if (pdb_regex_matches(comparison, pdb_slice_of(self->text)))
        pdb_result_warn(self->summary, "time_form",
                        "times in SQL look like '2026-01-05 14:00:00', so text with a T compares wrongly with them; "
                        "write datetime('2026-01-05T14:00:00Z')");
}

static int stop_at_a_row(void *context, int count, char **values, char **names) {
    (void)context, (void)count, (void)values, (void)names;
    return 1;
}

static bool has_triggers(sqlite3 *connection) {
    return sqlite3_exec(connection, "SELECT 1 FROM main.sqlite_master WHERE type = 'trigger'", stop_at_a_row, NULL,
                        NULL) == SQLITE_ABORT;
}

static int try_script(script *self, profdb_error *error) {
    PDB_TRY(trap, error);
    self->pool = trap.pool;
    self->was_in_transaction = !sqlite3_get_autocommit(self->connection);
    pdb_defer(trap.pool, restore_connection, self);
    if (!self->options.write)
        sqlite3_set_authorizer(self->connection, allow_reading, NULL);
    warn_of_foreign_times(self);
    run_script(self);
    return pdb_trap_leave(&trap);
}

int profdb_sql(profdb *db, const char *sql, const profdb_sql_options *options, const profdb_output *output,
               profdb_result **summary, profdb_error *error) {
    PDB_TRY(trap, error);
    script self = {trap.pool,
                   db,
                   profdb_connection(db),
                   sql,
                   .sink = pdb_sink_new(trap.pool, output),
                   .summary = pdb_result_new(trap.pool, "sql", PDB_ROWS, NULL)};
    profdb_error failure;
    pdb_need_file(db);
    if (!self.connection) { /* any read says why */
        pdb_check(profdb_revision(db, &(int64_t){0}, &failure), &failure);
        self.connection = profdb_connection(db);
    }
    pdb_copy_options(&self.options, sizeof self.options, options);
    pdb_copy_options(&self.render, sizeof self.render, self.options.render);
    size_t parameters = check_parameters(&self);
    self.used = PDB_NEW(trap.pool, bool, parameters);
    self.log = pdb_sql_register(trap.pool, self.connection);

    int64_t before = sqlite3_total_changes(self.connection);
    int status = try_script(&self, &failure);
    int64_t changes = sqlite3_total_changes(self.connection) - before;
    /* Caches go by the revision, and statements before a failed one have been committed. */
    if (changes && !self.was_in_transaction) {
        pdb_begin_write(trap.pool, db);
        pdb_commit(db);
    }
    pdb_check(status, &failure);
    if (self.options.write && has_triggers(self.connection))
        pdb_result_warn(self.summary, "triggers_not_run", "the file has triggers, which profdb never runs");
    for (size_t index = 0; index < parameters; index++)
        if (!self.used[index])
            pdb_result_warn(self.summary, "unused_parameter", "the SQL does not use --param %.*s",
                            PDB_SHOW(name_of(self.options.parameters[index])));
    pdb_result_set(self.summary, "rows", pdb_integer(self.rows));
    pdb_result_set(self.summary, "changes", pdb_integer(changes));
    if (summary)
        *summary = pdb_result_release(self.summary);
    return pdb_trap_leave(&trap);
}
