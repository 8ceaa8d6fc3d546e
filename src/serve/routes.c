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

static const struct route {
    const char *path;
    bool is_prefix, is_push;
    /* A route has one of these two. `run_named` gets `name` or, after a prefix, the rest of the path. */
    void (*run)(serve_exchange *exchange);
    void (*run_named)(serve_exchange *exchange, const char *name);
    const char *name;
} routes[] = {
    {"/", .run_named = serve_file, .name = "explorer.html"},
    {"/web/", .is_prefix = true, .run_named = serve_file},
    {"/api", .run = serve_index},
    {"/api/revision", .run = serve_latest_revision},
    {"/api/", .is_prefix = true, .run_named = serve_query},
    {"/profile", .run_named = serve_query, .name = "export"},
    {"/ingest", .is_push = true, .run = serve_take_push},
    /* What an agent asks for when its address ends in a slash. */
    {"//ingest", .is_push = true, .run = serve_take_push},
};

static const struct route *route_of(const char *path) {
    for (const struct route *route = routes; route < routes + PDB_COUNT(routes); route++)
        if (route->is_prefix ? pdb_starts(path, route->path) : pdb_same(path, route->path))
            return route;
    pdb_fail(PROFDB_NOT_FOUND, "there is nothing at %.200s; the routes are /, /api, /api/QUERY, /profile and /ingest",
             path);
}

void serve_check_route(serve_exchange *exchange) {
    const struct route *route = route_of(exchange->path);
    bool reads = pdb_same(exchange->method, "GET") || pdb_same(exchange->method, "HEAD");
    if (route->is_push ? !exchange->is_push : !reads) {
        serve_add_header(exchange, "Allow", route->is_push ? "POST" : "GET, HEAD");
        SERVE_REFUSE(exchange, 405, "%.200s takes %s", exchange->path, route->is_push ? "POST" : "GET");
    }
    if (route->is_push && !exchange->server->writer)
        SERVE_REFUSE(exchange, 403, "the server is read-only; start it with --accept-pushes");
}

void serve_route(serve_exchange *exchange) {
    const struct route *route = route_of(exchange->path);
    if (route->run)
        route->run(exchange);
    else
        route->run_named(exchange, route->is_prefix ? exchange->path + strlen(route->path) : route->name);
}
