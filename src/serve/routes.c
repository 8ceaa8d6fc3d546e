/* Which path does what, and the small answers that need no query. */
#include "base/clock.h"
#include "profdb/pages.h"
#include "serve/internal.h"

static void serve_file(serve_exchange *exchange, const char *name) {
    profdb_web_file file = profdb_web_file_named(name);
    if (!file.data)
        pdb_fail(PROFDB_NOT_FOUND, "the explorer has no file '%.200s'", name);
    serve_add_header(exchange, "Content-Security-Policy",
                     "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; form-action 'none'");
    serve_reply(exchange, file.content_type, (pdb_slice){file.data, file.length});
}

static void serve_explorer(serve_exchange *exchange) {
    serve_file(exchange, "explorer.html");
}

static void serve_web_file(serve_exchange *exchange) {
    serve_file(exchange, exchange->path + strlen("/web/"));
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

static void serve_named_query(serve_exchange *exchange) {
    serve_query(exchange, exchange->path + strlen("/api/"));
}

static void serve_profile(serve_exchange *exchange) {
    serve_query(exchange, "export");
}

static const struct route {
    const char *path;
    bool is_prefix, is_push;
    void (*run)(serve_exchange *exchange);
} routes[] = {
    {"/", .run = serve_explorer},
    {"/web/", .is_prefix = true, .run = serve_web_file},
    {"/api", .run = serve_index},
    {"/api/revision", .run = serve_latest_revision},
    {"/api/", .is_prefix = true, .run = serve_named_query},
    {"/profile", .run = serve_profile},
    {"/ingest", .is_push = true, .run = serve_take_push},
    /* What an agent asks for when its address ends in a slash. */
    {"//ingest", .is_push = true, .run = serve_take_push},
};

static const struct route *route_of(const serve_exchange *exchange) {
    for (const struct route *route = routes; route < routes + PDB_COUNT(routes); route++)
        if (route->is_prefix ? pdb_starts(exchange->path, route->path) : pdb_same(exchange->path, route->path))
            return route;
    pdb_fail(PROFDB_NOT_FOUND, "there is nothing at %.200s; the routes are /, /api, /api/QUERY, /profile and /ingest",
             exchange->path);
}

void serve_check_route(serve_exchange *exchange) {
    const struct route *route = route_of(exchange);
    bool reads = pdb_same(exchange->method, "GET") || pdb_same(exchange->method, "HEAD");
    if (route->is_push ? !exchange->is_push : !reads) {
        serve_add_header(exchange, "Allow", route->is_push ? "POST" : "GET, HEAD");
        serve_refuse(exchange, 405, "%.200s takes %s", exchange->path, route->is_push ? "POST" : "GET");
    }
    if (route->is_push && !exchange->server->writer)
        serve_refuse(exchange, 403, "the server is read-only; start it with --accept-pushes");
}

void serve_route(serve_exchange *exchange) {
    route_of(exchange)->run(exchange);
}
