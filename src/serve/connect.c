/* POST /push.v1.PusherService/Push: Pyroscope's push API, a unary call of the Connect protocol. A request has several
 * series, each with its labels and pprof files. docs/agents.md has the same rules in words. */
#include "pyroscope.pb-c.h"
#include "read/protobuf.h"
#include "serve/internal.h"
#include <pthread.h>

#define PROTO "application/proto"
#define SDK_SCOPE "com.grafana.pyroscope/"

enum { MAX_PROFILES = 10000, MAX_LABEL_BYTES = 64 << 10, SPARE_BYTES = 1 << 20 };

/* What these values of `__name__` suggest, where the content does not tell. Any other value is the type itself: that
 * tells mutex from block, and keeps .NET's `gc` apart from its CPU profile. */
static const struct {
    const char *name, *type;
} hints[] = {{"process_cpu", "cpu"}, {"memory", "heap"},   {"fgprof", "wall"},     {"goroutines", "goroutine"},
             {"off_cpu", "offcpu"},  {"offcpu", "offcpu"}, {"unknown", "profile"}, {"", "profile"}};

static void read_type(serve_push *push, const char *name) {
    for (size_t at = 0; at < PDB_COUNT(hints); at++)
        if (pdb_same(name, hints[at].name))
            push->file_name = hints[at].type;
    push->options.type = push->file_name ? NULL : name;
}

/* By default, a file with a duration is read as Go's `?seconds=N`, in which even the in-use values are deltas. An
 * agent's in-use values are gauges. */
static void read_temporalities(serve_push *push, bool took_deltas, bool is_from_sdk) {
    static const char *const deltas[] = {"alloc_objects=delta",
                                         "alloc_space=delta",
                                         "contentions=delta",
                                         "delay=delta",
                                         "inuse_objects=gauge",
                                         "inuse_space=gauge",
                                         NULL};
    static const char *const gauges[] = {"inuse_objects=gauge", "inuse_space=gauge", NULL};
    push->options.temporalities = took_deltas ? deltas : is_from_sdk ? gauges : NULL;
    push->options.drop_negative_deltas = took_deltas;
}

/* All that the series' profiles share. */
static serve_push read_series(serve_exchange *exchange, const Pyroscope__Series *series, bool *is_from_sdk) {
    serve_push push = serve_push_new(exchange, true);
    serve_tags tags = {0};
    size_t bytes = 0;
    for (size_t at = 0; at < series->n_labels; at++) {
        const Pyroscope__Label *label = series->labels[at];
        if ((bytes += strlen(label->name) + strlen(label->value) + 2) > MAX_LABEL_BYTES)
            pdb_fail(PROFDB_LIMIT, "a series' labels are over the limit of %d bytes", MAX_LABEL_BYTES);
        if (strchr(label->name, '='))
            pdb_fail(PROFDB_USAGE, "'%.80s' cannot be a label's key; use letters, digits and _ . -", label->name);
        PDB_PUSH(exchange->pool, tags, (serve_argument){label->name, label->value});
    }
    serve_apply_tags(&push, &tags);
    pdb_slice name = pdb_slice_of(serve_tag_named(&tags, "__name__"));
    bool took_deltas = pdb_slice_take(&name, "godeltaprof_") || pdb_same(serve_tag_named(&tags, "__delta__"), "false");
    read_type(&push, name.data);
    const char *scope = serve_tag_named(&tags, "otel.scope.name"), *client = serve_header(exchange, "User-Agent");
    *is_from_sdk = pdb_starts(scope, SDK_SCOPE) || (client && pdb_starts(client, "pyroscope-rs/"));
    read_temporalities(&push, took_deltas, *is_from_sdk);
    /* The tag `jfr_event` marks Alloy's pyroscope.java. */
    push.options.omits_idle = pdb_same(scope, SDK_SCOPE "dotnet") || *serve_tag_named(&tags, "jfr_event");
    push.options.input_format = "pprof";
    serve_check_push(&push);
    return push;
}

static void unlock(void *mutex) {
    pthread_mutex_unlock(mutex);
}

/* A small body can unpack to a large one. So one request is unpacked at a time, and its unpacked size then counts
 * towards the server's limit on bodies. */
static const Pyroscope__PushRequest *read_request(serve_exchange *exchange, bool is_json) {
    static pthread_mutex_t unpacking = PTHREAD_MUTEX_INITIALIZER;
    int64_t limit = exchange->server->settings.max_body;
    int64_t budget = limit < PDB_MAX_UNPACKED / 2 ? 2 * limit + SPARE_BYTES : PDB_MAX_UNPACKED, left = budget;
    pdb_pool *turn = pdb_scratch(), *unpacked = pdb_pool_new(turn);
    pthread_mutex_lock(&unpacking);
    pdb_defer(turn, unlock, &unpacking);
    const Pyroscope__PushRequest *request = pdb_protobuf_read(unpacked, &pyroscope__push_request__descriptor,
                                                              pdb_buffer_slice(&exchange->body), is_json, limit, &left);
    serve_reserve_bytes(exchange, budget - left);
    pdb_pool_move(unpacked, exchange->pool);
    pdb_pool_free(turn);
    return request;
}

