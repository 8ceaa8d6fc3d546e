/* What all pushes share, and POST /ingest: a file with ingest's options as parameters or, with `name`, a Pyroscope
 * agent's push. */
#include "base/map.h"
#include "serve/internal.h"
#include <strings.h>

enum { MAX_EXPANSION = 16 }; /* how many times the largest body a push may decompress to */

/* The body's own first bytes tell how it is compressed. */
void serve_check_encoding(serve_exchange *exchange, unsigned status) {
    static const char *const known[] = {"", "identity", "gzip", "zstd", "lz4"};
    const char *encoding = serve_header(exchange, "Content-Encoding");
    for (size_t at = 0; at < PDB_COUNT(known); at++)
        if (!encoding || strcasecmp(encoding, known[at]) == 0)
            return;
    serve_add_header(exchange, "Accept-Encoding", "gzip, zstd");
    SERVE_REFUSE(exchange, status, "the Content-Encoding is '%.80s'; use gzip, zstd, lz4 or none", encoding);
}

serve_push serve_push_new(serve_exchange *exchange, bool from_agent) {
    serve_push push = {.pool = exchange->pool,
                       .data = {exchange->body.data, exchange->body.size},
                       .options.size = sizeof push.options,
                       .from_agent = from_agent};
    if (__builtin_mul_overflow(exchange->server->settings.max_body, MAX_EXPANSION, &push.options.max_bytes))
        push.options.max_bytes = INT64_MAX;
    return push;
}

profdb_request *serve_push_request(pdb_pool *pool, profdb_ingest_options *options) {
    profdb_request *request = pdb_request_new(pool, NULL);
    for (const pdb_parameter *each = pdb_ingest_parameters; each->name; each++)
        if (!(each->traits & PDB_NOT_IN_PUSH))
            pdb_request_add_one(request, each, options);
    return request;
}

static void read_file_push(serve_exchange *exchange, serve_push *push, profdb_request *request) {
    static const pdb_parameter own[] = {{"filename", PROFDB_KIND_TEXT, offsetof(serve_push, file_name)}, {0}};
    pdb_request_add(request, own, push);
    serve_request_fill(request, exchange);
    if (!serve_has_form(exchange))
        return;
    serve_form form = serve_read_form(exchange);
    if (form.count != 1)
        pdb_fail(PROFDB_USAGE, "the form has %zu parts; send one file, and its options in the URL", form.count);
    push->data = form.items->content;
    push->file_name = push->file_name ? push->file_name : form.items->file_name;
}

/* Agents send many parameters that we don't use, so unknown ones are ignored. Ingest's own are refused, since ignoring
 * those would lose what the sender meant. */
static void read_agent_push(serve_exchange *exchange, serve_push *push, profdb_request *request) {
    const pdb_parameter *each;
    for (size_t at = 0; (each = pdb_request_parameter(request, at)); at++)
        if (serve_argument_named(exchange, each->name))
            pdb_fail(PROFDB_USAGE,
                     "`name` marks a Pyroscope agent's push, which takes no `%s`; for a file's name, use "
                     "`filename`",
                     each->name);
    serve_read_pyroscope(exchange, push);
}

/* The push's source name, "push/HASH/FILE". Ingest identifies a file that has no time by its content and base name, so
 * a retry is the same profile. The key goes into the base name to tell equal files apart, as letters that
 * cannot be read as a time or a type. HASH keeps a push that begins like an earlier one from passing for a file that
 * grew. */
void serve_name_source(serve_push *push, const char *key) {
    pdb_buffer source = pdb_buffer_new(push->pool);
    pdb_putf(&source, "push/%016llx/", (unsigned long long)pdb_hash(push->data.data, push->data.size));
    if (key && *key) {
        uint64_t hash = pdb_hash(key, strlen(key));
        for (int shift = 0; shift < 64; shift += 4)
            pdb_putc(&source, (char)('a' + (hash >> shift & 15)));
        pdb_putc(&source, '-');
    }
    pdb_putf(&source, "%.255s", push->file_name ? pdb_base_name(push->file_name) : "profile");
    push->source = source.data;
}

/* Bad options would fail the whole batch that the push joins. */
void serve_check_push(const serve_push *push) {
    const profdb_ingest_options *options = &push->options;
    profdb_ingest_options trial = *options;
    profdb_error error;
    trial.dry_run = true;
    pdb_check(profdb_ingest_memory(NULL, NULL, &trial, NULL, &error), &error);
    if (options->time && serve_is_relative(options->time))
        pdb_fail(PROFDB_USAGE,
                 "the time '%.80s' would be another on a retry, which would then count twice; give a "
                 "fixed time, or none",
                 options->time);
}

/* Agents discard the reply, so their warnings go to the operator's log. */
void serve_log_warning(const serve_exchange *exchange, const serve_push *push) {
    if (push->from_agent && push->warnings.count)
        serve_log(exchange, push->warnings.items[push->warnings.count - 1]);
}

static void reply(serve_exchange *exchange, const serve_push *push, const char *outcome) {
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_string(json, "outcome", outcome);
    pdb_json_put_integer(json, "profiles", push->profiles);
    pdb_json_put_integer(json, "revision", push->revision);
    pdb_json_put_strings(json, "warnings", push->warnings.items, push->warnings.count);
    serve_reply_json(exchange, json);
}

void serve_take_push(serve_exchange *exchange) {
    serve_server *server = exchange->server;
    serve_push push = serve_push_new(exchange, serve_argument_named(exchange, "name"));
    profdb_request *request = serve_push_request(exchange->pool, &push.options);
    pdb_set_wording(serve_wording(exchange->pool, request));
    (push.from_agent ? read_agent_push : read_file_push)(exchange, &push, request);
    serve_check_push(&push);
    if (push.from_agent && !push.data.size) {
        push.revision = serve_revision(server->readers);
        reply(exchange, &push, "empty");
        return;
    }
    serve_name_source(&push, serve_header(exchange, "Idempotency-Key"));
    serve_writer_commit(server->writer, &push, 1);
    pdb_check(push.error.status, &push.error);
    serve_log_warning(exchange, &push);
    reply(exchange, &push, push.outcome == PROFDB_ADDED ? "added" : "present");
}
