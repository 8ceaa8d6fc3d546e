/* A selection resolved against the warehouse: one metric, its measurements, and how their values are aggregated.
 * A report runs:
 *
 *     PDB_TRY(trap, error);
 *     pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, db, selection, 0);
 *     pdb_merge *merge = pdb_merge_new(trap.pool, &resolved, 1, 0);
 *     profdb_result *made = pdb_merge_result(merge, "top", PDB_ROWS, columns);
 *     PDB_ROW(made, ..., pdb_selection_value(resolved, 0, sum));
 *     *result = pdb_result_release(made);
 *     return pdb_trap_leave(&trap);
 */
#ifndef PDB_QUERY_RESOLVED_SELECTION_H
#define PDB_QUERY_RESOLVED_SELECTION_H

#include "model/result.h"
#include "profdb/query.h"
#include "store/read.h"

/* A part of a selection that is aggregated by itself, such as one step of a timeline. */
typedef struct pdb_bucket {
    int64_t profiles;
    double duration_ns, work; /* 0 unless every profile in it has one */
    pdb_int128 unfiltered;    /* the sum before sample labels, --focus and --ignore */
    long double divisor;      /* a value is a sum divided by this; 0 makes the value unknown */
} pdb_bucket;

/* A measurement stands for `alive / observed` instances. With --all-instances these are its instances' time and the
 * time for which any instance was alive, both within its step. With --aggregate last they are a count and 1. */
typedef struct pdb_presence {
    pdb_int128 alive, observed;
} pdb_presence;

typedef struct pdb_conditions pdb_conditions;

typedef struct pdb_resolved_selection {
    pdb_pool *pool;
    profdb *db;
    pdb_catalog *catalog;
    profdb_selection selection;      /* its aggregate is never PROFDB_NATURAL */
    int64_t from_ns, to_ns;          /* INT64_MIN and INT64_MAX where the window is open */
    const pdb_stored_metric *metric; /* NULL only if there are no measurements */
    pdb_temporality temporality;
    const char *unit;              /* of the values: the metric's, or "cores", "bytes/second", "nanoseconds/work" */
    pdb_measurements measurements; /* in order of time, then id */
    int decimals;                  /* sums are in units of 10^-decimals */
    pdb_bucket *buckets;
    size_t bucket_count;
    pdb_conditions *conditions;
    pdb_tally_use tallies;
    struct pdb_instances *instances;   /* these three belong to instances.h */
    PDB_ARRAY(pdb_presence) presences; /* one for each measurement */
    bool counted_by_step;
    pdb_warnings warnings; /* a copy of the struct must zero these, or it would share their arrays */
} pdb_resolved_selection;

enum {
    /* The report follows values over time, so a cumulative series' first profile is only a baseline. */
    PDB_RESOLVE_HISTORY = 1 << 0,
    /* The report needs lines, and so warns if compaction dropped them. */
    PDB_RESOLVE_LINES = 1 << 1,
    /* The report looks at no single profile, so a measurement may be a tally of many; see query/tallies.h. */
    PDB_RESOLVE_TALLIES = 1 << 2,
    /* The same, but it looks at each series, so only a cluster's tallies will do: they are uniform. */
    PDB_RESOLVE_UNIFORM_TALLIES = 1 << 3,
};

/* Begins a read that lasts as long as `pool`. `selection` is the caller's sized struct, or NULL. An unknown service,
 * metric or profile fails. A selection with no profiles has no measurements, and a warning that says what there is.
 * All measurements start in bucket 0. */
pdb_resolved_selection *pdb_resolve_selection(pdb_pool *pool, profdb *db, const profdb_selection *selection,
                                              unsigned flags);

/* aggregate.c: applies the aggregate, --rate, --per-work and --all-instances within each bucket, by setting the
 * measurements' multipliers and the buckets' divisors. Call it after setting each measurement's `bucket`, or after
 * taking measurements out. */
void pdb_selection_aggregate(pdb_resolved_selection *resolved, size_t bucket_count);

/* A sum from a merge or scan as the value to show, in `unit`: exact where nothing divides it. */
pdb_cell pdb_selection_value(const pdb_resolved_selection *resolved, size_t bucket, pdb_int128 sum);

/* A sum on a scale that all buckets of one step have in common. With --all-instances their values add up. */
long double pdb_comparable_sum(const pdb_resolved_selection *resolved, size_t bucket, pdb_int128 sum);

/* The selection's `from` and `to`; an open end is INT64_MIN or INT64_MAX. */
void pdb_read_window(pdb_pool *pool, const profdb_selection *selection, int64_t *from_ns, int64_t *to_ns);

/* The time of the first measurement that counts, which with --aggregate last is not the first. There must be one. */
int64_t pdb_selection_first_ns(const pdb_resolved_selection *resolved);
/* The time of the latest profile of these measurements, in order of time, which may lie within a compacted period. */
int64_t pdb_last_profile_ns(const pdb_resolved_selection *resolved, const pdb_measurement *measurements, size_t count);

static inline bool pdb_selects_service(const pdb_resolved_selection *resolved, const pdb_service *service) {
    return !pdb_has_items(resolved->selection.services) ||
           pdb_index_of(service->name, resolved->selection.services) >= 0;
}

/* Whether the values are CPU time over recorded time. */
bool pdb_selection_counts_cores(const pdb_resolved_selection *resolved);

#define pdb_selection_warn(resolved, ...) pdb_warn((resolved)->pool, &(resolved)->warnings, __VA_ARGS__)
/* Adds the warnings that the result lacks. Groupings and steps add warnings, so call it again after making one. */
void pdb_selection_pass_warnings(const pdb_resolved_selection *resolved, profdb_result *result);
/* Whether sample labels, --focus or --ignore can leave samples out. */
bool pdb_selection_is_filtered(const pdb_resolved_selection *resolved);

/* The measurements of every metric that the selection's services, window, profiles and profile labels pick, in order of
 * time and id, with nothing left out as a baseline; `metric`, if given, narrows them to those that it is a part of.
 * The result has no metric and no buckets. For listings, and for reports that visit each service and metric. */
pdb_resolved_selection *pdb_resolve_all_metrics(pdb_pool *pool, profdb *db, const profdb_selection *selection);
/* The same with tallies, unless --metric or --where may pick only some of a profile's measurements. */
pdb_resolved_selection *pdb_resolve_listing(pdb_pool *pool, profdb *db, const profdb_selection *selection);

/* select_metric.c: sets `metric` and `measurements`. With `all`, takes every metric that fits and sets no `metric`. */
void pdb_select_measurements(pdb_resolved_selection *resolved, bool all);

#endif
