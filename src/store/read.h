/* Reading a warehouse. This is all that a query knows of storage, whether that is a file or a cluster.
 *
 * A query begins a read and opens a catalog, lists the measurements that it wants, asks for their sums by stack, and
 * resolves the stacks that the sums reach. An id is only a name for a thing: equal ids mean the same thing, within one
 * read. Each function fails (see base/fail.h) with PROFDB_CORRUPT if what it reads is broken. */
#ifndef PDB_STORE_READ_H
#define PDB_STORE_READ_H

#include "model/category_rules.h"
#include "model/identity.h"
#include "model/recording.h"
#include "model/tree.h"

/* Until `pool` is freed, all reads see one consistent state, under the handle's limits on time and memory. Reads nest.
 * Every function below that takes a handle or a catalog needs one. */
void pdb_begin_read(pdb_pool *pool, profdb *db);
/* Within a read: a second handle, for another thread, that sees the same state until `pool` is freed. NULL if there can
 * be none, as when a writer has committed since the read began. */
profdb *pdb_clone_reader(pdb_pool *pool, profdb *db);
/* The name under which the warehouse was opened, or NULL for a NULL handle. It needs no read. */
const char *pdb_warehouse_path(const profdb *db);
/* False for a cluster, whose profiles' ids do not tell in which order they were stored. */
bool pdb_is_file(const profdb *db);
/* Fails with PROFDB_CORRUPT, for a caller that finds the store's answers inconsistent. */
_Noreturn void pdb_fail_damaged(const char *format, ...) PDB_PRINTF(1, 2);

/* ---- The catalog: which measurements there are ---- */

typedef struct pdb_stored_label {
    const char *key, *value; /* a number is given as its digits */
    const char *unit;        /* of a number, or "" */
    bool numeric;
} pdb_stored_label;

typedef struct pdb_label_set {
    int64_t id; /* 0 for the empty set */
    const char *json;
    PDB_ARRAY(pdb_stored_label) labels; /* sorted by key, which may repeat */
} pdb_label_set;

extern const pdb_label_set pdb_no_labels;
/* For sorting pdb_stored_label by key. */
int pdb_compare_label_keys(const void *left, const void *right);
/* The key's values with commas between them, or NULL if the set lacks the key. */
const char *pdb_label_value(pdb_pool *pool, const pdb_label_set *set, const char *key);

typedef struct pdb_service {
    int64_t id;
    const char *name;
} pdb_service;

typedef struct pdb_stored_metric {
    int64_t id;
    const char *name; /* type:sample:unit */
    const char *type, *sample, *unit;
} pdb_stored_metric;

typedef struct pdb_service_metric {
    const pdb_service *service;
    const pdb_stored_metric *metric;
    int64_t first_ns, last_ns; /* from pdb_catalog_service_metrics: the times of its first and last measurement */
} pdb_service_metric;

typedef PDB_ARRAY(pdb_service_metric) pdb_service_metrics;

typedef struct pdb_series {
    int64_t id;
    const pdb_service *service;
    const pdb_stored_metric *metric;
    const pdb_label_set *labels;
    pdb_temporality temporality;
} pdb_series;

/* A measurement with a tally stands for all those of its service and metric from its time to `last_ns`. Its weight,
 * total and duration are their sums, and its sample keys their union. Its series is one of theirs, and it has no work.
 * An engine need not give any. */
typedef struct pdb_tally {
    int64_t last_ns;
    int64_t defaults;        /* how many of them are their profile's default */
    pdb_indexes label_ids;   /* their distinct sets of profile labels */
    int64_t label_values_id; /* where the store keeps those sets' values, or 0 */
    bool uniform;            /* all have its series and just its sample keys, so it can be read by labels */
} pdb_tally;

