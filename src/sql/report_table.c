/* A report as a table function:
 *
 *     SELECT name, self FROM hotspots WHERE service = 'api' AND since = '7d';
 *     SELECT * FROM categories('api', 'cpu');
 *
 * Each `=` or `IS` on a hidden column becomes an argument. The plan (idxStr) has the operator and the column's number
 * for each. SQLite evaluates any other condition by reading the column, and reading an argument that was not given is
 * an error, so no condition can be ignored. */
#include "base/clock.h"
#include "sql/functions.h"
#include <stdio.h>
#include <stdlib.h>

/* SQLite would check any further constraint itself, against only one of a list's values. */
enum { MAX_ARGUMENTS = 16 };

typedef struct report_table {
    sqlite3_vtab base;
    pdb_pool *pool;
    sqlite3 *connection;
    pdb_sql_report source;
    pdb_sql_layout layout;
} report_table;

/* One run of the report, which the cursor keeps while the arguments stay the same. */
typedef struct answer {
    pdb_pool *pool;
    const char *key;
    profdb_result *result;  /* NULL for no rows */
    int *columns;           /* the result's, for each visible one */
    sqlite3_value **values; /* by argument; NULL where not given */
    const char *documents[2];
} answer;

typedef struct report_cursor {
    sqlite3_vtab_cursor base;
    answer run;
    size_t row;
} report_cursor;

static int make_table(sqlite3 *connection, const pdb_sql_report *source, sqlite3_vtab **made, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_pool *pool = pdb_pool_new(trap.pool);
    report_table *table = PDB_NEW(pool, report_table, 1);
    *table = (report_table){
        .pool = pool, .connection = connection, .source = *source, .layout = pdb_sql_layout_of(pool, source->report)};
    int code = sqlite3_declare_vtab(connection, table->layout.declaration);
    if (code == SQLITE_NOMEM ||
        (code != SQLITE_OK && pdb_same(sqlite3_errmsg(connection), sqlite3_errstr(SQLITE_NOMEM))))
        pdb_fail_memory();
    if (code != SQLITE_OK)
        pdb_fail(PROFDB_CONFLICT, "%s", sqlite3_errmsg(connection));
    pdb_pool_move(pool, NULL);
    *made = &table->base;
    return pdb_trap_leave(&trap);
}

static int connect_table(sqlite3 *connection, void *source, int count, const char *const *words, sqlite3_vtab **made,
                         char **message) {
    (void)count, (void)words;
    profdb_error error;
    if (make_table(connection, source, made, &error) == PROFDB_OK)
        return SQLITE_OK;
    *message = sqlite3_mprintf("%s", error.message);
    return error.status == PROFDB_NO_MEMORY ? SQLITE_NOMEM : SQLITE_ERROR;
}

static int disconnect_table(sqlite3_vtab *table) {
    sqlite3_free(table->zErrMsg);
    pdb_pool_free(((report_table *)table)->pool);
    return SQLITE_OK;
}

static bool sets_argument(const struct sqlite3_index_constraint *constraint, bool visible) {
    bool is = constraint->op == SQLITE_INDEX_CONSTRAINT_IS || constraint->op == SQLITE_INDEX_CONSTRAINT_ISNULL;
    return constraint->op == SQLITE_INDEX_CONSTRAINT_EQ || (is && !visible);
}

/* Whether each further value adds to the argument, as a filter's does, rather than contradicting it. */
static bool accumulates(const pdb_sql_argument *argument) {
    return argument->parameter->kind == PROFDB_KIND_LIST && !(argument->parameter->traits & PDB_ALTERNATIVES);
}

/* Whether a usable constraint gives the argument its only value. SQLite can then check others by reading the column. */
static bool has_value_already(const sqlite3_index_info *info, int column, const pdb_sql_argument *argument) {
    for (int index = 0; index < info->nConstraint && !accumulates(argument); index++)
        if (info->aConstraint[index].usable && info->aConstraint[index].iColumn == column &&
            sets_argument(&info->aConstraint[index], false))
            return true;
    return false;
}

/* Whether a hidden column, such as `top` or `function_arg`, chooses a timeline's functions. A condition on the visible
 * column must then only narrow those rows, and not add to them. */
