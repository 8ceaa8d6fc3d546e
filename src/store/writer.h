/* Changing a warehouse. A writer keeps what it has looked up across its transactions, within a bound on memory, for
 * as long as nobody else writes. After a failure, free its pool, which rolls back. */
#ifndef PDB_STORE_WRITER_H
#define PDB_STORE_WRITER_H

#include "store/id_cache.h"
#include "store/values.h"

/* Rows of integers that wait to be inserted many at a time. */
typedef struct pdb_batch {
    const char *insert_one, *insert_many;
    int columns;
    size_t count;
    int64_t values[64 * 4];
} pdb_batch;

typedef struct pdb_tree_writer {
    pdb_map known; /* (parent, symbol) to id */
    pdb_map older; /* what was known before the last trim, from which the nodes that are still in use come back */
    pdb_batch rows;
    uint32_t next_block; /* 0 until it is needed */
    int64_t service_id;  /* whose block is open, or 0 */
    uint32_t block, count;
    bool changed;
    pdb_node nodes[PDB_BLOCK_SIZE];
} pdb_tree_writer;

/* A load of files may trade memory for speed. A writer that lives as long as its process must stay small. */
typedef struct pdb_writer_bounds {
    size_t nodes, name_bytes, id_cache_slots;
    int64_t log_bytes; /* of SQLite's write-ahead log */
} pdb_writer_bounds;

extern const pdb_writer_bounds pdb_bulk_bounds, pdb_lasting_bounds;

struct pdb_writer {
    pdb_pool *pool;
    profdb *db;
    pdb_pool *transaction; /* NULL between transactions; also for what should last just as long */
    pdb_catalog *catalog;  /* within a transaction */
    int64_t revision;      /* at which the caches hold */
    const pdb_writer_bounds *bounds;
    pdb_pool *caches; /* for what must not outlast a trim */
    pdb_interner names;
    pdb_ids name_ids;
    size_t name_bytes;
    pdb_id_cache frames, stacks; /* by their content in a recording */
    pdb_tree_writer trees[2];    /* by pdb_level */
    pdb_batch samples;
    int64_t held_log_bytes; /* the log's size when a reader last kept it from being emptied */
};

/* Inserts the waiting rows, so that SQL sees them. */
void pdb_writer_flush(pdb_writer *writer);
/* Flushes, and empties the caches: before deleting stacks, symbols or label sets. No pdb_stack_ref survives it. */
void pdb_writer_forget(pdb_writer *writer);
/* The same, but only if the caches have outgrown their bounds, and it keeps what was used lately. */
void pdb_writer_trim(pdb_writer *writer);

void pdb_batch_add(profdb *db, pdb_batch *batch, const int64_t *row);
void pdb_batch_flush(profdb *db, pdb_batch *batch);

/* Each finds a row or adds it, and gives its id (intern.c). */
int64_t pdb_write_service(pdb_writer *writer, const char *name);
int64_t pdb_write_metric(pdb_writer *writer, const char *type, const char *sample, const char *unit);
/* The labels are sorted by key. */
int64_t pdb_write_labels(pdb_writer *writer, const pdb_stored_label *labels, size_t count);
int64_t pdb_write_series(pdb_writer *writer, int64_t service_id, int64_t metric_id, int64_t labels_id,
                         pdb_temporality temporality);

typedef struct pdb_frame_ref {
    uint32_t frame, function, line;
} pdb_frame_ref;

/* Ignores `frame->function_id`. */
pdb_frame_ref pdb_write_frame(pdb_writer *writer, const pdb_stored_frame *frame);

/* A stored stack. Zeroed, it is the empty one. */
typedef struct pdb_stack_ref {
    uint32_t stack, path, line, depth;
    bool new_stack, new_path; /* the writer made it, and so knows all of its children */
} pdb_stack_ref;

/* The stack in which `parent` calls `frame`; new nodes go into the service's blocks (nodes.c). */
pdb_stack_ref pdb_write_call(pdb_writer *writer, int64_t service_id, pdb_stack_ref parent, pdb_frame_ref frame);
void pdb_flush_nodes(pdb_writer *writer);

typedef struct pdb_vector_ref {
    int64_t id, total;
} pdb_vector_ref;

/* Stores rows and their summary (vectors.c). It sorts the rows, adds up equal ones and drops zeros, in place.
 * `by_path` holds the same values by path and leaf line; with NULL, those are looked up. */
pdb_vector_ref pdb_write_vector(pdb_writer *writer, int64_t metric_id, int decimals, pdb_rows *rows,
                                pdb_entries *by_path);
/* Writes the summary of a vector anew from its rows. */
void pdb_summarise_vector(pdb_writer *writer, int64_t vector_id);
/* Deletes it unless one of the profile's measurements still uses it. */
void pdb_release_vector(pdb_writer *writer, int64_t profile_id, int64_t vector_id);

/* profiles.c */
typedef struct pdb_new_profile {
    int64_t source_id, part, service_id, labels_id, time_ns, duration_ns, sample_count;
    double work;
} pdb_new_profile;

typedef struct pdb_new_measurement {
    int64_t metric_id, vector_id, scale;
    pdb_temporality temporality;
    bool is_default;
} pdb_new_measurement;

/* Also settles the increases of cumulative metrics, and tells the periods. Returns the profile's id. */
int64_t pdb_write_profile(pdb_writer *writer, const pdb_new_profile *profile, const pdb_new_measurement *measurements,
                          size_t count);
/* Leaves its source, its stacks, and the increases of other profiles as they are. */
void pdb_delete_profile(pdb_writer *writer, int64_t profile_id);
/* Calls pdb_rollups_add or pdb_rollups_remove for the profile's measurement of one series, or with 0 of all. */
void pdb_update_rollups(pdb_writer *writer, int64_t profile_id, int64_t series_id,
                        void (*tell)(profdb *, const pdb_measurement *));

/* cumulative.c: works out the increase of a measurement that has none yet, and anew that of the next in its series. */
void pdb_settle_increase(pdb_writer *writer, int64_t series_id, int64_t profile_id);
/* Whether a cumulative profile at that time would split an increase that compaction has already added up. */
bool pdb_splits_compacted_increase(profdb *db, int64_t series_id, int64_t time_ns);

#endif
