/* The cluster as an engine. The cluster selects and sums; a read keeps what it has learnt of the names in the sums.
 *
 *   reading.c   beginning a read; services, metrics and labels
 *   listing.c   measurements and tallies
 *   counters.c  what queries ask about cumulative series and compacted periods
 *   sums.c      sums by stack
 *   stacks.c    from the ids of stacks to nodes
 *   symbols.c   rules, functions and frames, in a temporary file that derives their names
 *
 * ClickHouse has no snapshots. So a tally covers only rows that had settled when the read began, newer rows are named
 * one by one, and each sum is checked against the totals that were listed. */
#ifndef PDB_STORE_CLUSTER_READING_H
#define PDB_STORE_CLUSTER_READING_H

#include "store/cluster/cluster.h"

typedef PDB_ARRAY(struct pdb_listed *) pdb_listed_rows;

/* A service's metric. */
typedef struct pdb_stream {
    pdb_service_metric of;
    bool has_periods, knows_periods, knows_counters, counters_grow;
    pdb_listed_rows periods;
    pdb_map lone_series; /* the `labels_id` of each cumulative series that has only one profile */
} pdb_stream;

/* A row of a listing: a measurement, or a tally of several that have one kind. */
typedef struct pdb_listed {
    pdb_tally tally; /* first, so that a measurement's tally leads here */
    pdb_measurement measurement;
    pdb_stream *stream;
    uint64_t kind, labels_id, sample_count;
    const pdb_stored_metric *holder;
    int64_t base_ns;
    unsigned flags;
    bool is_huge; /* its sums may have passed 64 bits */
    int tier;     /* of a tally */
    struct pdb_cluster_listing *listing;
    pdb_details details; /* not of a tally */
} pdb_listed;

typedef struct pdb_node_table {
    PDB_ARRAY(pdb_node) nodes;
    pdb_map by_hash;
    pdb_map symbols; /* from the cluster's ids to those of the temporary file */
} pdb_node_table;

typedef struct pdb_reply_cache {
    pdb_map positions; /* by the statement's hash, from 1 */
    PDB_ARRAY(pdb_slice) rows;
    size_t bytes;
} pdb_reply_cache;

typedef struct pdb_cluster_read {
    pdb_pool *pool;
    pdb_cluster *cluster;
    int64_t settled_s; /* rows that arrived until then are all visible */
    int64_t revision;
    pdb_slice rules; /* rows of that table */
    pdb_service_metrics service_metrics;
    pdb_stream *streams; /* in the same order */
    pdb_interner names;  /* of the services, metrics, label sets, series and streams; an id is a number here plus 1 */
    PDB_ARRAY(void *) named;
    pdb_map positions; /* in `singles`, from 1: by profile, and by profile and metric */
    pdb_listed_rows singles;
    PDB_ARRAY(const pdb_measurement *) mixed;
    pdb_reply_cache replies;
    pdb_node_table levels[2];
    pdb_writer *symbols; /* NULL until it is needed */
    pdb_symbol_need symbols_known;
} pdb_cluster_read;

static inline pdb_cluster_read *pdb_read_of(const profdb *db) {
    return db->cluster->read;
}

/* ---- reading.c ---- */

const pdb_stored_metric *pdb_metric_named(pdb_cluster_read *read, pdb_slice name);
/* NULL for one that has appeared since the read began. */
pdb_stream *pdb_stream_named(pdb_cluster_read *read, pdb_slice service, pdb_slice metric);
pdb_stream *pdb_stream_of(pdb_cluster_read *read, const pdb_service *service, const pdb_stored_metric *metric);
const pdb_label_set *pdb_labels_named(pdb_cluster_read *read, pdb_slice packed);
const pdb_series *pdb_series_named(pdb_cluster_read *read, const pdb_stream *stream, const pdb_label_set *labels,
                                   pdb_temporality temporality);
/* A condition that picks the stream's rows. */
const char *pdb_rows_of(pdb_pool *pool, const pdb_stream *stream);
const char *pdb_rows_of_all(pdb_pool *pool, const pdb_interner *services, const pdb_stored_metric *metric);
_Noreturn void pdb_fail_changed(void);

/* ---- listing.c ---- */

enum { PDB_TALLY_TIERS = 4, PDB_SINGLES = -1 };
extern const int64_t pdb_tier_lengths[PDB_TALLY_TIERS];

/* The row that a measurement was made from. */
const pdb_listed *pdb_listed_of(const pdb_cluster_read *read, const pdb_measurement *measurement);
/* Fills the stream's `periods`. */
void pdb_list_periods(pdb_cluster_read *read, pdb_stream *stream);

__typeof__(pdb_catalog_measurements) pdb_cluster_measurements;
__typeof__(pdb_catalog_tallies) pdb_cluster_tallies;
__typeof__(pdb_catalog_split) pdb_cluster_split;
__typeof__(pdb_catalog_profile_measurements) pdb_cluster_profile_measurements;
__typeof__(pdb_catalog_profile) pdb_cluster_profile;
__typeof__(pdb_catalog_lives) pdb_cluster_lives;

/* ---- counters.c ---- */

/* Marks the cumulative rows that overlap others, and fails if a period shares a profile with another row. The rows are
 * all of one metric. */
void pdb_find_overlaps(pdb_cluster_read *read, const pdb_listed_rows *rows);

__typeof__(pdb_catalog_period_spans) pdb_cluster_period_spans;
__typeof__(pdb_catalog_has_sibling) pdb_cluster_has_sibling;
__typeof__(pdb_catalog_counters_grow) pdb_cluster_counters_grow;
__typeof__(pdb_catalog_is_mixed) pdb_cluster_is_mixed;
__typeof__(pdb_catalog_is_absorbed) pdb_cluster_is_absorbed;

/* ---- sums.c, stacks.c and symbols.c ---- */

__typeof__(pdb_read_sums) pdb_cluster_read_sums;

/* Makes the stacks or paths with these ids nodes of the read. `scope` is a condition on their service and month. */
void pdb_resolve_stacks(pdb_cluster_read *read, pdb_level level, const char *scope, pdb_hashes wanted);
__typeof__(pdb_block_count) pdb_cluster_block_count;
__typeof__(pdb_symbol_limit) pdb_cluster_symbol_limit;
__typeof__(pdb_load_block) pdb_cluster_load_block;

/* The same for frames or functions. */
void pdb_resolve_symbols(pdb_cluster_read *read, pdb_level level, const char *scope, const pdb_hashes *wanted);
profdb *pdb_cluster_symbols(profdb *db, pdb_symbol_need need);

#endif