static bool is_chosen_otherwise(const report_table *table, const sqlite3_index_info *info,
                                const pdb_sql_argument *argument) {
    for (int index = 0; index < info->nConstraint; index++) {
        int column = info->aConstraint[index].iColumn;
        const pdb_sql_argument *other = pdb_sql_argument_at(&table->layout, column);
        if (other && column >= table->layout.visible_count &&
            (other == argument || other->parameter->traits & PDB_CHOOSES_SERIES))
            return true;
    }
    return false;
}

static int best_index(sqlite3_vtab *base, sqlite3_index_info *info) {
    const report_table *table = (report_table *)base;
    char plan[MAX_ARGUMENTS * 16] = "";
    int count = 0;
    /* A run is expensive, so the planner keeps it in the outer loop where it can. */
    info->estimatedCost = 1e9;
    info->estimatedRows = 1000;
    for (int index = 0; index < info->nConstraint; index++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
        bool visible = constraint->iColumn < table->layout.visible_count;
        const pdb_sql_argument *argument = pdb_sql_argument_at(&table->layout, constraint->iColumn);
        if (!argument || !sets_argument(constraint, visible))
            continue;
        /* SQLite can check such a visible column itself, so the report may run without the argument. */
        bool only_narrows = argument->parameter->traits & PDB_ONLY_NARROWS;
        if (visible && !only_narrows && is_chosen_otherwise(table, info, argument))
            continue;
        if (!constraint->usable && (visible ? only_narrows : has_value_already(info, constraint->iColumn, argument)))
            continue;
        if (!constraint->usable)
            return SQLITE_CONSTRAINT;
        if (count == MAX_ARGUMENTS)
            return pdb_sql_error(base, "%s takes %d arguments at most; give filter a JSON array of conditions",
                                 table->source.report->about.table_function, MAX_ARGUMENTS);
        info->aConstraintUsage[index] = (struct sqlite3_index_constraint_usage){.argvIndex = ++count, .omit = true};
        info->estimatedCost /= visible ? 8 : 1;
        char sign = constraint->op == SQLITE_INDEX_CONSTRAINT_EQ   ? '='
                    : constraint->op == SQLITE_INDEX_CONSTRAINT_IS ? '?'
                                                                   : '0';
        snprintf(plan + strlen(plan), sizeof plan - strlen(plan), "%c%d ", sign, constraint->iColumn);
    }
    info->idxStr = sqlite3_mprintf("%s", plan);
    info->needToFreeIdxStr = true;
    return info->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made) {
    (void)table;
    report_cursor *cursor = calloc(1, sizeof *cursor);
    *made = (sqlite3_vtab_cursor *)cursor;
    return cursor ? SQLITE_OK : SQLITE_NOMEM;
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    pdb_pool_free(((report_cursor *)cursor)->run.pool);
    free(cursor);
    return SQLITE_OK;
}

typedef struct constraint {
    const pdb_sql_argument *argument;
    bool optional, visible;
    sqlite3_value *value;
    const char *text; /* NULL for NULL */
} constraint;

static void free_value(void *value) {
    sqlite3_value_free(value);
}

static sqlite3_value *copy_of(pdb_pool *pool, const sqlite3_value *value) {
    sqlite3_value *copy = sqlite3_value_dup(value);
    if (!copy)
        pdb_fail_memory();
    pdb_defer(pool, free_value, copy);
    return copy;
}

/* Takes the next constraint off the plan. */
static constraint next_constraint(pdb_pool *pool, const report_table *table, const char **plan, sqlite3_value *value) {
    char sign = **plan, *end;
    int column = (int)strtol(*plan + 1, &end, 10);
    *plan = end + 1;
    constraint made = {.argument = pdb_sql_argument_at(&table->layout, column),
                       .optional = sign != '=',
                       .visible = column < table->layout.visible_count,
                       .value = value};
    if (sign == '0' || sqlite3_value_type(value) == SQLITE_NULL)
        return made;
    sqlite3_value *copy = copy_of(pool, value); /* reading a value as text changes it */
    if (!(made.text = (const char *)sqlite3_value_text(copy)))
        pdb_fail_memory();
    if (strlen(made.text) != (size_t)sqlite3_value_bytes(copy))
        pdb_fail(PROFDB_USAGE, "%s holds a NUL", made.argument->name);
    return made;
}

