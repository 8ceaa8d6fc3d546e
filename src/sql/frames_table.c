/* A stack's frames, outermost first:
 *
 *     SELECT depth, function, line FROM stack_frames(42);
 *     SELECT ... FROM samples JOIN stack_frames USING (stack_id);
 */
#include "sql/functions.h"
#include <stdlib.h>

enum { DEPTH_COLUMN = 0, STACK_ID_COLUMN = 9 };

static const char declaration[] =
    "CREATE TABLE x(depth INTEGER, frame_id INTEGER, function TEXT, raw_name TEXT, file TEXT, line INTEGER, "
    "module TEXT, inlined INTEGER, is_leaf INTEGER, stack_id INTEGER HIDDEN)";

/* It reads only the public views. A parent's id is lower than its child's, so even a damaged file cannot make it loop.
 */
static const char query[] =
    "WITH RECURSIVE up(id, parent_id, frame_id, depth, leaf) AS ("
    "    SELECT id, parent_id, frame_id, depth, id FROM main.stacks WHERE id = ?1"
    "    UNION ALL"
    "    SELECT s.id, s.parent_id, s.frame_id, s.depth, up.leaf"
    "    FROM up JOIN main.stacks AS s ON s.id = up.parent_id AND s.id < up.id)"
    "SELECT up.depth, f.id, f.function, f.raw_name, f.file, f.line, f.module, f.inlined, up.id = up.leaf, up.leaf "
    "FROM up CROSS JOIN main.frames AS f ON f.id = up.frame_id ORDER BY up.id";

typedef struct frames_table {
    sqlite3_vtab base;
    sqlite3 *connection;
} frames_table;

typedef struct frames_cursor {
    sqlite3_vtab_cursor base;
    sqlite3_stmt *statement;
} frames_cursor;

static int connect_table(sqlite3 *connection, void *data, int count, const char *const *words, sqlite3_vtab **made,
                         char **message) {
    (void)data, (void)count, (void)words, (void)message;
    int code = sqlite3_declare_vtab(connection, declaration);
    if (code != SQLITE_OK)
        return code;
    frames_table *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    table->connection = connection;
    *made = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
    sqlite3_free(table->zErrMsg);
    free(table);
    return SQLITE_OK;
}

/* With no stack, the plan has no argument, and `filter` says what is missing. */
static int best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
    (void)table;
    int code = SQLITE_OK;
    info->estimatedCost = 1e18;
    for (int index = 0; index < info->nConstraint; index++) {
        const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
        if (constraint->iColumn != STACK_ID_COLUMN || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
            continue;
        code = SQLITE_CONSTRAINT;
        if (constraint->usable) {
            info->aConstraintUsage[index] = (struct sqlite3_index_constraint_usage){.argvIndex = 1, .omit = true};
            info->estimatedCost = 100;
            info->estimatedRows = 20;
            return SQLITE_OK;
        }
    }
    return code;
}

static int fail_with_connection(sqlite3_vtab *table) {
    return pdb_sql_error(table, "stack_frames: %s", sqlite3_errmsg(((frames_table *)table)->connection));
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
    sqlite3_finalize(((frames_cursor *)cursor)->statement);
    free(cursor);
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made) {
    frames_cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    if (sqlite3_prepare_v2(((frames_table *)table)->connection, query, -1, &cursor->statement, NULL) != SQLITE_OK) {
        free(cursor);
        return fail_with_connection(table);
    }
    *made = &cursor->base;
    return SQLITE_OK;
}

static int next_row(sqlite3_vtab_cursor *base) {
    int code = sqlite3_step(((frames_cursor *)base)->statement);
    return code == SQLITE_ROW || code == SQLITE_DONE ? SQLITE_OK : fail_with_connection(base->pVtab);
}

static int filter(sqlite3_vtab_cursor *base, int number, const char *plan, int count, sqlite3_value **values) {
    (void)number, (void)plan;
    sqlite3_stmt *statement = ((frames_cursor *)base)->statement;
    if (!count)
        return pdb_sql_error(base->pVtab, "stack_frames needs a stack, as in stack_frames(samples.stack_id)");
    sqlite3_reset(statement);
    return sqlite3_bind_value(statement, 1, values[0]) == SQLITE_OK ? next_row(base)
                                                                    : fail_with_connection(base->pVtab);
}

static int at_end(sqlite3_vtab_cursor *cursor) {
    return !sqlite3_data_count(((frames_cursor *)cursor)->statement);
}

static int column_value(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int column) {
    sqlite3_result_value(context, sqlite3_column_value(((frames_cursor *)cursor)->statement, column));
    return SQLITE_OK;
}

static int row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *id) {
    sqlite3_stmt *statement = ((frames_cursor *)cursor)->statement;
    *id = (sqlite3_int64)pdb_pair((uint32_t)sqlite3_column_int64(statement, DEPTH_COLUMN),
                                  (uint32_t)sqlite3_column_int64(statement, STACK_ID_COLUMN));
    return SQLITE_OK;
}

const sqlite3_module pdb_frames_module = {
    .xConnect = connect_table,
    .xDisconnect = disconnect_table,
    .xBestIndex = best_index,
    .xOpen = open_cursor,
    .xFilter = filter,
    .xEof = at_end,
    .xNext = next_row,
    .xColumn = column_value,
    .xRowid = row_id,
    .xClose = close_cursor,
};
