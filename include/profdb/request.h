/* Reports and their options by name, with the names and checks of the command line's flags. */
#ifndef PROFDB_REQUEST_H
#define PROFDB_REQUEST_H

#include "query.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What text an option takes. */
typedef enum profdb_kind {
    PROFDB_KIND_FLAG, /* NULL, "", 1, 0, true or false */
    PROFDB_KIND_TEXT,
    PROFDB_KIND_LIST,     /* each setting adds an item */
    PROFDB_KIND_IDS,      /* each setting adds comma-separated ids */
    PROFDB_KIND_COUNT,    /* a whole number, not negative */
    PROFDB_KIND_NUMBER,   /* not negative: 0.25, 25% or 1/4 */
    PROFDB_KIND_POSITIVE, /* the same, but above zero */
    PROFDB_KIND_DURATION, /* as for profdb_parse_duration, above zero */
    PROFDB_KIND_SIZE,     /* as for profdb_parse_size, above zero */
    PROFDB_KIND_CHOICE,   /* one of `choices`, other than "" */
} profdb_kind;

/* The library owns both of these structs, and may add fields at their ends. */
typedef struct profdb_parameter {
    const char *name; /* the flag without its dashes: "min-fraction" */
    profdb_kind kind;
    size_t reserved;
    const char *placeholder; /* what its value is: "N", "RE", "TIME"; may be NULL */
    const char *help;
    const char *const *choices;
} profdb_parameter;

typedef struct profdb_report {
    const char *name;
    const char *summary;
    const char *table_function; /* its name in SQL, or NULL */
} profdb_report;

/* NULL after the last, or if there is none of that name. */
PROFDB_API const profdb_report *profdb_report_at(size_t index);
PROFDB_API const profdb_report *profdb_report_named(const char *name);

/* A report with the options that have been set for it. It keeps its own copy of their text. */
typedef struct profdb_request profdb_request;

/* The request takes the selection's options and the report's. */
PROFDB_API int profdb_request_new(const profdb_report *report, profdb_request **request, profdb_error *error);
/* The index-th option that it takes, or NULL after the last. */
PROFDB_API const profdb_parameter *profdb_request_parameter(const profdb_request *request, size_t index);
/* `_` in a name stands for `-`. An unknown name, a bad value, and a second value for an option that takes only
 * one fail with PROFDB_USAGE. */
PROFDB_API int profdb_request_set(profdb_request *request, const char *name, const char *value, profdb_error *error);
PROFDB_API int profdb_request_run(profdb *db, const profdb_request *request, profdb_result **result,
                                  profdb_error *error);
PROFDB_API void profdb_request_free(profdb_request *request);

#ifdef __cplusplus
}
#endif
#endif