/* False if no row can satisfy them. */
static bool apply(answer *run, const report_table *table, profdb_request *request, const constraint *all, int count) {
    for (const constraint *each = all; each < all + count; each++) {
        const pdb_sql_argument *argument = each->argument;
        if (!each->text && each->visible)
            return false;
        if (!each->text && !each->optional)
            pdb_fail(PROFDB_USAGE, "%s is NULL; write `%s IS ...` for an argument that may be missing", argument->name,
                     argument->name);
        const constraint *earlier = all;
        while (earlier < each && earlier->argument != argument)
            earlier++;
        bool both = earlier < each && each->text && earlier->text;
        if (both && pdb_same(each->text, earlier->text))
            continue;
        if (both && !accumulates(argument))
            pdb_fail(PROFDB_USAGE, "%s is given two values; IN runs the report once for each", argument->name);
        if (each->text)
            pdb_sql_set(run->pool, request, argument, each->text);
        run->values[argument - table->layout.arguments.items] = copy_of(run->pool, each->value);
    }
    return true;
}

static void run_report(answer *run, const report_table *table, const profdb_request *request) {
    profdb *db;
    profdb_error error;
    profdb_result **result = pdb_result_slot(run->pool);
    pdb_check(profdb_borrow(table->connection, &db, &error), &error);
    int status = profdb_request_run(db, request, result, &error);
    profdb_close(db);
    pdb_check(status, &error);
    run->result = *result;
    run->columns = PDB_NEW(run->pool, int, table->layout.visible_count);
    for (int column = 0; column < table->layout.visible_count; column++)
        run->columns[column] = profdb_result_column(run->result, table->source.report->columns[column].name);
}

static void describe(answer *run, pdb_sql_log *log) {
    pdb_buffer warnings = pdb_buffer_new(run->pool), fields = pdb_buffer_new(run->pool);
    pdb_json_writer list = {.out = &warnings}, object = {.out = &fields, .sql_times = true};
    const char *text;
    for (size_t index = 0; (text = profdb_result_warning(run->result, index)); index++) {
        pdb_sql_warn(log, text);
        pdb_json_put_string(&list, NULL, text);
    }
    pdb_put_result_fields(&object, run->result);
    run->documents[PDB_WARNINGS_COLUMN] = pdb_format(run->pool, "[%s]", warnings.data);
    run->documents[PDB_SUMMARY_COLUMN] = pdb_format(run->pool, "{%s}", fields.data);
}

static int start(report_cursor *cursor, const char *plan, int count, sqlite3_value **values, profdb_error *error) {
    PDB_TRY(trap, error);
    const report_table *table = (report_table *)cursor->base.pVtab;
    pdb_set_wording(table->layout.wording.items);
    constraint *all = PDB_NEW(trap.pool, constraint, count);
    pdb_buffer key = pdb_buffer_new(trap.pool);
    pdb_puts(&key, plan);
    for (int index = 0; index < count; index++) {
        all[index] = next_constraint(trap.pool, table, &plan, values[index]);
        const char *text = all[index].text ? all[index].text : "";
        pdb_putf(&key, "%d,%zu:%s", sqlite3_value_type(values[index]), strlen(text), text);
    }
    cursor->row = 0;
    if (cursor->run.key && pdb_same(cursor->run.key, key.data))
        return pdb_trap_leave(&trap);
    pdb_pool_free(cursor->run.pool);
    cursor->run = (answer){0};

    answer run = {.pool = pdb_pool_new(trap.pool)};
    run.key = pdb_strdup(run.pool, key.data);
    run.values = PDB_NEW(run.pool, sqlite3_value *, table->layout.arguments.count);
    profdb_request *request = pdb_request_new(trap.pool, table->source.report);
    if (apply(&run, table, request, all, count)) {
        run_report(&run, table, request);
        describe(&run, table->source.log);
    }
    pdb_pool_move(run.pool, NULL);
    cursor->run = run;
    return pdb_trap_leave(&trap);
}

