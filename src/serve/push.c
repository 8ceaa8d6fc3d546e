/* POST /ingest: a file with ingest's options as parameters, or with `name`, a Pyroscope agent's push. */
#include "base/map.h"
#include "serve/internal.h"

enum { MAX_EXPANSION = 16 }; /* how many times the largest body a push may decompress to */

/* The options that describe one file. The others belong to the server, or to a run over many files. */
static const profdb_parameter *file_parameters(pdb_pool *pool) {
    static const char *const left_out[] = {"path-labels", "max-size", "max-depth", "max-name",
                                           "replace",     "dry-run",  "threads",   NULL};
    PDB_ARRAY(profdb_parameter) kept = {0};
    for (const profdb_parameter *each = profdb_ingest_parameters(); each->name; each++)
        if (pdb_index_of(each->name, left_out) < 0)
            PDB_PUSH(pool, kept, *each);
    PDB_PUSH(pool, kept, (profdb_parameter){0});
    return kept.items;
}

static void read_plain(serve_exchange *exchange, serve_push *push) {
    static const profdb_parameter own[] = {{"filename", PROFDB_KIND_TEXT, offsetof(serve_push, file_name)}, {0}};
    profdb_request *request = serve_request_new(exchange->pool, NULL);
    serve_request_take(request, file_parameters(exchange->pool), &push->options);
    serve_request_take(request, own, push);
    serve_request_fill(request, exchange);
    if (!serve_has_form(exchange))
        return;
    serve_form form = serve_read_form(exchange);
    if (form.count != 1)
        pdb_fail(PROFDB_USAGE, "the form has %zu parts; send one file, and its options in the URL", form.count);
    push->data = (pdb_slice){form.items->content.data, form.items->content.size};
    push->file_name = push->file_name ? push->file_name : form.items->file_name;
}

/* Agents send parameters of no use here, so unknown ones pass; but a file's must not be dropped unseen. */
static void read_agents(serve_exchange *exchange, serve_push *push) {
    for (const profdb_parameter *each = file_parameters(exchange->pool); each->name; each++)
        if (serve_argument_named(exchange, each->name))
            pdb_fail(PROFDB_USAGE,
                     "`name` marks a Pyroscope agent's push, which takes no `%s`; for a file's name, use "
                     "`filename`",
                     each->name);
    serve_read_pyroscope(exchange, push);
}

/* Agents show no reply, so the operator hears their warnings, but for advice on flags that they never gave. */
static void pass_on_warnings(serve_exchange *exchange, serve_push *push) {
    size_t kept = 0;
    PDB_EACH (warning, push->warnings)
        if (!strstr(*warning, "--replace") && !strstr(*warning, "--temporality"))
            push->warnings.items[kept++] = *warning;
    if ((push->warnings.count = kept))
        serve_log(exchange, push->warnings.items[kept - 1]);
}

/* "push/HASH/FILE". For a file with no time, ingest lets the last part stand in for one, so that a retry is the same
 * profile; an Idempotency-Key goes there to tell equal files apart, in letters that cannot be read as a time or a type.
 * The hash keeps a push that happens to begin like an earlier one from being taken for a file that has grown. */
static const char *source_of(const serve_exchange *exchange, const serve_push *push) {
    pdb_buffer source = pdb_buffer_new(exchange->pool);
    pdb_putf(&source, "push/%016llx/", (unsigned long long)pdb_hash(push->data.data, push->data.size));
    const char *key = serve_header(exchange, "Idempotency-Key");
    if (key && *key) {
        uint64_t hash = pdb_hash(key, strlen(key));
        for (int shift = 0; shift < 64; shift += 4)
            pdb_putc(&source, (char)('a' + (hash >> shift & 15)));
        pdb_putc(&source, '-');
    }
    pdb_putf(&source, "%.255s", push->file_name ? pdb_base_name(push->file_name) : "profile");
    return source.data;
}

/* Bad options would fail the whole group that the push joins. */
static void check_options(const profdb_ingest_options *options) {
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

static void reply(serve_exchange *exchange, const serve_push *push, const char *outcome) {
    pdb_buffer json = pdb_buffer_new(exchange->pool);
    pdb_putf(&json, "{\"outcome\":\"%s\",\"profiles\":%lld,\"revision\":%lld,\"warnings\":[", outcome,
             (long long)push->profiles, (long long)push->revision);
    PDB_EACH (warning, push->warnings) {
        pdb_puts(&json, warning == push->warnings.items ? "" : ",");
        pdb_put_json(&json, *warning);
    }
    pdb_puts(&json, "]}\n");
    serve_reply(exchange, SERVE_JSON, (pdb_slice){json.data, json.size});
}

void serve_take_push(serve_exchange *exchange) {
    serve_server *server = exchange->server;
    serve_push *push = PDB_NEW(exchange->pool, serve_push, 1);
    *push =
        (serve_push){exchange->pool, {exchange->body.data, exchange->body.size}, .options.size = sizeof push->options};
    bool from_agent = serve_argument_named(exchange, "name");
    (from_agent ? read_agents : read_plain)(exchange, push);
    if (__builtin_mul_overflow(server->settings.max_body, MAX_EXPANSION, &push->options.max_bytes))
        push->options.max_bytes = INT64_MAX;
    check_options(&push->options);
    if (from_agent && !push->data.size) {
        push->revision = serve_revision(server->readers);
        reply(exchange, push, "empty");
        return;
    }
    push->source = source_of(exchange, push);
    serve_writer_commit(server->writer, push);
    if (from_agent)
        pass_on_warnings(exchange, push);
    reply(exchange, push, push->outcome == PROFDB_ADDED ? "added" : "present");
}
