/* Starting and stopping, and the life of a request within the limits on connections and bodies. */
#include "base/number.h"
#include "base/units.h"
#include "serve/internal.h"
#include <sys/resource.h>
#include <unistd.h>

enum {
    IDLE_SECONDS = 75,
    SPARE_CONNECTIONS = 64,  /* this many beyond the limit get an error reply; any more are closed */
    HEADER_BYTES = 32 << 10, /* for each open connection */
    OWN_FILES = 32,
    FILES_PER_READER = 4,
    BODIES_IN_MEMORY = 8, /* of the largest size */
    /* Most clients read no reply until they have sent their whole body, so a refused one is read this far. */
    MAX_DISCARDED = 64 << 20,
    SHUTDOWN_GRACE_MS = 5000, /* for replies that are being sent */
};

static void count_connection(void *context, struct MHD_Connection *connection, void **over_capacity,
                             enum MHD_ConnectionNotificationCode event) {
    serve_server *server = context;
    (void)connection;
    if (event == MHD_CONNECTION_NOTIFY_STARTED && ++server->connections > server->settings.max_connections) {
        server->connections--;
        *over_capacity = server;
    } else if (event == MHD_CONNECTION_NOTIFY_CLOSED && !*over_capacity) {
        server->connections--;
    }
}

static int begin_exchange(serve_exchange first, void **state) {
    PDB_TRY(trap, NULL);
    first.pool = pdb_pool_new(trap.pool);
    first.body = pdb_buffer_new(first.pool);
    *state = memcpy(PDB_NEW(first.pool, serve_exchange, 1), &first, sizeof first);
    pdb_pool_move(first.pool, NULL);
    first.server->exchanges++;
    return pdb_trap_leave(&trap);
}

static void end_exchange(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why) {
    serve_server *server = context;
    serve_exchange *exchange = *state;
    (void)connection, (void)why;
    if (!exchange)
        return;
    server->body_bytes -= exchange->reserved;
    pdb_pool_free(exchange->pool);
    *state = NULL;
    server->exchanges--;
}

static int64_t declared_size(const serve_exchange *exchange) {
    int64_t size;
    return pdb_parse_int(pdb_slice_of(serve_header(exchange, "Content-Length")), &size) ? size : 0;
}

static void check_size(serve_exchange *exchange, int64_t size) {
    int64_t limit = exchange->server->settings.max_body;
    if (size > limit)
        SERVE_REFUSE(exchange, 413, "the body is over the limit of %s (--max-body)",
                     pdb_quantity_text(exchange->pool, (double)limit, "bytes"));
}