static int filter(sqlite3_vtab_cursor *cursor, int number, const char *plan, int count, sqlite3_value **values) {
    (void)number;
    profdb_error error;
    int status = start((report_cursor *)cursor, plan, count, values, &error);
    if (status == PROFDB_OK)
        return SQLITE_OK;
    const char *name = ((report_table *)cursor->pVtab)->source.report->about.table_function;
    int code = pdb_sql_error(cursor->pVtab, "%s: %s", name, error.message);
    return status == PROFDB_NO_MEMORY ? SQLITE_NOMEM : status == PROFDB_IO ? SQLITE_IOERR : code;
}

static int next_row(sqlite3_vtab_cursor *cursor) {
    ((report_cursor *)cursor)->row++;
    return SQLITE_OK;
}

static int at_end(sqlite3_vtab_cursor *base) {
    const report_cursor *cursor = (report_cursor *)base;
    return !cursor->run.result || cursor->row >= profdb_result_rows(cursor->run.result);
}

static int warn_of_rounding(pdb_sql_log *log) {
    PDB_TRY(trap, NULL);
    pdb_sql_warn(log,
                 "a value has more digits than SQLite's numbers hold, and was rounded; the commands' JSON is exact");
    return pdb_trap_leave(&trap);
}

static int return_value(sqlite3_context *context, const profdb_value *value, pdb_sql_log *log) {
    if (value->type == PROFDB_INTEGER || value->type == PROFDB_BOOLEAN)
        sqlite3_result_int64(context, value->integer);
    else if (value->type == PROFDB_DECIMAL || value->type == PROFDB_REAL)
        sqlite3_result_double(context, value->real);
    else if (value->type != PROFDB_NULL)
        sqlite3_result_text(context, value->text ? value->text : value->digits, -1, SQLITE_TRANSIENT);
    bool rounded = value->type == PROFDB_DECIMAL && (value->real >= 0x1p53 || value->real <= -0x1p53);
    return rounded && warn_of_rounding(log) < 0 ? SQLITE_NOMEM : SQLITE_OK;
}

static int column_value(sqlite3_vtab_cursor *base, sqlite3_context *context, int column) {
    const report_cursor *cursor = (report_cursor *)base;
    const report_table *table = (report_table *)base->pVtab;
    const answer *run = &cursor->run;
    if (column < table->layout.visible_count) {
        profdb_value value = profdb_result_value(run->result, cursor->row, run->columns[column]);
        /* Times are whole seconds, so that they compare with those of the views, unless steps are shorter. */
        if (value.type == PROFDB_TIME)
            pdb_sql_time(value.integer, profdb_result_field(run->result, "step_ns").integer % PDB_SECOND, value.digits);
        return return_value(context, &value, table->source.log);
    }
    size_t hidden = (size_t)(column - table->layout.visible_count), count = table->layout.arguments.count;
    if (hidden >= count) {
        sqlite3_result_text(context, run->documents[hidden - count], -1, SQLITE_TRANSIENT);
    } else if (run->values[hidden]) {
        sqlite3_result_value(context, run->values[hidden]);
    } else {
        const char *name = table->layout.arguments.items[hidden].name;
        return pdb_sql_error(base->pVtab,
                             "%s: %s is an argument, so it has a value only where `%s = ...` or `%s IN (...)`, joined "
                             "to the other conditions by AND, gives it one",
                             table->source.report->about.table_function, name, name, name);
    }
    return SQLITE_OK;
}

/* SQLite merges the branches of an OR by row id, so the rows of different runs must differ. */
static int row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id) {
    const report_cursor *cursor = (report_cursor *)base;
    *id = (sqlite3_int64)(pdb_hash(cursor->run.key, strlen(cursor->run.key)) >> 2) + (sqlite3_int64)cursor->row;
    return SQLITE_OK;
}

const sqlite3_module pdb_report_module = {
    .xConnect = connect_table,
    .xBestIndex = best_index,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = filter,
    .xNext = next_row,
    .xEof = at_end,
    .xColumn = column_value,
    .xRowid = row_id,
};