/* One metric of one profile, as queries count it: for a cumulative profile, its increase. */
typedef struct pdb_measurement {
    const pdb_series *series;
    const pdb_label_set *sample_keys; /* the keys that its samples' labels have */
    const pdb_tally *tally;           /* NULL unless the query has asked for tallies */
    int64_t profile_id, time_ns;
    int64_t arrival;          /* rises in the order in which profiles were stored */
    int64_t duration_ns;      /* 0 if unknown */
    double work;              /* 0 if unknown */
    int64_t weight;           /* how many profiles it adds up: more than 1 after compaction */
    int64_t vector_id;        /* names its samples, which metrics that are multiples of each other share */
    int64_t vector_metric_id; /* the one of those metrics whose scale is 1 */
    int64_t total, scale;     /* its total is total * scale / 10^decimals */
    int decimals;
    bool is_default, compacted;
    bool is_period;
    bool first;      /* a cumulative series' first profile, which holds an unknown stretch of the past */
    bool restarted;  /* a cumulative profile in which a stack fell */
    bool unmeasured; /* a cumulative profile that counts nothing, since the snapshot before it was compacted away */
    bool overlaps;   /* a cumulative profile whose increase reaches across a snapshot that another collector took in */

    /* The query sets these. */
    uint32_t bucket;       /* see pdb_selection_aggregate */
    pdb_int128 multiplier; /* of its values before `scale` and `decimals` are applied; 0 leaves it out */
} pdb_measurement;

typedef PDB_ARRAY(pdb_measurement) pdb_measurements;

/* By time, and then by arrival. It is 0 only for the same profile. */
static inline int pdb_profile_order(const pdb_measurement *a, const pdb_measurement *b) {
    return a->time_ns != b->time_ns   ? PDB_ORDER(a->time_ns, b->time_ns)
           : a->arrival != b->arrival ? PDB_ORDER(a->arrival, b->arrival)
                                      : PDB_ORDER(a->profile_id, b->profile_id);
}

typedef struct pdb_stored_profile {
    int64_t id, time_ns, duration_ns, sample_count, merged_count;
    int64_t last_time_ns; /* of the last profile that was merged into it */
    double work;
    const pdb_service *service;
    const pdb_label_set *labels;
    const char *source; /* "" for a compacted period */
    bool lines_dropped;
    pdb_strings labels_dropped;
} pdb_stored_profile;

/* A row of the table `life`: when one of a compacted period's instances was alive. */
typedef struct pdb_life {
    int64_t metric_id, first_ns, last_ns, interval_ns;
    double instances; /* NAN if unknown */
    int64_t order;    /* while compacting: one more than that of the life which it continues; else 0 */
} pdb_life;

typedef PDB_ARRAY(pdb_life) pdb_lives;

/* A catalog serves one read. It loads each service, metric, series and label set once, so their pointers can be
 * compared, and they last as long as `pool`. */
typedef struct pdb_catalog pdb_catalog;
pdb_catalog *pdb_catalog_new(pdb_pool *pool, profdb *db);

/* The metrics that each service has profiles of, sorted by the service's name and then the metric's. */
const pdb_service_metrics *pdb_catalog_service_metrics(pdb_catalog *catalog);
/* Appends the measurements from `first_ns` to `last_ns` inclusive, in pdb_profile_order. */
void pdb_catalog_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t first_ns, int64_t last_ns,
                              pdb_pool *pool, pdb_measurements *measurements);

/* What the measurements in a tally have in common. */
typedef enum pdb_tally_use {
    PDB_NO_TALLIES,
    PDB_TALLIES_TO_ADD,  /* as the next, and they are not cumulative, and have one scale and number of decimals */
    PDB_TALLIES_TO_LIST, /* they have one temporality, and none is a period or unmeasured */
    PDB_TALLIES_OF_ANY_KIND,
} pdb_tally_use;

/* The same for several of the catalog's pairs, with one metric, in any order. A tally may stand for many. */
void pdb_catalog_tallies(pdb_catalog *catalog, const pdb_service_metrics *of, int64_t first_ns, int64_t last_ns,
                         pdb_tally_use use, pdb_pool *pool, pdb_measurements *measurements);
/* Appends the shorter tallies and the measurements that make up a tally. They get its bucket and multiplier. */
void pdb_catalog_split(pdb_catalog *catalog, const pdb_measurement *whole, pdb_pool *pool, pdb_measurements *parts);
const pdb_label_set *pdb_catalog_labels(pdb_catalog *catalog, int64_t id);
/* Loads the label sets of all these tallies, which is quicker than one at a time. */
void pdb_catalog_preload_labels(pdb_catalog *catalog, const pdb_measurements *measurements);
/* The ids of their sets of profile labels, each once. */
pdb_indexes pdb_distinct_label_ids(pdb_pool *pool, const pdb_measurement *measurements, size_t count);
/* The keys and values in those sets, each pair once, in the order of strverscmp. */
pdb_label_set pdb_catalog_label_values(pdb_catalog *catalog, pdb_pool *pool, const pdb_measurement *measurements,
                                       size_t count);

