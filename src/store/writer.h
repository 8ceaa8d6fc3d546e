/* The inside of a writer, and the steps of writing a profile. */
#ifndef PDB_STORE_WRITER_H
#define PDB_STORE_WRITER_H

#include "store/id_cache.h"
#include "store/tables.h"

#define PDB_TIMES_4(row) row "," row "," row "," row
/* OR FAIL spares SQLite a journal for each statement; any failure rolls back the transaction anyway. */
#define PDB_BATCH(table, row, count)                                                                  \
    (pdb_batch) {                                                                                     \
        "INSERT OR FAIL INTO " table " VALUES " row,                                                  \
            "INSERT OR FAIL INTO " table " VALUES " PDB_TIMES_4(PDB_TIMES_4(PDB_TIMES_4(row))), count \
    }

/* Rows of integers that wait to be inserted many at a time. */
typedef struct pdb_batch {
    const char *insert_one, *insert_many;
    int columns;
    size_t count;
    int64_t values[64 * 4];
} pdb_batch;

/* A Bloom filter of the nodes that the writer has added and since forgotten. With the two maps, it knows every child of
 * the nodes from `first_block` on, and so spares most searches of the table for a node that turns out to be new. */
typedef struct pdb_forgotten_nodes {
    uint64_t *words; /* NULL while it is empty */
    size_t count;
    uint32_t first_block; /* the first that was started since the filter was cleared, or 0 */
} pdb_forgotten_nodes;

typedef struct pdb_tree_writer {
    pdb_map recent; /* (parent, symbol) to id */
    pdb_map older;  /* what was recent before the last trim, from which the nodes that are still in use come back */
    pdb_forgotten_nodes forgotten;
    pdb_batch rows;
    uint32_t next_block; /* 0 until it is needed */
    int64_t service_id;  /* whose block is open, or 0 */
    uint32_t block, count;
    uint32_t mapped; /* the block's nodes from here on have yet to be put in `recent` */
    uint64_t added;  /* how many nodes */
    bool changed;
    pdb_node nodes[PDB_BLOCK_SIZE];
} pdb_tree_writer;

/* What a pdb_writer_size stands for. */
typedef struct pdb_writer_bounds {
    size_t nodes, name_bytes, id_cache_slots;
    int64_t log_bytes; /* of SQLite's write-ahead log */
} pdb_writer_bounds;

extern const pdb_writer_bounds pdb_bulk_bounds, pdb_small_bounds;

/* What may make the names of functions change; see store/identity. */
typedef struct pdb_naming_state {
    pdb_ids services;         /* whose sightings have changed since the names were settled */
    bool urgent;              /* a file or an anonymous function has appeared that may be another */
    bool ingesting, deferred; /* an ingest may defer settling, which pdb_writer_close then makes up for */
    int64_t debt;             /* the last settling's cost, less what new profiles have since paid off */
    int64_t first_function_id, first_spelling_id; /* the lowest that this transaction has added, and used */
    size_t new_functions, new_namesakes;          /* in the current recording; a namesake has one in another file */
} pdb_naming_state;

struct pdb_writer {
    pdb_pool *pool;
    profdb *db;
    pdb_pool *transaction; /* NULL between transactions; also for what should last just as long */
    pdb_catalog *catalog;  /* within a transaction */
    int64_t began_ns;      /* of the transaction, on the monotonic clock */
    int64_t revision;      /* at which the caches hold */
    const pdb_writer_bounds *bounds;
    pdb_pool *caches; /* for what must not outlast a trim */
    pdb_interner names;
    pdb_ids name_ids;
    size_t name_bytes;
    pdb_id_cache frames, stacks; /* by their content in a recording */
    pdb_tree_writer trees[2];    /* by pdb_level */
    pdb_entries branches;        /* rows that wait for the table `node_branch`; the trees' maps have them meanwhile */
    PDB_ARRAY(struct pdb_held_vector) held;
    struct pdb_identity_cache *identity; /* NULL until it is needed */
    pdb_naming_state naming;
    struct pdb_copier *unsharer;
    pdb_label_cache sample_sets;
    pdb_refresh_position refreshed;
    int64_t rests_until_ns; /* a small writer sums no rollups before then */
    bool has_rivals;        /* another connection has committed between two of its transactions */
    bool rollups_behind;    /* the last commit left some unsummed */
    int64_t held_log_bytes; /* the log's size when a reader last kept it from being emptied */
};

