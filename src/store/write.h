/* Changing a warehouse: storing recordings, and the steps from which upkeep makes its commands.
 *
 * Changes go through a writer. A failure (see base/fail.h) frees the writer's pool, which rolls back whatever has not
 * been committed. Every read in store/read.h also works inside a transaction, and sees its changes. */
#ifndef PDB_STORE_WRITE_H
#define PDB_STORE_WRITE_H

#include "store/read.h"

/* ---- Transactions ---- */

/* A writer remembers the stacks and names that it has looked up, across its transactions, while nobody else writes. */
typedef struct pdb_writer pdb_writer;

typedef enum pdb_writer_size {
    PDB_BULK_WRITER,  /* trades memory for speed, to load many files */
    PDB_SMALL_WRITER, /* for a process that goes on writing for days */
} pdb_writer_size;

/* The writer belongs to `pool`. It starts with what the handle's last closed writer remembered. */
pdb_writer *pdb_writer_open(pdb_pool *pool, profdb *db, pdb_writer_size size);
/* Leaves what the writer remembers to the handle, between transactions. Freeing the pool instead just forgets it. */
void pdb_writer_close(pdb_writer *writer);

/* Call this before each profile or recording. It waits for its turn and begins a transaction, unless one is open. */
void pdb_writer_begin(pdb_writer *writer);
/* The same for a long job. Twice a second it ends the transaction and lets other writers in: with `dry_run` by
 * rolling back, and else by a commit. */
void pdb_writer_yield(pdb_writer *writer, bool dry_run);
bool pdb_writer_in_transaction(const pdb_writer *writer);
/* Each does nothing if no transaction is open. A commit is durable, and raises the revision. */
void pdb_writer_commit(pdb_writer *writer);
void pdb_writer_rollback(pdb_writer *writer);

/* A transaction with no writer, for changes that touch no profile. Unless pdb_commit comes first, freeing `pool` rolls
 * back. Free it before the next transaction. */
void pdb_begin_write(pdb_pool *pool, profdb *db);
void pdb_commit(profdb *db);
/* False for a NULL handle, a borrowed one, and one that was opened for reading. */
bool pdb_is_writable(const profdb *db);
/* Fails if the handle is a cluster's. */
void pdb_need_file(const profdb *db);
/* Fails with the status and the cause of the last error on profdb_connection. */
_Noreturn void pdb_fail_connection(profdb *db);

/* Replaces any rule with the same scope and pattern. */
void pdb_store_rule(profdb *db, pdb_stored_rule rule);
/* Removes the pattern's rules of every scope, and tells whether there were any. */
bool pdb_delete_rules(profdb *db, const char *pattern);

typedef struct pdb_renamed_function {
    int64_t id, stem;
    const char *old_name, *old_file, *name, *file;
    bool noisy;
} pdb_renamed_function;

typedef PDB_ARRAY(pdb_renamed_function) pdb_renamed_functions;

/* What would change if these were the user's rules for names. It only reads, and fails if a rule is malformed. */
pdb_renamed_functions pdb_preview_name_rules(pdb_pool *pool, profdb *db, const pdb_name_rules *own);
/* Replaces those rules, and applies them to the whole history. */
void pdb_store_name_rules(pdb_writer *writer, const pdb_name_rules *rules);

/* ---- Ingest ---- */

/* A file that has been ingested. The table `source` in schema/001_warehouse.sql explains each field. */
typedef struct pdb_source {
    int64_t id;
    pdb_digest identity, fingerprint; /* a zeroed fingerprint is none */
    int64_t content, reading, place, size, bytes_digest;
    const char *name;
    bool compacted;
    int64_t profiles; /* how many of its profiles are there under their own ids, or in a cluster */
} pdb_source;

typedef PDB_ARRAY(pdb_source) pdb_sources;

bool pdb_fingerprint_is_known(profdb *db, pdb_digest fingerprint);
/* The sources that share the given one's identity, content or place; of many, the latest few. Fingerprints are not
 * loaded. */
pdb_sources pdb_related_sources(pdb_pool *pool, profdb *db, const pdb_source *source);
/* The id of the latest source with that place, or 0. */
int64_t pdb_latest_source_at(profdb *db, int64_t place);
/* Whether relabelling has given the source's profiles the services and labels that the recording's have. */
bool pdb_source_matches_aliases(profdb *db, int64_t source_id, const pdb_recording *recording);

/* Returns the new source's id. */
int64_t pdb_write_source(pdb_writer *writer, const pdb_source *source);
/* Deletes the source with its profiles, so that the file can be loaded again. */
void pdb_delete_source(pdb_writer *writer, int64_t id);

/* Digests of a recording's frames and stacks by their content. They let the writer find a stack with one look-up, and
 * any thread can work them out. */
typedef struct pdb_content_keys {
    pdb_digest *frames, *stacks;
} pdb_content_keys;