/* Appends one profile's measurements, in no order. */
void pdb_catalog_profile_measurements(pdb_catalog *catalog, int64_t profile_id, pdb_pool *pool,
                                      pdb_measurements *measurements);
/* False if there is no such profile. */
bool pdb_catalog_profile(pdb_catalog *catalog, int64_t id, pdb_stored_profile *profile);
/* Whether a compacted period holds profiles from both before `time_ns` and from then on. */
bool pdb_catalog_period_spans(pdb_catalog *catalog, pdb_service_metric of, int64_t time_ns);
/* Whether the measurement's series has any other profile. */
bool pdb_catalog_has_sibling(pdb_catalog *catalog, const pdb_measurement *measurement);
/* Whether any cumulative profile has risen from the one before it, with no restart. */
bool pdb_catalog_counters_grow(pdb_catalog *catalog, pdb_service_metric of);
/* Whether the falls of a cumulative series, in and around that time, are more likely those of several processes or of
 * deltas than restarts. Its increases are then wrong. */
bool pdb_catalog_is_mixed(pdb_catalog *catalog, const pdb_series *series, int64_t first_ns, int64_t last_ns);
/* Whether compaction has moved profiles with the series' service and labels, from between those times, into a period
 * with fewer labels. It knows that only of profiles that have a cumulative metric. */
bool pdb_catalog_is_absorbed(pdb_catalog *catalog, const pdb_series *series, int64_t after_ns, int64_t before_ns);
/* In order of time. */
pdb_lives pdb_catalog_lives(pdb_catalog *catalog, int64_t period_id, int64_t metric_id, pdb_pool *pool);

/* ---- Sums by stack ---- */

/* Stacks are the nodes of two parent-pointer trees, which all profiles share. A stack is a sequence of frames. A path
 * is a sequence of functions; there are far fewer, so a query that needs no caller's line asks for those. One that
 * needs only totals asks for sums at PDB_ROOT, where every value is at node 0. */
typedef enum pdb_level { PDB_PATHS, PDB_STACKS, PDB_ROOT } pdb_level;

/* A value at a node; among paths, also at a line of its leaf. Values that cancel leave an entry of 0, so that a sum
 * reaches the same nodes as its terms. */
typedef struct __attribute__((packed, aligned(8))) pdb_entry {
    uint32_t line, node;
    pdb_int128 value;
} pdb_entry;

/* A sink gets from 1 to PDB_MAX_RUN entries at a time. A node may come many times, and its values then add up. */
#define PDB_MAX_RUN 256
typedef void pdb_entry_sink(void *context, const pdb_entry *entries, size_t count);

/* A measurement, times its multiplier. */
typedef struct pdb_term {
    const pdb_measurement *measurement;
    uint64_t part;  /* the store may add up the terms of one part before it delivers them */
    bool by_labels; /* deliver it one set of sample labels at a time; slower; of tallies, only uniform ones */
} pdb_term;

typedef PDB_ARRAY(pdb_term) pdb_terms;

typedef struct pdb_sum_visitor {
    /* Announces the entries that follow, and returns whether they are wanted. Without `by_labels`, `sample_labels` is
     * NULL. The term may stand for others of its part, which with `by_labels` have its series. A set with the id
     * PDB_TRANSIENT_ID lasts only for the call. */
    bool (*begin)(void *context, const pdb_term *term, const pdb_label_set *sample_labels);
    pdb_entry_sink *sink;
    void *context;
    /* The only keys of sample labels that `begin` looks at, or NULL for all. Others may be missing or wrong. */
    const char *const *keys;
} pdb_sum_visitor;

#define PDB_TRANSIENT_ID (-1)

/* Delivers the terms' values, in order of their parts. The visitor must not ask for sums itself. */
void pdb_read_sums(pdb_pool *pool, pdb_catalog *catalog, pdb_level level, const pdb_terms *terms,
                   pdb_sum_visitor visitor);

/* ---- Sums by function: a shortcut, which an engine may decline ---- */

