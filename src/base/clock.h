/* Parsing and formatting times and durations. Both are in nanoseconds, and times count from 1970 in UTC. */
#ifndef PDB_BASE_CLOCK_H
#define PDB_BASE_CLOCK_H

#include "base/text.h"
#include <time.h>

#define PDB_SECOND INT64_C(1000000000)
#define PDB_MINUTE (60 * PDB_SECOND)
#define PDB_HOUR (60 * PDB_MINUTE)
#define PDB_DAY (24 * PDB_HOUR)

/* A file's time can be anything, so this wraps around rather than overflow. */
static inline int64_t pdb_timespec_ns(struct timespec time) {
    return (int64_t)((uint64_t)time.tv_sec * PDB_SECOND + (uint64_t)time.tv_nsec);
}

int64_t pdb_now_ns(void);
int64_t pdb_monotonic_ns(void);

/* A date with an optional time and zone: RFC 3339, with a space for the T, without seconds, or `20260105T140000Z`. */
bool pdb_parse_date(pdb_slice text, int64_t *time_ns);
/* As profdb_parse_time and profdb_parse_duration; `what` names the option in the failure. */
int64_t pdb_time_from(const char *text, const char *what);
int64_t pdb_duration_from(const char *text, const char *what);
/* As pdb_time_from, with relative times counted from `now_ns`. */
int64_t pdb_time_at(const char *text, const char *what, int64_t now_ns);

/* Whether a profile can have been recorded then: from 2000 to 2100. */
bool pdb_time_is_plausible(int64_t time_ns);
/* Whether the text, which may be NULL, is so few epoch seconds that the user likelier meant a year or forgot a unit. */
bool pdb_time_is_likely_slip(const char *text);
/* Finds a plausible date or epoch time in a file name. */
bool pdb_time_in_name(const char *name, int64_t *time_ns);

/* The earliest and latest of some times on one clock; zeroed is empty. */
typedef struct pdb_time_range {
    int64_t first, last;
    bool known;
} pdb_time_range;

/* Fails on a time so large that a difference of two could overflow. */
void pdb_time_range_include(pdb_time_range *range, int64_t clock_ns);

/* The start of the step that holds the time. Steps count from 1970, and whole weeks start on a Monday. */
int64_t pdb_step_start(int64_t time_ns, int64_t step_ns);

/* As SQLite's datetime() writes it, `2026-01-05 14:00:00`; with `exact`, any fraction of a second follows. */
char *pdb_sql_time(int64_t time_ns, bool exact, char text[PROFDB_TIME_SIZE]);
const char *pdb_time_text(pdb_pool *pool, int64_t time_ns);
/* In the largest unit that divides it, as pdb_duration_from reads: `90s`, `1d`. */
const char *pdb_duration_text(pdb_pool *pool, int64_t duration_ns);

#endif
