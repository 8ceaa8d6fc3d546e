/* The HTTP server behind `profdb serve`. docs/serve.md describes its routes. */
#ifndef SERVE_SERVE_H
#define SERVE_SERVE_H

#include "profdb/core.h"

typedef struct serve_settings {
    const char *db_path;
    const char *address; /* a host name, or an IPv4 or IPv6 address */
    int64_t port;        /* 0 picks a free one */
    const char *token;   /* or NULL */
    const char *repo;    /* for every query's selection, or NULL */
    const char *const *allowed_hosts;
    bool accept_pushes;
    int64_t max_body, max_connections;
    int64_t max_queries, query_time_ns, query_memory;
    int64_t cache_bytes;
    void (*log)(const char *format, ...) __attribute__((format(printf, 1, 2))); /* called from any thread */
} serve_settings;

typedef struct serve_server serve_server;

/* The server's threads inherit the caller's signal mask. The settings' strings must outlive it. */
int serve_start(const serve_settings *settings, serve_server **started, profdb_error *error);
/* Such as "http://127.0.0.1:4040/". */
const char *serve_url(const serve_server *server);
/* Commits and answers the pushes that it has taken, then frees the server. */
void serve_stop(serve_server *server);

#endif
