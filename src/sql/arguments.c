/* A report's parameters as the hidden columns of its table. */
#include "base/buffer.h"
#include "sql/functions.h"
#include <cJSON.h>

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
    char *name = pdb_strdup(pool, flag);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

static void free_request(void *request) {
    profdb_request_free(request);
}

profdb_request *pdb_sql_request(pdb_pool *pool, const profdb_report *report) {
    profdb_request *request;
    profdb_error error;
    pdb_check(profdb_request_new(report, &request, &error), &error);
    pdb_defer(pool, free_request, request);
    return request;
}

/* Where a visible column has the name, the argument gets `_arg`. A metric, and a list such as that of services or of a
 * timeline's functions, choose which rows there are, so for those the visible column serves as well. */
static pdb_sql_argument argument_for(pdb_pool *pool, const profdb_report *report, const profdb_parameter *parameter) {
    const char *name = column_name(pool, parameter->name);
    bool chooses_rows = parameter->kind == PROFDB_KIND_LIST || pdb_same(name, "metric");
    for (int column = 0; report->columns[column].name; column++)
        if (pdb_same(report->columns[column].name, name))
            return (pdb_sql_argument){pdb_format(pool, "%s_arg", name), parameter, chooses_rows ? column : -1,
                                      pdb_same(name, "service") || pdb_same(name, "metric")};
    return (pdb_sql_argument){name, parameter, -1};
}

pdb_sql_layout pdb_sql_layout_of(pdb_pool *pool, const profdb_report *report) {
    pdb_sql_layout layout = {0};
    pdb_buffer sql = pdb_buffer_new(pool);
    pdb_puts(&sql, "CREATE TABLE x(");
    for (; report->columns[layout.visible_count].name; layout.visible_count++)
        pdb_putf(&sql, "\"%s\", ", report->columns[layout.visible_count].name);
    const profdb_request *request = pdb_sql_request(pool, report);
    const profdb_parameter *parameter;
    for (size_t index = 0; (parameter = profdb_request_parameter(request, index)); index++) {
        /* A table has one set of columns, so it does without `diff --tree` and the options that follow it. */
        if (pdb_same(parameter->name, "tree"))
            break;
        PDB_PUSH(pool, layout.arguments, argument_for(pool, report, parameter));
        pdb_putf(&sql, "\"%s\" " ARGUMENT_TYPE ", ", layout.arguments.items[index].name);
    }
    pdb_puts(&sql, "warnings HIDDEN, summary HIDDEN)");
    layout.declaration = sql.data;
    return layout;
}

const pdb_sql_argument *pdb_sql_argument_at(const pdb_sql_layout *layout, int column) {
    PDB_EACH (argument, layout->arguments)
        if (column >= 0 &&
            (column == argument->twin || column == layout->visible_count + (argument - layout->arguments.items)))
            return argument;
    return NULL;
}

static void free_json(void *json) {
    cJSON_Delete(json);
}

static void set(profdb_request *request, const pdb_sql_argument *argument, const char *value) {
    profdb_error error;
    if (profdb_request_set(request, argument->parameter->name, value, &error) < 0)
        pdb_fail(error.status, "%s: %s", argument->name, error.message);
}

void pdb_sql_set(pdb_pool *pool, profdb_request *request, const pdb_sql_argument *argument, const char *value) {
    /* A function may be called `[unknown]`, so only what could be nothing else is taken for an array. */
    bool array = argument->parameter->kind == PROFDB_KIND_LIST && *value == '[' &&
                 strchr("\"]", value[1 + strspn(value + 1, " \t\r\n")]);
    if (!array) {
        set(request, argument, value);
        return;
    }
    cJSON *items = cJSON_ParseWithOpts(value, NULL, true), *item;
    pdb_defer(pool, free_json, items);
    bool valid = items != NULL;
    cJSON_ArrayForEach(item, items) {
        if ((valid &= cJSON_IsString(item)))
            set(request, argument, item->valuestring);
    }
    if (!valid)
        pdb_fail(PROFDB_USAGE, "%s: '%.80s' is no JSON array of strings", argument->name, value);
    if (!items->child && pdb_same(argument->parameter->name, "service"))
        pdb_fail(PROFDB_USAGE, "%s: the array names no service", argument->name);
}
