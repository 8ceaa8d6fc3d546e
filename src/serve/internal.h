/* An idle connection has no thread. A request gets one, which blocks while its query waits for a reader or its push
 * waits for the commit. */
#ifndef SERVE_INTERNAL_H
#define SERVE_INTERNAL_H

#include "base/json_writer.h"
#include "base/text.h"
#include "profdb/ingest.h"
#include "request/request.h"
#include "serve/serve.h"
#include <microhttpd.h>
#include <stdatomic.h>

typedef struct serve_queues serve_queues;
typedef struct serve_readers serve_readers;
typedef struct serve_cache serve_cache;
typedef struct serve_writer serve_writer;

/* Limits how often one kind of message is logged. */
typedef struct serve_log_limiter {
    _Atomic int64_t next_ns, unlogged;
} serve_log_limiter;

struct serve_server {
    pdb_pool *pool;
    serve_settings settings;
    const char *url;
    struct MHD_Daemon *daemon;
    serve_queues *queues;
    serve_readers *readers;
    serve_cache *cache;
    serve_writer *writer; /* NULL unless it accepts pushes */
    _Atomic int64_t connections, exchanges, body_bytes;
    serve_log_limiter failures, warnings;
};

typedef struct serve_argument {
    const char *name, *value; /* the value is NULL if there was no `=` */
} serve_argument;

/* One request and its reply. */
typedef struct serve_exchange {
    pdb_pool *pool; /* lasts until the reply has been sent */
    serve_server *server;
    struct MHD_Connection *connection;
    const char *method, *path;
    const struct serve_route *route; /* set by serve_check_route */
    const char *resource;            /* the file or query that the route is asked for */
    PDB_ARRAY(serve_argument) arguments;
    bool is_push;
    pdb_buffer body;
    int64_t received;            /* bytes of the body, kept or not */
    int64_t reserved;            /* its part of the server's `body_bytes` */
    struct serve_exchange *next; /* in its queue */
    atomic_bool answered;

    profdb_error error; /* a failure becomes the reply */
    unsigned status;
    const char *content_type;
    pdb_slice content;
    PDB_ARRAY(serve_argument) headers;
} serve_exchange;

/* exchange.c. Text given for the reply must last as long as the exchange's pool. */
#define SERVE_JSON "application/json"
#define SERVE_TEXT "text/plain; charset=utf-8"
/* Each is NULL if the request has none of that name. An empty argument counts as none. */
const char *serve_header(const serve_exchange *exchange, const char *name);
const char *serve_argument_named(const serve_exchange *exchange, const char *name);
void serve_read_arguments(serve_exchange *exchange);
/* Messages call each of the request's options by its parameter's name. */
const pdb_option_name *serve_wording(pdb_pool *pool, const profdb_request *request);
void serve_request_fill(profdb_request *request, const serve_exchange *exchange);
/* Whether it is a time that moves, such as `7d`. */
bool serve_is_relative(const char *time);
void serve_add_header(serve_exchange *exchange, const char *name, const char *value);
void serve_reply(serve_exchange *exchange, const char *content_type, pdb_slice content);
/* The reply as a JSON object: the first opens it, and the second closes it. */
pdb_json_writer *serve_begin_json(serve_exchange *exchange);
void serve_reply_json(serve_exchange *exchange, pdb_json_writer *json);
/* Fails, with this HTTP status instead of the one that goes with a profdb_status. */
#define SERVE_REFUSE(exchange, code, ...) ((exchange)->status = (code), pdb_fail(PROFDB_USAGE, __VA_ARGS__))
/* Writes to the operator's log, at a limited rate. Agents do not show the replies that they get. */
void serve_log(const serve_exchange *exchange, const char *message);
enum MHD_Result serve_send(serve_exchange *exchange);

/* guard.c: refuses a foreign Host or Origin, and a wrong token. */
void serve_guard(serve_exchange *exchange);

/* server.c: counts bytes that the exchange holds until it ends, and fails if all exchanges hold too many. */
void serve_reserve_bytes(serve_exchange *exchange, int64_t size);

/* listen.c: returns a listening socket that the server's pool owns, and sets the server's URL. */
int serve_listen(serve_server *server);

/* routes.c: fails unless the path and method are known, before the body is read. */
void serve_check_route(serve_exchange *exchange);
/* Runs the route. It returns a status, and leaves any failure in the exchange's `error`. */
int serve_run_route(serve_exchange *exchange);
/* Makes the failure the reply, in the form that the route's clients read. */
void serve_reply_with_failure(serve_exchange *exchange);

/* queries.c: the exchange's `resource` is a report's name, "flame" or "export". */
void serve_query(serve_exchange *exchange);
void serve_describe_queries(pdb_pool *pool, pdb_json_writer *json);
/* The id of the profile that was stored last, or 0. */
int64_t serve_last_profile(serve_exchange *exchange);

