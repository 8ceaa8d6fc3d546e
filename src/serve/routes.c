/* Which path does what, and the small answers that need no query. */
#include "base/clock.h"
#include "profdb/pages.h"
#include "serve/internal.h"

static void serve_file(serve_exchange *exchange) {
    profdb_web_file file = profdb_web_file_named(exchange->resource);
    if (!file.data)
        pdb_fail(PROFDB_NOT_FOUND, "the explorer has no file '%.200s'", exchange->resource);
    serve_add_header(exchange, "Content-Security-Policy",
                     "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'");
    serve_reply(exchange, file.content_type, (pdb_slice){file.data, file.length});
}

static void serve_index(serve_exchange *exchange) {
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_string(json, "release", profdb_version());
    pdb_json_put_boolean(json, "accepts_pushes", exchange->server->writer);
    serve_describe_queries(exchange->pool, json);
    serve_reply_json(exchange, json);
}

static void serve_latest_revision(serve_exchange *exchange) {
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_integer(json, "revision", serve_revision(exchange->server->readers));
    pdb_json_put_string(json, "time", pdb_time_text(exchange->pool, pdb_now_ns()));
    serve_reply_json(exchange, json);
}

static void serve_moment(serve_exchange *exchange) {
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_integer(json, "last_profile", serve_last_profile(exchange));
    pdb_json_put_string(json, "now", pdb_time_text(exchange->pool, pdb_now_ns()));
    serve_reply_json(exchange, json);
}

/* pprof shows the reason only if it is plain text and has this header. */
static void refuse_for_pprof(serve_exchange *exchange) {
    serve_add_header(exchange, "X-Go-Pprof", "1");
    char *line = pdb_format(exchange->pool, "%s\n", exchange->error.message);
    for (char *at = line; at[1]; at++)
        *at = (unsigned char)*at < ' ' ? '?' : *at;
    serve_reply(exchange, SERVE_TEXT, pdb_slice_of(line));
}

static const struct serve_route {
    const char *path;
    void (*run)(serve_exchange *exchange);
    const char *rest;     /* for a path that is a prefix: a word for the resource that follows it */
    const char *resource; /* for any other path, if `run` needs one */
    bool is_push;
    void (*refuse)(serve_exchange *exchange); /* if its clients need a failure in their own form */
} routes[] = {
    {"/", serve_file, .resource = "explorer.html"},
    {"/web/", serve_file, .rest = "FILE"},
    {"/api", serve_index},
    {"/api/revision", serve_latest_revision},
    {"/api/moment", serve_moment},
    {"/api/", serve_query, .rest = "QUERY"},
    {"/profile", serve_query, .resource = "export", .refuse = refuse_for_pprof},
    {"/ingest", serve_take_push, .is_push = true},
    {"/push.v1.PusherService/Push", serve_take_connect_push, .is_push = true, .refuse = serve_refuse_connect_push},
    {"/v1development/profiles", serve_take_otlp_push, .is_push = true, .refuse = serve_refuse_otlp_push},
};

static const struct serve_route *find_route(const char *path) {
    for (const struct serve_route *route = routes; route < routes + PDB_COUNT(routes); route++) {
        /* An agent doubles the slash when its address ends in one. */
        const char *wanted = path + (route->is_push && pdb_starts(path, "//"));
        if (route->rest ? pdb_starts(wanted, route->path) : pdb_same(wanted, route->path))
            return route;
    }
    return NULL;
}

_Noreturn static void fail_unknown_route(const char *path) {
    pdb_buffer known = pdb_buffer_new(pdb_scratch());
    for (const struct serve_route *route = routes; route < routes + PDB_COUNT(routes); route++)
        pdb_putf(&known, "%s%s %s%s", known.size ? ", " : "", route->is_push ? "POST" : "GET", route->path,
                 route->rest ? route->rest : "");
    pdb_fail(PROFDB_NOT_FOUND, "there is nothing at %.200s; the routes are %s", path, known.data);
}

void serve_check_route(serve_exchange *exchange) {
    const struct serve_route *route = exchange->route = find_route(exchange->path);
    if (!route)
        fail_unknown_route(exchange->path);
    exchange->resource = route->rest ? exchange->path + strlen(route->path) : route->resource;
    bool reads = pdb_same(exchange->method, "GET") || pdb_same(exchange->method, "HEAD");
    if (route->is_push ? !exchange->is_push : !reads) {
        serve_add_header(exchange, "Allow", route->is_push ? "POST" : "GET, HEAD");
        SERVE_REFUSE(exchange, 405, "%.200s takes %s", exchange->path, route->is_push ? "POST" : "GET");
    }
    if (route->is_push && !exchange->server->writer)
        SERVE_REFUSE(exchange, 403, "the server is read-only; start it with --accept-pushes");
}

int serve_run_route(serve_exchange *exchange) {
    PDB_TRY(trap, &exchange->error);
    exchange->route->run(exchange);
    return pdb_trap_leave(&trap);
}

void serve_reply_with_failure(serve_exchange *exchange) {
    const struct serve_route *route = find_route(exchange->path);
    if (route && route->refuse) {
        route->refuse(exchange);
        return;
    }
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_string(json, "error", exchange->error.message);
    serve_reply_json(exchange, json);
}