/* Inserts the waiting rows, so that SQL sees them (nodes.c). */
void pdb_writer_flush(pdb_writer *writer);
/* Flushes, and empties the caches: before deleting stacks, symbols or label sets. No pdb_stack_ref survives it. */
void pdb_writer_forget(pdb_writer *writer);

void pdb_batch_add(profdb *db, pdb_batch *batch, const int64_t *row);
void pdb_batch_flush(profdb *db, pdb_batch *batch);

/* Where the writer keeps the id for a key, which starts with a letter for its table; 0 until it is set. The place lasts
 * until the next call. */
int64_t *pdb_cached_id(pdb_writer *writer, const pdb_buffer *key);

/* Each finds a row or adds it, and gives its id (intern.c). */
int64_t pdb_write_service(pdb_writer *writer, const char *name);
int64_t pdb_write_metric(pdb_writer *writer, const char *type, const char *sample, const char *unit);
/* The labels are sorted by key. */
uint32_t pdb_write_labels(pdb_writer *writer, const pdb_stored_label *labels, size_t count);
/* The same for an absorbed stretch's labels, some of which may be masked (see label_sets.c). */
int64_t pdb_write_absorbed_labels(pdb_writer *writer, const pdb_label_set *set);
const char *pdb_labels_json(pdb_pool *pool, const pdb_label_set *set);
/* The same in every warehouse, and whether the set is masked or not. */
uint64_t pdb_labels_digest(pdb_pool *pool, const pdb_label_set *set);
/* Masks the sets that series use and no profile does. */
void pdb_mask_absorbed_labels(pdb_pool *pool, profdb *db);
int64_t pdb_write_series(pdb_writer *writer, int64_t service_id, int64_t metric_id, int64_t labels_id,
                         pdb_temporality temporality);

typedef struct pdb_frame_ref {
    uint32_t frame, function, line;
} pdb_frame_ref;

/* Profilers write negative lines for native and unknown code. */
static inline int64_t pdb_known_line(int64_t line) {
    return line > 0 && line <= UINT32_MAX ? line : 0;
}

/* Of the frame's function it looks only at `raw.symbol`, which may be NULL if that is not its raw name. */
pdb_frame_ref pdb_write_frame(pdb_writer *writer, uint32_t function_id, const pdb_stored_frame *frame);

/* A stored stack. Zeroed, it is the empty one. */
typedef struct pdb_stack_ref {
    uint32_t stack, path, line, depth;
    bool new_stack, new_path; /* the writer made it, and so knows all of its children */
} pdb_stack_ref;

/* The stack in which `parent` calls `frame`; new nodes go into the service's blocks (nodes.c). */
pdb_stack_ref pdb_write_call(pdb_writer *writer, int64_t service_id, pdb_stack_ref parent, pdb_frame_ref frame);
/* Call this for each node that is deleted. */
void pdb_delete_branch(profdb *db, pdb_level level, uint32_t id, pdb_node node);
/* Whether the table `node_branch` agrees with the trees, and making it so. */
bool pdb_branches_are_right(profdb *db);
void pdb_rebuild_branches(profdb *db);
/* Empties the tree's `older` map into its `forgotten`. */
void pdb_forget_older_nodes(pdb_writer *writer, pdb_level level);
/* Empties both maps, and `forgotten` too. */
void pdb_forget_all_nodes(pdb_writer *writer, pdb_level level);

/* Stores rows and their summary, and returns the id (vectors.c). It combines the rows in place.
 * `by_path` has each row's value at its path and leaf line, in the same order; with NULL, those are looked up. */
