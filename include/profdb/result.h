/* What every report returns: named fields, warnings and a table. docs/reports.md describes each report's. */
#ifndef PROFDB_RESULT_H
#define PROFDB_RESULT_H

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_result profdb_result;

typedef enum profdb_type {
    PROFDB_NULL,
    PROFDB_INTEGER, /* `integer`, and `real` as near as it can */
    PROFDB_DECIMAL, /* exact in `digits`, and `real` as near as it can: a fractional sum, or one beyond 64 bits */
    PROFDB_REAL,    /* `real` */
    PROFDB_BOOLEAN, /* `integer` */
    PROFDB_TIME,    /* `integer`, in nanoseconds from 1970 */
    PROFDB_TEXT,    /* `text` */
    PROFDB_JSON,    /* `text` holds a JSON array or object */
} profdb_type;

typedef struct profdb_value {
    profdb_type type;
    int64_t integer;
    double real;
    const char *text; /* valid UTF-8, which lasts as long as the result */
    char digits[48];  /* a number, boolean or time as JSON has it, without quotes */
} profdb_value;

/* What a column holds, which decides how people are shown it. Later releases may add roles. */
typedef enum profdb_role {
    PROFDB_PLAIN,
    PROFDB_AMOUNT,   /* in the unit given by the row's PROFDB_UNIT column, else by the result's `unit` field */
    PROFDB_SHARE,    /* a fraction of 1 */
    PROFDB_DURATION, /* nanoseconds */
    PROFDB_SIZE,     /* bytes */
    PROFDB_HEIGHT,   /* in the unit given by the result's `height_unit` field */
    PROFDB_UNIT,     /* the unit of the row's amounts */
    PROFDB_NAME,     /* the function or node that the row is about */
    PROFDB_DEPTH,    /* a node's depth in a tree, from 0 at the root */
} profdb_role;

/* A list of columns ends with a NULL name. */
typedef struct profdb_column {
    const char *name;
    profdb_role role;
    bool detail; /* left out of a table on a terminal */
    const char *help;
    const char *tree_key; /* its key in a nested JSON tree, or NULL if the nesting makes it needless */
} profdb_column;

/* The name of the report that made it: "top", "tree", ... */
PROFDB_API const char *profdb_result_name(const profdb_result *result);

/* The index-th field's name, or NULL after the last; and a field's value, which is PROFDB_NULL if there is none. */
PROFDB_API const char *profdb_result_field_name(const profdb_result *result, size_t index);
PROFDB_API profdb_value profdb_result_field(const profdb_result *result, const char *name);
/* The index-th warning, or NULL after the last. Its wording may change; its code, such as "no_profiles", does not. */
PROFDB_API const char *profdb_result_warning(const profdb_result *result, size_t index);
PROFDB_API const char *profdb_result_warning_code(const profdb_result *result, size_t index);

PROFDB_API const profdb_column *profdb_result_columns(const profdb_result *result);
/* A column's position, or -1. */
PROFDB_API int profdb_result_column(const profdb_result *result, const char *name);
/* A tree's rows are its nodes, each before its children, starting with the root. */
PROFDB_API size_t profdb_result_rows(const profdb_result *result);
/* PROFDB_NULL outside the table. */
PROFDB_API profdb_value profdb_result_value(const profdb_result *result, size_t row, int column);

PROFDB_API void profdb_result_free(profdb_result *result);

#ifdef __cplusplus
}
#endif
#endif
