/* A report's parameters as the hidden columns of its table. */
#include "base/buffer.h"
#include "base/cjson.h"
#include "sql/functions.h"

/* BLOB keeps '007' from becoming 7. SQLite cuts HIDDEN out of the type in place, and then takes the type's last six
 * bytes for the collation's name, so the name is there too. */
#define ARGUMENT_TYPE "HIDDEN BLOB " PDB_ARGUMENT_COLLATION " COLLATE " PDB_ARGUMENT_COLLATION
_Static_assert(sizeof PDB_ARGUMENT_COLLATION == sizeof "HIDDEN", "the collation's name must have six bytes");

/* The flags whose names SQL keeps for itself. */
static const char *const renamed[][2] = {
    {"from", "since"},           {"to", "until"},           {"where", "filter"},
    {"base-from", "base_since"}, {"base-to", "base_until"}, {"base-where", "base_filter"},
    {"by", "group_by"},          {"limit", "max_rows"},     {"as", "shown_as"},
};

static const char *column_name(pdb_pool *pool, const char *flag) {
    for (size_t index = 0; index < PDB_COUNT(renamed); index++)
        if (pdb_same(flag, renamed[index][0]))
            return renamed[index][1];
    return pdb_replace_bytes(pool, flag, "-", '_');
}

/* Where a visible column has the name, the argument gets `_arg`. If the argument chooses which rows there are, as a
 * metric or a list of functions does, a condition on the visible column sets it too. */
static pdb_sql_argument argument_for(pdb_pool *pool, const pdb_report *report, const pdb_parameter *parameter) {
    pdb_sql_argument argument = {
        .name = column_name(pool, parameter->name), .parameter = parameter, .visible_column = -1};
    int column = 0;
    while (report->columns[column].name && !pdb_same(report->columns[column].name, argument.name))
        column++;
    if (!report->columns[column].name)
        return argument;
    argument.name = pdb_format(pool, "%s_arg", argument.name);
    if (parameter->kind == PROFDB_KIND_LIST || parameter->traits & PDB_ONLY_NARROWS)
        argument.visible_column = column;
    return argument;
}

pdb_sql_layout pdb_sql_layout_of(pdb_pool *pool, const pdb_report *report) {
    pdb_sql_layout layout = {0};
    pdb_buffer sql = pdb_buffer_new(pool);
    pdb_puts(&sql, "CREATE TABLE x(");
    for (; report->columns[layout.visible_count].name; layout.visible_count++)
        pdb_putf(&sql, "\"%s\", ", report->columns[layout.visible_count].name);
    const profdb_request *request = pdb_request_new(pool, report);
    const pdb_parameter *parameter;
    for (size_t index = 0; (parameter = pdb_request_parameter(request, index)); index++) {
        if (parameter->traits & PDB_NOT_IN_SQL)
            continue;
        pdb_sql_argument argument = argument_for(pool, report, parameter);
        const char *usual = argument.visible_column < 0 ? argument.name : report->columns[argument.visible_column].name;
        PDB_PUSH(pool, layout.arguments, argument);
        PDB_PUSH(pool, layout.wording, (pdb_option_name){.flag = parameter->name, .name = usual});
        pdb_putf(&sql, "\"%s\" " ARGUMENT_TYPE ", ", argument.name);
    }
    PDB_PUSH(pool, layout.wording, (pdb_option_name){0});
    pdb_puts(&sql, "warnings HIDDEN, summary HIDDEN)");
    layout.declaration = sql.data;
    return layout;
}

const pdb_sql_argument *pdb_sql_argument_at(const pdb_sql_layout *layout, int column) {
    PDB_EACH (argument, layout->arguments)
        if (column >= 0 && (column == argument->visible_column ||
                            column == layout->visible_count + (argument - layout->arguments.items)))
            return argument;
    return NULL;
}

void pdb_sql_set(pdb_pool *pool, profdb_request *request, const pdb_sql_argument *argument, const char *value) {
    /* A function may be called `[unknown]`, so only what could be nothing else is taken for an array. */
    bool array = argument->parameter->kind == PROFDB_KIND_LIST && *value == '[' &&
                 strchr("\"]", value[1 + strspn(value + 1, " \t\r\n")]);
    if (!array) {
        pdb_request_set(request, argument->parameter->name, value);
        return;
    }
    cJSON *items = pdb_defer_json(pool, cJSON_ParseWithOpts(value, NULL, true)), *item;
    bool valid = items != NULL;
    cJSON_ArrayForEach(item, items) {
        if ((valid &= cJSON_IsString(item)))
            pdb_request_set(request, argument->parameter->name, item->valuestring);
    }
    if (!valid)
        pdb_fail(PROFDB_USAGE, "%s: '%.80s' is no JSON array of strings", argument->name, value);
    if (!items->child && argument->parameter->traits & PDB_ALTERNATIVES)
        pdb_fail(PROFDB_USAGE, "%s: the array names no service", argument->name);
}
