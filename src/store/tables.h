/* What the store's readers and writers share: the catalog's insides, node blocks, sample rows and rollups. */
#ifndef PDB_STORE_TABLES_H
#define PDB_STORE_TABLES_H

#include "store/engine.h"
#include "store/packed.h"

/* ---- catalog.c ---- */

struct pdb_catalog {
    pdb_pool *pool;
    profdb *db;
    pdb_service_metrics service_metrics; /* empty until they are asked for */
    pdb_map positions;
    PDB_ARRAY(void *) items;
    int64_t last_synthetic_id; /* of a label set that is not stored; these are negative */
    pdb_measurements changed;  /* see pdb_tallies_note; the multiplier is 1 for an addition, and else 0 */
};

const pdb_service *pdb_catalog_service(pdb_catalog *catalog, int64_t id);
const pdb_stored_metric *pdb_catalog_metric(pdb_catalog *catalog, int64_t id);
const pdb_series *pdb_catalog_series(pdb_catalog *catalog, int64_t id);

/* ---- measurements.c ---- */

/* pdb_catalog_measurements for those with the given profile labels, in no order. */
void pdb_catalog_labelled_measurements(pdb_catalog *catalog, pdb_service_metric of, int64_t labels_id, int64_t first_ns,
                                       int64_t last_ns, pdb_pool *pool, pdb_measurements *measurements);

/* ---- node_blocks.c ---- */

static inline int64_t pdb_block_id(pdb_level level, uint32_t block) {
    return (int64_t)block * 2 + level;
}

/* pdb_load_block without a snapshot's cache. */
void pdb_load_stored_block(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);
/* The same from the plain rows. Returns how many ids there are up to the last one in use. */
size_t pdb_load_block_rows(profdb *db, pdb_level level, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]);
/* `service_id` is the service that goes on filling the block: 0 for none, or PDB_SAME_SERVICE. */
void pdb_save_block(profdb *db, pdb_level level, uint32_t block, const pdb_node *nodes, size_t count,
                    int64_t service_id);
#define PDB_SAME_SERVICE (-1)

/* ---- samples.c ---- */

/* The rows are in order of stack, and their values fit 64 bits. */
void pdb_write_samples(profdb *db, int64_t group_id, const pdb_row *rows, size_t count);
/* It may change the entries, whose nodes are stacks, and must not read samples itself. */
typedef void pdb_sample_sink(void *context, pdb_entry *entries, size_t count);
void pdb_read_samples(profdb *db, int64_t group_id, pdb_int128 multiplier, pdb_sample_sink *sink, void *context);

/* Format 1 has a row for each sample. This makes runs of them. */
void pdb_migrate_samples(pdb_pool *pool, profdb *db);

/* The same for a group of tagged samples (see tags.c), which is one run. Each row's `labels_id` is that of a tagged
 * set. Returns how many of the rows it took. */
size_t pdb_write_tagged_samples(profdb *db, int64_t group_id, const pdb_row *rows, size_t count);
typedef void pdb_tagged_sink(void *context, pdb_entry entry, pdb_slice tagged_set);
void pdb_read_tagged_samples(profdb *db, int64_t group_id, pdb_int128 multiplier, pdb_tagged_sink *sink, void *context);

/* ---- label_reader.c ---- */

/* The row's first two columns are the set's labels and units. */
pdb_label_set *pdb_read_labels(pdb_pool *pool, profdb *db, int64_t id, sqlite3_stmt *row);
/* Without the catalog's cache, for a set that may be masked: a writer can unmask it at any time. */
pdb_label_set *pdb_load_labels(pdb_pool *pool, profdb *db, int64_t id);

/* The label sets of samples. They can be very many, so it does not keep all. Start one as `{pool, db}`. */
typedef struct pdb_label_cache {
    pdb_pool *parent;
    profdb *db;
    pdb_map positions;
    PDB_ARRAY(const pdb_label_set *) sets;
} pdb_label_cache;