int64_t pdb_write_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows, pdb_entries *by_path);
/* The same with no summary, for gauges and counters. Their profiles have much the same stacks each time, whose paths a
 * query need look up only once, and their large values would make a summary nearly as large as the rows. */
int64_t pdb_write_bare_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows);
/* Its two steps: adding the row of `vector`, and writing the samples. The third function deletes those. */
int64_t pdb_add_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows);
void pdb_write_rows(pdb_writer *writer, int64_t vector_id, const pdb_rows *rows);
void pdb_delete_rows(pdb_writer *writer, int64_t vector_id);
/* Writes the summary of a vector anew from its rows. */
void pdb_summarise_vector(pdb_writer *writer, int64_t vector_id);
/* Deletes it unless one of the profile's measurements still uses it. */
void pdb_release_vector(pdb_writer *writer, int64_t profile_id, int64_t vector_id);

/* ---- vector_sums.c ---- */

/* pdb_write_bare_vector for a new snapshot, which will probably become a sum. Its rows wait in the caller's memory
 * until pdb_write_held_vectors, and only pdb_load_snapshot sees them meanwhile, if it is given the writer. */
int64_t pdb_hold_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows rows);
void pdb_load_snapshot(pdb_pool *pool, profdb *db, pdb_writer *writer, int64_t vector_id, pdb_int128 multiplier,
                       pdb_rows *rows);
void pdb_write_held_vectors(pdb_writer *writer);
/* Drops the rows of a vector that equals the sum of the other two, unless the chain of sums would get too long. */
void pdb_make_sum(pdb_writer *writer, int64_t vector_id, int64_t base_id, int64_t increase_id);
/* Before a vector goes, gives their own rows to the sums that it is a part of. */
void pdb_unlink_vector(pdb_writer *writer, int64_t vector_id);

/* ---- profiles.c ---- */

/* A row of `measurement`. */
typedef struct pdb_measurement_row {
    const pdb_stored_metric *metric;
    pdb_temporality temporality;
    int64_t series_id, vector_id, scale, increase_id, base_time_ns, weight, duration_ns;
    double work;
    bool is_default, has_base, compacted;
    pdb_lives lives; /* of a compacted period; their `metric_id` is not used */
} pdb_measurement_row;

/* A row of `absorbed_stretch`. Its series has the period's service, and these labels. */
typedef struct pdb_stretch {
    const pdb_stored_metric *metric;
    pdb_label_set labels;
    int64_t base_time_ns, last_time_ns;
} pdb_stretch;

/* All the rows of one profile, apart from its vectors. */
typedef struct pdb_profile_record {
    pdb_stored_profile row;
    int64_t source_id, part; /* source 0 for a compacted period */
    int64_t spelling_id;
    PDB_ARRAY(pdb_measurement_row) measurements;
    PDB_ARRAY(pdb_stretch) absorbed; /* in order of time within each series */
} pdb_profile_record;

/* The service and the labels under which a profile is stored. */
typedef struct pdb_destination {
    int64_t service_id, labels_id;
} pdb_destination;

/* Stores a record whose metrics and vectors are the writer's, sets its series ids, and returns its id. Increases that
 * are not marked compacted are worked out from the new neighbours, unless `keep_increases`. */
int64_t pdb_write_profile(pdb_writer *writer, pdb_profile_record *record, pdb_destination destination,
                          bool keep_increases);
/* Stores the record's absorbed stretches as those of that period. */
void pdb_write_absorbed(pdb_writer *writer, const pdb_profile_record *record, int64_t service_id, int64_t period_id);
int64_t pdb_absorbed_series(pdb_writer *writer, const pdb_stretch *stretch, int64_t service_id);
/* Leaves its source, its stacks, and the increases of other profiles as they are. */
void pdb_delete_profile(pdb_writer *writer, int64_t profile_id);

/* ---- recordings.c ---- */