static int admit(serve_exchange *exchange) {
    PDB_TRY(trap, &exchange->error);
    exchange->is_push = pdb_same(exchange->method, "POST");
    serve_read_arguments(exchange);
    if (MHD_get_connection_info(exchange->connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context) {
        serve_add_header(exchange, "Connection", "close");
        SERVE_REFUSE(exchange, 503, "the server has its limit of %lld connections (--max-connections)",
                     (long long)exchange->server->settings.max_connections);
    }
    serve_guard(exchange);
    serve_check_route(exchange);
    check_size(exchange, declared_size(exchange));
    return pdb_trap_leave(&trap);
}

void serve_reserve_bytes(serve_exchange *exchange, int64_t size) {
    serve_server *server = exchange->server;
    exchange->reserved += size;
    if ((server->body_bytes += size) / BODIES_IN_MEMORY > server->settings.max_body)
        SERVE_REFUSE(exchange, 429, "too many bytes of pushes are waiting; try again shortly");
}

static int keep_body(serve_exchange *exchange, const char *bytes, size_t size) {
    PDB_TRY(trap, &exchange->error);
    check_size(exchange, exchange->received);
    serve_reserve_bytes(exchange, (int64_t)size);
    pdb_put(&exchange->body, bytes, size);
    return pdb_trap_leave(&trap);
}

/* Called with the headers, then with each part of the body, then with none: once to start the answer, and again
 * when that is ready. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path, const char *method,
                              const char *version, const char *bytes, size_t *size, void **state) {
    serve_server *server = context;
    serve_exchange *exchange = *state;
    (void)version;
    if (!exchange) {
        serve_exchange first = {
            .server = server, .connection = connection, .method = method, .path = path, .status = 200};
        if (begin_exchange(first, state) < 0 || !*state)
            return MHD_NO;
        exchange = *state;
        bool refused = admit(exchange) < 0;
        bool is_urgent = serve_header(exchange, "Expect") || declared_size(exchange) > MAX_DISCARDED;
        return refused && is_urgent ? serve_send(exchange) : MHD_YES;
    }
    if (*size) {
        exchange->received += (int64_t)*size;
        if (!exchange->error.status)
            keep_body(exchange, bytes, *size);
        *size = 0;
        return exchange->received - MAX_DISCARDED > server->settings.max_body ? MHD_NO : MHD_YES;
    }
    if (!exchange->answered && !exchange->error.status && serve_enqueue(exchange) == PROFDB_OK)
        return MHD_YES;
    return serve_send(exchange);
}

/* Connections must leave descriptors for the warehouse, and for telling further ones why they are refused. */
static void fit_connections(serve_settings *settings) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur > INT32_MAX)
        return;
    int64_t room = (int64_t)files.rlim_cur - OWN_FILES - SPARE_CONNECTIONS - FILES_PER_READER * settings->max_queries;
    if (room >= settings->max_connections)
        return;
    settings->max_connections = room > 1 ? room : 1;
    if (settings->accept_pushes)
        settings->log("the hard limit of %lld open files (`ulimit -Hn`) leaves room for only %lld connections",
                      (long long)files.rlim_cur, (long long)settings->max_connections);
}

int serve_start(const serve_settings *settings, serve_server **started, profdb_error *error) {
    PDB_TRY(trap, error);
    if (settings->max_connections < 1 || settings->max_connections > 100000 || settings->max_queries < 1 ||
        settings->max_queries > 1000)
        pdb_fail(PROFDB_USAGE, "--max-connections must be from 1 to 100000, and --max-queries from 1 to 1000");
    pdb_pool *pool = pdb_pool_new(trap.pool);
    serve_server *server = PDB_NEW(pool, serve_server, 1);
    server->pool = pool;
    server->settings = *settings;
    fit_connections(&server->settings);
    int listener = serve_listen(server);
    if (settings->accept_pushes) {
        const profdb_request *any_push = serve_push_request(trap.pool, &(profdb_ingest_options){0});
        server->writer = serve_writer_new(pool, settings->db_path, serve_wording(pool, any_push));
    }
    server->queues = serve_queues_new(pool, settings);
    server->readers = serve_readers_new(pool, settings);
    server->cache = serve_cache_new(pool, settings->cache_bytes);
    /* clang-format off */
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME,
        0, NULL, NULL, handle, server,
        MHD_OPTION_LISTEN_SOCKET, listener,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)server->settings.max_connections + SPARE_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEADER_BYTES,
        MHD_OPTION_NOTIFY_CONNECTION, count_connection, server,
        MHD_OPTION_NOTIFY_COMPLETED, end_exchange, server,
        MHD_OPTION_END);
    /* clang-format on */
    if (!server->daemon)
        pdb_fail_errno("cannot start the server");
    pdb_pool_move(pool, NULL);
    *started = server;
    return pdb_trap_leave(&trap);
}

const char *serve_url(const serve_server *server) {
    return server->url;
}

void serve_stop(serve_server *server) {
    serve_queues_drain(server->queues);
    if (server->writer)
        serve_writer_drain(server->writer);
    for (int waited = 0; server->exchanges && waited < SHUTDOWN_GRACE_MS; waited += 10)
        usleep(10000);
    MHD_quiesce_daemon(server->daemon); /* hands the listening socket back, for the pool to close */
    MHD_stop_daemon(server->daemon);
    pdb_pool_free(server->pool);
}