/* The set lasts until the next trim. */
const pdb_label_set *pdb_cached_labels(pdb_label_cache *cache, int64_t id);
void pdb_trim_label_cache(pdb_label_cache *cache);

/* ---- vector_sums.c ---- */

/* Appends the vector's rows times `multiplier`, in order of label set and stack, except for tagged ones. */
void pdb_load_rows(pdb_pool *pool, profdb *db, int64_t vector_id, pdb_int128 multiplier, pdb_rows *rows);
/* Whether it is a snapshot with no rows or summary of its own. No query counts such a vector. */
bool pdb_is_sum(profdb *db, int64_t vector_id);

/* ---- values.c ---- */

/* pdb_load_rows for a vector that is no sum. */
void pdb_load_own_rows(pdb_pool *pool, profdb *db, int64_t vector_id, pdb_int128 multiplier, pdb_rows *rows);
/* How many decimals the vector's values have. */
int pdb_vector_decimals(profdb *db, int64_t vector_id);
/* A stack's path and leaf line, as an entry with no value. */
pdb_entry pdb_path_of_stack(profdb *db, uint32_t stack);

typedef struct pdb_value_reader {
    pdb_pool *pool;
    profdb *db;
    pdb_level level;
    pdb_entry_sink *sink; /* must not use the reader itself */
    void *context;
    pdb_map path_positions; /* a cache of pdb_path_of_stack */
    PDB_ARRAY(uint64_t) paths;
} pdb_value_reader;

/* One measurement, or a rollup that stands for several. */
typedef struct pdb_plan_step {
    pdb_term term;     /* of a rollup: the first of its terms */
    int64_t rollup_id; /* 0 for one measurement */
    pdb_int128 multiplier;
} pdb_plan_step;

typedef PDB_ARRAY(pdb_plan_step) pdb_plan_steps;

/* The id and label set id of each of a vector's sample groups. */
sqlite3_stmt *pdb_groups_of(profdb *db, int64_t vector_id);
/* pdb_path_of_stack, through the reader's cache. */
pdb_entry pdb_cached_path(pdb_value_reader *reader, uint32_t stack);
/* Its context is a reader, to whose sink it passes the samples at the reader's level. */
pdb_sample_sink pdb_deliver_samples;
/* Delivers a vector from its plain rows. */
void pdb_read_rows(pdb_value_reader *reader, int64_t vector_id, pdb_int128 multiplier);
void pdb_read_plan_step(pdb_value_reader *reader, const pdb_plan_step *step);

/* ---- rollups.c and plan.c ---- */

/* Tier 0 is a day of one set of profile labels, 1 a day of the whole service, and 2 sixteen days of it. */
#define PDB_TIERS 3
/* Two short tiers, also of the whole service, exist only where there is a tally. */
enum { PDB_HOUR_TIER = PDB_TIERS, PDB_MINUTE_TIER, PDB_ALL_TIERS };
extern const int pdb_shortest_tiers_first[PDB_ALL_TIERS];
#define PDB_ALL_LABELS (-1)

typedef struct pdb_rollup_key {
    int64_t service_id, metric_id, tier, start_ns, labels_id;
} pdb_rollup_key;

/* A row of `rollup`. */
typedef struct pdb_rollup {
    int64_t id, vector_count, last_vector_id, decimals;
    uint64_t vectors_digest; /* the wrapping sum of pdb_vector_digest */
    bool has_sums;
} pdb_rollup;

pdb_rollup_key pdb_rollup_of(const pdb_measurement *measurement, int tier);
/* Zeroed if there is none. */
pdb_rollup pdb_load_rollup(profdb *db, pdb_rollup_key key);

/* Whether the measurement's vector belongs in rollups; another metric that shares it can then use them too. */
static inline bool pdb_is_rolled_up(const pdb_measurement *measurement) {
    return !measurement->first && measurement->vector_metric_id == measurement->series->metric->id;
}

static inline uint64_t pdb_vector_digest(int64_t vector_id) {
    return pdb_mix((uint64_t)vector_id);
}