typedef PDB_ARRAY(serve_push) push_list;

static push_list read_pushes(serve_exchange *exchange, const Pyroscope__PushRequest *request) {
    push_list pushes = {0};
    double bytes = 0;
    for (size_t at = 0; at < request->n_series; at++) {
        const Pyroscope__Series *series = request->series[at];
        if (!series->n_samples)
            continue;
        if (at >= MAX_PROFILES || pushes.count + series->n_samples > MAX_PROFILES)
            pdb_fail(PROFDB_LIMIT, "the request has more than the limit of %d profiles", MAX_PROFILES);
        bool is_from_sdk;
        serve_push push = read_series(exchange, series, &is_from_sdk);
        for (Pyroscope__Sample **sample = series->samples; sample < series->samples + series->n_samples; sample++) {
            push.data = (pdb_slice){(const char *)(*sample)->raw_profile.data, (*sample)->raw_profile.len};
            if (!push.data.size)
                continue;
            /* An SDK's processes report at the same round times, so two can send the same bytes. profilecli gives a
             * new id each time that it uploads a file. */
            push.options.unique_id = is_from_sdk && *(*sample)->id ? (*sample)->id : NULL;
            serve_name_source(&push, *(*sample)->id ? (*sample)->id : serve_header(exchange, "Idempotency-Key"));
            PDB_PUSH(exchange->pool, pushes, push);
            bytes += (double)push.data.size;
        }
    }
    /* The files share the limit of one push, by their sizes. */
    PDB_EACH (push, pushes)
        if (push->options.max_bytes < INT64_MAX / 2)
            push->options.max_bytes = (int64_t)((double)push->options.max_bytes * ((double)push->data.size / bytes));
    return pushes;
}

/* Of several failures, one that a retry can cure goes first, so that the sender does retry. */
static void check_outcomes(const push_list *pushes) {
    const serve_push *failed = NULL;
    PDB_EACH (push, *pushes)
        if (push->error.status && (!failed || push->error.status == PROFDB_BUSY || push->error.status == PROFDB_IO ||
                                   push->error.status == PROFDB_NO_MEMORY))
            failed = push;
    if (failed)
        pdb_fail(failed->error.status, "profile %td of %zu, for %.200s: %s", failed - pushes->items + 1, pushes->count,
                 failed->options.service ? failed->options.service : "default", failed->error.message);
}

void serve_take_connect_push(serve_exchange *exchange) {
    static const pdb_option_name wording[] = {
        {"type", "__name__"}, {"label", "labels"}, {"max-size", "--max-body"}, {0}};
    bool is_json = serve_has_type(exchange, SERVE_JSON);
    if (!is_json && !serve_has_type(exchange, PROTO)) {
        serve_add_header(exchange, "Accept-Post", PROTO ", " SERVE_JSON);
        SERVE_REFUSE(exchange, 415, "the Content-Type must be " PROTO " or " SERVE_JSON "; use Connect, not gRPC");
    }
    const char *version = serve_header(exchange, "Connect-Protocol-Version");
    if (version && !pdb_same(version, "1"))
        pdb_fail(PROFDB_USAGE, "Connect-Protocol-Version must be 1");
    serve_check_encoding(exchange, 501);
    pdb_set_wording(wording);
    push_list pushes = read_pushes(exchange, read_request(exchange, is_json));
    serve_writer_commit(exchange->server->writer, pushes.items, pushes.count);
    check_outcomes(&pushes);
    PDB_EACH (push, pushes)
        serve_log_warning(exchange, push);
    serve_reply(exchange, is_json ? SERVE_JSON : PROTO, pdb_slice_of(is_json ? "{}" : ""));
}

void serve_refuse_connect_push(serve_exchange *exchange) {
    pdb_json_writer *json = serve_begin_json(exchange);
    pdb_json_put_string(json, "code", serve_rpc_code_of(exchange->status)->name);
    pdb_json_put_string(json, "message", exchange->error.message);
    serve_reply_json(exchange, json);
}

const serve_rpc_code *serve_rpc_code_of(unsigned status) {
    /* A body that is too large is an invalid argument, since senders repeat a push for `resource_exhausted`. */
    static const serve_rpc_code codes[] = {{400, 3, "invalid_argument"},
                                           {401, 16, "unauthenticated"},
                                           {403, 7, "permission_denied"},
                                           {405, 12, "unimplemented"},
                                           {409, 9, "failed_precondition"},
                                           {413, 3, "invalid_argument"},
                                           {415, 12, "unimplemented"},
                                           {429, 8, "resource_exhausted"},
                                           {501, 12, "unimplemented"},
                                           {503, 14, "unavailable"},
                                           {0, 13, "internal"}};
    const serve_rpc_code *code = codes;
    while (code->status && code->status != status)
        code++;
    return code;
}