/* The lists of entries that such sums consist of. */
enum {
    /* The paths that end in the outermost call of a function and have a value at or below them. An entry's value has a
     * bit for each of the 64 paths from its node times 64 on. Each path that the sums reach has an entry. */
    PDB_ROUTES,
    /* Each function's total, at its id; 0 is the root. A sample counts once for all functions that have one name. Each
     * function that the sums reach has an entry. */
    PDB_TOTALS,
    /* Self values by function and line. A list for each category follows, as pdb_rules_new numbers them. */
    PDB_SELVES,
};

typedef struct pdb_function_visitor {
    bool totals, routes; /* whether those lists are wanted */
    /* Announces the entries that follow. The term stands for others of its part. */
    void (*begin)(void *context, const pdb_term *term, uint32_t list);
    pdb_entry_sink *sink;
    void *context;
} pdb_function_visitor;

/* Delivers terms that are not `by_labels`, in order of their parts. An engine declines by returning false, which voids
 * what it has delivered. Once it has accepted some terms in a read, it must accept them without `routes` too. */
bool pdb_read_function_sums(pdb_pool *pool, pdb_catalog *catalog, const pdb_terms *terms, pdb_function_visitor visitor);

/* ---- Stacks, frames, functions and rules ---- */

/* Nodes are loaded in blocks of consecutive ids. Node 0 is the empty stack, and a parent's id is below its child's. */
#define PDB_BLOCK_BITS 10
#define PDB_BLOCK_SIZE (1 << PDB_BLOCK_BITS)

/* How many blocks the tree's ids may reach into: at least one. */
uint32_t pdb_block_count(profdb *db, pdb_level level);
/* A node's symbol is its function's id among paths, and its frame's among stacks. An unused node has the symbol 0. */
void pdb_load_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);
/* More than any symbol. */
uint32_t pdb_symbol_limit(profdb *db, pdb_level level);

/* Strings are never NULL. */
typedef struct pdb_stored_frame {
    int64_t function_id, line, start_line;
    const char *name, *file; /* as reports show them */
    pdb_raw_function raw;    /* its `line` is not set */
    const char *raw_name;    /* "" for a frame with no symbol */
    const char *system_name, *module, *build_id;
    uint64_t address;
    uint32_t flags;
} pdb_stored_frame;

pdb_stored_frame pdb_load_frame(pdb_pool *pool, profdb *db, int64_t id);
/* The two fields of a frame that most queries need, at a fraction of the cost. */
void pdb_load_frame_location(profdb *db, int64_t id, int64_t *function_id, int64_t *line);
void pdb_load_function(pdb_pool *pool, profdb *db, int64_t id, const char **name, const char **file);
/* Whether any function has that stable name. */
bool pdb_function_exists(profdb *db, const char *name);

/* Builds of the same code share their stacks. A profile's spelling, if it is not 0, maps some of the frames in its
 * stacks to its own, which differ from those only in their raw names. */
int64_t pdb_spelling_of(profdb *db, int64_t profile_id);
void pdb_load_spelling(profdb *db, int64_t id, pdb_map *frames);

typedef struct pdb_raw_name {
    const char *function, *file; /* as reports show them */
    const char *raw_name;
    pdb_raw_function raw;
    pdb_strings reasons; /* why the raw name has that function */
} pdb_raw_name;

typedef PDB_ARRAY(pdb_raw_name) pdb_raw_names;

/* Those of the function with that name; else of those that have it as a bare or raw name; else as a part of one. */
pdb_raw_names pdb_load_raw_names(pdb_pool *pool, profdb *db, const char *wanted);
/* What a name from an earlier report has become. It may be several names, or none. */
pdb_strings pdb_current_names(pdb_pool *pool, profdb *db, const char *old_name);

typedef struct pdb_name_rule {
    pdb_identity_kind kind;
    const char *pattern, *replacement;
} pdb_name_rule;

typedef PDB_ARRAY(pdb_name_rule) pdb_name_rules;

/* The user's own rules for names and paths, in the order in which they apply. */
pdb_name_rules pdb_load_name_rules(pdb_pool *pool, profdb *db);

/* The user's own rules for categories, sorted by category and then by id. */
pdb_stored_rules pdb_load_rules(pdb_pool *pool, profdb *db);

#endif