/* queues.c */
serve_queues *serve_queues_new(pdb_pool *pool, const serve_settings *settings);
/* Suspends the connection until another thread has called serve_run_route and set `answered`. It returns a status, and
 * leaves any failure in the exchange's `error`. */
int serve_enqueue(serve_exchange *exchange);
/* Refuses further requests, and waits until the others have their answers. */
void serve_queues_drain(serve_queues *queues);

/* readers.c */
enum { SERVE_WAITING_PER_READER = 16 };
serve_readers *serve_readers_new(pdb_pool *pool, const serve_settings *settings);
/* The warehouse's latest revision, without waiting for a reader. */
int64_t serve_revision(serve_readers *readers);
/* A handle that holds a snapshot, until the pool is freed. */
profdb *serve_borrow_reader(pdb_pool *pool, serve_exchange *exchange);

/* cache.c: a finished answer. It is reference-counted, and must not change once it is in the cache. */
typedef struct serve_answer {
    pdb_pool *pool;
    _Atomic int references;
    const char *key;
    int64_t revision;
    const char *content_type, *etag;
    const char *warnings; /* a JSON array, or NULL */
    pdb_buffer content;
    struct serve_answer *older; /* the next in the cache's list */
} serve_answer;

serve_cache *serve_cache_new(pdb_pool *pool, int64_t bytes);
/* Both hold the answer until the pool is freed. */
serve_answer *serve_answer_new(pdb_pool *pool, const char *key);
serve_answer *serve_cache_find(pdb_pool *pool, serve_cache *cache, const char *key, int64_t revision);
void serve_cache_keep(serve_cache *cache, serve_answer *answer);

/* writer.c: one file to load, and what became of it. */
typedef struct serve_push {
    pdb_pool *pool;
    pdb_slice data;
    const char *file_name; /* may be NULL */
    profdb_ingest_options options;
    bool from_agent;
    pdb_strings warnings;

    const char *source;
    profdb_outcome outcome;
    int64_t profiles, revision;
    profdb_error error;
    bool done;
    struct serve_push *next;
} serve_push;

serve_writer *serve_writer_new(pdb_pool *pool, const char *db_path, const pdb_option_name *wording);
/* Returns once each push is durable or has its `error`. */
void serve_writer_commit(serve_writer *writer, serve_push *pushes, size_t count);
/* Finishes the pushes that wait, and refuses later ones. */
void serve_writer_drain(serve_writer *writer);

/* push.c: the steps that all push routes share, in the order of their use, and POST /ingest. */
/* Refuses, with that status, a Content-Encoding that cannot be undone. */
void serve_check_encoding(serve_exchange *exchange, unsigned status);
/* A push of the whole body, with the server's limits. */
serve_push serve_push_new(serve_exchange *exchange, bool from_agent);
/* A request that takes the options of one pushed file. */
profdb_request *serve_push_request(pdb_pool *pool, profdb_ingest_options *options);
void serve_check_push(const serve_push *push);
/* `key`, which may be NULL, tells apart equal files that have no time. */
void serve_name_source(serve_push *push, const char *key);
void serve_log_warning(const serve_exchange *exchange, const serve_push *push);
void serve_take_push(serve_exchange *exchange);

/* pyroscope.c: describes the push as the agent's request says. */
void serve_read_pyroscope(serve_exchange *exchange, serve_push *push);
/* What Pyroscope calls a series' labels. Of two with one name, the later counts. */
typedef PDB_ARRAY(serve_argument) serve_tags;
/* The value, or "". */
const char *serve_tag_named(const serve_tags *tags, const char *name);
/* Gives the push its service and labels. */
void serve_apply_tags(serve_push *push, const serve_tags *tags);

/* connect.c and otlp.c. Both protocols name a failure by one of gRPC's codes. */
void serve_take_connect_push(serve_exchange *exchange);
void serve_refuse_connect_push(serve_exchange *exchange);
void serve_take_otlp_push(serve_exchange *exchange);
void serve_refuse_otlp_push(serve_exchange *exchange);

typedef struct serve_rpc_code {
    unsigned status; /* HTTP's */
    int number;
    const char *name;
} serve_rpc_code;

const serve_rpc_code *serve_rpc_code_of(unsigned status);

/* form.c: a body's media type, and the parts of a multipart/form-data body. */
typedef struct serve_part {
    const char *name, *file_name;
    pdb_slice content;
} serve_part;
typedef PDB_ARRAY(serve_part) serve_form;

bool serve_has_type(const serve_exchange *exchange, const char *media_type);
bool serve_has_form(const serve_exchange *exchange);
serve_form serve_read_form(serve_exchange *exchange);
const serve_part *serve_part_named(const serve_form *form, const char *name);

#endif