/* The recording's labels as they are stored, with no id and no JSON. */
pdb_label_set pdb_stored_labels(pdb_pool *pool, const pdb_recording *recording, pdb_labels_index index);
/* The id of the delta series of that profile and metric, or 0. It adds the service and labels if they are new. */
int64_t pdb_delta_series(pdb_writer *writer, const pdb_recording *recording, const pdb_profile *profile,
                         const pdb_metric *metric);

/* ---- sources.c ---- */

/* A sum over the service, each label, and the type that sorts first, so that changing one changes it by a difference.
 */
uint64_t pdb_label_hash(const char *type, const char *service, const pdb_label_set *labels);
/* Tells `ship` to look for profiles of the source from that time, which a cluster should no longer have. */
void pdb_note_replaced(profdb *db, int64_t source_id, int64_t first_ns, int64_t last_ns);
bool pdb_source_has_alias(profdb *db, int64_t source_id, uint64_t label_hash);

/* ---- cumulative.c, which explains the words. Each function is about one profile's measurement in one series. ---- */

/* Works out the increase of a profile that has just joined the series, and anew that of the next one. */
void pdb_join_series(pdb_writer *writer, int64_t series_id, int64_t profile_id);
/* Call this before the profile moves to another series, and after pdb_rollups_remove. It makes the increases what they
 * would be had the profile never been here. With `next_leaves`, the next profile is about to move as well. */
void pdb_leave_series(pdb_writer *writer, int64_t series_id, int64_t profile_id, bool next_leaves);
/* Call this before the profile is deleted. If the one before it has the same time, that one would pass for the next
 * profile's base, so the next profile's increase is marked as final. */
void pdb_pin_next_increase(profdb *db, int64_t series_id, int64_t profile_id);

/* The id of the profile after it, or 0. */
int64_t pdb_next_in_series(profdb *db, int64_t series_id, int64_t profile_id);
/* Whether it comes next after `previous_id`, with no absorbed stretch between them. */
bool pdb_series_continues(profdb *db, int64_t series_id, int64_t profile_id, int64_t previous_id);
/* Whether the series holds or has counted anything after `base_ns` and up to `last_ns`. */
bool pdb_series_reaches_into(profdb *db, int64_t series_id, int64_t base_ns, int64_t last_ns);
/* Whether a new snapshot would split an increase that compaction has added up. If it brings its own increase,
 * `base_ns` is the time of that one's base; else it is INT64_MIN. */
bool pdb_snapshot_collides(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns);

/* Records that a period outside the series holds its increases after `base_ns` and up to `last_ns`. */
void pdb_absorb_stretch(pdb_writer *writer, int64_t series_id, int64_t base_ns, int64_t last_ns, int64_t period_id);
/* The id of the profile at `time_ns` that is unmeasured since `base_ns` or earlier, or 0. */
int64_t pdb_unmeasured_profile(profdb *db, int64_t series_id, int64_t base_ns, int64_t time_ns);
/* Gives an unmeasured profile the increase that another warehouse has for it; 0 stands for a restart. */
void pdb_supply_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id, int64_t increase_id,
                         int64_t base_ns);

/* For check. An increase whose base is gone counts as right. */
bool pdb_increase_is_right(profdb *db, int64_t series_id, int64_t profile_id);
void pdb_redo_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id);

/* How far the stack's addresses have been symbolised, as a number to compare; 0 if it has none. */
unsigned pdb_symbolization_level(pdb_pool *pool, profdb *db, uint32_t stack);
/* Replaces each stack's id with a hash that symbolising does not change. */
void pdb_key_by_addresses(pdb_pool *pool, profdb *db, pdb_rows *rows);

/* ---- processes.c ---- */

/* The label that tells them apart. The index label_set_of_process has this key too. */
#define PDB_PROCESS_KEY "inferred_process"

/* If the new profile's series holds the counters of several processes that can be told apart, labels each of them. */
void pdb_find_process(pdb_writer *writer, int64_t profile_id);
/* Format 1 took every fall of a counter for a restart. This looks at each again. */
void pdb_migrate_restarts(profdb *db);

#endif
