/* POST /v1development/profiles: OTLP over HTTP. The body is a file for the readers in src/read/otlp. */
#include "otlp.pb-c.h"
#include "serve/internal.h"

#define PROTOBUF "application/x-protobuf"

/* gzip of nothing has a header, one short block, and zeros for its checksum and size. */
static bool is_empty(pdb_slice body) {
    static const char zeros[8];
    return !body.size || (pdb_slice_starts(body, "\x1f\x8b") && body.size >= 20 && body.size <= 32 &&
                          memcmp(body.data + body.size - sizeof zeros, zeros, sizeof zeros) == 0);
}

void serve_take_otlp_push(serve_exchange *exchange) {
    bool is_json = serve_has_type(exchange, SERVE_JSON);
    if (!is_json && !serve_has_type(exchange, PROTOBUF))
        SERVE_REFUSE(exchange, 415, "the Content-Type must be " PROTOBUF " or " SERVE_JSON);
    serve_check_encoding(exchange, 415);
    serve_push push = serve_push_new(exchange, true);
    profdb_request *request = serve_push_request(exchange->pool, &push.options);
    pdb_set_wording(serve_wording(exchange->pool, request));
    serve_request_fill(request, exchange);
    push.options.input_format = is_json ? "otlp-profiles-json" : "otlp-profiles";
    serve_check_push(&push);
    serve_name_source(&push, serve_header(exchange, "Idempotency-Key"));
    serve_writer_commit(exchange->server->writer, &push, is_empty(push.data) ? 0 : 1);
    /* A request with no profiles succeeds. */
    if (push.error.status != PROFDB_NOT_FOUND)
        pdb_check(push.error.status, &push.error);
    serve_log_warning(exchange, &push);
    serve_reply(exchange, is_json ? SERVE_JSON : PROTOBUF, pdb_slice_of(is_json ? "{}" : ""));
}

void serve_refuse_otlp_push(serve_exchange *exchange) {
    Otlp__Status status = OTLP__STATUS__INIT;
    status.code = serve_rpc_code_of(exchange->status)->number;
    status.message = exchange->error.message;
    if (serve_has_type(exchange, PROTOBUF)) {
        uint8_t *bytes = pdb_alloc(exchange->pool, otlp__status__get_packed_size(&status), 1);
        serve_reply(exchange, PROTOBUF, (pdb_slice){(const char *)bytes, otlp__status__pack(&status, bytes)});
        return;
    }
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_integer(json, "code", status.code);
    pdb_json_put_string(json, "message", status.message);
    serve_reply_json(exchange, json);
}
