/* Reading a request's headers and arguments, and sending its reply. */
#include "base/clock.h"
#include "base/number.h"
#include "serve/internal.h"

const char *serve_header(const serve_exchange *exchange, const char *name) {
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

const char *serve_argument_named(const serve_exchange *exchange, const char *name) {
    PDB_EACH (argument, exchange->arguments)
        if (pdb_same(argument->name, name) && argument->value && *argument->value)
            return argument->value;
    return NULL;
}

/* Stops at an argument that holds a NUL, which would cut it short unseen. */
static enum MHD_Result add_argument(void *context, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                    const char *value, size_t value_size) {
    serve_exchange *exchange = context;
    (void)kind;
    if (strlen(name) != name_size || (value && strlen(value) != value_size))
        return MHD_NO;
    exchange->arguments.items[exchange->arguments.count++] = (serve_argument){.name = name, .value = value};
    return MHD_YES;
}

void serve_read_arguments(serve_exchange *exchange) {
    int count = MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL);
    PDB_RESERVE(exchange->pool, exchange->arguments, count);
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, add_argument, exchange);
    if (exchange->arguments.count != (size_t)count)
        pdb_fail(PROFDB_USAGE, "a parameter holds %%00");
}

const pdb_option_name *serve_wording(pdb_pool *pool, const profdb_request *request) {
    PDB_ARRAY(pdb_option_name) wording = {0};
    for (const pdb_parameter *each; (each = pdb_request_parameter(request, wording.count));)
        PDB_PUSH(pool, wording, (pdb_option_name){.flag = each->name, .name = each->name});
    PDB_PUSH(pool, wording, (pdb_option_name){0});
    return wording.items;
}

void serve_request_fill(profdb_request *request, const serve_exchange *exchange) {
    PDB_EACH (argument, exchange->arguments)
        if (*argument->name || argument->value)
            pdb_request_set(request, argument->name, argument->value);
}

bool serve_is_relative(const char *time) {
    pdb_slice text = pdb_slice_trim(pdb_slice_of(time));
    int64_t time_ns;
    pdb_decimal seconds;
    return !pdb_parse_date(text, &time_ns) && !pdb_parse_decimal(text, 9, &seconds);
}

void serve_add_header(serve_exchange *exchange, const char *name, const char *value) {
    PDB_PUSH(exchange->pool, exchange->headers, (serve_argument){.name = name, .value = value});
}

void serve_reply(serve_exchange *exchange, const char *content_type, pdb_slice content) {
    exchange->content_type = content_type;
    exchange->content = content;
}

pdb_json_writer *serve_begin_json(serve_exchange *exchange) {
    pdb_json_writer *json = PDB_NEW(exchange->pool, pdb_json_writer, 1);
    *json = pdb_json_writer_new(exchange->pool);
    pdb_json_begin_object(json, NULL);
    return json;
}

void serve_reply_json(serve_exchange *exchange, pdb_json_writer *json) {
    pdb_json_end_object(json);
    pdb_putc(json->out, '\n');
    serve_reply(exchange, SERVE_JSON, pdb_buffer_slice(json->out));
}

static unsigned status_of_failure(const serve_exchange *exchange) {
    switch (exchange->error.status) {
    case PROFDB_USAGE:
    case PROFDB_BAD_INPUT:
        return 400;
    case PROFDB_NOT_FOUND:
        return 404;
    case PROFDB_CONFLICT:
        return 409;
    case PROFDB_LIMIT:
        return exchange->is_push ? 413 : 503;
    case PROFDB_NO_MEMORY:
    case PROFDB_BUSY:
    case PROFDB_CANCELLED:
        return 503;
    default:
        return 500;
    }
}

void serve_log(const serve_exchange *exchange, const char *message) {
    serve_server *server = exchange->server;
    bool failed = exchange->status >= 400;
    serve_log_limiter *limiter = failed ? &server->failures : &server->warnings;
    int64_t now = pdb_monotonic_ns(), due = limiter->next_ns;
    if (now < due ||
        !atomic_compare_exchange_strong(&limiter->next_ns, &due, now + (failed ? PDB_SECOND : PDB_MINUTE))) {
        limiter->unlogged++;
        return;
    }
    long long unlogged = atomic_exchange(&limiter->unlogged, 0);
    const char *name = serve_argument_named(exchange, "name"), *service = serve_argument_named(exchange, "service");
    const char *who = name ? name : service;
    server->settings.log("%.16s %.100s%s%.200s: %u, %s%s", exchange->method, exchange->path, who ? " for " : "",
                         who ? who : "", exchange->status, message,
                         unlogged ? pdb_format(exchange->pool, " (%lld earlier ones not shown)", unlogged) : "");
}

static int describe_failure(serve_exchange *exchange) {
    PDB_TRY(trap, NULL);
    if (exchange->status < 400)
        exchange->status = status_of_failure(exchange);
    if (exchange->is_push || exchange->status >= 500)
        serve_log(exchange, exchange->error.message);
    if (exchange->status == 429 || (exchange->status == 503 && exchange->error.status != PROFDB_LIMIT))
        serve_add_header(exchange, "Retry-After", "1");
    serve_reply_with_failure(exchange);
    return pdb_trap_leave(&trap);
}

enum MHD_Result serve_send(serve_exchange *exchange) {
    if (exchange->error.status && describe_failure(exchange) < 0)
        return MHD_NO;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(exchange->content.size, (void *)exchange->content.data, MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, "Content-Type", exchange->content_type);
    MHD_add_response_header(response, "Cache-Control", "private, no-cache");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "X-Frame-Options", "DENY");
    PDB_EACH (header, exchange->headers)
        MHD_add_response_header(response, header->name, header->value);
    enum MHD_Result queued = MHD_queue_response(exchange->connection, exchange->status, response);
    MHD_destroy_response(response);
    return queued;
}