pdb_content_keys pdb_content_keys_of(pdb_pool *pool, const pdb_recording *recording);

typedef struct pdb_placement {
    int64_t source_id;
    int64_t time_ns; /* of the recording's start */
    double work;
    bool omits_idle; /* as in profdb_ingest_options */
} pdb_placement;

/* Each of the recording's profiles must have its final service, labels and duration. */
void pdb_write_recording(pdb_writer *writer, const pdb_recording *recording, pdb_content_keys keys,
                         pdb_placement placement);
/* The end of the last delta of the metric that starts before a time, among the profiles with the service and labels of
 * the recording's first; 0 if there is none. */
int64_t pdb_previous_delta_end(pdb_writer *writer, const pdb_recording *recording, const pdb_metric *metric,
                               int64_t before_ns);
/* Whether the recording holds a cumulative profile that falls among those that compaction has added up. */
bool pdb_recording_splits_compacted(pdb_writer *writer, const pdb_recording *recording, int64_t time_ns);

/* ---- Listing, removing and relabelling whole profiles ---- */

typedef struct pdb_listed_profile {
    int64_t id, service_id, time_ns, last_time_ns, sample_count;
    bool is_period;
} pdb_listed_profile;

typedef PDB_ARRAY(pdb_listed_profile) pdb_listing;

/* The profiles that hold anything from `from_ns` to before `to_ns`, in order of time and id. No services means all. */
pdb_listing pdb_list_profiles(pdb_pool *pool, profdb *db, const char *const *services, int64_t from_ns, int64_t to_ns);
pdb_strings pdb_service_names(pdb_pool *pool, profdb *db);
/* Both also count profiles that are gone. */
bool pdb_was_service(pdb_pool *pool, profdb *db, const char *name);
int64_t pdb_highest_profile_id(profdb *db);

/* Deletes the profile, and remembers that its file was removed. False if it is no longer there. */
bool pdb_remove_profile(pdb_writer *writer, int64_t id);

typedef struct pdb_relabelling {
    const char *service;        /* NULL keeps it */
    const char *const *keys;    /* the labels that are set or dropped */
    pdb_label_set added;        /* those that are set */
    const pdb_map *profile_ids; /* all the profiles that are being relabelled */
    pdb_interner *seen_keys;    /* receives the keys that they had */
} pdb_relabelling;

typedef enum pdb_relabel_outcome {
    PDB_RELABEL_MOVED,
    PDB_RELABEL_DUPLICATE, /* it was there already under the new labels, so this copy is removed */
    PDB_RELABEL_UNCHANGED, /* or gone */
    PDB_RELABEL_OVERLAPS,  /* refused: it is a period, and only some of its members are duplicates */
    PDB_RELABEL_COLLIDES,  /* refused: it and a compacted increase would count the same time */
} pdb_relabel_outcome;

/* A dry run, here and in pdb_merge_profile, may still add names: roll it back. */
pdb_relabel_outcome pdb_relabel_profile(pdb_pool *scratch, pdb_writer *writer, int64_t id,
                                        const pdb_relabelling *change, bool dry_run);

/* ---- Compacting ---- */

typedef struct pdb_compaction {
    int64_t step_ns;
    bool drop_lines;
    const char *const *drop_labels; /* may be NULL */
} pdb_compaction;

typedef struct pdb_assessment {
    bool exists, must_stay, loses_detail;
    pdb_digest kind; /* profiles of one kind can be added up */
} pdb_assessment;

/* What compaction would do to a profile. Adds to `keys` the labels that it has lost or would lose. */
pdb_assessment pdb_assess_profile(pdb_catalog *catalog, int64_t id, const pdb_compaction *rules, pdb_interner *keys);

/* Adds up profiles, which come in order of time. It lasts as long as the writer, and makes one period after another. */
typedef struct pdb_period pdb_period;

typedef enum pdb_period_outcome {
    PDB_PERIOD_ADDED,
    PDB_PERIOD_FULL,    /* added, and that is enough for one transaction */
    PDB_PERIOD_SKIPPED, /* another process has changed or removed it since it was assessed */
    PDB_PERIOD_ENDED,   /* it must start a new period: there is a gap in its series, or a sum would pass 64 bits */
} pdb_period_outcome;

pdb_period *pdb_period_new(pdb_writer *writer, const pdb_compaction *rules);
/* `lives` are the profile's, in all its metrics. With NULL, a period keeps its own. */
pdb_period_outcome pdb_period_add(pdb_period *period, int64_t id, pdb_digest kind, const pdb_lives *lives);
/* Puts one period in the place of what was added in this transaction, and returns its id. Without `even_alone`, fewer
 * than two profiles stay as they are, and it returns 0. */
int64_t pdb_period_finish(pdb_period *period, bool even_alone);

/* ---- Symbolising ---- */