/* Each takes the profile's measurement in one series, or with 0 all of them. Call the first after measurements have
 * been added or changed, and the second before they change or go. */
void pdb_rollups_add(pdb_catalog *catalog, int64_t profile_id, int64_t series_id);
void pdb_rollups_remove(pdb_catalog *catalog, int64_t profile_id, int64_t series_id);
/* Drops the rollup's sums, and has the next commit make them anew. */
void pdb_invalidate_rollup(profdb *db, int64_t id);

/* Which rollups a commit sums, of those that have enough waiting. */
typedef enum pdb_refresh {
    PDB_REFRESH_NONE,
    PDB_REFRESH_ENDED, /* those that later profiles have left behind */
    PDB_REFRESH_GROWN, /* also those of one series, and those that have grown by an eighth */
    PDB_REFRESH_ALL,
} pdb_refresh;

/* Where a refresh has stopped, and the next goes on. Zeroed is the start. */
typedef struct pdb_refresh_position {
    int64_t tier, id; /* the tier as its place in pdb_shortest_tiers_first */
} pdb_refresh_position;

/* Stops after `deadline_ns` on the monotonic clock. Returns whether any rollup may be left for PDB_REFRESH_ALL. */
bool pdb_rollups_refresh(pdb_catalog *catalog, pdb_refresh which, int64_t deadline_ns, pdb_refresh_position *position);
/* Has the rollups that have sums by function work them out anew. */
void pdb_redo_function_summaries(profdb *db);

/* Notes that a short rollup's measurements have changed. It is not summed for having grown, since it soon ends. */
void pdb_touch_short_rollup(profdb *db, pdb_rollup_key key);

/* Takes a step for each measurement, in `pool`, and replaces those of one part that a rollup adds up by one step for
 * it. It splits the tallies that are left. */
void pdb_plan(pdb_pool *pool, pdb_catalog *catalog, pdb_plan_steps *steps);

/* ---- function_sums.c and function_summaries.c ---- */

/* It keeps the nodes, names and rules that it has loaded, so it must not outlast a change to them. */
typedef struct pdb_function_reader pdb_function_reader;
pdb_function_reader *pdb_function_reader_new(pdb_pool *pool, profdb *db);
const pdb_rules *pdb_function_reader_rules(const pdb_function_reader *reader);
/* Delivers steps that are in order of their parts. False if some values are not positive: the routes are then wrong. */
bool pdb_sum_functions(pdb_function_reader *reader, const pdb_plan_steps *steps, pdb_function_visitor visitor);
/* The same for one step's sums by path, whatever function summary it has. */
bool pdb_sum_functions_from_paths(pdb_function_reader *reader, const pdb_plan_step *step, pdb_function_visitor visitor);

/* A row of `function_summary`, in its pool. */
typedef struct pdb_function_summary {
    pdb_buffer lists, json;
} pdb_function_summary;

/* The summary of the steps; `from_paths` takes only one, and does not trust its stored summary. */
pdb_function_summary pdb_summarise_functions(pdb_pool *pool, pdb_function_reader *reader, const pdb_plan_steps *steps,
                                             bool from_paths);
/* Whether two values of `lists` hold the same entries, however they are compressed. */
bool pdb_same_function_lists(pdb_slice stored, pdb_slice made);
/* How a list's entries are packed: only self values have lines. */
static inline pdb_level pdb_list_level(uint32_t list) {
    return list >= PDB_SELVES ? PDB_PATHS : PDB_STACKS;
}
/* One vector's part in `vectors_check`. The view function_totals has the same formula. */
static inline int64_t pdb_vector_check(int64_t vector_id) {
    enum { PRIME = 2147483647 };
    return (vector_id % PRIME) * (vector_id % PRIME) % PRIME;
}
/* Drops the summaries that have any of the functions, whose ids are the map's keys, and has them made anew. */
void pdb_drop_function_summaries(profdb *db, const pdb_map *functions);
void pdb_drop_function_summary(profdb *db, int64_t rollup_id);

#endif
