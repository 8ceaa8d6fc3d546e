/* Sending a warehouse to a ClickHouse cluster, which profdb_open can then read by the same URL:
 *
 *     clickhouse://[USER@]HOST[:PORT][,HOST[:PORT]...]/DATABASE, or clickhouses:// for TLS
 *
 * The password is $PROFDB_CLICKHOUSE_PASSWORD, or in the file that $PROFDB_CLICKHOUSE_PASSWORD_FILE names. libcurl is
 * loaded when a cluster is first used, so no program needs to link it. */
#ifndef PROFDB_SHIP_H
#define PROFDB_SHIP_H

#include "result.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct profdb_ship_options {
    size_t size;
    const char *cluster;  /* ClickHouse's name for it, for creating the tables; NULL for a single server */
    int64_t retention_ns; /* the cluster deletes older profiles; 0 leaves that as it is */
    bool drop;            /* remove from the file what has arrived, except what later profiles need */
    bool follow;          /* go on until the observer says to stop, and outlast the cluster's failures */
    int64_t interval_ns;  /* between two rounds of `follow`; default 5 s */
    /* It is called often, and returns false to stop after one more round. `news` is NULL, or a line for a log. */
    bool (*observer)(void *context, const char *news);
    void *context;
} profdb_ship_options;

/* Sends what the cluster lacks, and creates its tables if need be. It fails with PROFDB_CONFLICT, after sending all
 * else, if the cluster has only a part of a compacted period. */
PROFDB_API int profdb_ship(profdb *db, const char *url, const profdb_ship_options *options, profdb_result **result,
                           profdb_error *error);

#ifdef __cplusplus
}
#endif
#endif