/* A stored profile that has frames with an address and no file, as a recording with a column for each of its vectors.
 * Its other frames are stand-ins, which have only their flags, and its samples' labels are not the recording's. */
typedef struct pdb_draft {
    pdb_recording *recording;
    int64_t profile_id, time_ns;
    bool is_cumulative;
    pdb_ids vector_ids; /* by column */
} pdb_draft;

/* Serves one read. */
typedef struct pdb_draft_loader pdb_draft_loader;
pdb_draft_loader *pdb_draft_loader_new(pdb_pool *pool, profdb *db);
/* False if the profile is gone, or has no such frames. */
bool pdb_load_draft(pdb_pool *pool, pdb_draft_loader *loader, int64_t profile_id, pdb_draft *draft);
/* Gives the profile the stacks that the recording has now. False if it has changed or gone since it was loaded. */
bool pdb_store_draft(pdb_writer *writer, const pdb_draft *draft);

/* ---- Merging ---- */

/* Opens a warehouse for reading until `pool` is freed. An older format is migrated in a temporary copy. */
profdb *pdb_open_unchanged(pdb_pool *pool, const char *path);

/* Copies profiles from `other`, in which a read must be open. It lasts as long as the writer. */
typedef struct pdb_merger pdb_merger;

typedef enum pdb_merge_outcome {
    PDB_MERGE_ADDED,
    PDB_MERGE_PRESENT,
    PDB_MERGE_READ_OTHERWISE, /* present, but its file was read with other options */
    PDB_MERGE_REMOVED,        /* it was here, and stays removed */
    PDB_MERGE_OVERLAPS,       /* refused: it is a period, and only some of its members are new */
    PDB_MERGE_COLLIDES,       /* refused: it and a compacted increase would count the same time */
} pdb_merge_outcome;

pdb_merger *pdb_merger_new(pdb_writer *writer, profdb *other);
/* All the profiles must go through a dry run first. One that is present may still bring cumulative increases that were
 * missing here, and `*increases` counts those. */
pdb_merge_outcome pdb_merge_profile(pdb_pool *scratch, pdb_merger *merger, int64_t id, bool dry_run,
                                    int64_t *increases);

/* ---- Shipping to a cluster. Call these outside transactions. ---- */

typedef struct pdb_shipping {
    const char *cluster; /* as in profdb_ship_options, as is the next */
    int64_t retention_ns;
    bool drops;
} pdb_shipping;

/* Rounds add to the first two. */
typedef struct pdb_shipment {
    int64_t shipped, withdrawn, refused;
    char refusal[320]; /* of the first */
} pdb_shipment;

/* It remembers what has arrived, and can go on after a failure. It does not connect yet. */
typedef struct pdb_shipper pdb_shipper;
pdb_shipper *pdb_shipper_new(pdb_pool *pool, profdb *db, const char *url, pdb_shipping settings);
/* False if it has left some for the next round. */
bool pdb_ship_round(pdb_shipper *shipper, pdb_shipment *outcome);
/* Removes the profiles that have arrived and that no later one needs, and returns their number. */
int64_t pdb_drop_shipped(pdb_shipper *shipper);

/* ---- The file. Call these outside transactions. ---- */

/* The file's size once its log has been written back. */
int64_t pdb_file_bytes(profdb *db);
/* At least how much of that no deletion frees: each table's first page, and the record of ingested files. */
int64_t pdb_fixed_bytes(profdb *db);
/* Whether pdb_delete_source has left something for pdb_reclaim_space. */
bool pdb_has_replaced_files(profdb *db);
/* Erases what no profile uses from the file and its log, and shrinks them. Returns why that is incomplete, or NULL.
 * With `at_any_cost`, it rewrites a large file to save space even if other processes are writing, which must wait. */
const char *pdb_reclaim_space(pdb_pool *pool, profdb *db, bool at_any_cost);

/* Writes one consistent state to a new file that needs no log, and returns its size. */
int64_t pdb_write_backup(pdb_pool *pool, profdb *db, const char *path, bool replace);
/* Whether `path` is the warehouse's file, or one of its side files. */
bool pdb_is_warehouse_file(pdb_pool *pool, profdb *db, const char *path);

/* One kind of damage. */
typedef struct pdb_damage {
    const char *problem;
    int64_t count, example_id;   /* the id is that of the first row concerned, or 0 */
    bool harmless;               /* a part of the cache is absent or, without `repairs`, the user has added something */
    struct pdb_repairs *repairs; /* NULL if it cannot be repaired */
} pdb_damage;

typedef PDB_ARRAY(pdb_damage) pdb_damages;

/* Checks the file and its schema, then the rows, then what is derived from them. Each stage relies on the one before,
 * so it stops after the first that finds anything. */
pdb_damages pdb_verify(pdb_pool *pool, profdb *db);
/* Repairs what can be repaired, and tells whether there was any. */
bool pdb_repair(profdb *db, const pdb_damages *damages);

#endif
