/* A warehouse in ClickHouse. schema/cluster.sql explains its tables.
 *
 *   connection.c  the URL, and requests through libcurl
 *   rows.c        RowBinary, SQL literals and the packed columns
 *   tables.c      creating and recognising the tables; retention
 *   reading.h     the engine behind store/read.h
 *   shipper.h     sending a file's profiles
 */
#ifndef PDB_STORE_CLUSTER_CLUSTER_H
#define PDB_STORE_CLUSTER_CLUSTER_H

#include "store/upkeep/upkeep.h"
#include <endian.h>

/* ---- connection.c ---- */

typedef struct pdb_cluster {
    const char *url, *database, *user;
    bool uses_tls;
    pdb_strings hosts;
    size_t host;           /* the one that answered last */
    bool stays_with_host;  /* no failover */
    int64_t time_limit_ms; /* of a request; 0 is none */
    int release;           /* of ClickHouse, such as 26; 0 until a host has told it */
    struct pdb_curl *curl;
    struct pdb_cluster_read *read; /* NULL between reads */
} pdb_cluster;

/* Checks the URL and loads the password, but does not connect yet. */
pdb_cluster *pdb_cluster_new(pdb_pool *pool, const char *url);
/* Runs a statement, and gives its rows as RowBinary. Users' text must come through pdb_text_literal. */
pdb_slice pdb_fetch(pdb_pool *pool, pdb_cluster *cluster, const char *format, ...) PDB_PRINTF(3, 4);
/* When it returns, every shard has stored its part. `into` is a table and its columns. Empties `rows`. */
void pdb_send_rows(pdb_cluster *cluster, const char *into, pdb_buffer *rows);

/* ---- rows.c ---- */

/* Little-endian, in that many bytes. */
void pdb_put_number(pdb_buffer *row, uint64_t number, size_t size);
void pdb_put_int(pdb_buffer *row, int64_t number);
void pdb_put_real(pdb_buffer *row, double number);
/* The length of a string or an array. */
void pdb_put_length(pdb_buffer *row, size_t length);
void pdb_put_string(pdb_buffer *row, pdb_slice bytes);
void pdb_put_text(pdb_buffer *row, const char *text);

_Noreturn void pdb_fail_reply(void);
/* Each calls pdb_fail_reply if the row ends too soon. */
static inline uint64_t pdb_take_number(pdb_slice *rows, size_t size) {
    uint64_t number = 0;
    if (rows->size < size)
        pdb_fail_reply();
    memcpy(&number, rows->data, size);
    *rows = pdb_slice_after(*rows, size);
    return le64toh(number);
}
static inline int64_t pdb_take_int(pdb_slice *rows) {
    return (int64_t)pdb_take_number(rows, sizeof(int64_t));
}
double pdb_take_real(pdb_slice *rows);
size_t pdb_take_length(pdb_slice *rows);
pdb_slice pdb_take_string(pdb_slice *rows);
const char *pdb_take_text(pdb_pool *pool, pdb_slice *rows);

typedef PDB_ARRAY(uint64_t) pdb_hashes;

/* A string in which every byte is an escape, so that nothing in it can be read as SQL. */
const char *pdb_text_literal(pdb_pool *pool, const char *text);
/* Such strings with commas between them. */
const char *pdb_text_literals(pdb_pool *pool, const pdb_interner *texts);
const char *pdb_array_literal(pdb_pool *pool, const pdb_hashes *numbers);
/* The right side of IN. */
const char *pdb_set_literal(pdb_pool *pool, const pdb_hashes *numbers);

void pdb_pack_labels(pdb_buffer *text, const pdb_label_set *set);
/* Sets only `labels`. */
pdb_label_set pdb_unpack_labels(pdb_pool *pool, pdb_slice text);

/* A stretch of a cumulative series, whose increases a period with fewer labels holds. */
typedef struct pdb_absorbed {
    uint64_t labels_id;
    int64_t base_ns, last_ns;
} pdb_absorbed;

/* The column `details`. */
typedef struct pdb_details {
    pdb_stored_profile profile; /* without its id, times, service and labels */
    pdb_lives lives;
    PDB_ARRAY(pdb_absorbed) absorbed;
} pdb_details;

void pdb_pack_details(pdb_buffer *text, const pdb_details *details);
pdb_details pdb_unpack_details(pdb_pool *pool, pdb_slice text);

/* The column `flags`. The views test PDB_ROW_FIRST by its value. */
enum {
    PDB_ROW_DEFAULT = 1,
    PDB_ROW_COMPACTED = 2,
    PDB_ROW_FIRST = 4,
    PDB_ROW_RESTARTED = 8,
    PDB_ROW_UNMEASURED = 16,
    PDB_ROW_MIXED = 32,   /* see pdb_catalog_is_mixed */
    PDB_ROW_GREW = 64,    /* see pdb_catalog_counters_grow */
    PDB_ROW_ABSORBS = 128 /* its increases are those of other series */
};

static inline uint64_t pdb_hash_text(const char *text) {
    return pdb_hash(text, strlen(text));
}
/* These hashes are stored, so this is part of the cluster's format. */
static inline uint64_t pdb_hash_pair(uint64_t hash, uint64_t next) {
    return pdb_mix(pdb_mix(hash + 1) ^ next);
}

/* Days from 1970, within what a Date holds. */
uint16_t pdb_day_of(int64_t time_ns);
uint16_t pdb_month_of(int64_t time_ns);

/* ---- tables.c ---- */

typedef struct pdb_cluster_state {
    bool has_tables;
    const char *name; /* of ClickHouse's cluster; "" for a single server */
    int64_t created;  /* tells these tables from earlier ones of the same name */
    int64_t now_s;    /* by the server's clock */
} pdb_cluster_state;

/* Fails unless the tables are there, and of a format that this release knows. */
pdb_cluster_state pdb_require_tables(pdb_pool *pool, pdb_cluster *cluster);
/* Creates those that are missing. `name` may be NULL, and a retention of 0 leaves that as it is. */
pdb_cluster_state pdb_prepare_tables(pdb_pool *pool, pdb_cluster *cluster, const char *name, int64_t retention_ns);
/* Whether it can stand in SQL as it is: letters, digits and `_`. */
bool pdb_is_plain_name(const char *name);

extern const pdb_engine pdb_cluster_engine;

#endif
